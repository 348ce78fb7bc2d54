use simdrill_drills::internal::{Condition, Fault};

#[test]
fn conditions_are_read_however_they_are_spaced_or_cased() {
    for (typed, meant) in [
        ("P99<800 MS", "p99 < 800ms"),
        (" p99.9 ≤ 1.5s ", "p99.9 <= 1.5s"),
        ("mean < 2M", "mean < 120s"),
        ("errors >= 0.007", "errors >= 0.7%"),
        ("Deadline_Exceeded<1 %", "deadline_exceeded < 1%"),
        ("p99 > 5 X Baseline", "p99 > 5x baseline"),
        ("goodput < 0.5×baseline", "goodput < 0.5x baseline"),
        ("goodput > 100/s", "goodput > 100"),
        ("affected > 5_000", "affected > 5000"),
        ("p99 < 1m 30s", "p99 < 90s"),
        ("errors < 1e-12", "errors < 0.0000000001%"),
        ("breaker_opens = 0", "breaker_opens == 0"),
    ] {
        assert_eq!(typed.parse::<Condition>().unwrap().to_string(), meant);
    }
}

#[test]
fn a_condition_that_could_mean_two_things_or_nothing_is_refused_with_its_cause() {
    for (typed, cause) in [
        (
            "erors < 1%",
            "unknown metric `erors`; the nearest is `errors`",
        ),
        ("p999 < 1s", "such as `p99.9`"),
        ("p99 < 800", "with its unit"),
        ("p99 < 0", "with its unit"),
        ("p99 < 5%", "a duration"),
        ("errors < 1", "a share"),
        ("errors < 101%", "a share"),
        ("errors < NaN", "a share"),
        ("errors == 0%", "is an estimate"),
        ("affected > 5,000", "a whole number"),
        ("affected > 2x baseline", "is a count"),
        ("p99 > -2x baseline", "5x baseline"),
        ("p99 => 1s", "unknown operator `=>`"),
        ("p99 < 1 5ms", "a space inside a number"),
        ("errors < -0%", "a share"),
        ("p99 < 18446744073709551615s", "a duration"),
        ("p99 is low", "METRIC OPERATOR VALUE"),
    ] {
        let error = typed.parse::<Condition>().unwrap_err().to_string();
        assert!(error.contains(cause), "{typed}: {error}");
    }
}

#[test]
fn faults_read_back_as_they_are_shown_and_bad_ones_are_refused() {
    for text in ["delay:500", "error:503", "blackhole", "outage"] {
        assert_eq!(
            text.to_uppercase()
                .replace(':', " : ")
                .parse::<Fault>()
                .unwrap()
                .to_string(),
            text
        );
    }
    for text in [
        "delay",
        "delay:0",
        "delay:1s",
        "error:200",
        "outage:5",
        "slow",
    ] {
        assert!(text.parse::<Fault>().is_err(), "{text}");
    }
}
