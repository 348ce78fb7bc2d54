//! Someone who only reads the runner's log can follow a drill, and stop it.

use super::stage::*;

#[test]
fn with_no_terminal_each_event_is_printed_as_it_happens_and_says_how_to_stop() {
    despite_stalls(|| {
        let stage = Stage::new(&[]);
        let running = stage.inject();
        let printed = || stage.sandbox.read("drill.err");
        wait_until(|| printed().contains("observe"));
        assert!(stage.is_injecting());

        let host = std::process::Command::new("uname").arg("-n").output();
        let host = String::from_utf8(host.unwrap().stdout).unwrap();
        let file = stage.sandbox.path("").canonicalize().unwrap().join("stop");
        let place = format!("kill switch: create {} on {host}", file.display());
        assert!(printed().contains(&place), "{}", printed());
        std::fs::write(&file, "").unwrap();
        let record = running.finish().exits(4).json();
        assert_eq!(record["stopped_by"], "kill_switch");
        assert_eq!(
            record["kill_switch"],
            serde_json::json!({ "file": file, "host": host.trim() })
        );
    });
}
