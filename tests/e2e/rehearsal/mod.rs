//! Drills that are rehearsed on real programs, which are this package's two small services.

mod refusals;
mod secrets;

use serde_json::{Value, json};

use crate::fixture::{Ran, Sandbox};

const PLAIN: &str = env!("CARGO_BIN_EXE_plain-service");
const GRPC: &str = env!("CARGO_BIN_EXE_grpc-service");
const DELAY: &str = "fault = 'delay:400'\nratio = '50%'";

/// A front that calls a back end, for three seconds. Each field is lines of its table.
#[derive(Clone, Copy)]
struct Shop<'a> {
    front: &'a str,
    back: &'a str,
    back_keys: &'a str,
    traffic: &'a str,
    inject: &'a str,
    /// Each is `CONDITION`, or `OF: CONDITION`.
    claims: &'a [&'a str],
    more: &'a str,
}

const SHOP: Shop = Shop {
    front: "call=back:80",
    back: "",
    back_keys: "",
    traffic: "request = 'GET /'",
    inject: DELAY,
    claims: &["errors < 20%"],
    more: "",
};

impl Shop<'_> {
    fn text(self) -> String {
        let Self {
            front,
            back,
            back_keys,
            traffic,
            inject,
            more,
            ..
        } = self;
        let claims = self.claims.iter().map(|claim| {
            let (of, that) = claim.split_once(": ").unwrap_or(("front", claim));
            format!("[[hypothesis]]\nof = '{of}'\nthat = '{that}'\n")
        });
        let claims = String::from_iter(claims);
        format!(
            "duration = '3s'\nbaseline = '2s'\nsnapshot_every = '1s'\noperator = 'Ana'\nobserver = 'Bo'
kill_switch = {{ file = 'stop' }}
rollback = {{ action = 'stop', within = '6s', errors_within = '20%', goodput_within = '50%', p99_within = 3 }}
policy = {{ any_tenant = true, max_level = 'L3' }}
[[program]]\nname = 'front'\nrun = '{PLAIN} {front}'\nready = 80
[[program]]\nname = 'back'\nrun = '{PLAIN} {back}'\nready = 80\n{back_keys}
[traffic]\nentry = 'front'\nrate = 30\n{traffic}
[inject]\ntarget = 'back'\n{inject}
[[guard]]\nwhen = 'affected > 9999'\n{claims}{more}\n"
        )
    }

    fn run(self, arguments: &[&str]) -> Ran {
        drill(&self.text(), arguments)
    }

    #[track_caller]
    fn record(self, code: i32) -> Value {
        self.run(&["--json"]).exits(code).json()
    }
}

fn drill(text: &str, arguments: &[&str]) -> Ran {
    let arguments = [&["drill", "d.toml"], arguments].concat();
    Sandbox::new().write("d.toml", text).run(&arguments)
}

fn all(list: &Value, key: &str) -> Value {
    (list.as_array().unwrap().iter())
        .map(|it| it[key].clone())
        .collect()
}

fn verdicts(record: &Value) -> Value {
    all(&record["hypotheses"], "verdict")
}

#[track_caller]
fn assert_has(value: &Value, text: &str) {
    assert!(value.to_string().contains(text), "no {text:?} in {value}");
}

#[test]
fn a_missing_deadline_is_refuted_with_one_request_and_holds_once_it_is_set() {
    let shop = Shop {
        inject: "fault = 'delay:400'\nratio = '50%'\ntenant = 'drill'",
        claims: &["p90 < 200ms", "front->back: deadline_exceeded < 20%"],
        ..SHOP
    };
    let record = shop.record(1);
    assert_eq!(record["mode"], "programs");
    assert_eq!(verdicts(&record), json!(["refuted", "holds"]));
    let steps = &record["hypotheses"][0]["example"]["steps"];
    assert_eq!(all(steps, "of"), json!(["front", "front->back"]));
    assert_eq!(all(steps, "request"), json!(["GET /", "GET /price"]));
    assert_eq!(all(steps, "fault"), json!([null, "delay:400"]));
    assert!((400.0..403.0).contains(&steps[0]["to_ms"].as_f64().unwrap()));

    let record = Shop {
        front: "call=back:80 deadline=100",
        ..shop
    }
    .record(1);
    assert_eq!(verdicts(&record), json!(["holds", "refuted"]));
    assert_has(
        &record["hypotheses"][0]["note"],
        "no service time for front, back",
    );
    assert_eq!(record["hypotheses"][1]["note"], Value::Null);
}

