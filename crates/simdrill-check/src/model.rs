//! The sequential specification that a history is checked against.
//!
//! Every method is a pure function of its arguments.

use std::borrow::Cow;
use std::fmt::Debug;
use std::hash::Hash;

/// What an object does when it is given one operation at a time.
///
/// Only [`initial`](Self::initial) and [`step`](Self::step) are required.
///
/// ```
/// use simdrill_check::{Model, Recorder, check};
///
/// struct Counter;
///
/// impl Model for Counter {
///     type State = u64;
///     type Input = u64;
///     type Output = u64;
///
///     fn initial(&self) -> u64 {
///         0
///     }
///
///     fn step(&self, total: &u64, amount: &u64) -> (u64, u64) {
///         (total + amount, total + amount)
///     }
/// }
///
/// let recorder = Recorder::new();
/// let slow = recorder.invoke("ann", 1);
/// recorder.invoke("bob", 2).ok(2);
/// slow.ok(3);
/// assert!(check(&Counter, &recorder.history()).is_linearizable());
/// ```
pub trait Model {
    /// The state of one key.
    type State: Clone + Eq + Hash + Debug;
    /// What a client asks.
    type Input: Eq + Hash + Debug;
    /// What a client is told.
    type Output: Eq + Hash + Debug;

    /// The state that every key starts in.
    fn initial(&self) -> Self::State;

    /// Applies one operation, giving the next state and the reply.
    fn step(&self, state: &Self::State, input: &Self::Input) -> (Self::State, Self::Output);

    /// Whether `output` is a legal reply in `state`. Override it to avoid building the next state,
    /// or to allow more replies than the one that [`step`](Self::step) gives.
    fn accepts(&self, state: &Self::State, input: &Self::Input, output: &Self::Output) -> bool {
        self.step(state, input).1 == *output
    }

    /// Changes `state` as [`step`](Self::step) would. Override it if states grow large, so that
    /// replaying a long order does not copy one for each operation.
    fn advance(&self, state: &mut Self::State, input: &Self::Input) {
        *state = self.step(state, input).0;
    }

    /// The key that an operation touches. Each key has its own state and is checked on its own.
    fn key<'a>(&self, _input: &'a Self::Input) -> Cow<'a, str> {
        Cow::Borrowed("")
    }

    /// A promise about an operation that lets the search skip work. `output` is `None` when the
    /// outcome is unknown.
    ///
    /// A wrong promise can raise a false alarm but never a false pass, because every order that
    /// the search finds is replayed without it.
    fn effect(&self, _input: &Self::Input, _output: Option<&Self::Output>) -> Effect {
        Effect::Any
    }

    /// A second promise: `false` means that this reply is illegal in `state` and stays illegal
    /// until some [`Effect::Overwrite`] is applied.
    fn may_lead_to(
        &self,
        _state: &Self::State,
        _input: &Self::Input,
        _output: &Self::Output,
    ) -> bool {
        true
    }

    /// How an input reads in an explanation.
    fn describe_input(&self, input: &Self::Input) -> String {
        format!("{input:?}")
    }

    /// How a reply reads in an explanation.
    fn describe_output(&self, output: &Self::Output) -> String {
        format!("{output:?}")
    }
}

/// What [`Model::effect`] promises about an operation together with its reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effect {
    /// It changes no state in which it is legal, like a read.
    Read,
    /// It is legal in every state and always leaves the same state, like a write.
    Overwrite,
    /// It is legal in every state, like an append.
    Update,
    /// No promise.
    Any,
}

impl Effect {
    /// Whether some states may make the operation illegal.
    pub(crate) fn observes(self) -> bool {
        !matches!(self, Self::Overwrite | Self::Update)
    }
}
