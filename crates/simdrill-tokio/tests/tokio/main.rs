//! Tests of tokio nodes, through the public API.

#[cfg(sealed)]
mod c_library;
#[cfg(sealed)]
mod debugging;
mod endings;
#[cfg(sealed)]
mod entropy;
mod fixture;
#[cfg(sealed)]
mod grpc;
#[cfg(sealed)]
mod http;
mod nodes;
mod outside;
#[cfg(sealed)]
mod processes;
#[cfg(sealed)]
mod races;
#[cfg(sealed)]
mod sealing;
#[cfg(sealed)]
mod spinning;
#[cfg(sealed)]
mod statics;
mod tcp;
mod tcp_faults;
#[cfg(sealed)]
mod threads;
mod udp;
