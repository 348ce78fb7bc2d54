//! What a drill needs in CI: variables, a record that can be handed over, JUnit and `--hold`.

use crate::drill::drill;
use crate::fixture::{Ran, Sandbox};

/// It has two requests in a hundred fail, so a seed can give any verdict.
const DRILL: &str = r#"# webhook = "https://chat.test/hunter2"
description = "curl -H ${NOT_A_VARIABLE}"
duration = "10s"
baseline = "5s"
snapshot_every = "5s"
operator = "${WHO}"
observer = "Bo"
kill_switch.file = "stop"
rollback = { action = "stop", within = "30s", errors_within = "10%" }
service.web = { workers = 8, time = "1ms" }
inject = { target = "web", tenant = "t", fault = "reset", ratio = "2%" }
hypothesis = [{ id = "few<&>", that = "errors < 5%" }]
guard = [{ when = "affected > 1000" }]

[traffic]
entry = "web"
rate = "${RATE}"
request = "POST http://me:hunter2@${HOST}/pay?key=hunter2"
headers.authorization = "Bearer hunter2"
headers.x-key = "${KEY}"
body = """
hunter2"""

[live]
admin = ["${ADMIN}"]
webhook = 'https://chat.test/hunter2' # the pager
"#;

fn rehearse(sandbox: &Sandbox, arguments: &[&str]) -> Ran {
    drill(
        sandbox,
        DRILL,
        &[&["--set", "WHO=Ana", "--set", "RATE=50"], arguments].concat(),
    )
}

#[test]
fn a_value_stays_text_and_the_record_holds_the_file_without_its_secrets() {
    let (sandbox, who) = (Sandbox::new(), "Ana\"\nobserver = \"${RATE}");
    let arguments = [
        "--set",
        &format!("WHO={who}"),
        "--set",
        "RATE=500",
        "--set",
        "KEY=hunter2",
        "--json",
    ];
    let record = drill(&sandbox, DRILL, &arguments).exits(0).json();
    assert_eq!(
        (&record["operator"], &record["observer"]),
        (&who.into(), &"Bo".into())
    );
    assert!(record["requests"].as_u64().unwrap() > 4000);
    let file = record["file"].as_str().unwrap();
    assert_eq!(file.lines().count(), DRILL.lines().count());
    assert!(
        file.contains("POST http://[hidden]@${HOST}/pay?[hidden]") && file.contains("\"${KEY}\"")
    );
    for kind in ["json", "jsonl", "md", "html"] {
        let text = sandbox.read(&format!("simdrill-out/d.{kind}"));
        assert!(
            text.contains("kill_switch.file") && !text.contains("hunter2"),
            "{kind}"
        );
    }
    drill(&sandbox, file, &arguments[..4]).exits(0);
}

#[test]
fn a_variable_that_is_unset_mistyped_or_would_be_recorded_from_the_environment_is_an_error() {
    let sandbox = Sandbox::new();
    drill(&sandbox, DRILL, &["--set", "RATE=50"])
        .exits(2)
        .complains("d.toml:6:12: the variable WHO is not set");
    rehearse(&sandbox, &["--set", "ADMN=x"])
        .exits(2)
        .complains("did you mean `ADMIN`?");
    let malformed = rehearse(&sandbox, &["--set", "hunter2"])
        .exits(2)
        .complains("NAME=VALUE");
    let mut command = sandbox.command(&["drill", "d.toml", "--set", "RATE=50"]);
    let recorded = Ran::from(command.env("WHO", "hunter2").output().unwrap())
        .exits(2)
        .complains("--set WHO=");
    assert!(!(malformed.stderr + &recorded.stderr).contains("hunter2"));
    if cfg!(all(feature = "live", unix)) {
        rehearse(&sandbox, &["--live"])
            .exits(2)
            .complains("`admin` needs ADMIN, which is not set");
    }
}

