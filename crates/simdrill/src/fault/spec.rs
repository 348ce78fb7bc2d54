//! The data of one fault.
//!
//! Replay files store these types, so add variants only at the end and never add or move a field.

use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};

use super::target::Target;
use crate::kernel::random::Rate;
use crate::kernel::request::Class;
use crate::kernel::time::{NEVER, Span};

/// From a tenth of true speed to ten times.
pub(crate) const DRIFT_PPM: std::ops::RangeInclusive<i64> = -900_000..=9_000_000;

/// A moment at which a fault does the most harm. See [`Fault::after`](crate::Fault::after).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Trigger {
    /// The node has just sent a message.
    Send,
    /// A sync has just made the node's data durable, and the node has not yet been told.
    Sync,
    /// The node has just changed its role.
    RoleChange,
    /// A sync of the node's is half way through, and has made nothing durable yet.
    MidSync,
}

/// The stored form of [`Trigger`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Moment {
    Send,
    Sync,
    RoleChange,
    MidSync,
    /// The hash of a sign, or of two in a row. Only a search makes a fault wait for one.
    Sign(u64),
}

/// What a fault waits for, from its start time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Wait {
    /// These three wait for as long as it takes.
    Send,
    Sync,
    RoleChange,
    /// Once `patience` has passed, the fault starts without its moment.
    For {
        moment: Moment,
        patience: u64,
    },
    /// `words` follow "just after it".
    Sign {
        hash: u64,
        words: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Spec {
    pub(crate) kind: Kind,
    /// With none, the fault starts when it is injected.
    pub(crate) at: Option<u64>,
    /// Counted from the real start. With none, the fault lasts until it is healed.
    pub(crate) length: Option<u64>,
    pub(crate) after: Option<Wait>,
    /// The fault is over by then, however long it had to wait for a role or a moment.
    pub(crate) ends_by: Option<u64>,
    /// The fault is left out if it would make more nodes than this crashed or paused.
    pub(crate) down_max: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Kind {
    Disconnect(Target, Target),
    Cut(Target, Target),
    Partition(Vec<Vec<Target>>),
    Messages(Action, Selector),
    Node(Target, Harm),
    /// Of the TCP connections between two targets.
    Reset(Target, Target),
}

/// What happens to a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Action {
    Lose(Rate),
    /// The copy travels for the usual delay plus the span.
    Duplicate(Rate, Span),
    Delay(Span),
    Reorder(Rate, Span),
    Hold,
    /// Each link carries this many bytes in a second.
    Throttle(NonZeroU64),
}

/// Which messages an [`Action`] applies to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Selector {
    pub(crate) from: Option<Target>,
    pub(crate) to: Option<Target>,
    pub(crate) method: Option<String>,
    /// `Request` also stands for one-way messages.
    pub(crate) class: Option<Class>,
    pub(crate) once: bool,
}

/// What happens to a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Harm {
    Isolate,
    Crash,
    Pause,
    /// Nanoseconds added to the wall clock.
    Offset(i64),
    /// Parts per million added to the speed of both clocks.
    Drift(i64),
    SlowDisk(Span),
    DiskErrors(Rate),
    FullDisk,
    CorruptDisk,
    Kill,
    LostWrites(Rate),
    MisdirectedWrites(Rate),
    /// With its grace, in nanoseconds.
    Stop(u64),
}

impl Wait {
    pub(crate) fn moment(&self) -> Moment {
        match *self {
            Wait::Send => Moment::Send,
            Wait::Sync => Moment::Sync,
            Wait::RoleChange => Moment::RoleChange,
            Wait::For { moment, .. } => moment,
            Wait::Sign { hash, .. } => Moment::Sign(hash),
        }
    }

    fn patience(&self) -> u64 {
        match *self {
            Wait::For { patience, .. } => patience,
            _ => NEVER,
        }
    }
}