#[test]
fn one_seed_gives_one_record_byte_for_byte() {
    // Many held requests are let go at one instant, which tokio would order by chance.
    let http = Shop {
        inject: "fault = 'delay:9000'\nratio = '50%'",
        back_keys: "time = { mean = '2ms' }",
        ..SHOP
    };
    let grpc = Shop {
        claims: &["front->back: deadline_exceeded < 20%"],
        front: "back:80",
        ..http
    };
    for (text, code) in [(http.text(), 3), (grpc.text().replace(PLAIN, GRPC), 1)] {
        let record = |seed| {
            let sandbox = Sandbox::new();
            sandbox.write("d.toml", &text);
            let ran = sandbox
                .run(&["drill", "d.toml", "--json", "--seed", seed])
                .exits(code);
            assert!(ran.json()["injected"].as_u64() > Some(20));
            let files = ["json", "jsonl", "md", "html"]
                .map(|kind| sandbox.read(&format!("simdrill-out/d.{kind}")));
            (ran.json()["digest"].clone(), files)
        };
        let first = record("1");
        assert!(first == record("1"));
        assert!(code == 1 || first.0 != record("2").0);
    }
}

#[test]
fn a_killed_instance_refuses_connections_which_count_against_the_call() {
    let shop = Shop {
        front: "call=back-1:80,back-2:80 attempts=2",
        back_keys: "count = 2",
        inject: "fault = 'kill'\ninstance = 2",
        claims: &[
            "errors < 20%",
            "front->back: errors < 10%",
            "back: unhealthy_checks == 0",
        ],
        ..SHOP
    };
    let record = shop.record(1);
    assert_eq!(verdicts(&record), json!(["holds", "refuted", "refuted"]));
    assert_eq!(record["status"], "completed");
    let steps = &record["hypotheses"][1]["example"]["steps"];
    assert_eq!(
        all(steps, "of"),
        json!(["front", "front->back-2", "front->back-1"])
    );
    assert_eq!(all(steps, "request")[1], "connect");
    assert_eq!(
        all(steps, "outcome"),
        json!(["answered", "failed", "answered"])
    );
}

#[test]
fn each_fault_of_a_node_fails_calls_in_its_own_way_and_is_undone() {
    for (fault, request, outcome) in [
        ("crash", "connect", "timed out"),
        ("partition", "connect", "timed out"),
        ("pause", "GET /price", "timed out"),
        ("full_disk", "GET /price", "failed"),
    ] {
        let record = Shop {
            front: "call=back:80 deadline=100",
            back: "journal=log",
            inject: &format!("fault = '{fault}'\nfor = '2s'"),
            claims: &["front->back: errors < 20%", "back: unhealthy_checks == 0"],
            ..SHOP
        }
        .record(1);
        let is_healthy = verdicts(&record)[1] == "holds";
        assert_eq!(is_healthy, fault == "full_disk", "{fault}");
        assert_eq!(record["status"], "completed", "{fault}");
        let step = &record["hypotheses"][0]["example"]["steps"][1];
        let seen = json!([step["fault"], step["request"], step["outcome"]]);
        assert_eq!(seen, json!([fault, request, outcome]));
    }
}

#[test]
fn nothing_holds_if_the_fault_met_nothing_or_a_program_died() {
    let unused = Shop {
        front: "call=back-1:80",
        back_keys: "count = 2",
        inject: "fault = 'kill'\ninstance = 2",
        ..SHOP
    };
    let never_cut = "[[fault]]\nkind = 'disconnect'\nbetween = ['front', 'back']\nat = '1h'";
    for (shop, code, why) in [
        (unused, 3, "no request was injected"),
        (
            Shop {
                inject: "fault = 'full_disk'",
                ..SHOP
            },
            3,
            "asked its disk for no room",
        ),
        (
            Shop {
                back: "exit_at=110",
                ..SHOP
            },
            4,
            "back exited with code 7",
        ),
        (
            Shop {
                back: "exit_at=10",
                ..SHOP
            },
            2,
            "out of memory",
        ),
        (
            Shop {
                back: "port=81",
                back_keys: "ready_within = '1s'",
                ..SHOP
            },
            2,
            "did not listen on port 80",
        ),
        (
            Shop { front: "", ..SHOP },
            2,
            "no traffic from any tenant at back",
        ),
        (
            Shop {
                more: never_cut,
                ..SHOP
            },
            3,
            "never",
        ),
    ] {
        let record = shop.record(code);
        assert_eq!(verdicts(&record), json!(["insufficient"]), "{why}");
        assert_has(&record, why);
    }
}

