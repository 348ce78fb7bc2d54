//! The behaviours that a run shows, by which a search tells whether it is new.
//!
//! A behaviour is a sign, so many repeats of one, a sign that follows another at a node, three roles
//! that a node takes in turn, a change in how many servers hold each role, or how stale a message is
//! when it reaches a node in some role. None says which node it was,
//! since servers are mostly alike. Nothing here draws, or enters the digest.

use serde::{Deserialize, Serialize};

use super::sign::Sign;
use crate::kernel::hash::{Lookup, mix};
use crate::kernel::request::Class;
use crate::kernel::time::MILLISECOND;

/// Values of the user's own can be endless.
const BEHAVIOURS_MAX: usize = 20_000;
/// A sign's count is new at each power of two up to this.
const REPEATS_MAX: u32 = 16;
/// A message that outlives more changes than this is no staler.
const CHANGES_MAX: u64 = 3;
const JOURNEYS: usize = 1024;

/// The first time that a run showed a behaviour.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Behaviour {
    pub(crate) key: u64,
    pub(crate) at: u64,
    /// The sign that completed it, by its place in [`Shown::signs`].
    pub(crate) sign: u32,
    /// The hash of that sign together with the one before it.
    pub(crate) pair: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Seen {
    pub(crate) hash: u64,
    pub(crate) words: String,
    /// If it is a message: its method, and whether it is a reply.
    pub(crate) message: Option<(String, bool)>,
    pub(crate) count: u32,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Shown {
    pub(crate) behaviours: Vec<Behaviour>,
    pub(crate) signs: Vec<Seen>,
}

#[derive(Default)]
pub(crate) struct Novelty {
    /// Otherwise it only follows the signs, for the faults that wait for one.
    is_learning: bool,
    shown: Shown,
    /// The place of each sign in `shown`.
    signs: Lookup<u64, u32>,
    behaviours: Lookup<u64, ()>,
    /// When the latest sign came, and what it was.
    latest: Behaviour,
    /// By a message's random word. A message whose place another has taken is not followed.
    journeys: Vec<Journey>,
    tracks: Vec<Track>,
    /// The sum of the hashes of all nodes' roles.
    roles: u64,
}

/// What one node did last.
#[derive(Clone, Default)]
struct Track {
    /// In each lane, the latest sign and the latest that was unlike it.
    latest: [[u64; 2]; Sign::LANES],
    roles: [u64; 2],
    /// How often it has changed its role or restarted.
    changes: u64,
}

/// How things stood when a message set out.
#[derive(Clone, Copy, Default)]
struct Journey {
    word: u64,
    at: u64,
    /// Of its sender and its receiver.
    changes: [u64; 2],
}

impl Novelty {
    pub(crate) fn new(is_learning: bool) -> Self {
        Self {
            is_learning,
            ..Self::default()
        }
    }

    /// Gives the two hashes for which a fault may wait: the sign's, and the pair's.
    pub(crate) fn note(&mut self, node: u32, sign: Sign<'_>, at: u64) -> [u64; 2] {
        let (hash, latest) = (sign.hash(), &mut self.track(node).latest[sign.lane()]);
        if latest[0] != hash {
            *latest = [hash, latest[0]];
        }
        let pair = mix(latest[1], hash);
        if self.is_learning && self.shown.behaviours.len() >= BEHAVIOURS_MAX {
            (self.is_learning, self.journeys) = (false, Vec::new());
        }
        if self.is_learning {
            self.learn(node, sign, [hash, pair], at);
        }
        [hash, pair]
    }

    /// Notes that a message sets out.
    pub(crate) fn depart(&mut self, word: u64, ends: [u32; 2], at: u64) {
        if self.is_learning {
            let changes = ends.map(|node| self.track(node).changes);
            self.journeys.resize(JOURNEYS, Journey::default());
            self.journeys[word as usize % JOURNEYS] = Journey { word, at, changes };
        }
    }

    /// Notes how stale the message is whose arrival was the last sign.
    pub(crate) fn arrive(&mut self, word: u64, ends: [u32; 2]) {
        let journey = self.journeys.get(word as usize % JOURNEYS).copied();
        let Some(journey) = journey.filter(|journey| journey.word == word) else {
            return;
        };
        let [sender, receiver] = [0, 1]
            .map(|end| (self.track(ends[end]).changes - journey.changes[end]).min(CHANGES_MAX));
        let kind = mix(
            self.shown.signs[self.latest.sign as usize].hash,
            self.track(ends[1]).roles[0],
        );
        if sender + receiver > 0 {
            self.show(mix(kind, 1 << 16 | receiver << 8 | sender.min(1)));
        }
        let age_ms = (self.latest.at - journey.at) / MILLISECOND;
        self.show(mix(kind, u64::from(age_ms.max(8).ilog2() / 2)));
    }

    pub(crate) fn into_shown(self) -> Shown {
        self.shown
    }

    fn learn(&mut self, node: u32, sign: Sign<'_>, [hash, pair]: [u64; 2], at: u64) {
        let signs = &mut self.shown.signs;
        let place = *self.signs.entry(hash).or_insert_with(|| {
            signs.push(Seen::new(hash, sign));
            signs.len() as u32 - 1
        });
        self.latest = Behaviour {
            key: pair,
            at,
            sign: place,
            pair,
        };
        let count = &mut signs[place as usize].count;
        *count = count.saturating_add(1);
        let count = *count;
        if count.is_power_of_two() && count <= REPEATS_MAX {
            self.show(mix(hash, count.into()));
        }
        self.show(pair);
        if let Sign::Role(_) | Sign::Restarted = sign {
            let track = self.track(node);
            let [last, before] = track.roles;
            (track.roles, track.changes) = ([hash, last], track.changes + 1);
            self.show(mix(mix(before, last), !hash));
            let roles = self.roles.wrapping_sub(last).wrapping_add(hash);
            self.show(mix(self.roles, roles));
            self.roles = roles;
        }
    }

    fn show(&mut self, key: u64) {
        self.behaviours.entry(key).or_insert_with(|| {
            self.shown.behaviours.push(Behaviour { key, ..self.latest });
        });
    }

    fn track(&mut self, node: u32) -> &mut Track {
        if self.tracks.len() <= node as usize {
            self.tracks.resize(node as usize + 1, Track::default());
        }
        &mut self.tracks[node as usize]
    }
}

impl Seen {
    fn new(hash: u64, sign: Sign<'_>) -> Self {
        let message = match sign {
            Sign::Sent(method, class, _) | Sign::Got(method, class, _) => {
                Some((method.name.to_owned(), class == Class::Reply))
            }
            _ => None,
        };
        Self {
            hash,
            words: sign.to_string(),
            message,
            count: 0,
        }
    }
}
