//! Both ends of HTTP/2 calls, driven frame by frame.

use crate::fixture::*;
use bytes::Bytes;
use h2::client::{ResponseFuture, SendRequest};
use h2::server::SendResponse;
use h2::{RecvStream, SendStream};
use http::{HeaderMap, Request, Response, request::Builder};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::task::JoinSet;

/// A server that hands each call to the test.
pub(crate) struct Upstream {
    pub(crate) address: SocketAddr,
    pub(crate) connections: Arc<Mutex<JoinSet<()>>>,
    calls: UnboundedReceiver<(Request<RecvStream>, SendResponse<Bytes>)>,
}

/// One connection, which all its calls share.
pub(crate) struct Channel(SendRequest<Bytes>);

pub(crate) fn grpc(tenant: &str) -> Builder {
    Request::post("http://books.test:7/Books/Get")
        .header("content-type", "application/grpc")
        .header("x-tenant", tenant)
}

pub(crate) async fn read(body: &mut RecvStream) -> Vec<u8> {
    let mut whole = Vec::new();
    while let Some(data) = soon(body.data()).await {
        let data = data.unwrap();
        body.flow_control().release_capacity(data.len()).unwrap();
        whole.extend(data);
    }
    whole
}

pub(crate) fn succeed(respond: &mut SendResponse<Bytes>, body: Vec<u8>) {
    let head = Response::builder().header("content-type", "application/grpc");
    let mut reply = respond
        .send_response(head.body(()).unwrap(), false)
        .unwrap();
    reply.send_data(body.into(), false).unwrap();
    let status = ("grpc-status".parse().unwrap(), 0.into());
    reply.send_trailers(HeaderMap::from_iter([status])).unwrap();
}

impl Upstream {
    /// It takes `streams` calls at once on each connection.
    pub(crate) async fn start(streams: u32) -> Self {
        let listener = TcpListener::bind(any_port()).await.unwrap();
        let (address, (arrived, calls)) = (listener.local_addr().unwrap(), unbounded_channel());
        let connections = Arc::<Mutex<JoinSet<()>>>::default();
        let tasks = Arc::clone(&connections);
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                stream.set_nodelay(true).unwrap();
                let mut server = h2::server::Builder::new();
                let handshake = server.max_concurrent_streams(streams).handshake(stream);
                let arrived = arrived.clone();
                tasks.lock().unwrap().spawn(async move {
                    let mut connection = handshake.await.unwrap();
                    while let Some(Ok(call)) = connection.accept().await {
                        let _ = arrived.send(call);
                    }
                });
            }
        });
        Self {
            address,
            connections,
            calls,
        }
    }

    pub(crate) async fn next(&mut self) -> (Request<RecvStream>, SendResponse<Bytes>) {
        soon(self.calls.recv()).await.unwrap()
    }

    /// Makes a call of another tenant, and sees it through with its body as the reply.
    pub(crate) async fn echoes(&mut self, channel: &Channel, bytes: usize) {
        let reply = channel.call(grpc("public"), bytes).await.0;
        let (mut request, mut respond) = self.next().await;
        succeed(&mut respond, read(request.body_mut()).await);
        let mut body = soon(reply).await.unwrap().into_body();
        assert_eq!(read(&mut body).await.len(), bytes);
        assert_eq!(body.trailers().await.unwrap().unwrap()["grpc-status"], "0");
    }
}

impl Channel {
    pub(crate) async fn to(address: SocketAddr) -> Self {
        let stream = TcpStream::connect(address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        let (requests, connection) = h2::client::handshake(stream).await.unwrap();
        tokio::spawn(connection);
        Self(requests)
    }

    /// Dropping both parts cancels the call.
    pub(crate) async fn call(
        &self,
        head: Builder,
        bytes: usize,
    ) -> (ResponseFuture, SendStream<Bytes>) {
        let mut requests = soon(self.0.clone().ready()).await.unwrap();
        let (reply, mut body) = requests
            .send_request(head.body(()).unwrap(), false)
            .unwrap();
        body.send_data(vec![7; bytes].into(), true).unwrap();
        (reply, body)
    }
}
