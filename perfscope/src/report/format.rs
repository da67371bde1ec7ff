//! Numbers as people read them: about three significant digits, and never 0 for what is not.

use crate::profile::RatioUnit;

/// Stands for what was not counted.
pub const ABSENT: &str = "-";

/// An exact count: `3,412,712`.
pub fn integer(value: u64) -> String {
    grouped(&value.to_string())
}

/// `1 thread`, `2 threads`.
pub fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{} {}", integer(count), if count == 1 { one } else { many })
}

/// A count that need not be whole: `0.0031`, `2.41`, `2,210`, `1.71G`.
pub fn quantity(value: f64) -> String {
    if !value.is_finite() {
        return ABSENT.to_owned();
    }
    if value < 0.0 {
        return format!("-{}", quantity(-value));
    }
    if value < 99.95 {
        return significant(value);
    }
    if value < 999_999.5 {
        return integer(value.round() as u64);
    }
    scaled(value / 1e6, &["M", "G", "T", "P", "E"])
}

/// `299 ns`, `1.02 s`.
pub fn duration(ns: f64) -> String {
    if !ns.is_finite() {
        return ABSENT.to_owned();
    }
    if ns < 0.0 {
        return format!("-{}", duration(-ns));
    }
    if ns >= 999.5e9 {
        return format!("{} s", integer((ns / 1e9).round() as u64));
    }
    // The clock has no digits below the nanosecond. Only a short mean does.
    if ns < 999.5 && (ns >= 10.0 || ns.fract() == 0.0) {
        return format!("{ns:.0} ns");
    }
    scaled(ns, &[" ns", " µs", " ms", " s"])
}

/// `512 B`, `33.6 MB`.
pub fn bytes(value: f64) -> String {
    match value {
        _ if !value.is_finite() => ABSENT.to_owned(),
        ..0.0 => format!("-{}", bytes(-value)),
        ..10.0 if value.fract() != 0.0 => format!("{} B", significant(value)),
        ..999.5 => format!("{value:.0} B"),
        _ => scaled(value / 1e3, &[" kB", " MB", " GB", " TB", " PB"]),
    }
}

/// A share of 1 as `41%`, `4.2%` or `<0.1%`.
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        value if !value.is_finite() => ABSENT.to_owned(),
        value if value < 0.0 => format!("-{}", percent(-share)),
        0.0 => "0%".to_owned(),
        value if value < 0.1 => "<0.1%".to_owned(),
        value if value < 9.95 => format!("{value:.1}%"),
        value => format!("{value:.0}%"),
    }
}

/// A value from [`Ratio::evaluate`](crate::profile::Ratio::evaluate).
pub fn ratio(value: f64, unit: RatioUnit) -> String {
    match unit {
        RatioUnit::Percent => percent(value / 100.0),
        RatioUnit::Plain | RatioUnit::PerThousand => quantity(value),
    }
}

/// A relative error as `±6%`, rounded up so that it never flatters.
pub fn margin(share: f64) -> String {
    // Keeps 0.07, which is 7.000000000000001%, from becoming 8%.
    const ROUNDING_SLACK: f64 = 1e-9;
    format!("±{:.0}%", (share * 100.0 - ROUNDING_SLACK).ceil().max(1.0))
}

/// `1.20–3.40 ms` or `47–61%`, from two formatted ends.
pub fn range(low: &str, high: &str) -> String {
    let unit_at = |text: &str| text.find([' ', '%', '×']).unwrap_or(text.len());
    let (number, unit) = low.split_at(unit_at(low));
    match &high[unit_at(high)..] {
        _ if low == high => low.to_owned(),
        same if same == unit => format!("{number}–{high}"),
        _ => format!("{low}–{high}"),
    }
}

fn grouped(digits: &str) -> String {
    let mut text = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// Each unit is a thousand of the one before.
fn scaled(mut value: f64, units: &[&str]) -> String {
    for unit in units {
        if value < 999.5 {
            return significant(value) + unit;
        }
        value /= 1000.0;
    }
    format!("{:.1e}{}", value * 1000.0, units.last().unwrap_or(&""))
}

fn significant(value: f64) -> String {
    let decimals = match value {
        0.0 => 0,
        ..0.00001 => return "<0.00001".to_owned(),
        ..0.0001 => 6,
        ..0.001 => 5,
        ..0.01 => 4,
        ..0.1 => 3,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(format: fn(f64) -> String, cases: &[(f64, &str)]) {
        for &(value, text) in cases {
            assert_eq!(format(value), text, "for {value}");
        }
        assert_eq!(format(f64::NAN), ABSENT);
        assert_eq!(format(f64::INFINITY), ABSENT);
    }

    #[test]
    fn integers_are_exact() {
        assert_eq!([0, 999, 1000, 3_412_712].map(integer), ["0", "999", "1,000", "3,412,712"]);
        assert_eq!(integer(u64::MAX), "18,446,744,073,709,551,615");
    }

    #[test]
    fn quantities_keep_their_digits_at_every_size() {
        check(quantity, &[(0.0, "0"), (3.1e-7, "<0.00001"), (0.0031, "0.0031"), (0.31, "0.31")]);
        check(quantity, &[(9.999, "10.0"), (99.99, "100"), (2210.4, "2,210"), (-2.5, "-2.50")]);
        check(quantity, &[(999_999.7, "1.00M"), (1.71e9, "1.71G"), (1.8e19, "18.0E")]);
        check(bytes, &[(0.0, "0 B"), (0.25, "0.25 B"), (480.0, "480 B"), (1.91e8, "191 MB")]);
    }

    #[test]
    fn durations_change_unit_where_rounding_would_add_a_digit() {
        check(duration, &[(0.0, "0 ns"), (0.42, "0.42 ns"), (7.0, "7 ns"), (299.4, "299 ns")]);
        check(duration, &[(999.6, "1.00 µs"), (999_600.0, "1.00 ms"), (1.02e9, "1.02 s")]);
        check(duration, &[(7.2e12, "7,200 s"), (-1500.0, "-1.50 µs")]);
    }

    #[test]
    fn small_shares_and_errors_are_not_rounded_away() {
        check(percent, &[(0.0, "0%"), (1e-5, "<0.1%"), (0.042, "4.2%"), (0.41, "41%")]);
        assert_eq!([1e-6, 0.051, 0.07].map(margin), ["±1%", "±6%", "±7%"]);
    }

    #[test]
    fn a_range_states_a_shared_unit_once() {
        assert_eq!(range("1.20 ms", "3.40 ms"), "1.20–3.40 ms");
        assert_eq!(range("900 µs", "3.40 ms"), "900 µs–3.40 ms");
        assert_eq!(
            [range("0", "2.50"), range("47%", "61%"), range("3%", "3%")],
            ["0–2.50", "47–61%", "3%"]
        );
    }
}
