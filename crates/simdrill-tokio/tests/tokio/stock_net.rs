//! Stock `tokio::net` and `std::net` between sealed nodes.

use std::io::{ErrorKind, Read, Write};
use std::net::ToSocketAddrs;

use axum::{Router, body::Body, routing::get};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use simdrill::{FailureKind, Fault, ms, secs};
use simdrill_tokio::{TokioNodes, sweep};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream, UdpSocket, lookup_host};
use tokio::time::{sleep, timeout};
use tonic::transport::{Endpoint, Server};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use crate::fixture::{alone, assert_fails};

#[test]
fn hyper_and_tonic_need_no_connector_and_outlast_a_kill() {
    sweep(0..5, |sim| {
        sim.network().set_unreliable(0.05);
        sim.tokio_node("server", async |_| {
            let (_reporter, service) = tonic_health::server::health_reporter();
            tokio::spawn(
                Server::builder()
                    .add_service(service)
                    .serve("[::]:50051".parse().unwrap()),
            );
            let app = Router::new().route("/", get(async || "open"));
            axum::serve(TcpListener::bind("0.0.0.0:80").await.unwrap(), app)
                .await
                .unwrap();
        });
        sim.inject(Fault::kill("server").at(secs(20)).lasting(secs(20)));
        alone(sim, async |node| {
            let client = Client::builder(TokioExecutor::new()).build_http::<Body>();
            for (second, is_up) in [(0, true), (21, false), (41, true)] {
                node.sleep_until(secs(second)).await;
                let response = client.get("http://server/".parse().unwrap()).await;
                assert_eq!(
                    response.is_ok_and(|response| response.status() == 200),
                    is_up
                );
                let check = async {
                    let channel = Endpoint::from_static("http://server:50051")
                        .connect()
                        .await
                        .ok()?;
                    HealthClient::new(channel)
                        .check(HealthCheckRequest::default())
                        .await
                        .ok()
                };
                assert_eq!(check.await.is_some(), is_up);
            }
        })
    });
}

#[test]
fn a_blocking_server_on_a_thread_talks_to_simdrills_own_sockets() {
    sweep(0..3, |sim| {
        sim.tokio_node("server", async |_| {
            let listener = std::net::TcpListener::bind("server:7").unwrap();
            std::thread::spawn(move || {
                let (mut stream, mut byte) = (listener.accept().unwrap().0, [0]);
                stream.read_exact(&mut byte).unwrap();
                stream.write_all(&[byte[0] + 1]).unwrap();
            });
        });
        alone(sim, async |_| {
            let mut stream = simdrill_tokio::net::TcpStream::connect("server:7")
                .await
                .unwrap();
            stream.write_u8(1).await.unwrap();
            assert_eq!(stream.read_u8().await.unwrap(), 2);
        })
    });
}

#[test]
fn an_ipv6_socket_hears_other_nodes_by_mapped_addresses_unless_it_is_on_loopback() {
    sweep(0..1, |sim| {
        sim.tokio_node("server", async |_| {
            let _own = [
                TcpListener::bind("[::1]:8").await.unwrap(),
                TcpListener::bind("127.0.0.1:8").await.unwrap(),
            ];
            let local = TcpStream::connect("[::1]:8").await.unwrap();
            assert_eq!(local.peer_addr().unwrap().to_string(), "[::1]:8");
            let socket = UdpSocket::bind("[::]:7").await.unwrap();
            let (_, peer) = socket.recv_from(&mut [0]).await.unwrap();
            socket
                .send_to(peer.ip().to_string().as_bytes(), peer)
                .await
                .unwrap();
            std::future::pending().await
        });
        alone(sim, async |_| {
            let (socket, mut buffer) = (UdpSocket::bind("0.0.0.0:0").await.unwrap(), [0; 64]);
            socket.send_to(b"?", "server:7").await.unwrap();
            let count = socket.recv(&mut buffer).await.unwrap();
            assert_eq!(&buffer[..count], b"::ffff:10.0.0.2");
            let refusal = TcpStream::connect("server:8").await.unwrap_err();
            assert_eq!(refusal.kind(), ErrorKind::ConnectionRefused);
            let foreign = TcpListener::bind("server:9").await.unwrap_err();
            assert_eq!(foreign.kind(), ErrorKind::AddrNotAvailable);
        })
    });
}

