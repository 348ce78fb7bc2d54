//! What stands in for the supervisor on a system where it cannot run.

use std::rc::Rc;

use simdrill::{FailureKind, Node, driver};

use crate::program::Program;
use crate::setup::Setup;

const UNSUPPORTED: &str = "programs run only on x86-64 Linux, with a simdrill built for glibc; \
                           use such a machine or virtual machine";

pub(crate) struct Site(Setup);

impl Site {
    pub(crate) fn new(setup: Setup) -> Rc<Self> {
        Rc::new(Self(setup))
    }

    pub(crate) fn check(_: &Program) -> Result<(), String> {
        Err(UNSUPPORTED.to_owned())
    }

    pub(crate) fn unfinished_alarm(&self) -> Option<String> {
        None
    }

    pub(crate) fn file(&self, _path: &str) -> Option<Vec<u8>> {
        None
    }
}

pub(crate) async fn boot(site: Rc<Site>, node: Node) {
    let message = format!("{} is a program, and {UNSUPPORTED}", node.name());
    driver::fail(
        &site.0.control,
        FailureKind::Misuse,
        "no supervisor",
        message,
    );
}
