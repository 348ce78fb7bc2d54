//! A script overrides the faults that a seed would draw. Shrinking edits one; a replay file stores one.
//!
//! The empty script changes nothing. These types are stored: add variants only at the end.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::spec::Spec;
use crate::kernel::request::Class;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Script {
    /// Takes the place of the chaos profile's plan.
    pub(crate) chaos: Option<Vec<Spec>>,
    /// Ids of shrinkable faults to leave out.
    pub(crate) skipped: BTreeSet<u64>,
    /// Takes the place of the network's rates, of shrinkable rates, and of `buggify`'s draws.
    pub(crate) hits: Option<Vec<Hit>>,
    pub(crate) variation: Variation,
    /// The run is given up, as inconclusive, if it gets past this time.
    pub(crate) horizon: Option<u64>,
    /// The run was saved before seeds ordered the tasks inside a driver, and may rest on their order.
    pub(crate) keeps_task_order: bool,
    pub(crate) omission: Option<Omission>,
    /// The check with this name is made even if something else ends the run, which would hide it.
    pub(crate) last_check: Option<String>,
}

/// One thing that a run goes without, to show whether its failure needs it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Omission {
    /// By its place among the faults that are injected.
    Episode(u32),
    /// The message travels as if there were no faults.
    FaultsOn(Place),
    /// The message is lost. So are its sender's later ones with this payload, if one is given.
    Message(Place, Option<String>),
}

/// A message, by its nodes and its number on their link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Place {
    pub(crate) from: u32,
    pub(crate) to: u32,
    pub(crate) number: u64,
}

/// How a run differs from its seed's own, beside its faults.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Variation {
    /// Takes the seed's place for the simulator and the nodes. The test's own draws stay.
    pub(crate) timing: Option<u64>,
    /// The declared sizes that are below their greatest.
    pub(crate) sizes: BTreeMap<String, u64>,
    /// The way from each input's first value to the one that is used.
    pub(crate) inputs: BTreeMap<String, Vec<Step>>,
}

/// A step in proptest's search for a simpler value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Step {
    Simplify,
    Complicate,
}

/// Where a fault came from, which decides whether it may be shrunk and whether it must take effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Origin {
    Written,
    Shrinkable,
    Chaos,
    /// Drawn by a proptest strategy.
    Generated,
    /// From `crash` or `disconnect`.
    ByHand,
}

/// One thing that a rate did.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Hit {
    /// `number` counts the messages on that link from 1. `class` is only for the description.
    Message {
        from: String,
        to: String,
        number: u64,
        class: Class,
        effect: Effect,
    },
    Buggify {
        node: String,
        label: String,
        number: u64,
    },
}

/// Each carries the extra delay, if any.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Effect {
    Lose,
    Duplicate(u64),
    Reorder(u64),
}

/// What became of one injected fault in a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Applied {
    pub(crate) id: u64,
    pub(crate) spec: Spec,
    pub(crate) origin: Origin,
    pub(crate) took_effect: bool,
    /// With the real targets and start, if it started.
    pub(crate) text: String,
    /// The position of its start in the timeline, if that was recorded.
    pub(crate) event: Option<u64>,
}

/// An episode that started in a recorded run, wherever it came from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Started {
    /// Its place among the faults that were injected.
    pub(crate) index: u32,
    pub(crate) applied: Applied,
    pub(crate) nodes: Vec<u32>,
    pub(crate) time: std::ops::Range<u64>,
}
