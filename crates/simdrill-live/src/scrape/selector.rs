//! Series selectors, as in PromQL: `name{label="value", other=~"5.."}`.
//!
//! Invariant: a variable stands only inside a label's value, and is put in after the selector has been
//! parsed. It displays as it was written.

use regex_lite::Regex;
use simdrill_drills::internal::Variables;
use std::{collections::BTreeMap, fmt, str::FromStr, sync::LazyLock};

const TEXT_BYTES_MAX: usize = 1024;

/// gRPC's status names, as Go spells them and as the other languages do.
pub(super) const GRPC_CODES: [[&str; 2]; 17] = [
    ["OK", "OK"],
    ["Canceled", "CANCELLED"],
    ["Unknown", "UNKNOWN"],
    ["InvalidArgument", "INVALID_ARGUMENT"],
    ["DeadlineExceeded", "DEADLINE_EXCEEDED"],
    ["NotFound", "NOT_FOUND"],
    ["AlreadyExists", "ALREADY_EXISTS"],
    ["PermissionDenied", "PERMISSION_DENIED"],
    ["ResourceExhausted", "RESOURCE_EXHAUSTED"],
    ["FailedPrecondition", "FAILED_PRECONDITION"],
    ["Aborted", "ABORTED"],
    ["OutOfRange", "OUT_OF_RANGE"],
    ["Unimplemented", "UNIMPLEMENTED"],
    ["Internal", "INTERNAL"],
    ["Unavailable", "UNAVAILABLE"],
    ["DataLoss", "DATA_LOSS"],
    ["Unauthenticated", "UNAUTHENTICATED"],
];

pub(super) type Labels = BTreeMap<String, String>;

#[derive(Debug, Clone)]
pub(super) struct Selector {
    pub(super) name: String,
    pub(super) matchers: Vec<Matcher>,
}

#[derive(Debug, Clone)]
pub(super) struct Matcher {
    label: String,
    pattern: Pattern,
    pub(super) negated: bool,
    /// Its value as the file has it, if that has a variable.
    written: Option<String>,
}

#[derive(Debug, Clone)]
enum Pattern {
    Exact(String),
    Prefix(String),
    /// Its text, and the same anchored.
    Regex(String, Regex),
}

static SELECTOR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)^([a-zA-Z_:][\w:]*)\s*(?:\{(.*)\})?$").unwrap());
static MATCHER: LazyLock<Regex> = LazyLock::new(|| {
    let value = r#"("(?:[^"\\]|\\.)*"|'[^'\\]*'|`[^`]*`)"#;
    Regex::new(&format!(
        r"^([a-zA-Z_]\w*)\s*(=~|!~|!=|=)\s*{value}\s*(?:,\s*|$)"
    ))
    .unwrap()
});

impl Selector {
    pub(super) fn named(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            matchers: Vec::new(),
        }
    }

    pub(super) fn with(self, label: &str, value: &str) -> Self {
        self.and(label, Pattern::Exact(value.to_owned()), false)
    }

    pub(super) fn without(self, label: &str, value: &str) -> Self {
        self.and(label, Pattern::Exact(value.to_owned()), true)
    }

    pub(super) fn starting(self, label: &str, prefix: &str) -> Self {
        self.and(label, Pattern::Prefix(prefix.to_owned()), false)
    }

    /// The same matchers on one part of a histogram, such as `_bucket`.
    pub(super) fn part(&self, suffix: &str) -> Self {
        Self {
            name: format!("{}{suffix}", self.name),
            matchers: self.matchers.clone(),
        }
    }

    /// The histogram itself, even if the file named its buckets.
    pub(super) fn histogram(mut self) -> Self {
        self.name
            .truncate(self.name.trim_end_matches("_bucket").len());
        self
    }

    /// The gauge in which some client libraries say when this counter was created.
    pub(super) fn created(&self) -> String {
        let family = ["_total", "_count", "_bucket"]
            .iter()
            .find_map(|part| self.name.strip_suffix(part));
        format!("{}_created", family.unwrap_or(&self.name))
    }

    /// Seconds are the convention; a name that says otherwise is believed. Envoy's timers
    /// are in milliseconds, and do not say so.
    pub(super) fn milliseconds_per_unit(&self) -> f64 {
        match self.name.rsplit('_').next() {
            Some("time") if self.name.starts_with("envoy_") => 1.0,
            Some("milliseconds" | "millis" | "ms") => 1.0,
            Some("microseconds" | "micros" | "us") => 1e-3,
            Some("nanoseconds" | "nanos" | "ns") => 1e-6,
            _ => 1e3,
        }
    }

    /// PromQL for all series of these metrics that pass each test which all of `selectors` make.
    pub(super) fn query<'a>(names: impl Iterator<Item = &'a str>, selectors: &[Self]) -> String {
        let tests = |selector: &Self| {
            // Prometheus knows only one spelling of a gRPC code.
            let plain = selector
                .matchers
                .iter()
                .filter(|matcher| !matcher.is_code());
            Vec::from_iter(plain.map(|matcher| matcher.text(None)))
        };
        let shared = selectors.iter().map(tests).reduce(|mut shared, next| {
            shared.retain(|test| next.contains(test));
            shared
        });
        let names = format!("__name__=~\"{}\"", Vec::from_iter(names).join("|"));
        format!(
            "{{{}}}",
            [vec![names], shared.unwrap_or_default()].concat().join(",")
        )
    }

    pub(super) fn labels(&self) -> impl Iterator<Item = &str> {
        self.matchers.iter().map(|matcher| matcher.label.as_str())
    }

    pub(super) fn matches(&self, labels: &Labels) -> bool {
        (self.matchers.iter()).all(|matcher| matcher.accepts(matcher.value_in(labels)))
    }

    fn and(mut self, label: &str, pattern: Pattern, negated: bool) -> Self {
        self.matchers.push(Matcher {
            label: label.to_owned(),
            pattern,
            negated,
            written: None,
        });
        self
    }
}

