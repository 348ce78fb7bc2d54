//! The store's gRPC methods. Each takes and gives a `google.protobuf.StringValue`.

use axum::routing::{MethodRouter, post};
use tonic::transport::Channel;
use tonic::{Request, Response, Status};
use tonic_prost::ProstCodec;

pub(crate) const PUT: &str = "/notes.Store/Put";
pub(crate) const GET: &str = "/notes.Store/Get";

pub(crate) fn method<F>(
    handler: impl Fn(String) -> F + Clone + Send + Sync + 'static,
) -> MethodRouter
where
    F: Future<Output = Result<String, Status>> + Send + 'static,
{
    post(move |request: axum::extract::Request| async move {
        let service = tower::service_fn(move |request: Request<String>| {
            let reply = handler(request.into_inner());
            async move { reply.await.map(Response::new) }
        });
        let mut server = tonic::server::Grpc::new(ProstCodec::default());
        server.unary(service, request).await
    })
}

pub(crate) async fn call(
    channel: Channel,
    method: &'static str,
    argument: String,
) -> Result<String, Status> {
    let mut client = tonic::client::Grpc::new(channel);
    let ready = client.ready().await;
    ready.map_err(|error| Status::unavailable(error.to_string()))?;
    let path = axum::http::uri::PathAndQuery::from_static(method);
    let reply = client.unary(Request::new(argument), path, ProstCodec::default());
    reply.await.map(Response::into_inner)
}
