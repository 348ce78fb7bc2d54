//! Chaos profiles: a plan of faults drawn from the seed.
//!
//! Each seed first draws which kinds are on and how strong they are, because some bugs show only
//! while other faults are absent. It also draws one storm, the stretch of time in which all its
//! faults start, because others show only if a fault strikes during the recovery from the last.
//! Each kind has its own stream. No profile harms synced data or crashes a client, and a profile's
//! list is frozen within a model version.

use std::ops::Range;
use std::time::Duration;

use super::spec::{Action, Harm, Kind, Moment, Selector, Spec};
use super::target::Target;
use crate::kernel::random::{Rate, Rng};
use crate::kernel::time::{MILLISECOND, Span, nanos};

/// Which kinds of fault chaos may draw.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Profile {
    /// Partitions, one-way cuts, loss, duplication, delay, reordering and holds.
    Network,
    /// Adds crashes and pauses.
    Standard,
    /// Adds clock jumps, drift and slow disks.
    Hostile,
}

/// Faults drawn from the seed. Pass it to [`Sim::chaos`](crate::Sim::chaos).
///
/// ```
/// use simdrill::{Chaos, Profile, Sim, secs};
///
/// let mut sim = Sim::new(1);
/// sim.chaos(Chaos::new(Profile::Standard, secs(15)).down_max(1));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chaos {
    profile: Profile,
    pub(crate) until: u64,
    down_max: Option<u32>,
}

impl Chaos {
    /// Every fault is over at `until`. Keep the run going past it to check liveness.
    pub fn new(profile: Profile, until: Duration) -> Self {
        Self {
            profile,
            until: nanos(until),
            down_max: None,
        }
    }

    /// Chaos never makes more than this many nodes crashed or paused at once.
    #[must_use]
    pub fn down_max(mut self, nodes: u32) -> Self {
        self.down_max = Some(nodes);
        self
    }

    /// The plan for one seed. Both lists of names are sorted.
    pub(crate) fn plan(&self, seed: u64, servers: &[&str], clients: &[&str]) -> Vec<Spec> {
        let root = Rng::keyed(seed, "chaos", 0, 0);
        let offered = FAMILIES.iter().filter(|family| {
            family.profile <= self.profile
                && (family.profile == Profile::Network || !servers.is_empty())
        });
        let offered: Vec<&Family> = offered.collect();
        if servers.len() + clients.len() == 0 {
            return Vec::new();
        }
        // One kind is always on, so that no seed is wasted on a calm run.
        let certain = root.choose(&offered).name;
        let share_on = *root.choose(&[10, 25, 50]);
        let window_ms = (self.until / MILLISECOND).max(1);
        let storm_ms = (window_ms >> root.below(3)).max(1);
        let start_ms = root.below(window_ms - storm_ms + 1);
        let mut plan = Vec::new();
        for family in offered {
            let rng = root.fork(family.name);
            // Series reach the deepest states, so they are on more often.
            let share_on = share_on + 15 * u64::from(family.pattern == Pattern::Series);
            if rng.below(100) < share_on || family.name == certain {
                Draw {
                    rng,
                    chaos: self,
                    storm_ms: start_ms..start_ms + storm_ms,
                    servers,
                    clients,
                }
                .episodes(family, &mut plan);
            }
        }
        plan.sort_by_key(|spec| spec.at);
        plan
    }
}

/// For proptest, which picks and times the faults itself.
#[cfg(feature = "proptest")]
impl Profile {
    /// How many families of faults it has. Milder profiles have the first so many.
    pub(crate) fn families(self) -> usize {
        (FAMILIES.iter().filter(|family| family.profile <= self)).count()
    }

    /// A fault of one family, on these servers by name.
    pub(crate) fn draw(self, family: usize, seed: u64, servers: &[&str]) -> Kind {
        let draw = Draw {
            rng: Rng::keyed(seed, "strategy", 0, 0),
            chaos: &Chaos::new(self, Duration::ZERO),
            storm_ms: 0..0,
            servers,
            clients: &[],
        };
        let mut kind = (FAMILIES[family].kind)(&draw);
        let name = |target: &mut Target| *target = draw.anyone();
        match &mut kind {
            Kind::Node(target, _) => name(target),
            Kind::Partition(groups) if groups[0] == [Target::RarestRole] => name(&mut groups[0][0]),
            Kind::Partition(_) => {}
            Kind::Messages(_, selector) => selector
                .from
                .iter_mut()
                .chain(&mut selector.to)
                .for_each(name),
            Kind::Disconnect(a, b) | Kind::Cut(a, b) => {
                [a, b]
                    .into_iter()
                    .filter(|end| **end != everyone())
                    .for_each(name);
            }
        }
        kind
    }
}

struct Family {
    name: &'static str,
    profile: Profile,
    episodes_max: u64,
    pattern: Pattern,
    /// The moments for which its episodes may wait.
    moments: &'static [Moment],
    kind: fn(&Draw) -> Kind,
}

