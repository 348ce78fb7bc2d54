//! What must not reach a record or an error.

use super::*;

#[test]
fn no_secret_reaches_the_record_or_an_error_of_any_command() {
    let shop = Shop {
        back_keys: "env = { PASSWORD = 'hunter2' }\nfiles = { conf = 'hunter2 ${HOME}' }",
        traffic: "request = 'GET /${KEY}'",
        claims: &["p90 < 200ms"],
        ..SHOP
    };
    let ran = shop.run(&["--json", "--set", "KEY=hunter2"]).exits(1);
    assert_eq!(
        ran.json()["hypotheses"][0]["example"]["steps"][0]["request"],
        "GET /${KEY}"
    );
    assert!(!ran.stdout.contains("hunter2"));

    let sandbox = Sandbox::new();
    sandbox.write("d.toml", shop.text().replace("'hunter2' }", "'hunter2 }"));
    for command in ["drill", "run", "sweep --seeds 0..2"] {
        let ran = sandbox
            .run(&Vec::from_iter(command.split(' ').chain(["d.toml"])))
            .exits(2)
            .complains("invalid TOML");
        assert!(!ran.stderr.contains("hunter2"), "{command}");
    }
}

#[test]
fn what_a_program_prints_of_its_environment_is_hidden() {
    let printer = "[[program]]\nname = 'chatty'
run = ['/bin/sh', '-c', 'echo $DB, $KEY, $OWN, $PEER; echo $DB | cut -c5-; echo $URL; echo is $LONG; exit 1']
env = { DB = 'ana:${PASSWORD}', KEY = 'swordfish', PEER = 'back', URL = 'bo:letmein@{name}/{ip}', LONG = '${JWT}' }
inherit = ['OWN']";
    let text = Shop {
        more: printer,
        ..SHOP
    }
    .text();
    let sandbox = Sandbox::new();
    sandbox.write("d.toml", &text);
    let mut command = sandbox.command(&["drill", "d.toml", "--json", "--set", "PASSWORD=hunter2"]);
    command.args(["--set", &format!("JWT={}", "signed.hunter2.".repeat(30))]);
    let output = command.env("OWN", "opensesame").output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    for shown in [
        "${DB}, ${KEY}, ${OWN}, back",
        "${PASSWORD}",
        "${URL}",
        "is ${JWT}[...]",
    ] {
        assert!(printed.contains(shown), "no {shown} in {printed}");
    }
    for secret in ["hunter2", "swordfish", "opensesame", "letmein", "signed"] {
        assert!(!printed.contains(secret), "{secret} in {printed}");
    }
}
