//! A proxy that is told to stop finishes what it has begun.

use crate::calls::*;
use crate::fixture::*;
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

#[tokio::test]
async fn a_drain_closes_idle_connections_and_serves_the_requests_under_way_or_held() {
    let listener = TcpListener::bind(any_port()).await.unwrap();
    let (target, address, drain) = drainable(listener.local_addr().unwrap(), "").await;
    let request = format!("GET / HTTP/1.1\r\nx-tenant: {TENANT}\r\n\r\n");
    let reply = b"HTTP/1.1 204 None\r\n\r\n";
    let mut idle = calling(address, &request).await;
    let mut kept = soon(listener.accept()).await.unwrap().0;
    kept.write_all(reply).await.unwrap();
    soon(idle.read_exact(&mut reply.clone())).await.unwrap();
    let busy = calling(address, &request).await;
    let under_way = soon(listener.accept()).await.unwrap().0;
    target.start("delay:3600000", 100).await;
    let held = calling(address, &request).await;
    target.counts(&["simdrill_injected_in_flight"], 1).await;

    let drained = tokio::spawn(drain);
    assert_eq!(until_closed(&mut idle).await, "");
    let released = soon(listener.accept()).await.unwrap().0;
    assert_eq!(status(get(target.admin, "/healthz")).await, 503);
    assert!(!drained.is_finished());
    for (mut upstream, mut caller) in [(under_way, busy), (released, held)] {
        upstream.write_all(reply).await.unwrap();
        let last = "HTTP/1.1 204 None\r\nconnection: close\r\n\r\n";
        assert_eq!(until_closed(&mut caller).await, last);
    }
    assert!(soon(drained).await.unwrap());
}

#[tokio::test]
async fn a_drain_waits_for_a_grpc_call_but_not_for_ever() {
    for finishes in [true, false] {
        let mut upstream = Upstream::start(100).await;
        let (target, address, drain) = drainable(upstream.address, "").await;
        let channel = Channel::to(address).await;
        let reply = channel.call(grpc("a"), 1).await.0;
        let (_request, mut respond) = upstream.next().await;
        let drained = tokio::spawn(drain);
        while status(get(target.admin, "/healthz")).await == 200 {}
        if finishes {
            succeed(&mut respond, vec![1]);
            assert_eq!(read(soon(reply).await.unwrap().body_mut()).await, [1]);
        } else {
            pass(Duration::from_secs(25)).await;
        }
        assert_eq!(soon(drained).await.unwrap(), finishes);
    }
}
