//! Two hosts joined by hand, with no simulator.

use std::net::{IpAddr, Ipv4Addr, Shutdown, SocketAddr};
use std::time::Duration;

use simdrill_host::{
    Discard, Error, Event, Host, Names, OptionName, Packet, Protocol, Readiness, Socket,
};

const CLIENT: IpAddr = IpAddr::V4(Ipv4Addr::new(10, 0, 0, 1));
const SERVER: IpAddr = IpAddr::V4(Ipv4Addr::new(10, 0, 0, 2));

const KEEP_ALIVE: OptionName = (1, 9);
const LINGER: OptionName = (1, 13);
const USER_TIMEOUT: OptionName = (6, 18);

struct Pair {
    client: Host,
    server: Host,
    now: Duration,
    discards: Vec<Discard>,
}

impl Pair {
    fn new() -> Self {
        Self {
            client: Host::new(CLIENT, 0),
            server: Host::new(SERVER, 0),
            now: Duration::ZERO,
            discards: Vec::new(),
        }
    }

    /// With the client's and the server's ends of a stream, and no events.
    fn connected() -> (Self, Socket, Socket) {
        let mut pair = Self::new();
        let listener = listen(&mut pair.server, "0.0.0.0:80");
        let client = pair.dial("10.0.0.2:80");
        let (server, _) = pair.server.accept(listener).unwrap();
        let _ = (events(&mut pair.client), events(&mut pair.server));
        (pair, client, server)
    }

    fn dial(&mut self, address: &str) -> Socket {
        let socket = self.client.open(Protocol::Tcp);
        assert_eq!(
            self.client.connect(socket, at(address)),
            Err(Error::InProgress)
        );
        self.settle();
        socket
    }

    /// Loses all that the client sends until it falls silent, and gives the time of each try in ms.
    fn unanswered(&mut self) -> Vec<u128> {
        let mut tries = Vec::new();
        loop {
            while self.client.poll_transmit(self.now).is_some() {
                tries.push(self.now.as_millis());
            }
            let Some(next) = self.client.poll_timeout() else {
                return tries;
            };
            self.now = next;
        }
    }

    fn settle(&mut self) {
        while self.exchange(|_| {}) {}
    }

    /// Carries what both hosts have to send through `network`. False if there was nothing.
    fn exchange(&mut self, mut network: impl FnMut(&mut Vec<(IpAddr, IpAddr, Packet)>)) -> bool {
        let mut packets = Vec::new();
        for (from, host) in [(CLIENT, &mut self.client), (SERVER, &mut self.server)] {
            while let Some((to, packet)) = host.poll_transmit(self.now) {
                let is_local = host.is_local(to);
                packets.push(if is_local {
                    (to, from, packet)
                } else {
                    (from, to, packet)
                });
            }
        }
        let any = !packets.is_empty();
        network(&mut packets);
        for (from, to, packet) in packets {
            let host = if to == CLIENT {
                &mut self.client
            } else {
                &mut self.server
            };
            self.discards
                .extend(host.receive(self.now, from, packet).err());
        }
        any
    }
}

fn at(address: &str) -> SocketAddr {
    address.parse().unwrap()
}

fn bind(host: &mut Host, protocol: Protocol, address: &str) -> Result<Socket, Error> {
    let socket = host.open(protocol);
    host.bind(socket, at(address)).map(|()| socket)
}

fn listen(host: &mut Host, address: &str) -> Socket {
    let socket = bind(host, Protocol::Tcp, address).unwrap();
    host.listen(socket, 128).unwrap();
    socket
}

fn read(host: &mut Host, socket: Socket) -> Result<Vec<u8>, Error> {
    let mut buffer = vec![0; host.unread(socket) + 1];
    let (count, _) = host.recv(socket, &mut buffer)?;
    Ok(buffer[..count].to_vec())
}

fn set(host: &mut Host, socket: Socket, name: OptionName, value: &[i32]) {
    let bytes: Vec<u8> = value.iter().flat_map(|word| word.to_le_bytes()).collect();
    host.set_option(socket, name, &bytes).unwrap();
}

fn events(host: &mut Host) -> Vec<Event> {
    std::iter::from_fn(|| host.poll_event()).collect()
}

