//! Histories in files: Jepsen's EDN, Jepsen's log lines, and JSON Lines.
//!
//! Each format gives the same events, which are paired and interpreted in one place.
//! Nothing that might be an operation is skipped: it is either
//! understood or an error with its line.
//!
//! ```
//! use simdrill_check::Budget;
//! use simdrill_check::file::Reader;
//!
//! let text = "{:process 0, :type :invoke, :f :read, :value nil}
//!             {:process 0, :type :ok, :f :read, :value 7}";
//! let history = Reader::new("register".parse()?).initial("7")?.read(text)?;
//! assert!(history.check(Budget::default()).is_linearizable());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod edn;
mod error;
mod event;
mod json;
mod log;
mod meaning;
mod order;
mod pairing;
mod records;
mod value;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::str::FromStr;

use simdrill_support::counted;

use crate::budget::Budget;
use crate::checker::check_observed;
use crate::models::Kv;
use crate::set::{self, SetInput};
use crate::verdict::Verdict;
use crate::violation::{Operation, shown};
pub use error::ReadError;
use meaning::{KeyedRegisters, KvMeaning, RegisterMeaning, SetMeaning};
pub use order::Order;
use pairing::HistoryOf;
use value::Value;

/// The models that a file can be checked against.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ModelKind {
    /// `read` and `write`.
    Register,
    /// `read`, `write` and `cas`.
    CasRegister,
    /// `get`, `put` and `append`, on strings.
    Kv,
    /// `add` and `read`, judged as by [`check_set`](crate::check_set).
    Set,
}

/// Says what a file's operations mean, and reads it.
#[derive(Clone, Debug)]
pub struct Reader {
    kind: ModelKind,
    initial: Value,
    strict_nil: bool,
    independent: bool,
    order: Option<Order>,
}

/// A history that was read, together with its model.
#[derive(Debug)]
pub struct FileHistory(Contents);

impl ModelKind {
    /// Each model, with its name and its operations.
    pub const ALL: [(Self, &str, &str); 4] = [
        (Self::Register, "register", "read and write"),
        (Self::CasRegister, "cas-register", "read, write and cas"),
        (Self::Kv, "kv", "get, put and append, on strings"),
        (Self::Set, "set", "add, and a final read"),
    ];
}

impl FromStr for ModelKind {
    type Err = String;

    /// Reads a name as `simdrill check --model` takes it, in any letter case.
    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::ALL
            .iter()
            .find(|(_, name, _)| name.eq_ignore_ascii_case(text.trim()));
        found.map(|&(kind, ..)| kind).ok_or_else(|| {
            let names = Self::ALL.map(|(_, name, _)| name).join("`, `");
            format!("unknown model `{}`; choose from `{names}`", shown(text))
        })
    }
}

impl Reader {
    /// Registers start as `nil`, and the keys of a key-value store as the empty string.
    pub fn new(kind: ModelKind) -> Self {
        Self {
            kind,
            initial: Value::Nil,
            strict_nil: false,
            independent: false,
            order: None,
        }
    }

    /// Sets the value that every key starts with.
    ///
    /// For a register it is written in EDN, such as `nil`, `0` or `"text"`. For a key-value store
    /// it is the text itself, with or without quotes.
    ///
    /// # Errors
    ///
    /// If `text` is not one such value.
    pub fn initial(self, text: &str) -> Result<Self, ReadError> {
        let initial = match text.trim() {
            "" | "nil" | "null" => Value::Nil,
            _ if self.kind == ModelKind::Set => {
                return Err(ReadError::new(1, "a set always starts empty"));
            }
            word if self.kind == ModelKind::Kv && !word.starts_with('"') => {
                Value::Text(text.into())
            }
            _ => edn::whole_value(text).map_err(|cause| ReadError::new(1, cause))?,
        };
        Ok(Self { initial, ..self })
    }

    /// Makes a register's read of `nil` mean that it held `nil`. That is always so in JSON; in
    /// Jepsen's formats, such a read otherwise matches any state.
    #[must_use]
    pub fn strict_nil(self, strict_nil: bool) -> Self {
        Self { strict_nil, ..self }
    }

