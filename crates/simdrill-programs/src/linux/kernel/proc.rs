//! The part of /proc that runtimes read. Nothing in it depends on the machine.

use std::fmt::Write;
use std::rc::Rc;

use simdrill_host::files::layout;

use super::process::{Pid, Process};
use super::state::Kernel;
use crate::linux::facts::{CPU_COUNT, KERNEL_RELEASE, MEMORY_BYTES, RESIDENT_BYTES, USER_ID};
use crate::linux::fs::{FileSystem, Inode, Listed, Source, Volume};
use crate::linux::trace::{self, VDSO_ADDRESS};

const TICKS_A_SECOND: u64 = 100;
const TICK_NANOS: u64 = 1_000_000_000 / TICKS_A_SECOND;
const SETTINGS: [(&str, &str); 11] = [
    ("sys/fs/file-max", "1048576"),
    ("sys/fs/nr_open", "1048576"),
    ("sys/kernel/osrelease", KERNEL_RELEASE),
    ("sys/kernel/pid_max", "4194304"),
    ("sys/kernel/threads-max", "4096"),
    ("sys/net/core/somaxconn", "4096"),
    ("sys/net/ipv4/ip_local_port_range", "49152\t65535"),
    ("sys/vm/max_map_count", "1048576"),
    ("sys/vm/overcommit_memory", "1"),
    ("loadavg", "0.00 0.00 0.00 1/1 1"),
    ("mounts", MOUNTS),
];
const MOUNTS: &str = "/dev/vda / ext4 rw 0 0";

enum Item {
    Directory(Vec<String>),
    Text(Vec<u8>),
    Link(Vec<u8>, Option<Rc<Inode>>),
}

impl Kernel {
    pub(super) fn proc_entry(&self, path: &str) -> Option<Rc<Inode>> {
        Some(match self.proc_item(path)? {
            Item::Directory(_) => layout::directory(
                path.as_bytes(),
                Volume::System,
                Source::Processes(path.to_owned()),
            ),
            Item::Text(text) => layout::text_file(path.as_bytes(), &text),
            Item::Link(text, target) => layout::link(path.as_bytes(), text, target),
        })
    }

    pub(crate) fn proc_listing(&self, path: &str) -> Vec<Listed> {
        let Some(Item::Directory(names)) = self.proc_item(path) else {
            return Vec::new();
        };
        let listed = |name: String| {
            let inode = self.proc_entry(&format!("{path}/{name}"))?;
            Some(Listed {
                name: name.into(),
                number: inode.number,
                format: inode.format(),
            })
        };
        names.into_iter().filter_map(listed).collect()
    }

    fn proc_item(&self, path: &str) -> Option<Item> {
        let names: Vec<&str> = path.split('/').skip(2).collect();
        let pid = self.threads.get(&self.current)?.pid;
        let text = match names[..] {
            [] => return Some(numbered(self.processes.keys().copied())),
            ["self"] => return Some(Item::Link(pid.to_string().into(), None)),
            ["thread-self"] => {
                return Some(Item::Link(
                    format!("{pid}/task/{}", self.current).into(),
                    None,
                ));
            }
            [id, ref rest @ ..] if let Ok(id) = id.parse() => {
                return self.process_item(id, id, rest);
            }
            ["cpuinfo"] => (0..CPU_COUNT).map(describe_cpu).collect(),
            ["meminfo"] => {
                let (all, free) = (MEMORY_BYTES >> 10, MEMORY_BYTES >> 11);
                format!(
                    "MemTotal: {all} kB\nMemFree: {free} kB\nMemAvailable: {free} kB\nBuffers: 0 kB\nCached: 0 kB\nSwapTotal: 0 kB\nSwapFree: 0 kB\n"
                )
            }
            ["stat"] => {
                let ticks = self.now / TICK_NANOS;
                let line = |name: String, idle| format!("cpu{name} 0 0 0 {idle} 0 0 0 0 0 0\n");
                let each: String = (0..CPU_COUNT)
                    .map(|cpu| line(cpu.to_string(), ticks))
                    .collect();
                format!(
                    "{}{each}ctxt 0\nbtime {}\n",
                    line(" ".to_owned(), ticks * CPU_COUNT),
                    self.wall_offset / 1_000_000_000
                )
            }
            ["uptime"] => format!("{0}.00 {0}.00\n", self.now / 1_000_000_000),
            ["version"] => format!("Linux version {KERNEL_RELEASE}\n"),
            ["sys", "kernel", "hostname"] => format!("{}\n", self.node.name()),
            ["sys", "kernel", "random"] => {
                return Some(Item::Directory(vec!["boot_id".to_owned()]));
            }
            ["sys", "kernel", "random", "uuid"] => uuid(&self.random_bytes(16)),
            ["sys", "kernel", "random", "boot_id"] => {
                uuid(&u128::from(self.node.incarnation()).to_be_bytes())
            }
            _ => return setting(&names.join("/")),
        };
        Some(Item::Text(text.into()))
    }

