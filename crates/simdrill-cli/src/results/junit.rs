//! JUnit XML. A sweep has one test case for its verdict, and one for each cause.
//!
//! A case for each seed would swamp a CI page. A sweep that is inconclusive is an error, never a
//! skip, since CI shows a skip as green.

use std::io;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};
use simdrill_support::one_line;

use super::outcome::Outcome;
use super::sweep::SweepResult;

pub(crate) fn junit(result: &SweepResult) -> Vec<u8> {
    suite(&result.title(), &cases(result))
}

pub(crate) fn suite(title: &str, cases: &[Case]) -> Vec<u8> {
    let mut writer = Writer::new_with_indent(Vec::new(), ' ', 2);
    write(&mut writer, title, cases).expect("writing to memory cannot fail");
    [writer.into_inner(), vec![b'\n']].concat()
}

pub(crate) struct Case {
    pub(crate) name: String,
    /// `failure`, `error` or `skipped`. A case that passed has none.
    pub(crate) element: Option<&'static str>,
    pub(crate) message: String,
    pub(crate) text: String,
    pub(crate) real_ms: u64,
}

fn cases(result: &SweepResult) -> Vec<Case> {
    let summary = result.to_string();
    let whole = Case {
        name: match result.search {
            Some(_) => "search".to_owned(),
            None => format!("seeds {}..{}", result.range.start, result.range.end),
        },
        element: match result.outcome {
            Outcome::Passed => result.is_spare().then_some("skipped"),
            Outcome::Failed => Some("failure"),
            Outcome::Inconclusive => Some("error"),
        },
        message: simdrill_support::headline(&summary).to_owned(),
        text: result
            .first_failure_text()
            .map(|text| text + "\n")
            .unwrap_or_default()
            + &summary,
        real_ms: result.real_ms,
    };
    let causes = result.causes.iter().map(|cause| Case {
        name: one_line(format!("{} {}", cause.kind, cause.site).trim_end()),
        element: Some(if cause.is_inconclusive() {
            "skipped"
        } else {
            "failure"
        }),
        message: cause.headline(result.unit()),
        text: cause
            .message
            .lines()
            .map(|line| one_line(line) + "\n")
            .collect(),
        // The verdict has all the time, since readers add the cases up.
        real_ms: 0,
    });
    [whole].into_iter().chain(causes).collect()
}

fn write(writer: &mut Writer<Vec<u8>>, title: &str, cases: &[Case]) -> io::Result<()> {
    let count = |element| {
        cases
            .iter()
            .filter(|case| case.element == Some(element))
            .count()
    };
    let counts = [
        cases.len(),
        count("failure"),
        count("error"),
        count("skipped"),
    ];
    let counts = counts.map(|count| count.to_string());
    let counts = ["tests", "failures", "errors", "skipped"]
        .into_iter()
        .zip(counts.iter().map(String::as_str));
    let time = seconds(cases.iter().map(|case| case.real_ms).sum());
    writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let suites = writer
        .create_element("testsuites")
        .with_attributes(counts.clone().take(3))
        .with_attribute(("time", &*time));
    suites.write_inner_content(|writer| {
        let suite = writer
            .create_element("testsuite")
            .with_attribute(("name", title));
        let write_cases = |writer: &mut _| {
            cases
                .iter()
                .try_for_each(|case| write_case(writer, case, title))
        };
        suite
            .with_attributes(counts)
            .with_attribute(("time", &*time))
            .write_inner_content(write_cases)
            .map(drop)
    })?;
    Ok(())
}

fn write_case(writer: &mut Writer<Vec<u8>>, case: &Case, suite: &str) -> io::Result<()> {
    let time = seconds(case.real_ms);
    let names = [("classname", suite), ("name", &case.name), ("time", &time)];
    writer
        .create_element("testcase")
        .with_attributes(names)
        .write_inner_content(|writer| {
            let detail = match case.element {
                Some(element) => writer
                    .create_element(element)
                    .with_attribute(("message", &*case.message)),
                None => writer.create_element("system-out"),
            };
            detail
                .write_text_content(BytesText::new(&case.text))
                .map(drop)
        })?;
    Ok(())
}

fn seconds(ms: u64) -> String {
    format!("{}.{:03}", ms / 1_000, ms % 1_000)
}
