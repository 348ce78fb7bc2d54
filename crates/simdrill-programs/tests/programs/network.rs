//! Programs on the simulated network, under its faults.

// A guest is found by the name of its closure, so a bare function will not do.
#![allow(clippy::redundant_closure)]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream, ToSocketAddrs, UdpSocket};
use std::os::fd::AsRawFd;
use std::thread;
use std::time::Instant;

use simdrill::{Fault, Sim, ms, secs};
use simdrill_programs::{Program, ProgramNodes};

use crate::fixture::{guest, printed};

fn echo() {
    for stream in TcpListener::bind("0.0.0.0:7").unwrap().incoming() {
        thread::spawn(move || {
            std::io::copy(&mut stream.as_ref().unwrap(), &mut stream.as_ref().unwrap())
        });
    }
}

/// What the client prints under a fault, which must take effect.
fn under(fault: Fault, server: &Program, client: &Program) -> String {
    let mut sim = Sim::new(1);
    sim.program("server", server.clone().ready(7));
    let client = sim.program("client", client.clone().client());
    let episode = sim.inject(fault);
    sim.run().unwrap();
    assert!(episode.took_effect());
    printed(&client.output()).to_owned()
}

#[test]
fn a_stream_arrives_whole_through_loss_and_reordering() {
    let server = guest(|| echo());
    let client = guest(|| {
        let sent: Vec<u8> = (0..100_000_u32)
            .map(|number| (number % 251) as u8)
            .collect();
        let (mut received, stream) = (vec![0; sent.len()], TcpStream::connect("server:7").unwrap());
        thread::scope(|scope| {
            scope.spawn(|| (&stream).write_all(&sent).unwrap());
            (&stream).read_exact(&mut received).unwrap();
        });
        print!("{} from {}", received == sent, stream.peer_addr().unwrap());
    });
    for fault in [Fault::loss(0.2), Fault::reorder(0.3, ms(1), ms(50))] {
        assert_eq!(under(fault, &server, &client), "true from 10.0.0.1:7");
    }
}

#[test]
fn a_kill_closes_connections_where_a_crash_leaves_them_silent() {
    let server = guest(|| echo());
    let client = guest(|| {
        let (start, mut stream) = (Instant::now(), TcpStream::connect("server:7").unwrap());
        stream.set_read_timeout(Some(secs(5))).unwrap();
        print!(
            "{:?} after {}",
            stream.read(&mut [0]).map_err(|error| error.kind()),
            start.elapsed().as_secs()
        );
    });
    let at = ms(1_500);
    assert_eq!(
        under(Fault::kill("server").at(at), &server, &client),
        "Ok(0) after 1"
    );
    assert_eq!(
        under(Fault::crash("server").at(at), &server, &client),
        "Err(WouldBlock) after 5"
    );
}

#[test]
fn a_connection_outlasts_a_partition_and_is_reset_by_a_server_that_has_restarted() {
    let server = guest(|| echo());
    let client = guest(|| {
        let (start, mut stream) = (Instant::now(), TcpStream::connect("server:7").unwrap());
        thread::sleep(secs(2));
        stream.write_all(b"hello\n").unwrap();
        let answer = BufReader::new(stream)
            .lines()
            .next()
            .unwrap()
            .map_err(|error| error.kind());
        print!("{answer:?} {}", start.elapsed() > secs(4));
    });
    let during = |fault: Fault| fault.at(secs(1)).lasting(ms(3_100));
    assert_eq!(
        under(during(Fault::isolate("server")), &server, &client),
        "Ok(\"hello\") true"
    );
    assert_eq!(
        under(during(Fault::crash("server")), &server, &client),
        "Err(ConnectionReset) true"
    );
}

#[test]
fn datagrams_meet_the_networks_faults() {
    let server = guest(|| {
        let socket = UdpSocket::bind("0.0.0.0:7").unwrap();
        while let Ok((_, sender)) = socket.recv_from(&mut [0]) {
            socket.send_to(b"!", sender).unwrap();
        }
    });
    let client = guest(|| {
        let socket = UdpSocket::bind("0.0.0.0:0").unwrap();
        socket.set_read_timeout(Some(secs(1))).unwrap();
        socket.send_to(b"?", "server:7").unwrap();
        print!(
            "{}",
            std::iter::from_fn(|| socket.recv(&mut [0]).ok()).count()
        );
    });
    assert_eq!(under(Fault::duplicate(1.0), &server, &client), "4");
    assert_eq!(under(Fault::loss(1.0), &server, &client), "0");
}

#[test]
fn every_node_has_a_name_whatever_the_order_of_adding() {
    let program = guest(|| {
        let addresses = ["first:1", "SECOND:1", "localhost:1"]
            .map(|name| name.to_socket_addrs().unwrap().collect::<Vec<_>>());
        print!("{addresses:?}");
    });
    let mut sim = Sim::new(1);
    let nodes = ["first", "second"].map(|name| sim.program(name, program.clone().client()));
    sim.run().unwrap();
    for node in nodes {
        assert_eq!(
            printed(&node.output()),
            "[[10.0.0.1:1], [10.0.0.2:1], [127.0.0.1:1]]"
        );
    }
}

#[test]
fn keep_alive_finds_a_crashed_server_and_keeps_a_paused_one() {
    let server = guest(|| echo());
    let client = guest(|| {
        let (start, mut stream) = (Instant::now(), TcpStream::connect("server:7").unwrap());
        for (level, name, value) in [
            (libc::SOL_SOCKET, libc::SO_KEEPALIVE, 1),
            (libc::IPPROTO_TCP, libc::TCP_KEEPIDLE, 5),
            (libc::IPPROTO_TCP, libc::TCP_KEEPINTVL, 2),
            (libc::IPPROTO_TCP, libc::TCP_KEEPCNT, 3),
        ] {
            call!(SYS_setsockopt, stream.as_raw_fd(), level, name, &value, 4).unwrap();
        }
        stream.set_read_timeout(Some(secs(60))).unwrap();
        let error = stream.read(&mut [0]).unwrap_err().kind();
        print!("{error:?} after {}", start.elapsed().as_secs());
    });
    for (fault, expected) in [
        (Fault::crash("server"), "TimedOut after 11"),
        (Fault::pause("server"), "WouldBlock after 60"),
        (Fault::reset("server", "client"), "ConnectionReset after 1"),
    ] {
        assert_eq!(under(fault.at(ms(1_500)), &server, &client), expected);
    }
}
