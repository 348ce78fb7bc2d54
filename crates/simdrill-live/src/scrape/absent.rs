//! Whether a selector of failures that matches nothing means "none yet".
//!
//! Client libraries create a labelled series when it first counts something, so a service that has
//! never failed has no series of failures. Neither has one whose selector is mistyped. The page must
//! show which it is, or the series counts as missing.
//!
//! Invariant: a new series on the page never turns "none yet" into "missing". That would blind a
//! guard in the middle of a drill, on a healthy service.

use super::page::Page;
use super::selector::{GRPC_CODES, Matcher, Selector};

/// The classes that prometheus-fastapi-instrumentator and others group statuses into.
const STATUS_CLASSES: [&str; 5] = ["1xx", "2xx", "3xx", "4xx", "5xx"];
const MICROMETER_OUTCOMES: [&str; 5] = [
    "INFORMATIONAL",
    "SUCCESS",
    "REDIRECTION",
    "CLIENT_ERROR",
    "SERVER_ERROR",
];

/// Whether `part`, which matches no series of `page`, would match if one of `requests` failed.
pub(super) fn means_zero(part: &Selector, requests: &Selector, page: &Page) -> bool {
    let is_well_spelled = |matcher: &Matcher| {
        let mut seen = (page.select(requests)).map(|(labels, _)| matcher.value_in(labels));
        seen.any(|value| matcher.negated || matcher.accepts(value) || has_kin(matcher, value))
    };
    part.name == requests.name
        && page.has(requests)
        && page.knows_labels_of(part)
        && part.matchers.iter().all(is_well_spelled)
}

/// Whether `seen` is from a closed set of words, another of which the matcher accepts.
fn has_kin(matcher: &Matcher, seen: &str) -> bool {
    let fits =
        |words: &[&str]| words.contains(&seen) && words.iter().any(|word| matcher.accepts(word));
    let is_http = seen.parse::<http::StatusCode>().is_ok();
    (is_http && (400..600).any(|code| matcher.accepts(&code.to_string())))
        || fits(&STATUS_CLASSES)
        || fits(&MICROMETER_OUTCOMES)
        || (matcher.is_code() && fits(GRPC_CODES.as_flattened()))
}
