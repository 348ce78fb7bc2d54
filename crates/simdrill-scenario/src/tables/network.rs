//! `[network]`: how every link behaves for the whole run.

use schemars::JsonSchema;
use serde::Deserialize;
use simdrill::{Network, ms};

use crate::cast::Cast;
use crate::file::values::{Share, TimeRange};
use crate::file::{Located, Problem};

/// How every link behaves for the whole run.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NetworkTable {
    /// How long a message travels.
    delay: Option<TimeRange>,
    /// The share of messages that are lost, requests and replies alike.
    loss: Option<Share>,
    /// The share of messages that arrive twice.
    duplicate: Option<Share>,
    /// Holds a share of the messages for an extra time.
    reorder: Option<Reorder>,
    /// Whether no message may overtake another on its link.
    ordered: Option<bool>,
    /// The only pairs of nodes that can address each other. They start connected.
    pairs: Option<Located<Vec<Pair>>>,
}

impl NetworkTable {
    pub(crate) fn delay(&self) -> TimeRange {
        self.delay.unwrap_or(TimeRange {
            min: ms(1),
            max: ms(10),
        })
    }

    /// The declared pairs, unless every pair exists.
    pub(crate) fn pairs(&self) -> Option<impl Iterator<Item = [&str; 2]>> {
        Some(
            self.pairs
                .as_ref()?
                .iter()
                .map(|Pair([a, b])| [a.trim(), b.trim()]),
        )
    }

    pub(crate) fn check(&self, cast: &Cast) -> Result<(), Problem> {
        let Some(pairs) = &self.pairs else {
            return Ok(());
        };
        if pairs.is_empty() {
            let problem = pairs.problem("`pairs` is empty, so no node could address another");
            return Err(problem.help("leave it out to connect every pair"));
        }
        for Pair([a, b]) in pairs.iter() {
            if cast.find(a)? == cast.find(b)? {
                return Err(b.problem("a pair needs two different nodes"));
            }
        }
        Ok(())
    }

    pub(super) fn apply(&self, network: &Network) {
        if let Some(TimeRange { min, max }) = self.delay {
            network.set_delay(min, max);
        }
        if let Some(Share(rate)) = self.loss {
            network.set_unreliable(rate);
        }
        if let Some(Share(rate)) = self.duplicate {
            network.set_duplicate(rate);
        }
        if let Some(Reorder { rate, by }) = self.reorder {
            network.set_reorder(rate.0, by.min, by.max);
        }
        if let Some(ordered) = self.ordered {
            network.set_ordered(ordered);
        }
        for [a, b] in self.pairs().into_iter().flatten() {
            network.make_pair(a, b);
            network.connect(a, b);
        }
    }
}

/// Two different nodes.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "Vec<Located<String>>")]
#[schemars(extend("minItems" = 2, "maxItems" = 2))]
pub(super) struct Pair(pub(super) [Located<String>; 2]);

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Reorder {
    /// The share of messages that are held.
    rate: Share,
    /// How much longer they take.
    by: TimeRange,
}

impl TryFrom<Vec<Located<String>>> for Pair {
    type Error = String;

    fn try_from(names: Vec<Located<String>>) -> Result<Self, String> {
        let count = names.len();
        names
            .try_into()
            .map(Self)
            .map_err(|_| format!("a pair is two nodes, not {count}"))
    }
}
