//! What goes on as a node goes down: its stop, and its machine.

use super::machine::{Attached, Errand};
use super::roster::{Nodes, StopHandler, Stopping};

impl Nodes {
    pub(crate) fn stop_handler(&mut self, node: u32) -> &mut Option<StopHandler> {
        &mut self.all[node as usize].stop_handler
    }

    pub(crate) fn stopping(&self, node: u32) -> Option<Stopping> {
        self.all[node as usize].stopping
    }

    pub(crate) fn set_stopping(&mut self, node: u32, stopping: Stopping) {
        self.all[node as usize].stopping = Some(stopping);
    }

    /// Why the run was not put to the test by a stop that it wrote.
    pub(crate) fn unfinished_stop(&self) -> Option<String> {
        let mut members = self.all.iter();
        let member = members.find(|member| member.stopping.is_some_and(|stop| stop.is_written))?;
        let name = &member.name.text;
        Some(format!(
            "the run ended while {name} was still stopping; run for longer, or shorten its grace"
        ))
    }

    pub(crate) fn machine(&mut self, node: u32) -> &mut Option<Attached> {
        &mut self.all[node as usize].machine
    }

    pub(crate) fn machines(&self) -> impl Iterator<Item = (u32, &Attached)> {
        (0..)
            .zip(&self.all)
            .filter_map(|(node, member)| Some((node, member.machine.as_ref()?)))
    }

    /// False if the node has no machine.
    pub(crate) fn add_errand(&mut self, node: u32, errand: Errand) -> bool {
        let has_machine = self.machine(node).is_some();
        self.errands.extend(has_machine.then_some((node, errand)));
        has_machine
    }

    pub(crate) fn take_errands(&mut self) -> Vec<(u32, Errand)> {
        std::mem::take(&mut self.errands)
    }
}
