//! The data behind a drill's report, which `web/drill.js` reads. Its wording is the record's own.

use serde_json::{Value, json};
use simdrill::Page;
use simdrill_drills::internal::{Finding, Record};

/// The report of a drill. A `rehearsal`'s verdicts and curves are drawn beside the record's.
pub(crate) fn drill(record: &Record, rehearsal: Option<&Record>) -> Page {
    let script = concat!(
        include_str!("web/drill-charts.js"),
        include_str!("web/drill.js")
    );
    let data = json!({ "drill": worded(record), "rehearsal": rehearsal.map(worded) });
    Page::new().with_view(include_str!("web/drill.css"), script, &data)
}

fn worded(record: &Record) -> Value {
    json!({
        "record": record,
        "summary": record.summary(),
        "exit": record.exit_code(),
        "facts": record.facts(),
        "evidence": Vec::from_iter(record.hypotheses.iter().map(Finding::evidence)),
        "guards": Vec::from_iter(record.guards.iter().map(ToString::to_string)),
        "missing": record.review_missing(),
    })
}
