//! How soon a sweep and a search find each variant's mistake, at equal CPU time.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use cpu_time::ProcessTime;
use simdrill::{Search, Sweep};

use crate::tries::{median, starts};
use crate::variant::Variant;

/// Prints a row for each variant, and says whether the search found all that the sweep did.
pub(crate) fn table(variants: &[Variant], budget: Duration) -> bool {
    println!("| Variant | Sweep found | Runs | Seconds | Search found | Runs | Seconds |");
    println!("|---|{}", "--:|".repeat(6));
    let mut is_good = true;
    for variant in variants {
        let [sweeps, searches] = [None, Some(Search::new())].map(|search| {
            let hunt = |start| hunt(variant, start, search.clone(), budget);
            starts().map(hunt).collect::<Vec<_>>()
        });
        println!(
            "| `{}` | {} | {} |",
            variant.name,
            cells(&sweeps),
            cells(&searches)
        );
        is_good &= searches.iter().any(Option::is_some) || sweeps.iter().all(Option::is_none);
    }
    is_good
}

/// The runs and the CPU time up to the first failure.
type Found = Option<(u64, Duration)>;

fn hunt(variant: &Variant, start: u64, search: Option<Search>, budget: Duration) -> Found {
    let (is_spent, found) = (Arc::new(AtomicBool::new(false)), Arc::new(OnceLock::new()));
    let sweep = Sweep::new(start..u64::MAX).jobs(1).stop_at_failure();
    let sweep = sweep.shrink_runs(0).stop_on(is_spent.clone());
    let (began, first) = (ProcessTime::now(), found.clone());
    let sweep = sweep.on_progress(move |runs, failed| match began.elapsed() {
        spent if spent > budget => is_spent.store(true, Relaxed),
        spent if failed > 0 => drop(first.set((runs, spent))),
        _ => {}
    });
    let sweep = search.into_iter().fold(sweep, Sweep::guided_by);
    drop(sweep.run(variant.test(true)));
    found.get().copied()
}

/// A try that found nothing ranks last, so that misses cannot flatter a median.
fn cells(tries: &[Found]) -> String {
    let column = |value: fn((u64, Duration)) -> f64| {
        median(tries.iter().map(|found| found.map_or(f64::INFINITY, value)))
    };
    let found = format!("{}/{}", tries.iter().flatten().count(), tries.len());
    match column(|(runs, _)| runs as f64) {
        f64::INFINITY => format!("{found} | over | over"),
        runs => format!(
            "{found} | {runs} | {:.3}",
            column(|(_, spent)| spent.as_secs_f64())
        ),
    }
}
