//! TCP and UDP on loopback. The tests of each front end include this file, and run every test in it
//! on the real kernel and in a node.

use std::io::ErrorKind::*;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream, UdpSocket};
use std::os::fd::AsRawFd;
use std::thread;
use std::time::Instant;

use libc::*;
use simdrill::{ms, secs};

use crate::fixture::on_both_kernels;

fn kind<T>(result: io::Result<T>) -> Result<T, ErrorKind> {
    result.map_err(|error| error.kind())
}

fn set(socket: &impl AsRawFd, (level, name): (i32, i32), value: &[i32]) -> Result<(), ErrorKind> {
    let (place, length) = (value.as_ptr().cast(), size_of_val(value) as u32);
    match unsafe { setsockopt(socket.as_raw_fd(), level, name, place, length) } {
        0 => Ok(()),
        _ => kind(Err(io::Error::last_os_error())),
    }
}

fn get(socket: &impl AsRawFd, (level, name): (i32, i32)) -> i32 {
    let (mut value, mut length) = (-1, 4);
    let place = (&raw mut value).cast();
    assert_eq!(
        unsafe { getsockopt(socket.as_raw_fd(), level, name, place, &mut length) },
        0
    );
    value
}

fn receive(socket: &impl AsRawFd, buffer: &mut [u8], flags: i32) -> isize {
    unsafe {
        recv(
            socket.as_raw_fd(),
            buffer.as_mut_ptr().cast(),
            buffer.len(),
            flags,
        )
    }
}

/// Waits for one of `awaited` or an error, and gives all that then holds.
fn poll_for(socket: &impl AsRawFd, awaited: i16) -> i16 {
    let revents = [awaited, POLLIN | POLLOUT | POLLRDHUP].map(|events| {
        let mut entry = pollfd {
            fd: socket.as_raw_fd(),
            events,
            revents: 0,
        };
        assert_eq!(unsafe { poll(&mut entry, 1, 20_000) }, 1);
        entry.revents
    });
    revents[1]
}

fn reset(stream: TcpStream) {
    set(&stream, (SOL_SOCKET, SO_LINGER), &[1, 0]).unwrap();
}

pub(crate) fn connection() -> (TcpStream, TcpStream) {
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
        assert_eq!(client.write(b"x").unwrap_err().kind(), BrokenPipe);
        let mut received = vec![0_u8; sent.len()];
        assert_eq!(receive(&client, &mut received, MSG_WAITALL), 200_000);
        assert!(received == sent && client.read(&mut [0]).unwrap() == 0);
        echo.join().unwrap();
    });
}

#[test]
fn a_port_is_taken_while_it_is_bound_and_refuses_afterwards() {
    on_both_kernels(|| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        assert_eq!(TcpListener::bind(address).unwrap_err().kind(), AddrInUse);
        listener.set_nonblocking(true).unwrap();
        assert_eq!(listener.accept().unwrap_err().kind(), WouldBlock);
        drop(listener);
        assert_eq!(
            TcpStream::connect(address).unwrap_err().kind(),
            ConnectionRefused
        );
        let timed = TcpStream::connect_timeout(&address, secs(5));
        assert_eq!(timed.unwrap_err().kind(), ConnectionRefused);
    });
}

#[test]
fn a_read_can_peek_and_time_out() {
    on_both_kernels(|| {
        let (mut client, mut server) = connection();
        server.set_read_timeout(Some(ms(8))).unwrap();
        server.set_nodelay(true).unwrap();
        assert!(server.nodelay().unwrap() && !client.nodelay().unwrap());
        assert_eq!(server.read(&mut [0]).unwrap_err().kind(), WouldBlock);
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
        reset(client);
        assert_eq!(server.read(&mut [0]).unwrap_err().kind(), ConnectionReset);
        assert_eq!(server.read(&mut [0]).unwrap(), 0);
        assert_eq!(server.write(b"x").unwrap_err().kind(), BrokenPipe);
    });
}

#[test]
fn shutting_a_listener_down_ends_the_wait_to_accept() {
    on_both_kernels(|| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        thread::scope(|scope| {
            let accepting = scope.spawn(|| listener.accept());
            thread::sleep(ms(2));
            assert_eq!(unsafe { shutdown(listener.as_raw_fd(), SHUT_RDWR) }, 0);
            assert_eq!(
                accepting.join().unwrap().unwrap_err().raw_os_error(),
                Some(EINVAL)
            );
        });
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
        assert_eq!(receive(&receiver, &mut buffer, MSG_TRUNC), 5);
        assert_eq!(&buffer, b"thi");
    });
}

