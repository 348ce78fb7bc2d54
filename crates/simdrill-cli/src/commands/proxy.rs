//! `simdrill proxy`: the fault injector in front of a service in any language.

use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, SystemTime};

use serde_json::json;
use simdrill_live::{Injector, Token, internal::Proxy};

use crate::error::Error;
use crate::exit::Exit;
use crate::output::Output;
use crate::output::note;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The service behind the proxy, as drill files name it
    #[arg(long, value_name = "NAME")]
    service: String,
    /// Where to take traffic, such as 127.0.0.1:8081
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    listen: SocketAddr,
    /// Where to send it, such as http://127.0.0.1:8080, or tcp://127.0.0.1:6379 for a database
    #[arg(long, value_name = "URL")]
    upstream: String,
    /// The loopback address of the admin routes, such as 127.0.0.1:9095
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    admin: SocketAddr,
    /// The test tenant; no other tenant's requests are ever touched. TCP has none
    #[arg(long, value_name = "NAME")]
    tenant: Option<String>,
    /// The request header that names the tenant
    #[arg(long, value_name = "HEADER", default_value = Injector::TENANT_HEADER)]
    tenant_header: String,
    /// The environment variable that holds the admin token
    #[arg(long, value_name = "VARIABLE", default_value = Token::VARIABLE)]
    token_env: String,
    /// How many requests a fault may hold at once; one more stops the drill
    #[arg(long, value_name = "N", default_value_t = Injector::HOLD_MAX)]
    hold_max: usize,
}

pub(crate) fn run(args: Args, output: &Output) -> Result<Exit, Error> {
    let token = Token::from_env(&args.token_env).map_err(Error::new)?;
    let tenant = args.tenant.as_deref().unwrap_or_default();
    let settings = Injector::builder(&args.service, tenant, token)
        .tenant_header(&args.tenant_header)
        .hold_max(args.hold_max);
    let runtime = tokio::runtime::Runtime::new().map_err(Error::new)?;
    let tcp = (args.upstream.trim().split_once("://"))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("tcp"));
    let proxy = match (tcp, &args.tenant) {
        (Some((_, upstream)), None) => {
            runtime.block_on(Proxy::bind_tcp(settings, args.listen, upstream, args.admin))
        }
        (None, Some(_)) => settings.build().and_then(|injector| {
            runtime.block_on(Proxy::bind(
                injector,
                args.listen,
                &args.upstream,
                args.admin,
            ))
        }),
        (Some(_), Some(_)) => {
            return Err(Error::new(
                "TCP has no tenants, so a fault would hit every caller; leave out --tenant",
            ));
        }
        (None, None) => {
            return Err(Error::new(
                "an HTTP upstream needs --tenant; for a database or a cache, write tcp://HOST:PORT",
            ));
        }
    };
    let proxy = proxy.map_err(Error::new)?;
    let log = Log::start(args.service.clone());
    proxy.log_to(log.lines.clone());
    let scheme = if tcp.is_some() { "tcp" } else { "http" };
    let signals = runtime.block_on(async { Signals::new() });
    let mut signals = signals.map_err(Error::new)?;
    let (listen, admin) = (proxy.address(), proxy.admin_address());
    // Traffic must flow even if nobody can read this.
    let _ = output.result(
        &json!({ "listen": listen, "admin": admin }),
        format_args!(
            "{} is on {scheme}://{listen}, with admin routes on http://{admin}",
            args.service
        ),
    );
    let (stop, stopped) = tokio::sync::oneshot::channel();
    let signalled_twice = async {
        signals.next().await;
        let _ = stop.send(());
        signals.next().await;
    };
    let is_drained = runtime.block_on(async {
        tokio::select! {
            is_drained = proxy.serve_until(async { drop(stopped.await) }) => is_drained,
            () = signalled_twice => false,
        }
    });
    // A name lookup that hangs must not keep the process.
    runtime.shutdown_background();
    log.finish();
    if is_drained {
        return Ok(Exit::Passed);
    }
    note(format_args!(
        "the proxy stopped with connections still in use"
    ));
    Ok(Exit::Stopped)
}

/// Standard error is written from a thread of its own, so that a full pipe cannot hold up a stop.
struct Log {
    lines: Sender<String>,
    printed: mpsc::Receiver<()>,
}

impl Log {
    fn start(service: String) -> Self {
        let ((lines, to_print), (done, printed)) = (mpsc::channel::<String>(), mpsc::channel());
        thread::spawn(move || {
            for line in to_print.iter().take_while(|line| !line.is_empty()) {
                #[expect(clippy::disallowed_methods, reason = "a log has real times")]
                let now = humantime::format_rfc3339_millis(SystemTime::now());
                note(format_args!(
                    "{now} {}",
                    simdrill_support::one_line(&format!("{service}: {line}"))
                ));
            }
            let _ = done.send(());
        });
        Self { lines, printed }
    }

    /// Gives the last lines a moment. An empty line ends the log.
    fn finish(self) {
        let _ = self.lines.send(String::new());
        let _ = self.printed.recv_timeout(Duration::from_secs(2));
    }
}

/// SIGINT and SIGTERM. SIGHUP is left as it was, so that `nohup` still works.
#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    fn new() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        let (interrupt, terminate) = (SignalKind::interrupt(), SignalKind::terminate());
        Ok(Self([signal(interrupt)?, signal(terminate)?]))
    }

    async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn new() -> std::io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}

/// IPv4 comes first, since that is what a client of `localhost` can always reach.
fn address(text: &str) -> Result<SocketAddr, String> {
    let found = text.trim().to_socket_addrs().ok();
    found
        .and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6))
        .ok_or_else(|| "an address is a host and a port, such as 127.0.0.1:8081".into())
}
