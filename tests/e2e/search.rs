//! `simdrill search`.

use crate::fixture::Sandbox;

fn store(bug: &str) -> String {
    format!(
        "workload = {{ kind = 'kv', bug = '{bug}', clients = 2, ops = 6 }}
         chaos = {{ profile = 'standard', until = '250ms' }}"
    )
}

fn run(sandbox: &Sandbox, command: &str) -> crate::fixture::Ran {
    sandbox.run(&Vec::from_iter(command.split(' ')))
}

#[test]
fn a_found_case_is_the_same_for_any_number_of_jobs_and_replays_from_its_file() {
    let sandbox = Sandbox::new();
    sandbox.write("kv.toml", store("dedup-not-durable"));
    let search = |jobs| {
        run(
            &sandbox,
            &format!("search kv.toml --runs 500 --json -j {jobs}"),
        )
    };
    let (one, five) = (search(1).exits(1), search(5).exits(1));
    assert_eq!(one.stdout, five.stdout);
    let first = one.json()["first_failure"].take();
    let replayed = sandbox.run(&["replay", first["replay"].as_str().unwrap(), "--json"]);
    assert_eq!(replayed.exits(1).json()["digest"], first["digest"]);
}

#[test]
fn shards_leave_folders_that_merge() {
    let sandbox = Sandbox::new();
    sandbox.write("kv.toml", store("none"));
    let shards = [1, 2].map(|shard| {
        let command = format!("search kv.toml --runs 40 --shard {shard}/2 --folder {shard} --json");
        run(&sandbox, &command).exits(0).json()
    });
    let kept = shards
        .each_ref()
        .map(|shard| shard["search"]["kept"].as_u64().unwrap());
    let merged = run(
        &sandbox,
        "search kv.toml --runs 0 --folder all --merge 1 2 --json",
    );
    assert_eq!(merged.exits(0).json()["search"]["saved"], kept[0] + kept[1]);

    let next = run(
        &sandbox,
        "search kv.toml --runs 5 --folder all --junit j.xml",
    );
    next.exits(0).says("still learning");
    assert!(sandbox.read("j.xml").contains("name=\"search\""));
    sandbox.write("1.json", shards[0].to_string());
    run(&sandbox, "merge 1.json")
        .exits(2)
        .complains("search --merge");
    let missing = run(
        &sandbox,
        "search kv.toml --runs 5 --folder all --merge simdrill-none",
    );
    missing.exits(2).complains("simdrill-none");
}

#[test]
fn a_search_that_tested_nothing_is_inconclusive_and_one_without_chaos_says_so() {
    let sandbox = Sandbox::new();
    sandbox.write("kv.toml", store("none"));
    sandbox.write(
        "expect.toml",
        format!("expect = ['never']\n{}", store("none")),
    );
    sandbox.write("calm.toml", "workload = { kind = 'kv', ops = 3 }");
    run(&sandbox, "search kv.toml --runs 0").exits(3);
    let shard = run(&sandbox, "search expect.toml --runs 10 --shard 1/2");
    shard.exits(3).says("\"never\" was never reached");
    run(&sandbox, "search calm.toml --runs 10")
        .exits(0)
        .says("no chaos to vary");
}
