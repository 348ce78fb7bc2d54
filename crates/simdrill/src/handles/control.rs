//! The handles with which a test breaks things while the simulation runs.

use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use super::network::Network;
use crate::fault::Fault;
use crate::fault::spec::Kind;
use crate::fault::target::Target;
use crate::nodes::client_crash;
use crate::world::World;

/// Injects faults from async test code. Get one from [`Sim::control`](crate::Sim::control) and
/// move it into a client.
///
/// ```
/// use simdrill::{Fault, Sim, secs};
///
/// let mut sim = Sim::new(1);
/// sim.node("a", async |node| node.set_role("leader"));
/// let control = sim.control();
/// sim.client("test", async move |node| {
///     node.sleep(secs(1)).await;
///     assert_eq!(control.holder("leader").as_deref(), Some("a"));
///     let crash = control.inject(Fault::crash("@leader"));
///     assert_eq!(control.holder("leader"), None);
///     crash.heal();
/// });
/// sim.run()?;
/// # Ok::<(), simdrill::Failure>(())
/// ```
#[derive(Clone)]
pub struct Control(pub(crate) Rc<World>);

/// An injected fault. Dropping it leaves the fault in place.
#[derive(Clone)]
pub struct Episode {
    world: Rc<World>,
    index: u32,
}

impl Control {
    /// See [`Sim::inject`](crate::Sim::inject).
    #[track_caller]
    pub fn inject(&self, fault: Fault) -> Episode {
        if let Kind::Node(Target::Name(name), _) = &fault.spec.kind
            && fault.spec.kind.stops_node()
        {
            self.refuse_client(name);
        }
        Episode {
            world: self.0.clone(),
            index: self.0.change(|state| state.inject(fault)),
        }
    }

    /// See [`Sim::crash`](crate::Sim::crash). A node that crashes itself runs on to its next
    /// `await`, with no effect on the world.
    #[track_caller]
    pub fn crash(&self, node: &str) {
        self.set_crashed(node, true);
    }

    /// See [`Sim::restart`](crate::Sim::restart).
    #[track_caller]
    pub fn restart(&self, node: &str) {
        self.set_crashed(node, false);
    }

    /// The name of the latest live publisher of `role`, as given to [`Node::set_role`](crate::Node::set_role).
    #[track_caller]
    pub fn holder(&self, role: &str) -> Option<String> {
        assert!(
            !role.starts_with('@'),
            "{role:?} is a target; name the role without the @"
        );
        let state = self.0.visit();
        let holder = state.nodes.roles().holder(role)?;
        Some(state.nodes.name(holder).text.to_string())
    }

    /// Whether the node is not crashed. Panics if it is unknown.
    #[track_caller]
    pub fn is_up(&self, node: &str) -> bool {
        let state = self.0.visit();
        state.nodes.is_up(state.nodes.expect(node))
    }

    /// See [`Sim::network`](crate::Sim::network).
    pub fn network(&self) -> Network {
        Network(self.0.clone())
    }

    /// True virtual time, which no clock fault touches.
    #[inline]
    pub fn now(&self) -> Duration {
        Duration::from_nanos(self.0.visit().now())
    }

    #[track_caller]
    fn set_crashed(&self, node: &str, crashed: bool) {
        self.refuse_client(node);
        self.0.change(|state| {
            state
                .find(node)
                .map(|node| state.set_by_hand([node; 2], crashed))
        });
    }

    #[track_caller]
    fn refuse_client(&self, name: &str) {
        let nodes = &self.0.state.borrow().nodes;
        let is_client = nodes.get(name).is_some_and(|node| nodes.is_client(node));
        assert!(!is_client, "{}", client_crash(name));
    }
}

impl Episode {
    /// Ends the fault now. Healing twice does nothing more.
    pub fn heal(&self) {
        self.world.change(|state| state.end_episode(self.index));
    }

    /// Whether the fault has started and not ended.
    pub fn is_active(&self) -> bool {
        self.world.visit().faults.episode(self.index).is_active()
    }

    /// Whether it has met a message, a node or a disk operation to act on.
    pub fn took_effect(&self) -> bool {
        self.world.visit().faults.episode(self.index).took_effect()
    }
}

impl fmt::Debug for Control {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Control").finish_non_exhaustive()
    }
}

impl fmt::Debug for Episode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Episode({})",
            self.world.state.borrow().faults.episode(self.index).fault()
        )
    }
}
