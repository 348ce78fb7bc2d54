//! Calls on files. Each of the C library's functions stands for a system call, so that one table
//! answers them and the calls that are made directly.

mod contents;
#[cfg(target_arch = "x86_64")]
mod direct;
mod directories;
mod functions;
mod metadata;
mod paths;
mod streams;
mod table;

#[cfg(target_arch = "x86_64")]
pub(crate) use direct::catch_direct_calls;
pub(crate) use table::system_call;
