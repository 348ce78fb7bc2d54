use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use simdrill_drills::internal::{
    Action, Journal, Machine, Record, RecordError, ReviewError, Setup, Status,
};
use tempfile::tempdir;

use crate::fixture::{drill, fail_injected, hypothesis, run};

/// H1 holds, H2 is refuted and H10 is undecided.
fn mixed() -> Record {
    let claims = [
        ("H1", "errors < 50%"),
        ("H2", "errors < 1%"),
        ("H10", "errors < 2.6%"),
    ];
    let hypotheses = claims.map(|(id, that)| {
        let mut hypothesis = hypothesis("web", None, that);
        hypothesis.id = id.into();
        hypothesis
    });
    run(
        {
            let mut drill = drill();
            drill.hypotheses = hypotheses.into();
            drill
        },
        fail_injected,
    )
}

fn save(directory: &Path, record: &Record) -> PathBuf {
    Journal::create(directory, record)
        .unwrap()
        .finish(record)
        .unwrap()
}

fn now() -> SystemTime {
    humantime::parse_rfc3339("2027-01-10T03:00:00Z").unwrap()
}

fn action(text: &str, due: &str) -> Action {
    Action::new(text, "Ana", due)
}

#[test]
fn a_record_reads_back_from_any_of_its_files_and_a_second_run_leaves_it_alone() {
    let (directory, record) = (tempdir().unwrap(), mixed());
    let first = save(directory.path(), &record);
    fs::write(directory.path().join("sample-2.md"), "my notes").unwrap();
    let second = save(directory.path(), &run(drill(), fail_injected));
    assert_eq!(
        [first.file_name().unwrap(), second.file_name().unwrap()],
        ["sample.json", "sample-3.json"]
    );
    for kind in ["json", "jsonl", "md"] {
        assert_eq!(Record::load(&first.with_extension(kind)).unwrap(), record);
    }
}

#[test]
fn a_journal_cut_at_any_byte_is_readable_up_to_its_last_whole_event() {
    let directory = tempdir().unwrap();
    let mut events = mixed().timeline;
    events.push(
        -29.0,
        simdrill_drills::internal::Phase::Baseline,
        "演练 \"é\"",
    );
    let events = &events.entries()[..3];
    let mut journal = Journal::create(
        directory.path(),
        Machine::new(drill(), Setup::simulated()).record(),
    )
    .unwrap();
    let path = journal.path().to_owned();
    let header_length = fs::read(&path).unwrap().len();
    journal.append(events).unwrap();
    let whole = fs::read(&path).unwrap();
    for length in header_length..=whole.len() {
        fs::write(&path, &whole[..length]).unwrap();
        let record = Record::load(&path.with_extension("json")).unwrap();
        let written = whole[header_length..length]
            .iter()
            .filter(|&&byte| byte == b'}')
            .count();
        assert_eq!(record.timeline.entries(), &events[..written]);
        assert_eq!(
            (record.status, record.exit_code(), record.hypotheses.len()),
            (Status::Interrupted, 5, 3)
        );
    }
}

#[test]
fn a_users_text_names_no_directory_and_becomes_no_markup() {
    let directory = tempdir().unwrap();
    let mut plan = drill();
    plan.id = "../a.b/演练".into();
    plan.operator = "<b>x</b> | [a](b)\n# h \u{1b}[2J".into();
    let record = run(plan, fail_injected);
    assert_eq!(
        save(directory.path(), &record),
        directory.path().join("a-b-演练.json")
    );
    let page = record.to_markdown();
    assert!(
        page.contains(r"| operator | &lt;b>x&lt;/b> \| \[a\](b) \# h  \[2J |"),
        "{page}"
    );
    assert!(page.contains("A simulated drill"));
}

#[test]
fn a_review_needs_two_different_people_and_an_action_for_each_open_hypothesis() {
    let mut record = mixed();
    record
        .add_action(action("More traffic for H10.", "2027-01-31"), now())
        .unwrap();
    record.confirm("Ana Lee").unwrap();
    record.confirm(" ana  LEE").unwrap();
    assert_eq!(record.review.actions[0].hypotheses, ["H10"]);
    assert_eq!(
        record.review_missing(),
        [
            "an action for H2 (refuted)",
            "confirmation by a second person"
        ]
    );
    record.confirm("Bo").unwrap();
    assert!(!record.review.complete);
    record
        .add_action(action("add a retry", "2027-01-31"), now())
        .unwrap();
    assert_eq!(record.review.lapsed, ["Ana Lee", "Bo"]);
    assert_eq!(
        record.review_missing(),
        ["confirmation by two different people"]
    );
    record.confirm("Bo").unwrap();
    record.confirm("Cy").unwrap();
    assert!(record.review.complete);
    assert_eq!(record.review.lapsed, ["Ana Lee"]);
}

#[test]
fn confirmations_lapse_when_a_verdict_is_edited() {
    let directory = tempdir().unwrap();
    let path = save(directory.path(), &mixed());
    Record::amend(&path, |record| {
        record.confirm("Ana").and(record.confirm("Bo"))
    })
    .unwrap();
    let text = fs::read_to_string(&path).unwrap();
    let edited = text
        .replace("\"refuted\"", "\"holds\"")
        .replace("\"insufficient\"", "\"holds\"");
    fs::write(&path, edited).unwrap();
    let review = Record::load(&path).unwrap().review;
    assert_eq!((review.complete, review.lapsed.len()), (false, 2));
}