impl Matcher {
    /// As PromQL, whose strings take all of JSON's escapes.
    fn text(&self, shown: Option<&str>) -> String {
        let (operators, value) = match &self.pattern {
            Pattern::Exact(exact) => (["=", "!="], exact.clone()),
            Pattern::Prefix(prefix) => (["=~", "!~"], regex_lite::escape(prefix) + ".*"),
            Pattern::Regex(text, _) => (["=~", "!~"], text.clone()),
        };
        let value = serde_json::Value::from(shown.unwrap_or(&value));
        format!(
            "{}{}{value}",
            self.label,
            operators[usize::from(self.negated)]
        )
    }

    /// As in Prometheus, a label that a series lacks has the empty value.
    pub(super) fn value_in<'a>(&self, labels: &'a Labels) -> &'a str {
        labels.get(&self.label).map_or("", String::as_str)
    }

    pub(super) fn is_code(&self) -> bool {
        self.label.ends_with("code") || self.label.ends_with("status")
    }

    /// A page that has only `OK` so far does not show how it will spell a failure, so a label for
    /// a code or a status takes a gRPC code in either spelling.
    pub(super) fn accepts(&self, value: &str) -> bool {
        let spellings = self
            .is_code()
            .then(|| GRPC_CODES.iter().find(|code| code.contains(&value)));
        let found = match spellings.flatten() {
            Some(spellings) => spellings.iter().any(|value| self.pattern.finds(value)),
            None => self.pattern.finds(value),
        };
        found != self.negated
    }
}

impl Pattern {
    fn finds(&self, value: &str) -> bool {
        match self {
            Self::Exact(exact) => value == exact,
            Self::Prefix(prefix) => value.starts_with(prefix),
            Self::Regex(_, regex) => regex.is_match(value),
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let matchers =
            (self.matchers.iter()).map(|matcher| matcher.text(matcher.written.as_deref()));
        match Vec::from_iter(matchers).join(",").as_str() {
            "" => formatter.write_str(&self.name),
            matchers => write!(formatter, "{}{{{matchers}}}", self.name),
        }
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text, &Variables::default())
    }
}

