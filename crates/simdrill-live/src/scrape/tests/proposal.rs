//! The tables proposed for small pages in each library's manner, and the forms of a page.

use super::mapping::{between, by_status, page, spring};
use crate::scrape::proposal::table;

fn proposes(page: &str, lines: &[&str]) {
    let table = table(page, "http://127.0.0.1/metrics", "shop").unwrap();
    for line in lines {
        assert!(table.contains(line), "no {line} in\n{table}");
    }
}

fn histogram(name: &str, labels: &str, bounds: [&str; 2]) -> String {
    let buckets = [bounds[0], bounds[1], "+Inf"]
        .map(|le| format!("{name}_bucket{{{labels},le=\"{le}\"}} 1\n"));
    format!(
        "{}{name}_count{{{labels}}} 1\n{name}_sum{{{labels}}} 1\n",
        buckets.concat()
    )
}

#[test]
fn micrometer_without_buckets_is_a_summary_and_is_told_how_to_publish_them() {
    let page = r#"
http_client_requests_seconds_count{status="200",uri="/out"} 3
http_server_requests_seconds{status="200",uri="/a",quantile="0.99"} NaN
http_server_requests_seconds_count{outcome="SUCCESS",status="200",uri="/a",tenant="t"} 3
"#;
    proposes(
        page,
        &[
            "Micrometer",
            r#"errors = 'http_server_requests_seconds_count{uri!~"/(metrics|healthz?|readyz?|livez?|actuator)(/.*)?",status=~"5.."}'"#,
            r#"tenant_label = "tenant""#,
            "is a summary",
            "percentiles-histogram",
        ],
    );
}

#[test]
fn opentelemetry_is_read_under_its_new_and_its_old_names() {
    let new = histogram(
        "http_server_request_duration_seconds",
        r#"http_response_status_code="200""#,
        ["0.075", "2.5"],
    );
    proposes(
        &(new + "http_server_active_requests 0"),
        &[
            r#"{http_response_status_code=~"5.."}"#,
            r#"in_flight = "http_server_active_requests""#,
            "75ms 2500ms",
        ],
    );
    let old = histogram(
        "http_server_duration",
        r#"http_status_code="200""#,
        ["75", "2500"],
    );
    proposes(&old, &[r#"latency_unit = "1ms""#, "75ms 2500ms"]);
}

#[test]
fn envoy_counts_in_milliseconds_and_its_admin_listener_is_left_out() {
    let listener = r#"envoy_http_conn_manager_prefix="ingress""#;
    let page = histogram("envoy_http_downstream_rq_time", listener, ["0.5", "250"])
        + &format!("envoy_http_downstream_rq_xx{{envoy_response_code_class=\"2\",{listener}}} 1\n")
        + &format!(
            "envoy_http_downstream_rq_active{{{listener}}} 0\nenvoy_cluster_upstream_rq_active 0"
        );
    proposes(
        &page,
        &[
            r#"errors = 'envoy_http_downstream_rq_xx{envoy_http_conn_manager_prefix!="admin",envoy_response_code_class="5"}'"#,
            "in_flight = 'envoy_http_downstream_rq_active{",
            "0.5ms 250ms",
        ],
    );
}

#[test]
fn a_services_own_names_are_guessed_and_what_is_missing_is_said() {
    let timed = histogram("shop_request_latency_seconds", r#"a="b""#, ["0.1", "1.0"]);
    let counted = "promhttp_metric_handler_requests_total{code=\"200\"} 1\nshop_requests_total{status=\"2xx\"} 1";
    proposes(
        &format!("{timed}{counted}"),
        &[
            r#"errors = 'shop_requests_total{status="5xx"}'"#,
            "100ms 1000ms",
        ],
    );
    proposes(&timed, &["No label holds an HTTP status"]);
    proposes(
        "http_seconds_bucket{le=\"+Inf\"} 1\nhttp_seconds_count 1",
        &["native histogram"],
    );
    assert!(
        table("up 1", "", "shop")
            .unwrap_err()
            .contains("no metric of HTTP requests")
    );
}

#[test]
fn nan_fails_a_scrape_only_in_a_series_that_is_read() {
    let unread = spring(9)
        + "simdrill_in_flight{service=\"other\"} NaN\nhttp_seconds{quantile=\"0.5\"} NaN\n";
    assert_eq!(
        between(by_status(), None, &spring(5), &unread)
            .unwrap()
            .finished,
        Some(4)
    );
    let read = spring(9) + "http_seconds_count{status=\"503\"} NaN\n";
    assert!(
        page(&by_status(), &read)
            .unwrap_err()
            .contains(r#"{status="503"} is not a finite number"#)
    );
}
