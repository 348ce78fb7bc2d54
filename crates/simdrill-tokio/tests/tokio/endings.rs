//! What a tokio client leaves behind when it returns is dealt with before the run is judged.

use simdrill::{FailureKind, Fault, Sim, ms, secs};
use simdrill_tokio::net::{TcpListener, TcpStream, UdpSocket};
use simdrill_tokio::{TokioNodes, sweep};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::sleep;

use crate::fixture::{Note, alone, assert_fails};

async fn choke_on_stream(listener: TcpListener) {
    let (mut stream, mut bytes) = (listener.accept().await.unwrap().0, Vec::new());
    stream.read_to_end(&mut bytes).await.unwrap();
    panic!("choked on {} bytes", bytes.len());
}

async fn choke_on_datagram(socket: UdpSocket) {
    panic!(
        "choked on {} bytes",
        socket.recv(&mut [0; 9]).await.unwrap()
    );
}

async fn start_chokers() {
    tokio::spawn(choke_on_stream(
        TcpListener::bind("0.0.0.0:7").await.unwrap(),
    ));
    tokio::spawn(choke_on_datagram(
        UdpSocket::bind("0.0.0.0:7").await.unwrap(),
    ));
}

fn add_server(sim: &mut Sim) {
    sim.tokio_node("server", async |_| start_chokers().await);
}

#[test]
fn the_last_bytes_of_a_stream_arrive_even_if_they_must_be_sent_again() {
    for (address, losses) in [("server:7", 0), ("server:7", 3), ("localhost:7", 0)] {
        assert_fails(FailureKind::Panic, &["choked on 3 bytes"], |sim| {
            add_server(sim);
            let control = sim.control();
            alone(sim, async move |_| {
                start_chokers().await;
                let mut stream = TcpStream::connect(address).await.unwrap();
                if losses > 0 {
                    control.inject(Fault::loss(1.0).lasting(ms(300) * losses));
                }
                stream.write_all(b"bad").await.unwrap();
            })
        });
    }
}

#[test]
#[cfg(sealed)]
fn the_last_bytes_arrive_after_a_long_back_off_a_pause_or_a_narrow_link() {
    let cases = [
        (Fault::isolate("server").lasting(secs(250)), 251),
        (Fault::pause("server").lasting(secs(250)), 0),
        (Fault::bandwidth(2_000), 0),
    ];
    for (fault, seconds) in cases {
        assert_fails(FailureKind::Panic, &["choked on 60000 bytes"], |sim| {
            add_server(sim);
            sim.inject(fault.clone().at(secs(1)));
            // Its return, and not the writer's, ends the run.
            sim.client("other", async move |node| node.sleep(secs(seconds)).await);
            alone(sim, async move |_| {
                let mut stream = TcpStream::connect("server:7").await.unwrap();
                sleep(secs(1)).await;
                stream.write_all(&[0; 60_000]).await.unwrap();
                stream.shutdown().await.unwrap();
                tokio::spawn(async move { stream.read_u8().await });
            })
        });
    }
}

#[test]
fn a_last_datagram_or_message_arrives() {
    for address in ["server:7", "localhost:7"] {
        assert_fails(FailureKind::Panic, &["choked on 3 bytes"], |sim| {
            add_server(sim);
            alone(sim, async move |_| {
                start_chokers().await;
                let socket = UdpSocket::bind("0.0.0.0:0").await.unwrap();
                socket.send_to(b"bad", address).await.unwrap();
            })
        });
    }
    assert_fails(FailureKind::Panic, &["noted"], |sim| {
        sim.tokio_node("server", async |_| {
            simdrill_tokio::serve(async |Note| panic!("noted"))
        });
        alone(sim, async |_| simdrill_tokio::send("server", &Note))
    });
}

#[test]
#[cfg(sealed)]
fn a_task_that_waits_behind_a_long_burst_of_work_still_runs() {
    assert_fails(FailureKind::Panic, &["at last"], |sim| {
        alone(sim, async |_| {
            tokio::spawn(async {
                for _ in 0..5_000 {
                    tokio::task::yield_now().await;
                }
                panic!("at last")
            });
        })
    });
}

#[test]
fn a_task_that_a_clients_native_task_spawns_still_runs() {
    assert_fails(FailureKind::Panic, &["nested"], |sim| {
        alone(sim, async |node| {
            node.spawn(async { drop(tokio::spawn(async { panic!("nested") })) });
        })
    });
}

#[test]
fn tasks_that_never_end_and_bytes_that_never_arrive_are_legal() {
    for crashes in [false, true] {
        sweep(0..1, |sim| {
            sim.set_time_limit(secs(if crashes { 1 } else { 60 }));
            sim.tokio_node("server", async |_| {
                let listener = TcpListener::bind("0.0.0.0:7").await.unwrap();
                let mut stream = listener.accept().await.unwrap().0;
                tokio::io::copy(&mut stream, &mut tokio::io::sink())
                    .await
                    .unwrap();
            });
            let control = sim.control();
            let report = alone(sim, async move |_| {
                let mut stream = TcpStream::connect("server:7").await.unwrap();
                if crashes {
                    control.crash("server");
                }
                tokio::spawn(async move {
                    loop {
                        stream.write_u8(0).await.unwrap();
                        sleep(ms(1)).await;
                    }
                });
            })?;
            assert!(report.now() < secs(2));
            Ok(())
        });
    }
}
