//! Durations as people write them.

use std::time::Duration;

use crate::spelling::excerpt;

/// Reads `3s`, `500ms`, `1.5 min` and the like. A bare number is refused: perf would read it as
/// milliseconds, and most people as seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let lower = text.trim().to_lowercase();
    let end = lower.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(lower.len());
    let (number, unit) = lower.split_at(end);
    let fault = |what: &str| format!("`{}` {what}", excerpt(text));
    let number: f64 = number.parse().map_err(|_| fault("is not a duration such as 3s or 500ms"))?;
    let nanoseconds = match unit.trim() {
        "ns" => 1.0,
        "us" | "µs" => 1e3,
        "ms" | "msec" => 1e6,
        "s" | "sec" | "secs" | "second" | "seconds" => 1e9,
        "m" | "min" | "mins" | "minute" | "minutes" => 60e9,
        "h" | "hour" | "hours" => 3600e9,
        "" => return Err(fault("needs a unit, as in 3s or 500ms")),
        _ => return Err(fault("has an unknown unit; use ms, s, m or h")),
    };
    match (number * nanoseconds).round() {
        ..1.0 => Err(fault("is no time at all; give a duration such as 3s")),
        // Far below the point at which adding it to an `Instant` would overflow.
        total @ ..1e18 => Ok(Duration::from_nanos(total as u64)),
        _ => Err(fault("is too long")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_are_read_in_any_case_and_spacing() {
        for (text, millis) in [("3s", 3000), (" 500 MS ", 500), ("1.5m", 90_000), (".1s", 100)] {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(millis)), "{text}");
        }
    }

    #[test]
    fn each_fault_is_named() {
        let cases = [
            ("3", "needs a unit"),
            ("3 weeks", "unknown unit"),
            ("-1s", "not a duration"),
            ("", "not a duration"),
            ("1.2.3s", "not a duration"),
            ("0ms", "no time"),
            ("99999999999999999999h", "too long"),
        ];
        for (text, cause) in cases {
            assert!(parse_duration(text).unwrap_err().contains(cause), "{text}");
        }
    }
}
