//! A node's two network interfaces, as netlink and the older `ioctl` requests describe them.

use std::net::Ipv4Addr;

use libc::{IFF_BROADCAST, IFF_LOOPBACK, IFF_RUNNING, IFF_UP};
use nix::errno::Errno;
use simdrill_host::encode_address;

use crate::linux::kernel::{Answer, Halt, Kernel, Pid};
use crate::linux::objects::{Channel, Message};

const PREFIX_BITS: u8 = 8;
const NETMASK: Ipv4Addr = Ipv4Addr::new(255, 0, 0, 0);
const MTU: u32 = 1_500;
/// The size of a `struct nlmsghdr`, a `struct ifreq`, and the name that the latter starts with.
const HEAD_BYTES: usize = 16;
const REQUEST_BYTES: usize = 40;
const NAME_BYTES: usize = 16;

/// Gives the body of the message about an interface, if there is one.
type Describe = fn(&Interface) -> Option<Vec<u8>>;

struct Interface {
    index: u32,
    /// With its zero byte.
    name: &'static [u8],
    hardware: u16,
    flags: i32,
    address: Ipv4Addr,
}

/// As a `struct sockaddr_nl`. The kernel's own port is 0.
pub(super) fn address(port: Pid) -> Vec<u8> {
    bytemuck::bytes_of(&[libc::AF_NETLINK, port, 0]).to_vec()
}

impl Kernel {
    pub(super) fn answer_netlink(
        &mut self,
        answers: &Channel,
        request: &[u8],
    ) -> Result<usize, Halt> {
        let head = request.first_chunk::<HEAD_BYTES>().ok_or(Errno::EINVAL)?;
        let [_, kind, sequence, _]: [u32; 4] = bytemuck::cast(*head);
        let wants_ipv4 = [0, libc::AF_INET as u8].contains(request.get(HEAD_BYTES).unwrap_or(&0));
        let (kind, describe): (u16, Describe) = match kind as u16 {
            libc::RTM_GETLINK => (libc::RTM_NEWLINK, Interface::link),
            libc::RTM_GETADDR | libc::RTM_GETROUTE if !wants_ipv4 => (0, |_| None),
            libc::RTM_GETADDR => (libc::RTM_NEWADDR, Interface::address),
            libc::RTM_GETROUTE => (libc::RTM_NEWROUTE, Interface::route),
            kind => {
                return Err(self.unsupported(&format!("netlink request {kind}"), Errno::EOPNOTSUPP));
            }
        };
        let parts = self
            .interfaces()
            .map(|interface| Some((kind, describe(&interface)?)));
        for (kind, body) in parts
            .into_iter()
            .flatten()
            .chain([(libc::NLMSG_DONE as u16, vec![0; 4])])
        {
            let kind = u32::from(kind) | (libc::NLM_F_MULTI as u32) << 16;
            let head = [
                (HEAD_BYTES + body.len()) as u32,
                kind,
                sequence,
                self.pid() as u32,
            ];
            let bytes = [bytemuck::bytes_of(&head), &body].concat();
            answers
                .send(
                    Message {
                        bytes,
                        files: Vec::new(),
                        sender: address(0),
                    },
                    usize::MAX,
                )
                .map_err(|_| Errno::ENOBUFS)?;
        }
        Ok(request.len())
    }

