//! `[chaos]`: faults drawn from the seed.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use simdrill::{Chaos, Profile, ms};

use crate::file::values::Time;
use crate::file::{Located, Problem};

/// Faults drawn from the seed.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ChaosTable {
    profile: ProfileName,
    /// No fault starts before this.
    from: Option<Located<Time>>,
    /// When the last fault is over. Left out, it is three quarters of the way through the work.
    until: Option<Located<Time>>,
    /// How many nodes chaos may have crashed or paused at once.
    down_max: Option<Located<u32>>,
}

/// Which kinds of fault may be drawn.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum ProfileName {
    /// Partitions, loss, duplication, delay, reordering and holds.
    Network,
    /// Adds crashes and pauses.
    Standard,
    /// Adds clocks and disks.
    Hostile,
}

impl ChaosTable {
    pub(crate) fn until(&self) -> Option<Duration> {
        self.until.map(|until| until.0)
    }

    pub(crate) fn warnings(&self, busy_for: Duration) -> impl Iterator<Item = Problem> {
        let late = self.until.filter(|until| until.0 > busy_for).map(|until| {
            let work = humantime::format_duration(busy_for);
            until.problem(format!(
                "the work takes about {work}, and the faults drawn for after that test nothing"
            ))
        });
        let idle = (self.down_max).filter(|_| matches!(self.profile, ProfileName::Network));
        let idle = idle.map(|idle| {
            idle.problem("`down_max` has no effect, since this profile takes no node down")
        });
        late.into_iter().chain(idle)
    }

    pub(crate) fn chaos(&self, busy_for: Duration) -> Result<Chaos, Problem> {
        let until = self.until().unwrap_or(busy_for / 4 * 3);
        // Chaos draws whole milliseconds, and a pass under no faults must not look like one under many.
        if until < ms(1) {
            let problem = Problem::new("chaos that ends within 1ms would do nothing");
            return Err(match self.until {
                Some(until) => until.blame(problem),
                None => problem.help("give the workload more to do"),
            });
        }
        let from = self.from.map_or(Duration::ZERO, |from| from.0);
        let is_late = from.as_nanos().div_ceil(1_000_000) >= until.as_millis();
        if let Some(late) = self.from.filter(|_| is_late) {
            let until = humantime::format_duration(until);
            return Err(late.problem(format!("chaos ends at {until}, and must start before that")));
        }
        let profile = match self.profile {
            ProfileName::Network => Profile::Network,
            ProfileName::Standard => Profile::Standard,
            ProfileName::Hostile => Profile::Hostile,
        };
        let chaos = Chaos::new(profile, until).starting_at(from);
        Ok(self.down_max.map_or(chaos, |nodes| chaos.down_max(*nodes)))
    }
}