    fn process_item(&self, pid: Pid, tid: Pid, names: &[&str]) -> Option<Item> {
        let process = self.processes.get(&pid)?;
        let executable = &process.heritage.executable;
        let threads = || {
            self.threads
                .iter()
                .filter(|(_, thread)| thread.pid == pid)
                .map(|(tid, _)| *tid)
        };
        let name = self
            .threads
            .get(&tid)
            .map(|thread| String::from_utf8_lossy(&thread.name))
            .unwrap_or_default();
        let state = if process.status.is_some() { 'Z' } else { 'S' };
        let pages = RESIDENT_BYTES / trace::PAGE_BYTES;
        let text = match *names {
            [] => {
                let all = "auxv cgroup cmdline comm cwd environ exe fd limits maps mountinfo mounts stat statm status task";
                return Some(Item::Directory(all.split(' ').map(str::to_owned).collect()));
            }
            ["task"] => return Some(numbered(threads())),
            ["task", id, ref rest @ ..] => {
                return self.process_item(pid, threads().find(|tid| id.parse() == Ok(*tid))?, rest);
            }
            ["fd"] => return Some(numbered(process.descriptors.numbers())),
            ["fd", number] => {
                let file = process.descriptors.get(number.parse().ok()?).ok()?;
                return Some(Item::Link(file.name.clone(), Some(file.inode.clone())));
            }
            ["exe"] => {
                return Some(Item::Link(
                    executable.path.clone(),
                    executable.inode.clone(),
                ));
            }
            ["cwd"] => return Some(Item::Link(process.heritage.directory.path_of(b""), None)),
            ["cmdline"] => return Some(Item::Text(executable.arguments.clone())),
            ["environ"] => return Some(Item::Text(executable.environment.clone())),
            ["auxv"] => return Some(Item::Text(executable.auxiliary.clone())),
            ["comm"] => format!("{name}\n"),
            ["cgroup"] => "0::/\n".to_owned(),
            ["mounts"] => format!("{MOUNTS}\n"),
            ["mountinfo"] => "1 1 0:1 / / rw - ext4 /dev/vda rw\n".to_owned(),
            ["maps"] => describe_mappings(process, self.fs())?,
            ["statm"] => format!("{pages} {pages} 0 0 0 0 0\n"),
            ["stat"] => format!(
                "{tid} ({name}) {state} {} {} {} 0 -1 0 0 0 0 0 {} 0 0 0 20 0 {} 0 0 {RESIDENT_BYTES} {pages} {} 0 0 {}{}\n",
                process.parent,
                process.group,
                process.session,
                process.cpu_nanos / TICK_NANOS,
                threads().count(),
                u64::MAX,
                executable.stack_start,
                " 0".repeat(24),
            ),
            ["status"] => {
                let (ids, size) = (format!("\t{USER_ID}").repeat(4), RESIDENT_BYTES >> 10);
                format!(
                    "Name:\t{name}\nState:\t{state}\nTgid:\t{pid}\nPid:\t{tid}\nPPid:\t{}\nTracerPid:\t0\nUid:{ids}\nGid:{ids}\n\
                     VmSize:\t{size} kB\nVmHWM:\t{size} kB\nVmRSS:\t{size} kB\nThreads:\t{}\n",
                    process.parent,
                    threads().count(),
                )
            }
            ["limits"] => {
                let [soft, hard] = process.heritage.limits[&libc::RLIMIT_NOFILE];
                let row = |[name, soft, hard, unit]: [&str; 4]| {
                    format!("{name:<26}{soft:<21}{hard:<21}{unit:<10}\n")
                };
                row(["Limit", "Soft Limit", "Hard Limit", "Units"])
                    + &row([
                        "Max open files",
                        &soft.to_string(),
                        &hard.to_string(),
                        "files",
                    ])
            }
            _ => return None,
        };
        Some(Item::Text(text.into()))
    }
}

fn numbered(numbers: impl IntoIterator<Item = i32>) -> Item {
    Item::Directory(
        numbers
            .into_iter()
            .map(|number| number.to_string())
            .collect(),
    )
}

fn setting(path: &str) -> Option<Item> {
    if let Some((_, value)) = SETTINGS.iter().find(|(name, _)| *name == path) {
        return Some(Item::Text(format!("{value}\n").into()));
    }
    let below = |(name, _): &(&str, _)| {
        Some(
            name.strip_prefix(path)?
                .strip_prefix('/')?
                .split('/')
                .next()?
                .to_owned(),
        )
    };
    let mut names: Vec<String> = SETTINGS.iter().filter_map(below).collect();
    names.dedup();
    (!names.is_empty()).then_some(Item::Directory(names))
}

fn describe_cpu(index: u64) -> String {
    format!(
        "processor\t: {index}\nvendor_id\t: simdrill\nmodel name\t: simulated processor\ncpu MHz\t\t: 1000.000\n\
         physical id\t: 0\ncore id\t\t: {index}\ncpu cores\t: {CPU_COUNT}\nflags\t\t: fpu cx8 cmov mmx fxsr sse sse2\n\n"
    )
}

/// Without the real devices, inodes and places of shares, or the supervisor's own pages.
fn describe_mappings(process: &Process, tree: &FileSystem) -> Option<String> {
    let mut text = String::new();
    for mapping in trace::mappings(process.real.as_ref()?.first_thread().memory()) {
        let trace::Mapping {
            start,
            end,
            access,
            offset,
            name,
            ..
        } = mapping;
        let name = match name.as_str() {
            _ if start == VDSO_ADDRESS => "[vdso]",
            name if name.starts_with("[v") || name.starts_with("/memfd:vdso") => continue,
            name => name,
        };
        let name = tree.seen_at(name.as_ref());
        let name = name.display();
        writeln!(
            text,
            "{start:08x}-{end:08x} {access} {offset:08x} 00:00 0 {name}"
        )
        .ok()?;
    }
    Some(text)
}

fn uuid(bytes: &[u8]) -> String {
    let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    format!(
        "{}-{}-4{}-8{}-{}\n",
        &hex[..8],
        &hex[8..12],
        &hex[13..16],
        &hex[17..20],
        &hex[20..]
    )
}
