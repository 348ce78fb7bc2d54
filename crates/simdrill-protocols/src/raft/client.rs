//! A client: it finds the leader, retries until it is answered, and records what it saw.

use std::time::Duration;

use simdrill::{Control, NoReply, Node, ms};
use simdrill_check::{KvInput, Recorder, Reply};

use super::store::{Answer, Command};

const TIMEOUT: Duration = ms(300);
/// The wait before trying the next server, when nobody knows of a leader.
const BACKOFF: Duration = ms(50);

/// One session with the store. Made by [`Cluster::client`](super::Cluster::client).
#[derive(Debug)]
pub struct Client {
    pub(super) node: Node,
    pub(super) servers: Vec<String>,
    pub(super) recorder: Recorder<KvInput, Reply<String>>,
    /// For true time, which no clock fault touches.
    pub(super) control: Control,
    pub(super) id: usize,
    pub(super) commands: u64,
    /// The server to try first.
    pub(super) leader: usize,
}

impl Client {
    /// Retries until the operation is done. It takes effect once, however often it is sent.
    ///
    /// If the future is dropped, the history records that the outcome is unknown.
    pub async fn execute(&mut self, input: KvInput) -> Reply<String> {
        let (node, servers) = (&self.node, &self.servers);
        self.commands += 1;
        let command = Command {
            client: self.id,
            number: self.commands,
            input: (&input).into(),
        };
        let call = (self.recorder).invoke_at(node.name(), input, self.control.now());
        loop {
            let next = (self.leader + 1) % servers.len();
            self.leader = match node.call(&servers[self.leader], &command, TIMEOUT).await {
                Ok(Answer::Ok(reply)) => {
                    call.ok_at(reply.clone(), self.control.now());
                    return reply;
                }
                Ok(Answer::NotLeader(hint)) => {
                    // Even a hint waits, or two servers with stale hints could bounce it forever
                    // within one instant.
                    node.sleep(if hint.is_some() { ms(1) } else { BACKOFF })
                        .await;
                    hint.map_or(next, |leader| leader.0)
                }
                Err(NoReply { .. }) => node.rng().below(servers.len() as u64) as usize,
            };
        }
    }

    /// Text that no other command of any client holds.
    pub(super) fn unique_value(&self) -> String {
        format!("{}.{};", self.id, self.commands + 1)
    }
}
