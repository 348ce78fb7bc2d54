//! The faults on a connection and on a reply do the same in the layer and the proxy, on HTTP/1 and 2.
//!
//! A fault that waits is given far longer than a test may take, so only its end lets the reply come.

use crate::fixture::*;
use axum::Router;
use axum::body::Body;
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::{server::conn::auto, service::TowerToHyperService};
use serde_json::json;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{net::SocketAddr, time::Duration};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

const BODY_BYTES: usize = 100_000;

struct Rig {
    target: Target,
    address: SocketAddr,
    http2: bool,
    served: Arc<AtomicUsize>,
}

#[derive(Debug, PartialEq)]
enum Heard {
    /// The status, and the length of the body.
    Whole(u16, usize),
    Broken,
}

const WHOLE: Heard = Heard::Whole(200, BODY_BYTES);

impl Rig {
    async fn new(is_proxy: bool, http2: bool) -> Self {
        println!("proxy: {is_proxy}, HTTP/2: {http2}");
        let served = Arc::new(AtomicUsize::new(0));
        let count = Arc::clone(&served);
        let app = Router::new().fallback(async move |uri: http::Uri| {
            count.fetch_add(1, SeqCst);
            let body = Full::new(Bytes::from(vec![b'x'; BODY_BYTES]));
            match uri.path() {
                // A body that is mapped has no known length.
                "/stream" => Body::new(body.map_frame(|frame| frame)),
                _ => Body::new(body),
            }
        });
        let (target, address) = if is_proxy {
            proxied(serve(app).await, "").await
        } else {
            let target = Target::new(settings()).await;
            let service = TowerToHyperService::new(app.layer(target.injector.layer()));
            let listener = tokio::net::TcpListener::bind(any_port()).await.unwrap();
            let address = listener.local_addr().unwrap();
            tokio::spawn(async move {
                while let Ok((stream, _)) = listener.accept().await {
                    let server = auto::Builder::new(TokioExecutor::new());
                    tokio::spawn(
                        server
                            .serve_connection(TokioIo::new(stream), service.clone())
                            .into_owned(),
                    );
                }
            });
            (target, address)
        };
        Self {
            target,
            address,
            http2,
            served,
        }
    }

    fn call(&self, method: &str, path: &str, tenant: &str) -> JoinHandle<Heard> {
        let client = Client::builder(TokioExecutor::new())
            .http2_only(self.http2)
            .build_http();
        let head = get(self.address, path)
            .method(method)
            .header("x-tenant", tenant);
        let reply = client.request(head.body(Full::<Bytes>::default()).unwrap());
        tokio::spawn(async move {
            let Ok(reply) = soon(reply).await else {
                return Heard::Broken;
            };
            let status = reply.status().as_u16();
            let body = soon(reply.collect()).await;
            body.map_or(Heard::Broken, |body| {
                Heard::Whole(status, body.to_bytes().len())
            })
        })
    }

    async fn has_served(&self, count: usize) {
        soon(async {
            while self.served.load(SeqCst) < count {
                sleep(Duration::from_millis(5)).await;
            }
        })
        .await;
        assert_eq!(self.served.load(SeqCst), count);
    }
}

async fn everywhere(test: impl AsyncFn(Rig)) {
    for (is_proxy, http2) in [(false, false), (false, true), (true, false), (true, true)] {
        test(Rig::new(is_proxy, http2).await).await;
    }
}

#[tokio::test]
async fn a_reset_breaks_the_request_unserved_and_a_cut_body_breaks_it_served() {
    for (fault, served) in [("reset", 0), ("cut_body", 2)] {
        everywhere(async |rig| {
            rig.target.start(fault, 100).await;
            for path in ["/", "/stream"] {
                assert_eq!(
                    rig.call("GET", path, TENANT).await.unwrap(),
                    Heard::Broken,
                    "{fault} {path}"
                );
            }
            rig.has_served(served).await;
            assert_ne!(
                rig.call("HEAD", "/", TENANT).await.unwrap(),
                Heard::Whole(200, 0)
            );
            rig.target.counts(&["requests_total", "\"error\""], 3).await;
            assert_eq!(rig.call("GET", "/", "public").await.unwrap(), WHOLE);
            rig.target.stop().await;
            assert_eq!(rig.call("GET", "/", TENANT).await.unwrap(), WHOLE);
        })
        .await;
    }
}

#[tokio::test]
async fn a_fault_that_waits_holds_the_reply_until_the_injection_ends() {
    for (fault, path, served, heard) in [
        ("lose_reply", "/", 1, Heard::Whole(504, 0)),
        ("jitter:4000000000", "/", 0, WHOLE),
        ("slow_body:600000", "/", 1, WHOLE),
        ("bandwidth:1", "/", 1, WHOLE),
        ("bandwidth:1", "/stream", 1, WHOLE),
    ] {
        everywhere(async |rig| {
            rig.target.start(fault, 100).await;
            let call = rig.call("POST", path, TENANT);
            rig.target.counts(&["injected_in_flight"], 1).await;
            rig.has_served(served).await;
            assert_eq!(rig.call("GET", path, "public").await.unwrap(), WHOLE);
            assert!(!call.is_finished(), "{fault} {path}");
            rig.target.stop().await;
            assert_eq!(call.await.unwrap(), heard, "{fault} {path}");
            rig.has_served(2).await;
            rig.target.counts(&["in_flight{"], 0).await;
        })
        .await;
    }
}

#[tokio::test]
async fn a_reply_at_a_limited_bandwidth_arrives_whole_and_no_sooner_than_its_size_allows() {
    everywhere(async |rig| {
        rig.target.start("bandwidth:1000", 100).await;
        for path in ["/", "/stream"] {
            let start = Instant::now();
            assert_eq!(rig.call("GET", path, TENANT).await.unwrap(), WHOLE);
            assert!(start.elapsed() >= Duration::from_millis(100), "{path}");
        }
        rig.target.counts(&["requests_total", "\"ok\""], 2).await;
    })
    .await;
}

#[tokio::test]
async fn a_route_and_a_method_narrow_a_fault() {
    everywhere(async |rig| {
        let order = json!({ "fault": "error:503", "ratio": 100, "tenant": TENANT, "route": "/pay", "method": "POST" });
        send(rig.target.post("/drill/start"), order.to_string()).await;
        assert_eq!(rig.call("POST", "/pay?to=1", TENANT).await.unwrap(), Heard::Whole(503, 0));
        for (method, path) in [("GET", "/pay"), ("POST", "/payments"), ("POST", "/?/pay")] {
            assert_eq!(rig.call(method, path, TENANT).await.unwrap(), WHOLE);
        }
    })
    .await;
}
