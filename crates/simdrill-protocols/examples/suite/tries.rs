//! What the suite's measurements share.

/// Tries start this many seeds apart, so that no two share a seed.
const STRIDE: u64 = 1_000_000;

/// The first seed of each try: ten, or as many as `$TRIES` says.
pub(crate) fn starts() -> impl Iterator<Item = u64> {
    let tries = std::env::var("TRIES").map_or(10, |text| {
        let tries = text.parse().ok().filter(|&tries| tries > 0);
        tries.expect("TRIES is a count above zero")
    });
    (0..tries).map(|turn| turn * STRIDE)
}

pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}
