//! What a file's operations mean to each model.

use std::borrow::Cow;

use super::pairing::{HistoryOf, Meaning};
use super::value::Value;
use crate::budget::Budget;
use crate::checker::check_observed;
use crate::model::{Effect, Model};
use crate::models::{CasInput, CasRegister, KvInput, Reply};
use crate::set::SetInput;
use crate::verdict::{Inconclusive, Verdict};

pub(super) struct RegisterMeaning {
    pub(super) has_cas: bool,
}

pub(super) struct KvMeaning;

pub(super) struct SetMeaning;

/// One register for each key, with Jepsen's rule for reads of `nil`.
#[derive(Clone, Debug)]
pub(super) struct KeyedRegisters {
    register: CasRegister<Value>,
    strict_nil: bool,
    uses_cas: bool,
}

type KeyedInput = (String, CasInput<Value>);

impl Meaning for RegisterMeaning {
    type Input = KeyedInput;
    type Output = Reply<Value>;

    fn input(
        &self,
        function: &str,
        key: Option<String>,
        value: Option<&Value>,
    ) -> Result<KeyedInput, String> {
        let input = match (function, value) {
            ("read", value) => refuse_pair(key.as_ref(), value).map(|()| CasInput::Read)?,
            ("write", value) => CasInput::Write(required(value)?.clone()),
            ("cas", value) if self.has_cas => match required(value)? {
                Value::List(pair) if pair.len() == 2 => CasInput::Cas {
                    from: pair[0].clone(),
                    to: pair[1].clone(),
                },
                other => return Err(format!("cas takes [expected new], not {other}")),
            },
            _ if self.has_cas => {
                return Err(lacks("cas-register", function, "read, write and cas"));
            }
            _ => return Err(lacks("register", function, "read and write")),
        };
        Ok((key.unwrap_or_default(), input))
    }

    fn seen(&self, value: Value) -> Result<Reply<Value>, String> {
        Ok(Reply::Value(value))
    }

    fn done(&self, (_, input): &KeyedInput) -> Option<Reply<Value>> {
        (*input != CasInput::Read).then_some(Reply::Done)
    }
}

impl KvMeaning {
    /// A key that was never written reads as `nil` or as the empty string.
    pub(super) fn text(value: &Value) -> Result<String, String> {
        match value {
            Value::Text(text) => Ok(text.clone()),
            Value::Nil => Ok(String::new()),
            other => Err(format!(
                "the kv model holds strings, not {other}; a register holds any value"
            )),
        }
    }
}

impl Meaning for KvMeaning {
    type Input = KvInput;
    type Output = Reply<String>;

    fn input(
        &self,
        function: &str,
        key: Option<String>,
        value: Option<&Value>,
    ) -> Result<KvInput, String> {
        let key = key.ok_or("`key` is missing");
        let text = || Self::text(required(value.filter(|value| **value != Value::Nil))?);
        match function {
            "get" => Ok(KvInput::get(key?)),
            "put" => Ok(KvInput::put(key?, text()?)),
            "append" => Ok(KvInput::append(key?, text()?)),
            _ => Err(lacks("kv", function, "get, put and append")),
        }
    }

    fn seen(&self, value: Value) -> Result<Reply<String>, String> {
        Self::text(&value).map(Reply::Value)
    }

    fn done(&self, input: &KvInput) -> Option<Reply<String>> {
        (!matches!(input, KvInput::Get { .. })).then_some(Reply::Done)
    }
}

impl Meaning for SetMeaning {
    type Input = (String, SetInput<Value>);
    type Output = Reply<Vec<Value>>;

    fn input(
        &self,
        function: &str,
        key: Option<String>,
        value: Option<&Value>,
    ) -> Result<Self::Input, String> {
        let input = match function {
            "add" => SetInput::Add(required(value)?.clone()),
            "read" => refuse_pair(key.as_ref(), value).map(|()| SetInput::Read)?,
            _ => return Err(lacks("set", function, "add and read")),
        };
        Ok((key.unwrap_or_default(), input))
    }

