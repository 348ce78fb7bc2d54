//! Budgets, long histories, and what is never a pass. Effort is asserted in steps, not in time.

use simdrill_check::{
    Budget, CasInput, CasRegister, Effect, Inconclusive, Kv, KvInput, Model, Recorder, Reply,
    Verdict, check, check_within,
};

use crate::synthetic::{Shape, cas_input, kv_input, record};

const LONG: Shape = Shape {
    operations: 5_000,
    clients: 10,
    unknown_per_mille: 10,
};

fn per_operation(shape: Shape, steps: u64, bytes: u64) -> Budget {
    let operations = shape.operations as u64;
    Budget::default()
        .with_steps(steps * operations)
        .with_memory_bytes(bytes * operations)
}

#[test]
fn an_empty_history_is_not_a_pass() {
    assert_eq!(
        check(&Kv::new(), &Recorder::new().history()),
        Verdict::Unknown(Inconclusive::Empty)
    );
}

#[test]
fn a_history_that_could_not_have_failed_is_not_a_pass() {
    let recorder = Recorder::new();
    let verdict = || check(&Kv::new(), &recorder.history());
    recorder.invoke("a", KvInput::put("k", "x")).fail();
    drop(recorder.invoke("a", KvInput::get("k")));
    assert_eq!(verdict(), Verdict::Unknown(Inconclusive::NothingSucceeded));
    recorder.invoke("a", KvInput::put("k", "y")).ok(Reply::Done);
    assert_eq!(verdict(), Verdict::Unknown(Inconclusive::NothingRead));
    recorder
        .invoke("a", KvInput::get("k"))
        .ok(Reply::Value("y".into()));
    assert_eq!(verdict(), Verdict::Linearizable);
}

#[test]
fn a_workload_in_rust_that_never_asks_for_a_read_is_judged_on_its_writes() {
    let recorder = Recorder::new();
    recorder
        .invoke("a", KvInput::append("k", "x"))
        .ok(Reply::Done);
    assert_eq!(
        check(&Kv::new(), &recorder.history()),
        Verdict::Linearizable
    );
}

#[test]
fn legal_replies_are_found_however_hard_the_verdict_was() {
    let shape = Shape {
        operations: 300,
        clients: 50,
        ..LONG
    };
    let recorder = record(&Kv::new(), shape, 1, kv_input);
    recorder
        .invoke("last", KvInput::put("k", "end"))
        .ok(Reply::Done);
    recorder
        .invoke("last", KvInput::get("k"))
        .ok(Reply::Value("never".into()));
    let Verdict::NotLinearizable(violation) = check(&Kv::new(), &recorder.history()) else {
        panic!("the violation was missed");
    };
    assert!(
        violation.legal.contains(&r#""end""#.to_owned()),
        "{violation}"
    );
}

#[test]
fn a_models_text_cannot_steer_a_terminal() {
    #[derive(Clone, PartialEq, Eq, Hash)]
    struct Raw(u8);

    impl std::fmt::Debug for Raw {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            write!(f, "\u{1b}[2J\u{202e}{}", self.0)
        }
    }

    let recorder = Recorder::new();
    recorder
        .invoke(format!("{:?}", Raw(0)), CasInput::Write(Raw(1)))
        .ok(Reply::Done);
    recorder
        .invoke("b", CasInput::Read)
        .ok(Reply::Value(Raw(2)));
    let text = check(&CasRegister::new(Raw(0)), &recorder.history()).to_string();
    assert!(text.contains(r"which leaves \u{1b}[2J\u{202e}1"), "{text}");
    assert!(!text.contains(['\u{1b}', '\u{202e}']), "{text}");
}

#[test]
fn a_spent_budget_is_not_a_pass() {
    let history = record(
        &Kv::new(),
        Shape {
            operations: 200,
            ..LONG
        },
        1,
        kv_input,
    )
    .history();
    let within = |budget| check_within(&Kv::new(), &history, budget);
    let budget = Budget::default();
    assert_eq!(within(budget), Verdict::Linearizable);
    assert_eq!(
        within(budget.with_steps(1_000)),
        Verdict::Unknown(Inconclusive::OutOfSteps)
    );
    assert_eq!(
        within(budget.with_memory_bytes(30_000)),
        Verdict::Unknown(Inconclusive::OutOfMemory)
    );
}

