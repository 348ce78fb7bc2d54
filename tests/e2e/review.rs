//! `simdrill review`.

use crate::drill::{drill, example};
use crate::fixture::Sandbox;

#[test]
fn a_review_is_complete_with_two_people_and_an_action_for_each_open_hypothesis() {
    let sandbox = Sandbox::new();
    let record = drill(&sandbox, &example("breaker-hides-errors"), &["--json"])
        .exits(1)
        .json();
    let review = |arguments: &[&str]| {
        sandbox.run(&[&["review", record["record"].as_str().unwrap()], arguments].concat())
    };
    review(&["--confirm", "Ana", "--confirm", "ANA"])
        .exits(0)
        .says("still needs confirmation by a second person");
    review(&["--confirm", "Bo", "--check"])
        .exits(3)
        .says("still needs an action for users-are-served (refuted)");
    review(&["--action", "cache prices", "--owner", "Bo"])
        .exits(2)
        .complains("--due");
    review(&["--action", "cache prices", "--owner", "Bo", "--due", "soon"])
        .exits(2)
        .complains("YYYY-MM-DD");
    review(&[
        "--action",
        "cache prices",
        "--owner",
        "Bo",
        "--due",
        "2020-01-15",
    ])
    .exits(2)
    .complains("is in the past");
    let action = [
        "--action",
        "cache prices",
        "--owner",
        "Bo",
        "--due",
        "2999-01-15",
    ];
    review(
        &[
            &action[..],
            &[
                "--hypothesis",
                "users-are-served",
                "--hypothesis",
                "breaker-stays-closed",
                "--hypothesis",
                "few-timeouts",
            ],
        ]
        .concat(),
    )
    .exits(0)
    .says("the confirmation by Ana lapsed");
    review(&["--check"]).exits(3);
    review(&["--confirm", "Ana", "--confirm", "Bo"]).exits(0);
    assert_eq!(
        review(&["--check", "--json"]).exits(0).json()["complete"],
        true
    );
    insta::assert_snapshot!(
        "reviewed-record",
        sandbox
            .read("simdrill-out/breaker-hides-errors.md")
            .replace(record["digest"].as_str().unwrap(), "DIGEST")
    );
}

#[test]
fn a_review_redraws_its_drills_report_wherever_that_is_and_no_other_file() {
    let (sandbox, text) = (Sandbox::new(), example("kill-switch-stop"));
    drill(&sandbox, &text, &[]).exits(4);
    drill(
        &sandbox,
        &text,
        &["--seed", "2", "--html", "elsewhere.html"],
    )
    .exits(4);
    let confirm = |run: &str, name| {
        let record = format!("simdrill-out/kill-switch-stop{run}.json");
        sandbox
            .run(&["review", &record, "--confirm", name])
            .exits(0);
    };
    confirm("", "Xiomara");
    confirm("-2", "Yevgenia");
    let first = sandbox.read("simdrill-out/kill-switch-stop.html");
    assert!(first.contains("Xiomara") && sandbox.read("elsewhere.html").contains("Yevgenia"));

    sandbox.write("elsewhere.html", &first);
    confirm("-2", "Zoltan");
    assert_eq!(sandbox.read("elsewhere.html"), first);
}

#[test]
fn a_failed_rollback_keeps_a_review_open_until_an_action_answers_it() {
    let sandbox = Sandbox::new();
    let text =
        example("kill-switch-stop").replace("rollback_takes = \"5s\"", "rollback_fails = true");
    drill(&sandbox, &text, &[]).exits(5);
    let review = |arguments: &str| {
        let command = format!("review simdrill-out/kill-switch-stop.json {arguments}");
        sandbox.run(&Vec::from_iter(command.split(' '))).exits(0)
    };
    review("--confirm Ana").says("still needs an action for the rollback (rollback_failed)");
    let answered = review("--action mend --owner Bo --due 2999-01-15 --rollback")
        .says("action for the rollback: mend");
    assert!(
        !answered
            .stdout
            .contains("still needs an action for the rollback")
    );
}