/// How a family's episodes lie in the storm.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pattern {
    /// Unlike episodes at random times.
    Scatter,
    /// One blow, repeated at a steady pace.
    Series,
    /// In half of the seeds, one episode as long as the storm, so that every other fault meets it.
    Backdrop,
}

const ANY_MOMENT: &[Moment] = &[Moment::Send, Moment::Sync, Moment::RoleChange];

const FAMILIES: &[Family] = {
    use Profile::{Hostile, Network, Standard};
    const fn family(
        name: &'static str,
        profile: Profile,
        episodes_max: u64,
        moments: &'static [Moment],
        kind: fn(&Draw) -> Kind,
    ) -> Family {
        Family {
            name,
            profile,
            episodes_max,
            pattern: Pattern::Scatter,
            moments,
            kind,
        }
    }
    const fn series(family: Family) -> Family {
        Family {
            pattern: Pattern::Series,
            ..family
        }
    }
    const fn backdrop(family: Family) -> Family {
        Family {
            pattern: Pattern::Backdrop,
            ..family
        }
    }
    &[
        family("partition", Network, 8, &[], |draw| draw.partition()),
        family("isolate", Network, 16, ANY_MOMENT, |draw| {
            Kind::Node(draw.victim(), Harm::Isolate)
        }),
        series(family("depose", Network, 24, ANY_MOMENT, |draw| {
            draw.cut_off_holder()
        })),
        backdrop(family("disconnect", Network, 8, &[], |draw| {
            Kind::Disconnect(draw.victim(), draw.peer())
        })),
        family("cut", Network, 8, &[], |draw| draw.cut()),
        family("loss", Network, 4, &[], |draw| {
            draw.messages(Action::Lose(draw.rate()))
        }),
        family("duplicate", Network, 4, &[], |draw| {
            draw.messages(Action::Duplicate(draw.rate(), draw.span()))
        }),
        backdrop(family("delay", Network, 4, &[], |draw| {
            draw.messages(Action::Delay(draw.span()))
        })),
        family("reorder", Network, 4, &[], |draw| {
            draw.messages(Action::Reorder(draw.rate(), draw.span()))
        }),
        family("hold", Network, 4, &[], |draw| draw.messages(Action::Hold)),
        family("crash", Standard, 32, ANY_MOMENT, |draw| {
            Kind::Node(draw.victims(8), Harm::Crash)
        }),
        series(family("crash holder", Standard, 24, ANY_MOMENT, |_| {
            Kind::Node(Target::RarestRole, Harm::Crash)
        })),
        series(family("power cut", Standard, 24, &[], |_| {
            Kind::Node(everyone(), Harm::Crash)
        })),
        family("pause", Standard, 8, ANY_MOMENT, |draw| {
            Kind::Node(draw.victim(), Harm::Pause)
        }),
        family("offset", Hostile, 4, &[], |draw| {
            Kind::Node(
                draw.victim(),
                Harm::Offset(draw.signed(draw.scaled(10_000) * MILLISECOND)),
            )
        }),
        backdrop(family("drift", Hostile, 4, &[], |draw| {
            Kind::Node(
                draw.victim(),
                Harm::Drift(draw.signed(draw.scaled(50) * 10_000)),
            )
        })),
        backdrop(family("disk", Hostile, 4, &[], |draw| {
            Kind::Node(draw.victims(2), Harm::SlowDisk(draw.span()))
        })),
    ]
};

struct Draw<'a> {
    rng: Rng,
    chaos: &'a Chaos,
    storm_ms: Range<u64>,
    servers: &'a [&'a str],
    clients: &'a [&'a str],
}

