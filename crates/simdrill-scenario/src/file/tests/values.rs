//! Durations, ranges, shares, seeds and service times.

use std::fmt::Debug;
use std::time::Duration;

use crate::file::values::{Seed, Seeds, ServiceTime, Share, Time, TimeRange};
use crate::file::{FileError, Source};
use serde::de::DeserializeOwned;

fn read<T: DeserializeOwned>(written: &str) -> Result<T, FileError> {
    let source = Source::new("a.toml", format!("# first line\nvalue = {written}"))?;
    Ok(source.read_key("value")?.unwrap())
}

#[track_caller]
fn assert_refused<T: DeserializeOwned + Debug>(cases: &[(&str, &str)]) {
    for (written, cause) in cases {
        let error = read::<T>(written).expect_err(written);
        assert!(error.cause().contains(cause), "{written}: {error}");
        assert_eq!(error.line(), Some(2), "{written}: {error}");
    }
}

fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

#[test]
fn a_duration_reads_the_same_however_it_is_typed() {
    let spellings = [
        "1500ms",
        "1500 ms",
        "1 500ms",
        " 1500MS ",
        "1.5s",
        "1.5 S",
        "1s 500ms",
        "1500000us",
        "1500000µs",
        "1500000μs",
        "1.5 seconds",
        "0.025m",
        ".025m",
        "1,5s",
        "0,025m",
        "1,500,000us",
        "1,500.0ms",
        "“1.5s”",
        "1500\u{a0}ms",
    ];
    for text in spellings {
        assert_eq!(text.parse::<Time>().expect(text).0, ms(1500), "{text}");
    }
}

#[test]
fn a_capital_m_is_minutes_and_never_months() {
    assert_eq!("5M".parse::<Time>().unwrap().0, ms(300_000));
}

#[test]
fn a_doubtful_duration_is_refused_with_its_cause() {
    assert_refused::<Time>(&[
        ("500", "no unit"),
        ("0", "no unit"),
        ("'0'", "no unit"),
        ("1.5", "no unit"),
        ("'-1s'", "negative"),
        (
            "'1,000ms'",
            r#"thousands or decimals; write "1000ms" or "1.000ms""#,
        ),
        ("'1,2,3s'", "not a duration"),
        ("'5 lightyears'", "not a duration"),
        ("''", "not a duration"),
        ("'366d'", "limit"),
        ("'1.5ns'", "finer than 1ns"),
        ("'1.5.2s'", "not a duration"),
        ("'99999999999999999999999s'", "limit"),
        ("nan", "not a finite number"),
        ("true", "expected a duration"),
    ]);
}

#[test]
fn a_range_includes_both_ends_and_one_duration_is_fixed() {
    assert_eq!(
        read::<TimeRange>("'1ms .. 1s'").unwrap(),
        TimeRange {
            min: ms(1),
            max: ms(1000)
        }
    );
    assert_eq!(
        read::<TimeRange>("'7ms'").unwrap(),
        TimeRange {
            min: ms(7),
            max: ms(7)
        }
    );
    assert_refused::<TimeRange>(&[
        ("'10ms..1ms'", "reversed"),
        ("'1..10ms'", "no unit"),
        ("'1ms..'", "both ends"),
        ("'1ms...10ms'", "three dots"),
        ("'1-10ms'", "no unit"),
        ("'-1ms'", "negative"),
        ("['1ms', '10ms']", "found a list"),
    ]);
}

#[test]
fn a_percentage_is_exactly_its_fraction() {
    for (percentage, fraction) in [
        ("'10%'", 0.1),
        ("'0.7 %'", 0.007),
        ("'2,5%'", 0.025),
        ("'100%'", 1.0),
        ("0", 0.0),
    ] {
        assert_eq!(read::<Share>(percentage).unwrap(), Share(fraction));
    }
    assert_eq!(read::<Share>("0.007").unwrap(), Share(0.007));
}

