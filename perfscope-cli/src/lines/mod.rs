//! Address samples: giving them names, adding them up, and showing them by function and line.

mod binary;
mod breakdown;
mod chains;
mod function_names;
mod pool;
mod selected_routines;
mod symbolizer;
mod table;

use perfscope::__private::profile::{AddressSamples, Data, metric};

pub use breakdown::{Breakdown, Breakdowns, Line};
pub use chains::{Chain, chains};
pub use function_names::shortened;
pub use pool::{of_processes, of_runs};
pub use symbolizer::Symbolizer;
pub use table::{add_section, advice};

/// What samples outside all scopes are listed under.
pub const OUTSIDE: &str = "(outside scopes)";

/// `None` if the profile has no samples.
pub fn samples_of(profile: &Data) -> Option<&AddressSamples> {
    profile.address_samples.as_ref().filter(|samples| !samples.stacks.is_empty())
}

/// What the samples are of, to go in a sentence: `CPU time`, `cache-misses`.
pub fn subject(samples: &AddressSamples) -> &str {
    match (&*samples.event, &*samples.modifiers) {
        (metric::CPU_TIME, "u") => "CPU time in user space",
        (metric::CPU_TIME, "k") => "CPU time in the kernel",
        (metric::CPU_TIME, _) => "CPU time",
        (event, _) => event,
    }
}

/// Checks what the rest of the command relies on: that each number is a place in its list.
pub fn check(samples: &AddressSamples) -> Result<(), String> {
    let AddressSamples { modules, paths, locations, frames, stacks, .. } = samples;
    let are_within = |places: &[usize], length: usize| places.iter().all(|&place| place < length);
    let is_whole = paths.iter().enumerate().all(|(at, path)| path.parent < Some(at))
        && locations
            .iter()
            .all(|it| it.module < modules.len() && are_within(&it.frames, frames.len()))
        && stacks.iter().all(|stack| {
            stack.path < Some(paths.len())
                && !stack.locations.is_empty()
                && are_within(&stack.locations, locations.len())
        });
    let has_a_sum = stacks.iter().map(|stack| u128::from(stack.samples)).sum::<u128>() < 1 << 48;
    match (is_whole, has_a_sum) {
        (false, _) => Err("its address samples refer to entries that it does not have".to_owned()),
        (_, false) => Err("it has more address samples than any run can take".to_owned()),
        _ => Ok(()),
    }
}
