//! How much of each run an earlier one has already been through: the most that forking could save.

use std::collections::BTreeSet;
use std::sync::Mutex;

use simdrill::{Recording, Search, Sweep};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::variant::Variant;

const SEEDS_MAX: u64 = 10_000;

/// Prints a row for each variant. Of the search's runs, and of the shrinking's, there are at most `runs`.
pub(crate) fn table(variants: &[Variant], runs: u64) -> bool {
    println!("| Variant | Shared in a search | Shared in shrinking |");
    println!("|---|--:|--:|");
    for variant in variants {
        let search = Sweep::new(0..runs).guided_by(Search::new());
        let hunt = Sweep::new(0..SEEDS_MAX)
            .jobs(1)
            .stop_at_failure()
            .shrink_runs(0);
        let seed = hunt.run(variant.test(true)).failed().first().copied();
        let shrinking = seed.map_or("none found".to_owned(), |seed| {
            share(Sweep::new(seed..seed + 1).shrink_runs(runs), variant, true)
        });
        println!(
            "| `{}` | {} | {shrinking} |",
            variant.name,
            share(search, variant, false)
        );
    }
    true
}

/// The share of all timelines' lines that an earlier timeline had too, after the same beginning.
/// It leaves out whole repeats, which check that a run is deterministic.
fn share(sweep: Sweep, variant: &Variant, is_broken: bool) -> String {
    let tally = Mutex::new((BTreeSet::new(), 0, 0));
    drop(sweep.jobs(1).run(|sim| {
        sim.set_recording(Recording::Full);
        let result = variant.test(is_broken)(sim);
        let report = result.as_ref().unwrap_or_else(|failure| failure.report());
        let (beginnings, shared, all) = &mut *tally.lock().expect("no run panics here");
        let (text, mut hash, mut known) = (report.timeline().to_string(), 0, 0);
        for line in text.lines() {
            // Columns are as wide as their widest line.
            let words = line.split_ascii_whitespace();
            hash = words.fold(hash, |hash, word| xxh3_64_with_seed(word.as_bytes(), hash));
            known += usize::from(!beginnings.insert(hash));
        }
        if known < text.lines().count() {
            (*shared, *all) = (*shared + known, *all + text.lines().count());
        }
        result
    }));
    let (_, shared, all) = tally.into_inner().expect("no run panics here");
    format!("{}%", 100 * shared / all.max(1))
}
