//! The first half of a record: what was agreed before anything was injected.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::format;
use crate::live::Origin;
use crate::plan::{Drill, Mode, Policy};
use crate::preflight::BlastRadius;

/// The plan, as it stands in the record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Header {
    /// The version of the record's format.
    pub version: u32,
    /// The drill's name.
    pub id: String,
    /// What it is for.
    pub description: Option<String>,
    /// Simulated or live.
    pub mode: Mode,
    /// The seed in decimal, since JSON readers round large numbers.
    pub seed: String,
    /// Who ran it.
    pub operator: String,
    /// Who watched it.
    pub observer: String,
    /// The start of injection, in RFC 3339. A rehearsal may have none.
    pub start: Option<String>,
    /// The watchdog's time, likewise.
    pub planned_end: Option<String>,
    /// The planned length, in seconds.
    pub duration_s: f64,
    /// The snapshot period, in seconds.
    pub snapshot_s: f64,
    /// The fault, in words.
    pub injection: String,
    /// How many requests it was expected to hit.
    pub blast_radius: BlastRadius,
    /// What stops it, in words.
    pub stop_conditions: Vec<String>,
    /// Where the kill switch is. A record of 0.1.0 has it only among the stop conditions.
    pub kill_switch: Option<KillSwitchPlace>,
    /// How it is undone, in words.
    pub rollback_action: Option<String>,
    /// Each way in which `[policy]` loosens the default limits.
    pub policy: Vec<String>,
    /// The drill file, without its comments and secrets. A record of 0.1.0 has none.
    pub file: Option<String>,
    /// The URLs and selectors that a live drill used.
    #[serde(default)]
    pub sources: Vec<Origin>,
}

/// The file whose creation stops a live drill.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct KillSwitchPlace {
    /// Its path, which is a full one in a live drill.
    pub file: String,
    /// The machine that it is on, in a live drill.
    pub host: Option<String>,
}

impl fmt::Display for KillSwitchPlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        (self.host.as_ref()).map_or(Ok(()), |host| write!(f, " on {host}"))
    }
}

impl Header {
    /// A review rewrites the record with only the keys that it knows, so a new key needs a new version.
    pub(super) const VERSION: u32 = 2;

    pub(crate) fn new(drill: &Drill, mode: Mode, blast_radius: BlastRadius) -> Self {
        let watchdog = drill
            .duration
            .map(|length| format!("watchdog at {}", format::duration(length)));
        let guards = drill.guards.iter().map(|guard| format!("guard {guard}"));
        let kill_switch = drill.kill_switch.as_ref().map(|switch| KillSwitchPlace {
            file: switch.file.display().to_string(),
            host: switch.host.clone(),
        });
        let switch = (kill_switch.as_ref()).map(|place| format!("kill switch {place}"));
        let (policy, default) = (&drill.policy, Policy::default());
        let loosened = [
            (policy.max_duration > default.max_duration)
                .then(|| format!("max_duration = {}", format::duration(policy.max_duration))),
            (policy.max_level > default.max_level)
                .then(|| format!("max_level = {:?}", policy.max_level)),
            policy.any_tenant.then(|| "any_tenant = true".to_owned()),
            (policy.max_baseline_errors > default.max_baseline_errors).then(|| {
                let share = format::share(policy.max_baseline_errors);
                format!("max_baseline_errors = {share}")
            }),
        ];
        Self {
            version: Self::VERSION,
            id: drill.id.clone(),
            description: drill.description.clone(),
            mode,
            seed: drill.seed.to_string(),
            operator: drill.operator.clone(),
            observer: drill.observer.clone(),
            start: drill.start.map(format::instant),
            planned_end: drill
                .start
                .and_then(|start| start.checked_add(drill.duration?))
                .map(format::instant),
            duration_s: drill.length().as_secs_f64(),
            snapshot_s: drill.snapshot_every.as_secs_f64(),
            injection: drill.injection.to_string(),
            blast_radius,
            stop_conditions: watchdog.into_iter().chain(guards).chain(switch).collect(),
            kill_switch,
            rollback_action: (drill.rollback.as_ref()).map(|rollback| {
                format!(
                    "{}, within {}",
                    rollback.action,
                    format::duration(rollback.within)
                )
            }),
            policy: loosened.into_iter().flatten().collect(),
            file: drill.file.clone(),
            sources: drill.sources.clone(),
        }
    }
}
