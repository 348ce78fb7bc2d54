//! The public way to write a fault.

use std::fmt;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::script::Origin;
use super::spec::{Action, Harm, Kind, Moment, Selector, Spec, Trigger, Wait};
use super::target::Target;
use crate::kernel::actor::{Actor, act_as};
use crate::kernel::random::Rate;
use crate::kernel::request::{Class, Request};
use crate::kernel::time::{Span, nanos};

/// Something that goes wrong for a while. Pass it to [`Sim::inject`](crate::Sim::inject).
///
/// A target is a node's name, a glob such as `raft-*`, `@random`, or a role such as `@leader`.
/// It is resolved when the fault starts. A fault that never takes effect makes the run
/// inconclusive.
///
/// ```
/// use simdrill::{Fault, secs};
///
/// let crash = Fault::crash("@leader").at(secs(3)).lasting(secs(2));
/// assert_eq!(crash.to_string(), "crash @leader at 3s for 2s");
/// let loss = Fault::loss(0.25).from("a").method("Put");
/// assert_eq!(loss.to_string(), "lose 25% of Put messages from a");
/// ```
#[derive(Clone)]
#[must_use = "a fault does nothing until it is injected"]
pub struct Fault {
    pub(crate) spec: Spec,
    pub(crate) origin: Origin,
    pub(crate) content: Option<ContentFilter>,
}

pub(crate) type ContentFilter = Arc<dyn Fn(&[u8]) -> bool + Send + Sync>;

/// Faults on links.
impl Fault {
    /// Cuts both directions between `a` and `b`.
    pub fn disconnect(a: &str, b: &str) -> Self {
        Self::new(Kind::Disconnect(Target::parse(a), Target::parse(b)))
    }

    /// Cuts one direction only.
    pub fn cut(from: &str, to: &str) -> Self {
        Self::new(Kind::Cut(Target::parse(from), Target::parse(to)))
    }

    /// Cuts every link between different groups.
    ///
    /// A node belongs to the first group that names it. A node in no group reaches everyone.
    #[track_caller]
    pub fn partition(
        groups: impl IntoIterator<Item = impl IntoIterator<Item = impl AsRef<str>>>,
    ) -> Self {
        let groups: Vec<Vec<Target>> = groups
            .into_iter()
            .map(|group| {
                group
                    .into_iter()
                    .map(|target| Target::parse(target.as_ref()))
                    .collect()
            })
            .collect();
        assert!(groups.len() >= 2, "a partition needs at least two groups");
        assert!(
            groups.iter().all(|group| !group.is_empty()),
            "a partition has an empty group"
        );
        Self::new(Kind::Partition(groups))
    }

    /// Cuts a node off from every other node.
    pub fn isolate(node: &str) -> Self {
        Self::on_node(node, Harm::Isolate)
    }

    /// Resets the TCP connections between `a` and `b` that are open when the fault starts, as a load
    /// balancer may. Both ends hear of it at once, and can connect again.
    pub fn reset(a: &str, b: &str) -> Self {
        Self::new(Kind::Reset(Target::parse(a), Target::parse(b)))
    }
}

/// Faults on messages. Each applies to the messages sent while it lasts.
///
/// A rate is a share from 0 to 1. Each of `from`, `to` and `method` takes one value; for more, use a
/// glob or inject more faults.
impl Fault {
    /// Loses each message with probability `rate`.
    #[track_caller]
    pub fn loss(rate: f64) -> Self {
        Self::on_messages(Action::Lose(Rate::new(rate)))
    }

    /// Delivers each message twice with probability `rate`. The copy has its own delay.
    #[track_caller]
    pub fn duplicate(rate: f64) -> Self {
        Self::on_messages(Action::Duplicate(Rate::new(rate), Span::default()))
    }

    /// Adds from `min` to `max` to the delay of every message.
    #[track_caller]
    pub fn delay(min: Duration, max: Duration) -> Self {
        Self::on_messages(Action::Delay(Span::new(min, max)))
    }

    /// Holds a share of the messages back for from `min` to `max`, so that others overtake them.
    #[track_caller]
    pub fn reorder(rate: f64, min: Duration, max: Duration) -> Self {
        Self::on_messages(Action::Reorder(Rate::new(rate), Span::new(min, max)))
    }

    /// Keeps messages until the fault ends, and then lets them travel.
    pub fn hold() -> Self {
        Self::on_messages(Action::Hold)
    }

