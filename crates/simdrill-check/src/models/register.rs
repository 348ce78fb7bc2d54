//! Registers that hold one value, with and without compare-and-set.
//!
//! A read must see exactly the current value. Jepsen's rule that a read of `nil` matches anything
//! belongs to its files, so it is applied where they are read.

use std::fmt::Debug;
use std::hash::Hash;

use serde::{Deserialize, Serialize};

use super::reply::Reply;
use crate::model::{Effect, Model};

/// A register. A read replies [`Reply::Value`] and a write [`Reply::Done`].
#[derive(Clone, Debug, Default)]
pub struct Register<T> {
    initial: T,
}

/// An operation on a [`Register`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum RegisterInput<T> {
    /// Reads the value.
    Read,
    /// Replaces the value.
    Write(T),
}

/// A register with compare-and-set, which replies [`Reply::Done`] or [`Reply::Mismatch`].
#[derive(Clone, Debug, Default)]
pub struct CasRegister<T> {
    initial: T,
}

/// An operation on a [`CasRegister`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum CasInput<T> {
    /// Reads the value.
    Read,
    /// Replaces the value.
    Write(T),
    /// Replaces the value only if it is the expected one.
    Cas {
        /// The expected value.
        from: T,
        /// The new value.
        to: T,
    },
}

impl<T> Register<T> {
    /// A register that starts as `initial`.
    pub fn new(initial: T) -> Self {
        Self { initial }
    }
}

impl<T> CasRegister<T> {
    /// A register that starts as `initial`.
    pub fn new(initial: T) -> Self {
        Self { initial }
    }
}

impl<T: Clone + Eq + Hash + Debug> Model for Register<T> {
    type State = T;
    type Input = RegisterInput<T>;
    type Output = Reply<T>;

    fn initial(&self) -> T {
        self.initial.clone()
    }

    fn step(&self, state: &T, input: &RegisterInput<T>) -> (T, Reply<T>) {
        match input {
            RegisterInput::Read => (state.clone(), Reply::Value(state.clone())),
            RegisterInput::Write(value) => (value.clone(), Reply::Done),
        }
    }

    fn accepts(&self, state: &T, input: &RegisterInput<T>, output: &Reply<T>) -> bool {
        match input {
            RegisterInput::Read => matches!(output, Reply::Value(seen) if seen == state),
            RegisterInput::Write(_) => matches!(output, Reply::Done),
        }
    }

    fn effect(&self, input: &RegisterInput<T>, output: Option<&Reply<T>>) -> Effect {
        match (input, output) {
            (RegisterInput::Read, _) => Effect::Read,
            (RegisterInput::Write(_), None | Some(Reply::Done)) => Effect::Overwrite,
            _ => Effect::Any,
        }
    }

    fn may_lead_to(&self, state: &T, input: &RegisterInput<T>, output: &Reply<T>) -> bool {
        // Only a write changes the value.
        self.accepts(state, input, output)
    }

    fn describe_input(&self, input: &RegisterInput<T>) -> String {
        match input {
            RegisterInput::Read => "read".to_owned(),
            RegisterInput::Write(value) => format!("write({value:?})"),
        }
    }

    fn describe_output(&self, output: &Reply<T>) -> String {
        output.describe()
    }
}

impl<T: Clone + Eq + Hash + Debug> Model for CasRegister<T> {
    type State = T;
    type Input = CasInput<T>;
    type Output = Reply<T>;

    fn initial(&self) -> T {
        self.initial.clone()
    }

    fn step(&self, state: &T, input: &CasInput<T>) -> (T, Reply<T>) {
        match input {
            CasInput::Read => (state.clone(), Reply::Value(state.clone())),
            CasInput::Write(value) => (value.clone(), Reply::Done),
            CasInput::Cas { from, to } if from == state => (to.clone(), Reply::Done),
            CasInput::Cas { .. } => (state.clone(), Reply::Mismatch),
        }
    }

    fn accepts(&self, state: &T, input: &CasInput<T>, output: &Reply<T>) -> bool {
        match (input, output) {
            (CasInput::Read, Reply::Value(seen)) => seen == state,
            (CasInput::Write(_), Reply::Done) => true,
            (CasInput::Cas { from, .. }, Reply::Done) => from == state,
            (CasInput::Cas { from, .. }, Reply::Mismatch) => from != state,
            _ => false,
        }
    }

    fn effect(&self, input: &CasInput<T>, output: Option<&Reply<T>>) -> Effect {
        match (input, output) {
            (CasInput::Read, _) | (CasInput::Cas { .. }, Some(Reply::Mismatch)) => Effect::Read,
            (CasInput::Cas { from, to }, _) if from == to => Effect::Read,
            (CasInput::Write(_), None | Some(Reply::Done)) => Effect::Overwrite,
            _ => Effect::Any,
        }
    }

    fn describe_input(&self, input: &CasInput<T>) -> String {
        match input {
            CasInput::Read => "read".to_owned(),
            CasInput::Write(value) => format!("write({value:?})"),
            CasInput::Cas { from, to } => format!("cas({from:?}, {to:?})"),
        }
    }

    fn describe_output(&self, output: &Reply<T>) -> String {
        output.describe()
    }
}