#[test]
fn a_connect_is_in_progress_then_done_once_and_both_ends_agree_on_addresses() {
    let mut pair = Pair::new();
    let listener = listen(&mut pair.server, "0.0.0.0:80");
    let (socket, peer) = (pair.client.open(Protocol::Tcp), at("10.0.0.2:80"));
    assert_eq!(pair.client.connect(socket, peer), Err(Error::InProgress));
    assert_eq!(pair.client.connect(socket, peer), Err(Error::Already));
    assert_eq!(pair.client.readiness(socket), Readiness::default());
    assert_eq!(pair.client.send(socket, b"x", None), Err(Error::WouldBlock));
    assert_eq!(pair.client.peer_address(socket), Err(Error::NotConnected));
    assert_eq!(pair.server.accept(listener), Err(Error::WouldBlock));
    pair.settle();
    assert_eq!(events(&mut pair.client), [Event::Writable(socket)]);
    assert_eq!(events(&mut pair.server), [Event::Readable(listener)]);
    assert_eq!(pair.client.connect(socket, peer), Ok(()));
    assert_eq!(pair.client.connect(socket, peer), Err(Error::IsConnected));
    let (accepted, from) = pair.server.accept(listener).unwrap();
    assert_eq!(
        (from, pair.client.local_address(socket)),
        (at("10.0.0.1:49152"), from)
    );
    assert_eq!(pair.server.local_address(accepted), peer);
}

#[test]
fn a_port_that_is_bound_but_not_listening_refuses_and_the_error_is_pending_once() {
    let mut pair = Pair::new();
    bind(&mut pair.server, Protocol::Tcp, "0.0.0.0:80").unwrap();
    let socket = pair.dial("10.0.0.2:80");
    let ready = pair.client.readiness(socket);
    assert!(ready.is_writable && ready.has_error && ready.is_hung_up);
    assert_eq!(
        pair.client.take_error(socket),
        Some(Error::ConnectionRefused)
    );
    assert_eq!(pair.client.take_error(socket), None);
    assert!(!pair.client.readiness(socket).has_error);
}

#[test]
fn a_silent_peer_is_tried_on_a_timer_until_the_connect_times_out() {
    let mut pair = Pair::new();
    let socket = pair.client.open(Protocol::Tcp);
    let _ = pair.client.connect(socket, at("10.0.0.2:80"));
    assert_eq!(
        pair.unanswered(),
        [0, 1, 3, 7, 15, 31, 63].map(|second| second * 1_000)
    );
    assert_eq!(pair.now.as_secs(), 127);
    assert!(events(&mut pair.client).contains(&Event::Writable(socket)));
    assert_eq!(pair.client.take_error(socket), Some(Error::TimedOut));
}

#[test]
fn data_is_tried_15_more_times_up_to_120_seconds_apart_unless_it_is_closed_or_has_a_user_timeout() {
    let (mut pair, client, _) = Pair::connected();
    pair.client.send(client, b"x", None).unwrap();
    let gaps: Vec<_> = pair
        .unanswered()
        .windows(2)
        .map(|two| two[1] - two[0])
        .collect();
    assert_eq!(
        gaps,
        (0..15)
            .map(|count| (200 << count).min(120_000))
            .collect::<Vec<_>>()
    );
    assert_eq!(pair.now.as_millis(), 924_600);
    assert_eq!(read(&mut pair.client, client), Err(Error::TimedOut));

    let (mut pair, client, _) = Pair::connected();
    pair.client.close(client);
    assert_eq!(
        (pair.unanswered().len(), pair.now.as_millis()),
        (9, 102_200)
    );

    let (mut pair, client, _) = Pair::connected();
    set(&mut pair.client, client, USER_TIMEOUT, &[1_000]);
    pair.client.send(client, b"x", None).unwrap();
    assert_eq!(
        (pair.unanswered(), pair.now.as_millis()),
        (vec![0, 200, 600], 1_000)
    );
    assert_eq!(read(&mut pair.client, client), Err(Error::TimedOut));
}

#[test]
fn keep_alive_probes_an_idle_peer_and_resets_one_that_stays_silent() {
    for (user_timeout, probes) in [(0, 9), (7_300_000, 2)] {
        let (mut pair, client, _) = Pair::connected();
        set(&mut pair.client, client, KEEP_ALIVE, &[1]);
        set(&mut pair.client, client, USER_TIMEOUT, &[user_timeout]);
        pair.settle();
        pair.now = Duration::from_secs(7_200);
        pair.settle();
        // The last is the reset.
        let expected = (0..=probes).map(|count| (14_400 + 75 * count) * 1_000);
        assert_eq!(pair.unanswered(), expected.collect::<Vec<_>>());
        assert_eq!(read(&mut pair.client, client), Err(Error::TimedOut));
    }
}

