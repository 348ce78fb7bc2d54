//! A name with its hash. Draws are keyed by the hash, so they owe nothing to the order of adding.

use std::rc::Rc;

pub(crate) struct Name {
    pub(crate) text: Rc<str>,
    pub(crate) hash: u64,
}