    /// Takes every value to be a `[key value]` pair, as `jepsen.independent` writes them.
    #[must_use]
    pub fn independent(self, independent: bool) -> Self {
        Self {
            independent,
            ..self
        }
    }

    /// Says what orders a JSON history. With `None`, the default, it is position, and a file whose
    /// times run backwards is refused.
    #[must_use]
    pub fn order(self, order: Option<Order>) -> Self {
        Self { order, ..self }
    }

    /// Reads a history. Its format is told from how it begins.
    ///
    /// # Errors
    ///
    /// If the text is malformed or cut short, if its events do not pair up, or if it has an
    /// operation that the model lacks.
    pub fn read(&self, text: &str) -> Result<FileHistory, ReadError> {
        let text: Cow<'_, str> = if text.contains('\r') {
            text.replace("\r\n", "\n").replace('\r', "\n").into()
        } else {
            text.into()
        };
        let (independent, order) = (self.independent, self.order);
        Ok(FileHistory(match self.kind {
            ModelKind::Set => {
                Contents::Sets(pairing::read(&text, &SetMeaning, independent, order)?)
            }
            ModelKind::Kv => {
                let initial =
                    KvMeaning::text(&self.initial).map_err(|cause| ReadError::new(1, cause))?;
                let history = pairing::read(&text, &KvMeaning, independent, order)?;
                Contents::Kv(Kv::starting_with(initial), history)
            }
            ModelKind::Register | ModelKind::CasRegister => {
                let has_cas = self.kind == ModelKind::CasRegister;
                let history =
                    pairing::read(&text, &RegisterMeaning { has_cas }, independent, order)?;
                let strict_nil = self.strict_nil || records::is_json(&text);
                let model = KeyedRegisters::new(self.initial.clone(), strict_nil, &history);
                Contents::Registers(model, history)
            }
        }))
    }
}

impl FileHistory {
    /// Checks it against its model.
    pub fn check(&self, budget: Budget) -> Verdict {
        match &self.0 {
            Contents::Registers(model, history) => model.check(history, budget),
            Contents::Kv(model, history) => check_observed(model, history, budget),
            Contents::Sets(history) => set::check_sets(history, split),
        }
    }

    /// Every operation as plain data, in the order of invocation.
    pub fn describe(&self) -> Vec<Operation> {
        match &self.0 {
            Contents::Registers(model, history) => history.describe(model),
            Contents::Kv(model, history) => history.describe(model),
            Contents::Sets(history) => (history.records.iter())
                .map(|record| set::describe(record, split))
                .collect(),
        }
    }

    /// The number of operations that were invoked.
    pub fn operations(&self) -> usize {
        match &self.0 {
            Contents::Registers(_, history) => history.len(),
            Contents::Kv(_, history) => history.len(),
            Contents::Sets(history) => history.len(),
        }
    }

    /// Which replies a pass leaves unjudged, as a sentence.
    pub fn caveat(&self) -> Option<String> {
        let (count, what) = match &self.0 {
            Contents::Registers(model, history) => (
                model.nil_reads(history),
                "of nil matched any state; see --strict-nil",
            ),
            Contents::Kv(..) => return None,
            Contents::Sets(history) => {
                let reads = (history.records.iter())
                    .filter(|record| record.input.1 == SetInput::Read && record.output().is_some());
                let keys: Vec<_> = reads.map(|record| &record.input.0).collect();
                (
                    keys.len() - BTreeSet::from_iter(keys).len(),
                    "before the final one went unjudged",
                )
            }
        };
        (count > 0).then(|| format!("{} {what}", counted(count as u64, "read")))
    }
}

#[derive(Debug)]
enum Contents {
    Registers(KeyedRegisters, HistoryOf<RegisterMeaning>),
    Kv(Kv, HistoryOf<KvMeaning>),
    Sets(HistoryOf<SetMeaning>),
}

fn split((key, input): &(String, SetInput<Value>)) -> (&str, &SetInput<Value>) {
    (key, input)
}