impl Draw<'_> {
    fn episodes(&self, family: &Family, plan: &mut Vec<Spec>) {
        match family.pattern {
            Pattern::Series => self.series(family, plan),
            Pattern::Backdrop if self.rng.below(2) == 0 => plan.push(Spec {
                length: Some((self.storm_ms.end - self.storm_ms.start) * MILLISECOND),
                ..self.spec(family, 0, 1, None)
            }),
            Pattern::Scatter | Pattern::Backdrop => self.scatter(family, plan),
        }
    }

    fn scatter(&self, family: &Family, plan: &mut Vec<Spec>) {
        let width_ms = self.storm_ms.end - self.storm_ms.start;
        let length_max_ms = width_ms >> self.rng.below(6);
        let share_waiting = if family.moments.is_empty() {
            0
        } else {
            *self.rng.choose(&[0, 50, 100])
        };
        for _ in 0..self.scaled(family.episodes_max) {
            let after =
                (self.rng.below(100) < share_waiting).then(|| *self.rng.choose(family.moments));
            plan.push(self.spec(family, self.rng.below(width_ms), length_max_ms, after));
        }
    }

    /// One episode in each beat of the storm, all waiting for the same kind of moment.
    fn series(&self, family: &Family, plan: &mut Vec<Spec>) {
        let beats = family.episodes_max / (1 + self.rng.below(3));
        let width_ms = self.storm_ms.end - self.storm_ms.start;
        let beat_ms = (width_ms / beats).max(1);
        let after = (!family.moments.is_empty()).then(|| *self.rng.choose(family.moments));
        // A blow to one node may outlast the next few. One to all must leave time to act.
        let length_max_ms = match after {
            Some(_) => beat_ms << self.rng.below(3),
            None => beat_ms >> (1 + self.rng.below(6)),
        };
        for beat in 0..beats.min(width_ms) {
            let offset_ms = beat * beat_ms + self.rng.below(beat_ms);
            plan.push(self.spec(family, offset_ms, length_max_ms, after));
        }
    }

    fn spec(
        &self,
        family: &Family,
        offset_ms: u64,
        length_max_ms: u64,
        after: Option<Moment>,
    ) -> Spec {
        Spec {
            kind: (family.kind)(self),
            at: Some((self.storm_ms.start + offset_ms) * MILLISECOND),
            length: Some((1 + self.rng.below(length_max_ms.max(1))).saturating_mul(MILLISECOND)),
            after,
            ends_by: Some(self.chaos.until),
            down_max: self.chaos.down_max,
        }
    }

    /// From 1 to `max`, with small and large magnitudes about equally likely.
    fn scaled(&self, max: u64) -> u64 {
        let bound = max >> self.rng.below(u64::from(max.ilog2()).max(1));
        1 + self.rng.below(bound)
    }

    fn signed(&self, magnitude: u64) -> i64 {
        magnitude as i64 * *self.rng.choose(&[-1, 1])
    }

    fn rate(&self) -> Rate {
        Rate::percent(*self.rng.choose(&[1, 5, 10, 20, 30, 50]))
    }

    fn span(&self) -> Span {
        Span {
            min: 0,
            max: *self.rng.choose(&[10, 30, 100, 300, 1_000, 2_000]) * MILLISECOND,
        }
    }

    fn victim(&self) -> Target {
        if self.rng.below(2) == 0 {
            Target::RarestRole
        } else {
            Target::Random
        }
    }

    /// One time in `odds`, every server at once.
    fn victims(&self, odds: u64) -> Target {
        if self.rng.below(odds) == 0 {
            everyone()
        } else {
            self.victim()
        }
    }

    fn anyone(&self) -> Target {
        let index = self
            .rng
            .below((self.servers.len() + self.clients.len()) as u64) as usize;
        let name = self
            .servers
            .get(index)
            .unwrap_or_else(|| &self.clients[index - self.servers.len()]);
        Target::Name((*name).to_owned())
    }

    /// Mostly a server: two that cannot talk, with others between them, disagree on who is alive.
    fn peer(&self) -> Target {
        if self.servers.len() < 2 || self.rng.below(4) == 0 {
            self.anyone()
        } else {
            Target::Random
        }
    }

    fn cut(&self) -> Kind {
        let victim = self.victim();
        let other = if self.rng.below(2) == 0 {
            self.anyone()
        } else {
            everyone()
        };
        if self.rng.below(2) == 0 {
            Kind::Cut(victim, other)
        } else {
            Kind::Cut(other, victim)
        }
    }

    /// The holder of the rarest role loses the other servers, but still hears from clients.
    fn cut_off_holder(&self) -> Kind {
        if self.servers.len() < 2 {
            return Kind::Node(Target::RarestRole, Harm::Isolate);
        }
        let servers = self
            .servers
            .iter()
            .map(|&name| Target::Name(name.to_owned()));
        Kind::Partition(vec![vec![Target::RarestRole], servers.collect()])
    }

    fn partition(&self) -> Kind {
        // Clients that reach both sides see the most contradictions, so often they are left out.
        let with_clients = self.servers.len() < 2 || self.rng.below(2) == 0;
        let mut names = self.servers.to_vec();
        names.extend(self.clients.iter().filter(|_| with_clients));
        self.rng.shuffle(&mut names);
        let other = names.split_off(1 + self.rng.below((names.len() as u64 - 1).max(1)) as usize);
        let group = |mut names: Vec<&str>| {
            names.sort_unstable();
            names
                .into_iter()
                .map(|name| Target::Name(name.to_owned()))
                .collect()
        };
        Kind::Partition(vec![group(names), group(other)])
    }

    fn messages(&self, action: Action) -> Kind {
        let selector = match self.rng.below(4) {
            0 => Selector {
                from: Some(self.victim()),
                ..Selector::default()
            },
            1 => Selector {
                to: Some(self.victim()),
                ..Selector::default()
            },
            _ => Selector::default(),
        };
        Kind::Messages(action, selector)
    }
}

fn everyone() -> Target {
    Target::Glob("*".to_owned())
}
