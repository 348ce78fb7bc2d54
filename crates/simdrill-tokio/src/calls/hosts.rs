//! Host names. A node's own and its peers' are the only ones, and no name server is ever asked.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ptr::null_mut;

use libc::{AF_INET, AF_INET6, EAI_NONAME, SOCK_DGRAM, SOCK_STREAM, addrinfo, socklen_t};
use simdrill_host::encode_address;

use super::descriptors::bytes_mut;
use crate::net::address::find_host;
use crate::os::{self, Errno};
use crate::thread::guard::{Escape, refuses};

os::system_calls! {
    fn gethostname(place: *mut c_char, room: usize) -> c_int {
        Some(os::caller()?.and_then(|process| {
            let name = [process.node().name().as_bytes(), &[0]].concat();
            // SAFETY: the caller passes that much room.
            let place = unsafe { bytes_mut(place.cast(), room) };
            place.get_mut(..name.len()).ok_or(Errno(libc::ENAMETOOLONG))?.copy_from_slice(&name);
            Ok(0)
        }))
    }
    fn getaddrinfo(host: *const c_char, service: *const c_char, hints: *const addrinfo, found: *mut *mut addrinfo) -> c_int {
        Some(Ok(match os::caller() {
            // SAFETY: the caller passes null or C strings, null or hints, and a place for the list.
            Some(Ok(_)) => unsafe { look_up(host, service, hints.as_ref(), found) }.err().unwrap_or(0),
            Some(Err(_)) => libc::EAI_FAIL,
            None => refuses(Escape::Lookup).then_some(libc::EAI_FAIL)?,
        }))
    }

    fn getifaddrs(found: *mut *mut libc::ifaddrs) -> c_int {
        Some(os::caller()?.map(|process| {
            let own = find_host(process.node().name()).expect("a tokio node is a host");
            // SAFETY: the caller passes a place for the list.
            unsafe { found.write(list_interfaces(own)) };
            0
        }))
    }

    // These would ask the real name service.
    fn getnameinfo(
        address: *const c_void, length: socklen_t, host: *mut c_char, host_room: socklen_t, service: *mut c_char,
        service_room: socklen_t, flags: c_int
    ) -> c_int {
        (!host.is_null() && flags & libc::NI_NUMERICHOST == 0 && refuses(Escape::Lookup)).then_some(Ok(libc::EAI_FAIL))
    }
    fn gethostbyname(name: *const c_char) -> *mut c_void {
        refused()
    }
    fn gethostbyname2(name: *const c_char, family: c_int) -> *mut c_void {
        refused()
    }
    fn gethostbyaddr(address: *const c_void, length: socklen_t, family: c_int) -> *mut c_void {
        refused()
    }
    fn gethostbyname_r(
        name: *const c_char, entry: *mut c_void, buffer: *mut c_char, room: usize, found: *mut c_void, error: *mut c_int
    ) -> c_int {
        refused()
    }
    fn gethostbyname2_r(
        name: *const c_char, family: c_int, entry: *mut c_void, buffer: *mut c_char, room: usize, found: *mut c_void,
        error: *mut c_int
    ) -> c_int {
        refused()
    }
    fn gethostbyaddr_r(
        address: *const c_void, length: socklen_t, family: c_int, entry: *mut c_void, buffer: *mut c_char, room: usize,
        found: *mut c_void, error: *mut c_int
    ) -> c_int {
        refused()
    }
}

/// Loopback and the node's own, in one block, which is how the C library's `freeifaddrs` frees them.
fn list_interfaces(own: IpAddr) -> *mut libc::ifaddrs {
    #[repr(C)]
    struct Entry {
        head: libc::ifaddrs,
        addresses: [libc::sockaddr; 2],
    }
    let interfaces = [
        (c"lo", libc::IFF_LOOPBACK, Ipv4Addr::LOCALHOST.into()),
        (c"eth0", 0, own),
    ];
    let mask = IpAddr::from([255, 0, 0, 0]);
    // SAFETY: the block has room for the entries, which are valid when zeroed. A node's address is
    // IPv4, and so as long as a `sockaddr`.
    unsafe {
        let entries = libc::calloc(interfaces.len(), size_of::<Entry>()).cast::<Entry>();
        assert!(!entries.is_null(), "the system has room for a list");
        for (position, (name, flags, ip)) in interfaces.into_iter().enumerate() {
            let entry = entries.add(position);
            (*entry).addresses = [ip, mask].map(|ip| {
                let bytes = encode_address(SocketAddr::new(ip, 0));
                bytes.as_ptr().cast::<libc::sockaddr>().read_unaligned()
            });
            let head = &mut (*entry).head;
            head.ifa_name = name.as_ptr().cast_mut();
            head.ifa_flags = (flags | libc::IFF_UP | libc::IFF_RUNNING) as _;
            head.ifa_addr = &raw mut (*entry).addresses[0];
            head.ifa_netmask = &raw mut (*entry).addresses[1];
        }
        (*entries).head.ifa_next = entries.add(1).cast();
        entries.cast()
    }
}

