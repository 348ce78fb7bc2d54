//! Counts verdicts over 1,000 five-minute drills on a queue whose true figures are known, and
//! fails if they are not calibrated. Arguments give the first seed, and another length in seconds.
//!
//! `cargo run --release -p simdrill-drills --example calibration`

#[path = "../tests/drills/queue.rs"]
mod queue;

use std::process::ExitCode;

use simdrill_drills::internal::Verdict;

fn main() -> ExitCode {
    let argument = |position| {
        let text = std::env::args().nth(position)?;
        Some(
            text.parse::<u64>()
                .expect("the arguments are whole numbers"),
        )
    };
    let (first, seconds) = (argument(1).unwrap_or(0), argument(2).unwrap_or(300));
    let truths = [
        ("p99", queue::TRUE_P99_MS, "ms"),
        ("mean", 50.0, "ms"),
        ("errors", 1.0, "%"),
    ];
    // Each check: the threshold as a multiple of the truth, and how many drills may give a verdict.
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
    let verdicts: Vec<Vec<Verdict>> = (first..first + 1000)
        .map(|seed| {
            queue::drill_on_queue(seed, seconds, &claims)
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
        let passed = allowed.contains(&count(checked));
        calibrated &= passed;
        let mark = if passed { "" } else { "  NOT CALIBRATED" };
        println!(
            "{:<16} {factor:>6.1}  {holds:>5}  {refuted:>7}  {insufficient:>12}{mark}",
            claims[index]
        );
    }
    if calibrated {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
