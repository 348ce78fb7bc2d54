//! The buckets of a latency histogram, and the forms of latency that have none.

use super::{page::Page, selector::Selector};
use std::collections::BTreeMap;

/// Why the metric has no buckets to read, if it is on the page. It reads on from the metric's name.
pub(super) fn lack(latency: &Selector, page: &Page) -> Option<&'static str> {
    let buckets = latency.part("_bucket");
    let is_bounded = |bound: &String| bound.parse().is_ok_and(f64::is_finite);
    if (page.select(&buckets)).any(|(labels, _)| labels.get("le").is_some_and(is_bounded)) {
        None
    } else if page.has(&buckets) || page.is_native_histogram(&latency.name) {
        // As text, a native histogram has one bucket, which is unbounded.
        Some(
            "is a native histogram, whose buckets are not read; publish classic buckets too, and set \
             always_scrape_classic_histograms if Prometheus scrapes them",
        )
    } else {
        page.has(&latency.part("_count")).then_some(
            "is a summary, whose quantiles belong to no window and cannot be added up; publish it as a \
             histogram, or use `mean`",
        )
    }
}

/// The requests in each bucket alone. Series are added up at the bounds that all of them have.
pub(super) fn buckets(
    series: &Selector,
    to_ms: f64,
    before: &Page,
    after: &Page,
) -> Option<Vec<(f64, u64)>> {
    // The bits of a float that is not negative sort as the float does.
    let mut bounds = BTreeMap::<u64, (usize, f64)>::new();
    for (labels, now) in after.select(series) {
        let bound = labels
            .get("le")?
            .parse::<f64>()
            .ok()
            .filter(|bound| *bound >= 0.0)?;
        let (series_count, rise) = bounds.entry(bound.abs().to_bits()).or_default();
        *series_count += 1;
        *rise += now - before.value(&series.name, labels).unwrap_or(0.0);
    }
    if bounds.is_empty() {
        // The histogram exists, and this tenant has sent nothing yet.
        return Some(Vec::new());
    }
    let &(series_count, total) = bounds.get(&f64::INFINITY.to_bits())?;
    let mut below = 0.0;
    let shared = bounds
        .into_iter()
        .filter(|(_, (count, _))| *count == series_count);
    let alone = shared.map(|(bound, (_, rise))| {
        // A page written while requests finish can show more under a bound than under the next.
        let up_to = rise.min(total).max(below);
        let requests = (up_to - std::mem::replace(&mut below, up_to)).round() as u64;
        // Rounded to a nanosecond, so that 0.3 s is exactly the 300 ms of a threshold.
        (
            (f64::from_bits(bound) * to_ms * 1e6).round() / 1e6,
            requests,
        )
    });
    Some(alone.collect())
}
