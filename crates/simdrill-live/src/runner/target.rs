//! The real service, as a drill's `[live]` table describes it, and the preflight that only it can
//! answer. The lock comes first: a drill that is refused it sends nothing and touches no file.

use super::lock::Lock;
use super::remote::Remote;
use super::{event::Event, kill_switch};
use crate::client::{Client, Url};
use crate::scrape::{HealthCheck, Page, Reader};
use crate::token::Token;
use simdrill_drills::internal::{Drill, Live};
use std::collections::BTreeSet;
use std::sync::mpsc::Sender;
use std::time::{Duration, SystemTime};
use tokio::time::{Instant, MissedTickBehavior, interval, timeout};
use tokio::{runtime::Runtime, task::JoinSet};

const TIMEOUT_DEFAULT: Duration = Duration::from_secs(2);
/// Half the lease, so that one request that hangs cannot cost it.
const TIMEOUT_MAX: Duration = Duration::from_secs(10);
const SCRAPES_PER_SNAPSHOT: u32 = 10;
const SCRAPE_EVERY_MIN: Duration = Duration::from_millis(50);
const SCRAPE_EVERY_MAX: Duration = Duration::from_secs(1);
/// Scrapes in turn may all go to one worker of several. Scrapes at once keep the first one busy.
const SCRAPES_AT_ONCE: usize = 4;

#[derive(Debug)]
pub(super) struct Target {
    pub(super) remote: Remote,
    pub(super) reader: Reader,
    pub(super) client: Client,
    pub(super) webhook: Option<Url>,
    pub(super) manual_stop: String,
    pub(super) warnings: Vec<String>,
    _lock: Lock,
}

impl Target {
    /// Takes the lock and checks the target. Fails with every reason to refuse the drill.
    pub(super) async fn open(drill: &Drill, token: Option<Token>) -> Result<Self, Vec<String>> {
        let Some(live) = &drill.live else {
            let hint =
                r#"a live drill needs a [live] table, such as admin = "http://127.0.0.1:9095""#;
            return Err(vec![hint.into()]);
        };
        let mut target = Self::configure(drill, live, token).await?;
        let mut problems = target.check_injector(drill).await;
        problems.extend(target.check_services().await);
        let switch = drill.kill_switch.as_ref();
        problems.extend(switch.and_then(|switch| kill_switch::try_out(&switch.file).err()));
        if problems.is_empty() {
            Ok(target)
        } else {
            Err(problems)
        }
    }

    /// Scrapes each page and checks each health route, all independently, until `runtime` ends.
    pub(super) fn watch(
        &self,
        runtime: &Runtime,
        period: Duration,
        zero: Instant,
        events: &Sender<Event>,
    ) {
        let every = (period / SCRAPES_PER_SNAPSHOT).clamp(SCRAPE_EVERY_MIN, SCRAPE_EVERY_MAX);
        let ticks = move || {
            let mut ticks = interval(every);
            ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
            ticks
        };
        for (url, names) in self.reader.pages() {
            let (client, events) = (self.client.clone(), events.clone());
            runtime.spawn(async move {
                let mut ticks = ticks();
                loop {
                    ticks.tick().await;
                    let page = scrape(&client, &url, &names).await;
                    let _ = events.send(Event::Scraped {
                        url: url.clone(),
                        at: zero.elapsed(),
                        page,
                    });
                }
            });
        }
        for check in self.reader.health_checks() {
            let (client, events) = (self.client.clone(), events.clone());
            runtime.spawn(async move {
                let mut ticks = ticks();
                loop {
                    ticks.tick().await;
                    let reply = client.get(&check.url).await;
                    let _ = events.send(Event::Checked {
                        check: check.clone(),
                        at: zero.elapsed(),
                        passed: reply.is_ok_and(|reply| check.passes(&reply)),
                    });
                }
            });
        }
    }

