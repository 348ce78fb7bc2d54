//! The layer around an axum service: whom it touches, and what it counts.

use crate::fixture::*;
use axum::{Router, body::Body, extract::Path, routing};
use http::{Request, StatusCode};
use serde_json::json;
use simdrill_live::InjectorBuilder;
use std::{net::SocketAddr, time::Duration};
use tokio::{io::AsyncWriteExt, net::TcpStream};
use tower_layer::Layer;
use tower_service::Service;

const FOREVER: &str = "delay:3600000";

fn app() -> Router {
    let with_status = async |Path(code)| (StatusCode::from_u16(code).unwrap(), "body");
    Router::new()
        .route("/", routing::get(async || "books"))
        .route("/{code}", routing::get(with_status))
}

async fn layered(settings: InjectorBuilder) -> (Target, SocketAddr) {
    let target = Target::new(settings).await;
    let address = serve(app().layer(target.injector.layer())).await;
    (target, address)
}

#[tokio::test]
async fn other_tenants_are_never_touched() {
    let (target, address) = layered(settings()).await;
    for fault in ["error:503", "blackhole", FOREVER] {
        target.start(fault, 100).await;
        for request in [
            get(address, "/"),
            from("", address),
            from("public", address).header("x-fault", fault),
            from("Tenant-Drill", address),
            from("tenant-drill2", address),
            from(TENANT, address).header("x-tenant", "public"),
        ] {
            assert_eq!(send(request, "").await.body(), "books");
        }
        target.stop().await;
    }
    target.counts(&["simdrill_injected_total"], 0).await;
    target.start("error:503", 100).await;
    assert_eq!(status(from(TENANT, address)).await, 503);
}

#[tokio::test]
async fn other_tenants_do_not_shift_the_seeded_draws() {
    let target = Target::new(settings()).await;
    let mut service = target.injector.layer().layer(app());
    let mut runs = Vec::new();
    for others in [0, 2] {
        target.start("error:500", 20).await;
        let mut failed = Vec::new();
        for tenant in
            (0..1000).flat_map(|_| ["public", "public", TENANT].into_iter().skip(2 - others))
        {
            let request = Request::get("/")
                .header("x-tenant", tenant)
                .body(Body::empty());
            let status = service.call(request.unwrap()).await.unwrap().status();
            failed.extend((tenant == TENANT).then_some(status == 500));
        }
        target.stop().await;
        runs.push(failed);
    }
    assert_eq!(runs[0], runs[1]);
    let hits = runs[0].iter().filter(|failed| **failed).count();
    assert!(
        hits.abs_diff(200) < 38,
        "{hits} is over three standard deviations from 20%"
    );
    target
        .counts(&["simdrill_injected_total", TENANT], 2 * hits)
        .await;
}

