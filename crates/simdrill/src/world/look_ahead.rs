//! Brings what the next events will need into the processor's cache. It changes nothing.
//!
//! With thousands of nodes or tasks, an event spends most of its time waiting for memory, one pointer after
//! another. The reads of different events do not depend on each other, so made together they overlap.

use std::hint::black_box;

use super::state::State;
use crate::kernel::request::Class;
use crate::scheduler::Event;

/// With fewer messages in flight, all that they lead to is in the cache already.
const MESSAGES_MIN: usize = 512;
/// The same for sleeps and deadlines.
const WAITS_MIN: usize = 256;

impl State {
    /// Each pass is short, and follows pointers that the one before has fetched.
    #[inline(never)]
    pub(super) fn look_ahead(&self) {
        if self.scheduler.wait_count() >= WAITS_MIN {
            for event in self.scheduler.upcoming() {
                if let Event::Wait(slot) = event {
                    self.scheduler.touch_wait(slot);
                }
            }
        }
        if self.network.parked_count() < MESSAGES_MIN {
            return;
        }
        let messages = || {
            self.scheduler.upcoming().filter_map(|event| match event {
                Event::Message(slot) => self.network.parked_at(slot),
                _ => None,
            })
        };
        for message in messages() {
            black_box((message.envelope.to, message.word));
        }
        for message in messages() {
            let envelope = &message.envelope;
            self.network.touch(message);
            black_box(self.nodes.is_up(envelope.to));
            black_box(self.scheduler.is_behind(envelope.to));
        }
        for message in messages() {
            let envelope = &message.envelope;
            if envelope.class == Class::Reply {
                self.scheduler.touch_wait(envelope.wait);
            } else {
                self.network.touch_handler(envelope);
            }
        }
    }
}
