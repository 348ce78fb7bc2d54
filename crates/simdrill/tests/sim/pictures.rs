//! What goes into a picture or an export. How a page behaves is tested in a browser, by `.ci/browser`.

use std::time::Duration;

use serde_json::{Value, json};
use simdrill::{Failure, Fault, Page, Report, Sim, Sweep, Verdict, ms};

use crate::fixture::{Echo, assert_contains, counter, steady};

const MARKUP: &str =
    "</script><!--<b a=\"1\" b='2'>&amp; #35; %%{x}%% `a`; wrap: שלום \u{202e}\nend";

/// The data of a page's first view.
fn data(page: &Page) -> Value {
    let html = page.to_html();
    let (_, rest) = html
        .split_once(r#"<script type="application/json">"#)
        .unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

fn lost_reply(jobs: usize) -> Failure {
    let report = Sweep::new(0..20).jobs(jobs).run(|sim| counter(sim, false));
    report.finding().unwrap().failure().clone()
}

/// A run whose node name, role and log are all `text`.
fn saying(text: &'static str) -> Report {
    let mut sim = steady(1);
    sim.client(text, async move |node| {
        node.set_role(text);
        node.log(text);
    });
    sim.run().unwrap()
}

/// Loses a request, then logs `line` once a millisecond, and fails a check at the end.
fn long_failure(lines: u64, line: &str) -> Failure {
    let sweep = Sweep::new(0..1).shrink_runs(0).run(|sim| {
        let line = line.to_owned();
        sim.node("server", async |node| node.serve(async |Echo(n)| n));
        sim.inject(Fault::isolate("server"));
        sim.client("client", async move |node| {
            node.call("server", &Echo(1), ms(1)).await.unwrap_err();
            for _ in 0..lines {
                node.sleep(ms(1)).await;
                node.log(&line);
            }
        });
        sim.check("doomed", || Verdict::Violated("always".to_owned()));
        sim.run()
    });
    sweep.finding().unwrap().failure().clone()
}

#[test]
fn the_same_run_gives_the_same_page() {
    let [one, other] = [1, 3].map(|jobs| Page::of_failure(&lost_reply(jobs)).to_html());
    assert!(one == other);
}

#[test]
fn a_listed_fault_leads_to_its_message_and_that_to_its_request() {
    let run = data(&Page::of_failure(&lost_reply(1)));
    let fault = &run["failure"]["faults"][0];
    assert_eq!(fault["text"], "lose reply #1 from server to client");
    let row = &run["rows"][fault["row"].as_u64().unwrap() as usize];
    let word = |position: usize| &run["words"][row[5][position].as_u64().unwrap() as usize];
    assert_eq!([word(0), word(1), word(2)], ["reply", "lost", "Add"]);
    assert_eq!(row[4], json!([0, 0]));
}

#[test]
fn a_crash_ends_a_role_and_bands_still_open_last_to_the_end() {
    let mut sim = steady(1);
    sim.node("a", async |node| node.set_role("leader"));
    sim.inject(Fault::crash("a").at(ms(10)).lasting(ms(20)));
    sim.inject(Fault::pause("a").at(ms(40)));
    sim.client("b", async |node| node.sleep(ms(50)).await);
    let run = data(&Page::of_report(&sim.run().unwrap(), "bands"));
    let millis = |time: &Value| time.as_u64().unwrap() / 1_000_000;
    let bands: Vec<_> = (run["bands"].as_array().unwrap().iter())
        .map(|band| {
            (
                band["kind"].as_str().unwrap(),
                millis(&band["from"]),
                millis(&band["to"]),
            )
        })
        .collect();
    assert_eq!(
        bands,
        [
            ("role", 0, 10),
            ("down", 10, 30),
            ("role", 30, 50),
            ("pause", 40, 50)
        ]
    );
}

#[test]
fn a_long_run_keeps_its_faults_and_the_part_around_the_failure() {
    let failure = long_failure(121_000, "tick");
    let events = failure.timeline().len();
    let run = data(&Page::of_failure(&failure));
    assert_eq!(run["rows"].as_array().unwrap().len(), 120_001);
    assert_eq!(run["leftOut"], json!([events - 120_001, 0]));
    assert_eq!(run["failure"]["faults"][0]["row"], 0);
    assert_eq!(run["bands"][0]["text"], "isolate server");

    let run = data(&Page::of_failure_at(&failure, Duration::from_millis(100)));
    let kept = run["rows"].as_array().unwrap().len();
    assert!((1_100..1_110).contains(&kept), "{kept}");
    assert_eq!(run["leftOut"], json!([0, events - kept]));
}

#[test]
fn an_unrecorded_run_has_a_page_that_says_so() {
    let mut sim = Sim::new(1);
    sim.set_recording(simdrill::Recording::Off);
    let page = Page::of_failure(&sim.run().unwrap_err());
    assert_eq!(data(&page)["isRecorded"], false);
}

#[test]
fn text_adds_no_markup_to_a_page() {
    let [marked, plain] = [MARKUP, "plain"].map(|text| Page::of_report(&saying(text), text));
    let [marked_tags, plain_tags] =
        [&marked, &plain].map(|page| page.to_html().matches('<').count());
    assert_eq!(marked_tags, plain_tags);
    assert_eq!(
        [&data(&marked)["title"], &data(&marked)["names"][0]],
        [MARKUP; 2]
    );
}

#[test]
fn mermaid_shows_a_lost_reply_and_the_retry() {
    let expected = "sequenceDiagram
    participant n0 as server
    participant n1 as client
    n1->>n0: 0.0ms Add(1) (#35;1 arrives 1.1ms)
    n0--xn1: 1.1ms 1 (#35;1 lost)
    Note over n1: 100.0ms no reply to #35;1
    n1->>n0: 100.0ms Add(1) (#35;2 arrives 106.8ms)
    n0-->>n1: 106.8ms 2 (#35;2 arrives 116.2ms)
";
    assert_eq!(lost_reply(1).timeline().to_mermaid(), expected);
}

#[test]
fn text_adds_no_markup_to_mermaid() {
    let diagram = saying(MARKUP).timeline().to_mermaid();
    let name = "#60;/script#62;#60;!--#60;b a=\"1\" b='2'#62;#38;amp#59; #35;35#59; \
                #37;#37;{x}#37;#37; #96;a#96;#59; wrap#58; שלום #92;u{202e}#92;nend";
    assert_eq!(diagram.lines().count(), 4);
    assert_contains(&diagram, &[&format!("participant n0 as {name}\n")]);
    assert!(!diagram.contains(['<', '>', '%', '`', '&', '\u{202e}']));
}

#[test]
fn mermaid_stays_within_its_limits_and_says_what_it_left_out() {
    let short_lines = long_failure(300, "tick").timeline().to_mermaid();
    assert_contains(&short_lines, &["103 earlier events left out"]);
    let long_lines = long_failure(300, &"<".repeat(500)).timeline().to_mermaid();
    assert!((45_000..50_000).contains(&long_lines.len()));
}

#[test]
fn a_chrome_trace_joins_each_message_that_arrived_by_a_flow() {
    let trace: Value = serde_json::from_str(&lost_reply(1).timeline().to_chrome_trace()).unwrap();
    let entries = trace["traceEvents"].as_array().unwrap();
    let ends =
        |flow: &str| -> Vec<_> { entries.iter().filter(|entry| entry[flow] == true).collect() };
    let (sent, received) = (ends("flow_out"), ends("flow_in"));
    assert_eq!((sent.len(), received.len()), (3, 3));
    for (sent, received) in sent.iter().zip(received) {
        assert_eq!(sent["bind_id"], received["bind_id"]);
        assert_ne!(sent["pid"], received["pid"]);
        assert!(sent["ts"].as_f64() < received["ts"].as_f64());
    }
    assert_eq!(sent[1]["ts"], 100_000.0);
    assert!(
        entries
            .iter()
            .any(|entry| entry["name"] == "lose Add reply")
    );

    let trace: Value = serde_json::from_str(&saying(MARKUP).timeline().to_chrome_trace()).unwrap();
    assert_eq!(trace["traceEvents"][1]["args"]["name"], MARKUP);
}