#[test]
fn a_peer_with_no_room_is_waited_for_as_long_as_it_answers() {
    let (mut pair, client, server) = Pair::connected();
    while pair.client.send(client, &[0; 1_024], None).is_ok() {
        pair.settle();
    }
    while pair.now.as_secs() < 3_600 {
        pair.now = pair.client.poll_timeout().unwrap();
        pair.settle();
    }
    for _ in 0..2 {
        assert_eq!(read(&mut pair.server, server).unwrap().len(), 64 << 10);
        pair.settle();
    }
}

#[test]
fn a_socket_whose_connect_has_failed_can_connect_anew() {
    let (mut pair, peer) = (Pair::new(), at("10.0.0.2:80"));
    let socket = pair.dial("10.0.0.2:80");
    listen(&mut pair.server, "0.0.0.0:80");
    for expected in [
        Err(Error::ConnectionRefused),
        Err(Error::InProgress),
        Ok(()),
    ] {
        assert_eq!(pair.client.connect(socket, peer), expected);
        pair.settle();
    }
}

#[test]
fn bytes_arrive_once_and_in_order_through_loss_copies_and_reordering() {
    let sent: Vec<u8> = (0..200_000_u32).map(|count| (count % 251) as u8).collect();
    for seed in 0..8 {
        let rng = simdrill::Sim::new(seed).rng("network");
        let ((mut pair, client, server), mut received) = (Pair::connected(), Vec::new());
        let mut rest = &sent[..];
        while received.len() < sent.len() {
            rest = &rest[pair.client.send(client, rest, None).unwrap_or(0)..];
            pair.exchange(|packets| {
                packets.extend_from_within(..packets.len() / 2);
                packets.retain(|_| !rng.next_u64().is_multiple_of(3));
                rng.shuffle(packets);
            });
            received.extend(read(&mut pair.server, server).unwrap_or_default());
            pair.now += Duration::from_millis(100);
            assert!(pair.now.as_secs() < 900, "seed {seed} is stuck");
        }
        assert!(received == sent, "seed {seed}");
    }
}

#[test]
fn a_writer_blocks_on_full_buffers_and_is_told_when_the_reader_makes_room() {
    let ((mut pair, client, server), mut written) = (Pair::connected(), 0);
    while let Ok(count) = pair.client.send(client, &[0; 1_024], None) {
        written += count;
        pair.settle();
    }
    assert_eq!(written, 128 << 10);
    assert!(!pair.client.readiness(client).is_writable);
    events(&mut pair.client);
    assert_eq!(read(&mut pair.server, server).unwrap().len(), 64 << 10);
    pair.settle();
    assert_eq!(events(&mut pair.client), [Event::Writable(client)]);
}

#[test]
fn a_shutdown_ends_one_direction_after_its_data() {
    let (mut pair, client, server) = Pair::connected();
    pair.client.send(client, b"ask", None).unwrap();
    pair.client.shutdown(client, Shutdown::Write).unwrap();
    assert_eq!(pair.client.send(client, b"x", None), Err(Error::BrokenPipe));
    pair.settle();
    let ready = pair.server.readiness(server);
    assert!(ready.is_read_closed && !ready.is_hung_up);
    assert_eq!(pair.server.peek(server, &mut [0; 2]).unwrap().0, 2);
    assert_eq!(read(&mut pair.server, server).unwrap(), b"ask");
    assert_eq!(read(&mut pair.server, server).unwrap(), b"");
    pair.server.send(server, b"answer", None).unwrap();
    pair.settle();
    assert_eq!(read(&mut pair.client, client).unwrap(), b"answer");
    assert_eq!(read(&mut pair.client, client), Err(Error::WouldBlock));
    pair.client.shutdown(client, Shutdown::Read).unwrap();
    assert_eq!(read(&mut pair.client, client).unwrap(), b"");
}

#[test]
fn a_close_is_orderly_unless_it_aborts_or_leaves_data_unread() {
    type Close = fn(&mut Host, Socket);
    let reset = Err(Error::ConnectionReset);
    let abort = |host: &mut Host, socket| {
        set(host, socket, LINGER, &[1, 0]);
        host.close(socket);
    };
    let cases: [(Close, &[u8], _); 4] = [
        (Host::close, b"", Ok(Vec::new())),
        (|host, _| *host = host.hang_up(), b"", Ok(Vec::new())),
        (Host::close, b"unread", reset.clone()),
        (abort, b"", reset),
    ];
    for (close, unread, expected) in cases {
        let (mut pair, client, server) = Pair::connected();
        pair.client.send(client, unread, None).unwrap();
        pair.settle();
        close(&mut pair.server, server);
        pair.settle();
        assert_eq!(read(&mut pair.client, client), expected);
        assert_eq!(
            events(&mut pair.server),
            [],
            "a closed socket has no events"
        );
    }
}

