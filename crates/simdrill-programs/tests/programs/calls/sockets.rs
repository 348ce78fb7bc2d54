//! Sockets on one host, in the ways that only programs have.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::net::Ipv4Addr;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::net::{UnixDatagram, UnixListener, UnixStream};

use libc::*;

use super::internet::connection;
use crate::fixture::on_both_kernels;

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
