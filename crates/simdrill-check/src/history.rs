//! Histories, and the recorder that clients write them with.
//!
//! Invariant: events are ordered by their position, which counts calls to the recorder. Times and
//! line numbers are only shown, so ties and skewed clocks cannot change a verdict.

use std::cell::RefCell;
use std::fmt::{self, Debug, Display};
use std::rc::Rc;
use std::time::Duration;

use crate::model::{Effect, Model};
use crate::verdict::Inconclusive;
use crate::violation::{Moment, Operation, Outcome};

/// Operations with inputs `I` and replies `O`, in the order of their events.
#[derive(Clone, Debug)]
pub struct History<I, O> {
    pub(crate) records: Vec<Record<I, O>>,
    events: usize,
}

/// A handle that adds to one history. Clones share it, so give one to each client.
///
/// Call [`invoke`](Self::invoke) before the request is first sent, and finish the [`Call`] after
/// the reply has arrived. Retries of one request are one operation.
pub struct Recorder<I, O> {
    pub(crate) history: Rc<RefCell<History<I, O>>>,
}

/// An operation under way. If it is dropped, its outcome is unknown: it may take effect at any
/// later time, or never.
#[must_use = "an operation that is never finished has an unknown outcome, and proves nothing"]
pub struct Call<I, O> {
    recorder: Recorder<I, O>,
    index: usize,
}

impl<I, O> History<I, O> {
    /// The number of operations that were invoked.
    pub fn len(&self) -> usize {
        self.records.len()
    }

    /// Whether nothing was invoked.
    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    /// The number of operations that got a reply. With none, a check is inconclusive.
    pub fn replied(&self) -> usize {
        self.records
            .iter()
            .filter(|record| record.output().is_some())
            .count()
    }

    /// Every operation as plain data, in the order of invocation.
    pub fn describe<M: Model<Input = I, Output = O>>(&self, model: &M) -> Vec<Operation> {
        self.records
            .iter()
            .map(|record| record.describe(model))
            .collect()
    }

    /// Why no model could refuse this history, if so.
    pub(crate) fn lack_of_replies(&self) -> Option<Inconclusive> {
        match (self.len(), self.replied()) {
            (0, _) => Some(Inconclusive::Empty),
            (_, 0) => Some(Inconclusive::NothingSucceeded),
            _ => None,
        }
    }

    pub(crate) fn new() -> Self {
        Self {
            records: Vec::new(),
            events: 0,
        }
    }

    /// Adds an invocation and returns its index.
    pub(crate) fn begin(&mut self, client: String, input: I, label: Label) -> usize {
        let start = self.next_moment(label);
        self.records.push(Record {
            client,
            input,
            start,
            end: None,
            ending: Ending::Unknown,
        });
        self.records.len() - 1
    }

    pub(crate) fn finish(&mut self, index: usize, ending: Ending<O>, label: Label) {
        self.records[index].end = Some(self.next_moment(label));
        self.records[index].ending = ending;
    }

    fn next_moment(&mut self, Label { time, line }: Label) -> Moment {
        self.events += 1;
        Moment {
            position: self.events - 1,
            time,
            line,
        }
    }
}

impl<I, O> Recorder<I, O> {
    /// A recorder with an empty history.
    pub fn new() -> Self {
        Self {
            history: Rc::new(RefCell::new(History::new())),
        }
    }

    /// Records that `client` is about to send `input`.
    pub fn invoke(&self, client: impl Display, input: I) -> Call<I, O> {
        self.begin(client.to_string(), input, Label::default())
    }

    /// Like [`invoke`](Self::invoke), with a time that explanations show and verdicts ignore.
    pub fn invoke_at(&self, client: impl Display, input: I, time: Duration) -> Call<I, O> {
        self.begin(client.to_string(), input, Label::at(time))
    }

    /// A copy of the history so far. Calls still under way have an unknown outcome in it.
    pub fn history(&self) -> History<I, O>
    where
        I: Clone,
        O: Clone,
    {
        self.history.borrow().clone()
    }

