//! Each key of a scenario does what it says.

use serde_json::json;
use simdrill::{FailureKind, Sim, Sweep, ms, secs};
use simdrill_scenario::STARTER;

use crate::fixture::{read, run, timeline};

fn echo(keys: &str, rest: &str) -> String {
    format!("{rest}\n[workload]\nkind = 'echo'\nnodes = ['a', 'b', 'c']\n{keys}")
}

#[test]
fn a_file_as_people_type_it_gives_the_same_run() {
    let typed = STARTER
        .replace("[workload]", "[ WORKLOAD ]")
        .replace("\"echo\"", "' Echo '")
        .replace("[[fault]]", "[[Fault]]")
        .replace("\"disconnect\"", "\"DISCONNECT\"")
        .replace("[\"a\", \"b\", \"c\"]", "['c', 'a ', 'b',]")
        .replace("loss = \"5%\"", "Loss=0.05")
        .replace("1ms..20ms", "1 MS .. 0.02 s")
        .replace("seed = 1", "seed = '1'")
        .replace('\n', " \t\r\n\r\n");
    assert_eq!(timeline(&format!("\u{feff}{typed}")), timeline(STARTER));
}

#[test]
fn names_in_any_script_work_as_latin_ones_do() {
    let (result, summary) = run(
        "workload = { kind = 'echo', nodes = ['東京', 'Київ', 'القاهرة'], calls = 5 }
         fault = [{ kind = 'disconnect', between = ['東京', 'Ки*'] }]",
    );
    result.unwrap();
    assert_eq!(
        summary["pairs"]["Київ->東京"],
        json!({ "calls": 5, "ok": 0 })
    );
    assert_eq!(
        summary["pairs"]["القاهرة->東京"],
        json!({ "calls": 5, "ok": 5 })
    );
}

#[test]
fn with_pairs_a_node_calls_only_its_neighbours() {
    let (_, summary) = run(&echo(
        "calls = 2",
        "network.pairs = [['a', 'b'], ['c', 'b'], ['b', 'a']]",
    ));
    let both = json!({ "calls": 2, "ok": 2 });
    assert_eq!(
        summary["pairs"],
        json!({ "a->b": both, "b->a": both, "b->c": both, "c->b": both })
    );
}

#[test]
fn duration_bounds_the_work_unless_there_is_a_count() {
    let calls = |keys| run(&echo(keys, "duration = '1s'")).1["pairs"]["a->b"]["calls"].clone();
    assert_eq!(calls("interval = '100ms'"), 10);
    assert_eq!(calls("interval = '100ms'\ncalls = 30"), 30);
    let (_, kv) = run("duration = '1s'\nworkload = { kind = 'kv', clients = 2 }");
    assert_eq!(kv["ok"], 2 * (20 + 2));
}

#[test]
fn the_network_keys_reach_the_network() {
    let report = |keys, network| {
        let (result, _) = run(&echo(keys, &format!("network = {{ {network} }}")));
        result.unwrap_or_else(|unanswered| unanswered.report().clone())
    };
    assert_eq!(report("calls = 3", "delay = '7ms'").now(), ms(42));
    assert_eq!(
        report("calls = 1", "loss = '100%'")
            .counters()
            .dropped_loss(),
        6
    );
    assert!(
        report("calls = 1", "duplicate = '100%'")
            .counters()
            .duplicated()
            >= 12
    );
    assert_eq!(
        report(
            "calls = 1",
            "delay = '1ms', reorder = { rate = '100%', by = '9ms' }"
        )
        .now(),
        ms(20)
    );
    assert!(report("calls = 1\npayload = 1000", "").counters().bytes() > 12_000);
    assert_ne!(
        report("", "ordered = true").digest(),
        report("", "ordered = false").digest()
    );
}

#[test]
fn a_restarted_node_makes_the_rest_of_its_calls() {
    let crash = "fault = [{ kind = 'crash', node = 'a', at = '30ms', for = '1s' }]";
    let (result, summary) = run(&echo("calls = 20", crash));
    assert!(result.unwrap().counters().dropped_down() > 0);
    assert_eq!(summary["pairs"]["a->b"], json!({ "calls": 20, "ok": 19 }));
}

