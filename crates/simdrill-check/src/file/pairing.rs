//! Pairs each invocation with its completion.
//!
//! Invariants: a process has at most one operation open, and its completion names the same
//! operation and key.

use std::collections::BTreeMap;

use super::error::ReadError;
use super::event::{Event, Kind};
use super::order::{self, Order};
use super::records;
use super::value::Value;
use crate::history::{Ending, History, Label};

/// Turns a file's names and values into a model's inputs and replies.
pub(super) trait Meaning {
    type Input;
    type Output;

    fn input(
        &self,
        function: &str,
        key: Option<String>,
        value: Option<&Value>,
    ) -> Result<Self::Input, String>;

    /// The reply to a read that saw `value`.
    fn seen(&self, value: Value) -> Result<Self::Output, String>;

    /// The reply to `input`, unless it is a read.
    fn done(&self, input: &Self::Input) -> Option<Self::Output>;
}

pub(super) type HistoryOf<M> = History<<M as Meaning>::Input, <M as Meaning>::Output>;

pub(super) fn read<M: Meaning>(
    text: &str,
    meaning: &M,
    independent: bool,
    order: Option<Order>,
) -> Result<HistoryOf<M>, ReadError> {
    let mut pairing = Pairing {
        meaning,
        independent,
        is_json: records::is_json(text),
        history: History::new(),
        open: BTreeMap::new(),
        keys: BTreeMap::new(),
        keyed: None,
    };
    order::for_each(text, order, |line, event| match event.kind {
        Kind::Invoke => pairing.invoke(line, event),
        _ => pairing.complete(line, event),
    })?;
    Ok(pairing.history)
}

struct Pairing<'a, M: Meaning> {
    meaning: &'a M,
    independent: bool,
    is_json: bool,
    history: HistoryOf<M>,
    open: BTreeMap<Value, Open>,
    /// The key that each name stands for.
    keys: BTreeMap<String, Value>,
    /// Whether the first operation had a key.
    keyed: Option<bool>,
}

struct Open {
    index: usize,
    line: usize,
    invocation: Event,
}

impl<M: Meaning> Pairing<'_, M> {
    fn invoke(&mut self, line: usize, mut event: Event) -> Result<(), String> {
        if let Some(open) = self.open.get(&event.process) {
            return Err(format!(
                "process {} invokes an operation while its last, from line {}, is still open",
                event.process, open.line
            ));
        }
        self.take_key_from_value(&mut event)?;
        if *self.keyed.get_or_insert(event.key.is_some()) != event.key.is_some() {
            return Err("some operations have a `key` and others have none".to_owned());
        }
        let key = event
            .key
            .as_ref()
            .map(|key| self.name_key(key))
            .transpose()?;
        let input = self
            .meaning
            .input(&event.function, key, event.value.as_ref())?;
        let index = self.history.begin(name(&event.process), input, label(line));
        self.open.insert(
            event.process.clone(),
            Open {
                index,
                line,
                invocation: event,
            },
        );
        Ok(())
    }

    fn complete(&mut self, line: usize, mut event: Event) -> Result<(), String> {
        let Some(Open {
            index,
            line: invoked,
            invocation,
        }) = self.open.remove(&event.process)
        else {
            return Err(format!(
                "process {} completes an operation with no invocation",
                event.process
            ));
        };
        let differs = |what| {
            Err(format!(
                "the {what} is not the one invoked on line {invoked}"
            ))
        };
        // Any other completion may carry an error in place of its value.
        if event.kind == Kind::Ok {
            self.take_key_from_value(&mut event)?;
        }
        if event.function != invocation.function {
            return differs("operation");
        }
        if event.key.is_some() && event.key != invocation.key {
            return differs("key");
        }
        let ending = match (
            event.kind,
            self.meaning.done(&self.history.records[index].input),
        ) {
            (Kind::Fail, _) => Ending::Failed,
            (Kind::Info | Kind::Invoke, _) => Ending::Unknown,
            (Kind::Ok, None) => Ending::Ok(
                self.meaning
                    .seen(event.value.ok_or("the `value` that was read is missing")?)?,
            ),
            (Kind::Ok, Some(done)) => match event.value {
                None | Some(Value::Nil) => Ending::Ok(done),
                repeated if repeated == invocation.value => Ending::Ok(done),
                Some(other) if self.is_json => {
                    return Err(format!(
                        "the value {other} is not the one invoked on line {invoked}, so it is unclear which took effect; repeat the argument or leave `value` out"
                    ));
                }
                // Jepsen's checker takes an operation's value from its completion.
                value => {
                    let key = invocation.key.as_ref().map(name);
                    self.history.records[index].input =
                        (self.meaning).input(&event.function, key, value.as_ref())?;
                    Ending::Ok(done)
                }
            },
        };
        self.history.finish(index, ending, label(line));
        Ok(())
    }

    fn take_key_from_value(&self, event: &mut Event) -> Result<(), String> {
        if !self.independent {
            return Ok(());
        }
        if event.key.is_some() {
            return Err("this has a `key` already, so leave out --independent".to_owned());
        }
        match event.value.take() {
            Some(Value::List(mut pair)) if pair.len() == 2 => {
                (event.value, event.key) = (pair.pop(), pair.pop());
                Ok(())
            }
            other => Err(format!(
                "expected a [key value] pair, found {}",
                other.unwrap_or(Value::Nil)
            )),
        }
    }

    fn name_key(&mut self, key: &Value) -> Result<String, String> {
        let name = name(key);
        match self.keys.entry(name.clone()).or_insert_with(|| key.clone()) {
            first if first == key => Ok(name),
            first => Err(format!(
                "it is unclear whether the keys {first} and {key} are the same"
            )),
        }
    }
}

fn name(value: &Value) -> String {
    match value {
        Value::Text(text) => text.clone(),
        other => format!("{other:?}"),
    }
}

fn label(line: usize) -> Label {
    Label {
        time: None,
        line: Some(line),
    }
}