#[test]
fn a_restarted_host_resets_the_streams_of_its_last_incarnation() {
    let (mut pair, client, _) = Pair::connected();
    pair.server = Host::new(SERVER, 1);
    listen(&mut pair.server, "0.0.0.0:80");
    pair.client.send(client, b"x", None).unwrap();
    pair.settle();
    assert_eq!(read(&mut pair.client, client), Err(Error::ConnectionReset));
}

#[test]
fn loopback_and_the_hosts_own_address_share_a_port_and_each_hears_its_own() {
    let mut pair = Pair::new();
    let listeners = ["127.0.0.1:80", "10.0.0.1:80"].map(|own| (own, listen(&mut pair.client, own)));
    for (address, error) in [
        ("0.0.0.0:80", Error::AddressInUse),
        ("127.0.0.1:80", Error::AddressInUse),
        ("10.0.0.2:81", Error::AddressNotAvailable),
    ] {
        assert_eq!(bind(&mut pair.client, Protocol::Tcp, address), Err(error));
    }
    assert!(bind(&mut pair.client, Protocol::Udp, "0.0.0.0:80").is_ok());
    for (address, listener) in listeners {
        pair.dial(address);
        assert_eq!(
            pair.client.accept(listener).unwrap().1.ip(),
            at(address).ip()
        );
    }
}

#[test]
fn a_datagram_is_read_whole_or_its_host_says_why_it_was_lost() {
    let mut pair = Pair::new();
    let client = pair.client.open(Protocol::Udp);
    let server = bind(&mut pair.server, Protocol::Udp, "0.0.0.0:7").unwrap();
    let loyal = bind(&mut pair.server, Protocol::Udp, "0.0.0.0:8").unwrap();
    pair.server.connect(loyal, at("10.0.0.1:1")).unwrap();
    assert_eq!(
        pair.client.send(client, b"", None),
        Err(Error::DestinationRequired)
    );
    for port in [9, 8].into_iter().chain([7; 1_025]) {
        pair.client
            .send(client, b"abc", Some((SERVER, port).into()))
            .unwrap();
    }
    pair.settle();
    assert_eq!(
        pair.discards,
        [Discard::PortClosed, Discard::OtherPeer, Discard::SocketFull]
    );
    assert_eq!(
        pair.server.recv(server, &mut [0; 2]),
        Ok((2, at("10.0.0.1:49152")))
    );
    assert_eq!(read(&mut pair.server, server).unwrap(), b"abc");
}

#[test]
fn names_resolve_both_ways_and_no_other_address_has_a_route() {
    let names = Names::default();
    assert_eq!(
        ["client", "server"].map(|name| names.add(name)),
        [CLIENT, SERVER]
    );
    for host in ["server", "SERVER", "10.0.0.2"] {
        assert_eq!(names.resolve(host), Some(SERVER));
    }
    assert!(names.resolve("localhost").unwrap().is_loopback());
    assert_eq!(names.resolve("other"), None);
    assert_eq!(names.name(CLIENT).as_deref(), Some("client"));
    assert_eq!(names.route(SERVER), Ok(()));
    assert_eq!(
        names.route([10, 0, 0, 3].into()),
        Err(Error::NetworkUnreachable)
    );
}

#[test]
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
fn each_errno_is_the_one_that_linux_describes_so() {
    for (error, words) in [
        (Error::WouldBlock, "temporarily unavailable"),
        (Error::Invalid, "Invalid argument"),
        (Error::BrokenPipe, "Broken pipe"),
        (Error::DestinationRequired, "Destination address required"),
        (Error::MessageSize, "Message too"),
        (Error::NotSupported, "ot supported"),
        (Error::FamilyNotSupported, "family not supported"),
        (Error::AddressInUse, "in use"),
        (Error::AddressNotAvailable, "ddress"),
        (Error::NetworkUnreachable, "unreachable"),
        (Error::ConnectionAborted, "abort"),
        (Error::ConnectionReset, "reset by peer"),
        (Error::NoBuffers, "No buffer space"),
        (Error::IsConnected, " connected"),
        (Error::NotConnected, "not connected"),
        (Error::TimedOut, "timed out"),
        (Error::ConnectionRefused, "refused"),
        (Error::Already, "already in progress"),
        (Error::InProgress, "in progress"),
    ] {
        let text = std::io::Error::from_raw_os_error(error.errno()).to_string();
        assert!(text.contains(words), "{error:?} is {text}");
    }
}
