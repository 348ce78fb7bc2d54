//! On HTTP/2, an idle proxy is invisible, and a busy one lets no call hold up another.

use crate::calls::*;
use crate::fixture::*;
use h2::Reason;
use http::{HeaderValue, Request, Response};
use std::{future::poll_fn, net::SocketAddr, time::Duration};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

/// Runs `claim` with the upstream's own address, and then with the proxy's.
async fn either_way(streams: u32, claim: impl AsyncFn(&mut Upstream, SocketAddr)) {
    let mut upstream = Upstream::start(streams).await;
    let (direct, (_, proxy)) = (upstream.address, proxied(upstream.address, "").await);
    claim(&mut upstream, direct).await;
    claim(&mut upstream, proxy).await;
}

#[tokio::test]
async fn held_calls_with_large_bodies_hold_up_no_other_tenant_on_their_connection() {
    for fault in ["blackhole", "delay:3600000"] {
        let mut upstream = Upstream::start(100).await;
        let (target, address) = proxied(upstream.address, "").await;
        let channel = Channel::to(address).await;
        target.start(fault, 100).await;
        let mut held = Vec::new();
        for bytes in [vec![4 << 20; 8], vec![16 << 10; 292]].concat() {
            held.push(channel.call(grpc(TENANT), bytes).await);
        }
        target.counts(&["simdrill_injected_in_flight"], 300).await;
        for _ in 0..10 {
            upstream.echoes(&channel, 300_000).await;
        }
        target.counts(&[r#"outcome="ok""#, "public"], 10).await;
        target.counts(&["simdrill_injected_in_flight"], 300).await;
    }
}

#[tokio::test]
async fn blackholed_calls_take_none_of_the_window_of_a_server_with_the_layer() {
    let target = Target::new(settings()).await;
    let app = axum::Router::new().fallback(async |body: bytes::Bytes| body);
    let incoming = tonic::transport::server::TcpIncoming::bind(any_port()).unwrap();
    let address = incoming.local_addr().unwrap();
    let server = tonic::transport::Server::builder().layer(target.injector.layer());
    tokio::spawn(server.serve_with_incoming(app, incoming));
    let channel = Channel::to(address).await;
    target.start("blackhole", 100).await;
    let mut held = Vec::new();
    for _ in 0..4 {
        held.push(channel.call(grpc(TENANT), 2 << 20).await);
    }
    target.counts(&["simdrill_injected_in_flight"], 4).await;
    let reply = soon(channel.call(grpc("public"), 1 << 20).await.0).await;
    assert_eq!(read(reply.unwrap().body_mut()).await.len(), 1 << 20);
}

#[tokio::test]
async fn one_callers_open_streams_do_not_use_up_anothers() {
    either_way(1, async |upstream, address| {
        let watcher = Channel::to(address).await;
        let _watch = watcher.call(grpc("a"), 1).await;
        let _open = upstream.next().await;
        upstream.echoes(&Channel::to(address).await, 1).await;
    })
    .await;
}

#[tokio::test]
async fn the_proxy_opens_another_connection_when_the_upstreams_is_full() {
    let mut upstream = Upstream::start(2).await;
    let channel = Channel::to(proxied(upstream.address, "").await.1).await;
    let (mut calls, mut open) = (Vec::new(), Vec::new());
    for _ in 0..7 {
        calls.push(channel.call(grpc("a"), 1).await);
    }
    for _ in 0..7 {
        open.push(upstream.next().await);
    }
    upstream.echoes(&channel, 1).await;
}

#[tokio::test]
async fn a_caller_who_reads_nothing_holds_up_no_other() {
    either_way(100, async |upstream, address| {
        let (sleeper, mut unread) = (Channel::to(address).await, Vec::new());
        for _ in 0..4 {
            let call = sleeper.call(grpc("a"), 1).await;
            succeed(&mut upstream.next().await.1, vec![0; 4 << 20]);
            unread.push(soon(call.0).await.unwrap());
        }
        upstream.echoes(&Channel::to(address).await, 4 << 20).await;
    })
    .await;
}

#[tokio::test]
async fn the_authority_arrives() {
    either_way(100, async |upstream, address| {
        let _call = Channel::to(address).await.call(grpc("a"), 1).await;
        let request = upstream.next().await.0;
        assert_eq!(request.uri(), "http://books.test:7/Books/Get");
    })
    .await;
}

#[tokio::test]
async fn twenty_kb_of_metadata_and_a_hundred_headers_cross_both_ways() {
    either_way(100, async |upstream, address| {
        let large = HeaderValue::try_from("m".repeat(20_000)).unwrap();
        let head = (0..100).fold(grpc("a"), |head, n| head.header(format!("x-{n}"), n));
        let channel = Channel::to(address).await;
        let reply = channel.call(head.header("large", &large), 1).await.0;
        let (request, mut respond) = upstream.next().await;
        let mut echo = Response::new(());
        *echo.headers_mut() = request.headers().clone();
        respond.send_response(echo, true).unwrap();
        let reply = soon(reply).await.unwrap();
        assert_eq!(reply.headers()["large"], large);
        assert_eq!(reply.headers()["x-99"], "99");
        // gRPC reads a status from the head only if the head ends the stream.
        assert!(reply.body().is_end_stream());
    })
    .await;
}

#[tokio::test]
async fn an_idle_channel_stays_open() {
    either_way(100, async |upstream, address| {
        let channel = Channel::to(address).await;
        upstream.echoes(&channel, 1).await;
        pass(Duration::from_secs(3600)).await;
        upstream.echoes(&channel, 1).await;
    })
    .await;
}

#[tokio::test]
async fn an_upstream_that_closes_fails_only_the_call_under_way_and_as_unavailable() {
    let mut upstream = Upstream::start(100).await;
    let channel = Channel::to(proxied(upstream.address, "").await.1).await;
    let reply = channel.call(grpc("a"), 1).await.0;
    let (_request, mut respond) = upstream.next().await;
    let _unfinished = respond.send_response(Response::new(()), false);
    let mut body = soon(reply).await.unwrap().into_body();
    upstream.connections.lock().unwrap().abort_all();
    let trailers = soon(body.trailers()).await.unwrap();
    assert_eq!(trailers.unwrap()["grpc-status"], "14");
    upstream.echoes(&channel, 1).await;
}

#[tokio::test]
async fn a_reset_crosses_in_either_direction_with_its_reason() {
    either_way(100, async |upstream, address| {
        let channel = Channel::to(address).await;
        let reply = channel.call(grpc("a"), 1).await.0;
        upstream.next().await.1.send_reset(Reason::REFUSED_STREAM);
        let refusal = soon(reply).await.unwrap_err();
        assert_eq!(refusal.reason(), Some(Reason::REFUSED_STREAM));

        let call = channel.call(grpc("a"), 1).await;
        let (_request, mut respond) = upstream.next().await;
        drop(call);
        let reset = soon(poll_fn(|context| respond.poll_reset(context))).await;
        assert_eq!(reset.unwrap(), Reason::CANCEL);
    })
    .await;
}

#[tokio::test]
async fn what_is_not_grpc_goes_as_http1_with_its_host_cookies_and_hints() {
    let listener = TcpListener::bind(any_port()).await.unwrap();
    let (target, address) = proxied(listener.local_addr().unwrap(), "").await;
    let head = Request::post("http://books.test/a?b")
        .header("cookie", "c=1")
        .header("cookie", "d=2");
    let mut reply = Channel::to(address).await.call(head, 1).await.0;
    let (mut upstream, mut request) = (soon(listener.accept()).await.unwrap().0, String::new());
    while !request.ends_with("\u{7}\r\n0\r\n\r\n") {
        request.push(soon(upstream.read_u8()).await.unwrap().into());
    }
    for line in ["POST /a?b HTTP/1.1", "host: books.test", "cookie: c=1; d=2"] {
        assert!(request.lines().any(|sent| sent == line), "{request}");
    }
    let replies = "HTTP/1.1 103 Early Hints\r\nlink: </a.css>\r\n\r\n\
                   HTTP/1.1 200 OK\r\nconnection: keep-alive\r\ncontent-length: 2\r\n\r\nok";
    upstream.write_all(replies.as_bytes()).await.unwrap();
    let hint = soon(poll_fn(|context| reply.poll_informational(context))).await;
    assert_eq!(hint.unwrap().unwrap().headers()["link"], "</a.css>");
    assert_eq!(read(soon(reply).await.unwrap().body_mut()).await, b"ok");
    target.counts(&[r#"outcome="ok""#], 1).await;
}