    fn seen(&self, value: Value) -> Result<Self::Output, String> {
        Ok(Reply::Value(match value {
            Value::List(members) => members,
            Value::Set(members) => members.into_iter().collect(),
            Value::Nil => Vec::new(),
            other => {
                return Err(format!(
                    "a read of a set gives a list of its members, not {other}"
                ));
            }
        }))
    }

    fn done(&self, (_, input): &Self::Input) -> Option<Self::Output> {
        (*input != SetInput::Read).then_some(Reply::Done)
    }
}

impl KeyedRegisters {
    pub(super) fn new(
        initial: Value,
        strict_nil: bool,
        history: &HistoryOf<RegisterMeaning>,
    ) -> Self {
        let uses_cas = history
            .records
            .iter()
            .any(|record| matches!(record.input.1, CasInput::Cas { .. }));
        Self {
            register: CasRegister::new(initial),
            strict_nil,
            uses_cas,
        }
    }

    /// Reads that match anything show nothing, so a history with no other evidence passes only if
    /// it has no need of that rule.
    pub(super) fn check(&self, history: &HistoryOf<RegisterMeaning>, budget: Budget) -> Verdict {
        let verdict = check_observed(self, history, budget);
        let observations = history
            .records
            .iter()
            .filter(|record| record.observes(self));
        if !verdict.is_linearizable() || observations.count() > self.nil_reads(history) {
            return verdict;
        }
        let strict = Self {
            strict_nil: true,
            ..self.clone()
        };
        match check_observed(&strict, history, budget) {
            Verdict::NotLinearizable(_) => Verdict::Unknown(Inconclusive::OnlyNilRead),
            verdict => verdict,
        }
    }

    /// How many reads are taken to match any state.
    pub(super) fn nil_reads(&self, history: &HistoryOf<RegisterMeaning>) -> usize {
        let replies = history.records.iter().filter_map(|record| record.output());
        replies.filter(|reply| self.matches_anything(reply)).count()
    }

    fn matches_anything(&self, reply: &Reply<Value>) -> bool {
        !self.strict_nil && matches!(reply, Reply::Value(Value::Nil))
    }
}

impl Model for KeyedRegisters {
    type State = Value;
    type Input = KeyedInput;
    type Output = Reply<Value>;

    fn initial(&self) -> Value {
        self.register.initial()
    }

    fn step(&self, state: &Value, (_, input): &KeyedInput) -> (Value, Reply<Value>) {
        self.register.step(state, input)
    }

    fn accepts(&self, state: &Value, (_, input): &KeyedInput, output: &Reply<Value>) -> bool {
        self.matches_anything(output) || self.register.accepts(state, input, output)
    }

    fn key<'a>(&self, (key, _): &'a KeyedInput) -> Cow<'a, str> {
        Cow::Borrowed(key)
    }

    fn effect(&self, (_, input): &KeyedInput, output: Option<&Reply<Value>>) -> Effect {
        self.register.effect(input, output)
    }

    fn may_lead_to(&self, state: &Value, input: &KeyedInput, output: &Reply<Value>) -> bool {
        // In a history without compare-and-set, only a write changes the value.
        self.uses_cas || self.accepts(state, input, output)
    }

    fn describe_input(&self, (_, input): &KeyedInput) -> String {
        self.register.describe_input(input)
    }

    fn describe_output(&self, output: &Reply<Value>) -> String {
        self.register.describe_output(output)
    }
}

/// Read as one key, a history whose reads are invoked with `[key nil]` would give a verdict that means nothing.
fn refuse_pair(key: Option<&String>, value: Option<&Value>) -> Result<(), String> {
    match (key, value) {
        (None, Some(Value::List(pair))) if matches!(pair[..], [_, Value::Nil]) => {
            Err("this looks like a [key value] pair; if so, use --independent".to_owned())
        }
        _ => Ok(()),
    }
}

fn required(value: Option<&Value>) -> Result<&Value, String> {
    value.ok_or_else(|| "`value` is missing".to_owned())
}

fn lacks(model: &str, function: &str, functions: &str) -> String {
    let function = Value::Other(function.to_owned());
    format!("the {model} model has no `{function}`; it has {functions}")
}
