//! An injector with its admin routes, and a small HTTP client.

use bytes::Bytes;
use http::{Request, Response, request::Builder};
use http_body_util::{BodyExt, Full};
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use serde_json::json;
use simdrill_live::{Injector, InjectorBuilder, Token, internal::Proxy};
use std::{net::SocketAddr, sync::Arc, time::Duration};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;

pub(crate) const SECRET: &str = "open-sesame-42";
pub(crate) const TENANT: &str = "tenant-drill";

pub(crate) struct Target {
    pub(crate) injector: Injector,
    pub(crate) admin: SocketAddr,
}

pub(crate) fn any_port() -> SocketAddr {
    ([127, 0, 0, 1], 0).into()
}

pub(crate) fn settings() -> InjectorBuilder {
    Injector::builder("libraryd", TENANT, Token::new(SECRET).unwrap())
}

pub(crate) async fn serve(app: axum::Router) -> SocketAddr {
    let listener = TcpListener::bind(any_port()).await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, app).into_future());
    address
}

pub(crate) async fn proxied(upstream: SocketAddr, prefix: &str) -> (Target, SocketAddr) {
    let (target, address, _) = drainable(upstream, prefix).await;
    (target, address)
}

/// A proxy, and what stops it and then says whether it drained.
pub(crate) async fn drainable(
    upstream: SocketAddr,
    prefix: &str,
) -> (Target, SocketAddr, impl Future<Output = bool> + use<>) {
    let injector = settings().build().unwrap();
    let upstream = format!("http://{upstream}{prefix}");
    let proxy = Proxy::bind(injector.clone(), any_port(), &upstream, any_port())
        .await
        .unwrap();
    let (address, admin) = (proxy.address(), proxy.admin_address());
    let stop = Arc::new(Notify::new());
    let served = tokio::spawn(proxy.serve_until(Arc::clone(&stop).notified_owned()));
    let drain = async move {
        stop.notify_one();
        served.await.unwrap()
    };
    (Target { injector, admin }, address, drain)
}

/// A connection on which `request` has been sent.
pub(crate) async fn calling(address: SocketAddr, request: &str) -> TcpStream {
    let mut caller = TcpStream::connect(address).await.unwrap();
    soon(caller.write_all(request.as_bytes())).await.unwrap();
    caller
}

pub(crate) async fn until_closed(stream: &mut TcpStream) -> String {
    let mut text = String::new();
    soon(stream.read_to_string(&mut text)).await.unwrap();
    text
}

/// Moves the clock on without waiting. It runs again afterwards, since sockets take real time.
pub(crate) async fn pass(time: Duration) {
    tokio::time::pause();
    tokio::time::sleep(time).await;
    tokio::time::resume();
}

pub(crate) fn get(address: SocketAddr, path: &str) -> Builder {
    Request::get(format!("http://{address}{path}"))
}

pub(crate) fn from(tenant: &str, address: SocketAddr) -> Builder {
    get(address, "/").header("x-tenant", tenant)
}

pub(crate) async fn send(head: Builder, body: impl Into<Bytes>) -> Response<String> {
    let client = Client::builder(TokioExecutor::new()).build_http();
    let response = client.request(head.body(Full::new(body.into())).unwrap());
    let (head, body) = soon(response).await.unwrap().into_parts();
    let body = soon(body.collect()).await.unwrap().to_bytes();
    Response::from_parts(head, String::from_utf8(body.into()).unwrap())
}

pub(crate) async fn status(head: Builder) -> u16 {
    send(head, "").await.status().as_u16()
}

/// Fails instead of hanging. The limit is under the lease, so the lease cannot rescue a test.
pub(crate) async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(15), future)
        .await
        .expect("it took too long")
}

impl Target {
    pub(crate) async fn new(settings: InjectorBuilder) -> Self {
        let injector = settings.build().unwrap();
        let routes = injector.admin(any_port()).await.unwrap();
        let admin = routes.address();
        tokio::spawn(routes.serve());
        Self { injector, admin }
    }

    pub(crate) fn post(&self, path: &str) -> Builder {
        get(self.admin, path)
            .method("POST")
            .header("authorization", format!("Bearer {SECRET}"))
    }

    pub(crate) async fn start(&self, fault: &str, ratio: u32) {
        let body = json!({ "fault": fault, "ratio": ratio, "tenant": TENANT, "seed": 7 });
        let reply = send(self.post("/drill/start"), body.to_string()).await;
        assert_eq!(reply.body(), r#"{"renew":true}"#);
    }

    pub(crate) async fn stop(&self) {
        assert_eq!(status(self.post("/drill/stop")).await, 200);
    }

    pub(crate) async fn metrics(&self) -> String {
        send(get(self.admin, "/metrics"), "").await.into_body()
    }

    /// Waits until the sample lines that hold all of `parts` add up to `expected`.
    pub(crate) async fn counts(&self, parts: &[&str], expected: usize) {
        let mut total = 0;
        for _ in 0..1000 {
            let metrics = self.metrics().await;
            total = (metrics.lines())
                .filter(|line| {
                    !line.starts_with('#') && parts.iter().all(|part| line.contains(part))
                })
                .map(|line| line.rsplit(' ').next().unwrap().parse::<usize>().unwrap())
                .sum();
            if total == expected {
                return;
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        panic!("{parts:?} stayed at {total}, not {expected}");
    }
}