    fn begin(&self, client: String, input: I, label: Label) -> Call<I, O> {
        let index = self.history.borrow_mut().begin(client, input, label);
        Call {
            recorder: self.clone(),
            index,
        }
    }
}

impl<I, O> Call<I, O> {
    /// The operation took effect, and this was its reply.
    pub fn ok(self, output: O) {
        self.finish(Ending::Ok(output), Label::default());
    }

    /// Like [`ok`](Self::ok), with a time to show.
    pub fn ok_at(self, output: O, time: Duration) {
        self.finish(Ending::Ok(output), Label::at(time));
    }

    /// The operation certainly did not take effect, and never will. A timeout is not this: drop
    /// the call instead.
    pub fn fail(self) {
        self.finish(Ending::Failed, Label::default());
    }

    /// Like [`fail`](Self::fail), with a time to show.
    pub fn fail_at(self, time: Duration) {
        self.finish(Ending::Failed, Label::at(time));
    }

    fn finish(self, ending: Ending<O>, label: Label) {
        self.recorder
            .history
            .borrow_mut()
            .finish(self.index, ending, label);
    }
}

impl<I, O> Clone for Recorder<I, O> {
    fn clone(&self) -> Self {
        Self {
            history: Rc::clone(&self.history),
        }
    }
}

impl<I, O> Default for Recorder<I, O> {
    fn default() -> Self {
        Self::new()
    }
}

impl<I, O> Debug for Recorder<I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder")
            .field("operations", &self.history.borrow().len())
            .finish()
    }
}

impl<I, O> Debug for Call<I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("index", &self.index).finish()
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Record<I, O> {
    pub(crate) client: String,
    pub(crate) input: I,
    pub(crate) start: Moment,
    pub(crate) end: Option<Moment>,
    pub(crate) ending: Ending<O>,
}

pub(crate) type RecordOf<M> = Record<<M as Model>::Input, <M as Model>::Output>;

#[derive(Clone, Debug)]
pub(crate) enum Ending<O> {
    Ok(O),
    Failed,
    Unknown,
}

/// What is shown beside an event.
#[derive(Clone, Copy, Default)]
pub(crate) struct Label {
    pub(crate) time: Option<Duration>,
    pub(crate) line: Option<usize>,
}

impl Label {
    fn at(time: Duration) -> Self {
        Self {
            time: Some(time),
            line: None,
        }
    }
}

impl<I, O> Record<I, O> {
    pub(crate) fn output(&self) -> Option<&O> {
        match &self.ending {
            Ending::Ok(output) => Some(output),
            Ending::Failed | Ending::Unknown => None,
        }
    }

    /// The position by which the operation has taken effect, if it is known to have.
    pub(crate) fn deadline(&self) -> Option<usize> {
        self.output().and(self.end).map(|end| end.position)
    }

    /// Whether it has a reply that some states would make illegal.
    pub(crate) fn observes<M: Model<Input = I, Output = O>>(&self, model: &M) -> bool {
        let effect = |output| model.effect(&self.input, Some(output));
        (self.output().map(effect)).is_some_and(Effect::observes)
    }

    pub(crate) fn describe<M: Model<Input = I, Output = O>>(&self, model: &M) -> Operation {
        let (key, input) = (model.key(&self.input), model.describe_input(&self.input));
        self.describe_as(&key, input, |output| model.describe_output(output))
    }

    pub(crate) fn describe_as(
        &self,
        key: &str,
        input: String,
        output: impl Fn(&O) -> String,
    ) -> Operation {
        Operation {
            client: self.client.clone(),
            key: key.to_owned(),
            start: self.start,
            end: self.end,
            input,
            output: self.output().map(output),
            outcome: match self.ending {
                Ending::Ok(_) => Outcome::Ok,
                Ending::Failed => Outcome::Failed,
                Ending::Unknown => Outcome::Unknown,
            },
        }
    }
}