fn refused<T>() -> Option<Result<T, Errno>> {
    refuses(Escape::Lookup).then_some(Err(Errno(libc::EPERM)))
}

/// The error is one of `getaddrinfo`'s own.
///
/// # Safety
/// `host` and `service` are null or C strings, and `found` is valid for a write.
unsafe fn look_up(
    host: *const c_char,
    service: *const c_char,
    hints: Option<&addrinfo>,
    found: *mut *mut addrinfo,
) -> Result<(), c_int> {
    let text = |text: *const c_char| {
        // SAFETY: promised by the caller.
        (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy())
    };
    let (flags, family, kind) = hints.map_or((0, 0, 0), |hints| {
        (hints.ai_flags, hints.ai_family, hints.ai_socktype)
    });
    let port = text(service)
        .map_or(Ok(0), |port| port.parse())
        .map_err(|_| libc::EAI_SERVICE)?;
    let address = SocketAddr::new(resolve(text(host).as_deref(), flags, family)?, port);
    let (address, family) = (
        encode_address(address),
        if address.is_ipv4() { AF_INET } else { AF_INET6 },
    );
    let kinds = [
        (SOCK_DGRAM, libc::IPPROTO_UDP),
        (SOCK_STREAM, libc::IPPROTO_TCP),
    ];
    let mut first = null_mut::<addrinfo>();
    for (ai_socktype, ai_protocol) in kinds
        .into_iter()
        .filter(|(each, _)| [0, *each].contains(&kind))
    {
        // SAFETY: the block has room for an entry and its address. The C library's `freeaddrinfo`
        // frees each entry and its name, as they are allocated here.
        unsafe {
            let entry = libc::malloc(size_of::<addrinfo>() + address.len()).cast::<addrinfo>();
            assert!(!entry.is_null(), "the system has room for an address");
            entry
                .add(1)
                .cast::<u8>()
                .copy_from(address.as_ptr(), address.len());
            let is_named = flags & libc::AI_CANONNAME != 0 && !host.is_null();
            entry.write(addrinfo {
                ai_flags: flags,
                ai_family: family,
                ai_socktype,
                ai_protocol,
                ai_addrlen: address.len() as socklen_t,
                ai_addr: entry.add(1).cast(),
                ai_canonname: if is_named {
                    libc::strdup(host)
                } else {
                    null_mut()
                },
                ai_next: first,
            });
            first = entry;
        }
    }
    // SAFETY: promised by the caller.
    unsafe { found.write(first) };
    (!first.is_null()).then_some(()).ok_or(libc::EAI_SOCKTYPE)
}

fn resolve(host: Option<&str>, flags: c_int, family: c_int) -> Result<IpAddr, c_int> {
    let address = match host {
        None if flags & libc::AI_PASSIVE != 0 => Ipv4Addr::UNSPECIFIED.into(),
        None => Ipv4Addr::LOCALHOST.into(),
        Some(host) if flags & libc::AI_NUMERICHOST != 0 => host.parse().map_err(|_| EAI_NONAME)?,
        Some(host) => find_host(host).map_err(|_| EAI_NONAME)?,
    };
    match (address, family) {
        (IpAddr::V4(Ipv4Addr::UNSPECIFIED), AF_INET6) => Ok(Ipv6Addr::UNSPECIFIED.into()),
        (IpAddr::V4(Ipv4Addr::LOCALHOST), AF_INET6) => Ok(Ipv6Addr::LOCALHOST.into()),
        (IpAddr::V4(ip), AF_INET6) if flags & libc::AI_V4MAPPED != 0 => {
            Ok(ip.to_ipv6_mapped().into())
        }
        (IpAddr::V4(_), AF_INET6) | (IpAddr::V6(_), AF_INET) => Err(EAI_NONAME),
        _ => Ok(address),
    }
}