#[test]
fn a_rollback_that_did_not_show_recovery_needs_an_action() {
    for status in [
        Status::RollbackFailed,
        Status::Incident,
        Status::Interrupted,
        Status::Unproven,
    ] {
        let mut record = run(drill(), fail_injected);
        record.status = status;
        record.confirm("Ana").and(record.confirm("Bo")).unwrap();
        assert_eq!(
            record.review_missing(),
            [format!("an action for the rollback ({status})")]
        );
        // It is still 9 January in the Americas.
        record
            .add_action(action("restart it", "2027-01-09"), now())
            .unwrap();
        record.confirm("Ana").and(record.confirm("Bo")).unwrap();
        assert!(record.review.complete && record.review.actions[0].rollback);
    }
}

#[test]
fn a_bad_addition_changes_nothing_on_disk() {
    let directory = tempdir().unwrap();
    let path = save(directory.path(), &mixed());
    let before = fs::read(&path).unwrap();
    let mut unknown = action("fix", "2027-01-31");
    unknown.hypotheses = vec!["H3".into()];
    for bad in [
        action("fix", "2027-02-30"),
        action("fix", "01/02/2027"),
        action(" ", "2027-01-31"),
        action("fix", "2027-01-08"),
        Action::new("fix", "the operator's name", "2027-01-31"),
        unknown,
    ] {
        let result = Record::amend(&path, |record| {
            record
                .confirm("Bo")
                .and_then(|()| record.add_action(bad, now()))
        });
        assert!(matches!(result, Err(RecordError::Review(_))));
    }
    assert!(Record::amend(&path, |record| record.confirm("a second person's name")).is_err());
    assert_eq!(fs::read(&path).unwrap(), before);
    assert_eq!(
        run(
            {
                let mut drill = drill();
                drill.duration = None;
                drill
            },
            fail_injected
        )
        .confirm("Bo"),
        Err(ReviewError::NeverRan)
    );
}

#[test]
fn a_review_of_a_copied_record_spares_another_page_of_that_name() {
    let directory = tempdir().unwrap();
    let original = save(directory.path(), &mixed());
    let [copy, page] = ["notes.json", "notes.md"].map(|name| directory.path().join(name));
    fs::copy(&original, &copy).unwrap();
    fs::write(&page, "# My notes\n").unwrap();
    let confirm = || Record::amend(&copy, |record| record.confirm("Bo"));
    assert!(matches!(confirm(), Err(RecordError::PageTaken(_))));
    assert_eq!(fs::read_to_string(&page).unwrap(), "# My notes\n");
    assert_eq!(fs::read(&copy).unwrap(), fs::read(&original).unwrap());

    let own = fs::read_to_string(original.with_extension("md")).unwrap();
    fs::write(&page, own.replace('\n', "\r\n")).unwrap();
    assert_eq!(confirm().unwrap().review.confirmed_by, ["Bo"]);
}

#[test]
fn reviews_at_the_same_time_lose_nothing_and_change_only_the_review() {
    let (directory, record) = (tempdir().unwrap(), mixed());
    let path = &save(directory.path(), &record);
    std::thread::scope(|scope| {
        for name in ["Ana", "Bo", "Cy"] {
            scope.spawn(move || Record::amend(path, |record| record.confirm(name)).unwrap());
        }
    });
    let mut reviewed = Record::load(path).unwrap();
    assert_eq!(std::mem::take(&mut reviewed.review).confirmed_by.len(), 3);
    assert_eq!(reviewed, record);
    assert!(
        fs::read_to_string(path.with_extension("md"))
            .unwrap()
            .contains("| confirmed by | Cy |")
    );
}

#[test]
fn a_running_drill_cannot_be_reviewed_but_a_dead_one_can() {
    let directory = tempdir().unwrap();
    let journal = Journal::create(
        directory.path(),
        Machine::new(drill(), Setup::simulated()).record(),
    )
    .unwrap();
    let path = journal.path().to_owned();
    assert!(matches!(
        Record::amend(&path, |record| record.confirm("Bo")),
        Err(RecordError::Busy(_))
    ));
    drop(journal);
    assert_eq!(
        Record::amend(&path, |record| record.confirm("Bo"))
            .unwrap()
            .review
            .confirmed_by,
        ["Bo"]
    );
}

#[test]
fn a_file_that_is_not_a_record_is_refused_with_the_cause() {
    let directory = tempdir().unwrap();
    let path = directory.path().join("other.json");
    for (text, cause) in [
        ("", "it is empty"),
        ("version = 1", "line 1"),
        ("{}", "missing field"),
        ("{\"version\": 1,\n\"status\": 7}", "line 2"),
        (
            r#"{"version": 3}"#,
            "3 is newer than this program, which reads up to version 2",
        ),
    ] {
        fs::write(&path, text).unwrap();
        let error = Record::load(&path).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_system_is_not_said_to_cope_because_it_failed_as_predicted() {
    for (that, opening) in [
        ("errors < 50%", "The system coped with"),
        ("goodput > 1", "The system coped with"),
        ("errors > 0.1%", "The system suffered as expected from"),
        ("goodput < 1000", "The system suffered as expected from"),
        ("errors > 50%", "The system did not react as expected to"),
    ] {
        let mut drill = drill();
        drill.hypotheses = vec![hypothesis("web", None, that)];
        let headline = run(drill, fail_injected).conclusion().headline;
        assert!(headline.starts_with(opening), "{that}: {headline}");
    }
}
