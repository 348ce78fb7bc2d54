//! Puts the results of a sweep's shards together.
//!
//! Invariant: a merged result covers every shard of one sweep exactly once, and its outcome is
//! derived from the counts, never copied from a file.

use std::collections::BTreeMap;
use std::mem::take;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::shard::Shard;
use super::sweep::{Cause, Ending, FORMAT, SweepResult};
use crate::error::Error;
use crate::input;

const RESULT_MIB_MAX: u64 = 1_024;
const MISSING_SHOWN_MAX: usize = 10;

/// Reads the results of all shards of one sweep, and judges them together.
pub(crate) fn merge(paths: &[PathBuf]) -> Result<SweepResult, Error> {
    let mut shards: BTreeMap<u64, (&Path, SweepResult)> = BTreeMap::new();
    for path in paths {
        let shard = read(path)?;
        if let Some((other_path, other)) = shards.values().next()
            && let Some(mismatch) = mismatch(&shard, other)
        {
            let other_path = other_path.display();
            return Err(Error::at(
                path,
                format!("mismatched with {other_path}: {mismatch}"),
            ));
        }
        let name = shard.shard;
        if let Some((twin, _)) = shards.insert(name.number, (path, shard)) {
            let cause = format!("overlaps {}: both are shard {name}", twin.display());
            return Err(Error::at(path, cause));
        }
    }
    let of = shards
        .values()
        .next()
        .map_or(1, |(_, first)| first.shard.of);
    let missing = (1..=of)
        .filter(|number| !shards.contains_key(number))
        .take(MISSING_SHOWN_MAX);
    let missing: Vec<_> = missing
        .map(|number| Shard { number, of }.to_string())
        .collect();
    let count_missing = of - shards.len() as u64;
    match shards.into_values().map(|(_, shard)| shard).reduce(combine) {
        Some(whole) if missing.is_empty() => Ok(as_one_sweep(whole)),
        _ => {
            let more = if count_missing > missing.len() as u64 {
                ", ..."
            } else {
                ""
            };
            Err(Error::new(format!(
                "missing {count_missing} of {of} shards: {}{more}",
                missing.join(", ")
            )))
        }
    }
}

fn read(path: &Path) -> Result<SweepResult, Error> {
    #[derive(Deserialize)]
    struct Header {
        version: Option<u32>,
        error: Option<serde_json::Value>,
        search: Option<serde_json::Value>,
    }
    let text = input::read_text(path, RESULT_MIB_MAX)?;
    let malformed = |error| Error::at(path, format!("not the output of `sweep --json`: {error}"));
    match serde_json::from_str(&text).map_err(malformed)? {
        Header {
            error: Some(error), ..
        } => {
            return Err(Error::at(
                path,
                format!("this shard did not run: {}", error["message"]),
            ));
        }
        Header {
            version: Some(version),
            ..
        } if version > FORMAT => {
            let cause = format!(
                "version {version} is newer than this program, which reads up to version {FORMAT}; upgrade simdrill"
            );
            return Err(Error::at(path, cause));
        }
        Header {
            search: Some(_), ..
        } => {
            let cause =
                "this is the result of a search; join the shards' folders with `search --merge`";
            return Err(Error::at(path, cause));
        }
        _ => {}
    }
    let mut shard: SweepResult = serde_json::from_str(&text).map_err(malformed)?;
    shard.real_ms = shard.shard_ms.take().unwrap_or_default();
    if !adds_up(&shard) {
        return Err(Error::at(
            path,
            "its counts and seeds do not add up, so it has been altered",
        ));
    }
    Ok(shard)
}

fn adds_up(result: &SweepResult) -> bool {
    let SweepResult {
        range,
        shard,
        seeds,
        failed,
        inconclusive,
        ..
    } = result;
    let listed = (failed.len() + inconclusive.len()) as u64;
    let seeds_due = shard.seeds_in(range);
    let in_causes = result
        .causes
        .iter()
        .map(|cause| u128::from(cause.seeds))
        .sum::<u128>();
    result.passed.checked_add(listed) == Some(*seeds)
        && in_causes == listed.into()
        && (*seeds == seeds_due || *seeds < seeds_due && result.ending != Ending::Complete)
        && failed
            .iter()
            .chain(inconclusive)
            .all(|&seed| shard.holds(range, seed))
        && result.first_failure.as_ref().map(|first| &first.seed) == failed.iter().min()
        && result.sometimes.values().all(|reached| reached <= seeds)
}

fn mismatch(one: &SweepResult, other: &SweepResult) -> Option<String> {
    let traits = |result: &SweepResult| {
        let SweepResult {
            scenario, range, ..
        } = result;
        [
            ("model version", result.model.to_string()),
            (
                "workload",
                format!(
                    "{:?} version {}",
                    scenario.workload, scenario.workload_version
                ),
            ),
            (
                "scenario",
                format!("{:?} ({:?})", scenario.name, scenario.fingerprint),
            ),
            ("list of expected labels", format!("{:?}", scenario.expect)),
            ("range of seeds", format!("{}..{}", range.start, range.end)),
            ("number of shards", result.shard.of.to_string()),
        ]
    };
    let mut pairs = traits(one).into_iter().zip(traits(other));
    let ((what, one), (_, other)) = pairs.find(|(one, other)| one != other)?;
    Some(format!("the {what} is {one} here and {other} there"))
}

fn combine(mut whole: SweepResult, shard: SweepResult) -> SweepResult {
    whole.ending = whole.ending.max(shard.ending);
    whole.seeds += shard.seeds;
    whole.passed += shard.passed;
    whole.real_ms = whole.real_ms.saturating_add(shard.real_ms);
    whole.warnings.extend(shard.warnings);
    whole.failed.extend(shard.failed);
    whole.inconclusive.extend(shard.inconclusive);
    for (label, seeds) in shard.sometimes {
        *whole.sometimes.entry(label).or_default() += seeds;
    }
    let firsts = whole.first_failure.into_iter().chain(shard.first_failure);
    whole.first_failure = firsts.min_by_key(|first| first.seed);
    whole.causes.extend(shard.causes);
    whole
}

/// Puts the lists in order, and joins the causes that several shards met.
fn as_one_sweep(mut whole: SweepResult) -> SweepResult {
    whole.shard = Shard::WHOLE;
    whole.failed.sort();
    whole.inconclusive.sort();
    whole.causes.sort_by_key(|cause| cause.lowest_seed);
    let mut causes: BTreeMap<_, Cause> = BTreeMap::new();
    for cause in take(&mut whole.causes) {
        let known = causes.entry((cause.kind.clone(), cause.site.clone()));
        known
            .and_modify(|known| known.seeds += cause.seeds)
            .or_insert(cause);
    }
    whole.causes = causes.into_values().collect();
    whole.causes.sort_by_key(|cause| cause.lowest_seed);
    whole.judged()
}
