//! What Jepsen really writes: chatty logs, remarks, and all that Clojure prints.

use simdrill_check::file::ModelKind;

use crate::files::{EDN, LOG, meaning, verdict};

#[test]
fn other_messages_of_the_operations_logger_are_skipped() {
    for message in [
        "Waiting for TCP port 7001 on n1",
        "3 nodes are up",
        "Retrying n1.local :status :down\n  caused by: timeout",
    ] {
        let line = format!("INFO [2026-03-02 10:00:00,001] n1 - jepsen.util {message}\n");
        assert_eq!(meaning(&format!("{line}{LOG}{line}")), meaning(LOG));
    }
}

#[test]
fn an_error_may_span_lines() {
    let error = "[1 2]\tindeterminate: failed\n  Detail: closed\n  :code :gone\n  7 rows";
    for log in [LOG, &LOG.replace("INFO  jepsen.util - ", "")] {
        assert_eq!(meaning(&log.replace(":timed-out", error)), meaning(LOG));
    }
}

#[test]
fn an_info_that_is_no_operation_is_skipped_and_ends_none() {
    for remark in ["0 :info :reconnect to n2 {", ":checker :info :progress 5"] {
        let log = LOG.replacen('\n', &format!("\nINFO  jepsen.util - {remark}\n"), 1);
        assert_eq!(meaning(&log), meaning(LOG));
    }
    for remark in [
        "{:type :info, :value \"up\"}",
        "{:process 0, :type :info, :f :sleep}",
    ] {
        assert_eq!(
            meaning(&EDN.replacen('\n', &format!("\n{remark}"), 1)),
            meaning(EDN)
        );
    }
}

#[test]
fn a_write_takes_its_value_from_its_completion() {
    for invoked in ["nil", "1"] {
        let history = |read| {
            format!(
                "0 :invoke :write {invoked}\n0 :ok :write 2\n0 :invoke :read nil\n0 :ok :read {read}"
            )
        };
        assert_eq!(verdict(ModelKind::Register, &history(2)), "linearizable");
        assert_eq!(
            verdict(ModelKind::Register, &history(1)),
            "not-linearizable"
        );
    }
}

#[test]
fn two_spellings_of_a_value_are_one_value() {
    for (written, read) in [
        ("4N", "+4"),
        ("0x1f", "2r11111"),
        ("0.00012M", "0.000120M"),
        ("1.5e3", "1500.0"),
        ("99999999999999999999N", "99999999999999999999"),
        ("##Inf", "##Inf"),
        (r#"#"a\"+""#, r#"#"a\"+""#),
        (r#""\f\u00e9\ud83d\ude00""#, "\"\u{c}é😀\""),
        ("\"a\\tb\nc\"", "\"a\tb\\nc\""),
        (r"[\u00e9 \( \newline]", r"(\é \( \newline)"),
        ("#{1 #_#_ 7 8 2}", "#{2 1}"),
        ("#object[a.B 0x4f \"b\"]", "#object [a.B 79 \"b\"]"),
        ("#:a{:b #'c/d}", "#:a {:b #'c/d}"),
    ] {
        let text = format!(
            "{{:process 0 :type :invoke :f :write :value {written}}} {{:process 0 :type :ok :f :write}}
             {{:process 0 :type :invoke :f :read}} {{:process 0 :type :ok :f :read :value {read}}}"
        );
        assert_eq!(
            verdict(ModelKind::Register, &text),
            "linearizable",
            "{text}"
        );
    }
}