#[test]
fn an_error_gives_its_line_and_quotes_no_secret() {
    let sandbox = Sandbox::new();
    let set = ["--set", "WHO=Ana", "--set", "RATE=50"];
    let (traffic, live) = DRILL.split_once("[live]").unwrap();
    let traffic = traffic.replace("headers.", "# ");
    let in_traffic = [
        r#"headers = { authorization = "Bearer hunter2", x-count = 5 }"#,
        r#"headers = ["Authorization: Bearer hunter2"]"#,
        r#"headers = { authorization: "Bearer hunter2" }"#,
        r#"header.authorization = "Bearer hunter2""#,
        r#"webhook = "https://chat.test/hunter2""#,
        r#"timeout = "soon" # hunter2"#,
    ]
    .map(|mistake| (24, format!("{traffic}{mistake}\n[live]{live}")));
    let in_live = [
        r#"webhok = "https://chat.test/hunter2""#,
        r#"webhook = "https://chat.test/hunter2""#,
        r#"prometheus.url = https://me:hunter2@metrics.test"#,
        r#"prometheus = "https://me:hunter2@metrics.test""#,
        r#"service.web = "https://web.test/metrics?key=hunter2""#,
        "token = 'hunter2'",
        // It is refused as not UTF-8, before it is parsed.
        "token = 'hunter2\0'",
    ]
    .map(|mistake| (27, format!("{DRILL}{mistake}\n")));
    for (line, text) in in_traffic.into_iter().chain(in_live) {
        let ran = drill(&sandbox, &text, &set).exits(2);
        let stderr = ran.complains(&format!("d.toml:{line}:")).stderr;
        assert!(!stderr.contains("hunter2"), "{stderr}");
    }
}

#[test]
fn a_file_with_no_model_cannot_be_rehearsed() {
    let text = DRILL.replace("service.web", "# service.web");
    let ran = drill(
        &Sandbox::new(),
        &text,
        &["--set", "WHO=Ana", "--set", "RATE=50"],
    );
    ran.exits(2)
        .complains("no [service.NAME] table to rehearse on");
}

#[test]
fn junit_is_green_only_for_a_drill_that_exits_0() {
    for (old, new, code, counts) in [
        (
            "errors < 5%",
            "errors < 50%",
            0,
            r#"failures="0" errors="0""#,
        ),
        (
            "errors < 5%",
            "errors < 0.1%",
            1,
            r#"failures="2" errors="0""#,
        ),
        (
            "errors < 5%",
            "errors < 2%",
            3,
            r#"failures="0" errors="2""#,
        ),
        (
            "affected > 1000",
            "affected > 0",
            4,
            r#"failures="1" errors="1""#,
        ),
    ] {
        let sandbox = Sandbox::new();
        let arguments = ["--set", "WHO=Ana", "--set", "RATE=50", "--junit", "j.xml"];
        drill(&sandbox, &DRILL.replace(old, new), &arguments).exits(code);
        assert!(
            sandbox.read("j.xml").contains(counts),
            "{}",
            sandbox.read("j.xml")
        );
    }
    let sandbox = Sandbox::new();
    rehearse(&sandbox, &["--set", "WHO=Bo", "--junit", "j.xml"]).exits(2);
    assert!(
        sandbox
            .read("j.xml")
            .contains(r#"tests="1" failures="0" errors="1""#)
    );
}

#[test]
fn seeds_pass_if_the_share_that_is_asked_for_does() {
    let sandbox = Sandbox::new();
    let seeds = |more: &[&str]| {
        rehearse(
            &sandbox,
            &[&["--seeds", "0..20", "--junit", "j.xml"], more].concat(),
        )
    };
    let passed = seeds(&["--json"]).exits(3).json()["passed"]
        .as_u64()
        .unwrap();
    assert!((1..20).contains(&passed));
    seeds(&["--hold", &format!("{}%", passed * 5 + 1)]).exits(3);
    assert!(sandbox.read("j.xml").contains("<error "));
    seeds(&["--hold", &format!("{}%", passed * 5)]).exits(0);
    let junit = sandbox.read("j.xml");
    assert!(
        junit.contains(r#"tests="2" failures="0" errors="0""#)
            && junit.contains("few&lt;&amp;&gt;")
    );
    seeds(&["--hold", "0%"]).exits(2);
}