    /// Lets each link carry only so many bytes of payload in a second. Messages wait their turn.
    #[track_caller]
    pub fn bandwidth(bytes_per_second: u64) -> Self {
        let speed = NonZeroU64::new(bytes_per_second);
        Self::on_messages(Action::Throttle(
            speed.expect("a bandwidth is above zero; to stop all messages, use `hold`"),
        ))
    }

    /// Only messages that this target sends.
    #[track_caller]
    pub fn from(mut self, sender: &str) -> Self {
        narrow(&mut self.selector().from, Target::parse(sender), "sender");
        self
    }

    /// Only messages to this target.
    #[track_caller]
    pub fn to(mut self, receiver: &str) -> Self {
        narrow(&mut self.selector().to, Target::parse(receiver), "receiver");
        self
    }

    /// Only requests of this method, and their replies.
    #[track_caller]
    pub fn method(mut self, name: &str) -> Self {
        narrow(&mut self.selector().method, name.to_owned(), "method");
        self
    }

    /// Only requests and one-way messages of type `R` for which `pick` is true.
    #[track_caller]
    pub fn requests<R: Request>(self, pick: impl Fn(&R) -> bool + Send + Sync + 'static) -> Self {
        self.method(R::NAME).by_content(Class::Request, pick)
    }

    /// Only replies to `R` for which `pick` is true.
    #[track_caller]
    pub fn replies<R: Request>(
        self,
        pick: impl Fn(&R::Reply) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.method(R::NAME).by_content(Class::Reply, pick)
    }

    /// Stops after one message: `Fault::loss(1.0).once()` loses exactly the next match.
    ///
    /// ```
    /// # use simdrill::Fault;
    /// # #[derive(Debug, serde::Serialize, serde::Deserialize)]
    /// # struct Add(u64);
    /// # impl simdrill::Request for Add {
    /// #     const NAME: &str = "Add";
    /// #     type Reply = u64;
    /// # }
    /// let fault = Fault::loss(1.0).replies::<Add>(|total| *total > 3).once();
    /// assert_eq!(fault.to_string(), "lose the next matching Add reply");
    /// ```
    #[track_caller]
    pub fn once(mut self) -> Self {
        self.selector().once = true;
        self
    }
}

/// Faults on nodes, their clocks and their disks.
impl Fault {
    /// Cuts a node's power. It restarts when the fault ends. A glob or `@random` passes clients over.
    pub fn crash(node: &str) -> Self {
        Self::on_node(node, Harm::Crash)
    }

    /// Ends a node's process, which restarts when the fault ends. Unlike in a [crash](Self::crash),
    /// all that it wrote survives, and its peers see its connections close.
    pub fn kill(node: &str) -> Self {
        Self::on_node(node, Harm::Kill)
    }

    /// Sends a node SIGTERM, and [kills](Self::kill) it if it has not exited within `grace`. It restarts
    /// when the fault has ended and it has stopped. See [`Node::on_stop`](crate::Node::on_stop).
    pub fn stop(node: &str, grace: Duration) -> Self {
        Self::on_node(node, Harm::Stop(nanos(grace)))
    }

    /// Freezes a node, as a long garbage collection does. Its timers and messages wait.
    pub fn pause(node: &str) -> Self {
        Self::on_node(node, Harm::Pause)
    }

    /// Makes the wall clock jump ahead, and back when the fault ends.
    pub fn clock_ahead(node: &str, by: Duration) -> Self {
        Self::on_node(
            node,
            Harm::Offset(i64::try_from(by.as_nanos()).unwrap_or(i64::MAX)),
        )
    }

    /// Makes the wall clock jump back, and ahead when the fault ends.
    pub fn clock_behind(node: &str, by: Duration) -> Self {
        Self::on_node(
            node,
            Harm::Offset(-i64::try_from(by.as_nanos()).unwrap_or(i64::MAX)),
        )
    }

    /// Makes both clocks and all timers run fast (`0.1` is 10% faster) or slow (`-0.1`).
    ///
    /// The share is from -0.9 to 9, in steps of one part per million.
    #[track_caller]
    pub fn clock_drift(node: &str, share: f64) -> Self {
        assert!(
            (-0.9..=9.0).contains(&share),
            "drift is a share from -0.9 to 9, not {share}"
        );
        Self::on_node(node, Harm::Drift((share * 1e6).round() as i64))
    }

    /// Adds from `min` to `max` to every disk operation.
    #[track_caller]
    pub fn slow_disk(node: &str, min: Duration, max: Duration) -> Self {
        Self::on_node(node, Harm::SlowDisk(Span::new(min, max)))
    }

