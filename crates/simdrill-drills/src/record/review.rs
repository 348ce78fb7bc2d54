//! The review that closes a drill. It changes nothing else in a record.
//!
//! Invariant: a confirmation is of the outcome and the actions as they stood. It lapses when
//! either changes.

use std::time::{Duration, SystemTime};

use serde_json::json;
use xxhash_rust::xxh3::xxh3_64;

use super::data::{Action, Finding, Record, Status, Verdict};
use crate::format;

/// A date is past once it has ended in the last time zone, which is 12 hours behind UTC.
const DATE_LASTS: Duration = Duration::from_secs(36 * 3600);

/// Why a review cannot take an addition.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReviewError {
    /// A name or a text is blank.
    #[error("the {0} is empty")]
    Empty(&'static str),
    /// The due date is not a date.
    #[error("`{0}` is not a date; write it as YYYY-MM-DD")]
    Date(String),
    /// The due date is over.
    #[error("the due date {0} is in the past")]
    Past(String),
    /// A name is one that the starter file or the help shows in place of a person's.
    #[error("`{0}` is a placeholder; give a person's name")]
    Placeholder(String),
    /// The action names a hypothesis that the drill did not have.
    #[error("the record has no hypothesis `{id}`{hint}")]
    UnknownHypothesis {
        /// The name given.
        id: String,
        /// The nearest known name, as a clause.
        hint: String,
    },
    /// Nothing was injected.
    #[error("this drill never ran, so there is nothing to review")]
    NeverRan,
}

impl Action {
    /// An action that lists no hypothesis, so that [`Record::add_action`] chooses them.
    pub fn new(text: impl Into<String>, owner: impl Into<String>, due: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            owner: owner.into(),
            due: due.into(),
            hypotheses: Vec::new(),
            rollback: false,
        }
    }

    /// What it answers, in words; empty if nothing in particular.
    pub fn answers(&self) -> String {
        let ids = self.hypotheses.iter().map(String::as_str);
        let all: Vec<&str> = ids.chain(self.rollback.then_some("the rollback")).collect();
        all.join(", ")
    }

    fn is_unassigned(&self) -> bool {
        self.hypotheses.is_empty() && !self.rollback
    }
}

impl Record {
    /// Adds a person's confirmation. Confirming twice changes nothing.
    pub fn confirm(&mut self, name: &str) -> Result<(), ReviewError> {
        self.check_person("name", name)?;
        self.settle_review();
        let key = format::person_key(name);
        let is_same = |known: &String| format::person_key(known) == key;
        self.review.lapsed.retain(|known| !is_same(known));
        if !self.review.confirmed_by.iter().any(is_same) {
            self.review.confirmed_by.push(name.trim().to_owned());
        }
        self.review.confirmed_digest = Some(self.review_digest());
        self.settle_review();
        Ok(())
    }

    /// Adds an action at the time `now`, which lapses every confirmation. If it says nothing of what
    /// it answers, that is what its text names, or else the first thing that still needs an action.
    pub fn add_action(&mut self, mut action: Action, now: SystemTime) -> Result<(), ReviewError> {
        self.check_person("owner", &action.owner)?;
        if action.text.trim().is_empty() {
            return Err(ReviewError::Empty("action"));
        }
        action.due = action.due.trim().to_owned();
        match humantime::parse_rfc3339(&format!("{}T00:00:00Z", action.due)) {
            Ok(day) if action.due.len() == 10 && day + DATE_LASTS > now => {}
            Ok(_) if action.due.len() == 10 => return Err(ReviewError::Past(action.due)),
            _ => return Err(ReviewError::Date(action.due)),
        }
        let ids = || self.hypotheses.iter().map(|finding| finding.id.as_str());
        if let Some(id) = action
            .hypotheses
            .iter()
            .find(|&id| !ids().any(|known| known == id))
        {
            return Err(ReviewError::UnknownHypothesis {
                id: id.clone(),
                hint: format::nearest(id, ids()),
            });
        }
        if action.is_unassigned() {
            action.hypotheses = ids()
                .filter(|id| mentions(&action.text, id))
                .map(str::to_owned)
                .collect();
            action.rollback =
                self.is_rollback_unanswered() && mentions(&action.text.to_lowercase(), "rollback");
        }
        if action.is_unassigned() {
            match self.unanswered().next() {
                Some(finding) => action.hypotheses.push(finding.id.clone()),
                None => action.rollback = self.is_rollback_unanswered(),
            }
        }
        self.review.actions.push(action);
        self.lapse_confirmations();
        self.settle_review();
        Ok(())
    }

