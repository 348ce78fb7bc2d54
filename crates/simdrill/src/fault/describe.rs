//! Faults in words. Timelines show this text, so it is part of the model.

use std::fmt;

use super::script::{Effect, Hit};
use super::spec::{Action, Harm, Kind, Moment, Selector, Spec, Wait};
use crate::kernel::random::Rate;
use crate::kernel::request::Class;
use crate::kernel::time::Length;

impl Kind {
    /// The fault in words, given a word for each of [`Kind::targets`].
    pub(crate) fn describe(&self, targets: Vec<String>) -> String {
        let mut targets = targets.into_iter();
        let mut next = || targets.next().unwrap_or_default();
        match self {
            Kind::Disconnect(..) => format!("disconnect {} and {}", next(), next()),
            Kind::Cut(..) => format!("cut the link from {} to {}", next(), next()),
            Kind::Reset(..) => format!("reset the connections between {} and {}", next(), next()),
            Kind::Partition(groups) => {
                let groups = groups.iter().map(|group| {
                    let members = group
                        .iter()
                        .map(|_| next())
                        .filter(|member| !member.is_empty());
                    members.collect::<Vec<_>>().join(", ")
                });
                format!("partition {}", groups.collect::<Vec<_>>().join(" | "))
            }
            Kind::Messages(action, selector) => {
                let from = selector
                    .from
                    .as_ref()
                    .map(|_| format!(" from {}", next()))
                    .unwrap_or_default();
                let to = selector
                    .to
                    .as_ref()
                    .map(|_| format!(" to {}", next()))
                    .unwrap_or_default();
                on_messages(*action, selector, &(from + &to))
            }
            Kind::Node(_, harm) => on_node(*harm, &next()),
        }
    }
}

impl Spec {
    /// The fault with its timing, given the fault in words.
    pub(crate) fn timed(&self, mut text: String) -> String {
        if let Some(at) = self.at {
            text += &format!(" at {}", Length(at));
        }
        if let Some(length) = self.length {
            text += &format!(" for {}", Length(length));
        }
        if let Some(Wait::Sign { words, .. }) = &self.after {
            text += &format!(", just after it {words}");
        }
        text + match self.after.as_ref().map(Wait::moment) {
            Some(Moment::Send) => ", just after a send",
            Some(Moment::Sync) => ", just after a sync",
            Some(Moment::RoleChange) => ", just after a change of role",
            Some(Moment::MidSync) => ", in the middle of a sync",
            Some(Moment::Sign(_)) | None => "",
        }
    }
}

impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let targets = self
            .kind
            .targets()
            .iter()
            .map(ToString::to_string)
            .collect();
        f.write_str(&self.timed(self.kind.describe(targets)))
    }
}

impl Effect {
    pub(crate) fn describe(self, message: &str) -> String {
        match self {
            Effect::Lose => format!("lose {message}"),
            Effect::Duplicate(0) => format!("duplicate {message}"),
            Effect::Duplicate(by) => format!("duplicate {message}, the copy {} late", Length(by)),
            Effect::Reorder(by) => format!("hold back {message} for {}", Length(by)),
        }
    }
}

impl fmt::Display for Hit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Hit::Message {
                from,
                to,
                number,
                effect,
                ..
            } => {
                let message = format!("message {number} of those from {from} to {to}");
                f.write_str(&effect.describe(&message))
            }
            Hit::Buggify {
                node,
                label,
                number,
            } => write!(f, "buggify {label:?} on {node}, at visit {number}"),
        }
    }
}

fn on_messages(action: Action, selector: &Selector, route: &str) -> String {
    let noun = match (selector.class, selector.once) {
        (None, false) => "messages",
        (None, true) => "message",
        (Some(Class::Reply), false) => "matching replies",
        (Some(Class::Reply), true) => "matching reply",
        (Some(_), false) => "matching requests",
        (Some(_), true) => "matching request",
    };
    let noun = match (&selector.method, noun.split_once(' ')) {
        (Some(method), Some((matching, noun))) => format!("{matching} {method} {noun}"),
        (Some(method), None) => format!("{method} {noun}"),
        (None, _) => noun.to_owned(),
    };
    let share = |rate: Rate| match (selector.once, rate == Rate::percent(100)) {
        (false, false) => format!("{rate} of {noun}{route}"),
        (false, true) => format!("all {noun}{route}"),
        (true, false) => format!("one {noun}{route} (each has a {rate} chance)"),
        (true, true) => format!("the next {noun}{route}"),
    };
    match action {
        Action::Lose(rate) => format!("lose {}", share(rate)),
        Action::Duplicate(rate, late) if late.max == 0 => format!("duplicate {}", share(rate)),
        Action::Duplicate(rate, late) => {
            format!("duplicate {}, the copies {late} late", share(rate))
        }
        Action::Delay(by) => format!("delay {} by {by}", share(Rate::percent(100))),
        Action::Reorder(rate, by) => format!("hold back {} by {by}", share(rate)),
        Action::Hold => format!("hold {}", share(Rate::percent(100))),
        Action::Throttle(speed) => {
            let speed = simdrill_support::counted(speed.get(), "byte");
            format!("limit {} to {speed} a second", share(Rate::percent(100)))
        }
    }
}

fn on_node(harm: Harm, node: &str) -> String {
    match harm {
        Harm::Isolate => format!("isolate {node}"),
        Harm::Crash => format!("crash {node}"),
        Harm::Kill => format!("kill {node}"),
        Harm::Stop(grace) => format!("stop {node} with {} of grace", Length(grace)),
        Harm::Pause => format!("pause {node}"),
        Harm::Offset(by) => {
            let way = if by < 0 { "behind" } else { "ahead" };
            format!(
                "set the wall clock of {node} {} {way}",
                Length(by.unsigned_abs())
            )
        }
        Harm::Drift(ppm) => {
            let way = if ppm < 0 { "slow" } else { "fast" };
            format!(
                "run the clocks of {node} {}% {way}",
                ppm.unsigned_abs() as f64 / 10_000.0
            )
        }
        Harm::SlowDisk(by) => format!("slow the disk of {node} by {by}"),
        Harm::DiskErrors(rate) => format!("fail {rate} of disk operations on {node}"),
        Harm::LostWrites(rate) => format!("lose {rate} of disk writes on {node}"),
        Harm::MisdirectedWrites(rate) => format!("misdirect {rate} of disk writes on {node}"),
        Harm::FullDisk => format!("fill the disk of {node}"),
        Harm::CorruptDisk => format!("corrupt the disk of {node}"),
    }
}
