//! Making, naming and connecting sockets. A node has IPv4 and Unix sockets, and no IPv6.

use std::net::{Shutdown, SocketAddr};
use std::rc::{Rc, Weak};

use libc::{AF_INET, AF_UNIX, EPOLLIN, EPOLLOUT, SOCK_DGRAM, SOCK_SEQPACKET, SOCK_STREAM};
use nix::errno::Errno;
use simdrill_host::{Error, Protocol, decode_address, encode_address};

use super::addresses::{family, unix_name};
use crate::linux::files::{Object, SocketOptions};
use crate::linux::fs::Kind;
use crate::linux::kernel::{Answer, Halt, Kernel};
use crate::linux::objects::{Channel, InetSocket, Message, UnixSocket};

const SOCKET_FLAGS: i32 = libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK;
/// The size of a `struct sockaddr_storage`.
const ADDRESS_BYTES_MAX: u32 = 128;
const NETLINK_BUFFER_BYTES: usize = 1 << 20;

impl Kernel {
    pub(super) fn create_socket(&mut self, family: i32, kind: i32, protocol: i32) -> Answer {
        let inet = |protocol| {
            let id = self.network.host.borrow_mut().open(protocol);
            Object::Inet(InetSocket::new(&self.network, id, protocol))
        };
        let object = match (family, kind & !SOCKET_FLAGS, protocol) {
            (AF_INET, SOCK_STREAM, 0 | libc::IPPROTO_TCP) => inet(Protocol::Tcp),
            (AF_INET, SOCK_DGRAM, 0 | libc::IPPROTO_UDP) => inet(Protocol::Udp),
            (AF_INET, SOCK_STREAM, libc::IPPROTO_MPTCP) => {
                return Err(Errno::EPROTONOSUPPORT.into());
            }
            (libc::AF_INET6, ..) => return Err(Errno::EAFNOSUPPORT.into()),
            (AF_UNIX, kind @ (SOCK_STREAM | SOCK_DGRAM | SOCK_SEQPACKET), _) => {
                unix(UnixSocket::new(kind, self.pid()))
            }
            (libc::AF_NETLINK, _, libc::NETLINK_ROUTE) => Object::Netlink(
                Channel::open(NETLINK_BUFFER_BYTES),
                SocketOptions::default(),
            ),
            (_, kind, _) => {
                let what =
                    format!("a socket of family {family}, type {kind} and protocol {protocol}");
                return Err(self.unsupported(&what, Errno::EPROTONOSUPPORT));
            }
        };
        self.install_socket(object, kind)
    }

    pub(super) fn create_socket_pair(&mut self, family: i32, flags: i32, place: u64) -> Answer {
        let (AF_UNIX, kind @ (SOCK_STREAM | SOCK_DGRAM | SOCK_SEQPACKET)) =
            (family, flags & !SOCKET_FLAGS)
        else {
            return Err(Errno::EOPNOTSUPP.into());
        };
        let [first, second] = [(); 2].map(|()| UnixSocket::new(kind, self.pid()));
        first.join(&second);
        let descriptors = [
            self.install_socket(unix(first), flags)? as i32,
            self.install_socket(unix(second), flags)? as i32,
        ];
        self.reply(place, &descriptors)
    }

    pub(super) fn bind(&mut self, descriptor: i32, address: u64, length: u32) -> Answer {
        let address = self.read_address(address, length)?;
        match &self.file(descriptor)?.object {
            Object::Inet(socket) => {
                socket
                    .host()
                    .bind(socket.id, decode_address(&address, false)?)?;
                if socket.protocol == Protocol::Udp {
                    self.note_listening(socket);
                }
            }
            Object::Unix(socket, _) => self.bind_unix(socket, &address)?,
            Object::Netlink(..) => {}
            _ => return Err(Errno::ENOTSOCK.into()),
        }
        Ok(0)
    }