#[test]
fn the_others_finish_their_calls_when_a_node_is_down_for_good() {
    for kind in ["crash", "pause"] {
        let fault = format!("fault = [{{ kind = '{kind}', node = 'a', at = '30ms' }}]");
        let (result, summary) = run(&echo("calls = 50", &fault));
        result.unwrap();
        assert!(
            summary["pairs"]["a->b"]["calls"].as_u64() < Some(10),
            "{summary}"
        );
        assert_eq!(summary["pairs"]["b->a"]["calls"], 50);
        assert_eq!(summary["pairs"]["b->c"]["ok"], 50);
    }
}

#[test]
fn a_jump_outlasts_its_fault_and_an_offset_does_not() {
    let skew = "fault = [{ kind = 'skew', node = 'a', offset = '+2s', jump = '-3s', for = '5ms' }]";
    let timeline = timeline(&echo("calls = 3", skew));
    assert!(
        timeline.contains("ends: set the wall clock of a 2s ahead"),
        "{timeline}"
    );
    assert!(
        timeline.contains("starts: set the wall clock of a 3s behind"),
        "{timeline}"
    );
    assert_eq!(timeline.matches("ends:").count(), 1);
}

#[test]
fn a_fault_that_never_takes_effect_makes_the_run_inconclusive() {
    let idle = [
        "kind = 'crash', node = '@leader'",
        "kind = 'crash', node = 'a', at = '1h'",
        "kind = 'pause', node = 'raft-*'",
        "kind = 'loss', rate = '50%', method = 'Put'",
        "kind = 'disk', node = 'a', full = true",
    ];
    for fault in idle {
        let failure = run(&echo("calls = 3", &format!("fault = [{{ {fault} }}]")))
            .0
            .expect_err(fault);
        assert_eq!(failure.kind(), FailureKind::Inconclusive, "{failure}");
    }
}

#[test]
fn chaos_keeps_to_its_profile_its_end_and_its_cap() {
    let faults = |keys: &str| {
        let scenario = read(&echo(
            "calls = 8\ninterval = '500ms'",
            &format!("chaos = {{ {keys} }}"),
        ))
        .unwrap();
        let reports = (0..30).map(|seed| {
            scenario.run(&mut Sim::new(seed)).unwrap_or_else(|idle| {
                assert_eq!(idle.kind(), FailureKind::Inconclusive, "{idle}");
                idle.report().clone()
            })
        });
        let faults = reports.map(|report| report.timeline().kinds([simdrill::EventKind::Fault]));
        let (mut all, mut late) = (String::new(), false);
        for timeline in faults {
            late |= !timeline.during(secs(1) + ms(1)..).is_empty();
            all += &timeline.to_string();
        }
        [all.contains("crash"), all.contains("clock"), late]
    };
    assert_eq!(faults("profile = 'network'"), [false, false, true]);
    assert_eq!(
        faults("profile = 'standard', until = '1s'"),
        [true, false, false]
    );
    assert_eq!(
        faults("profile = 'hostile', down_max = 0"),
        [false, true, true]
    );
}

#[test]
fn shrinking_removes_a_written_fault_only_if_it_is_shrinkable() {
    let failure = |shrinkable: bool| {
        let scenario = read(&format!(
            "workload = {{ kind = 'kv', bug = 'no-dedup', clients = 1, ops = 20 }}
             network.duplicate = '50%'
             fault = [{{ kind = 'skew', node = 'server', offset = '1s', shrinkable = {shrinkable} }}]"
        ));
        let scenario = scenario.unwrap();
        let report = Sweep::new(0..3).jobs(1).run(|sim| scenario.run(sim));
        report.finding().unwrap().failure().to_string()
    };
    assert!(failure(false).contains("wall clock"));
    assert!(!failure(true).contains("wall clock"));
}
