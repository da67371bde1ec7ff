//! Finds where Callgrind keeps the running thread's counts. It runs in a child of this command, under
//! Valgrind.
//!
//! Callgrind has a static pointer to that thread's array. It is the one word of Valgrind's data that
//! points to the very counts that `status internal` gives, and whose target goes on rising.

use std::collections::BTreeMap;
use std::fs::File;
use std::hint::black_box;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::process::ExitCode;

use perfscope::__private::valgrind;

/// Not a subcommand, since completion scripts offer even hidden ones. The folder of logs follows it,
/// and then the names of the array's words.
pub const FLAG: &str = "--only-probe-callgrind";
const WORD: usize = size_of::<u64>();

/// In such a child, prints the pointer's address, or why it was not found.
pub fn serve() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    arguments.next().filter(|flag| flag == FLAG)?;
    let logs = arguments.next()?;
    let names: Vec<String> = arguments.map(|name| name.to_string_lossy().into_owned()).collect();
    match find_pointer(&Path::new(&logs).join(std::process::id().to_string()), &names) {
        Ok(address) => println!("{address}"),
        Err(cause) => println!("{cause}"),
    }
    Some(ExitCode::SUCCESS)
}

fn find_pointer(log: &Path, names: &[String]) -> Result<usize, String> {
    let read = |path: &Path| {
        let text = std::fs::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        text.map_err(|error| format!("{}: {error}", path.display()))
    };
    if !valgrind::is_running() {
        return Err("it did not run the program under Valgrind".to_owned());
    }
    let memory =
        Memory(File::open("/proc/self/mem").map_err(|error| format!("/proc/self/mem: {error}"))?);
    let statics = statics_in(&read(Path::new("/proc/self/maps"))?);
    let words =
        memory.words(statics.start, statics.len() / WORD).ok_or("its data cannot be read")?;
    // The scan comes first, as it is many times slower once the simulation has begun.
    let is_pointer =
        |&(_, word): &(usize, u64)| word as usize > statics.end && word.is_multiple_of(WORD as u64);
    let pointers = statics.clone().step_by(WORD).zip(words).filter(is_pointer);
    let mut pointers: Vec<(usize, usize)> =
        pointers.map(|(at, target)| (at, target as usize)).collect();

    valgrind::start_simulating();
    exercise();
    valgrind::toggle_counting();
    valgrind::monitor_command(c"status internal");
    let answer = read(log)?;
    let counts = counts_in(&answer).ok_or("its answer to `status internal` lacks the counts")?;
    let expected = names.iter().map(|name| counts.get(&**name).copied().ok_or(name));
    let expected: Vec<u64> = expected
        .collect::<Result<_, _>>()
        .map_err(|name| format!("its answer to `status internal` lacks the event {name}"))?;
    pointers.retain(|&(_, target)| memory.words(target, names.len()).as_ref() == Some(&expected));

    valgrind::toggle_counting();
    let has_risen =
        |&(_, target): &_| memory.words(target, 1).is_some_and(|now| now[0] > expected[0]);
    let found = pointers.into_iter().find(has_risen).map(|(at, _)| at);
    found.ok_or("it does not keep its counts in the layout that we know".into())
}

/// Makes every count differ from the others, so that an array in another order cannot match.
fn exercise() {
    let mut bytes = vec![0_u8; 3 << 20];
    let (written, unwritten) = bytes.split_at_mut(1 << 20);
    for _ in 0..2 {
        written.iter_mut().step_by(64).for_each(|byte| *black_box(byte) = 1);
        unwritten.iter().step_by(64).for_each(|byte| _ = black_box(*byte));
    }
    black_box((0..300).map(|number| format!("{number:?} {}", f64::from(number))).count());
}

/// The running thread's counts, from lines such as `events: Ir Dr Dw`, `current-tid: 1` and
/// `events-1: 900 70`. Trailing zeros are left out.
fn counts_in(answer: &str) -> Option<BTreeMap<&str, u64>> {
    let field =
        |name: &str| answer.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    let counts = field(&format!("events-{}", field("current-tid")?.trim()))?.split_whitespace();
    let counts = counts.chain(std::iter::repeat("0")).map(|count| count.parse().ok());
    field("events")?
        .split_whitespace()
        .zip(counts)
        .map(|(name, count)| Some((name, count?)))
        .collect()
}

/// Callgrind's statics: the writable part of its file, and the zeroed part that follows it.
fn statics_in(maps: &str) -> Range<usize> {
    let mut statics = 0..0;
    for line in maps.lines() {
        let address = |text| usize::from_str_radix(text, 16).ok();
        let Some((range, rest)) = line.split_once(" rw") else { continue };
        match range.split_once('-').and_then(|(start, end)| address(start).zip(address(end))) {
            Some((start, end)) if rest.contains("/callgrind-") => statics = start..end,
            Some((start, end)) if start == statics.end => statics.end = end,
            _ => {}
        }
    }
    statics
}

/// This process's, read through the kernel, since a stale pointer must not fault.
struct Memory(File);

impl Memory {
    fn words(&self, address: usize, count: usize) -> Option<Vec<u64>> {
        let (mut file, mut bytes) = (&self.0, vec![0; count * WORD]);
        file.seek(SeekFrom::Start(address as u64))
            .and_then(|_| file.read_exact(&mut bytes))
            .ok()?;
        Some(bytes.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word)).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::counts_in;

    #[test]
    fn the_running_threads_counts_are_read_with_their_trailing_zeros() {
        let answer = "events: Ir Dr Dw\nevents-1: 5 5 5\ncurrent-tid: 2\nevents-2: 900 70\n";
        assert_eq!(counts_in(answer), Some([("Ir", 900), ("Dr", 70), ("Dw", 0)].into()));
        assert_eq!(counts_in(&answer.replace("900", "9,000")), None);
        assert_eq!(counts_in("instrumentation: off\n"), None);
    }
}
