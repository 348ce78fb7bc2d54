//! The proxy passes requests on as they are, and streams.

use crate::fixture::*;
use axum::{Router, extract::Request};
use simdrill_live::internal::Proxy;
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

/// The caller's and the upstream's ends of a proxied request that began with `head`.
async fn ends(head: &str) -> (Target, TcpStream, TcpStream) {
    let listener = TcpListener::bind(any_port()).await.unwrap();
    let (target, address) = proxied(listener.local_addr().unwrap(), "").await;
    let caller = calling(address, head).await;
    (target, caller, soon(listener.accept()).await.unwrap().0)
}

/// Writes `sent` at one end, and reads the other until `expected` has arrived.
async fn crosses(from: &mut TcpStream, sent: &str, to: &mut TcpStream, expected: &str) {
    from.write_all(sent.as_bytes()).await.unwrap();
    let mut seen = Vec::new();
    while !seen.ends_with(expected.as_bytes()) {
        seen.push(soon(to.read_u8()).await.unwrap());
    }
}

#[tokio::test]
async fn a_request_goes_under_the_upstreams_path_with_its_callers_address() {
    let describe = async |request: Request| {
        let (head, body) = request.into_parts();
        let body = axum::body::to_bytes(body, 100).await.unwrap();
        let mut headers: Vec<_> = head
            .headers
            .iter()
            .map(|header| format!("{header:?}"))
            .collect();
        headers.sort();
        format!("{} {} {} {body:?}", head.method, head.uri, headers.concat())
    };
    let (_, address) = proxied(serve(Router::new().fallback(describe)).await, "/v1/").await;
    let request = (get(address, "/a%20b?c=d").method("PUT"))
        .header("host", "books.test")
        .header("x-forwarded-for", "client")
        .header("x-kept", "2");
    assert_eq!(
        send(request, "hello").await.body(),
        concat!(
            r#"PUT /v1/a%20b?c=d ("content-length", "5")("host", "books.test")"#,
            r#"("x-forwarded-for", "client, 127.0.0.1")("x-kept", "2") b"hello""#
        )
    );
}

