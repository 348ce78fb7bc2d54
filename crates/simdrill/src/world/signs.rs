//! What nodes do is noted for a search, and for the faults that wait for a sign.

use super::state::State;
use crate::fault::spec::Moment;
use crate::network::{Envelope, Message};
use crate::trace::novelty::Novelty;
use crate::trace::sign::Sign;

impl State {
    /// From now on, every message takes the path on which it meets faults, and is noted there.
    pub(crate) fn follow_signs(&mut self, is_learning: bool) {
        self.trace.novelty = Some(Box::new(Novelty::new(is_learning)));
        self.faults.end_calm();
    }

    /// Says whether an episode may be waiting for this.
    #[inline]
    pub(crate) fn note(&mut self, node: u32, sign: Sign<'_>) -> bool {
        self.trace.novelty.is_some() && self.note_followed(node, sign)
    }

    pub(super) fn note_departure(&mut self, message: &Message) {
        let (now, Envelope { from, to, .. }) = (self.now(), message.envelope);
        if let Some(novelty) = &mut self.trace.novelty {
            novelty.depart(message.word, [from, to], now);
        }
    }

    #[inline(never)]
    pub(super) fn note_arrival(&mut self, message: &Message) {
        let Envelope {
            from,
            to,
            method,
            class,
            ..
        } = message.envelope;
        self.note(to, Sign::Got(method, class, message.bytes.len()));
        if let Some(novelty) = self
            .trace
            .novelty
            .as_mut()
            .filter(|_| !self.nodes.is_client(to))
        {
            novelty.arrive(message.word, [from, to]);
        }
    }

    #[inline(never)]
    fn note_followed(&mut self, node: u32, sign: Sign<'_>) -> bool {
        // Of a client, only what the user has marked says something about the system.
        let counts =
            !self.nodes.is_client(node) || matches!(sign, Sign::Label(_) | Sign::Value(..));
        let now = self.now();
        let Some(novelty) = self.trace.novelty.as_mut().filter(|_| counts) else {
            return false;
        };
        let hashes = novelty.note(node, sign, now);
        let is_awaited = (hashes.iter()).fold(false, |is_awaited, &hash| {
            self.faults.reach(Moment::Sign(hash), node) | is_awaited
        });
        self.unsettled |= is_awaited;
        is_awaited
    }
}
