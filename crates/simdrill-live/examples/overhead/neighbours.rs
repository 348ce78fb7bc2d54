//! What a blackhole of large gRPC calls costs another tenant, whose calls share their connection.

use bytes::Bytes;
use h2::client::SendRequest;
use http::{HeaderMap, Request, Response};
use std::net::SocketAddr;
use std::time::{Duration, Instant};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{interval, sleep, timeout};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const RATIO_MAX: f64 = 1.25;
const ROUNDS: usize = 5;
const TURN: Duration = Duration::from_secs(2);
const LARGE: Bytes = Bytes::from_static(&[7; 1 << 20]);
const SMALL: Bytes = Bytes::from_static(&[7; 1 << 10]);
/// With a large call every 10 ms, this keeps 300 of them held.
const DEADLINE: Duration = Duration::from_secs(3);

/// A gRPC server that reads each request and replies with nothing.
pub(crate) async fn upstream(listener: TcpListener) -> Result {
    loop {
        let stream = listener.accept().await?.0;
        stream.set_nodelay(true)?;
        let mut server = h2::server::Builder::new();
        server
            .initial_window_size(1 << 20)
            .initial_connection_window_size(1 << 20);
        let mut connection = server.handshake::<_, Bytes>(stream).await?;
        tokio::spawn(async move {
            while let Some(Ok((request, mut respond))) = connection.accept().await {
                tokio::spawn(async move {
                    let mut body = request.into_body();
                    while let Some(data) = body.data().await {
                        body.flow_control().release_capacity(data?.len())?;
                    }
                    let status = ("grpc-status".parse()?, 0.into());
                    let mut reply = respond.send_response(Response::new(()), false)?;
                    Result::Ok(reply.send_trailers(HeaderMap::from_iter([status]))?)
                });
            }
        });
    }
}

/// The cases take turns, so that all see the same machine.
pub(crate) async fn compare(
    proxy: SocketAddr,
    tenant: &'static str,
    blackhole: impl Fn(bool) -> Result,
) -> Result {
    let stream = TcpStream::connect(proxy).await?;
    stream.set_nodelay(true)?;
    let (channel, connection) = h2::client::handshake(stream).await?;
    tokio::spawn(connection);
    let [mut served, mut blackholed, mut alone, mut beside_held] = [const { Vec::new() }; 4];
    for _ in 0..ROUNDS {
        time_calls(&channel, &mut alone).await?;
        let traffic = tokio::spawn(large_calls(channel.clone(), tenant));
        time_calls(&channel, &mut served).await?;
        blackhole(true)?;
        sleep(DEADLINE).await;
        time_calls(&channel, &mut blackholed).await?;
        traffic.abort();
        // A new injection has a whole lease.
        blackhole(false).and_then(|()| blackhole(true))?;
        let mut held = JoinSet::from_iter((0..300).map(|_| call(channel.clone(), tenant, LARGE)));
        sleep(Duration::from_secs(1)).await;
        time_calls(&channel, &mut beside_held).await?;
        if held.try_join_next().is_some() {
            return Err("the blackhole let a call go, so this measured no drill".into());
        }
        drop(held);
        blackhole(false)?;
    }
    println!(
        "proxy, another tenant's gRPC calls: all {} completed",
        served.len() + blackholed.len() + alone.len() + beside_held.len()
    );
    report(
        "100 calls of 1 MiB a second, blackholed and served",
        blackholed,
        served,
    );
    report("300 calls of 1 MiB held, and none", beside_held, alone);
    Ok(())
}

fn report(cases: &str, drilled: Vec<Duration>, usual: Vec<Duration>) {
    let [drilled, usual] = [drilled, usual].map(|mut times| {
        times.sort();
        times[times.len() * 99 / 100].as_secs_f64() * 1e3
    });
    let ratio = drilled / usual;
    let verdict = if ratio <= RATIO_MAX { "met" } else { "MISSED" };
    println!(
        "  p99 beside {cases}: {drilled:.3} ms and {usual:.3} ms, {ratio:.2} times \
         (the aim is {RATIO_MAX}: {verdict})"
    );
}

async fn time_calls(channel: &SendRequest<Bytes>, times: &mut Vec<Duration>) -> Result {
    let mut ticks = interval(Duration::from_millis(1));
    let began = Instant::now();
    while began.elapsed() < TURN {
        ticks.tick().await;
        let start = Instant::now();
        let limit = Duration::from_secs(10);
        timeout(limit, call(channel.clone(), "public", SMALL)).await??;
        times.push(start.elapsed());
    }
    Ok(())
}

async fn large_calls(channel: SendRequest<Bytes>, tenant: &'static str) {
    let (mut ticks, mut calls) = (interval(Duration::from_millis(10)), JoinSet::new());
    loop {
        ticks.tick().await;
        calls.spawn(timeout(DEADLINE, call(channel.clone(), tenant, LARGE)));
        while calls.try_join_next().is_some() {}
    }
}

async fn call(channel: SendRequest<Bytes>, tenant: &'static str, message: Bytes) -> Result {
    let head = Request::post("http://bench/Books/Put")
        .header("content-type", "application/grpc")
        .header("x-tenant", tenant);
    let (reply, mut body) = channel.ready().await?.send_request(head.body(())?, false)?;
    body.send_data(message, true)?;
    match reply.await?.body_mut().trailers().await? {
        Some(trailers) if trailers["grpc-status"] == "0" => Ok(()),
        _ => Err("a call failed".into()),
    }
}
