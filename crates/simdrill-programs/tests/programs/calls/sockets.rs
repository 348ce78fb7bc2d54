//! Sockets on one host.

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream, UdpSocket};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::net::{UnixDatagram, UnixListener, UnixStream};
use std::thread;
use std::time::Duration;

use libc::*;

use crate::fixture::on_both_kernels;

fn connection() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let (server, peer) = listener.accept().unwrap();
    assert_eq!(
        (peer, server.local_addr().unwrap()),
        (client.local_addr().unwrap(), client.peer_addr().unwrap())
    );
    (client, server)
}

#[test]
fn a_stream_carries_a_long_message_each_way_and_closes_by_halves() {
    on_both_kernels(|| {
        let (mut client, mut server) = connection();
        let sent: Vec<u8> = (0..200_000_u32)
            .map(|number| (number % 251) as u8)
            .collect();
        let echo = thread::spawn(move || {
            let mut all = Vec::new();
            server.read_to_end(&mut all).unwrap();
            server.write_all(&all).unwrap();
        });
        assert_eq!(client.write(&sent).unwrap(), sent.len());
        client.shutdown(Shutdown::Write).unwrap();
        assert_eq!(
            client.write(b"x").unwrap_err().kind(),
            ErrorKind::BrokenPipe
        );
        let mut received = vec![0_u8; sent.len()];
        assert_eq!(
            call!(
                SYS_recvfrom,
                client.as_raw_fd(),
                &mut received[..],
                sent.len(),
                MSG_WAITALL
            ),
            Ok(200_000)
        );
        assert!(received == sent && client.read(&mut [0]).unwrap() == 0);
        echo.join().unwrap();
    });
}

#[test]
fn a_port_is_taken_while_it_is_bound_and_refuses_afterwards() {
    on_both_kernels(|| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        assert_eq!(
            TcpListener::bind(address).unwrap_err().kind(),
            ErrorKind::AddrInUse
        );
        listener.set_nonblocking(true).unwrap();
        assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
        drop(listener);
        assert_eq!(
            TcpStream::connect(address).unwrap_err().kind(),
            ErrorKind::ConnectionRefused
        );
        let timed = TcpStream::connect_timeout(&address, Duration::from_secs(5));
        assert_eq!(timed.unwrap_err().kind(), ErrorKind::ConnectionRefused);
    });
}

#[test]
fn a_read_can_peek_and_time_out() {
    on_both_kernels(|| {
        let (mut client, mut server) = connection();
        server
            .set_read_timeout(Some(Duration::from_millis(8)))
            .unwrap();
        server.set_nodelay(true).unwrap();
        assert!(server.nodelay().unwrap() && !client.nodelay().unwrap());
        assert_eq!(
            server.read(&mut [0]).unwrap_err().kind(),
            ErrorKind::WouldBlock
        );
        server.set_read_timeout(None).unwrap();
        client.write_all(b"ab").unwrap();
        let (mut peeked, mut taken) = ([0], [0; 2]);
        server.peek(&mut peeked).unwrap();
        server.read_exact(&mut taken).unwrap();
        assert_eq!((&peeked, &taken), (b"a", b"ab"));
    });
}

#[test]
fn closing_with_no_linger_resets_the_peer_once() {
    on_both_kernels(|| {
        let (client, mut server) = connection();
        call!(
            SYS_setsockopt,
            client.as_raw_fd(),
            SOL_SOCKET,
            SO_LINGER,
            &[1, 0],
            8
        )
        .unwrap();
        drop(client);
        assert_eq!(
            server.read(&mut [0]).unwrap_err().kind(),
            ErrorKind::ConnectionReset
        );
        assert_eq!(server.read(&mut [0]).unwrap(), 0);
        assert_eq!(
            server.write(b"x").unwrap_err().kind(),
            ErrorKind::BrokenPipe
        );
    });
}

#[test]
fn shutting_a_listener_down_ends_the_wait_to_accept() {
    on_both_kernels(|| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        thread::scope(|scope| {
            let accepting = scope.spawn(|| listener.accept());
            thread::sleep(Duration::from_millis(2));
            call!(SYS_shutdown, listener.as_raw_fd(), SHUT_RDWR).unwrap();
            assert_eq!(
                accepting.join().unwrap().unwrap_err().raw_os_error(),
                Some(EINVAL)
            );
        });
    });
}

