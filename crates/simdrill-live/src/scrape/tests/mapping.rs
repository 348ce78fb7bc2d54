//! Pages as real client libraries write them, read through a mapping.

use crate::client::Url;
use crate::scrape::source::Wanted;
use crate::scrape::{Page, mapping::Mapping};
use simdrill_drills::internal::{Live, LiveService, Slice, Subject};

const SPRING: &str = r#"
# TYPE http_seconds histogram
http_seconds_bucket{status="200",tenant="t",uri="/a/{id},x",le="0.3",} OK
http_seconds_bucket{status="200",tenant="t",uri="/a/{id},x",le="+Inf",} OK
http_seconds_count{status="200",tenant="t",uri="/a/{id},x",} OK
process_start_time_seconds 1.7E9
"#;
pub(super) const FAILURES: &str = r#"
http_seconds_bucket{status="503",tenant="u",le="0.1"} 1
http_seconds_bucket{status="503",tenant="u",le="0.3"} 1
http_seconds_bucket{status="503",tenant="u",le="+Inf"} 3
http_seconds_count{status="503",tenant="u"} 3 1700000000000
"#;

pub(super) fn spring(ok: u32) -> String {
    SPRING.replace("OK", &format!("{ok}.0"))
}

fn mapping(errors: &str) -> Mapping {
    let mut service = LiveService::default();
    service.errors = Some(errors.into());
    service.latency = Some("http_seconds".into());
    let of = Subject::from("linkd");
    let mut live = Live::default();
    live.services = [(of.clone(), service)].into();
    let mut problems = Vec::new();
    let mapping = Mapping::new(
        &of,
        false,
        &live,
        &[Url::parse("http://127.0.0.1").unwrap()],
        &mut problems,
    );
    assert_eq!(problems, [""; 0]);
    mapping
}

pub(super) fn page(mapping: &Mapping, text: &str) -> Result<Page, String> {
    let mut wanted = Wanted::default();
    mapping.want(&mut wanted);
    let page = Page::parse(text, &wanted.names, Default::default())?;
    page.check(&wanted.selectors).map(|()| page)
}

/// `None` is a gap.
pub(super) fn between(
    mut mapping: Mapping,
    tenant: Option<&str>,
    before: &str,
    after: &str,
) -> Option<Slice> {
    let (before, after) = (page(&mapping, before).ok()?, page(&mapping, after).ok()?);
    mapping.settle(&"linkd".into(), &after);
    let restart = after.restart_since(&before, &mapping.counters());
    restart
        .is_none()
        .then(|| mapping.slice(tenant, &before, &after))
}

