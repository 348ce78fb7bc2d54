//! TCP's behaviour without crashes or partitions. Each test runs as written on real loopback
//! sockets, on a simulated node's loopback, and between two nodes on a bad network, with
//! simdrill's sockets and with tokio's own.

macro_rules! behaviours {
    () => {
        use std::io::ErrorKind;

        use simdrill::ms;
        use tokio::io::{AsyncReadExt, AsyncWriteExt};
        use tokio::time::{sleep, timeout};

        fn pattern(length: usize) -> Vec<u8> {
            (0..251).cycle().take(length).collect()
        }

        async fn read_all(stream: &mut (impl tokio::io::AsyncRead + Unpin)) -> Vec<u8> {
            let mut bytes = Vec::new();
            stream.read_to_end(&mut bytes).await.unwrap();
            bytes
        }

        #[test]
        fn bytes_arrive_whole_and_in_order() {
            check(
                async |mut server| assert!(read_all(&mut server).await == pattern(150_000)),
                async |mut client| {
                    let bytes = pattern(150_000);
                    let (small, large) = bytes.split_at(3_000);
                    for piece in small.chunks(7).chain([&[][..], large]) {
                        assert_eq!(client.write(&[]).await.unwrap(), 0);
                        client.write_all(piece).await.unwrap();
                    }
                },
            );
        }

        #[test]
        fn a_half_closed_stream_still_receives() {
            check(
                async |mut server| {
                    assert_eq!(server.peek(&mut [0; 1]).await.unwrap(), 1);
                    assert_eq!(read_all(&mut server).await, b"question");
                    assert_eq!(read_all(&mut server).await, b"");
                    server.write_all(b"answer").await.unwrap();
                },
                async |mut client| {
                    client.write_all(b"question").await.unwrap();
                    client.shutdown().await.unwrap();
                    assert_eq!(
                        client.write(b"more").await.unwrap_err().kind(),
                        ErrorKind::BrokenPipe
                    );
                    assert_eq!(read_all(&mut client).await, b"answer");
                },
            );
        }

        #[test]
        fn both_directions_flow_at_once_through_split_halves() {
            check(
                async |mut server| {
                    let (mut reader, mut writer) = server.split();
                    tokio::io::copy(&mut reader, &mut writer).await.unwrap();
                },
                async |client| {
                    let (mut reader, mut writer) = client.into_split();
                    tokio::spawn(async move { writer.write_all(&pattern(150_000)).await.unwrap() });
                    assert!(read_all(&mut reader).await == pattern(150_000));
                },
            );
        }

        /// Unsealed, the seeds would share the total, and tick through each stall.
        #[test]
        #[cfg(sealed)]
        fn a_writer_waits_for_a_slow_reader_and_then_goes_on() {
            use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
            let total: &AtomicUsize = Box::leak(Box::default());
            check(
                async move |mut server| {
                    while total.load(Relaxed) == 0 {
                        sleep(ms(100)).await;
                    }
                    let read = tokio::io::copy(&mut server, &mut tokio::io::sink())
                        .await
                        .unwrap();
                    assert_eq!(read as usize, total.swap(0, Relaxed) + 200_000);
                },
                async move |mut client| {
                    let (block, mut written) = (vec![0; 200_000], 0);
                    while let Ok(count) = timeout(STALL, client.write(&block)).await {
                        written += count.unwrap();
                        assert!(written < 256 << 20, "the writer never had to wait");
                    }
                    total.store(written, Relaxed);
                    client.write_all(&block).await.unwrap();
                },
            );
        }

        #[test]
        fn writing_to_a_peer_that_has_closed_breaks_the_pipe() {
            check(
                async |server| drop(server),
                async |mut client| {
                    assert_eq!(read_all(&mut client).await, b"");
                    client
                        .write_all(b"the first write cannot know")
                        .await
                        .unwrap();
                    while client.write_all(b"?").await.is_ok() {
                        sleep(ms(10)).await;
                    }
                    assert_eq!(
                        client.write(b"?").await.unwrap_err().kind(),
                        ErrorKind::BrokenPipe
                    );
                },
            );
        }

        #[test]
        fn closing_with_unread_data_resets_the_peer() {
            check(
                async |server| drop(server.peek(&mut [0]).await),
                async |mut client| {
                    // A reset is not sent again, so one that is lost takes another write.
                    let error = loop {
                        client.write_all(b"unread").await.unwrap();
                        if let Ok(read) = timeout(simdrill::secs(30), client.read(&mut [0])).await {
                            break read.unwrap_err();
                        }
                    };
                    assert_eq!(error.kind(), ErrorKind::ConnectionReset);
                },
            );
        }

        #[test]
        fn readiness_and_tries_carry_a_stream_larger_than_the_buffers() {
            check(
                async |server| {
                    let (mut received, mut buffer) = (Vec::<u8>::new(), [0; 4_096]);
                    loop {
                        server.readable().await.unwrap();
                        match server.try_read(&mut buffer) {
                            Ok(0) => break,
                            Ok(count) => received.extend(&buffer[..count]),
                            Err(error) => assert_eq!(error.kind(), ErrorKind::WouldBlock),
                        }
                    }
                    assert!(received == pattern(150_000));
                },
                async |client| {
                    let nothing = client.try_read(&mut [0]).unwrap_err();
                    assert_eq!(nothing.kind(), ErrorKind::WouldBlock);
                    let mut rest = &pattern(150_000)[..];
                    while !rest.is_empty() {
                        client.writable().await.unwrap();
                        match client.try_write(rest) {
                            Ok(count) => rest = &rest[count..],
                            Err(error) => assert_eq!(error.kind(), ErrorKind::WouldBlock),
                        }
                    }
                },
            );
        }

        #[test]
        fn every_task_that_waits_on_a_shared_stream_wakes() {
            check(
                async |server| {
                    let server = std::sync::Arc::new(server);
                    let tasks = [server.clone(), server]
                        .map(|server| tokio::spawn(async move { server.peek(&mut [0]).await }));
                    for task in tasks {
                        assert_eq!(task.await.unwrap().unwrap(), 1);
                    }
                },
                async |mut client| {
                    sleep(ms(20)).await;
                    client.write_all(b"x").await.unwrap();
                },
            );
        }

        /// As when a server refuses a request without reading its body.
        #[test]
        fn what_is_written_just_before_a_reset_is_sent() {
            locally(async || {
                let server = async |mut server: TcpStream| {
                    server.peek(&mut [0]).await.unwrap();
                    server.write_u8(41).await.unwrap();
                };
                let client = async |mut client: TcpStream| {
                    client.write_all(b"unread").await.unwrap();
                    assert_eq!(client.read_u8().await.unwrap(), 41);
                    let error = client.read_u8().await.unwrap_err();
                    assert_eq!(error.kind(), ErrorKind::ConnectionReset);
                };
                on_loopback(server, client).await;
            });
        }

        #[test]
        fn a_port_is_taken_until_its_listener_is_dropped() {
            locally(async || {
                let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
                let address = listener.local_addr().unwrap();
                assert_eq!(
                    TcpListener::bind(address).await.unwrap_err().kind(),
                    ErrorKind::AddrInUse
                );
                let client = TcpStream::connect(address).await.unwrap();
                let (server, peer) = listener.accept().await.unwrap();
                assert_eq!(
                    [peer, server.peer_addr().unwrap()],
                    [client.local_addr().unwrap(); 2]
                );
                assert_eq!(
                    [client.peer_addr().unwrap(), server.local_addr().unwrap()],
                    [address; 2]
                );

                let mut never_accepted = TcpStream::connect(address).await.unwrap();
                drop(listener);
                assert_eq!(
                    never_accepted.read(&mut [0]).await.unwrap_err().kind(),
                    ErrorKind::ConnectionReset
                );
                assert_eq!(
                    TcpStream::connect(address).await.unwrap_err().kind(),
                    ErrorKind::ConnectionRefused
                );
                assert_eq!(
                    TcpListener::bind("no port").await.unwrap_err().kind(),
                    ErrorKind::InvalidInput
                );
            });
        }

        async fn on_loopback(server: impl AsyncFn(TcpStream), client: impl AsyncFn(TcpStream)) {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let stream = TcpStream::connect(listener.local_addr().unwrap())
                .await
                .unwrap();
            tokio::join!(server(listener.accept().await.unwrap().0), client(stream));
        }
    };
}

