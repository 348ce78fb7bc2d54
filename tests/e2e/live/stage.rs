//! A service behind `simdrill proxy`, with traffic, and a relay in front of its admin routes.
//!
//! The runner talks to the relay, which logs each request and lets a test spoil the reply. Whether
//! the fault is on is always asked of the proxy itself.

use std::fs::{self, File};
use std::io::BufReader;
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, RwLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use super::http::{Reply, Request, Server};
pub(super) use super::stalls::despite_stalls;
use super::stalls::is_repeat;
use crate::fixture::{Ran, Sandbox};

pub(super) const TOKEN: &str = "a-secret-3f9a1c";

/// Every drill is checked to have written the token nowhere, and so neither of the others.
const ENVIRONMENT: [(&str, &str); 3] = [
    ("SIMDRILL_TOKEN", TOKEN),
    ("QUERY_TOKEN", "query-a-secret-3f9a1c"),
    ("SECRET", "value-a-secret-3f9a1c"),
];

/// It lasts a minute, so that only what a test does can end it.
const DRILL: &str = r#"
version = 1
id = "live"
seed = 7
duration = "60s"
baseline = "1s"
snapshot_every = "1s"
operator = "A"
observer = "B"

[traffic]
entry = "web"
rate = 50
tenants = { tester = "50%", public = "50%" }
test_tenants = ["tester"]

[service.web]
workers = 8
time = "1ms"

[inject]
target = "web"
fault = "error:503"
ratio = "100%"
tenant = "tester"

[[hypothesis]]
id = "others-are-spared"
of = "web"
tenant = "public"
that = "errors < 50%"

[[guard]]
when = "affected > 100000"

[kill_switch]
file = "stop"

[rollback]
action = "stop the injector"
within = "30s"
p99_within = 10000
errors_within = "20%"
goodput_within = "100%"

[live]
timeout = "10s"
"#;

/// An edit to the drill: this text becomes that.
pub(super) type Edit<'a> = (&'a str, &'a str);
pub(super) const SHORT: Edit = (r#"duration = "60s""#, r#"duration = "2s""#);

type Tamper = dyn Fn(&Request, &dyn Fn() -> Reply) -> Reply + Send + Sync;

pub(super) struct Stage {
    pub(super) sandbox: Sandbox,
    pub(super) relay: Server,
    proxy: Mutex<Process>,
    traffic: Vec<(Sender<()>, JoinHandle<()>)>,
    upstream: Server,
    _records: TempDir,
    wiring: Arc<Wiring>,
}

struct Wiring {
    /// The proxy's traffic and admin addresses, which change when it restarts.
    addresses: RwLock<[SocketAddr; 2]>,
    log: Mutex<Vec<Request>>,
    tamper: RwLock<Arc<Tamper>>,
}

/// A child that does not outlive its test.
pub(super) struct Process(pub(super) Child);

pub(super) struct Running<'a> {
    stage: &'a Stage,
    name: &'a str,
    pub(super) process: Process,
}

/// Each thread has its case's name, which a failure shows.
pub(super) fn side_by_side(cases: &[(&str, &(dyn Fn() + Sync))]) {
    thread::scope(|scope| {
        for (name, case) in cases {
            thread::Builder::new()
                .name((*name).into())
                .spawn_scoped(scope, move || despite_stalls(case))
                .unwrap();
        }
    });
}

#[track_caller]
pub(super) fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(
            start.elapsed() < Duration::from_secs(50),
            "it never happened"
        );
        thread::sleep(Duration::from_millis(100));
    }
}