pub(super) fn by_status() -> Mapping {
    mapping(r#"http_seconds_count{status=~"5.."}"#)
}

#[test]
fn a_slice_is_the_rise_of_every_matching_series_including_new_ones() {
    let after = spring(15) + FAILURES;
    let all = between(by_status(), None, &spring(5), &after).unwrap();
    assert_eq!((all.finished, all.errors), (Some(13), Some(3)));
    assert_eq!(all.buckets.unwrap(), [(300.0, 11), (f64::INFINITY, 2)]);
    let one = between(by_status(), Some("t"), &spring(5), &after).unwrap();
    assert_eq!((one.finished, one.errors), (Some(10), Some(0)));
}

#[test]
fn a_page_saved_with_a_mark_and_other_line_ends_reads_the_same() {
    let after = spring(15) + FAILURES;
    let windows = format!(
        "\u{feff}{}",
        after
            .replace("# TYPE http_seconds histogram", "")
            .trim()
            .replace('\n', " \r\n  ")
    );
    let [clean, saved] =
        [&after, &windows].map(|after| between(by_status(), None, &spring(5), after));
    assert_eq!(clean, saved);
}

#[test]
fn a_series_that_is_not_there_is_not_zero() {
    for errors in [r#"http_seconds_count{stauts=~"5.."}"#, "http_errors_total"] {
        let slice = between(mapping(errors), None, &spring(5), &spring(9)).unwrap();
        assert_eq!((slice.finished, slice.errors), (Some(4), None), "{errors}");
        assert_eq!(
            (
                slice.deadline_exceeded,
                slice.breaker_opens,
                slice.in_flight
            ),
            (None, None, None)
        );
    }
    let untenanted = |ok| spring(ok).replace("tenant=", "org=");
    let slice = between(by_status(), Some("t"), &untenanted(5), &untenanted(9));
    assert_eq!(slice, Some(Slice::default()));
    assert_eq!(
        between(by_status(), None, "", &spring(9)),
        Some(Slice::default())
    );
}

#[test]
fn no_failures_yet_is_zero_only_if_a_failure_would_match() {
    for (labels, statuses, is_zero) in [
        (r#"status=~"5..""#, "200 404", true),
        (r#"status="503", uri="/a""#, "200 404", true),
        (r#"status="5xx""#, "2xx", true),
        (r#"status!~"2..|4..""#, "200 404", true),
        (r#"status="DeadlineExceeded""#, "OK NotFound", true),
        (r#"status="DEADLINE_EXCEEDED""#, "OK NOT_FOUND", true),
        (r#"status="SERVER_ERROR""#, "SUCCESS", true),
        (r#"status="SERVER_ERROR""#, "SUCCESS CLIENT_ERROR", true),
        (r#"status=~"5..""#, "200 IO_ERROR", true),
        (r#"status="failed""#, "success", false),
        (r#"status="error""#, "ok", false),
        (r#"status=~"5..""#, "200", true),
        (r#"status=~"5xx""#, "200", false),
        (r#"status=~"5xx""#, "503", false),
        (r#"status=~"5xx""#, "200 503", false),
        (r#"status="5..""#, "200 503", false),
        (r#"status=~"5..", uri="/typo""#, "200 503", false),
        (r#"status="failed""#, "success failure", false),
    ] {
        let mapping = || mapping(&format!("http_seconds_count{{{labels}}}"));
        let series = |status| format!("http_seconds_count{{status=\"{status}\",uri=\"/a\"}} 7\n");
        let text: String = statuses.split(' ').map(series).collect();
        let errors = between(mapping(), None, &text, &text).unwrap().errors;
        assert_eq!(errors, is_zero.then_some(0), "{labels} among {statuses}");
        let warnings = mapping().settle(&"linkd".into(), &page(&mapping(), &text).unwrap());
        assert_eq!(warnings.is_empty(), is_zero, "{labels} among {statuses}");
    }
}

#[test]
fn any_sign_of_a_restart_leaves_a_gap() {
    let created = |at| spring(5) + &format!("http_seconds_created{{status=\"200\"}} {at}");
    for (before, after) in [
        (spring(5), spring(4)),
        (spring(5) + FAILURES, spring(900)),
        (spring(5), spring(900).replace("1.7E9", "1.8E9")),
        (created(1), created(2)),
        (spring(5), String::new()),
    ] {
        assert_eq!(between(by_status(), None, &before, &after), None, "{after}");
    }
}

#[test]
fn a_wanted_line_that_cannot_be_read_fails_the_scrape() {
    for line in [
        "http_seconds_count{a=\"b} 1",
        "http_seconds_count NaN",
        "http_seconds_count",
        "http_seconds_count 1\nhttp_seconds_count 2",
    ] {
        assert!(page(&by_status(), line).is_err(), "{line}");
    }
    assert!(page(&by_status(), "other{ NaN").is_ok());
}

#[test]
fn a_page_may_have_50_000_wanted_series_and_any_number_of_others() {
    let series = |number| format!("http_seconds_count{{a=\"{number}\"}} 1\nother 1\n");
    let mut text: String = (0..50_000).map(series).collect();
    assert!(page(&by_status(), &text).is_ok());
    text += "http_seconds_count 1";
    let refusal = page(&by_status(), &text).unwrap_err();
    assert!(refusal.contains("over 50000 series"), "{refusal}");
}
