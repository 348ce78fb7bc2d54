//! The ways to write an address.
//!
//! An unknown host fails the run, as an unknown node does: a retry loop would hide a mere error.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};

use simdrill_host::Names;

use self::private::{Host, Resolve};
use crate::ambient;

/// An address, or a host name with a port: what `tokio::net::ToSocketAddrs` accepts, except slices.
pub trait ToSocketAddrs: Resolve {}

/// The address of a tokio node, or of `localhost`.
pub async fn lookup_host(host: impl ToSocketAddrs) -> io::Result<impl Iterator<Item = SocketAddr>> {
    resolve(&host).map(std::iter::once)
}

pub(super) fn resolve(address: &impl ToSocketAddrs) -> io::Result<SocketAddr> {
    let (host, port) = address.parts()?;
    let address = match host {
        Host::Address(address) => address,
        Host::Name(name) => find_host(name)?,
    };
    Ok(SocketAddr::new(address, port))
}

pub(crate) fn find_host(name: &str) -> io::Result<IpAddr> {
    let address = Names::of(&ambient::control()).resolve(name);
    address.ok_or_else(|| fail_unknown(name))
}

pub(crate) fn fail_unknown(host: &str) -> io::Error {
    let known = Names::of(&ambient::control()).all().join(", ");
    let message = format!("unknown host {host:?}; the hosts are {known}");
    ambient::fail_as_misuse(host, &message);
    io::Error::new(ErrorKind::NotFound, message)
}

mod private {
    pub enum Host<'a> {
        Name(&'a str),
        Address(std::net::IpAddr),
    }

    pub trait Resolve {
        fn parts(&self) -> std::io::Result<(Host<'_>, u16)>;
    }
}

macro_rules! resolvable {
    ($($type:ty => |$value:ident| $parts:expr;)*) => {$(
        impl ToSocketAddrs for $type {}

        impl Resolve for $type {
            fn parts(&self) -> io::Result<(Host<'_>, u16)> {
                let $value = self;
                Ok($parts)
            }
        }
    )*};
}

resolvable! {
    str => |text| split(text)?;
    String => |text| split(text)?;
    (&str, u16) => |pair| (Host::Name(pair.0), pair.1);
    (String, u16) => |pair| (Host::Name(&pair.0), pair.1);
    (IpAddr, u16) => |pair| (Host::Address(pair.0), pair.1);
    (Ipv4Addr, u16) => |pair| (Host::Address(pair.0.into()), pair.1);
    (Ipv6Addr, u16) => |pair| (Host::Address(pair.0.into()), pair.1);
    SocketAddr => |address| (Host::Address(address.ip()), address.port());
    SocketAddrV4 => |address| (Host::Address((*address.ip()).into()), address.port());
    SocketAddrV6 => |address| (Host::Address((*address.ip()).into()), address.port());
}

impl<T: ToSocketAddrs + ?Sized> ToSocketAddrs for &T {}

impl<T: Resolve + ?Sized> Resolve for &T {
    fn parts(&self) -> io::Result<(Host<'_>, u16)> {
        T::parts(self)
    }
}

fn split(text: &str) -> io::Result<(Host<'_>, u16)> {
    text.rsplit_once(':')
        .and_then(|(host, port)| Some((Host::Name(host), port.parse().ok()?)))
        .ok_or_else(|| {
            io::Error::new(
                ErrorKind::InvalidInput,
                format!("{text:?} is not HOST:PORT"),
            )
        })
}
