//! A stand-in for Prometheus, which has scraped a ledger five times a second and can fail.
//! `.ci/stack` has the real one.

use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use serde_json::{Value, json};

use super::http::{Reply, Server};
use super::stage::*;

struct Scene {
    stage: Stage,
    /// What it answers instead, once this is set.
    failure: Arc<Mutex<Option<Reply>>>,
    /// The labels of the targets that it cannot scrape.
    down: Arc<Mutex<Vec<Value>>>,
    _server: Server,
}

const MAPPING: &str = r#"
[live.prometheus]
url = "http://ADDRESS"
token_env = "QUERY_TOKEN"

[live.service.ledger]
requests = 'entries_count{job="${SECRET}"}'
latency = 'entries{job="${SECRET}"}'

[[hypothesis]]
of = "ledger"
that = "mean < 1s"

[live]"#;

impl Scene {
    fn new(edits: &[Edit]) -> Self {
        let failure = Arc::new(Mutex::new(None::<Reply>));
        let failing = Arc::clone(&failure);
        let down = Arc::new(Mutex::new(Vec::new()));
        let targets = Arc::clone(&down);
        let server = Server::start(move |request| {
            assert!(request.headers.contains("Bearer query-"));
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
            let last = (now * 5.0).floor();
            let series = [("entries_count", 20.0), ("entries_sum", 0.25)].map(|(name, each)| {
                let values = [last - 2.0, last - 1.0, last].map(|scrape| json!([scrape / 5.0, (scrape * each).to_string()]));
                json!({ "metric": { "__name__": name, "job": format!("value-{TOKEN}") }, "values": values })
            });
            let result = match request.body.starts_with("query=time") {
                true => json!([now, now.to_string()]),
                false if request.body.starts_with("query=up") => {
                    let targets = targets.lock().unwrap();
                    Value::from_iter(targets.iter().map(|labels| json!({ "metric": labels })))
                }
                false => json!(series),
            };
            let answer = Some((
                200,
                json!({ "status": "success", "data": { "result": result } }).to_string(),
            ));
            failing.lock().unwrap().clone().unwrap_or(answer)
        });
        let mapping = MAPPING.replace("ADDRESS", &server.address.to_string());
        let own = [
            ("[service.web]\nworkers = 8\ntime = \"1ms\"", ""),
            ("[live]", &mapping),
            ("baseline = \"1s\"", "baseline = \"2s\""),
        ];
        Self {
            stage: Stage::new(&[&own, edits].concat()),
            failure,
            down,
            _server: server,
        }
    }

    fn fail(&self, reply: Reply) {
        *self.failure.lock().unwrap() = Some(reply);
    }

    fn is_refused(&self, cause: &str) {
        self.stage.start().finish().exits(2).says(cause);
        assert_eq!(self.stage.sent("POST /drill/start").len(), 0);
    }
}

fn answer(result: &str) -> Reply {
    Some((200, format!(r#"{{"data":{{"result":[1,"1"]}},{result}}}"#)))
}

#[test]
fn a_prometheus_that_fails_refuses_the_drill_before_injection_and_stops_it_during() {
    let fails = |reply: Reply, cause: &str| {
        let scene = Scene::new(&[]);
        scene.fail(reply.clone());
        scene.is_refused(cause);
        *scene.failure.lock().unwrap() = None;
        let running = scene.stage.inject();
        scene.fail(reply);
        scene.stage.stops(running, "error", cause);
    };
    side_by_side(&[
        ("it is unreachable", &|| {
            fails(None, "Prometheus (for ledger): connection closed")
        }),
        ("it refuses the token", &|| {
            fails(Some((401, String::new())), "it refuses the token")
        }),
        ("it echoes secrets", &|| {
            fails(
                Some((500, format!("query-{TOKEN} value-{TOKEN}"))),
                "[token] ${SECRET}",
            );
        }),
        ("its answer is partial", &|| {
            fails(
                answer(r#""warnings":["a store is down"]"#),
                "may be partial",
            )
        }),
    ]);
}

#[test]
fn what_prometheus_has_is_read_or_refused_with_the_cause() {
    side_by_side(&[
        ("a mean", &|| {
            let scene = Scene::new(&[SHORT]);
            let stranger = json!({ "job": "other", "instance": "b:80" });
            scene.down.lock().unwrap().push(stranger);
            let record = scene.stage.start().finish().exits(0).json();
            assert_eq!(record["hypotheses"][1]["value"], 12.5);
            assert!(
                record["sources"]
                    .to_string()
                    .contains(r#"entries_count{job=\"${SECRET}\"}"#)
            );
        }),
        ("an instance that is down", &|| {
            let scene = Scene::new(&[]);
            let sibling = json!({ "job": format!("value-{TOKEN}"), "instance": "b:80" });
            scene.down.lock().unwrap().push(sibling);
            scene.is_refused("it cannot scrape {job=");
        }),
        ("a percentile of a summary", &|| {
            Scene::new(&[("mean <", "p99 <")]).is_refused("is a summary")
        }),
        ("another job", &|| {
            Scene::new(&[("${SECRET}", "b"), ("${SECRET}", "b")])
                .is_refused("no two recent samples");
        }),
        ("scrapes that are too rare", &|| {
            let scene = Scene::new(&[("snapshot_every = \"1s\"", "snapshot_every = \"500ms\"")]);
            scene.is_refused("make `snapshot_every` at least 600ms");
        }),
    ]);
}
