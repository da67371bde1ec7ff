//! Folded stacks, as flame graph tools read them: `outer;inner 1234`.

use std::io::Write;

use perfscope::__private::profile::Data;
use perfscope::__private::report::text::printable;

use super::stacks::{SAMPLES, Stacks, chosen_metric};
use crate::exit::Outcome;
use crate::output::tell;
use crate::saved::listed;

pub fn write(profile: &Data, metric: Option<&str>, out: &mut dyn Write) -> Outcome {
    let metric = chosen_metric(metric, profile)?;
    let doubtful = profile.whole_scopes().filter(|scope| {
        scope.metrics.get(metric).is_none_or(|m| m.uncertain || m.is_self_uncertain())
    });
    let doubtful = listed(doubtful.map(|scope| scope.name.clone()));
    if !doubtful.is_empty() && metric != SAMPLES {
        tell(&format!("{metric} is uncertain or absent, which stacks cannot show, for {doubtful}"));
    }
    if let Some(simulator) = &profile.machine.simulator {
        tell(&format!("these counts are simulated, by {simulator}"));
    }
    let stacks = Stacks::of(profile).with_functions_as_frames();
    let names: Vec<String> = stacks.frames.iter().map(|frame| frame_name(frame.name)).collect();
    for (at, frame) in stacks.frames.iter().enumerate() {
        if let Some(cost @ 1..) = frame.own.get(metric) {
            let mut path: Vec<&str> = stacks.path(at).map(|at| &*names[at]).collect();
            path.reverse();
            writeln!(out, "{} {cost}", path.join(";"))?;
        }
    }
    Ok(())
}

/// The format has no quoting: `;` parts frames, `#` starts a comment, and a last word that is a
/// number is read as a second count.
fn frame_name(name: &str) -> String {
    let name = printable(name).trim().replace(';', ",");
    let is_number =
        |word: &str| word.chars().all(|letter| letter.is_ascii_digit() || letter == '.');
    let name = match name.rsplit_once(' ') {
        Some((start, last)) if is_number(last) => format!("{start}_{last}"),
        _ => name,
    };
    if name.is_empty() || name.starts_with('#') { format!("_{name}") } else { name }
}
