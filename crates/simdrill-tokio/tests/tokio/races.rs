//! The seed orders a node's ready tasks, and makes them yield where tokio may.

use std::cell::RefCell;
use std::future::poll_fn;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Poll;

use simdrill::{Failure, FailureKind, Node, Replay, Report, Sim, Sweep, ms};
use simdrill_tokio::Seal;
use tokio::runtime::Builder;
use tokio::sync::Mutex;
use tokio::task::{JoinSet, LocalSet, spawn_blocking, spawn_local, yield_now};
use tokio::time::sleep;

use crate::fixture::alone;

/// Two tasks take 60 each from a balance of 100. No lock is ever contended, and nothing yields.
async fn withdraw_twice(holds_lock: bool) {
    let (balance, mut tasks) = (Arc::new(Mutex::new(100)), JoinSet::new());
    for balance in [balance.clone(), balance.clone()] {
        tasks.spawn(async move {
            let mut guard = balance.lock().await;
            if *guard >= 60 {
                if !holds_lock {
                    drop(guard);
                    guard = balance.lock().await;
                }
                *guard -= 60;
            }
        });
    }
    tasks.join_all().await;
    assert_eq!(*balance.lock().await, 40, "overdrawn");
}

/// The same race on a multi-thread runtime of the code's own.
async fn withdraw_twice_on_workers(holds_lock: bool) {
    let runtime = || Builder::new_multi_thread().enable_all().build().unwrap();
    let main = move || runtime().block_on(withdraw_twice(holds_lock));
    spawn_blocking(main).await.unwrap();
}

fn bank(on_workers: bool, holds_lock: bool) -> impl Fn(&mut Sim) -> Result<Report, Failure> + Sync {
    move |sim| {
        alone(sim, async move |_| match on_workers {
            true => withdraw_twice_on_workers(holds_lock).await,
            false => withdraw_twice(holds_lock).await,
        })
    }
}

#[test]
fn a_check_then_act_race_between_two_tasks_is_found_within_100_seeds_and_replays() {
    for on_workers in [false, true] {
        let report = Seal::new().run(&Sweep::new(0..100), bank(on_workers, false));
        println!("{report}");
        let finding = report.finding().expect("some seed fails");
        assert!(finding.failure().message().contains("overdrawn"));
        let replayed = Seal::new().replay(finding.replay(), bank(on_workers, false));
        assert_eq!(
            replayed.into_result().unwrap_err().kind(),
            FailureKind::Panic
        );
    }
}

#[test]
fn the_mended_race_passes() {
    for on_workers in [false, true] {
        Seal::new().assert(&Sweep::new(0..50), bank(on_workers, true));
    }
}

/// Labels the order in which three tasks wake from one timer.
async fn label_order(node: Node) {
    let order = Arc::new(std::sync::Mutex::new(String::new()));
    let tasks = ['a', 'b', 'c'].map(|name| {
        let order = order.clone();
        spawn_local(async move {
            sleep(ms(1)).await;
            order.lock().unwrap().push(name);
        })
    });
    for task in tasks {
        task.await.unwrap();
    }
    node.sometimes(&order.lock().unwrap());
}

#[test]
fn three_tasks_run_in_all_six_orders_in_the_runtime_and_in_a_local_set() {
    for is_in_set in [false, true] {
        let report = Seal::new().assert(&Sweep::new(0..100), |sim| {
            alone(sim, async move |node| match is_in_set {
                true => LocalSet::new().run_until(label_order(node)).await,
                false => label_order(node).await,
            })
        });
        assert_eq!(report.labels().len(), 6, "{:?}", report.labels());
    }
}

#[test]
fn tokios_own_order_can_be_kept() {
    let seal = Seal::new().keep_task_order();
    let report = seal.assert(&Sweep::new(0..30), |sim| {
        alone(sim, async |node| {
            withdraw_twice(false).await;
            label_order(node).await;
        })
    });
    assert_eq!(report.labels().len(), 1, "{:?}", report.labels());
}

#[test]
fn no_order_makes_a_burst_of_work_take_time() {
    simdrill_tokio::sweep(0..20, |sim| {
        alone(sim, async |node| {
            let lock = Mutex::new(());
            for _ in 0..1_000 {
                drop(lock.lock().await);
                yield_now().await;
            }
            assert_eq!(node.now(), ms(0));
        })
    });
}

#[test]
fn a_failure_that_an_earlier_release_saved_still_has_tokios_order() {
    let test = |sim: &mut Sim| {
        alone(sim, async |_| {
            let (order, mut tasks) = (Arc::new(std::sync::Mutex::new(Vec::new())), JoinSet::new());
            for number in 0..300 {
                let order = order.clone();
                tasks.spawn(async move { order.lock().unwrap().push(number) });
            }
            tasks.join_all().await;
            assert!(!order.lock().unwrap().is_sorted(), "in order");
        })
    };
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/in-order-0.1.0.replay");
    let saved = Replay::load(path).unwrap();
    Seal::new().assert(&Sweep::new(saved.seed()..saved.seed() + 1), test);
    let failure = Seal::new().replay(&saved, test).into_result().unwrap_err();
    assert!(failure.message().contains("in order"), "{failure}");
}

#[test]
fn a_stored_race_between_tasks_still_fails() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/overdrawn-0.2.0.replay");
    let saved = Replay::load(path).unwrap();
    let replayed = Seal::new().replay(&saved, bank(false, false));
    let failure = replayed.into_result().unwrap_err();
    assert!(failure.message().contains("overdrawn"), "{failure}");
}

#[test]
fn no_task_is_polled_after_its_node_has_crashed_itself_but_each_is_dropped() {
    use simdrill_tokio::TokioNodes;
    use std::{cell::Cell, rc::Rc};

    simdrill_tokio::sweep(0..8, |sim| {
        let (control, counts) = (sim.control(), Rc::new([0, 0].map(Cell::new)));
        let own = counts.clone();
        sim.tokio_node("node", async move |_| {
            let held = own.clone();
            let guard = crate::fixture::OnDrop(move || held[1].set(1));
            let other = own.clone();
            spawn_local(async move {
                let _guard = guard;
                other[0].set(1);
            });
            control.crash("node");
            yield_now().await;
            own[0].set(1);
        });
        sim.run_for(ms(1))?;
        assert_eq!(counts.each_ref().map(Cell::get), [0, 1]);
        sim.finish()
    });
}

/// The handle of a task keeps its memory, so that no later task can have its address.
#[test]
fn the_order_of_tasks_does_not_depend_on_where_they_are_allocated() {
    let [reused, kept] = [false, true].map(|keeps_handles| {
        let report = Seal::new().run(&Sweep::new(0..12), move |sim| {
            alone(sim, async move |node| {
                let (order, mut handles) = (Rc::new(RefCell::new(String::new())), Vec::new());
                for _ in 0..30 {
                    let tasks = LocalSet::new();
                    for name in 'a'..='z' {
                        let order = order.clone();
                        let handle = tasks.spawn_local(poll_fn(move |context| {
                            order.borrow_mut().push(name);
                            context.waker().wake_by_ref();
                            Poll::<()>::Pending
                        }));
                        handles.extend(keeps_handles.then_some(handle));
                    }
                    // It is dropped with its tasks still queued.
                    tasks.run_until(yield_now()).await;
                    sleep(ms(1)).await;
                }
                node.sometimes(&order.borrow());
            })
        });
        assert_eq!(report.passed(), 12, "{report}");
        report.labels().clone()
    });
    assert!(kept.len() > 4 && reused == kept);
}
