//! What the layer and the proxy cost: `cargo run --release -p simdrill-live --example overhead`.
//!
//! The proxy runs in a process of its own, as it does in use. Its memory is read with `ps`.
//! With the argument `grpc`, it measures only what a blackhole costs another tenant, and with `tcp`
//! only the proxy for databases.

#![allow(
    clippy::disallowed_methods,
    reason = "a benchmark reads the real clock"
)]

mod neighbours;
mod tcp;

use axum::{Router, routing::get};
use http::{Request, Response};
use http_body_util::BodyExt;
use simdrill_live::{Injector, Token, internal::Proxy};
use std::convert::Infallible;
use std::hint::black_box;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{Child, Command, Stdio};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};
use tower_layer::Layer;
use tower_service::Service;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const TENANT: &str = "tenant-drill";
const SECRET: &str = "benchmark";
const ROUND_TRIPS: usize = 20_000;

fn main() -> Result {
    let settings = || Token::new(SECRET).map(|token| Injector::builder("bench", TENANT, token));
    let injector = settings()?.build()?;
    let any_port = SocketAddr::from(([127, 0, 0, 1], 0));
    let runtime = tokio::runtime::Runtime::new()?;
    let argument = std::env::args().nth(1);
    if argument.as_deref() == Some("grpc") {
        return grpc(&runtime, any_port);
    }
    if argument.as_deref() == Some("tcp") {
        return tcp::measure();
    }
    if let Some(upstream) = argument {
        let proxy = match upstream.strip_prefix("tcp://") {
            Some(upstream) => {
                runtime.block_on(Proxy::bind_tcp(settings()?, any_port, upstream, any_port))?
            }
            None => runtime.block_on(Proxy::bind(injector, any_port, &upstream, any_port))?,
        };
        println!("{} {}", proxy.address(), proxy.admin_address());
        runtime.block_on(proxy.serve_until(std::future::pending()));
        return Ok(());
    }
    for tenant in ["public", TENANT] {
        let bare = runtime.block_on(nanoseconds_per_call(Answer, tenant));
        let layered =
            runtime.block_on(nanoseconds_per_call(injector.layer().layer(Answer), tenant));
        println!(
            "idle layer, {tenant}: adds {:.0} ns a request",
            layered - bare
        );
    }

    let listener = runtime.block_on(tokio::net::TcpListener::bind(any_port))?;
    let upstream = listener.local_addr()?;
    runtime
        .spawn(axum::serve(listener, Router::new().route("/", get(async || "ok"))).into_future());
    let proxy = ProxyProcess::start("http", upstream)?;
    latency(
        "proxy",
        [upstream, proxy.address],
        &request_from("public"),
        "\r\n\r\nok",
    )?;
    memory(&proxy)?;
    grpc(&runtime, any_port)?;
    tcp::measure()
}

fn grpc(runtime: &tokio::runtime::Runtime, any_port: SocketAddr) -> Result {
    let listener = runtime.block_on(tokio::net::TcpListener::bind(any_port))?;
    let proxy = ProxyProcess::start("http", listener.local_addr()?)?;
    runtime.spawn(neighbours::upstream(listener));
    let blackhole = |is_on| match is_on {
        true => proxy.start_blackhole(TENANT),
        false => proxy.post("stop", ""),
    };
    runtime.block_on(neighbours::compare(proxy.address, TENANT, blackhole))
}

