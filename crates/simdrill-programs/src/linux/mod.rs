//! The supervisor. It stops a program at its system calls and answers them from a kernel of its own.
//!
//! Each part uses only those above it.
//!
//! | Part | Job |
//! |---|---|
//! | `trace/` | Real processes under ptrace and seccomp. All unsafe code is here |
//! | `objects/` | Pipes, sockets, epoll sets, counters and timers |
//! | `fs/` | A node's files, over the machine's, and what a crash does to them |
//! | `files/` | Open files and descriptor tables |
//! | `site.rs` | What outlives a node's incarnations |
//! | `kernel/` | Threads, processes and signals |
//! | `calls/` | The table of system calls, and a file for each family |
//! | `schedule.rs` | Whose turn it is, and what a turn costs |
//! | `supervisor.rs` | Drives one incarnation |

mod calls;
mod command;
mod executables;
mod facts;
mod files;
mod fs;
mod kernel;
mod objects;
mod schedule;
mod site;
mod supervisor;
mod trace;

pub(crate) use site::Site;
pub(crate) use supervisor::boot;
