//! The checker agrees with the definition of linearizability, tried on every order.
//!
//! The reference uses only a model's `initial`, `step` and `key`, so it also tests its promises.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use simdrill_check::{
    Budget, CasInput, CasRegister, Effect, History, Inconclusive, Kv, KvInput, Model, Recorder,
    Register, RegisterInput, Reply, Verdict, Violation, check, check_within,
};

use crate::own_models::{Count, Counters, Queue};

#[test]
fn the_register_agrees_with_brute_force() {
    let input = prop_oneof![
        Just(RegisterInput::Read),
        (0..3u8).prop_map(RegisterInput::Write)
    ];
    agrees(&Register::new(0), input);
}

#[test]
fn the_cas_register_agrees_with_brute_force() {
    let input = prop_oneof![
        Just(CasInput::Read),
        (0..3u8).prop_map(CasInput::Write),
        (0..3u8, 0..3u8).prop_map(|(from, to)| CasInput::Cas { from, to }),
    ];
    agrees(&CasRegister::new(0), input);
}

#[test]
fn the_key_value_store_agrees_with_brute_force() {
    let key = || prop_oneof![7 => Just("k"), 1 => Just("other")];
    let value = || prop::sample::select(&["a", "b", "ab", ""][..]);
    let input = prop_oneof![
        2 => key().prop_map(KvInput::get),
        1 => (key(), value()).prop_map(|(key, value)| KvInput::put(key, value)),
        2 => (key(), value()).prop_map(|(key, value)| KvInput::append(key, value)),
    ];
    agrees(&Kv::new(), input);
}

#[test]
fn a_model_without_promises_agrees_with_brute_force() {
    agrees(&Queue, prop::option::of(0..2u8));
}

#[test]
fn a_model_with_its_own_promises_agrees_with_brute_force() {
    let count = prop_oneof![
        Just(Count::Read),
        (0..3u32).prop_map(Count::Set),
        (0..3u32).prop_map(Count::Add),
        Just(Count::FetchAndDouble),
    ];
    agrees(&Counters, (prop::bool::weighted(0.1), count));
}

#[test]
fn an_unknown_write_that_keeps_the_value_can_still_hide_another() {
    let history = [
        (CasInput::Write(0), None, 0, 1),
        (CasInput::Write(1), Some(Reply::Done), 2, 5),
        (CasInput::Cas { from: 0, to: 2 }, Some(Reply::Done), 3, 4),
        (CasInput::Read, Some(Reply::Value(2)), 6, 7),
    ];
    assert_has_order(&CasRegister::new(0), history);
}

#[test]
fn of_two_equal_appends_the_first_can_be_hidden_and_the_second_seen() {
    let seen = || Some(Reply::Value("pa".to_owned()));
    let history = [
        (KvInput::append("k", "a"), Some(Reply::Done), 0, 6),
        (KvInput::put("k", "p"), Some(Reply::Done), 1, 2),
        (KvInput::append("k", "a"), Some(Reply::Done), 3, 7),
        (KvInput::get("k"), seen(), 4, 5),
        (KvInput::get("k"), seen(), 8, 9),
    ];
    assert_has_order(&Kv::new(), history);
}

#[test]
fn an_unknown_write_that_keeps_the_value_does_not_rule_out_an_older_one() {
    let history = [
        (KvInput::append("k", "ab"), None, 0, 10),
        (KvInput::put("k", "b"), None, 1, 11),
        (KvInput::put("k", "a"), Some(Reply::Done), 2, 6),
        (KvInput::put("k", ""), None, 3, 12),
        (KvInput::get("k"), Some(Reply::Value("b".to_owned())), 4, 5),
    ];
    assert_has_order(&Kv::new(), history);
}

/// For histories that random ones rarely resemble: each an input, a reply, a start and an end.
fn assert_has_order<M: Model<Input: Clone, Output: Clone>>(
    model: &M,
    history: impl IntoIterator<Item = (M::Input, Option<M::Output>, usize, usize)>,
) {
    let operations: Vec<Op<M>> = (history.into_iter())
        .map(|(input, output, start, end)| Op {
            input,
            output,
            failed: false,
            start,
            end,
        })
        .collect();
    assert!(has_order(
        model,
        &operations.iter().collect::<Vec<_>>(),
        usize::MAX
    ));
    assert_eq!(
        verdicts_as_the_budget_grows(model, &operations),
        [Verdict::Linearizable]
    );
}

