//! A tonic service, inside the layer and behind the proxy.

use crate::fixture::*;
use std::net::SocketAddr;
use tonic::transport::{Endpoint, Server, server::TcpIncoming};
use tonic::{Code, Request};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

async fn check(address: SocketAddr, tenant: &str) -> Code {
    let channel = Endpoint::new(format!("http://{address}"))
        .unwrap()
        .connect_lazy();
    let mut request = Request::new(HealthCheckRequest::default());
    request
        .metadata_mut()
        .insert("x-tenant", tenant.parse().unwrap());
    let reply = soon(HealthClient::new(channel).check(request)).await;
    reply.map_or_else(|status| status.code(), |_| Code::Ok)
}

async fn faults_arrive_as_grpc_statuses(target: Target, address: SocketAddr) {
    target.start("error:503", 100).await;
    assert_eq!(check(address, TENANT).await, Code::Unavailable);
    assert_eq!(check(address, "public").await, Code::Ok);
    target.stop().await;
    target.start("delay:20", 100).await;
    assert_eq!(check(address, TENANT).await, Code::Ok);
    target.counts(&[r#"outcome="ok""#], 2).await;
    target.counts(&[r#"outcome="error""#], 1).await;
    target.counts(&["simdrill_injected_total"], 2).await;
}

#[tokio::test]
async fn the_layer_works_in_a_tonic_server() {
    let target = Target::new(settings()).await;
    let incoming = TcpIncoming::bind(any_port()).unwrap();
    let address = incoming.local_addr().unwrap();
    let (_, health) = tonic_health::server::health_reporter();
    let server = Server::builder().layer(target.injector.layer());
    tokio::spawn(server.serve_with_incoming(health, incoming));
    faults_arrive_as_grpc_statuses(target, address).await;
}

#[tokio::test]
async fn the_proxy_carries_grpc() {
    let incoming = TcpIncoming::bind(any_port()).unwrap();
    let (target, address) = proxied(incoming.local_addr().unwrap(), "").await;
    let (_, health) = tonic_health::server::health_reporter();
    tokio::spawn(Server::builder().serve_with_incoming(health, incoming));
    faults_arrive_as_grpc_statuses(target, address).await;
}