    async fn configure(
        drill: &Drill,
        live: &Live,
        token: Option<Token>,
    ) -> Result<Self, Vec<String>> {
        let mut problems = Vec::new();
        let mut note = |key: &str, why: String| problems.push(format!("[live] `{key}` {why}"));
        let admin = Url::parse_base(&live.admin)
            .map_err(|why| note("admin", why))
            .ok();
        let webhook = live
            .webhook
            .as_ref()
            .and_then(|url| Url::parse(url).map_err(|why| note("webhook", why)).ok());
        let limit = live.timeout.unwrap_or(TIMEOUT_DEFAULT);
        if limit.is_zero() || limit > TIMEOUT_MAX {
            note(
                "timeout",
                format!("must be above zero and at most {TIMEOUT_MAX:?}"),
            );
        }
        let variable = live.token_env.as_deref().unwrap_or(Token::VARIABLE);
        // The name goes into the shell command that stops the fault by hand.
        if !variable
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        {
            note(
                "token_env",
                "must be the name of an environment variable".into(),
            );
        }
        let token = token.map_or_else(|| Token::from_env(variable), Ok);
        let token = token.map_err(|error| problems.push(error.to_string())).ok();
        let reader = admin.as_ref().and_then(|admin| {
            Reader::new(drill, live, admin)
                .map_err(|mistakes| problems.extend(mistakes))
                .ok()
        });
        let (Some(admin), Some(token), Some(reader), true) =
            (admin, token, reader, problems.is_empty())
        else {
            return Err(problems);
        };

        let found = timeout(limit, tokio::net::lookup_host(admin.host_and_port())).await;
        let found = found.unwrap_or_else(|late| Err(late.into()));
        let addresses = Vec::from_iter(
            found.map_err(|error| vec![format!("cannot find the host of {admin}: {error}")])?,
        );
        let lock = Lock::take(&addresses).map_err(|problem| vec![problem])?;
        let in_the_clear =
            !admin.is_tls() && addresses.iter().any(|address| !address.ip().is_loopback());
        let warning =
            in_the_clear.then(|| format!("the token crosses the network to {admin} unencrypted"));
        let client = Client::new(limit);
        let remote = Remote::new(client.clone(), admin, token);
        Ok(Self {
            manual_stop: remote.manual_stop(variable),
            warnings: warning.into_iter().collect(),
            remote,
            reader,
            client,
            webhook,
            _lock: lock,
        })
    }

    /// Finds now, and not after the baseline, why the injector would refuse the start.
    async fn check_injector(&self, drill: &Drill) -> Vec<String> {
        let (status, injection) = (self.remote.status().await, &drill.injection);
        let fault = injection.fault.to_string();
        let kind = fault.split(':').next().unwrap_or_default();
        let problems = [
            (status.authorized == Some(false)).then(|| "the injector does not accept the token".to_owned()),
            (status.active == Some(true)).then(|| {
                format!("another drill's fault is on at this target; wait for it to end, or stop it with: {}", self.manual_stop)
            }),
            (status.service.filter(|service| *service != injection.target))
                .map(|service| format!("the injector belongs to {service}, not to {}", injection.target)),
            (status.tenant.filter(|tenant| Some(tenant) != injection.tenant.as_ref()))
                .map(|tenant| format!("the injector touches only the tenant {tenant}; name it in [inject]")),
            (status.faults.filter(|kinds| !kinds.iter().any(|known| known == kind)))
                .map(|kinds| format!("the injector cannot inject {kind}, only {}", kinds.join(", "))),
        ];
        problems
            .into_iter()
            .flatten()
            .map(|problem| self.remote.printable(&problem))
            .collect()
    }

    async fn check_services(&mut self) -> Vec<String> {
        let mut problems = Vec::new();
        for check in self.reader.health_checks() {
            problems.extend(
                self.unhealthy(&check)
                    .await
                    .map(|why| format!("{} is unhealthy: {why}", check.url)),
            );
        }
        for (url, names) in self.reader.pages() {
            match scrape(&self.client, &url, &names).await {
                Ok(page) => {
                    self.warnings.extend(self.reader.warnings(&url, &page));
                    let again = self.scrape_at_once(&url, &names).await;
                    problems.extend(self.reader.distrust(&url, &page, &again));
                }
                Err(why) => problems.push(format!("cannot read the metrics at {url}: {why}")),
            }
        }
        problems
    }

    async fn scrape_at_once(&self, url: &Url, names: &BTreeSet<String>) -> Vec<Page> {
        let scrapes = (0..SCRAPES_AT_ONCE).map(|_| {
            let (client, url, names) = (self.client.clone(), url.clone(), names.clone());
            async move { scrape(&client, &url, &names).await }
        });
        let pages = JoinSet::from_iter(scrapes).join_all().await;
        pages.into_iter().flatten().collect()
    }

    async fn unhealthy(&self, check: &HealthCheck) -> Option<String> {
        match self.client.get(&check.url).await {
            Ok(reply) if check.passes(&reply) => None,
            Ok(reply) => Some(self.remote.quote(&reply)),
            Err(why) => Some(why),
        }
    }
}

async fn scrape(client: &Client, url: &Url, names: &BTreeSet<String>) -> Result<Page, String> {
    let asked = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let reply = client.get(url).await?;
    if !reply.status.is_success() {
        return Err(reply.status.to_string());
    }
    Page::parse(&reply.body, names, asked)
}
