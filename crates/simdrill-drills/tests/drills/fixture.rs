//! A small sound drill, and a scripted runner for it.

use std::collections::BTreeMap;
use std::time::Duration;

use simdrill_drills::internal::{
    Command, Dependency, Drill, Fault, Guard, Hypothesis, Injection, Input, KillSwitch, Machine,
    Outcome, Probe, Record, Rollback, Setup, Tenant, Topology,
};

pub(crate) fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub(crate) fn hypothesis(of: &str, tenant: Option<&str>, that: &str) -> Hypothesis {
    Hypothesis::new(that, Probe::new(of, tenant), that.parse().unwrap())
}

pub(crate) fn guard(of: &str, tenant: Option<&str>, when: &str) -> Guard {
    Guard::new(Probe::new(of, tenant), when.parse().unwrap())
}

/// `web` calls `db`, and `ops` stands apart. Preflight has nothing to say about it.
pub(crate) fn drill() -> Drill {
    let tenant = |name: &str, test| {
        let mut tenant = Tenant::new(name, 0.5);
        tenant.test = test;
        tenant
    };
    let mut call = Dependency::new("web", "db");
    call.deadline = Some(Duration::from_millis(300));
    call.attempts = 1;
    call.breaker = Some(secs(60));
    let mut topology = Topology::default();
    topology.entry = "web".into();
    topology.rate = 20.0;
    topology.tenants = vec![tenant("test", true), tenant("public", false)];
    topology.services = ["web", "db", "ops"].map(String::from).into();
    topology.calls = vec![call];
    topology.checks_every = BTreeMap::from([("web".into(), secs(1))]);
    let mut injection = Injection::new("db", Fault::Error(503), vec![0.05]);
    injection.tenant = Some("test".into());
    let mut drill = Drill::new("sample", topology, injection);
    drill.duration = Some(secs(60));
    drill.operator = "Ana".into();
    drill.observer = "Bo".into();
    drill.hypotheses = vec![
        hypothesis("web", Some("test"), "errors < 20%"),
        hypothesis("web->db", None, "breaker_opens == 0"),
        hypothesis("web", None, "unhealthy_checks == 0"),
    ];
    drill.guards = vec![guard("web", None, "affected > 50")];
    drill.kill_switch = Some(KillSwitch::new("stop"));
    drill.rollback = Some(Rollback::new("turn it off", secs(30)));
    drill
}

/// What the script knows of a request at `web`. Requests come evenly, and the tenants take turns.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    /// Seconds from the start of injection.
    pub(crate) at: f64,
    pub(crate) number: u64,
    pub(crate) injected: bool,
}

/// Milliseconds and outcome; `None` never finishes.
pub(crate) type Fate = Option<(u64, Outcome)>;

pub(crate) const FINE: Fate = Some((10, Outcome::Ok));
pub(crate) const FAILS: Fate = Some((10, Outcome::Error));

pub(crate) fn fail_injected(request: Request) -> Fate {
    if request.injected { FAILS } else { FINE }
}

/// A simulated run, which stops injecting when told to unless `stop_works` is false.
pub(crate) struct Script {
    pub(crate) machine: Machine,
    /// At seconds from the start of the baseline, in order.
    pub(crate) inputs: Vec<(u64, Input)>,
    pub(crate) confirms_stop: bool,
    pub(crate) stop_works: bool,
}

pub(crate) struct Ran {
    pub(crate) record: Record,
    /// At seconds from the start of the baseline.
    pub(crate) commands: Vec<(u64, Command)>,
}

pub(crate) fn run(drill: Drill, fate: impl Fn(Request) -> Fate) -> Record {
    Script::new(drill).run(fate).record
}

impl Script {
    pub(crate) fn new(drill: Drill) -> Self {
        Self {
            machine: Machine::new(drill, Setup::simulated()),
            inputs: Vec::new(),
            confirms_stop: true,
            stop_works: true,
        }
    }

    pub(crate) fn with(mut self, at: u64, input: Input) -> Self {
        self.inputs.push((at, input));
        self
    }

    pub(crate) fn run(self, fate: impl Fn(Request) -> Fate) -> Ran {
        let Self {
            mut machine,
            inputs,
            confirms_stop,
            stop_works,
        } = self;
        let mut inputs = inputs.into_iter().peekable();
        let gap = Duration::from_secs_f64(1.0 / machine.drill().topology.rate);
        let baseline = machine.drill().baseline.as_secs_f64();
        let (mut number, mut ratio, mut owed, mut total, mut open) = (0, 0.0, 0.0, 0, 0);
        let (mut endings, mut commands) = (BTreeMap::new(), Vec::new());
        while let Some(wake) = machine.wake_at() {
            let input = inputs.next_if(|(at, _)| secs(*at) <= wake);
            let (now, input) = input.map_or((wake, Input::Tick), |(at, input)| (secs(at), input));
            let data = machine.measurements();
            let web = data.watch(&"web".into()).unwrap();
            while gap * number as u32 + gap / 2 < now {
                let at = gap * number as u32 + gap / 2;
                let tenant = number as usize % 2;
                owed += if tenant == 0 { ratio } else { 0.0 };
                let injected = owed > 0.999;
                let ticket = data.arrive(at, web, tenant);
                if let Some(call) = data.watch(&"web->db".into()) {
                    let attempt = data.arrive(at, call, tenant);
                    data.finish(at, attempt, Outcome::Ok);
                }
                if injected {
                    (owed, total, open) = (owed - 1.0, total + 1, open + 1);
                    data.set_injected(at, total, Some(open));
                }
                if let Some((millis, outcome)) = fate(Request {
                    at: at.as_secs_f64() - baseline,
                    number,
                    injected,
                }) {
                    endings.insert(
                        (at + Duration::from_millis(millis), number),
                        (ticket, outcome, injected),
                    );
                }
                number += 1;
            }
            while let Some(ending) = endings.first_entry().filter(|ending| ending.key().0 <= now) {
                let ((at, _), (ticket, outcome, injected)) = ending.remove_entry();
                data.finish(at, ticket, outcome);
                open -= u64::from(injected);
            }
            data.set_injected(now, total, Some(open));
            data.check_ended(now, web, true);
            for command in machine.step(now, input) {
                commands.push((now.as_secs(), command));
                match command {
                    Command::Inject { ratio: next } => ratio = next,
                    _ if stop_works => ratio = 0.0,
                    _ => {}
                }
                if command == Command::RollBack && confirms_stop {
                    commands.extend(
                        machine
                            .step(now, Input::InjectionOff)
                            .into_iter()
                            .map(|command| (now.as_secs(), command)),
                    );
                }
            }
        }
        for (at, input) in inputs {
            commands.extend(
                machine
                    .step(secs(at), input)
                    .into_iter()
                    .map(|command| (at, command)),
            );
        }
        Ran {
            record: machine.into_record(),
            commands,
        }
    }
}

/// Asserts that one of `texts` holds `part`.
#[track_caller]
pub(crate) fn assert_says<'a>(texts: impl IntoIterator<Item = &'a String>, part: &str) {
    let texts: Vec<_> = texts.into_iter().collect();
    assert!(
        texts.iter().any(|text| text.contains(part)),
        "no {part:?} in {texts:#?}"
    );
}