#[test]
fn a_key_that_is_too_hard_does_not_hide_a_violation_on_another() {
    let recorder = record(
        &Kv::new(),
        Shape {
            operations: 2_000,
            ..LONG
        },
        1,
        kv_input,
    );
    let budget = Budget::default().with_steps(10_000);
    recorder
        .invoke("late", KvInput::get("z"))
        .ok(Reply::Value(String::new()));
    let verdict = check_within(&Kv::new(), &recorder.history(), budget);
    assert_eq!(verdict, Verdict::Unknown(Inconclusive::OutOfSteps));

    recorder
        .invoke("late", KvInput::get("z"))
        .ok(Reply::Value("never written".into()));
    let Verdict::NotLinearizable(violation) = check_within(&Kv::new(), &recorder.history(), budget)
    else {
        panic!("the violation on z was missed");
    };
    assert_eq!(
        (violation.key.as_str(), violation.operations.len()),
        ("z", 2)
    );
}

#[test]
fn a_hundred_thousand_operations_fit_a_linear_budget() {
    let shape = Shape {
        operations: 100_000,
        ..LONG
    };
    let model = CasRegister::new(0);
    let history = record(&model, shape, 1, cas_input).history();
    assert_eq!(
        check_within(&model, &history, per_operation(shape, 200, 400)),
        Verdict::Linearizable
    );
}

#[test]
fn concurrent_and_unknown_appends_fit_a_linear_budget() {
    for shape in [
        LONG,
        Shape {
            operations: 1_000,
            clients: 30,
            unknown_per_mille: 100,
        },
    ] {
        let history = record(&Kv::new(), shape, 1, kv_input).history();
        let verdict = check_within(&Kv::new(), &history, per_operation(shape, 2_000, 4_000));
        assert_eq!(verdict, Verdict::Linearizable);
    }
}

#[test]
fn a_violation_at_the_end_of_a_long_history_fits_a_linear_budget() {
    let model = CasRegister::new(0);
    let recorder = record(&model, LONG, 1, cas_input);
    recorder.invoke("last", CasInput::Read).ok(Reply::Value(5));
    let verdict = check_within(&model, &recorder.history(), per_operation(LONG, 400, 4_000));
    let Verdict::NotLinearizable(violation) = verdict else {
        panic!("{verdict}");
    };
    assert!(violation.earliest);
    assert_eq!(violation.operations[violation.blocked].client, "last");
    assert!(violation.to_string().lines().count() < 40);
}

#[test]
fn a_false_promise_cannot_cause_a_pass() {
    /// Hands out numbers, and promises whatever it is told to.
    struct Tickets(Effect);

    impl Model for Tickets {
        type State = u8;
        type Input = ();
        type Output = u8;

        fn initial(&self) -> u8 {
            0
        }

        fn step(&self, next: &u8, (): &()) -> (u8, u8) {
            (next + 1, *next)
        }

        fn effect(&self, (): &(), _: Option<&u8>) -> Effect {
            self.0
        }
    }

    let recorder = Recorder::new();
    recorder.invoke("a", ()).ok(0);
    recorder.invoke("b", ()).ok(0);
    for effect in [Effect::Read, Effect::Update, Effect::Overwrite] {
        let verdict = check(&Tickets(effect), &recorder.history());
        assert_eq!(verdict, Verdict::Unknown(Inconclusive::InconsistentModel));
    }
}

/// These are too long for brute force, and reach what it cannot: long excerpts, many classes of
/// unknown operations, and more open operations than fit in a word.
#[test]
fn a_correct_store_is_never_accused_whatever_the_budget() {
    let mut passes = 0;
    for seed in 0..24 {
        let shape = Shape {
            operations: 200,
            clients: [2, 6, 100][seed % 3],
            unknown_per_mille: [0, 50, 200, 500][seed % 4],
        };
        let register = CasRegister::new(0);
        let registers = record(&register, shape, seed as u64, cas_input).history();
        let stores = record(&Kv::new(), shape, seed as u64, kv_input).history();
        for steps in [4_000, 16_000, 64_000] {
            let budget = Budget::default().with_steps(steps);
            for verdict in [
                check_within(&register, &registers, budget),
                check_within(&Kv::new(), &stores, budget),
            ] {
                passes += usize::from(verdict.is_linearizable());
                assert!(
                    matches!(
                        verdict,
                        Verdict::Linearizable | Verdict::Unknown(Inconclusive::OutOfSteps)
                    ),
                    "seed {seed}: {verdict}"
                );
            }
        }
    }
    assert!(passes > 48, "only {passes} checks finished");
}
