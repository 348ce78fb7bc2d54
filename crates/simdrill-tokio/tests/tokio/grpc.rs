//! tonic's own health service, whose `Watch` streams. It does not know what socket it is on.

use simdrill::{Fault, ms, secs};
use simdrill_tokio::TokioNodes;
use simdrill_tokio::net::{Connector, TcpListener};
use tokio::time::sleep;
use tonic::Streaming;
use tonic::transport::server::{Router, TcpIncoming};
use tonic::transport::{Channel, Endpoint, Server};
use tonic_health::ServingStatus;
use tonic_health::pb::health_client::HealthClient;
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse};

use crate::fixture::{alone, for_real};

/// A service whose status flips ten times a second.
async fn flapping_service() -> Router {
    let (reporter, service) = tonic_health::server::health_reporter();
    tokio::spawn(async move {
        for status in [ServingStatus::NotServing, ServingStatus::Serving]
            .into_iter()
            .cycle()
        {
            sleep(ms(100)).await;
            reporter.set_service_status("", status).await;
        }
    });
    Server::builder().add_service(service)
}

async fn watch(channel: &Channel) -> Result<Streaming<HealthCheckResponse>, tonic::Status> {
    let response = HealthClient::new(channel.clone())
        .watch(HealthCheckRequest::default())
        .await?;
    Ok(response.into_inner())
}

async fn next_status(stream: &mut Streaming<HealthCheckResponse>) -> Result<i32, tonic::Status> {
    Ok(stream
        .message()
        .await?
        .expect("the stream never ends")
        .status)
}

#[test]
fn the_service_streams_on_a_real_socket() {
    for_real(async {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(
            flapping_service()
                .await
                .serve_with_incoming(TcpIncoming::from(listener)),
        );
        let channel = Endpoint::new(address).unwrap().connect_lazy();
        let mut stream = watch(&channel).await.unwrap();
        let first = next_status(&mut stream).await.unwrap();
        while next_status(&mut stream).await.unwrap() == first {}
    });
}

#[test]
fn a_stream_loses_nothing_in_a_partition_and_breaks_after_a_crash() {
    simdrill_tokio::sweep(0..8, |sim| {
        sim.tokio_node("server", async |_| {
            let listener = TcpListener::bind("0.0.0.0:50051").await.unwrap();
            flapping_service()
                .await
                .serve_with_incoming(listener)
                .await
                .unwrap();
        });
        sim.inject(
            Fault::disconnect("client", "server")
                .at(ms(550))
                .lasting(secs(1)),
        );
        sim.inject(Fault::crash("server").at(ms(2_550)).lasting(secs(1)));
        alone(sim, async |node| {
            let channel = Endpoint::from_static("http://server:50051")
                .http2_keep_alive_interval(secs(3))
                .connect_with_connector_lazy(Connector::new());
            let mut stream = watch(&channel).await.unwrap();
            let mut seen = Vec::new();
            while let Ok(status) = next_status(&mut stream).await {
                seen.push((status, node.now()));
            }
            // The first status, and each of the 25 flips before the crash.
            assert_eq!(seen.len(), 26);
            assert!(seen.windows(2).all(|pair| pair[0].0 != pair[1].0));
            assert!(
                seen[6].1 - seen[5].1 > secs(1),
                "the partition stalls the stream"
            );
            // Only the keep-alive ping draws the reset.
            assert!((secs(5)..secs(6)).contains(&node.now()));
            // The channel may not have heard yet that its connection is gone.
            let mut stream = match watch(&channel).await {
                Ok(stream) => stream,
                Err(_) => watch(&channel).await.unwrap(),
            };
            next_status(&mut stream).await.unwrap();
        })
    });
}