    /// Fails each disk operation with probability `rate`. A failed write may be partly done, and a
    /// failed sync gives up writes.
    #[track_caller]
    pub fn disk_errors(node: &str, rate: f64) -> Self {
        Self::on_node(node, Harm::DiskErrors(Rate::new(rate)))
    }

    /// Fails every write that needs new room, and every sync of such a write. A write has still
    /// written what fits.
    pub fn full_disk(node: &str) -> Self {
        Self::on_node(node, Harm::FullDisk)
    }

    /// With probability `rate`, a write and its sync succeed, but it never reaches the disk.
    #[track_caller]
    pub fn lost_writes(node: &str, rate: f64) -> Self {
        Self::on_node(node, Harm::LostWrites(Rate::new(rate)))
    }

    /// With probability `rate`, a write and its sync succeed, but it lands on other sectors of its file.
    #[track_caller]
    pub fn misdirected_writes(node: &str, rate: f64) -> Self {
        Self::on_node(node, Harm::MisdirectedWrites(Rate::new(rate)))
    }

    /// Flips one bit of synced data when the fault starts. The damage stays.
    pub fn corrupt_disk(node: &str) -> Self {
        Self::on_node(node, Harm::CorruptDisk)
    }
}

/// When a fault starts and ends.
impl Fault {
    /// Starts at this time since the run began, rather than when it is injected.
    ///
    /// If that time has passed, it starts at once.
    pub fn at(mut self, time: Duration) -> Self {
        self.spec.at = Some(nanos(time));
        self
    }

    /// Ends this long after it really started, rather than when it is healed.
    pub fn lasting(mut self, length: Duration) -> Self {
        self.spec.length = Some(nanos(length));
        self
    }

    /// From its start time, waits for the fault's first target to reach such a moment.
    ///
    /// With a glob or `@random`, the fault falls on the node that reaches it first. A fault on
    /// messages that names no target waits for any node.
    pub fn after(mut self, trigger: Trigger) -> Self {
        self.spec.after = Some(Wait::from(match trigger {
            Trigger::Send => Moment::Send,
            Trigger::Sync => Moment::Sync,
            Trigger::RoleChange => Moment::RoleChange,
            Trigger::MidSync => Moment::MidSync,
        }));
        self
    }

    /// Lets shrinking remove this fault. Otherwise a fault that you wrote stays.
    pub fn shrinkable(mut self) -> Self {
        if self.origin == Origin::Written {
            self.origin = Origin::Shrinkable;
        }
        self
    }
}

impl Fault {
    pub(crate) fn from_spec(spec: Spec, origin: Origin) -> Self {
        Self {
            spec,
            origin,
            content: None,
        }
    }

    fn new(kind: Kind) -> Self {
        Self::from_spec(Spec::new(kind), Origin::Written)
    }

    fn on_node(node: &str, harm: Harm) -> Self {
        Self::new(Kind::Node(Target::parse(node), harm))
    }

    fn on_messages(action: Action) -> Self {
        Self::new(Kind::Messages(action, Selector::default()))
    }

    #[track_caller]
    fn selector(&mut self) -> &mut Selector {
        match &mut self.spec.kind {
            Kind::Messages(_, selector) => selector,
            _ => panic!(
                "only loss, duplicate, delay, reorder, hold and bandwidth can be narrowed to some messages"
            ),
        }
    }

    #[track_caller]
    fn by_content<T: DeserializeOwned>(
        mut self,
        class: Class,
        pick: impl Fn(&T) -> bool + Send + Sync + 'static,
    ) -> Self {
        assert!(
            self.content.is_none(),
            "a fault takes one filter on content"
        );
        self.selector().class = Some(class);
        // Bytes that do not decode pass by, so that their receiver fails the run with the cause.
        self.content = Some(Arc::new(move |bytes| {
            let _actor = act_as(|| Actor::Filter);
            postcard::from_bytes(bytes).is_ok_and(|value| pick(&value))
        }));
        self
    }
}

/// A second value would replace the first, and leave messages unharmed that the test meant to harm.
#[track_caller]
fn narrow<T: PartialEq>(field: &mut Option<T>, value: T, noun: &str) {
    assert!(
        field.as_ref().is_none_or(|earlier| *earlier == value),
        "a fault is narrowed to one {noun}; inject a fault for each"
    );
    *field = Some(value);
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.spec.fmt(f)
    }
}

impl fmt::Debug for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Fault({self})")
    }
}