/// The best of several batches, which is the one least disturbed by other work.
async fn nanoseconds_per_call<S, B>(mut service: S, tenant: &'static str) -> f64
where
    S: Service<Request<()>, Response = Response<B>, Error = Infallible>,
    B: http_body::Body<Error = Infallible> + Unpin,
{
    const CALLS: u32 = 2_000;
    let mut best = Duration::MAX;
    for _ in 0..200 {
        let start = Instant::now();
        for _ in 0..CALLS {
            let request = Request::get("/")
                .header("x-tenant", tenant)
                .body(())
                .unwrap();
            let Ok(mut response) = service.call(black_box(request)).await;
            black_box(response.body_mut().frame().await);
        }
        best = best.min(start.elapsed());
    }
    best.as_secs_f64() * 1e9 / f64::from(CALLS)
}

/// Direct and proxied requests take turns, so that both see the same machine.
fn latency(
    name: &str,
    [upstream, proxy]: [SocketAddr; 2],
    request: &str,
    reply_end: &str,
) -> Result {
    let mut routes = [
        (TcpStream::connect(upstream)?, vec![]),
        (TcpStream::connect(proxy)?, vec![]),
    ];
    for _ in 0..ROUND_TRIPS {
        for (stream, times) in &mut routes {
            let start = Instant::now();
            exchange(stream, request, reply_end)?;
            times.push(start.elapsed());
        }
    }
    let [direct, proxied] = routes.map(|(_, mut times)| {
        times.sort();
        times[times.len() / 2].as_secs_f64() * 1e3
    });
    println!(
        "{name}: adds {:.3} ms at the median ({direct:.3} direct, {proxied:.3} proxied)",
        proxied - direct
    );
    Ok(())
}

fn memory(proxy: &ProxyProcess) -> Result {
    println!("proxy memory, idle: {:.1} MB", proxy.megabytes()?);
    proxy.start_blackhole(TENANT)?;
    let mut held = Vec::new();
    for _ in 0..Injector::HOLD_MAX {
        let mut stream = TcpStream::connect(proxy.address)?;
        stream.write_all(request_from(TENANT).as_bytes())?;
        held.push(stream);
    }
    std::thread::sleep(Duration::from_secs(1));
    println!(
        "proxy memory, {} held: {:.1} MB",
        held.len(),
        proxy.megabytes()?
    );
    let mut stream = TcpStream::connect(proxy.address)?;
    for sent in 1..=100_000 {
        exchange(&mut stream, &request_from(TENANT), "\r\n\r\n")?;
        if sent % 1_000 == 0 {
            proxy.post("renew", "")?;
        }
        if sent % 50_000 == 0 {
            println!(
                "proxy memory, {sent} more past the limit: {:.1} MB",
                proxy.megabytes()?
            );
        }
    }
    Ok(())
}

fn request_from(tenant: &str) -> String {
    format!("GET / HTTP/1.1\r\nhost: a\r\nx-tenant: {tenant}\r\n\r\n")
}

fn exchange(stream: &mut TcpStream, request: &str, reply_end: &str) -> Result {
    stream.write_all(request.as_bytes())?;
    let (mut reply, mut length) = ([0; 1024], 0);
    while !reply[..length].ends_with(reply_end.as_bytes()) {
        match stream.read(&mut reply[length..])? {
            0 => return Err(String::from_utf8_lossy(&reply[..length]).into()),
            more => length += more,
        }
    }
    Ok(())
}

#[derive(Clone)]
struct Answer;

impl Service<Request<()>> for Answer {
    type Response = Response<http_body_util::Full<&'static [u8]>>;
    type Error = Infallible;
    type Future = std::future::Ready<std::result::Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<std::result::Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<()>) -> Self::Future {
        black_box(request);
        std::future::ready(Ok(Response::new(http_body_util::Full::new(&b"ok"[..]))))
    }
}

struct ProxyProcess {
    child: Child,
    address: SocketAddr,
    admin: SocketAddr,
}

impl ProxyProcess {
    fn start(scheme: &str, upstream: SocketAddr) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        let mut child = command
            .arg(format!("{scheme}://{upstream}"))
            .stdout(Stdio::piped())
            .spawn()?;
        let mut line = String::new();
        BufReader::new(child.stdout.take().ok_or("no pipe")?).read_line(&mut line)?;
        let (address, admin) = line
            .trim()
            .split_once(' ')
            .ok_or("the proxy did not start")?;
        Ok(Self {
            address: address.parse()?,
            admin: admin.parse()?,
            child,
        })
    }

    fn start_blackhole(&self, tenant: &str) -> Result {
        let order = format!(r#"{{"fault":"blackhole","ratio":100,"tenant":"{tenant}"}}"#);
        self.post("start", &order)
    }

    /// A reply in JSON is a success.
    fn post(&self, route: &str, body: &str) -> Result {
        let length = body.len();
        let head = format!("host: a\r\nauthorization: Bearer {SECRET}\r\ncontent-length: {length}");
        let request =
            format!("POST /drill/{route} HTTP/1.1\r\n{head}\r\nconnection: close\r\n\r\n{body}");
        exchange(&mut TcpStream::connect(self.admin)?, &request, "}")
    }

    fn megabytes(&self) -> Result<f64> {
        let id = self.child.id().to_string();
        let kilobytes = Command::new("ps")
            .args(["-o", "rss=", "-p", &id])
            .output()?
            .stdout;
        Ok(String::from_utf8(kilobytes)?.trim().parse::<f64>()? * 1024.0 / 1e6)
    }
}

impl Drop for ProxyProcess {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