/// Small budgets reach the fallbacks that only long histories need otherwise. The last verdict is
/// that of the default budget.
fn verdicts_as_the_budget_grows<M>(model: &M, operations: &[Op<M>]) -> Vec<Verdict>
where
    M: Model<Input: Clone, Output: Clone>,
{
    let history = record(operations);
    let mut verdicts: Vec<_> = std::iter::successors(Some(20), |steps| Some(steps + steps / 4))
        .map(|steps| check_within(model, &history, Budget::default().with_steps(steps)))
        .filter(|verdict| *verdict != Verdict::Unknown(Inconclusive::OutOfSteps))
        .take(3)
        .chain([check(model, &history)])
        .collect();
    verdicts.dedup();
    verdicts
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Replies,
    /// It replies as if it had run in an earlier state, or even as another operation did.
    Misreplies(usize),
    Fails,
    Unknown,
}

#[derive(Clone, Debug)]
struct Plan<I> {
    input: I,
    start: usize,
    delay: usize,
    linger: usize,
    fate: Fate,
    takes_effect: bool,
}

struct Op<M: Model> {
    input: M::Input,
    output: Option<M::Output>,
    failed: bool,
    start: usize,
    end: usize,
}

fn agrees<M>(model: &M, input: impl Strategy<Value = M::Input>)
where
    M: Model<Input: Clone, Output: Clone>,
{
    let fate = prop_oneof![
        8 => Just(Fate::Replies),
        6 => (0..64usize).prop_map(Fate::Misreplies),
        1 => Just(Fate::Fails),
        4 => Just(Fate::Unknown),
    ];
    let plan = (input, 0..20usize, 0..5usize, 0..5usize, fate, any::<bool>()).prop_map(
        |(input, start, delay, linger, fate, takes_effect)| Plan {
            input,
            start,
            delay,
            linger,
            fate,
            takes_effect,
        },
    );
    // PROPTEST_CASES raises the count for a longer run.
    let cases = Config::default().cases.max(800);
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..Config::default()
    };
    let violations = std::cell::Cell::new(0);
    let result = TestRunner::new(config).run(&prop::collection::vec(plan, 3..=12), |plans| {
        let operations = perform(model, plans);
        let mut keys: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for operation in &operations {
            keys.entry(model.key(&operation.input))
                .or_default()
                .push(operation);
        }
        let expected = keys.values().all(|key| has_order(model, key, usize::MAX));
        let verdicts = verdicts_as_the_budget_grows(model, &operations);
        let count = verdicts.len();
        for (number, verdict) in (1..).zip(verdicts) {
            let is_whole = number == count;
            match verdict {
                Verdict::Linearizable => assert!(expected, "a false pass"),
                Verdict::NotLinearizable(violation) => {
                    assert!(!expected, "a false alarm: {violation}");
                    assert_explains(model, &keys[violation.key.as_str()], &violation, is_whole);
                }
                Verdict::Unknown(Inconclusive::NothingSucceeded | Inconclusive::NothingRead) => {
                    let is_blind = |op: &Op<M>| {
                        let effect = model.effect(&op.input, op.output.as_ref());
                        op.output.is_none() || matches!(effect, Effect::Overwrite | Effect::Update)
                    };
                    assert!(expected && operations.iter().all(is_blind));
                }
                Verdict::Unknown(reason) => panic!("{reason}"),
            }
        }
        violations.set(violations.get() + u32::from(!expected));
        Ok(())
    });
    result.unwrap_or_else(|error| panic!("{error}"));
    let share = violations.get() * 100 / cases;
    assert!(
        (10..90).contains(&share),
        "both verdicts must be common, but {share}% are violations"
    );
}

/// Runs the plans against the model, giving operations in the order of their distinct starts.
fn perform<M: Model<Input: Clone>>(model: &M, mut plans: Vec<Plan<M::Input>>) -> Vec<Op<M>> {
    plans.sort_by_key(|plan| plan.start + plan.delay);
    let mut pasts = BTreeMap::new();
    let mut operations = Vec::new();
    for (index, plan) in plans.iter().enumerate() {
        let past = pasts
            .entry(model.key(&plan.input))
            .or_insert_with(|| vec![model.initial()]);
        let (next, output) = model.step(past.last().unwrap(), &plan.input);
        let output = match plan.fate {
            Fate::Replies => Some(output),
            Fate::Misreplies(pick) => {
                let other = &plans[pick % plans.len()].input;
                let state = &past[pick % past.len()];
                Some(match pick {
                    0..4 => model.step(state, other).1,
                    4..32 => model.step(&model.step(state, other).0, &plan.input).1,
                    _ => model.step(state, &plan.input).1,
                })
            }
            Fate::Fails | Fate::Unknown => None,
        };
        if plan.fate == Fate::Replies || plan.takes_effect {
            past.push(next);
        }
        operations.push(Op {
            input: plan.input.clone(),
            output,
            failed: plan.fate == Fate::Fails,
            start: plan.start * 64 + index,
            end: (plan.start + plan.delay + plan.linger) * 64 + 32 + index,
        });
    }
    operations.sort_by_key(|operation| operation.start);
    operations
}