    /// What the review still needs, in words. It is complete when this is empty.
    pub fn review_missing(&self) -> Vec<String> {
        let mut people: Vec<String> = self
            .review
            .confirmed_by
            .iter()
            .filter(|name| !format::is_placeholder(name))
            .map(|name| format::person_key(name))
            .filter(|key| !key.is_empty())
            .collect();
        people.sort();
        people.dedup();
        let people = match people.len() {
            0 => Some("confirmation by two different people".to_owned()),
            1 => Some("confirmation by a second person".to_owned()),
            _ => None,
        };
        let actions = self
            .unanswered()
            .map(|finding| format!("an action for {} ({})", finding.id, finding.verdict));
        let rollback = (self.is_rollback_unanswered())
            .then(|| format!("an action for the rollback ({})", self.status));
        actions.chain(rollback).chain(people).collect()
    }

    /// Brings the review's state into line with the record, which anyone can edit.
    pub(super) fn settle_review(&mut self) {
        let confirmed = self.review.confirmed_digest.as_ref();
        if confirmed.is_some_and(|digest| *digest != self.review_digest()) {
            self.lapse_confirmations();
        }
        self.review.complete = self.review_missing().is_empty();
    }

    fn lapse_confirmations(&mut self) {
        self.review.lapsed.append(&mut self.review.confirmed_by);
        self.review.confirmed_digest = None;
    }

    /// The parts are named one by one, so that a key which a later release adds lapses nothing.
    fn review_digest(&self) -> String {
        let (header, rollback) = (&self.header, &self.rollback);
        let findings = (self.hypotheses.iter())
            .map(|it| json!([it.id, it.claim, it.verdict, it.value, it.interval, it.note]));
        let actions = (self.review.actions.iter())
            .map(|it| json!([it.text, it.owner, it.due, it.hypotheses, it.rollback]));
        let confirmed = json!([
            [
                header.id,
                header.seed,
                header.operator,
                header.observer,
                header.injection
            ],
            [
                header.mode,
                header.start,
                self.status,
                self.stop_reason,
                self.affected,
                self.errors
            ],
            [rollback.recovered_s, rollback.failure, rollback.unproven],
            Vec::from_iter(findings),
            Vec::from_iter(actions),
        ]);
        format!("{:016x}", xxh3_64(confirmed.to_string().as_bytes()))
    }

    fn unanswered(&self) -> impl Iterator<Item = &Finding> {
        self.hypotheses.iter().filter(|finding| {
            finding.verdict != Verdict::Holds
                && !self
                    .review
                    .actions
                    .iter()
                    .any(|action| action.hypotheses.contains(&finding.id))
        })
    }

    /// An action that answers no hypothesis can only be about the rollback, if that is open.
    fn is_rollback_unanswered(&self) -> bool {
        use Status::{Incident, Interrupted, RollbackFailed, Unproven};
        let answers = |action: &Action| action.rollback || action.hypotheses.is_empty();
        matches!(
            self.status,
            RollbackFailed | Incident | Interrupted | Unproven
        ) && !self.review.actions.iter().any(answers)
    }

    fn check_person(&self, role: &'static str, name: &str) -> Result<(), ReviewError> {
        match self.status {
            Status::Refused | Status::Ready => Err(ReviewError::NeverRan),
            _ if name.trim().is_empty() => Err(ReviewError::Empty(role)),
            _ if format::is_placeholder(name) => Err(ReviewError::Placeholder(name.to_owned())),
            _ => Ok(()),
        }
    }
}

/// Whether `id` stands in `text` as a whole word, so that `H1` is not found in `H10`.
fn mentions(text: &str, id: &str) -> bool {
    let joins = |letter: char| letter.is_ascii_alphanumeric() || letter == '-' || letter == '_';
    text.match_indices(id).any(|(start, _)| {
        !text[..start].ends_with(joins) && !text[start + id.len()..].starts_with(joins)
    })
}