    pub(super) fn listen(&mut self, descriptor: i32, backlog: u32) -> Answer {
        match &self.file(descriptor)?.object {
            Object::Inet(socket) => {
                socket.host().listen(socket.id, backlog)?;
                self.note_listening(socket);
            }
            Object::Unix(socket, _) => socket.listen()?,
            _ => return Err(Errno::ENOTSOCK.into()),
        }
        Ok(0)
    }

    pub(super) fn accept(
        &mut self,
        descriptor: i32,
        address: u64,
        length: u64,
        flags: i32,
    ) -> Answer {
        let file = self.file(descriptor)?;
        let accepted = match &file.object {
            Object::Inet(listener) => {
                let accepted = listener.host().accept(listener.id);
                accepted.map_err(Halt::from).map(|(id, peer)| {
                    let socket = InetSocket::new(&self.network, id, Protocol::Tcp);
                    (Object::Inet(socket), encode_address(peer))
                })
            }
            Object::Unix(listener, _) => listener.accept().map_err(Halt::from).map(|socket| {
                let peer = socket
                    .peer
                    .borrow()
                    .as_ref()
                    .map(|peer| peer.address.clone());
                (unix(socket), peer.unwrap_or_default())
            }),
            _ => return Err(Errno::ENOTSOCK.into()),
        };
        let (object, peer) = accepted.map_err(|halt| self.hindrance(&file, halt, EPOLLIN, 0))?;
        self.write_sized(address, length, &peer)?;
        self.install_socket(object, flags)
    }

    pub(super) fn connect(&mut self, descriptor: i32, address: u64, length: u32) -> Answer {
        let (file, address) = (self.file(descriptor)?, self.read_address(address, length)?);
        let socket = match &file.object {
            Object::Inet(socket) => socket,
            Object::Unix(socket, _) => {
                return Ok(socket
                    .connect(&*self.unix_socket_at(&address)?)
                    .map(|()| 0)?);
            }
            Object::Netlink(..) => return Ok(0),
            _ => return Err(Errno::ENOTSOCK.into()),
        };
        // The C library does this between the peers that it tries while it sorts addresses.
        if socket.protocol == Protocol::Udp && family(&address) == Some(libc::AF_UNSPEC) {
            socket.host().disconnect(socket.id);
            return Ok(0);
        }
        let peer = self.destination(&address)?;
        let connected = socket.host().connect(socket.id, peer);
        match connected {
            Err(error @ (Error::InProgress | Error::Already)) => {
                match self.hindrance(&file, Errno::EAGAIN.into(), EPOLLOUT, 0) {
                    Halt::Error(_) if file.has_flag(libc::O_NONBLOCK) => Err(error.into()),
                    Halt::Error(_) => Err(Errno::EINPROGRESS.into()),
                    wait => Err(wait),
                }
            }
            result => Ok(result.map(|()| 0)?),
        }
    }

    pub(super) fn shut_down(&mut self, descriptor: i32, how: u32) -> Answer {
        let how = *[Shutdown::Read, Shutdown::Write, Shutdown::Both]
            .get(how as usize)
            .ok_or(Errno::EINVAL)?;
        match &self.file(descriptor)?.object {
            Object::Inet(socket) => socket.host().shutdown(socket.id, how)?,
            Object::Unix(socket, _) => {
                socket.shut_down(how != Shutdown::Write, how != Shutdown::Read)
            }
            _ => return Err(Errno::ENOTSOCK.into()),
        }
        Ok(0)
    }

    pub(super) fn own_address(&mut self, descriptor: i32, place: u64, length: u64) -> Answer {
        let address = match &self.file(descriptor)?.object {
            Object::Inet(socket) => encode_address(socket.host().local_address(socket.id)),
            Object::Unix(socket, _) => socket.address.borrow().clone(),
            Object::Netlink(..) => super::netlink::address(self.pid()),
            _ => return Err(Errno::ENOTSOCK.into()),
        };
        self.write_sized(place, length, &address)
    }