#[test]
fn stated_workers_saturate_so_that_retries_outlast_their_cause() {
    let shop = |front| Shop {
        front,
        back_keys: "workers = 2\ntime = '40ms'",
        inject: "fault = 'delay:400'\nratio = '100%'\nfor = '1s'\nattempts = 3",
        claims: &["back: p50 < 2s"],
        ..SHOP
    };
    let calm = shop("call=back:80 deadline=300").record(0);
    assert_eq!(
        calm["hypotheses"][0]["note"]
            .to_string()
            .matches("service time")
            .count(),
        0
    );
    let usual = calm["series"][0]["snapshots"][1]["p50_ms"]
        .as_f64()
        .unwrap();
    assert!((50.0..=80.0).contains(&usual), "{usual}");
    let storm = shop("call=back:80 deadline=300 attempts=3").record(5);
    assert_has(&storm["rollback"]["failure"], "errors 100%");
}

#[test]
fn a_live_mapping_is_read_from_the_program_and_no_live_address_is_touched() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let live = format!("http://{}", listener.local_addr().unwrap());
    let mapping = |errors| {
        format!(
            "[live]\nadmin = '{live}'\nwebhook = '{live}'\n[live.service.front]
metrics = 'http://localhost/metrics'\nrequests = 'answers'\nerrors = '{errors}'"
        )
    };
    let shop = Shop {
        traffic: &format!("request = 'GET {live}/'"),
        inject: "fault = 'error:503'\nratio = '50%'",
        ..SHOP
    };
    let record = Shop {
        more: &mapping(r#"answers{ok="no"}"#),
        ..shop
    }
    .record(1);
    assert_has(&record["sources"], "http://localhost/metrics");
    let mistyped = Shop {
        more: &mapping("anwsers"),
        ..shop
    };
    mistyped.run(&[]).exits(2).complains("anwsers");
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}

#[test]
fn a_program_that_speaks_no_http_is_drilled_as_tcp() {
    let shop = Shop {
        front: "call=back:80 call_speaks=tcp",
        back: "speaks=tcp",
        claims: &["front->back: p90 < 200ms"],
        ..SHOP
    };
    shop.run(&[]).exits(2).complains("`protocol = \"tcp\"`");
    let record = Shop {
        back_keys: "protocol = 'tcp'",
        ..shop
    }
    .record(1);
    assert_eq!(
        record["hypotheses"][0]["example"]["steps"][1]["request"],
        "exchange"
    );
}

#[test]
fn other_tenants_send_their_share_and_are_spared() {
    let record = Shop {
        traffic: "request = 'GET /'\ntenants = { drill = '50%', public = '50%' }\ntest_tenants = ['drill']",
        inject: "fault = 'reset'\nratio = '100%'\ntenant = 'drill'",
        more: "[[hypothesis]]\ntenant = 'public'\nthat = 'errors < 30%'",
        ..SHOP
    }
    .record(1);
    assert_eq!(verdicts(&record), json!(["refuted", "holds"]));
}

#[test]
fn seeds_give_the_spread_and_the_kill_switch_can_be_scripted() {
    let shop = Shop {
        claims: &["p90 < 200ms"],
        more: "[rehearsal]\nkill_switch_at = '2s'",
        ..SHOP
    };
    let tally = shop.run(&["--seeds", "3..6", "--json"]).exits(4).json();
    assert_eq!(tally["stopped_by"], json!({ "kill_switch": 3 }));
    let spread = &tally["hypotheses"][0];
    assert_eq!(
        json!([spread["refuted"], spread["example_seed"]]),
        json!([3, "3"])
    );
}

#[test]
fn the_blast_radius_counts_the_attempts_that_a_held_request_may_use() {
    let record = Shop {
        front: "call=back:80 deadline=20 attempts=4",
        inject: "fault = 'lose_reply'\nratio = '100%'\nattempts = 4",
        ..SHOP
    }
    .record(1);
    assert_has(&record["warnings"], "up to about 360 requests are injected");
    let affected = record["affected"].as_u64().unwrap();
    assert!((270..450).contains(&affected), "{affected}");
}

#[test]
fn a_latency_behind_the_entry_names_an_untimed_program_that_the_file_does_not_link_to_it() {
    let middle = format!(
        "[[program]]\nname = 'middle'\nrun = '{PLAIN} call=back:80'\nready = 80\ntime = '1ms'"
    );
    let record = Shop {
        front: "call=middle:80",
        claims: &["middle: p50 < 2s"],
        more: &middle,
        ..SHOP
    }
    .record(0);
    assert_has(
        &record["hypotheses"][0]["note"],
        "no service time for back:",
    );
}
