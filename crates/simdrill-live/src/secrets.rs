//! Keeps a drill's secrets out of text that other programs wrote, such as a reply that echoes one.
//!
//! The runner's own text needs none of this: it shows URLs and selectors as they were written.

use crate::client::Reply;
use crate::token::Token;
use simdrill_drills::internal::Variables;
use simdrill_support::CUT_MARK;
use std::{cmp::Reverse, fmt};

const QUOTE_CHARS_MAX: usize = 200;
/// A shorter value is no secret, and is part of too many words and numbers.
const VALUE_BYTES_MIN: usize = 4;

/// Each secret and what stands for it, the longest first.
#[derive(Clone, Default)]
pub(crate) struct Secrets(Vec<(String, String)>);

impl Secrets {
    pub(crate) fn new<'a>(variables: &Variables, tokens: impl Iterator<Item = &'a Token>) -> Self {
        let mut secrets =
            Vec::from_iter(tokens.map(|token| (token.secret().to_owned(), "[token]".to_owned())));
        for (name, value) in variables.iter() {
            let uri = value.parse::<http::Uri>().ok();
            // An error of TLS names only a URL's host, and an echo of a query has escapes.
            let host = uri.as_ref().and_then(http::Uri::host).unwrap_or_default();
            let escaped = serde_json::Value::from(value).to_string();
            let forms = [value.trim(), host, escaped.trim_matches('"')].into_iter();
            let forms = forms.filter(|form| form.len() >= VALUE_BYTES_MIN);
            secrets.extend(forms.map(|form| (form.to_owned(), format!("${{{name}}}"))));
        }
        secrets.sort_by_key(|(secret, _)| Reverse(secret.len()));
        Self(secrets)
    }

    /// Hides these values too, each behind its name.
    #[cfg(feature = "rehearsal")]
    pub(crate) fn and<'a>(mut self, values: impl Iterator<Item = &'a (String, String)>) -> Self {
        for (name, value) in values {
            // A program's last lines may hold only some lines of a key, and their tabs are spaces.
            let parts = value.split(['\n', '\t']).map(str::trim);
            let parts = parts.filter(|part| part.len() >= VALUE_BYTES_MIN);
            (self.0).extend(parts.map(|part| (part.to_owned(), format!("${{{name}}}"))));
        }
        self.0.sort_by_key(|(secret, _)| Reverse(secret.len()));
        self
    }

    pub(crate) fn redact(&self, text: &str) -> String {
        // Cuts come first, since the start of one secret may hold the whole of another.
        let pieces = text.split_inclusive(CUT_MARK);
        let text = String::from_iter(pieces.map(|piece| self.redact_cut(piece)));
        let text = (self.0.iter()).fold(text, |text, (secret, name)| text.replace(secret, name));
        text.trim().replace(simdrill_support::is_unprintable, " ")
    }

    /// A line that was cut short may end with a secret, or with its start.
    fn redact_cut(&self, piece: &str) -> String {
        let Some(kept) = piece.strip_suffix(CUT_MARK) else {
            return piece.to_owned();
        };
        let starts = self.0.iter().flat_map(|(secret, name)| {
            let lengths = VALUE_BYTES_MIN..=secret.len().min(kept.len());
            lengths
                .filter_map(move |length| Some((kept.strip_suffix(secret.get(..length)?)?, name)))
        });
        match starts.min_by_key(|(before, _)| before.len()) {
            Some((before, name)) => format!("{before}{name}{CUT_MARK}"),
            None => piece.to_owned(),
        }
    }

    /// A reply, made short and safe to print.
    pub(crate) fn quote(&self, reply: &Reply) -> String {
        let text = self.redact(&format!("{} {}", reply.status, reply.body));
        text.chars().take(QUOTE_CHARS_MAX).collect()
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Secrets(..)")
    }
}
