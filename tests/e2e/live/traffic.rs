//! A drill that sends its own traffic, from a file with no model.

use super::stage::*;

fn own(url: impl Fn(&Stage) -> String, edits: &[Edit]) -> Stage {
    let mut stage = Stage::new(&[]);
    stage.end_traffic();
    let request = format!(
        "request = \"POST {}\"\nheaders.x-key = \"${{SECRET}}\"\nbody = \"{{}}\"",
        url(&stage)
    );
    let own = [
        (
            "tenants = { tester = \"50%\", public = \"50%\" }\ntest_tenants = [\"tester\"]",
            request.as_str(),
        ),
        ("[service.web]\nworkers = 8\ntime = \"1ms\"", ""),
        ("tenant = \"public\"", ""),
    ];
    stage.write_drill("drill.toml", &[&own, edits].concat());
    stage
}

fn pay(stage: &Stage) -> String {
    format!("http://{}/pay?key=${{SECRET}}", stage.proxy_address())
}

#[test]
fn a_drill_needs_only_a_url_and_measures_what_its_sender_sees() {
    side_by_side(&[
        ("a fault on its route", &|| {
            let stage = own(
                pay,
                &[
                    SHORT,
                    ("errors < 50%", "errors < 1%"),
                    (
                        "fault = \"error:503\"",
                        "fault = \"cut_body\"\nroute = \"/pay\"\nmethod = \"post\"",
                    ),
                ],
            );
            let record = stage.start().finish().exits(1).json();
            assert_eq!(record["hypotheses"][0]["verdict"], "refuted");
            let request = format!("POST http://{}/pay?[hidden]", stage.proxy_address());
            assert_eq!(
                record["sources"][1],
                serde_json::json!({ "name": "request", "value": request })
            );
            stage.was_rolled_back(1);
        }),
        ("a fault on another route", &|| {
            let stage = own(pay, &[("[inject]", "[inject]\nroute = \"/other\"")]);
            stage.start().finish().exits(4).says("set `matching`");
        }),
        ("it goes around the proxy", &|| {
            let stage = own(|stage| format!("http://{}/", stage.upstream_address()), &[]);
            stage
                .start()
                .finish()
                .exits(2)
                .says("does not pass the injector");
            assert_eq!(stage.sent("POST /drill/start").len(), 0);
        }),
        ("its URL is wrong", &|| {
            let stage = own(
                |stage| format!("http://{}/absent", stage.relay.address),
                &[],
            );
            stage
                .start()
                .finish()
                .exits(2)
                .says("404 Not Found, and only 2xx");
        }),
        ("its plan is refused", &|| {
            let stage = own(
                |stage| format!("http://{}/absent", stage.relay.address),
                &[("\"B\"", "\"A\"")],
            );
            stage
                .start()
                .finish()
                .exits(2)
                .says("the observer is the operator");
            assert_eq!(stage.sent("POST /absent").len(), 0);
        }),
    ]);
}
