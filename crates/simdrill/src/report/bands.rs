//! Pairs the events that start and end a state of affairs: a fault, a cut link, downtime, a role.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::trace::Timeline;
use crate::trace::event::{Band, Event, What};

/// A stretch of time in which something was so.
#[derive(Serialize)]
pub(super) struct Stretch {
    pub(super) kind: Kind,
    pub(super) text: String,
    /// Empty if it applies to all of them.
    pub(super) nodes: Vec<u32>,
    pub(super) from: u64,
    pub(super) to: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    Role,
    Down,
    Pause,
    Partition,
    /// A fault on messages, a clock or a disk.
    Fault,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Role(u32),
    Down(u32),
    Stopping(u32),
    Link(u32, u32),
    Episode(u64),
}

/// The stretches of a timeline, by their start. Those still open last until `end`.
pub(super) fn stretches(timeline: &Timeline, end: u64) -> Vec<Stretch> {
    let mut pairing = Pairing {
        names: &timeline.names,
        all: Vec::new(),
        open: BTreeMap::new(),
        end,
    };
    timeline.events.iter().for_each(|event| pairing.see(event));
    if let Some(first) = timeline.events.first().filter(|_| timeline.left_out > 0) {
        pairing.add_begun_earlier(&timeline.events, first.at);
    }
    pairing.all.sort_by_key(|stretch| stretch.from);
    pairing.all
}

struct Pairing<'a> {
    names: &'a [String],
    all: Vec<Stretch>,
    /// Indices into `all`.
    open: BTreeMap<Key, usize>,
    end: u64,
}

impl Pairing<'_> {
    fn see(&mut self, event: &Event) {
        let (at, node) = (event.at, event.node.unwrap_or_default());
        match &event.what {
            What::Role(role) => {
                self.close(&Key::Role(node), at);
                if let Some(role) = role {
                    self.start(Key::Role(node), Kind::Role, role, &[node], at);
                }
            }
            What::Crash | What::Kill | What::Exit => {
                self.close(&Key::Stopping(node), at);
                self.close(&Key::Role(node), at);
                self.start(Key::Down(node), Kind::Down, "down", &[node], at);
            }
            What::Restart => self.close(&Key::Down(node), at),
            What::Link { peer, connected } => {
                let (low, high) = (node.min(*peer), node.max(*peer));
                self.close(&Key::Link(low, high), at);
                if !connected {
                    let [a, b] = [low, high].map(|node| &self.names[node as usize]);
                    let text = format!("disconnect {a} and {b}");
                    self.start(
                        Key::Link(low, high),
                        Kind::Partition,
                        &text,
                        &[low, high],
                        at,
                    );
                }
            }
            What::FaultStart {
                id,
                text,
                nodes,
                band,
            } => {
                let kind = match band {
                    // The crash and the restart have events of their own.
                    Band::Crash => return,
                    Band::Stop => return self.start_stopping(nodes, at),
                    Band::Pause => Kind::Pause,
                    Band::Partition => Kind::Partition,
                    Band::Messages | Band::Reset | Band::Clock | Band::Disk => Kind::Fault,
                };
                self.start(Key::Episode(*id), kind, text, nodes, at);
                if *band == Band::Reset {
                    self.close(&Key::Episode(*id), at);
                }
            }
            What::FaultEnd { id, .. } => self.close(&Key::Episode(*id), at),
            _ => {}
        }
    }

    fn start_stopping(&mut self, nodes: &[u32], at: u64) {
        for &node in nodes {
            if ![Key::Down(node), Key::Stopping(node)]
                .iter()
                .any(|key| self.open.contains_key(key))
            {
                self.start(Key::Stopping(node), Kind::Fault, "stopping", &[node], at);
            }
        }
    }

    /// A node whose first news is its restart was down when the recording begins.
    fn add_begun_earlier(&mut self, events: &[Event], from: u64) {
        let mut first_news = BTreeMap::new();
        for event in events {
            if let (Some(node), What::Crash | What::Kill | What::Exit | What::Restart) =
                (event.node, &event.what)
            {
                first_news.entry(node).or_insert(event);
            }
        }
        for (node, event) in first_news {
            if matches!(event.what, What::Restart) {
                self.start(Key::Down(node), Kind::Down, "down", &[node], from);
                self.close(&Key::Down(node), event.at);
            }
        }
    }

    fn start(&mut self, key: Key, kind: Kind, text: &str, nodes: &[u32], from: u64) {
        self.open.insert(key, self.all.len());
        self.all.push(Stretch {
            kind,
            text: text.to_owned(),
            nodes: nodes.to_vec(),
            from,
            to: self.end,
        });
    }

    fn close(&mut self, key: &Key, at: u64) {
        if let Some(index) = self.open.remove(key) {
            self.all[index].to = at;
        }
    }
}