impl Selector {
    pub(super) fn parse(text: &str, variables: &Variables) -> Result<Self, String> {
        if text.len() > TEXT_BYTES_MAX {
            return Err(format!("must have at most {TEXT_BYTES_MAX} bytes"));
        }
        let whole = SELECTOR.captures(text.trim()).ok_or(
            r#"must be a metric's name and optional labels, such as http_requests_total{status=~"5.."}; functions are not read, and a variable stands only in a label's value"#,
        )?;
        let mut selector = Self::named(&whole[1]);
        let mut rest = whole.get(2).map_or("", |inside| inside.as_str().trim());
        while !rest.is_empty() {
            let matcher = MATCHER.captures(rest).ok_or_else(|| {
                format!(r#"has `{rest}` where label="value" belongs; the operators are =, !=, =~ and !~"#)
            })?;
            let (operator, written) = (&matcher[2], unquote(&matcher[3])?);
            let pattern = if operator.ends_with('~') {
                let value = variables.fill_escaped(&written, regex_lite::escape)?;
                // Prometheus anchors a pattern at both ends, and lets a dot match a line end.
                // The pattern is first read alone, or `a)|(b` would slip out of the anchors.
                let regex = Regex::new(&value).and_then(|_| Regex::new(&format!("^(?s:{value})$")));
                let regex =
                    regex.map_err(|error| format!("has a bad pattern `{written}`: {error}"))?;
                Pattern::Regex(value, regex)
            } else {
                Pattern::Exact(variables.fill(&written)?)
            };
            selector.matchers.push(Matcher {
                label: matcher[1].to_owned(),
                pattern,
                negated: operator.starts_with('!'),
                written: written.contains("${").then_some(written),
            });
            rest = &rest[matcher[0].len()..];
        }
        Ok(selector)
    }
}

fn unquote(quoted: &str) -> Result<String, String> {
    if !quoted.starts_with('"') {
        return Ok(quoted[1..quoted.len() - 1].to_owned());
    }
    serde_json::from_str(quoted)
        .map_err(|_| format!("has a bad escape in {quoted}; write a backslash twice"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matchers_mean_what_they_mean_in_prometheus() {
        let labels = [("status", "503"), ("uri", "/a/{id},\"é\"")];
        let labels = labels
            .map(|(label, value)| (label.to_owned(), value.to_owned()))
            .into();
        for (text, expected) in [
            ("m", true),
            (" m { } ", true),
            (r#"m{status=~"5.."}"#, true),
            (r#"m{status=~"5"}"#, false),
            (r#"m{status=~"50|404"}"#, false),
            (r#"m{status!~"5\\d+"}"#, false),
            (r"m{ status =~ `\d+` , absent='', }", true),
            (r#"m{status!="200",uri="/a/{id},\"é\""}"#, true),
            (r#"m{status="503",uri="/a"}"#, false),
        ] {
            assert_eq!(
                text.parse::<Selector>().unwrap().matches(&labels),
                expected,
                "{text}"
            );
        }
    }

    #[test]
    fn a_variable_stays_text_in_a_query_and_is_never_displayed() {
        let mut variables = Variables::default();
        variables.set("JOB", r#"a"} or up{b=~".*"#);
        let parse = |text| Selector::parse(text, &variables);
        let written = r#"m{job="${JOB}",pod=~"${JOB}-.+",status="503"}"#;
        let selectors =
            [written, r#"n{pod=~"${JOB}-.+",job="${JOB}"}"#].map(|text| parse(text).unwrap());
        assert_eq!(selectors[0].to_string(), written);
        assert_eq!(
            Selector::query(["m", "n"].into_iter(), &selectors),
            r#"{__name__=~"m|n",job="a\"} or up{b=~\".*",pod=~"a\"\\} or up\\{b=\\~\"\\.\\*-.+"}"#
        );
        for outside in ["${JOB}", "m{${JOB}}", "m{job=${JOB}}"] {
            assert!(!parse(outside).unwrap_err().contains("or up"));
        }
    }

    #[test]
    fn a_grpc_code_matches_in_either_spelling() {
        let labels = [("grpc_code".to_owned(), "DEADLINE_EXCEEDED".to_owned())].into();
        let matches = |text: &str| text.parse::<Selector>().unwrap().matches(&labels);
        assert!(matches(r#"m{grpc_code=~"Canceled|DeadlineExceeded"}"#));
        assert!(!matches(r#"m{grpc_code!="DeadlineExceeded"}"#));
        assert!(!matches(r#"m{grpc_code="Canceled"}"#));
    }

    #[test]
    fn what_is_not_a_selector_is_refused() {
        for text in [
            "",
            "rate(m[1m])",
            "m{a=5}",
            r#"m{a="b" c="d"}"#,
            r#"m{a=~"("}"#,
            r#"m{a=~"5)|(0"}"#,
            &"m".repeat(1025),
            r#"m{a=~"\d"}"#,
            "m{",
            r#"m{a="b"} + n{c="d"}"#,
        ] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }
}