impl From<Moment> for Wait {
    fn from(moment: Moment) -> Self {
        let patience = NEVER;
        Wait::For { moment, patience }
    }
}

impl Spec {
    pub(crate) fn new(kind: Kind) -> Self {
        Self {
            kind,
            at: None,
            length: None,
            after: None,
            ends_by: None,
            down_max: None,
        }
    }

    pub(crate) fn awaits_sign(&self) -> bool {
        matches!(self.after, Some(Wait::Sign { .. }))
    }

    /// From when it may start without a moment, if it ever may.
    pub(crate) fn due(&self) -> Option<u64> {
        let patience = self.after.as_ref().map_or(0, Wait::patience);
        Some(self.at.unwrap_or(0).saturating_add(patience)).filter(|&due| due != NEVER)
    }

    /// Whether it would change nothing, whatever it met.
    pub(crate) fn is_void(&self) -> bool {
        match self.kind {
            // These do their harm at the start.
            Kind::Node(_, Harm::Crash | Harm::Kill | Harm::CorruptDisk) => false,
            Kind::Node(_, Harm::Stop(_)) | Kind::Reset(..) => false,
            _ if self.length == Some(0) => true,
            Kind::Messages(Action::Delay(by) | Action::Reorder(_, by), _) if by.max == 0 => true,
            Kind::Messages(action, _) => action.rate().is_some_and(Rate::is_zero),
            Kind::Node(_, Harm::Offset(by) | Harm::Drift(by)) => by == 0,
            Kind::Node(_, Harm::SlowDisk(by)) => by.max == 0,
            Kind::Node(
                _,
                Harm::DiskErrors(rate) | Harm::LostWrites(rate) | Harm::MisdirectedWrites(rate),
            ) => rate.is_zero(),
            _ => false,
        }
    }

    /// Whether shrinking can turn this fault into a list of single messages.
    pub(crate) fn is_rate(&self) -> bool {
        matches!(self.kind, Kind::Messages(action, _) if action.rate().is_some())
    }
}

impl Action {
    pub(crate) fn rate(self) -> Option<Rate> {
        match self {
            Action::Lose(rate) | Action::Duplicate(rate, _) | Action::Reorder(rate, _) => {
                Some(rate)
            }
            Action::Delay(_) | Action::Hold | Action::Throttle(_) => None,
        }
    }
}

impl Kind {
    pub(crate) fn stops_node(&self) -> bool {
        matches!(
            self,
            Kind::Node(_, Harm::Crash | Harm::Kill | Harm::Stop(_))
        )
    }

    /// Whether the node that it strikes, or cuts off, is the holder of the rarest role.
    pub(crate) fn aims_at_rarest_role(&self) -> bool {
        let victim = match self {
            Kind::Node(target, _) => Some(target),
            Kind::Partition(groups) => groups.iter().flatten().next(),
            Kind::Disconnect(..) | Kind::Cut(..) | Kind::Messages(..) | Kind::Reset(..) => None,
        };
        victim == Some(&Target::RarestRole)
    }

    pub(crate) fn targets_mut(&mut self) -> Vec<&mut Target> {
        match self {
            Kind::Disconnect(a, b) | Kind::Cut(a, b) | Kind::Reset(a, b) => vec![a, b],
            Kind::Partition(groups) => groups.iter_mut().flatten().collect(),
            Kind::Messages(_, selector) => {
                selector.from.iter_mut().chain(&mut selector.to).collect()
            }
            Kind::Node(target, _) => vec![target],
        }
    }

    /// Every target, in the order in which they are resolved.
    pub(crate) fn targets(&self) -> Vec<&Target> {
        match self {
            Kind::Disconnect(a, b) | Kind::Cut(a, b) | Kind::Reset(a, b) => vec![a, b],
            Kind::Partition(groups) => groups.iter().flatten().collect(),
            Kind::Messages(_, selector) => selector.from.iter().chain(&selector.to).collect(),
            Kind::Node(target, _) => vec![target],
        }
    }
}
