//! An idle proxy is invisible on HTTP/1: each script plays the same with it as without it.

use crate::fixture::*;
use Step::*;
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

const GET: Step = Asks("GET / HTTP/1.1\r\nHost: a\r\n\r\n");
const OK: Step = Answers("HTTP/1.1 200 Fine\r\nContent-Length: 2\r\n\r\nok");

/// What one end does. The other end must see exactly that.
#[derive(Clone, Copy)]
enum Step<'a> {
    /// The caller sends a request's head, to which the proxy adds `x-forwarded-for`.
    Asks(&'a str),
    Sends(&'a str),
    Answers(&'a str),
    CallerHalfCloses,
    UpstreamCloses,
    Idles(u64),
}

async fn arrives(sent: &str, from: &mut TcpStream, expected: &str, to: &mut TcpStream) {
    let mut seen = vec![0; expected.len()];
    let crossing =
        async { tokio::try_join!(from.write_all(sent.as_bytes()), to.read_exact(&mut seen)) };
    soon(crossing).await.unwrap();
    assert_eq!(String::from_utf8_lossy(&seen), expected);
}

/// Returns the proxy, for its counts.
async fn plays_the_same(script: &[Step<'_>]) -> Target {
    let listener = TcpListener::bind(any_port()).await.unwrap();
    let direct = listener.local_addr().unwrap();
    let (target, proxy) = proxied(direct, "").await;
    for (address, added) in [(direct, ""), (proxy, "x-forwarded-for: 127.0.0.1\r\n")] {
        let Asks(first) = script[0] else {
            panic!("a script begins with a request")
        };
        let mut caller = calling(address, first).await;
        let mut upstream = soon(listener.accept()).await.unwrap().0;
        for (index, step) in script.iter().enumerate() {
            match *step {
                Asks(head) => {
                    let expected = format!("{}{added}\r\n", head.strip_suffix("\r\n").unwrap());
                    let unsent = if index == 0 { "" } else { head };
                    arrives(unsent, &mut caller, &expected, &mut upstream).await;
                }
                Sends(bytes) => arrives(bytes, &mut caller, bytes, &mut upstream).await,
                Answers(bytes) => arrives(bytes, &mut upstream, bytes, &mut caller).await,
                CallerHalfCloses => {
                    caller.shutdown().await.unwrap();
                    assert_eq!(until_closed(&mut upstream).await, "");
                }
                UpstreamCloses => {
                    upstream.shutdown().await.unwrap();
                    assert_eq!(until_closed(&mut caller).await, "");
                }
                Idles(seconds) => pass(Duration::from_secs(seconds)).await,
            }
        }
    }
    target
}

#[tokio::test]
async fn a_caller_who_half_closes_gets_the_reply() {
    plays_the_same(&[GET, CallerHalfCloses, OK, UpstreamCloses]).await;
}

#[tokio::test]
async fn a_request_that_ends_with_a_half_close_counts_by_whether_its_reply_is_taken() {
    for (is_gone, outcome) in [(false, "ok"), (true, "deadline_exceeded")] {
        let listener = TcpListener::bind(any_port()).await.unwrap();
        let (target, address) = proxied(listener.local_addr().unwrap(), "").await;
        // This blocks the only thread, so the proxy finds the request and its end together.
        let mut caller = std::net::TcpStream::connect(address).unwrap();
        std::io::Write::write_all(&mut caller, b"GET / HTTP/1.1\r\n\r\n").unwrap();
        caller.shutdown(std::net::Shutdown::Write).unwrap();
        let _reader = (!is_gone).then_some(caller);
        let mut upstream = soon(listener.accept()).await.unwrap().0;
        until_closed(&mut upstream).await;
        upstream.write_all(b"HTTP/1.1 204 \r\n\r\n").await.unwrap();
        target.counts(&[&format!("outcome=\"{outcome}\"")], 1).await;
    }
}

#[tokio::test]
async fn a_kept_connection_that_the_upstream_closes_is_closed_and_no_bad_gateway() {
    plays_the_same(&[GET, OK, GET, UpstreamCloses]).await;
    let target = plays_the_same(&[GET, OK, UpstreamCloses]).await;
    target.counts(&["simdrill_requests_total"], 1).await;
}

#[tokio::test]
async fn idleness_closes_nothing() {
    plays_the_same(&[
        GET,
        OK,
        Idles(31),
        GET,
        Idles(3600),
        OK,
        Idles(3600),
        GET,
        OK,
    ])
    .await;
}

#[tokio::test]
async fn any_target_arrives_as_it_was_written() {
    for line in [
        r#"GET /?q={"a":1}"#,
        "GET /a<b>`c/../%zz?d=é#e",
        "GET http://books.test/a",
        "OPTIONS *",
    ] {
        plays_the_same(&[Asks(&format!("{line} HTTP/1.1\r\nHost: a\r\n\r\n")), OK]).await;
    }
}

#[tokio::test]
async fn many_and_large_headers_keep_their_spelling_and_order() {
    let numbered = |count| String::from_iter((0..count).map(|n| format!("X-{}: {n}\r\n", n % 7)));
    let large = format!("X-Large:{}\r\n", "a".repeat(100_000));
    for fields in [numbered(100), numbered(1000), large] {
        plays_the_same(&[
            Asks(&format!("GET / HTTP/1.1\r\nHost: a\r\n{fields}\r\n")),
            Answers(&format!("HTTP/1.1 204 None\r\n{fields}\r\n")),
        ])
        .await;
    }
}

#[tokio::test]
async fn early_hints_and_continue_come_from_the_upstream_as_it_sends_them() {
    let expects = Asks("PUT / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n");
    let target = plays_the_same(&[
        GET,
        Answers("HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n"),
        OK,
        expects,
        Answers("HTTP/1.1 100 Go On\r\n\r\n"),
        Sends("body"),
        OK,
        expects,
        Answers("HTTP/1.1 417 No\r\nContent-Length: 0\r\n\r\n"),
        UpstreamCloses,
    ])
    .await;
    target.counts(&[r#"outcome="ok""#], 3).await;
}

#[tokio::test]
async fn every_way_to_end_a_body_is_followed() {
    let chunks = "3;name=value\r\none\r\n0\r\nX-Sum: 1\r\n\r\n";
    let target = plays_the_same(&[
        Asks("POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"),
        Answers("HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip, Chunked\r\n\r\n"),
        Answers(chunks),
        Sends(chunks),
        Asks("HEAD / HTTP/1.1\r\n\r\n"),
        Answers("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n"),
        GET,
        Answers("HTTP/1.1 304 Same\r\nContent-Length: 9\r\n\r\n"),
        Asks("GET / HTTP/1.0\r\n\r\n"),
        Answers("HTTP/1.0 200 OK\r\n\r\nup to the close"),
        UpstreamCloses,
    ])
    .await;
    target.counts(&[r#"outcome="ok""#], 4).await;
}
