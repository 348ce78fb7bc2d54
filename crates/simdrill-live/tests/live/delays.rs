//! A delayed request arrives even if its caller has given up, as it would on a slow network.

use crate::calls::*;
use crate::fixture::*;
use axum::Router;
use std::{net::SocketAddr, time::Duration};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;

/// A request that has arrived: the length of its body, and what lets its handler finish.
type Write = (usize, oneshot::Sender<()>);

fn store(writes: UnboundedSender<Write>) -> Router {
    Router::new().fallback(async move |body: bytes::Bytes| {
        let (finish, finished) = oneshot::channel();
        writes.send((body.len(), finish)).unwrap();
        let _ = finished.await;
    })
}

/// Returns the write of a caller who left while it was delayed.
async fn abandoned<Caller>(
    target: &Target,
    writes: &mut UnboundedReceiver<Write>,
    call: impl Future<Output = Caller>,
) -> Write {
    target.start("delay:10000", 100).await;
    let caller = call.await;
    target.counts(&["simdrill_injected_in_flight"], 1).await;
    pass(Duration::from_secs(1)).await;
    drop(caller);
    target.counts(&[r#"outcome="deadline_exceeded""#], 1).await;
    assert!(writes.is_empty());
    pass(Duration::from_secs(9)).await;
    soon(writes.recv()).await.unwrap()
}

/// The write is served to its end, is counted once, and until then keeps a rollback from draining.
async fn is_served(target: &Target, (bytes, finish): Write) {
    assert_eq!(bytes, 5);
    target.counts(&["simdrill_injected_in_flight"], 1).await;
    finish.send(()).expect("the handler was cancelled");
    target.counts(&["in_flight"], 0).await;
    target.counts(&["simdrill_requests_total"], 1).await;
}

async fn post(address: SocketAddr) -> tokio::net::TcpStream {
    let head = format!("POST / HTTP/1.1\r\nhost: a\r\nx-tenant: {TENANT}\r\ncontent-length: 5");
    calling(address, &format!("{head}\r\n\r\nwrite")).await
}

async fn grpc_server(app: Router) -> SocketAddr {
    let incoming = tonic::transport::server::TcpIncoming::bind(any_port()).unwrap();
    let address = incoming.local_addr().unwrap();
    tokio::spawn(tonic::transport::Server::builder().serve_with_incoming(app, incoming));
    address
}

/// A service with the layer, or one behind the proxy.
async fn drillable(
    has_layer: bool,
    server: impl AsyncFn(Router) -> SocketAddr,
) -> (Target, SocketAddr, UnboundedReceiver<Write>) {
    let (written, writes) = unbounded_channel();
    let (target, address) = if has_layer {
        let target = Target::new(settings()).await;
        let address = server(store(written).layer(target.injector.layer())).await;
        (target, address)
    } else {
        proxied(server(store(written)).await, "").await
    };
    (target, address, writes)
}

#[tokio::test]
async fn a_delayed_request_arrives_after_its_caller_has_left() {
    for has_layer in [false, true] {
        let (target, address, mut writes) = drillable(has_layer, serve).await;
        is_served(
            &target,
            abandoned(&target, &mut writes, post(address)).await,
        )
        .await;
    }
}

#[tokio::test]
async fn a_delayed_grpc_call_arrives_after_it_was_cancelled() {
    for has_layer in [false, true] {
        let (target, address, mut writes) = drillable(has_layer, grpc_server).await;
        let call = async { Channel::to(address).await.call(grpc(TENANT), 5).await };
        is_served(&target, abandoned(&target, &mut writes, call).await).await;
    }
}

#[tokio::test]
async fn a_request_that_nobody_waits_for_is_served_for_a_minute_at_most() {
    for has_layer in [false, true] {
        let (target, address, mut writes) = drillable(has_layer, serve).await;
        let (_, mut finish) = abandoned(&target, &mut writes, post(address)).await;
        pass(Duration::from_secs(60)).await;
        soon(finish.closed()).await;
        target.counts(&["in_flight"], 0).await;
    }
}
