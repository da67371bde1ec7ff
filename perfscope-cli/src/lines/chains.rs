//! Each stack of samples as the functions that ran below its scope.

use perfscope::__private::profile::{AddressSamples, Module, SourceFrame, Stack};

use super::function_names::{IN_KERNEL, is_function_of_scope};

/// Where rustc's debug info puts the standard library, without and with the component rust-src.
const STD_FOLDERS: [&str; 3] = ["/rustc/", "/rust/deps/", "/lib/rustlib/src/rust/library/"];

pub struct Chain<'a> {
    /// A place among the samples' paths. Absent outside all scopes.
    pub path: Option<usize>,
    /// The line of the annotated function itself, if the chain reached it.
    pub in_scope: Option<&'a SourceFrame>,
    /// What that line had called, outermost first.
    pub callees: Vec<&'a SourceFrame>,
    /// The frame whose line the samples count toward.
    pub line: Option<&'a SourceFrame>,
    pub samples: u64,
}

impl Chain<'_> {
    /// The function that was running, or that had entered the kernel.
    pub fn function(&self) -> String {
        let mut frames =
            self.callees.iter().rev().chain(&self.in_scope).map(|frame| &*frame.function);
        match (frames.next().unwrap_or(Module::UNKNOWN), frames.next()) {
            (Module::KERNEL, Some(caller)) => format!("{caller}{IN_KERNEL}"),
            (function, _) => function.to_owned(),
        }
    }
}

pub fn is_in_std(frame: &SourceFrame) -> bool {
    frame.file.as_ref().is_some_and(|file| STD_FOLDERS.iter().any(|folder| file.contains(folder)))
}

/// A location's frames, innermost first, without what was inlined from the standard library.
/// Otherwise most samples of a Rust program would be in `ptr::read` and `Iterator::next`.
/// Each comes with whether it was inlined.
fn visible(
    samples: &AddressSamples,
    location: usize,
) -> impl Iterator<Item = (&SourceFrame, bool)> {
    let frames = &samples.locations[location].frames;
    let all = frames
        .iter()
        .enumerate()
        .map(|(depth, &at)| (&samples.frames[at], depth + 1 < frames.len()));
    all.filter(|&(frame, is_inlined)| !(is_inlined && is_in_std(frame)))
}

pub fn chains(samples: &AddressSamples) -> impl Iterator<Item = Chain<'_>> {
    samples.stacks.iter().map(|stack| chain(samples, stack))
}

fn chain<'a>(samples: &'a AddressSamples, stack: &Stack) -> Chain<'a> {
    let visible_in = |locations: &[usize]| -> Vec<(&SourceFrame, bool)> {
        locations.iter().flat_map(|&location| visible(samples, location)).collect()
    };
    let frames_of = |locations| -> Vec<&SourceFrame> {
        visible_in(locations).into_iter().map(|it| it.0).collect()
    };
    // A sample in the kernel goes on with the place at which the program entered it.
    let is_in_kernel =
        samples.modules[samples.locations[stack.locations[0]].module].path == Module::KERNEL;
    let sampled = &stack.locations[..stack.locations.len().min(1 + usize::from(is_in_kernel))];
    let line = frames_of(sampled).into_iter().find(|frame| frame.line.is_some());

    let mut frames = frames_of(&stack.locations);
    let mut in_scope = None;
    if let Some(path) = stack.path.map(|path| &samples.paths[path]) {
        let function = path.function.as_ref().unwrap_or(&path.scope);
        let is_it = |&(frame, is_inlined): &(&SourceFrame, bool)| {
            is_function_of_scope(&frame.function, is_inlined, function)
        };
        match visible_in(&stack.locations).iter().position(is_it) {
            Some(at) => in_scope = frames.drain(at..).next(),
            // Without frame pointers the callers are missing, or are from far outside the scope.
            None => frames = frames_of(sampled),
        }
    }
    frames.dedup_by(|outer, inner| outer.function == inner.function);
    frames.reverse();
    Chain { path: stack.path, in_scope, callees: frames, line, samples: stack.samples }
}
