//! How far each variant's failures shrink.

use simdrill::{FailureKind, Sweep};

use crate::tries::{median, starts};
use crate::variant::Variant;

const SEEDS_MAX: u64 = 10_000;

/// Prints a row for each variant, and says whether no shrunk failure outlives its mistake.
pub(crate) fn table(variants: &[Variant]) -> bool {
    println!("| Variant | Found | Median faults | Most faults | Pass once fixed |");
    println!("|---|--:|--:|--:|--:|");
    let mut is_good = true;
    for variant in variants {
        let shrunk = starts().filter_map(|start| {
            let sweep = Sweep::new(start..start + SEEDS_MAX).jobs(1);
            let report = sweep.stop_at_failure().run(variant.test(true));
            let finding = report.finding()?;
            let fixed = finding.replay().run(variant.test(false)).into_result();
            if let Err(failure) = &fixed {
                eprintln!(
                    "{} from seed {start}, once fixed: {}",
                    variant.name,
                    failure.message()
                );
                // A saved fault may have met only what the mistake had set off.
                is_good &= failure.kind() == FailureKind::Inconclusive;
            }
            Some((finding.faults_after(), fixed.is_ok()))
        });
        let (faults, fixed): (Vec<usize>, Vec<bool>) = shrunk.unzip();
        let (name, found, tries) = (variant.name, faults.len(), starts().count());
        let Some(most) = faults.iter().max() else {
            println!("| `{name}` | 0/{tries} | | | |");
            continue;
        };
        let median = median(faults.iter().map(|&count| count as f64));
        let passed = fixed.iter().filter(|&&passes| passes).count();
        println!("| `{name}` | {found}/{tries} | {median} | {most} | {passed}/{found} |");
    }
    is_good
}
