//! The rules that every file gets from the reader.

use std::collections::BTreeMap;

use crate::file::source::FILE_BYTES_MAX;
use crate::file::{FileError, Located, Parts, Source};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::Deserialize;

#[derive(Debug, Deserialize)]
struct Zoo {
    #[serde(default)]
    keepers: BTreeMap<Located<String>, u8>,
    #[serde(default)]
    animal: Vec<Parts<Common, Animal>>,
    opens: Option<String>,
}

#[derive(Debug, Deserialize, PartialEq)]
struct Common {
    name: String,
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
enum Animal {
    Snail,
    Parrot { words: u8 },
}

fn read(text: &str) -> Result<Zoo, FileError> {
    Source::new("zoo.toml", text)?.read()
}

#[test]
fn keywords_match_in_any_case_and_names_keep_theirs() {
    let zoo =
        read("KEEPERS = { Ann = 1, ann = 2 }\n[[Animal]]\nKind='PARROT'\nWords=3\nNAME='Кеша'");
    let zoo = zoo.unwrap();
    assert_eq!(
        zoo.keepers
            .keys()
            .map(|name| name.as_str())
            .collect::<Vec<_>>(),
        ["Ann", "ann"]
    );
    let Parts(common, animal) = &zoo.animal[0];
    assert_eq!(
        (common.name.as_str(), animal),
        ("Кеша", &Animal::Parrot { words: 3 })
    );
}

#[test]
fn an_error_shows_the_file_line_cause_and_nearest_spelling() {
    let error = read("\u{feff}[[animal]]\r\nkind = 'parrot'\r\n  wrods = 3\r\nname = 'a'\r\n");
    assert_eq!(
        error.unwrap_err().to_string(),
        "zoo.toml:3:3: unknown key `wrods`\n  line 3: wrods = 3\n  help: did you mean `words`?"
    );
}

#[test]
fn every_mistake_is_blamed_on_its_line() {
    let cases = [
        (
            "[[animal]]\nname = 'a'\nkind = 'parot'",
            3,
            "unknown kind `parot`",
        ),
        (
            "[[animal]]\nname = 'a'\nkind = 'snail'\nwords = 1",
            4,
            "unknown key `words`",
        ),
        (
            "[[animal]]\nname = 'a'\nkind = 'parrot'\nwords = 300",
            4,
            "300 is too large",
        ),
        (
            "[[animal]]\nname = 'a'\nkind = 'parrot'\nwords = -1",
            4,
            "a whole number",
        ),
        (
            "\n[[animal]]\nname = 'a'\nkind = 'parrot'",
            2,
            "missing key `words`",
        ),
        ("\n[[animal]]\nname = 'a'", 2, "missing key `kind`"),
        (
            "[[animal]]\nname = 'a'\nName = 'b'",
            3,
            "`name` is given twice",
        ),
        (
            "\n[animal]\nname = 'a'",
            2,
            "expected a list, found a table",
        ),
        ("\nanimal = [['a']]", 2, "expected a table, found a list"),
        ("\n\nopens = 'never", 3, "invalid TOML"),
    ];
    for (text, line, cause) in cases {
        let error = read(text).expect_err(text);
        assert!(error.cause().contains(cause), "{error}");
        assert_eq!(error.line(), Some(line), "{error}");
    }
}

#[test]
fn a_located_key_can_be_blamed_later() {
    let source = Source::new("zoo.toml", "[keepers]\nann = 1\nbob = 2").unwrap();
    let zoo: Zoo = source.read().unwrap();
    let (bob, _) = zoo.keepers.last_key_value().unwrap();
    assert_eq!(source.error(bob.problem("is away")).line(), Some(3));
}

#[test]
fn a_date_and_time_reads_as_its_text() {
    let zoo = read("opens = 2026-10-28T19:41:00+08:00").unwrap();
    assert_eq!(zoo.opens.unwrap(), "2026-10-28T19:41:00+08:00");
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let error = read(r#""\u001b[2J" = 1"#).unwrap_err();
    assert!(error.to_string().contains(r"\u{1b}[2J"), "{error}");
}

#[test]
fn a_pasted_no_break_space_is_made_visible() {
    let error = read("'opens\u{a0}at' = 1").unwrap_err();
    assert!(error.to_string().contains(r"opens\u{a0}at"), "{error}");
}

#[test]
fn oversized_and_overly_nested_files_are_refused() {
    assert!(read(&"#".repeat(FILE_BYTES_MAX)).is_ok());
    assert!(
        read(&"#".repeat(FILE_BYTES_MAX + 1))
            .unwrap_err()
            .cause()
            .contains("1 MiB")
    );
    let nested = read(&format!("a = {}", "[".repeat(100_000))).unwrap_err();
    assert!(nested.cause().contains("invalid TOML"), "{nested}");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn whatever_is_typed_an_error_names_a_line_of_the_file(at in 0..50_usize, typed in "[\\PC\n]{1,4}") {
        let mut text = "[[animal]]\nname = 'Kesha'\nkind = 'parrot'\nwords = 3\n".to_owned();
        text.insert_str(at, &typed);
        if let Err(error) = read(&text) {
            prop_assert!((1..=text.split('\n').count()).contains(&error.line().unwrap()));
        }
    }
}
