//! How far each variant's failures shrink. `simdrill-subjects` uses it too.

use std::path::Path;

use simdrill::{FailureKind, Finding, Search, Sweep};

use crate::tries::{median, starts};
use crate::variant::Variant;

/// A sweep has so many seeds. If none fails, a search has so many runs.
const SEEDS_MAX: u64 = 500;
const RUNS_MAX: u64 = 5_000;
/// The most faults that the median try may be left with, and that any may.
const FAULTS_MEDIAN_MAX: f64 = 3.0;
const FAULTS_MAX: usize = 10;

/// Prints a row for each variant, and says whether each is found, shrinks far enough and is gone once fixed.
pub(crate) fn table(variants: &[Variant]) -> bool {
    println!("| Variant | Found | Median faults | Most faults | Pass once fixed |");
    println!("|---|--:|--:|--:|--:|");
    let mut is_good = true;
    for variant in variants {
        let shrunk = starts().filter_map(|start| {
            let finding = first_failure(variant, start)?;
            let (before, after) = (finding.faults_before(), finding.faults_after());
            eprintln!("{} from seed {start}: {before} to {after}", variant.name);
            let fixed = finding.replay().run(variant.test(false)).into_result();
            if let Err(failure) = &fixed {
                eprintln!("  once fixed: {}", failure.message());
                // A saved fault may have met only what the mistake had set off.
                is_good &= failure.kind() == FailureKind::Inconclusive;
            }
            Some((after, fixed.is_ok()))
        });
        let (faults, fixed): (Vec<usize>, Vec<bool>) = shrunk.unzip();
        let (name, found, tries) = (variant.name, faults.len(), starts().count());
        let Some(&most) = faults.iter().max() else {
            println!("| `{name}` | 0/{tries} | | | |");
            is_good = false;
            continue;
        };
        let median = median(faults.iter().map(|&count| count as f64));
        let passed = fixed.iter().filter(|&&passes| passes).count();
        println!("| `{name}` | {found}/{tries} | {median} | {most} | {passed}/{found} |");
        is_good &= median <= FAULTS_MEDIAN_MAX && most <= FAULTS_MAX;
    }
    is_good
}

/// The first failure of the try that begins at `start`, shrunk.
///
/// Finding takes longer than shrinking, so the folder `$FOUND` can keep what each search ended with.
pub(crate) fn first_failure(variant: &Variant, start: u64) -> Option<Finding> {
    let found = |sweep: Sweep| {
        let report = sweep.name(variant.name).jobs(1).run(variant.test(true));
        report.finding().cloned()
    };
    let search =
        |runs, search| found(Sweep::new(start..start.saturating_add(runs)).guided_by(search));
    let sweep = || found(Sweep::new(start..start.saturating_add(SEEDS_MAX)).stop_at_failure());
    let Some(root) = std::env::var_os("FOUND") else {
        return sweep().or_else(|| search(RUNS_MAX, Search::new()));
    };
    let kept = Path::new(&root).join(format!("{}-{start}", variant.name));
    let in_folder = |folder: &Path| Search::in_folder(folder).expect("FOUND is a usable folder");
    if kept.exists() {
        return search(0, in_folder(&kept));
    }
    sweep().or_else(|| {
        // A search that was interrupted must not count as one that has ended.
        let unfinished = kept.with_extension("unfinished");
        _ = std::fs::remove_dir_all(&unfinished);
        let finding = search(RUNS_MAX, in_folder(&unfinished));
        std::fs::rename(&unfinished, &kept).expect("the search has made its folder");
        finding
    })
}
