//! Small programs that must behave alike on the real kernel and in the simulator.

mod files;
#[path = "../../../../simdrill-host/tests/shared/internet.rs"]
mod internet;
mod processes;
mod signals;
mod sockets;
mod waiting;