#[test]
fn a_doubtful_share_is_refused_with_its_cause() {
    assert_refused::<Share>(&[
        ("10", "ambiguous"),
        ("1", "ambiguous"),
        ("1.0", "ambiguous"),
        ("'10'", "ambiguous"),
        ("'101%'", "outside"),
        ("-0.1", "outside"),
        ("nan", "not a finite number"),
        ("inf", "not a finite number"),
        ("'NaN'", "not a share"),
        ("'NaN%'", "not a share"),
        ("'2,500%'", "comma"),
    ]);
}

#[test]
fn a_seed_has_all_64_bits_and_is_written_out_as_a_string() {
    for written in [
        "18446744073709551615",
        "'18446744073709551615'",
        "0xffff_ffff_ffff_ffff",
    ] {
        assert_eq!(read::<Seed>(written).unwrap(), Seed(u64::MAX));
    }
    assert_eq!(serde_json::to_string(&Seed(7)).unwrap(), "\"7\"");
    assert_refused::<Seed>(&[
        ("18446744073709551616", "64 bits"),
        ("'18446744073709551616'", "not a seed"),
        ("-1", "not a seed"),
        ("7.0", "not a seed"),
    ]);
}

#[test]
fn a_service_time_has_one_of_three_shapes() {
    let read = |written| read::<ServiceTime>(written).unwrap();
    assert_eq!(
        read("'1ms..2ms'"),
        ServiceTime::Uniform(TimeRange {
            min: ms(1),
            max: ms(2)
        })
    );
    assert_eq!(
        read("{ Mean = '10ms' }"),
        ServiceTime::Exponential { mean: ms(10) }
    );
    assert_eq!(
        read("{ median = '40ms', p99 = '120ms' }"),
        ServiceTime::LogNormal {
            median: ms(40),
            p99: ms(120)
        }
    );
    assert_refused::<ServiceTime>(&[
        ("{ median = '40ms' }", "both `median` and `p99`"),
        ("{ mean = '1ms', p99 = '2ms' }", "either `mean`"),
        ("{ median = '2ms', p99 = '1ms' }", "below `median`"),
        ("{ mean = '0ms' }", "above zero"),
        ("{ maen = '1ms' }", "unknown key `maen`"),
    ]);
}

#[test]
fn a_range_reads_the_same_however_it_is_typed() {
    for text in ["1ms-10ms", "1 ms – 10 ms", "1ms..=10ms", ".001s..0.01s"] {
        let TimeRange { min, max } = text.parse().expect(text);
        assert_eq!((min, max), (ms(1), ms(10)), "{text}");
    }
    for text in ["0..=999", "0..1,000", "“0..1_000”", "0 .. 1000"] {
        assert_eq!(text.parse::<Seeds>().expect(text).0, 0..1_000, "{text}");
    }
    for text in ["0..=18446744073709551615", "0..1,2", "5..=4"] {
        assert!(text.parse::<Seeds>().is_err(), "{text}");
    }
}

#[test]
fn a_pasted_or_joined_file_reads_as_a_clean_one() {
    let pasted = "\u{feff}a\u{a0}= “x # y” # it’s\r\u{feff}b = [‘p’,\u{202f}„q“]\n";
    let clean = "a = \"x # y\" # it’s\nb = ['p', \"q\"]\n";
    assert_eq!(Source::new("a.toml", pasted).unwrap().text(), clean);
    let error = read::<String>("\"x”").unwrap_err();
    assert!(error.help().unwrap().contains("curly"), "{error}");
}

#[test]
fn strings_keep_their_curly_quotes_and_no_break_spaces() {
    for (written, text) in [
        ("\"\\\"“a”\u{a0}\"", "\"“a”\u{a0}"),
        ("'''it's\n‘a’'''' # “", "it's\n‘a’'"),
        ("'\\' # “a”", "\\"),
    ] {
        assert_eq!(read::<String>(written).unwrap(), text);
    }
}
