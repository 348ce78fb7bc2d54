//! A client of the register. It records each operation once, however often it is sent.
//!
//! Operations may overlap. The first answer to one completes it, whichever attempt it answers.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use simdrill::Node;
use simdrill_check::{Call, RegisterInput, Reply};

use super::cluster::Cluster;
use super::wire::{Answer, Command, OperationId};

/// Invokes reads and writes, and records their answers in the cluster's history.
pub(super) struct Client(Rc<Shared>);

/// A read or write that has been invoked. If it is never answered, its outcome is unknown.
#[derive(Clone)]
pub(super) struct Operation {
    client: Rc<Shared>,
    id: OperationId,
    written: Option<u64>,
}

struct Shared {
    node: Node,
    cluster: Cluster,
    id: u64,
    invoked: Cell<u64>,
    sent: Cell<u64>,
    /// The unanswered operations, by number.
    open: RefCell<BTreeMap<u64, Open>>,
}

type Open = Call<RegisterInput<u64>, Reply<u64>>;

impl Client {
    /// `id` is from 1 to 9, and differs between the clients of a cluster.
    pub(super) fn new(node: &Node, cluster: &Cluster, id: u64) -> Self {
        assert!((1..=9).contains(&id), "a client's id is one digit");
        let shared = Rc::new(Shared {
            node: node.clone(),
            cluster: cluster.clone(),
            id,
            invoked: Cell::new(0),
            sent: Cell::new(0),
            open: RefCell::default(),
        });
        let (own, mut answers) = (shared.clone(), node.inbox::<Answer>());
        node.spawn(async move {
            loop {
                let (_, Answer { id, value }) = answers.recv().await;
                if let Some(call) = own.open.borrow_mut().remove(&id.number) {
                    let reply = value.map_or(Reply::Done, Reply::Value);
                    call.ok_at(reply, own.cluster.control.now());
                }
            }
        });
        Self(shared)
    }

    /// Invokes a read.
    pub(super) fn read(&self) -> Operation {
        self.invoke(None)
    }

    /// Invokes a write of a unique value: the operation's number, and then the client's digit.
    ///
    /// Servers remember only a client's last write, so the one before must have been answered.
    pub(super) fn write(&self) -> Operation {
        self.invoke(Some((self.0.invoked.get() + 1) * 10 + self.0.id))
    }

    fn invoke(&self, written: Option<u64>) -> Operation {
        let client = self.0.clone();
        client.invoked.update(|invoked| invoked + 1);
        let id = OperationId {
            client: client.id,
            number: client.invoked.get(),
        };
        let input = written.map_or(RegisterInput::Read, RegisterInput::Write);
        let (recorder, now) = (&client.cluster.recorder, client.cluster.control.now());
        let call = recorder.invoke_at(format!("{id:?}"), input, now);
        client.open.borrow_mut().insert(id.number, call);
        Operation {
            client,
            id,
            written,
        }
    }
}

impl Operation {
    /// Makes an attempt, at that server.
    pub(super) fn send(&self, server: &str) {
        self.client.sent.update(|sent| sent + 1);
        let command = Command {
            id: self.id,
            written: self.written,
            serial: self.client.sent.get(),
        };
        self.client.node.send(server, &command);
    }

    /// Whether any attempt has been answered.
    pub(super) fn is_answered(&self) -> bool {
        !self.client.open.borrow().contains_key(&self.id.number)
    }
}
