//! A graceful stop, as stock `tokio::signal` sees it.

use std::future::pending;

use axum::{Router, body::Body, routing::get};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use simdrill::{Fault, ms, secs};
use simdrill_tokio::{TokioNodes, sweep};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::sleep;

use crate::fixture::alone;

async fn serve(is_graceful: bool) {
    let mut terminate = is_graceful.then(|| signal(SignalKind::terminate()).unwrap());
    let stopped = async move {
        match &mut terminate {
            Some(terminate) => drop(terminate.recv().await),
            None => pending().await,
        }
    };
    let app = Router::new().route("/", get(async || sleep(secs(2)).await));
    let listener = TcpListener::bind("0.0.0.0:80").await.unwrap();
    axum::serve(listener, app)
        .with_graceful_shutdown(stopped)
        .await
        .unwrap();
}

#[test]
fn a_request_under_way_is_answered_only_by_a_server_that_drains_within_its_grace() {
    for (is_graceful, grace, is_answered) in [
        (true, secs(30), true),
        (true, ms(500), false),
        (false, secs(30), false),
    ] {
        sweep(0..3, |sim| {
            for name in ["bystander", "server"] {
                sim.tokio_node(name, async move |_| serve(is_graceful).await);
            }
            // The second stop meets the second incarnation.
            for second in [1, 11] {
                sim.inject(Fault::stop("server", grace).at(secs(second)).lasting(ms(1)));
            }
            alone(sim, async move |node| {
                let client = Client::builder(TokioExecutor::new()).build_http::<Body>();
                let answers = async |url: &str| client.get(url.parse().unwrap()).await.is_ok();
                for second in [0, 10] {
                    node.sleep_until(secs(second)).await;
                    assert_eq!(answers("http://server/").await, is_answered);
                    assert!(answers("http://bystander/").await && answers("http://server/").await);
                }
            })
        });
    }
}
