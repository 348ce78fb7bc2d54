//! Counts verdicts and recoveries over 1,000 drills each on services whose true figures are known,
//! and fails if they are not calibrated. Arguments give the first seed, and another number of drills.
//!
//! `cargo run --release -p simdrill-drills --example calibration`

#[path = "../tests/drills/queue.rs"]
mod queue;
#[path = "../tests/drills/relapse.rs"]
mod relapse;

use std::ops::Range;
use std::process::ExitCode;

use relapse::{HEALTHY, Service};
use simdrill_drills::internal::{Status, Verdict};

fn main() -> ExitCode {
    let argument = |position| {
        let text = std::env::args().nth(position)?;
        Some(
            text.parse::<u64>()
                .expect("the arguments are whole numbers"),
        )
    };
    let first = argument(1).unwrap_or(0);
    let seeds = first..first + argument(2).unwrap_or(1000);
    match verdicts(seeds.clone()) & recoveries(seeds) {
        true => ExitCode::SUCCESS,
        false => ExitCode::FAILURE,
    }
}

/// An ill service is at three times its limit, and may be called recovered in under 5% of drills.
/// A healthy one may fail in under 1%.
fn recoveries(seeds: Range<u64>) -> bool {
    let healthy = |errors, load| Service {
        errors,
        errors_after: errors,
        load,
        ..HEALTHY
    };
    let busy = healthy(0.0, Some(0.8));
    let services = [
        ("healthy", HEALTHY),
        ("healthy, 5% errors", healthy(0.05, None)),
        ("healthy, queue at 80%", busy),
        (
            "errors 0% to 3%",
            Service {
                errors_after: 0.03,
                ..HEALTHY
            },
        ),
        (
            "errors 5% to 18%",
            Service {
                errors_after: 0.18,
                ..healthy(0.05, None)
            },
        ),
        (
            "latency x3.75",
            Service {
                slowdown_after: 3.75,
                ..HEALTHY
            },
        ),
        (
            "latency x3.75, queue",
            Service {
                slowdown_after: 3.75,
                ..busy
            },
        ),
        (
            "60% hang",
            Service {
                hangs_after: 0.6,
                ..HEALTHY
            },
        ),
    ];
    let mut calibrated = true;
    println!("\nservice                seen as         recovered  unproven  failed");
    for (name, service) in services {
        for (view, is_live, snapshot_seconds) in
            [("rehearsal, 10s", false, 10), ("live, 2s", true, 2)]
        {
            let service = Service {
                is_live,
                snapshot_seconds,
                ..service
            };
            let statuses = Vec::from_iter(seeds.clone().map(|seed| service.drill(seed).status));
            let [recovered, unproven, failed] =
                [Status::Completed, Status::Unproven, Status::RollbackFailed]
                    .map(|wanted| statuses.iter().filter(|&&status| status == wanted).count());
            let is_right = match name.starts_with("healthy") {
                true => failed * 100 < statuses.len() && recovered * 10 > statuses.len() * 8,
                false => recovered * 20 < statuses.len(),
            };
            let passed = is_right && recovered + unproven + failed == statuses.len();
            calibrated &= passed;
            let mark = if passed { "" } else { "  NOT CALIBRATED" };
            println!("{name:<22} {view:<15} {recovered:>9}  {unproven:>8}  {failed:>6}{mark}");
        }
    }
    calibrated
}

fn verdicts(seeds: Range<u64>) -> bool {
    let truths = [
        ("p99", queue::TRUE_P99_MS, "ms"),
        ("mean", 50.0, "ms"),
        ("errors", 1.0, "%"),
    ];
    // Each check: the threshold as a multiple of the truth, and how many drills in 1,000 may give a verdict.
    let checks = [
        (0.9, Verdict::Holds, 0..=50),
        (1.0, Verdict::Holds, 0..=50),
        (1.1, Verdict::Refuted, 0..=50),
    ];
    let mut rows = Vec::new();
    for (metric, truth, unit) in truths {
        let power = (metric == "p99").then_some((2.0, Verdict::Holds, 900..=1000));
        for (factor, verdict, allowed) in checks.clone().into_iter().chain(power) {
            rows.push((
                format!("{metric} < {:.1}{unit}", truth * factor),
                factor,
                verdict,
                allowed,
            ));
        }
    }
    let claims: Vec<String> = rows.iter().map(|(claim, ..)| claim.clone()).collect();
    let verdicts: Vec<Vec<Verdict>> = seeds
        .map(|seed| {
            queue::drill_on_queue(seed, 300, &claims)
                .hypotheses
                .iter()
                .map(|finding| finding.verdict)
                .collect()
        })
        .collect();
    let mut calibrated = true;
    println!("claim            x true  holds  refuted  insufficient");
    for (index, (_, factor, checked, allowed)) in rows.into_iter().enumerate() {
        let count = |verdict| {
            verdicts
                .iter()
                .filter(|drill| drill[index] == verdict)
                .count()
        };
        let [holds, refuted, insufficient] =
            [Verdict::Holds, Verdict::Refuted, Verdict::Insufficient].map(count);
        let passed = allowed.contains(&(count(checked) * 1000 / verdicts.len()));
        calibrated &= passed;
        let mark = if passed { "" } else { "  NOT CALIBRATED" };
        println!(
            "{:<16} {factor:>6.1}  {holds:>5}  {refuted:>7}  {insufficient:>12}{mark}",
            claims[index]
        );
    }
    calibrated
}
