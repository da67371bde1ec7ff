//! Puts a term's value where the PMU's `format` file says that it goes.

use super::Encoding;
use super::refusal::Refusal;
use crate::machine::Pmu;
use crate::spelling::excerpt;

/// Terms that only steer sampling, and leave a count as it is.
pub const FOR_SAMPLING: [&str; 2] = ["period", "freq"];

const FIELDS: [&str; 3] = ["config", "config1", "config2"];

/// Such as `config:0-7,32-35`.
fn format_of(pmu: &Pmu, key: &str) -> Option<String> {
    if FIELDS.contains(&key) {
        return Some(format!("{key}:0-63"));
    }
    pmu.file(&format!("format/{key}"))
}

pub fn exists(pmu: &Pmu, key: &str) -> bool {
    format_of(pmu, key).is_some()
}

/// The bits that a format names.
fn mask(ranges: &str) -> Option<u64> {
    ranges.split(',').try_fold(0, |mask, range| {
        let (low, high) = range.split_once('-').unwrap_or((range, range));
        let (low, high): (u32, u32) = (low.trim().parse().ok()?, high.trim().parse().ok()?);
        (low <= high && high < 64).then(|| mask | (u64::MAX >> (63 - high) & u64::MAX << low))
    })
}

/// ORs the value in, as perf does, so that a repeated `umask` adds to a name's own.
pub fn set(encoding: &mut Encoding, pmu: &Pmu, key: &str, value: u64) -> Result<(), Refusal> {
    let format = format_of(pmu, key).ok_or_else(|| {
        let (key, known) = (excerpt(key), pmu.list("format").join(", "));
        let known = if known.is_empty() { "only config" } else { &known };
        Refusal::request(format!("the PMU `{}` has no term `{key}`", pmu.name))
            .with_hint(format!("it has {known}"))
    })?;
    let unusable = || {
        Refusal::request(format!(
            "the kernel's format for `{key}` is unusable: {}",
            excerpt(&format)
        ))
    };
    let (field, ranges) = format.split_once(':').ok_or_else(unusable)?;
    let mask = mask(ranges).ok_or_else(unusable)?;
    let field = match field {
        "config" => &mut encoding.config,
        "config1" => &mut encoding.config1,
        "config2" => &mut encoding.config2,
        _ => return Err(unusable()),
    };
    let most = u64::MAX >> (64 - mask.count_ones());
    if value > most {
        return Err(Refusal::request(format!(
            "`{key}={value:#x}` is too big: the most is {most:#x}"
        )));
    }
    let places = (0..64).filter(|place| mask >> place & 1 == 1);
    for (bit, place) in places.enumerate() {
        *field |= (value >> bit & 1) << place;
    }
    Ok(())
}
