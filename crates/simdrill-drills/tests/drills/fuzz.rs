//! Seeded fuzzing of the two readers in this crate. `PROPTEST_CASES` makes it longer.

use std::fs;
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use simdrill_drills::internal::{Condition, Fault, Record};
use tempfile::tempdir;

use crate::fixture::{drill, fail_injected, run};

const NUMBER: &str = r"[-+]?([0-9]{1,3}|[0-9]{9,20}|1844674407370955161[56]|inf|NaN)(\.[0-9]{0,12})?(e-?[0-9]{1,3})?";
const UNIT: &str = "ns|us|µs|ms|s|m|h|y|%|/s|x baseline|é|";

static RECORD: LazyLock<Value> = LazyLock::new(|| json!(run(drill(), fail_injected)));

fn condition() -> impl Strategy<Value = String> {
    let metric = format!("(p99|p{NUMBER}|mean|errors|goodput|affected|İ)");
    let shaped = format!("{metric} ?(<|>=|==|≤|=>) ?({NUMBER} ?({UNIT})){{1,2}}");
    let latency = format!("p99 < ({NUMBER}(ns|us|ms|s|m|h|d|y) ?){{1,3}}");
    let matching = |pattern: &str| proptest::string::string_regex(pattern).unwrap();
    prop_oneof![6 => matching(&shaped), 3 => matching(&latency), 1 => matching(".{0,9}[<>=:].{0,9}")]
}

fn odd_value() -> impl Strategy<Value = Value> {
    select(vec![
        json!(null),
        json!(true),
        json!(0),
        json!(-1),
        json!(u64::MAX),
        json!(f64::MAX),
        json!(f64::MIN),
        json!(5e-324),
        json!(""),
        json!("\u{1b}[2J\n| <b>"),
        json!("refused"),
        json!([]),
        json!({}),
        json!([0, null]),
    ])
}

/// The JSON pointer of every value, taking only the first item of a list.
fn pointers(value: &Value, path: String) -> Vec<String> {
    let children: Vec<(&str, &Value)> = match value {
        Value::Object(fields) => fields
            .iter()
            .map(|(key, field)| (key.as_str(), field))
            .collect(),
        Value::Array(items) => items.iter().take(1).map(|item| ("0", item)).collect(),
        _ => Vec::new(),
    };
    let below = children
        .into_iter()
        .flat_map(|(key, child)| pointers(child, format!("{path}/{key}")));
    below.chain([path.clone()]).collect()
}

/// Whatever is read can be shown without control characters, reviewed, and read again.
fn check_record(name: &str, bytes: &[u8]) -> Result<(), TestCaseError> {
    let directory = tempdir().unwrap();
    let path = directory.path().join(name);
    fs::write(&path, bytes).unwrap();
    let Ok(mut record) = Record::load(&path) else {
        return Ok(());
    };
    let shown = format!("{record}{}{}", record.timeline, record.to_markdown());
    prop_assert!(!shown.contains(|letter: char| letter.is_control() && letter != '\n'));
    if record.confirm("Ana").is_ok() {
        prop_assert!(!record.review.complete);
    }
    fs::write(&path, json!(record).to_string()).unwrap();
    prop_assert_eq!(Record::load(&path).unwrap(), record);
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_condition_is_refused_or_shown_as_text_that_reads_back(texts in proptest::collection::vec(condition(), 10)) {
        for text in texts {
            prop_assert!(text.parse::<Fault>().is_err());
            if let Ok(condition) = text.parse::<Condition>() {
                let shown = condition.to_string();
                prop_assert_eq!(shown.parse::<Condition>().map(|again| again.to_string()), Ok(shown));
            }
        }
    }

    #[test]
    fn a_record_with_odd_values_is_refused_or_read(changes in proptest::collection::vec((any::<Index>(), odd_value()), 1..3)) {
        let mut record = RECORD.clone();
        for (place, value) in changes {
            let places = pointers(&record, String::new());
            *record.pointer_mut(&places[place.index(places.len())]).unwrap() = value;
        }
        check_record("r.json", record.to_string().as_bytes())?;
    }

    #[test]
    fn a_journal_with_odd_bytes_is_refused_or_read(place: Index, byte: u8, cut in proptest::option::of(0..200usize)) {
        let event = &RECORD["timeline"][0];
        let mut bytes = format!("{}\n{event}\n{event}\n", *RECORD).into_bytes();
        bytes.truncate(bytes.len() - cut.unwrap_or(0));
        *place.get_mut(&mut bytes) = byte;
        check_record("r.jsonl", &bytes)?;
    }
}
