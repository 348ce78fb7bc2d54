//! Host names and addresses. Hosts get 10.0.0.1, 10.0.0.2 and so on, in the order of adding.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::rc::Rc;

use simdrill::{Control, driver};

use crate::detour::Detour;
use crate::error::{Error, Result};

const FIRST: u32 = Ipv4Addr::new(10, 0, 0, 1).to_bits();

/// The nodes of one run that have a host, whatever their front end.
#[derive(Debug, Default)]
pub struct Names {
    names: RefCell<Vec<Rc<str>>>,
    addresses: RefCell<BTreeMap<Rc<str>, IpAddr>>,
    detours: RefCell<BTreeMap<String, Rc<Detour>>>,
}

impl Names {
    /// The run's one table.
    pub fn of(control: &Control) -> Rc<Self> {
        driver::shared(control)
    }

    /// Gives a node the next address. Call it once, when the node is added to the simulation.
    pub fn add(&self, name: &str) -> IpAddr {
        let (name, position) = (Rc::<str>::from(name), self.names.borrow().len() as u32);
        let address = Ipv4Addr::from_bits(FIRST + position).into();
        self.addresses.borrow_mut().insert(name.clone(), address);
        self.names.borrow_mut().push(name);
        address
    }

    /// Gives a node a detour. Call it before the node boots.
    pub fn divert(&self, name: &str, detour: Rc<Detour>) {
        self.detours.borrow_mut().insert(name.to_owned(), detour);
    }

    pub(crate) fn detour(&self, name: &str) -> Option<Rc<Detour>> {
        self.detours.borrow().get(name).cloned()
    }

    /// The address of a node. Host names ignore case, and URL parsers lower it.
    pub fn address(&self, name: &str) -> Option<IpAddr> {
        let addresses = self.addresses.borrow();
        let in_any_case = || (addresses.iter()).find(|(known, _)| known.eq_ignore_ascii_case(name));
        let address = addresses.get(name).or_else(|| Some(in_any_case()?.1));
        address.copied()
    }

    /// What a resolver makes of `localhost`, an address written as text, or a node's name.
    pub fn resolve(&self, host: &str) -> Option<IpAddr> {
        if host.eq_ignore_ascii_case("localhost") {
            return Some(Ipv4Addr::LOCALHOST.into());
        }
        let written = host.trim_matches(['[', ']']).parse().ok();
        written.or_else(|| self.address(host))
    }

    /// The node that has this address.
    #[inline]
    pub fn name(&self, address: IpAddr) -> Option<Rc<str>> {
        let IpAddr::V4(address) = address else {
            return None;
        };
        let position = address.to_bits().checked_sub(FIRST)?;
        self.names.borrow().get(position as usize).cloned()
    }

    /// Checks that a packet for this address has somewhere to go.
    pub fn route(&self, address: IpAddr) -> Result<()> {
        let is_known =
            address.is_loopback() || address.is_unspecified() || self.name(address).is_some();
        is_known.then_some(()).ok_or(Error::NetworkUnreachable)
    }

    /// Every node's name, in the order of their addresses.
    pub fn all(&self) -> Vec<Rc<str>> {
        self.names.borrow().clone()
    }
}
