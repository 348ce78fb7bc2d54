//! Reading histories: the three formats, their meaning, and bad input.

use simdrill_check::file::{ModelKind, Reader};
use simdrill_check::{Budget, Outcome};

pub(crate) const LOG: &str = "\
INFO  jepsen.util - 0\t:invoke\t:write\t1
INFO  jepsen.util - 1   :invoke :cas    [1 2]
INFO  jepsen.util - :nemesis\t:info\t:start\tCut off {n1
INFO  jepsen.util - 0\t:ok\t:write\t1
INFO  jepsen.util - 1\t:info\t:cas\t:timed-out
INFO  jepsen.util - 0\t:invoke\t:read\tnil
INFO  jepsen.util - 0\t:ok\t:read\t2
";

pub(crate) const EDN: &str = r#"({:process 0, :type :invoke, :f :write, :value 1, :time 9} ; Any [ comment.
 #jepsen.history.Op{:process 1 :type :invoke :f :cas :value (1 2)}
 {:process :nemesis, :type :info, :f :start, :value [:isolated {"n1" #{"n2"}}]}
 {:process 0, :type :ok, :f :write, :value 1, :time 3}
 {:process 1, :type :info, :f :cas, :value [1 2], :error "a \"]\" and a ;"}
 {:process 0, :type :invoke, :f :read, :value 7}
 {:process 0, :type :ok, :f :read, :value 2} #_{:process 9})
"#;

pub(crate) const JSON: &str = r#"{"process": 0, "type": "invoke", "f": "write", "value": 1, "time": 1e30}
{"process": 1, "type": "invoke", "f": "cas", "value": [1, 2]}
{"process": "nemesis", "type": "info", "f": "start"}
{"process": 0, "type": "ok", "f": "write"}
{"process": 1, "type": "info", "f": "cas", "error": {"code": 14}}
{"process": 0, "type": "invoke", "f": "read", "value": null}
{"process": 0, "type": "ok", "f": "read", "value": 2.0}
"#;

/// The operations without their lines, which differ between forms of one history.
pub(crate) fn meaning(text: &str) -> Vec<(String, String, Option<String>, Outcome, usize)> {
    let history = Reader::new(ModelKind::CasRegister).read(text).expect(text);
    (history.describe().into_iter())
        .map(|op| {
            (
                op.client,
                op.input,
                op.output,
                op.outcome,
                op.start.position,
            )
        })
        .collect()
}

pub(crate) fn verdict(kind: ModelKind, text: &str) -> &'static str {
    Reader::new(kind)
        .read(text)
        .unwrap()
        .check(Budget::default())
        .name()
}

#[test]
fn the_three_formats_give_the_same_history() {
    let expected = [
        (
            "0".into(),
            "write(1)".into(),
            Some("ok".into()),
            Outcome::Ok,
            0,
        ),
        ("1".into(), "cas(1, 2)".into(), None, Outcome::Unknown, 1),
        ("0".into(), "read".into(), Some("2".into()), Outcome::Ok, 4),
    ];
    for text in [LOG, EDN, JSON] {
        assert_eq!(meaning(text), expected);
        assert_eq!(verdict(ModelKind::CasRegister, text), "linearizable");
    }
}

#[test]
fn how_a_file_was_saved_does_not_matter() {
    for text in [LOG, EDN, JSON] {
        for variant in [
            text.replace('\n', "\r\n"),
            text.replace('\n', "\r"),
            text.replace('\n', "  \n\n "),
            format!("\u{feff}\n{}", text.trim_end()),
            format!("\u{feff}{}", text.replace('\n', "\n\u{feff}")),
            text.replace("invoke", "INVOKE")
                .replace("read", "Read")
                .replace("type", "Type"),
        ] {
            assert_eq!(meaning(&variant), meaning(text));
        }
    }
    let array = format!("[{}]", JSON.trim_end().replace('\n', ",\n"));
    assert_eq!(meaning(&array), meaning(JSON));
}

#[test]
fn every_layout_of_a_jepsen_log_is_read() {
    for prefix in [
        "",
        "INFO [2024-01-06 15:07:52,664] jepsen worker 0 - jepsen.util ",
        "2024-01-06 15:07:52,664{GMT}\tINFO\t[jepsen worker 0] jepsen.print: ",
    ] {
        assert_eq!(
            meaning(&LOG.replace("INFO  jepsen.util - ", prefix)),
            meaning(LOG)
        );
    }
    let chatter = "WARN  jepsen.core - Process 1 crashed\njava.io.IOException\n\tat a.b(C.java)\n";
    let analysis = "INFO  jepsen.core - Linearizable prefix was:\n0 :invoke :write 1\n";
    let with_error = LOG.replace(":timed-out", "[1 2]\tindeterminate: read timed out (");
    assert_eq!(
        meaning(&format!("{chatter}{with_error}{analysis}")),
        meaning(LOG)
    );
}

#[test]
fn a_stray_message_does_not_hide_the_bare_operations_after_it() {
    let text = "0 :invoke :write 1\n0 :ok :write 1\nWARN  db.client - slow\n  at a.b(C.java)\n\
                0 :invoke :read nil\n0 :ok :read 2";
    assert_eq!(verdict(ModelKind::Register, text), "not-linearizable");
}

#[test]
fn a_lost_line_end_does_not_hide_a_reply() {
    let before = "1 :invoke :read nil\n0 :invoke :write 1\n";
    for joined in [
        "0 :ok :write 1 1 :ok :read 2",
        ":nemesis :info :start nil1 :ok :read 2",
        "INFO jepsen.util - :nemesis :info :stop \"up\"INFO jepsen.util - 1 :ok :read 2",
    ] {
        let read = Reader::new(ModelKind::Register).read(&format!("{before}{joined}"));
        assert!(read.unwrap_err().cause().contains("two operations"));
    }
    for value in ["[1 :ok :read]", "\"1 :ok :read 2\""] {
        let text = format!("0 :invoke :write {value}\n0 :ok :write {value}");
        assert_eq!(meaning(&text).len(), 1);
    }
}

#[test]
fn a_failed_operation_takes_no_effect_and_an_unfinished_one_may() {
    let history =
        |ending| format!("0 :invoke :write 1\n{ending}\n1 :invoke :read nil\n1 :ok :read 1");
    assert_eq!(
        verdict(ModelKind::Register, &history("0 :fail :write 1")),
        "not-linearizable"
    );
    assert_eq!(
        verdict(ModelKind::Register, &history("0 :info :write 1")),
        "linearizable"
    );
    assert_eq!(verdict(ModelKind::Register, &history("")), "linearizable");
}

#[test]
fn a_failed_cas_says_nothing_about_the_value() {
    let text = "0 :invoke :write 1\n0 :ok :write 1\n0 :invoke :cas [1 2]\n0 :fail :cas [1 2]\n\
                0 :invoke :read nil\n0 :ok :read 1";
    assert_eq!(verdict(ModelKind::CasRegister, text), "linearizable");
}

#[test]
fn a_read_of_nil_matches_anything_only_in_a_register() {
    let text = "0 :invoke :write 1\n0 :ok :write 1\n0 :invoke :read nil\n0 :ok :read nil";
    // With no other read, nothing shows that the write took effect.
    assert_eq!(verdict(ModelKind::Register, text), "unknown");
    let text = &format!("{text}\n0 :invoke :read nil\n0 :ok :read 1");
    assert_eq!(verdict(ModelKind::Register, text), "linearizable");
    assert_eq!(
        verdict(ModelKind::Register, "0 :invoke :read nil\n0 :ok :read nil"),
        "linearizable"
    );
    let strict = Reader::new(ModelKind::Register)
        .strict_nil(true)
        .read(text)
        .unwrap();
    assert_eq!(strict.check(Budget::default()).name(), "not-linearizable");

    let put = r#"{:process 0 :type :invoke :f :put :key "ключ" :value "值"} {:process 0 :type :ok :f :put}"#;
    let get = r#"{:process 0 :type :invoke :f :get :key "ключ"} {:process 0 :type :ok :f :get :value nil}"#;
    assert_eq!(
        verdict(ModelKind::Kv, &format!("{get}{put}")),
        "linearizable"
    );
    assert_eq!(
        verdict(ModelKind::Kv, &format!("{put}{get}")),
        "not-linearizable"
    );
}

#[test]
fn values_that_a_file_tells_apart_stay_apart() {
    let values = [
        "1",
        "\"1\"",
        "1.5",
        ":a",
        "\"a\"",
        "a",
        "\"A\"",
        "[1]",
        "#{1}",
        "{1 1}",
        "true",
        "1.0",
        "1M",
        "1/2",
        "-1",
        r"\a",
        "#a 1",
        "#b 1",
        "#\"a\"",
        "##Inf",
        "##-Inf",
        "99999999999999999998",
        "99999999999999999999",
    ];
    for (written, read) in values.iter().flat_map(|a| values.map(|b| (*a, b))) {
        let text = format!(
            "0 :invoke :write {written}\n0 :ok :write {written}\n0 :invoke :read nil\n0 :ok :read {read}"
        );
        assert_eq!(
            verdict(ModelKind::Register, &text) == "linearizable",
            written == read,
            "{text}"
        );
    }
}

#[test]
fn registers_with_keys_are_separate() {
    let text = "{:process 0 :type :invoke :f :write :key 1 :value 5} {:process 0 :type :ok :f :write}
                {:process 0 :type :invoke :f :read :key KEY} {:process 0 :type :ok :f :read :value 5}";
    assert_eq!(
        verdict(ModelKind::Register, &text.replace("KEY", "1")),
        "linearizable"
    );
    assert_eq!(
        verdict(ModelKind::Register, &text.replace("KEY", "2")),
        "not-linearizable"
    );
    for (key, cause) in [("\"1\"", "unclear"), ("nil", "others have none")] {
        let error = Reader::new(ModelKind::Register)
            .read(&text.replace("KEY", key))
            .unwrap_err();
        assert!(error.cause().contains(cause), "{error}");
    }
}

#[test]
fn bad_input_is_refused_with_its_line_and_cause() {
    let deep =
        |open: &str, close: &str| format!("{}1{}", open.repeat(100_000), close.repeat(100_000));
    let long = format!("\"{}\"", "a".repeat(4 << 20));
    let cases = [
        (
            LOG.replace("0\t:ok\t:write", "5\t:ok\t:write"),
            4,
            "no invocation",
        ),
        (LOG.replace("1\t:info", "5\t:info"), 5, "no invocation"),
        (
            LOG.replace("1   :invoke", "0   :invoke"),
            2,
            "from line 1, is still open",
        ),
        (
            LOG.replace(":ok\t:write", ":ok\t:read"),
            4,
            "operation is not the one invoked on line 1",
        ),
        (
            JSON.replace("\"write\"}", "\"write\", \"value\": 3}"),
            4,
            "value 3 is not the one invoked on line 1",
        ),
        (
            LOG.replace(":ok\t:write", ":okay\t:write"),
            4,
            ":okay is not",
        ),
        (LOG.replace(":cas", ":add"), 2, "has no `add`"),
        (LOG.replace("[1 2]", "[1]"), 2, "[expected new]"),
        (LOG.replace("nil\n", "nil"), 6, "two operations"),
        (LOG.replace("[1 2]", &deep("[", "]")), 2, "nested"),
        (
            LOG.replace("0\t:ok\t:read", "0\tok\t:read"),
            7,
            "type ok is not",
        ),
        (EDN.replace(":time 3", ":x “a”"), 4, "curly"),
        (EDN.replace(":time 3", r#":x "\q""#), 4, "escape"),
        (EDN.replace(":time 3", ":x 3s"), 4, "`3s` is malformed"),
        (JSON.replace("\"cas\"", "“cas”"), 2, "curly"),
        (JSON.replace(" 2.0", "\u{a0}2.0"), 7, "no-break space"),
        (format!("{LOG}oops"), 8, "expected an EDN map"),
        (
            EDN.replace(":read, :value 2", ":read"),
            7,
            "`value` that was read is missing",
        ),
        (EDN.replace(":time 3}", ":time 3"), 4, "noticed on line 7"),
        (EDN.replace(":time 3", ":F :read"), 4, "given twice"),
        (
            EDN.replace(
                "{:process 0, :type :ok, :f :write,",
                "{:type :ok, :f :write,",
            ),
            4,
            "`process`",
        ),
        (
            EDN.replace(":time 3", &format!(":x {}", deep("{1 ", "}"))),
            4,
            "nested",
        ),
        (
            EDN.replace(":time 3", &format!(":x {}", deep("#a ", ""))),
            4,
            "nested",
        ),
        (EDN.replace(":time 3", &deep("#_", "")), 4, "discards"),
        // A backslash escapes nothing inside a symbol.
        (EDN.replace("3}", &deep("a\\[", "\\]")), 4, "nested"),
        (
            EDN.replace("3}", &format!("[a\\\" \" {}]}}", deep("[", "]"))),
            4,
            "nested",
        ),
        (EDN.replace("3}", &deep("#a #_ 1 ", "")), 4, "nested"),
        (JSON.replace("2.0", &long), 7, "limit of 4 MiB"),
        (LOG.replace("nil", &long), 6, "limit of 4 MiB"),
        (format!("{EDN}{EDN}"), 8, "more after"),
        (JSON.replace("\"write\"}", "\"write\""), 4, "invalid JSON"),
        (JSON.replace("2.0", "2, \"value\": 3"), 7, "given twice"),
        (JSON.replace("2.0", "99999999999999999999"), 7, "too large"),
        (JSON.replace("2.0", &deep("[", "]")), 7, "nested"),
    ];
    for (text, line, cause) in cases {
        let error = Reader::new(ModelKind::CasRegister)
            .read(&text)
            .expect_err(cause);
        assert_eq!(error.line(), line, "{error}");
        assert!(error.cause().contains(cause), "{error}");
    }
}

#[test]
fn a_file_cut_inside_a_record_is_refused() {
    let without_nemesis = LOG.replace(
        "INFO  jepsen.util - :nemesis\t:info\t:start\tCut off {n1\n",
        "",
    );
    let log = without_nemesis
        .replace(":timed-out", "[1 2]")
        .replace("nil", "0");
    for (text, whole_lines_suffice) in [(log.as_str(), true), (JSON, true), (EDN, false)] {
        for cut in 1..text.trim_end().len() {
            let at_line_end = text[cut - 1..=cut].contains('\n');
            let result = Reader::new(ModelKind::CasRegister).read(&text[..cut]);
            assert_eq!(
                result.is_ok(),
                whole_lines_suffice && at_line_end,
                "{}",
                &text[..cut]
            );
        }
    }
}
