//! Follows what the messages in flight set off, with no timer or client in between.
//!
//! A message descends from the one that its sender was handed at that same instant.

use std::collections::BTreeMap;

use super::message::Message;

/// If a timer of the node fell in that instant too, either may be the cause. The chain is then set
/// back by this many hops, so heartbeats in step with the network get nowhere, and true chains go on.
const HOPS_IN_DOUBT: u64 = 16;

pub(crate) struct Lineage {
    /// For each descendant in flight, by its word, how many messages led to it.
    hops: BTreeMap<u64, u64>,
    /// By node.
    inputs: Vec<Input>,
    /// How many descendants there have been, and the most hops of any.
    count: u64,
    hops_most: u64,
}

/// What a node has been handed lately.
#[derive(Clone, Copy, Default)]
struct Input {
    /// When a descendant came, and its hops.
    message: Option<(u64, u64)>,
    timer_at: Option<u64>,
}

impl Lineage {
    pub(crate) fn new<'a>(in_flight: impl Iterator<Item = &'a Message>, nodes: u32) -> Self {
        Self {
            hops: in_flight.map(|message| (message.word, 0)).collect(),
            inputs: vec![Input::default(); nodes as usize],
            count: 0,
            hops_most: 0,
        }
    }

    /// For a message to a server.
    #[cold]
    pub(crate) fn note_arrival(&mut self, message: &Message, now: u64) {
        let input = self.inputs.get_mut(message.envelope.to as usize);
        if let Some((input, hops)) = input.zip(self.hops.remove(&message.word)) {
            input.message = input.message.max(Some((now, hops)));
        }
    }

    #[cold]
    pub(crate) fn note_timer(&mut self, node: u32, now: u64) {
        if let Some(input) = self.inputs.get_mut(node as usize) {
            input.timer_at = Some(now);
        }
    }

    #[cold]
    pub(crate) fn note_launch(&mut self, message: &Message, now: u64) {
        let hops = match self.inputs.get(message.envelope.from as usize) {
            Some(&Input {
                message: Some((at, hops)),
                timer_at,
            }) if at == now => match timer_at == Some(now) {
                true => hops.checked_sub(HOPS_IN_DOUBT),
                false => Some(hops + 1),
            },
            _ => None,
        };
        if let Some(hops) = hops {
            self.hops.insert(message.word, hops);
            (self.count, self.hops_most) = (self.count + 1, self.hops_most.max(hops));
        }
    }

    /// None unless it is a descendant.
    pub(crate) fn hops_of(&self, message: &Message) -> Option<u64> {
        self.hops.get(&message.word).copied()
    }

    pub(crate) fn count(&self) -> u64 {
        self.count
    }

    pub(crate) fn hops_most(&self) -> u64 {
        self.hops_most
    }
}
