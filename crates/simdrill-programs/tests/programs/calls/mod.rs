//! Small programs that must behave alike on the real kernel and in the simulator.

mod files;
mod processes;
mod signals;
mod sockets;
mod waiting;