impl Stage {
    pub(super) fn new(edits: &[Edit]) -> Self {
        let (sandbox, upstream) = (Sandbox::new(), Server::start(|_| Some((200, "ok".into()))));
        // On a busy disk, one sync of the record can outlast a drill as short as these.
        let records = TempDir::new_in("/dev/shm")
            .or_else(|_| TempDir::new())
            .unwrap();
        std::os::unix::fs::symlink(records.path(), sandbox.path("simdrill-out")).unwrap();
        let (proxy, addresses) = start_proxy(&sandbox, upstream.address, &[]);
        let wiring = Arc::new(Wiring {
            addresses: RwLock::new(addresses),
            log: Mutex::default(),
            tamper: RwLock::new(Arc::new(|_, forward| forward())),
        });
        let relayed = Arc::clone(&wiring);
        let relay = Server::start(move |request| {
            relayed.log.lock().unwrap().push(request.clone());
            let tamper = Arc::clone(&relayed.tamper.read().unwrap());
            tamper(&request, &|| {
                let (status, body) = request.send(relayed.addresses()[1])?;
                Some((status, with_few_buckets(&body)))
            })
        });
        let traffic = ["tester", "public"].map(|tenant| {
            let request = Request::new("GET /", &format!("x-tenant: {tenant}"));
            let (wiring, (alive, dropped)) = (Arc::clone(&wiring), mpsc::channel());
            let sender = thread::spawn(move || {
                while dropped.recv_timeout(Duration::from_millis(40))
                    == Err(RecvTimeoutError::Timeout)
                {
                    request.send(wiring.addresses()[0]);
                }
            });
            (alive, sender)
        });
        let stage = Self {
            sandbox,
            relay,
            proxy: Mutex::new(proxy),
            traffic: traffic.into(),
            upstream,
            _records: records,
            wiring,
        };
        stage.write_drill("drill.toml", edits);
        let metrics = || stage.ask_proxy("GET /metrics");
        wait_until(|| metrics().contains(r#"tenant="public""#));
        stage
    }

    pub(super) fn write_drill(&self, name: &str, edits: &[Edit]) {
        let drill = format!("{DRILL}admin = \"http://{}\"\n", self.relay.address);
        let edited = edits.iter().fold(drill, |drill, (from, to)| {
            assert!(drill.contains(from), "the drill has no {from}");
            drill.replacen(from, to, 1)
        });
        let baseline = if is_repeat() {
            "baseline = \"4s\""
        } else {
            "baseline = \"1s\""
        };
        self.sandbox
            .write(name, edited.replace("baseline = \"1s\"", baseline));
    }

    /// From now on, `tamper` answers `route`. Its argument passes the request on to the proxy.
    pub(super) fn spoil(
        &self,
        route: &'static str,
        tamper: impl Fn(&dyn Fn() -> Reply) -> Reply + Send + Sync + 'static,
    ) {
        let mut current = self.wiring.tamper.write().unwrap();
        let earlier = Arc::clone(&current);
        *current = Arc::new(move |request, forward| match request.route == route {
            true => tamper(forward),
            false => earlier(request, forward),
        });
    }

    /// The same, but only once the runner has sent its start, however soon that is.
    pub(super) fn spoil_after_start(
        &self,
        route: &'static str,
        tamper: impl Fn(&dyn Fn() -> Reply) -> Reply + Send + Sync + 'static,
    ) {
        let wiring = Arc::downgrade(&self.wiring);
        self.spoil(route, move |forward| {
            match wiring.upgrade()?.sent("POST /drill/start").is_empty() {
                true => forward(),
                false => tamper(forward),
            }
        });
    }

    /// Sends the proxy a signal, and waits for its exit code.
    pub(super) fn end_proxy(&self, signal: &str) -> Option<i32> {
        let mut proxy = self.proxy.lock().unwrap();
        proxy.signal(signal);
        proxy.exit_code()
    }

    /// Replaces the proxy with one that has these options too.
    pub(super) fn restart_proxy(&self, options: &[&str]) {
        let (proxy, addresses) = start_proxy(&self.sandbox, self.upstream.address, options);
        *self.wiring.addresses.write().unwrap() = addresses;
        *self.proxy.lock().unwrap() = proxy;
    }

    pub(super) fn wait_for_snapshot(&self) {
        let journal = || self.sandbox.read("simdrill-out/live.jsonl");
        wait_until(|| journal().contains(r#""observe""#));
    }

    pub(super) fn command(&self, file: &str, more: &[&str]) -> Command {
        let mut command = self.sandbox.command(&["drill", file, "--live", "--json"]);
        command.args(more).envs(ENVIRONMENT);
        command
    }

    /// Its output goes to files called after `name`.
    pub(super) fn spawn<'a>(&'a self, name: &'a str, command: &mut Command) -> Running<'a> {
        let file = |stream| File::create(self.sandbox.path(format!("{name}.{stream}"))).unwrap();
        let process = Process(
            command
                .stdout(file("out"))
                .stderr(file("err"))
                .spawn()
                .unwrap(),
        );
        Running {
            stage: self,
            name,
            process,
        }
    }

    pub(super) fn start(&self) -> Running<'_> {
        self.spawn("drill", &mut self.command("drill.toml", &[]))
    }

    /// Starts the drill, and returns once it is injecting.
    pub(super) fn inject(&self) -> Running<'_> {
        let mut running = self.start();
        wait_until(|| {
            let ended = running.process.0.try_wait().unwrap().is_some();
            assert!(
                !ended,
                "{}{}",
                self.sandbox.read("drill.out"),
                self.sandbox.read("drill.err")
            );
            self.is_injecting()
        });
        running
    }

    /// Waits for the end of a drill that was stopped, and checks that its fault is off.
    #[track_caller]
    pub(super) fn stops(&self, running: Running<'_>, by: &str, reason: &str) -> Value {
        let record = running.finish().exits(4).says(reason).json();
        assert_eq!(
            (&record["stopped_by"], &record["rollback"]["count"]),
            (&by.into(), &1.into())
        );
        assert_eq!(record["hypotheses"][0]["verdict"], "insufficient");
        self.was_rolled_back(1);
        record
    }

    pub(super) fn proxy_address(&self) -> SocketAddr {
        self.wiring.addresses()[0]
    }

    pub(super) fn upstream_address(&self) -> SocketAddr {
        self.upstream.address
    }

    /// From now on, only a drill's own traffic reaches the proxy.
    pub(super) fn end_traffic(&mut self) {
        for (alive, sender) in self.traffic.drain(..) {
            drop(alive);
            let _ = sender.join();
        }
    }

    pub(super) fn is_injecting(&self) -> bool {
        self.ask_proxy("GET /drill/status")
            .contains(r#""active":true"#)
    }

    pub(super) fn ask_proxy(&self, route: &str) -> String {
        let request = Request::new(route, &format!("authorization: Bearer {TOKEN}"));
        request.send(self.wiring.addresses()[1]).unwrap().1
    }

    /// The bodies of the requests that the runner sent to `route`.
    pub(super) fn sent(&self, route: &str) -> Vec<String> {
        self.wiring.sent(route)
    }

    /// Asserts that the fault was on, is now off, and that it took this many stops.
    #[track_caller]
    pub(super) fn was_rolled_back(&self, stops: usize) {
        assert!(!self.sent("POST /drill/start").is_empty());
        assert!(!self.is_injecting());
        let request = Request::new("GET /", "x-tenant: tester");
        assert_eq!(
            request.send(self.wiring.addresses()[0]),
            Some((200, "ok".into()))
        );
        assert_eq!(self.sent("POST /drill/stop").len(), stops);
    }
}

impl Running<'_> {
    pub(super) fn signal(&self, name: &str) {
        self.process.signal(name);
    }

    /// Waits for the end, and checks that the token is in nothing that the drill wrote.
    pub(super) fn finish(mut self) -> Ran {
        let code = self.process.exit_code();
        let sandbox = &self.stage.sandbox;
        let [stdout, stderr] =
            ["out", "err"].map(|stream| sandbox.read(&format!("{}.{stream}", self.name)));
        let records = fs::read_dir(sandbox.path("simdrill-out"))
            .into_iter()
            .flatten();
        let records = records.filter_map(|entry| fs::read_to_string(entry.ok()?.path()).ok());
        for text in records.chain([stdout.clone(), stderr.clone()]) {
            assert!(!text.contains(TOKEN), "{text}");
        }
        Ran {
            code,
            stdout,
            stderr,
        }
    }
}

impl Wiring {
    fn addresses(&self) -> [SocketAddr; 2] {
        *self.addresses.read().unwrap()
    }

    fn sent(&self, route: &str) -> Vec<String> {
        let log = self.log.lock().unwrap();
        log.iter()
            .filter(|request| request.route == route)
            .map(|request| request.body.clone())
            .collect()
    }
}

impl Process {
    fn signal(&self, name: &str) {
        let kill = format!("kill -s {name} {}", self.0.id());
        let status = Command::new("sh").args(["-c", &kill]).status();
        assert!(status.unwrap().success());
    }

    fn exit_code(&mut self) -> Option<i32> {
        wait_until(|| self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        // Once the proxy is gone, its port may be another test's.
        self.end_traffic();
        let _ = fs::remove_file(format!(
            "/tmp/simdrill-localhost-{}.lock",
            self.relay.address.port()
        ));
    }
}

/// A debug build spends most of a drill on reading buckets, and a busy machine then starves it.
fn with_few_buckets(page: &str) -> String {
    let is_kept = |line: &&str| {
        let bounds = [r#"le="0.025""#, r#"le="10""#, r#"le="+Inf""#];
        !line.contains("_bucket{") || bounds.iter().any(|bound| line.contains(bound))
    };
    page.split_inclusive('\n').filter(is_kept).collect()
}

fn start_proxy(
    sandbox: &Sandbox,
    upstream: SocketAddr,
    options: &[&str],
) -> (Process, [SocketAddr; 2]) {
    let line = format!(
        "proxy --json --service web --tenant tester --listen 127.0.0.1:0 --admin 127.0.0.1:0 --upstream http://{upstream}"
    );
    let mut command = sandbox.command(&Vec::from_iter(line.split(' ')));
    let mut process = Process(
        command
            .args(options)
            .envs(ENVIRONMENT)
            .stdout(Stdio::piped())
            .stderr(File::create(sandbox.path("proxy.err")).unwrap())
            .spawn()
            .unwrap(),
    );
    let stdout = BufReader::new(process.0.stdout.take().unwrap());
    let said: Value = serde_json::Deserializer::from_reader(stdout)
        .into_iter()
        .next()
        .unwrap()
        .unwrap();
    (
        process,
        ["listen", "admin"].map(|key| said[key].as_str().unwrap().parse().unwrap()),
    )
}