/// The simulation follows Linux, and other kernels choose other errors.
#[cfg(target_os = "linux")]
mod real {
    use tokio::net::{TcpListener, TcpStream};

    #[cfg(sealed)]
    const STALL: std::time::Duration = ms(200);

    behaviours!();

    fn check(server: impl AsyncFn(TcpStream), client: impl AsyncFn(TcpStream)) {
        locally(async || on_loopback(server, client).await);
    }

    fn locally(test: impl AsyncFnOnce()) {
        crate::fixture::for_real(test());
    }
}

macro_rules! in_nodes {
    () => {
        use simdrill_tokio::{TokioNodes, sweep};

        /// Longer than any run of losses, so that only a full window stalls a writer for so long.
        #[cfg(sealed)]
        const STALL: std::time::Duration = simdrill::secs(60);

        behaviours!();

        fn check(
            server: impl AsyncFn(TcpStream) + Copy + Sync + 'static,
            client: impl AsyncFn(TcpStream) + Copy + Sync + 'static,
        ) {
            locally(async move || on_loopback(server, client).await);
            sweep(100..108, |sim| {
                sim.network().set_unreliable(0.2);
                sim.network().set_duplicate(0.2);
                sim.network().set_reorder(0.2, ms(10), ms(500));
                sim.tokio_client("server", async move |_| {
                    let listener = TcpListener::bind("0.0.0.0:80").await.unwrap();
                    server(listener.accept().await.unwrap().0).await;
                });
                sim.tokio_client("client", async move |_| {
                    client(TcpStream::connect("server:80").await.unwrap()).await
                });
                sim.run()
            });
        }

        fn locally(test: impl AsyncFnOnce() + Copy + Sync + 'static) {
            sweep(0..1, |sim| {
                crate::fixture::alone(sim, async move |_| test().await)
            });
        }
    };
}

mod simulated {
    use simdrill_tokio::net::{TcpListener, TcpStream};

    in_nodes!();
}

#[cfg(sealed)]
mod stock {
    use tokio::net::{TcpListener, TcpStream};

    in_nodes!();
}