#[test]
fn a_reset_leaves_earlier_data_to_be_read_and_goes_to_the_first_call_that_fails() {
    on_both_kernels(|| {
        let (mut client, mut server) = connection();
        client.write_all(b"ab").unwrap();
        reset(client);
        assert_eq!(
            poll_for(&server, 0),
            POLLIN | POLLOUT | POLLRDHUP | POLLERR | POLLHUP
        );
        assert_eq!(kind(server.peer_addr()), Err(NotConnected));
        assert_eq!(kind(server.read(&mut [0])), Ok(1));
        assert_eq!(kind(server.write(b"x")), Err(ConnectionReset));
        assert_eq!(kind(server.write(b"x")), Err(BrokenPipe));
        assert_eq!(
            [(); 2].map(|()| kind(server.read(&mut [0]))),
            [Ok(1), Ok(0)]
        );
        assert_eq!(poll_for(&server, 0) & POLLERR, 0);
        assert_eq!(kind(server.shutdown(Shutdown::Write)), Err(NotConnected));
    });
}

#[test]
fn a_write_to_a_peer_that_has_closed_succeeds_and_then_breaks_the_pipe() {
    on_both_kernels(|| {
        let (mut client, _) = connection();
        assert_eq!(poll_for(&client, POLLIN), POLLIN | POLLOUT | POLLRDHUP);
        assert_eq!(kind(client.write(b"x")), Ok(1));
        assert_ne!(poll_for(&client, 0) & POLLERR, 0);
        assert_eq!(kind(client.read(&mut [0])), Ok(0));
        assert_eq!(client.take_error().unwrap().unwrap().kind(), BrokenPipe);
    });
}

#[test]
fn a_connection_that_was_reset_in_the_backlog_is_still_accepted() {
    on_both_kernels(|| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        poll_for(&listener, POLLIN);
        reset(client);
        assert_eq!(
            kind(listener.accept().unwrap().0.read(&mut [0])),
            Err(ConnectionReset)
        );
    });
}

#[test]
fn a_full_backlog_leaves_a_connect_unanswered() {
    on_both_kernels(|| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        assert_eq!(unsafe { listen(listener.as_raw_fd(), 1) }, 0);
        let address = listener.local_addr().unwrap();
        let connect = |patience| kind(TcpStream::connect_timeout(&address, patience));
        let _waiting = [(); 2].map(|()| connect(secs(20)).unwrap());
        thread::sleep(ms(20));
        assert_eq!(connect(ms(50)).unwrap_err(), TimedOut);
        listener.accept().unwrap();
        connect(secs(20)).unwrap();
    });
}

#[test]
fn a_user_timeout_ends_a_stream_whose_peer_never_reads() {
    on_both_kernels(|| {
        let ((mut client, _server), start) = (connection(), Instant::now());
        set(&client, (IPPROTO_TCP, TCP_USER_TIMEOUT), &[300]).unwrap();
        let error = io::copy(&mut io::repeat(0), &mut client).unwrap_err();
        assert_eq!(error.kind(), TimedOut);
        assert!(start.elapsed() >= ms(300));
        assert_eq!(kind(client.read(&mut [0])), Ok(0));
        assert_eq!(kind(client.write(b"x")), Err(BrokenPipe));
    });
}

#[test]
fn the_options_of_keep_alive_are_checked_and_pass_to_accepted_streams() {
    on_both_kernels(|| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (switch, idle) = ((SOL_SOCKET, SO_KEEPALIVE), (IPPROTO_TCP, TCP_KEEPIDLE));
        for (option, value) in [(idle, 0), (idle, 32_768), ((IPPROTO_TCP, TCP_KEEPCNT), 128)] {
            assert_eq!(set(&listener, option, &[value]), Err(InvalidInput));
        }
        set(&listener, switch, &[1]).unwrap();
        set(&listener, idle, &[5]).unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let server = listener.accept().unwrap().0;
        assert_eq!(
            [
                get(&client, switch),
                get(&server, switch),
                get(&server, idle)
            ],
            [0, 1, 5]
        );
    });
}

#[test]
fn a_closed_port_refuses_a_datagram_only_to_a_connected_socket_and_only_once() {
    on_both_kernels(|| {
        let [connected, plain, holder] = [(); 3].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
        // Connected elsewhere, it keeps the port from other tests and takes nothing.
        holder.connect(holder.local_addr().unwrap()).unwrap();
        let closed = holder.local_addr().unwrap();
        plain.send_to(b"x", closed).unwrap();
        connected.connect(closed).unwrap();
        connected.send(b"x").unwrap();
        assert_eq!(kind(connected.recv(&mut [0])), Err(ConnectionRefused));
        connected.send(b"x").unwrap();
        assert_eq!(poll_for(&connected, 0), POLLOUT | POLLERR);
        assert_eq!(kind(connected.send(b"x")), Err(ConnectionRefused));
        assert!(
            connected
                .take_error()
                .unwrap()
                .or(plain.take_error().unwrap())
                .is_none()
        );
    });
}
