//! One share of a sweep's seeds.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use simdrill_scenario::file::values::Seed;

/// `K/N`: every Nth seed, starting with the Kth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Shard {
    pub(crate) number: u64,
    pub(crate) of: u64,
}

impl Shard {
    pub(crate) const WHOLE: Self = Self { number: 1, of: 1 };

    pub(crate) fn seeds_in(self, range: &Range<Seed>) -> u64 {
        self.share_of(range.end.0.saturating_sub(range.start.0))
    }

    pub(crate) fn share_of(self, runs: u64) -> u64 {
        runs.saturating_sub(self.number - 1).div_ceil(self.of)
    }

    pub(super) fn holds(self, range: &Range<Seed>, seed: Seed) -> bool {
        range.contains(&seed) && (seed.0 - range.start.0) % self.of == self.number - 1
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = |text: &str| text.trim().parse::<u64>().ok();
        let shard = text
            .split_once('/')
            .and_then(|(number, of)| parse(number).zip(parse(of)));
        match shard {
            Some((number, of)) if (1..=of).contains(&number) => Ok(Self { number, of }),
            Some(_) => Err("shards count from 1, so K/N needs K from 1 to N".to_owned()),
            None => Err("write K/N, such as 1/4".to_owned()),
        }
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.of)
    }
}