#[tokio::test]
async fn bodies_stream_both_ways_and_a_broken_one_is_an_error() {
    let head = "POST / HTTP/1.1\r\nhost: a\r\ntransfer-encoding: chunked\r\n\r\n";
    let (target, mut caller, mut upstream) = ends(head).await;
    crosses(&mut caller, "3\r\none\r\n", &mut upstream, "one").await;
    let reply = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n3\r\ntwo\r\n";
    crosses(&mut upstream, reply, &mut caller, "two").await;
    crosses(&mut caller, "5\r\nthree\r\n", &mut upstream, "three").await;
    target.counts(&["simdrill_in_flight"], 1).await;
    drop(upstream);
    target.counts(&[r#"outcome="error""#], 1).await;
}

#[tokio::test]
async fn a_caller_who_leaves_in_the_middle_of_a_body_is_no_success() {
    let (target, mut caller, mut upstream) = ends("GET / HTTP/1.1\r\nhost: a\r\n\r\n").await;
    crosses(&mut caller, "", &mut upstream, "\r\n\r\n").await;
    let reply = "HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhalf";
    crosses(&mut upstream, reply, &mut caller, "half").await;
    pass(Duration::from_secs(1)).await;
    drop(caller);
    target.counts(&[r#"outcome="deadline_exceeded""#], 1).await;
}

#[tokio::test]
async fn an_upgraded_connection_is_passed_through() {
    let upgrade = "connection: upgrade\r\nupgrade: websocket\r\n\r\n";
    let (target, mut caller, mut upstream) =
        ends(&format!("GET / HTTP/1.1\r\nhost: a\r\n{upgrade}")).await;
    crosses(&mut caller, "", &mut upstream, "upgrade: websocket").await;
    let reply = format!("HTTP/1.1 101 Switching Protocols\r\n{upgrade}");
    crosses(&mut upstream, &reply, &mut caller, "\r\n\r\n").await;
    crosses(&mut caller, "ping", &mut upstream, "ping").await;
    crosses(&mut upstream, "pong", &mut caller, "pong").await;
    target.counts(&[r#"outcome="ok""#], 1).await;
}

#[tokio::test]
async fn a_dead_upstream_is_a_bad_gateway_and_not_serving() {
    // Bound and not listening: the port is ours, and refuses connections.
    let dead = TcpSocket::new_v4().unwrap();
    dead.bind(any_port()).unwrap();
    let (target, address) = proxied(dead.local_addr().unwrap(), "").await;
    assert_eq!(status(get(address, "/")).await, 502);
    assert_eq!(
        send(get(target.admin, "/healthz"), "").await.body(),
        "NOT_SERVING\n"
    );
    target.counts(&[r#"outcome="error""#], 1).await;
}

#[tokio::test]
async fn an_upstream_that_hangs_is_not_serving_though_its_kernel_takes_connections() {
    let hung = tokio::net::TcpListener::bind(any_port()).await.unwrap();
    let (target, _) = proxied(hung.local_addr().unwrap(), "").await;
    assert_eq!(status(get(target.admin, "/healthz")).await, 503);
    tokio::spawn(async { axum::serve(hung, Router::new()).await });
    assert_eq!(status(get(target.admin, "/healthz")).await, 200);
}

#[tokio::test]
async fn an_upstream_that_takes_connections_but_fails_the_handshake_is_not_serving() {
    let upstream = format!("https://{}", serve(Router::new()).await);
    let injector = settings().build().unwrap();
    let proxy = Proxy::bind(injector, any_port(), &upstream, any_port());
    let proxy = proxy.await.unwrap();
    let (address, admin) = (proxy.address(), proxy.admin_address());
    tokio::spawn(proxy.serve_until(std::future::pending()));
    assert_eq!(status(get(address, "/")).await, 502);
    assert_eq!(status(get(admin, "/healthz")).await, 503);
}

#[tokio::test]
async fn a_request_whose_end_is_ambiguous_is_refused() {
    let (_, address) = proxied(serve(Router::new()).await, "").await;
    for fields in [
        "content-length: 1\r\ntransfer-encoding: chunked",
        "content-length: 1\r\ncontent-length: 2",
        "content-length: +1",
        "transfer-encoding: chunked, gzip",
        "content-length : 1",
    ] {
        let request = format!("POST / HTTP/1.1\r\nhost: a\r\n{fields}\r\n\r\n");
        let reply = until_closed(&mut calling(address, &request).await).await;
        assert!(reply.starts_with("HTTP/1.1 400 "), "{fields}: {reply}");
    }
}

#[tokio::test]
async fn a_head_may_have_one_mib_and_no_more() {
    let head = |bytes: usize| format!("GET / HTTP/1.1\r\na: {}\r\n\r\n", "b".repeat(bytes - 23));
    let (_, mut caller, mut upstream) = ends(&head(1 << 20)).await;
    let mut arrived = vec![0; 1 << 20];
    soon(upstream.read_exact(&mut arrived)).await.unwrap();
    let reply = "HTTP/1.1 204 No Content\r\n\r\n";
    crosses(&mut upstream, reply, &mut caller, reply).await;
    let too_long = head((1 << 20) + 1);
    caller.write_all(too_long.as_bytes()).await.unwrap();
    assert!(until_closed(&mut caller).await.starts_with("HTTP/1.1 431 "));
}

#[tokio::test]
async fn an_injected_error_leaves_the_connection_fit_for_the_next_tenant() {
    let app = Router::new().fallback(async || "books");
    let (target, address) = proxied(serve(app).await, "").await;
    target.start("error:503", 100).await;
    let requests = format!(
        "POST / HTTP/1.1\r\nhost: a\r\nx-tenant: {TENANT}\r\ncontent-length: 4\r\n\r\nbody\
         GET / HTTP/1.1\r\nhost: a\r\nconnection: close\r\n\r\n"
    );
    let replies = until_closed(&mut calling(address, &requests).await).await;
    assert!(replies.starts_with("HTTP/1.1 503 "), "{replies}");
    assert!(replies.ends_with("books"), "{replies}");
}

#[tokio::test]
async fn a_blackhole_that_outlasts_the_upstreams_keep_alive_costs_the_next_tenant_nothing() {
    let listener = TcpListener::bind(any_port()).await.unwrap();
    let (target, address) = proxied(listener.local_addr().unwrap(), "").await;
    let request = format!("GET / HTTP/1.1\r\nx-tenant: {TENANT}\r\n\r\n");
    let reply = "HTTP/1.1 204 No Content\r\n\r\n";
    let mut caller = calling(address, &request).await;
    let mut kept = soon(listener.accept()).await.unwrap().0;
    crosses(&mut kept, reply, &mut caller, reply).await;
    target.start("blackhole", 100).await;
    caller.write_all(request.as_bytes()).await.unwrap();
    target.counts(&["simdrill_injected_in_flight"], 1).await;
    kept.shutdown().await.unwrap();
    target.stop().await;
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(soon(caller.read_u8()).await.unwrap());
    }
    caller.write_all(b"GET / HTTP/1.1\r\n\r\n").await.unwrap();
    let mut upstream = soon(listener.accept()).await.unwrap().0;
    crosses(&mut upstream, reply, &mut caller, reply).await;
}

#[tokio::test]
async fn a_reply_that_is_reset_half_way_does_not_look_whole() {
    let (target, mut caller, mut upstream) = ends("GET / HTTP/1.1\r\n\r\n").await;
    crosses(
        &mut upstream,
        "HTTP/1.1 200 OK\r\n\r\nhalf",
        &mut caller,
        "half",
    )
    .await;
    upstream.set_zero_linger().unwrap();
    drop(upstream);
    let error = soon(caller.read_to_end(&mut Vec::new())).await.unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset);
    target.counts(&[r#"outcome="error""#], 1).await;
}

#[tokio::test]
async fn a_delayed_request_gets_a_new_connection_if_the_upstream_closed_the_kept_one() {
    let listener = TcpListener::bind(any_port()).await.unwrap();
    let (target, address) = proxied(listener.local_addr().unwrap(), "").await;
    let request = format!("GET / HTTP/1.1\r\nx-tenant: {TENANT}\r\n\r\n");
    let reply = "HTTP/1.1 204 No Content\r\n\r\n";
    let mut caller = calling(address, &request).await;
    let mut kept = soon(listener.accept()).await.unwrap().0;
    crosses(&mut kept, reply, &mut caller, reply).await;
    target.start("delay:3600000", 100).await;
    caller.write_all(request.as_bytes()).await.unwrap();
    target.counts(&["simdrill_injected_in_flight"], 1).await;
    drop(kept);
    target.stop().await;
    let mut upstream = soon(listener.accept()).await.unwrap().0;
    crosses(&mut upstream, reply, &mut caller, reply).await;
}

#[tokio::test]
async fn a_blackhole_gives_back_the_place_of_a_caller_who_leaves() {
    let (target, address) = proxied(serve(Router::new()).await, "").await;
    target.start("blackhole", 100).await;
    let body = "b".repeat(1 << 20);
    let request = format!(
        "POST / HTTP/1.1\r\nx-tenant: {TENANT}\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    let caller = calling(address, &request).await;
    let stays = tokio::spawn(status(from(TENANT, address)));
    target.counts(&["simdrill_injected_in_flight"], 2).await;
    drop(caller);
    target.counts(&["simdrill_injected_in_flight"], 1).await;
    target.stop().await;
    assert_eq!(stays.await.unwrap(), 504);
    target.counts(&[r#"outcome="deadline_exceeded""#], 2).await;
}

#[tokio::test]
async fn a_caller_who_gives_up_on_a_silent_upstream_is_counted_at_once() {
    let (target, mut caller, mut upstream) = ends("GET / HTTP/1.1\r\nhost: a\r\n\r\n").await;
    crosses(&mut caller, "", &mut upstream, "\r\n\r\n").await;
    pass(Duration::from_secs(1)).await;
    drop(caller);
    target.counts(&[r#"outcome="deadline_exceeded""#], 1).await;
    assert_eq!(until_closed(&mut upstream).await, "");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_upstream_cannot_be_the_proxy_itself() {
    for as_admin in [false, true] {
        // Bound and not listening, the port stays ours, and the proxy can still bind it.
        let holder = TcpSocket::new_v4().unwrap();
        holder.set_reuseaddr(true).unwrap();
        holder.bind(any_port()).unwrap();
        let own = holder.local_addr().unwrap();
        let (listen, admin) = match as_admin {
            true => (any_port(), own),
            false => (own, any_port()),
        };
        let injector = settings().build().unwrap();
        let bound = Proxy::bind(injector, listen, &format!("http://{own}"), admin).await;
        assert_eq!(
            bound.unwrap_err().to_string(),
            "the upstream is one of the proxy's own addresses"
        );
    }
}