#[test]
fn a_reader_learns_of_a_crash_only_with_keep_alive() {
    sweep(0..1, |sim| {
        sim.tokio_node("server", async |_| {
            let _listener = TcpListener::bind("0.0.0.0:7").await.unwrap();
            std::future::pending().await
        });
        sim.inject(Fault::crash("server").at(secs(1)).lasting(secs(1)));
        sim.set_time_limit(secs(10_000));
        alone(sim, async |node| {
            let mut plain = TcpStream::connect("server:7").await.unwrap();
            let socket = TcpSocket::new_v4().unwrap();
            socket.set_keepalive(true).unwrap();
            let mut kept = socket.connect(plain.peer_addr().unwrap()).await.unwrap();
            assert_eq!(
                kept.read_u8().await.unwrap_err().kind(),
                ErrorKind::ConnectionReset
            );
            assert_eq!(node.now().as_secs(), 7_200);
            assert!(timeout(secs(900), plain.read_u8()).await.is_err());
        })
    });
}

#[test]
#[allow(unsafe_code, clippy::undocumented_unsafe_blocks)]
fn a_node_knows_its_own_name_and_those_of_its_peers() {
    sweep(0..1, |sim| {
        sim.tokio_node("server", async |_| {});
        alone(sim, async |_| {
            let mut name = [1_u8; 8];
            assert_eq!(unsafe { libc::gethostname(name.as_mut_ptr().cast(), 8) }, 0);
            assert_eq!(&name[..7], b"client\0");
            let mut found: Vec<_> = lookup_host("Server:7").await.unwrap().collect();
            found.extend("localhost:8".to_socket_addrs().unwrap());
            assert_eq!(format!("{found:?}"), "[10.0.0.1:7, 127.0.0.1:8]");
        })
    });
}

#[test]
fn a_host_that_is_no_node_fails_the_run_even_if_the_error_is_ignored() {
    for address in ["sever:7", "10.0.0.9:7"] {
        assert_fails(FailureKind::Misuse, &["unknown host"], |sim| {
            alone(sim, async move |_| {
                drop(timeout(ms(10), TcpStream::connect(address)).await);
                sleep(ms(10)).await;
            })
        });
    }
}

#[test]
#[allow(unsafe_code)]
fn a_node_lists_its_own_interfaces() {
    sweep(0..1, |sim| {
        alone(sim, async |_| {
            let (mut list, mut found) = (std::ptr::null_mut(), Vec::new());
            // SAFETY: the list is read before it is freed, and an address only as its family says.
            unsafe {
                assert_eq!(libc::getifaddrs(&mut list), 0);
                for entry in std::iter::successors(list.as_ref(), |it| it.ifa_next.as_ref()) {
                    assert_eq!(i32::from((*entry.ifa_addr).sa_family), libc::AF_INET);
                    let ip = (*entry.ifa_addr.cast::<libc::sockaddr_in>()).sin_addr;
                    found.push(ip.s_addr.to_ne_bytes());
                }
                libc::freeifaddrs(list);
            }
            assert_eq!(found, [[127, 0, 0, 1], [10, 0, 0, 1]]);
        })
    });
}

#[cfg(target_arch = "x86_64")]
#[test]
#[allow(unsafe_code)]
fn a_socket_that_is_opened_without_the_c_library_fails_the_run() {
    assert_fails(FailureKind::Misuse, &["a real socket"], |sim| {
        // SAFETY: the call takes no address, and these are the registers that it changes.
        alone(sim, async |_| unsafe {
            std::arch::asm!(
                "syscall", inout("rax") libc::SYS_socket => _, in("rdi") libc::AF_INET,
                in("rsi") libc::SOCK_STREAM, in("rdx") 0, out("rcx") _, out("r11") _,
            );
        })
    });
}
