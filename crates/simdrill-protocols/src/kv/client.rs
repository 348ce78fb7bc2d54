//! A client: one operation at a time, each retried until it is answered, all of them recorded.
//!
//! What a client does, and when it means to, depends on its seed alone. So it is back on schedule
//! soon after a fault, and shrinking can take that fault out without moving what comes later.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use simdrill::{Node, Request};
use simdrill_check::{KvInput, Recorder, Reply};
use smol_str::format_smolstr;

use super::config::{Config, PACE, SERVER};
use super::messages::{Append, Get, Put, WriteId};

/// More clients than this on one key make the history too costly to check.
const CLIENTS_ON_KEY_MAX: u32 = 5;
const BACKOFF_FACTOR_MAX: u32 = 16;

pub(super) struct Client {
    pub(super) node: Node,
    pub(super) number: u32,
    pub(super) config: Config,
    pub(super) recorder: Recorder<KvInput, Reply<String>>,
    pub(super) retries: Rc<Cell<u64>>,
}

impl Client {
    pub(super) async fn run(self) {
        let (rng, keys) = (self.node.rng(), self.keys());
        let (mut sequence, mut slot) = (0, Duration::ZERO);
        while self
            .config
            .operations
            .allows(sequence, slot.max(self.node.now()))
        {
            self.node
                .sleep_until(slot + rng.between(Duration::ZERO, PACE / 2))
                .await;
            (sequence, slot) = (sequence + 1, slot + PACE);
            let id = WriteId {
                client: self.number,
                sequence,
            };
            // No two writes have the same value, so a read shows which were applied, and how often.
            let (key, value) = (
                rng.choose(&keys),
                format_smolstr!("{}.{sequence};", self.number),
            );
            match rng.below(5) {
                0 => {
                    self.write(KvInput::put(key, &*value), Put(id, key.into(), value))
                        .await
                }
                1 | 2 => {
                    self.write(KvInput::append(key, &*value), Append(id, key.into(), value))
                        .await
                }
                _ => self.get(key).await,
            }
        }
        for key in &keys {
            self.get(key).await;
        }
    }

    /// `x` and `y` for the first group of clients, `x1` and `y1` for the next, and so on.
    fn keys(&self) -> [String; 2] {
        ["x", "y"].map(|key| match (self.number - 1) / CLIENTS_ON_KEY_MAX {
            0 => key.to_owned(),
            group => format!("{key}{group}"),
        })
    }

    async fn get(&self, key: &str) {
        let call = self
            .recorder
            .invoke_at(self.node.name(), KvInput::get(key), self.node.now());
        let value = self.ask(&Get(key.into())).await;
        call.ok_at(Reply::Value(value), self.node.now());
    }

    async fn write(&self, input: KvInput, request: impl Request) {
        let call = self
            .recorder
            .invoke_at(self.node.name(), input, self.node.now());
        self.ask(&request).await;
        call.ok_at(Reply::Done, self.node.now());
    }

    async fn ask<R: Request>(&self, request: &R) -> R::Reply {
        let mut factor = 1;
        loop {
            if let Ok(reply) = self
                .node
                .call(SERVER, request, self.config.timeout * factor)
                .await
            {
                return reply;
            }
            self.retries.set(self.retries.get() + 1);
            factor = (factor * 2).min(BACKOFF_FACTOR_MAX);
        }
    }
}
