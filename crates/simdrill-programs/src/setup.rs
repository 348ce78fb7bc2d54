//! What is handed to the supervisor.

use std::net::IpAddr;
use std::rc::Rc;

use simdrill::Control;

use crate::cluster::Cluster;
use crate::internal::Cores;
use crate::output::Output;
use crate::program::Program;

/// All that is known of a node when it is added.
pub(crate) struct Setup {
    pub(crate) name: String,
    pub(crate) address: IpAddr,
    pub(crate) program: Program,
    pub(crate) control: Control,
    pub(crate) cluster: Cluster,
    pub(crate) cores: Option<Cores>,
    pub(crate) output: Rc<Output>,
}