#[tokio::test]
async fn the_tenant_header_can_be_chosen_and_hold_any_script() {
    let token = simdrill_live::Token::new(SECRET).unwrap();
    let tenant = "演练 \"a\\b\"";
    let settings = simdrill_live::Injector::builder("s", tenant, token).tenant_header("X-Org");
    let (target, address) = layered(settings).await;
    let order = json!({ "fault": "error:418", "ratio": 100, "tenant": tenant, "seed": "1" });
    send(target.post("/drill/start"), order.to_string()).await;
    assert_eq!(
        status(get(address, "/").header("x-tenant", tenant.as_bytes())).await,
        200
    );
    assert_eq!(
        status(get(address, "/").header("x-org", tenant.as_bytes())).await,
        418
    );
    target
        .counts(&[r#"outcome="error""#, r#"tenant="演练 \"a\\b\"""#], 1)
        .await;
}

#[tokio::test]
async fn a_delay_holds_the_request_for_that_long_and_then_serves_it() {
    let (target, address) = layered(settings()).await;
    target.start("delay:200", 100).await;
    let start = tokio::time::Instant::now();
    assert_eq!(send(from(TENANT, address), "").await.body(), "books");
    assert!(start.elapsed() >= Duration::from_millis(200));
    target.counts(&["_bucket", r#"le="90""#], 1).await;
    target.counts(&["_bucket", r#"le="0.175""#], 0).await;
}

#[tokio::test]
async fn the_fault_header_works_only_during_a_drill_and_no_worse_than_the_drill() {
    let (target, address) = layered(settings()).await;
    let asking = |fault| status(from(TENANT, address).header("x-fault", fault));
    assert_eq!(asking(FOREVER).await, 200);
    target.start("delay:1", 0).await;
    assert_eq!(
        (asking("blackhole").await, asking("nonsense").await),
        (200, 200)
    );
    let held = tokio::spawn(asking(FOREVER));
    target.counts(&["simdrill_injected_in_flight"], 1).await;
    target.stop().await;
    assert_eq!((held.await.unwrap(), asking(FOREVER).await), (200, 200));
    target.counts(&["simdrill_injected_total"], 1).await;
}

#[tokio::test]
async fn a_blackhole_holds_up_to_its_limit_and_a_stop_drains_it() {
    let (target, address) = layered(settings().hold_max(3)).await;
    target.start("blackhole", 100).await;
    let held = [(); 3].map(|()| tokio::spawn(status(from(TENANT, address))));
    target.counts(&["simdrill_injected_in_flight"], 3).await;
    let over = send(from(TENANT, address), "").await;
    assert_eq!(over.status(), 503);
    assert_eq!(over.headers()["x-fault"], "hold-limit");
    target.counts(&["simdrill_hold_overflow_total"], 1).await;
    assert_eq!(status(from("public", address)).await, 200);
    target.stop().await;
    for request in held {
        assert_eq!(request.await.unwrap(), 504);
    }
    target.counts(&["in_flight"], 0).await;
}

#[tokio::test]
async fn a_delay_past_the_hold_limit_fails_no_request() {
    let (target, address) = layered(settings().hold_max(1)).await;
    target.start(FOREVER, 100).await;
    let _held = tokio::spawn(status(from(TENANT, address)));
    target.counts(&["simdrill_injected_in_flight"], 1).await;
    assert_eq!(send(from(TENANT, address), "").await.body(), "books");
    target.counts(&["simdrill_hold_overflow_total"], 1).await;
    target.counts(&["simdrill_injected_total"], 1).await;
}

#[tokio::test]
async fn an_injected_client_error_is_a_failure_for_the_caller_too() {
    let target = Target::new(settings()).await;
    let call = target.injector.measure("linkd->libraryd");
    let address = serve(app().layer(target.injector.layer()).layer(call)).await;
    target.start("error:404", 100).await;
    assert_eq!(status(from(TENANT, address)).await, 404);
    target
        .counts(&[r#"outcome="error",service="linkd->libraryd""#], 1)
        .await;
}

#[tokio::test]
async fn the_time_limit_ends_the_injection_with_no_stop() {
    let (target, address) = layered(settings()).await;
    let order = json!({ "fault": "blackhole", "ratio": 100, "tenant": TENANT, "ttl_ms": 10_000 });
    send(target.post("/drill/start"), order.to_string()).await;
    let held = tokio::spawn(status(from(TENANT, address)));
    target.counts(&["simdrill_injected_in_flight"], 1).await;
    pass(Duration::from_secs(10)).await;
    assert_eq!(held.await.unwrap(), 504);
    assert_eq!(status(from(TENANT, address)).await, 200);
}

#[tokio::test]
async fn the_lease_ends_an_injection_that_nobody_renews() {
    let (target, address) = layered(settings()).await;
    target.start("error:503", 100).await;
    assert_eq!(status(from(TENANT, address)).await, 503);
    pass(Duration::from_secs(20)).await;
    assert_eq!(status(from(TENANT, address)).await, 200);
}

#[tokio::test]
async fn a_caller_who_gives_up_counts_as_a_missed_deadline() {
    let (target, address) = layered(settings()).await;
    target.start("blackhole", 100).await;
    let mut caller = TcpStream::connect(address).await.unwrap();
    let request = b"GET / HTTP/1.1\r\nhost: a\r\nx-tenant: tenant-drill\r\n\r\n";
    caller.write_all(request).await.unwrap();
    target.counts(&["simdrill_injected_in_flight"], 1).await;
    drop(caller);
    target.counts(&[r#"outcome="deadline_exceeded""#], 1).await;
    target.counts(&["in_flight"], 0).await;
}

#[tokio::test]
async fn each_request_is_counted_once_by_its_outcome() {
    let (target, address) = layered(settings()).await;
    for path in ["/200", "/204", "/404", "/429", "/500", "/504"] {
        status(get(address, path)).await;
    }
    status(get(address, "/").method("HEAD")).await;
    target.counts(&[r#"outcome="ok""#], 4).await;
    target.counts(&[r#"outcome="error""#], 2).await;
    target.counts(&[r#"outcome="deadline_exceeded""#], 1).await;
    target
        .counts(&["simdrill_request_duration_seconds_count"], 7)
        .await;
}

#[tokio::test]
async fn callers_cannot_grow_the_metrics_without_bound() {
    let (target, address) = layered(settings()).await;
    for tenant in 0..50 {
        status(from(&tenant.to_string(), address)).await;
    }
    status(from(TENANT, address)).await;
    assert_eq!(
        target
            .metrics()
            .await
            .matches("simdrill_in_flight{")
            .count(),
        33
    );
    target
        .counts(&["simdrill_requests_total", "(other)"], 19)
        .await;
    target.counts(&["simdrill_requests_total", TENANT], 1).await;
}

#[tokio::test]
async fn a_measuring_layer_never_injects() {
    let target = Target::new(settings()).await;
    let address = serve(app().layer(target.injector.measure("linkd"))).await;
    target.start("error:503", 100).await;
    assert_eq!(status(from(TENANT, address)).await, 200);
    target.counts(&[r#"outcome="ok",service="linkd""#], 1).await;
}