    pub(super) fn describe_interfaces(&mut self, request: u32, place: u64) -> Answer {
        let (memory, interfaces) = (self.memory(), self.interfaces());
        let request = u64::from(request);
        let socket_address = |ip: Ipv4Addr| encode_address((ip, 0).into());
        if request == libc::SIOCGIFCONF {
            let [room, list]: [u64; 2] = memory.read(place)?;
            let fitting = if list == 0 {
                usize::MAX
            } else {
                room as u32 as usize / REQUEST_BYTES
            };
            let entry = |interface: &Interface| {
                [
                    padded(interface.name, NAME_BYTES),
                    padded(
                        &socket_address(interface.address),
                        REQUEST_BYTES - NAME_BYTES,
                    ),
                ]
            };
            let bytes: Vec<u8> = interfaces
                .iter()
                .take(fitting)
                .flat_map(entry)
                .flatten()
                .collect();
            if list != 0 {
                memory.write_many(list, &bytes)?;
            }
            return self.reply(place, &(bytes.len() as u32));
        }
        let value_place = place.wrapping_add(NAME_BYTES as u64);
        if request == libc::SIOCGIFNAME {
            let index: u32 = memory.read(value_place)?;
            let interface = interfaces
                .iter()
                .find(|interface| interface.index == index)
                .ok_or(Errno::ENODEV)?;
            return Ok(memory.write_many(place, interface.name).map(|()| 0)?);
        }
        let value: &dyn Fn(&Interface) -> Vec<u8> = match request {
            libc::SIOCGIFFLAGS => &|interface| (interface.flags as u16).to_le_bytes().into(),
            libc::SIOCGIFINDEX => &|interface| interface.index.to_le_bytes().into(),
            libc::SIOCGIFMTU => &|_| MTU.to_le_bytes().into(),
            libc::SIOCGIFADDR => &|interface| socket_address(interface.address),
            libc::SIOCGIFNETMASK => &|_| socket_address(NETMASK),
            libc::SIOCGIFBRDADDR => &|interface| socket_address(interface.address | !NETMASK),
            libc::SIOCGIFHWADDR => {
                &|interface| [&interface.hardware.to_le_bytes()[..], &interface.mac()].concat()
            }
            _ => {
                return Err(self.unsupported(&format!("ioctl request {request:#x}"), Errno::ENOTTY));
            }
        };
        let name: [u8; NAME_BYTES] = memory.read(place)?;
        let interface = interfaces
            .iter()
            .find(|interface| name.starts_with(interface.name))
            .ok_or(Errno::ENODEV)?;
        Ok(memory
            .write_many(value_place, &value(interface))
            .map(|()| 0)?)
    }

    fn interfaces(&self) -> [Interface; 2] {
        let up = IFF_UP | IFF_RUNNING;
        [
            Interface {
                index: 1,
                name: b"lo\0",
                hardware: libc::ARPHRD_LOOPBACK,
                flags: up | IFF_LOOPBACK,
                address: Ipv4Addr::LOCALHOST,
            },
            Interface {
                index: 2,
                name: b"eth0\0",
                hardware: libc::ARPHRD_ETHER,
                flags: up | IFF_BROADCAST,
                address: self.network.address,
            },
        ]
    }
}

impl Interface {
    fn mac(&self) -> Vec<u8> {
        if self.address.is_loopback() {
            vec![0; 6]
        } else {
            [&[2, 0][..], &self.address.octets()].concat()
        }
    }

    fn link(&self) -> Option<Vec<u8>> {
        let head = [
            u32::from(self.hardware) << 16,
            self.index,
            self.flags as u32,
            0,
        ];
        let attributes = [
            (libc::IFLA_IFNAME, self.name),
            (libc::IFLA_MTU, &MTU.to_le_bytes()),
            (libc::IFLA_ADDRESS, &self.mac()),
        ];
        Some(body(bytemuck::bytes_of(&head), &attributes))
    }

    fn address(&self) -> Option<Vec<u8>> {
        let scope = if self.address.is_loopback() {
            libc::RT_SCOPE_HOST
        } else {
            libc::RT_SCOPE_UNIVERSE
        };
        let head = [
            [
                libc::AF_INET as u8,
                PREFIX_BITS,
                libc::IFA_F_PERMANENT as u8,
                scope,
            ],
            self.index.to_le_bytes(),
        ];
        let octets = self.address.octets();
        Some(body(
            head.as_flattened(),
            &[
                (libc::IFA_ADDRESS, &octets),
                (libc::IFA_LOCAL, &octets),
                (libc::IFA_LABEL, self.name),
            ],
        ))
    }

    /// The default route.
    fn route(&self) -> Option<Vec<u8>> {
        let head = [
            libc::AF_INET as u8,
            0,
            0,
            0,
            libc::RT_TABLE_MAIN,
            libc::RTPROT_BOOT,
            libc::RT_SCOPE_LINK,
            libc::RTN_UNICAST,
            0,
            0,
            0,
            0,
        ];
        let attributes = [
            (libc::RTA_OIF, &self.index.to_le_bytes()[..]),
            (libc::RTA_PREFSRC, &self.address.octets()),
        ];
        (!self.address.is_loopback()).then(|| body(&head, &attributes))
    }
}

fn body(head: &[u8], attributes: &[(u16, &[u8])]) -> Vec<u8> {
    let mut body = head.to_vec();
    for (kind, value) in attributes {
        body.extend(bytemuck::bytes_of(&[4 + value.len() as u16, *kind]));
        body.extend(padded(value, value.len().next_multiple_of(4)));
    }
    body
}

fn padded(bytes: &[u8], length: usize) -> Vec<u8> {
    let mut padded = bytes.to_vec();
    padded.resize(length, 0);
    padded
}