fn record<M>(operations: &[Op<M>]) -> History<M::Input, M::Output>
where
    M: Model<Input: Clone, Output: Clone>,
{
    let events: BTreeMap<_, _> = (operations.iter().enumerate())
        .flat_map(|(index, operation)| [(operation.start, index), (operation.end, index)])
        .collect();
    let recorder = Recorder::new();
    let mut calls = BTreeMap::new();
    let mut unfinished = Vec::new();
    for index in events.into_values() {
        let operation = &operations[index];
        match (calls.remove(&index), &operation.output) {
            (None, _) => drop(calls.insert(index, recorder.invoke(index, operation.input.clone()))),
            (Some(call), Some(output)) => call.ok(output.clone()),
            (Some(call), None) if operation.failed => call.fail(),
            (Some(call), None) if index % 2 == 0 => unfinished.push(call),
            (Some(call), None) => drop(call),
        }
    }
    recorder.history()
}

/// Calls `visit` with the members and the state of every order that works, until it says stop.
#[expect(clippy::disallowed_types, reason = "the set is never iterated")]
fn any_order<M: Model>(
    model: &M,
    operations: &[&Op<M>],
    mut visit: impl FnMut(u32, &M::State) -> bool,
) -> bool {
    let mut visited = std::collections::HashSet::new();
    let mut orders = vec![(0, model.initial())];
    while let Some((placed, state)) = orders.pop() {
        if !visited.insert((placed, state.clone())) {
            continue;
        }
        if visit(placed, &state) {
            return true;
        }
        for index in 0..operations.len() {
            let next = follow(model, operations, placed, &state, index);
            orders.extend(next.map(|next| (placed | 1 << index, next)));
        }
    }
    false
}

/// The state after operation `index`, if it may come next.
fn follow<M: Model>(
    model: &M,
    operations: &[&Op<M>],
    placed: u32,
    state: &M::State,
    index: usize,
) -> Option<M::State> {
    let operation = operations[index];
    if operation.failed || placed >> index & 1 == 1 || !covers(operations, placed, operation.start)
    {
        return None;
    }
    let (next, output) = model.step(state, &operation.input);
    operation
        .output
        .as_ref()
        .is_none_or(|seen| *seen == output)
        .then_some(next)
}

/// Whether `placed` holds every operation that replied before `time`.
fn covers<M: Model>(operations: &[&Op<M>], placed: u32, time: usize) -> bool {
    (operations.iter().enumerate())
        .all(|(index, op)| placed >> index & 1 == 1 || op.output.is_none() || op.end >= time)
}

fn has_order<M: Model>(model: &M, operations: &[&Op<M>], time: usize) -> bool {
    any_order(model, operations, |placed, _| {
        covers(operations, placed, time)
    })
}

fn assert_explains<M: Model<Input: Clone>>(
    model: &M,
    operations: &[&Op<M>],
    violation: &Violation,
    is_whole: bool,
) {
    let blocked = operations[violation.blocked];
    assert!(violation.earliest || !is_whole);
    assert!(
        !has_order(model, operations, blocked.end + 1),
        "it can follow: {violation}"
    );

    let (mut placed, mut state) = (0, model.initial());
    for step in &violation.order {
        state = follow(model, operations, placed, &state, step.operation).expect("the order works");
        placed |= 1 << step.operation;
    }
    assert!(
        !violation.earliest || covers(operations, placed, blocked.end),
        "the order stops short: {violation}"
    );

    // A reply is legal if, with it, the history has an order up to that reply.
    let mut replies = BTreeMap::new();
    any_order(model, operations, |_, state| {
        let describe = |state| model.describe_output(&model.step(state, &blocked.input).1);
        replies
            .entry(describe(state))
            .or_insert_with(|| model.step(state, &blocked.input).1);
        false
    });
    let legal: BTreeSet<_> = (replies.into_iter())
        .filter_map(|(text, reply)| {
            has_order_with(model, operations, violation.blocked, reply).then_some(text)
        })
        .collect();
    let listed: BTreeSet<_> = violation.legal.iter().cloned().collect();
    if violation.legal_complete {
        assert_eq!(listed, legal, "{violation}");
    } else {
        assert!(
            listed.is_subset(&legal) && (listed.len() == 8 || !is_whole),
            "{legal:?} {violation}"
        );
    }
}

fn has_order_with<M: Model<Input: Clone>>(
    model: &M,
    operations: &[&Op<M>],
    index: usize,
    reply: M::Output,
) -> bool {
    let original = operations[index];
    let mended = Op {
        input: original.input.clone(),
        output: Some(reply),
        ..*original
    };
    let mut operations = operations.to_vec();
    operations[index] = &mended;
    has_order(model, &operations, mended.end + 1)
}