    pub(super) fn peer_address(&mut self, descriptor: i32, place: u64, length: u64) -> Answer {
        let address = match &self.file(descriptor)?.object {
            Object::Inet(socket) => encode_address(socket.host().peer_address(socket.id)?),
            Object::Unix(socket, _) => socket
                .peer
                .borrow()
                .as_ref()
                .ok_or(Errno::ENOTCONN)?
                .address
                .clone(),
            _ => return Err(Errno::ENOTSOCK.into()),
        };
        self.write_sized(place, length, &address)
    }

    pub(super) fn read_address(&self, address: u64, length: u32) -> Result<Vec<u8>, Errno> {
        if length > ADDRESS_BYTES_MAX {
            return Err(Errno::EINVAL);
        }
        self.memory().read_many(address, length as usize)
    }

    /// Copies as much of `bytes` as the size at `length` allows, and puts their whole length there.
    pub(super) fn write_sized(&self, place: u64, length: u64, bytes: &[u8]) -> Answer {
        if place == 0 {
            return Ok(0);
        }
        let room: u32 = self.memory().read(length)?;
        self.memory()
            .write_many(place, &bytes[..bytes.len().min(room as usize)])?;
        self.reply(length, &(bytes.len() as u32))
    }

    pub(super) fn destination(&mut self, address: &[u8]) -> Result<SocketAddr, Halt> {
        let address = decode_address(address, false)?;
        self.network.names.route(address.ip()).inspect_err(|_| {
            self.say_once(format!("cannot reach {address}: no node has that address"));
        })?;
        Ok(address)
    }

    pub(super) fn unix_socket_at(&self, address: &[u8]) -> Result<Rc<UnixSocket>, Errno> {
        let socket = match unix_name(address)? {
            name @ [0, ..] => self.abstract_sockets.get(name).and_then(Weak::upgrade),
            path => match &self.find_path(libc::AT_FDCWD, path, true)?.existing()?.kind {
                Kind::Socket(Some(socket)) => socket.upgrade().and_then(|any| any.downcast().ok()),
                _ => None,
            },
        };
        socket.ok_or(Errno::ECONNREFUSED)
    }

    fn bind_unix(&mut self, socket: &Rc<UnixSocket>, address: &[u8]) -> Result<(), Halt> {
        let mut name = match unix_name(address)? {
            _ if socket.is_bound() => return Err(Errno::EINVAL.into()),
            [] => format!("\0{:05x}", self.fs().next_number()).into_bytes(),
            name => name.to_vec(),
        };
        if name[0] == 0 {
            self.abstract_sockets
                .retain(|_, socket| socket.strong_count() > 0);
            if self.abstract_sockets.contains_key(&name) {
                return Err(Errno::EADDRINUSE.into());
            }
            self.abstract_sockets
                .insert(name.clone(), Rc::downgrade(socket));
        } else {
            let found = self.find_path(libc::AT_FDCWD, &name, false)?;
            if found.inode.is_some() {
                return Err(Errno::EADDRINUSE.into());
            }
            let kind = Kind::Socket(Some(Rc::<UnixSocket>::downgrade(socket)));
            self.on_files(|caller| caller.create(found, kind, 0o777))?;
            name.push(0);
        }
        socket.address.borrow_mut().extend(name);
        Ok(())
    }

    fn note_listening(&mut self, socket: &InetSocket) {
        let address = socket.host().local_address(socket.id);
        self.site.note_listening(&self.node, address);
    }

    fn install_socket(&mut self, object: Object, flags: i32) -> Answer {
        self.install_unnamed("socket", Kind::Socket(None), object, flags)
    }
}

pub(super) fn receive(socket: &InetSocket, count: usize, peeks: bool) -> Result<Message, Halt> {
    let (bytes, sender) = socket.receive(count, peeks)?;
    Ok(Message {
        bytes,
        files: Vec::new(),
        sender: sender.map(encode_address).unwrap_or_default(),
    })
}

fn unix(socket: Rc<UnixSocket>) -> Object {
    Object::Unix(socket, SocketOptions::default())
}
