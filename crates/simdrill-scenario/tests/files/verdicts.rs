//! A scenario passes only if it has shown something, and a correct system does not fail.

use simdrill::{FailureKind, Sim, Sweep};
use simdrill_scenario::Registry;
use simdrill_scenario::file::Source;

use crate::fixture::{read, run};

const ECHO: &str = "workload = { kind = 'echo', nodes = ['a', 'b'], calls = 3 }";

#[test]
fn no_workload_passes_without_an_answer() {
    let services = "workload.kind = 'services'\nduration = '2s'
        traffic = { entry = 'api', rate = 10 }
        service.db = { workers = 1, time = '1ms' }
        service.api = { workers = 1, time = '1ms', call = [{ to = 'db' }] }";
    let raft = "workload.kind = 'raft-kv'\nduration = '1s'";
    for (workload, fault, doubt) in [
        (ECHO, "kind = 'crash', node = '*'", "no call was answered"),
        (ECHO, "kind = 'loss', rate = '100%'", "no call was answered"),
        (raft, "kind = 'crash', node = 'raft-*'", "no operation was"),
        (services, "kind = 'crash', node = 'api'", "no request"),
        (services, "kind = 'crash', node = 'db'", "no request to api"),
    ] {
        let (result, _) = run(&format!("{workload}\nfault = [{{ {fault} }}]"));
        let failure = result.expect_err(fault);
        assert_eq!(failure.kind(), FailureKind::Inconclusive, "{failure}");
        assert!(failure.message().contains(doubt), "{failure}");
    }
}

#[test]
fn a_fault_that_can_never_act_is_refused_on_its_line_unless_a_replay_file_holds_it() {
    let digest = run(ECHO).0.unwrap().digest();
    for keys in [
        "kind = 'loss'\nrate = '0%'",
        "kind = 'duplicate'\nrate = 0",
        "kind = 'loss'\nrate = 1e-30",
        "kind = 'delay'\nby = '0s'",
        "kind = 'reorder'\nby = '1s'\nrate = '0%'",
        "kind = 'reorder'\nrate = '5%'\nby = '0ms..0ms'",
        "kind = 'disk'\nnode = 'a'\nerrors = '0%'",
        "kind = 'disk'\nnode = 'a'\nlatency = '0s'",
    ] {
        let text = format!("{ECHO}\n[[fault]]\n{keys}");
        let error = read(&text).expect_err(keys);
        assert!(error.cause().contains("can never act"), "{error}");
        assert_eq!(error.line(), Some(text.lines().count()), "{error}");

        let saved = Registry::default().read_saved(Source::new("saved.toml", text).unwrap());
        let report = saved.unwrap().run(&mut Sim::new(0)).unwrap();
        assert_eq!(report.digest(), digest);
    }
}

#[test]
fn correct_raft_passes_when_every_message_is_duplicated() {
    for delay in ["0ms", "0ms..1ms", "5ms"] {
        let (result, _) = run(&format!(
            "duration = '3s'\nworkload = {{ kind = 'raft-kv', clients = 2 }}
             network = {{ delay = '{delay}', duplicate = '100%' }}"
        ));
        result.unwrap();
    }
}

#[test]
fn a_correct_system_outlasts_faults_that_go_on_for_hours() {
    let kv = "workload = { kind = 'kv', clients = 1, ops = 5 }";
    let outage = "fault = [{ kind = 'crash', node = 'server', at = '20ms', for = '3h' }]";
    run(&format!("{kv}\n{outage}")).0.unwrap();
    let raft = "duration = '1s'\nworkload = { kind = 'raft-kv', servers = 1, clients = 2 }
        fault = [
            { kind = 'loss', rate = '1%' },
            { kind = 'pause', node = 'client-1', at = '900ms', for = '30m' },
        ]";
    run(raft).0.unwrap();

    let chaos = "chaos = { profile = 'standard', until = '3h' }";
    let scenario = read(&format!("{kv}\n{chaos}")).unwrap();
    let report = Sweep::new(0..100).run(|sim| scenario.run(sim));
    assert!(
        report.failed().is_empty() && report.passed() > 0,
        "{report}"
    );
}
