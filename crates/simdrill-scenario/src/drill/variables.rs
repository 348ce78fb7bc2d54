//! What a drill file takes from outside, and what of it a record may hold.
//!
//! Invariant: a value from the environment may be a secret, so it fills only the keys that say
//! where the service is and what to send it. The live runner fills those, and records them as they
//! were written. Any other key is part of the plan, which the record shows, and takes only `--set`.

use std::collections::BTreeSet;
use std::ops::Range;

use serde::de::IgnoredAny;
use simdrill_drills::internal::{HIDDEN, Piece, Variables, shown_url};
use toml::de::DeValue;

use super::tables::DrillTables;
use crate::file::{FileError, Problem, Source, Text, without_comments};

/// The keys that take a number, which a variable can stand for only in quotes.
const NUMBERS: [&str; 10] = [
    "attempts",
    "calls",
    "count",
    "instance",
    "min_samples",
    "p99_within",
    "queue",
    "rate",
    "reply_bytes",
    "workers",
];

pub(super) struct Filled {
    pub(super) tables: DrillTables,
    /// For the keys that the live runner fills. One that is not set matters only to it.
    pub(super) live: Variables,
    /// The names and values in `inherit`, and of the variables that fill `env`.
    pub(super) given_to_programs: Vec<(String, String)>,
    pub(super) text_for_record: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// Words for people, a program's files and its patterns, where `${` has other meanings.
    Prose,
    Plan,
    Url,
    Selector,
    Secret,
}

pub(super) fn read(
    source: &Source,
    set: &Variables,
    environment: &dyn Fn(&str) -> Option<String>,
) -> Result<Filled, FileError> {
    let mut masks = Vec::new();
    let IgnoredAny = source.read_after(|text| {
        masks.extend(mask(text.keys, text.written).map(|mask| (text.span, mask)));
        Ok(())
    })?;
    let (mut live, mut used) = (Variables::default(), BTreeSet::new());
    let mut given_to_programs = Vec::new();
    let tables = source.read_after(|text| {
        refuse_in_place_of_table(text.keys)?;
        let role = Role::of(text.keys);
        // The live runner reports a malformed variable in its own keys, and quotes no line.
        let pieces = Variables::pieces(text.written).unwrap_or_default();
        for piece in pieces.iter().filter(|_| role != Role::Prose) {
            let &Piece::Name(name) = piece else { continue };
            used.insert(name.to_owned());
            // CI systems give an empty value for a secret that they do not have.
            let found = || environment(name).filter(|value| !value.is_empty());
            match (role, set.get(name)) {
                (Role::Plan, Some(_)) => {}
                (Role::Plan, None) => return Err(not_set(name, found().is_some())),
                (_, Some(value)) => live.set(name, value),
                (_, None) => found().iter().for_each(|value| live.set(name, value)),
            }
        }
        let mut give = |name: &str, value: Option<String>| {
            given_to_programs.extend(value.map(|value| (name.to_owned(), value)));
        };
        match text.keys {
            ["program", "env", _] => {
                for piece in &pieces {
                    let &Piece::Name(name) = piece else { continue };
                    give(name, set.get(name).map(str::to_owned));
                }
            }
            ["program", "inherit"] => {
                if let Ok(name) = set.fill(text.written) {
                    give(&name, environment(&name));
                }
            }
            _ => {}
        }
        match role {
            Role::Plan => fill(text, &pieces, set),
            _ => Ok(()),
        }
    })?;
    if let Some((name, _)) = set.iter().find(|(name, _)| !used.contains(*name)) {
        return Err(source.error(Problem::unknown("variable for --set", name, &used)));
    }
    Ok(Filled {
        tables,
        live,
        given_to_programs,
        text_for_record: without_comments(&masked(source.text(), masks)),
    })
}

impl Role {
    fn of(keys: &[&str]) -> Self {
        match keys {
            ["description"] | ["rollback", "action"] => Self::Prose,
            ["program", "files" | "roles" | "fail_on", ..] => Self::Prose,
            ["live", "webhook"] | ["traffic", "headers" | "body", ..] => Self::Secret,
            ["live", "admin"]
            | ["live", "prometheus", "url"]
            | ["live", "service", _, "metrics" | "health"]
            | ["traffic", "request"] => Self::Url,
            [
                "live",
                "service",
                _,
                "healthy" | "tenant_label" | "latency_unit",
            ] => Self::Plan,
            ["live", "service", ..] => Self::Selector,
            _ => Self::Plan,
        }
    }
}

/// The reader's own message would quote the text, which here is likely a URL or a header.
fn refuse_in_place_of_table(keys: &[&str]) -> Result<(), Problem> {
    let cause = match keys {
        ["traffic", "headers"] => r#"`headers` is a table, such as { accept = "text/html" }"#,
        ["live", "prometheus"] => r#"`prometheus` is a table, such as { url = "https://HOST" }"#,
        ["traffic" | "live"] | ["live", "service"] | ["live", "service", _] => {
            "expected a table, found text"
        }
        _ => return Ok(()),
    };
    Err(Problem::new(cause))
}

fn not_set(name: &str, is_in_environment: bool) -> Problem {
    let cause = match is_in_environment {
        true => format!(
            "the record shows this key, so it does not take {name} from the environment, which holds secrets"
        ),
        false => format!("the variable {name} is not set"),
    };
    Problem::new(cause).help(format!("pass --set {name}=VALUE"))
}

fn fill<'i>(text: Text<'_, 'i>, pieces: &[Piece<'_>], set: &'i Variables) -> Result<(), Problem> {
    let filled = set.fill(text.written);
    let filled = filled.map_err(|why| Problem::new(format!("this text {why}")))?;
    let number = match (pieces, text.keys.last()) {
        ([Piece::Name(name)], Some(key)) if NUMBERS.contains(key) => set.get(name),
        _ => None,
    };
    let number = number.and_then(|number| DeValue::parse(number.trim()).ok());
    *text.value = (number.map(toml::Spanned::into_inner))
        .filter(|number| number.is_integer() || number.is_float())
        .unwrap_or(DeValue::String(filled.into()));
    Ok(())
}

/// What the record has in place of `written`, if that may hold a secret.
fn mask(keys: &[&str], written: &str) -> Option<String> {
    let is_variables_name = Variables::is_name(written) && written == written.to_uppercase();
    match Role::of(keys) {
        // Someone may put the token itself there.
        _ if keys.ends_with(&["token_env"]) && !is_variables_name => Some(HIDDEN.to_owned()),
        // Programs often get their passwords in these.
        _ if matches!(keys, ["program", "env" | "files", ..]) => Some(HIDDEN.to_owned()),
        Role::Secret => {
            let is_variable = matches!(Variables::pieces(written).as_deref(), Ok([Piece::Name(_)]));
            (!is_variable).then(|| HIDDEN.to_owned())
        }
        Role::Url => Some(shown_url(written)).filter(|shown| shown != written),
        Role::Prose | Role::Plan | Role::Selector => None,
    }
}

/// Lines stay where they were, since a record's advice names them.
fn masked(text: &str, mut masks: Vec<(Range<usize>, String)>) -> String {
    masks.sort_by_key(|(span, _)| span.start);
    let (mut masked, mut done) = (String::new(), 0);
    for (span, mask) in masks {
        masked += &text[done..span.start];
        masked += &serde_json::Value::from(mask).to_string();
        masked.extend(text[span.clone()].matches('\n'));
        done = span.end;
    }
    masked + &text[done..]
}
