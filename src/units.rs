//! Quantities as a person reads them.

/// Three significant digits. A small value gets an exponent, so that it never reads as zero.
pub fn significant(value: f64) -> String {
    match value.abs() {
        v if v >= 99.95 => format!("{value:.0}"),
        v if v >= 9.995 => format!("{value:.1}"),
        v if v >= 0.9995 => format!("{value:.2}"),
        v if v >= 0.09995 => format!("{value:.3}"),
        v if v >= 0.009995 => format!("{value:.4}"),
        v if v >= 0.0009995 => format!("{value:.5}"),
        _ => format!("{value:.2e}"),
    }
}

/// Widens through the shortest decimal, so that 0.1 does not become 0.10000000149.
pub fn decimal(value: f32) -> f64 {
    value.to_string().parse().unwrap_or(value.into())
}

pub fn ratio(value: f64) -> String {
    if (0.1..10.0).contains(&value) { format!("{value:.2}×") } else { format!("{}×", significant(value)) }
}

pub fn duration(ms: f64) -> String {
    match ms {
        v if v >= 999.5 => format!("{} s", significant(ms / 1e3)),
        v if v >= 0.9995 => format!("{} ms", significant(ms)),
        _ => format!("{} µs", significant(ms * 1e3)),
    }
}

pub fn bytes(count: u64) -> String {
    const UNITS: [&str; 6] = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    match count.checked_ilog2().unwrap_or(0) / 10 {
        0 => format!("{count} bytes"),
        power => {
            let scaled = count as f64 / (1u64 << (10 * power)) as f64;
            format!("{} {}", significant(scaled), UNITS[power as usize - 1])
        }
    }
}

/// Such as `65,535`.
pub fn with_commas(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", with_commas(number / 1000), number % 1000) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits_and_never_read_as_zero() {
        let shown = [230.4, 99.96, 46.14, 2.984, 0.5, 0.0123, 0.003_67, 0.000_88].map(significant);
        assert_eq!(shown, ["230", "100", "46.1", "2.98", "0.500", "0.0123", "0.00367", "8.80e-4"]);
    }

    #[test]
    fn units_follow_the_size() {
        assert_eq!([0.598, 0.9999, 2.98, 1500.0].map(duration), ["598 µs", "1.00 ms", "2.98 ms", "1.50 s"]);
        assert_eq!([12, 3 << 29, u64::MAX].map(bytes), ["12 bytes", "1.50 GiB", "16.0 EiB"]);
    }
}
