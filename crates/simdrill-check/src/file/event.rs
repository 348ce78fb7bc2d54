//! One invocation or completion, as every format gives it.

use super::value::Value;

/// The operations of all models.
const FUNCTIONS: [&str; 7] = ["read", "write", "cas", "get", "put", "append", "add"];

/// The fields of one record that matter. Formats fill them in, and ignore the rest.
#[derive(Default)]
pub(super) struct Fields {
    pub(super) process: Option<Value>,
    pub(super) kind: Option<Value>,
    pub(super) function: Option<Value>,
    pub(super) key: Option<Value>,
    pub(super) value: Option<Value>,
    /// In billionths of its unit, or why it cannot be compared. Only JSON has one.
    pub(super) time: Option<Result<i128, String>>,
}

pub(super) struct Event {
    pub(super) process: Value,
    pub(super) kind: Kind,
    /// In lower case.
    pub(super) function: String,
    pub(super) key: Option<Value>,
    pub(super) value: Option<Value>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Invoke,
    Ok,
    Fail,
    Info,
}

impl Fields {
    /// Sets the field called `name`, if it is one that matters.
    pub(super) fn set(
        &mut self,
        name: &str,
        value: impl FnOnce() -> Result<Value, String>,
    ) -> Result<(), String> {
        let fields = [
            ("process", &mut self.process),
            ("type", &mut self.kind),
            ("f", &mut self.function),
            ("key", &mut self.key),
            ("value", &mut self.value),
        ];
        match fields
            .into_iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(name.trim()))
        {
            Some((name, Some(_))) => return Err(format!("`{name}` is given twice")),
            Some((_, field)) => *field = Some(value()?),
            None => {}
        }
        Ok(())
    }

    /// Whether this is no client's operation: the nemesis, which injects faults, or a remark.
    pub(super) fn is_aside(&self) -> bool {
        let word = |field: &Option<Value>| field.as_ref().and_then(Value::word).unwrap_or_default();
        word(&self.process) == "nemesis"
            || (word(&self.kind) == "info" && !FUNCTIONS.contains(&word(&self.function).as_str()))
    }

    pub(super) fn into_event(self) -> Result<Event, String> {
        let required = |field: Option<Value>, name| {
            field
                .filter(|value| *value != Value::Nil)
                .ok_or_else(|| format!("`{name}` is missing"))
        };
        let process = required(self.process, "process")?;
        let kind = required(self.kind, "type")?;
        let kind = match kind.word().as_deref() {
            Some("invoke") => Kind::Invoke,
            Some("ok") => Kind::Ok,
            Some("fail") => Kind::Fail,
            Some("info") => Kind::Info,
            _ => return Err(format!("the type {kind} is not invoke, ok, fail or info")),
        };
        let function = required(self.function, "f")?;
        let function = function
            .word()
            .ok_or_else(|| format!("{function} is not the name of an operation"))?;
        let key = self.key.filter(|key| *key != Value::Nil);
        Ok(Event {
            process,
            kind,
            function,
            key,
            value: self.value,
        })
    }
}
