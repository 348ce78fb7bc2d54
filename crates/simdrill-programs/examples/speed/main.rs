//! Virtual seconds for each CPU second, over a virtual minute at 20 operations a second, with
//! start-up and a Python client included. It needs etcd, Redis, a JDK and Python.
//!
//! `cargo run --release -p simdrill-programs --example speed [etcd|redis|java]...`

#[cfg(not(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu")))]
fn main() {
    eprintln!("programs run only on x86-64 Linux");
}

#[cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    use nix::sys::resource::{UsageWho, getrusage};
    use nix::sys::time::TimeValLike;
    use simdrill::{Recording, Sim};
    use simdrill_programs::{Program, ProgramNodes};

    const ETCD: &str = "etcd --name {name} \
        --listen-client-urls http://0.0.0.0:2379 --advertise-client-urls http://{name}:2379 \
        --listen-peer-urls http://0.0.0.0:2380 --initial-advertise-peer-urls http://{name}:2380 \
        --initial-cluster a=http://a:2380,b=http://b:2380,c=http://c:2380";
    const SEEDS: u64 = 3;
    let subjects = [
        ("etcd", ETCD, 2379, &["a", "b", "c"][..], 10),
        (
            "redis",
            "redis-server --protected-mode no",
            6379,
            &["a", "b"],
            100,
        ),
        ("java", "java -cp /classes Service", 8080, &["a"], 50),
    ];
    let cpu_seconds = || -> nix::Result<f64> {
        let [own, children] = [
            getrusage(UsageWho::RUSAGE_SELF)?,
            getrusage(UsageWho::RUSAGE_CHILDREN)?,
        ];
        let time =
            own.user_time() + own.system_time() + children.user_time() + children.system_time();
        Ok(time.num_microseconds() as f64 / 1e6)
    };

    let wanted: Vec<String> = std::env::args().skip(1).collect();
    if let Some(unknown) = wanted
        .iter()
        .find(|name| subjects.iter().all(|subject| subject.0 != *name))
    {
        return Err(format!("{unknown} is none of etcd, redis and java").into());
    }
    println!("| Servers | Virtual s for each CPU s | Target | Events |\n|---|---|---|---|");
    for (kind, command, port, names, target) in subjects {
        if !wanted.is_empty() && !wanted.iter().any(|name| name == kind) {
            continue;
        }
        let classes = tempfile::tempdir()?;
        if kind == "java" {
            let source = classes.path().join("Service.java");
            std::fs::write(&source, include_str!("Service.java"))?;
            if !std::process::Command::new("javac")
                .arg(source)
                .status()?
                .success()
            {
                return Err("javac failed".into());
            }
        }
        let (start, mut seconds, mut events) = (cpu_seconds()?, 0.0, 0);
        for seed in 0..SEEDS {
            let mut sim = Sim::new(seed);
            sim.set_recording(Recording::Off);
            for name in names {
                sim.program(
                    name,
                    Program::new(command.split_whitespace())
                        .share(classes.path(), "/classes")
                        .ready(port),
                );
            }
            let client = Program::new([&["python3", "client.py", kind], names].concat());
            sim.program(
                "client",
                client.file("client.py", include_str!("client.py")).client(),
            );
            let report = sim.run().map_err(|failure| failure.message().to_owned())?;
            seconds += report.now().as_secs_f64();
            events += report.events();
        }
        println!(
            "| {} {kind} | {:.1} | {target} | {} |",
            names.len(),
            seconds / (cpu_seconds()? - start),
            events / SEEDS
        );
    }
    Ok(())
}
