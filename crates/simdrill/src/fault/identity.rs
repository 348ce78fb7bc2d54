//! A fault's identity, which keys all its draws.
//!
//! The numbers here are part of the model, and owe nothing to how the types are declared or
//! stored. A new kind of fault takes a new number.

use super::spec::{Action, Harm, Kind, Selector};
use super::target::Target;
use crate::kernel::hash::of_bytes;
use crate::kernel::request::Class;

impl Kind {
    /// The same for faults of this kind and start. It owes nothing to a fault's place in a plan, so
    /// taking others out leaves its draws alone.
    pub(crate) fn identity(&self, at: Option<u64>) -> u64 {
        let mut out = Encoding::default();
        match self {
            Kind::Disconnect(a, b) => out.numbers(&[0]).target(a).target(b),
            Kind::Cut(from, to) => out.numbers(&[1]).target(from).target(to),
            Kind::Partition(groups) => {
                groups
                    .iter()
                    .fold(out.numbers(&[2, groups.len() as u64]), |out, group| {
                        (group.iter()).fold(out.numbers(&[group.len() as u64]), Encoding::target)
                    })
            }
            Kind::Messages(action, selector) => {
                out.numbers(&[3]).action(*action).selector(selector)
            }
            Kind::Node(target, harm) => out.numbers(&[4]).target(target).harm(*harm),
            Kind::Reset(a, b) => out.numbers(&[5]).target(a).target(b),
        }
        .maybe(at, |out, at| out.numbers(&[at]));
        of_bytes(&out.0)
    }
}

#[derive(Default)]
struct Encoding(Vec<u8>);

impl Encoding {
    fn target(&mut self, target: &Target) -> &mut Self {
        match target {
            Target::Name(name) => self.numbers(&[0]).text(name),
            Target::Glob(pattern) => self.numbers(&[1]).text(pattern),
            Target::Random => self.numbers(&[2]),
            Target::Role(role) => self.numbers(&[3]).text(role),
            Target::RarestRole => self.numbers(&[4]),
            Target::Busiest => self.numbers(&[5]),
        }
    }

    fn action(&mut self, action: Action) -> &mut Self {
        match action {
            Action::Lose(rate) => self.numbers(&[0, rate.parts()]),
            Action::Duplicate(rate, late) => self.numbers(&[1, rate.parts(), late.min, late.max]),
            Action::Delay(by) => self.numbers(&[2, by.min, by.max]),
            Action::Reorder(rate, by) => self.numbers(&[3, rate.parts(), by.min, by.max]),
            Action::Hold => self.numbers(&[4]),
            Action::Throttle(speed) => self.numbers(&[5, speed.get()]),
        }
    }

    fn selector(&mut self, selector: &Selector) -> &mut Self {
        self.maybe(selector.from.as_ref(), Self::target)
            .maybe(selector.to.as_ref(), Self::target)
            .maybe(selector.method.as_deref(), Self::text)
            .maybe(selector.class, |out, class| {
                out.numbers(&[(class == Class::Reply).into()])
            })
            .numbers(&[selector.once.into()])
    }

    fn harm(&mut self, harm: Harm) -> &mut Self {
        let zigzag = |value: i64| (value << 1 ^ value >> 63) as u64;
        match harm {
            Harm::Isolate => self.numbers(&[0]),
            Harm::Crash => self.numbers(&[1]),
            Harm::Pause => self.numbers(&[2]),
            Harm::Offset(by) => self.numbers(&[3, zigzag(by)]),
            Harm::Drift(ppm) => self.numbers(&[4, zigzag(ppm)]),
            Harm::SlowDisk(by) => self.numbers(&[5, by.min, by.max]),
            Harm::DiskErrors(rate) => self.numbers(&[6, rate.parts()]),
            Harm::FullDisk => self.numbers(&[7]),
            Harm::CorruptDisk => self.numbers(&[8]),
            Harm::Kill => self.numbers(&[9]),
            Harm::LostWrites(rate) => self.numbers(&[20, rate.parts()]),
            Harm::MisdirectedWrites(rate) => self.numbers(&[21, rate.parts()]),
            Harm::Stop(grace) => self.numbers(&[30, grace]),
        }
    }

    fn maybe<T>(
        &mut self,
        value: Option<T>,
        put: impl FnOnce(&mut Self, T) -> &mut Self,
    ) -> &mut Self {
        match value {
            Some(value) => put(self.numbers(&[1]), value),
            None => self.numbers(&[0]),
        }
    }

    fn text(&mut self, text: &str) -> &mut Self {
        self.numbers(&[text.len() as u64]).0.extend(text.as_bytes());
        self
    }

    /// Each in LEB128.
    fn numbers(&mut self, numbers: &[u64]) -> &mut Self {
        for &(mut number) in numbers {
            while number >= 0x80 {
                self.0.push(number as u8 | 0x80);
                number >>= 7;
            }
            self.0.push(number as u8);
        }
        self
    }
}
