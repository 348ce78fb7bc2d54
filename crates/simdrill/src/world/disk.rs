//! A disk operation meets the faults on its node, and is carried out.

use std::io;

use super::state::State;
use crate::storage::{Answer, Attempt, Operation};

impl State {
    pub(crate) fn begin_operation<'a>(
        &mut self,
        node: u32,
        operation: Operation<'a>,
        name: &'a str,
    ) -> Attempt<'a> {
        let mut attempt = self
            .storage
            .begin(node, self.nodes.name(node).hash, operation, name);
        self.faults
            .apply_harms(node, |harm, key| attempt.suffer(harm, key));
        self.storage
            .keep_busy(self.now().saturating_add(attempt.time()));
        attempt
    }

    pub(crate) fn finish_operation(&mut self, attempt: &Attempt<'_>) -> io::Result<Answer> {
        self.storage.finish(attempt, self.now(), &mut self.trace)
    }
}