#[test]
fn a_file_can_be_sent_down_a_stream() {
    on_both_kernels(|| {
        let (client, server) = connection();
        fs::write("a", "0123456789").unwrap();
        let (file, mut offset) = (File::open("a").unwrap(), 2_i64);
        assert_eq!(
            call!(
                SYS_sendfile,
                client.as_raw_fd(),
                file.as_raw_fd(),
                &mut offset,
                5
            ),
            Ok(5)
        );
        drop(client);
        assert_eq!(
            (std::io::read_to_string(server).unwrap(), offset),
            ("23456".into(), 7)
        );
    });
}

#[test]
fn datagrams_keep_their_bounds_and_name_their_sender() {
    on_both_kernels(|| {
        let [sender, receiver] = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
        for message in ["first", "", "third"] {
            sender
                .send_to(message.as_bytes(), receiver.local_addr().unwrap())
                .unwrap();
        }
        let mut buffer = [0; 3];
        assert_eq!(
            receiver.recv_from(&mut buffer).unwrap(),
            (3, sender.local_addr().unwrap())
        );
        assert_eq!(receiver.recv(&mut buffer).unwrap(), 0);
        assert_eq!(
            call!(
                SYS_recvfrom,
                receiver.as_raw_fd(),
                &mut buffer,
                3,
                MSG_TRUNC
            ),
            Ok(5)
        );
        assert_eq!(&buffer, b"thi");
    });
}

#[test]
fn unix_sockets_meet_at_a_path() {
    on_both_kernels(|| {
        let listener = UnixListener::bind("stream").unwrap();
        assert_eq!(
            UnixListener::bind("stream").unwrap_err().kind(),
            ErrorKind::AddrInUse
        );
        let mut client = UnixStream::connect("stream").unwrap();
        assert_eq!(client.peer_addr().unwrap().as_pathname().unwrap(), "stream");
        client.write_all(b"hello").unwrap();
        drop(client);
        assert_eq!(
            std::io::read_to_string(listener.accept().unwrap().0).unwrap(),
            "hello"
        );
        drop(listener);
        assert_eq!(
            UnixStream::connect("stream").unwrap_err().kind(),
            ErrorKind::ConnectionRefused
        );

        let [from, to] = ["from", "to"].map(|path| UnixDatagram::bind(path).unwrap());
        from.send_to(b"ab", "to").unwrap();
        let (length, sender) = to.recv_from(&mut [0; 9]).unwrap();
        assert_eq!(
            (length, sender.as_pathname().unwrap().to_str()),
            (2, Some("from"))
        );
    });
}

#[test]
fn a_descriptor_travels_over_a_unix_socket() {
    on_both_kernels(|| {
        let (sender, receiver) = UnixStream::pair().unwrap();
        fs::write("a", "passed").unwrap();
        let file = File::open("a").unwrap();
        let transfer = |socket: &UnixStream, number, mut control: [i32; 6]| {
            let mut byte = 0_u8;
            let mut buffer = iovec {
                iov_base: (&raw mut byte).cast(),
                iov_len: 1,
            };
            let mut header = msghdr {
                msg_iov: &raw mut buffer,
                msg_iovlen: 1,
                msg_control: control.as_mut_ptr().cast(),
                msg_controllen: 24,
                ..unsafe { std::mem::zeroed() }
            };
            assert_eq!(
                unsafe { syscall(number, socket.as_raw_fd(), &raw mut header, 0) },
                1
            );
            control
        };
        transfer(
            &sender,
            SYS_sendmsg,
            [20, 0, SOL_SOCKET, SCM_RIGHTS, file.as_raw_fd(), 0],
        );
        drop(file);
        let [20, 0, SOL_SOCKET, SCM_RIGHTS, descriptor, _] =
            transfer(&receiver, SYS_recvmsg, [0; 6])
        else {
            panic!("no descriptor came")
        };
        assert_eq!(
            std::io::read_to_string(unsafe { File::from_raw_fd(descriptor) }).unwrap(),
            "passed"
        );
    });
}

#[test]
fn the_interfaces_include_loopback() {
    on_both_kernels(|| {
        let mut first = std::ptr::null_mut();
        assert_eq!(unsafe { getifaddrs(&mut first) }, 0);
        let mut all = std::iter::successors(unsafe { first.as_ref() }, |each| unsafe {
            each.ifa_next.as_ref()
        });
        assert!(all.any(|each| {
            let address = unsafe { each.ifa_addr.cast::<sockaddr_in>().as_ref() };
            address.is_some_and(|address| {
                address.sin_family == AF_INET as u16
                    && Ipv4Addr::from(address.sin_addr.s_addr.to_be()).is_loopback()
            }) && unsafe { std::ffi::CStr::from_ptr(each.ifa_name) } == c"lo"
        }));
        assert_eq!(unsafe { if_nametoindex(c"lo".as_ptr()) }, 1);
    });
}
