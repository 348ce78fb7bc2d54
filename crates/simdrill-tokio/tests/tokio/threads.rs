//! A sealed node's threads run one at a time, in virtual time and in an order from the seed.
#![expect(clippy::disallowed_methods, reason = "they are what is sealed")]

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Barrier, Condvar, Mutex, RwLock, mpsc};
use std::thread;
use std::time::Instant;

use simdrill::{FailureKind, Fault, Sweep, ms, secs};
use simdrill_tokio::{Seal, TokioNodes, sweep};
use tokio::runtime::Builder;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use crate::fixture::{Double, OnDrop, alone, assert_fails};

#[test]
fn blocking_work_takes_virtual_time_while_the_runtime_goes_on() {
    sweep(0..3, |sim| {
        alone(sim, async |node| {
            let work = [3, 1, 2].map(|length| spawn_blocking(move || thread::sleep(secs(length))));
            sleep(ms(500)).await;
            assert_eq!(node.now(), ms(500));
            for task in work {
                task.await.unwrap();
            }
            assert_eq!(node.now(), secs(3));
            // On the runtime's own thread, it holds up the other tasks.
            let other = tokio::spawn(async { Instant::now() });
            thread::sleep(secs(1));
            assert_eq!(other.await.unwrap(), Instant::now());
            assert_eq!(node.now(), secs(4));
        })
    });
}

#[test]
fn locks_channels_and_timeouts_of_std_work() {
    sweep(0..10, |sim| {
        alone(sim, async |node| {
            let (total, changed) = (Mutex::new(0), Condvar::new());
            let (table, barrier) = (RwLock::new(0), Barrier::new(3));
            let (sender, receiver) = mpsc::sync_channel(0);
            thread::scope(|scope| {
                for _ in 0..3 {
                    scope.spawn(|| {
                        barrier.wait();
                        let mut table = table.write().unwrap();
                        thread::sleep(ms(10));
                        *table += 1;
                        drop(table);
                        *total.lock().unwrap() += 1;
                        changed.notify_all();
                        sender.send(()).unwrap();
                    });
                }
                drop(changed.wait_while(total.lock().unwrap(), |total| *total < 3));
                assert_eq!((node.now(), *table.read().unwrap()), (ms(30), 3));
                assert_eq!(receiver.iter().take(3).count(), 3);
            });
            receiver.recv_timeout(secs(1)).unwrap_err();
            thread::park_timeout(secs(1));
            assert!((ms(1_030)..=ms(2_030)).contains(&node.now()));
        })
    });
}

#[test]
fn locks_of_parking_lot_work_and_give_one_run_for_a_seed() {
    sweep(0..10, |sim| {
        sim.node("sink", async |node| node.serve(async |Double(n)| n));
        alone(sim, async |node| {
            let (order, changed) = (parking_lot::Mutex::new(0), parking_lot::Condvar::new());
            let take_turns = |digit| {
                for _ in 0..5 {
                    let mut order = order.lock();
                    thread::sleep(ms(1) / 10);
                    *order = *order * 4 + digit;
                }
            };
            thread::scope(|scope| {
                (1..4).for_each(|digit| drop(scope.spawn(move || take_turns(digit))))
            });
            assert!(changed.wait_for(&mut order.lock(), secs(1)).timed_out());
            assert_eq!(node.now(), secs(1) + ms(15) / 10);
            let order = Double(order.into_inner());
            node.call("sink", &order, secs(1)).await.unwrap();
        })
    });
}

#[test]
fn the_order_of_threads_follows_the_seed() {
    let report = Seal::new().assert(&Sweep::new(0..40), |sim| {
        alone(sim, async |node| {
            let order = Mutex::new(String::new());
            thread::scope(|scope| {
                for name in ['a', 'b', 'c'] {
                    let order = &order;
                    scope.spawn(move || order.lock().unwrap().push(name));
                }
            });
            node.sometimes(&order.into_inner().unwrap());
        })
    });
    assert_eq!(report.labels().len(), 6, "{:?}", report.labels());
}

#[test]
fn each_thread_has_its_own_thread_locals_and_drops_them() {
    thread_local!(static OWN: Cell<Option<Arc<()>>> = const { Cell::new(None) });
    let seal = Seal::new().node_static("OWN");
    seal.assert(&Sweep::new(0..2), |sim| {
        alone(sim, async |_| {
            let shared = Arc::new(());
            OWN.set(Some(shared.clone()));
            let (copy, named) = (shared.clone(), thread::Builder::new().name("own".into()));
            let other = named.spawn(|| {
                assert!(OWN.replace(Some(copy)).is_none());
                assert_eq!(thread::available_parallelism().unwrap().get(), 2);
                thread::current()
            });
            let other = other.unwrap().join().unwrap();
            assert_eq!(other.name(), Some("own"));
            assert_ne!(other.id(), thread::current().id());
            assert_eq!(Arc::strong_count(&shared), 2);
        })
    });
}

#[test]
fn a_second_runtime_of_either_kind_runs_with_timers_and_calls() {
    for build in [Builder::new_current_thread, Builder::new_multi_thread] {
        sweep(0..5, |sim| {
            sim.node("native", async |node| node.serve(async |Double(n)| 2 * n));
            alone(sim, async move |node| {
                let main = move || {
                    build().enable_all().build().unwrap().block_on(async {
                        let task = |n| async move {
                            sleep(secs(n)).await;
                            simdrill_tokio::call("native", &Double(n), secs(1)).await
                        };
                        let [one, two] = [1, 2].map(|n| tokio::spawn(task(n)));
                        one.await.unwrap().unwrap() + two.await.unwrap().unwrap()
                    })
                };
                assert_eq!(spawn_blocking(main).await.unwrap(), 6);
                assert!((secs(2)..secs(3)).contains(&node.now()));
            })
        });
    }
}

#[test]
fn a_fault_stops_every_thread_of_its_node() {
    let faults = [
        (Fault::pause("server"), 2 * (3 + 5)),
        (Fault::kill("server"), 2 * (3 + 4)),
        (Fault::crash("server"), 2 * (3 + 4)),
    ];
    for (fault, beats_in_all) in faults {
        sweep(0..3, |sim| {
            let beats = Arc::new(AtomicU32::new(0));
            let counter = beats.clone();
            sim.tokio_node("server", async move |_| {
                let counter = counter.clone();
                let beat = move || {
                    let _never_dropped = OnDrop(|| panic!("a stopped thread went on"));
                    loop {
                        thread::sleep(secs(1));
                        counter.fetch_add(1, Relaxed);
                    }
                };
                thread::spawn(beat.clone());
                beat();
            });
            sim.inject(fault.clone().at(ms(3_500)).lasting(secs(5)));
            sim.run_for(secs(8))?;
            assert_eq!(beats.load(Relaxed), 2 * 3);
            sim.run_for(secs(5))?;
            assert_eq!(beats.load(Relaxed), beats_in_all);
            Ok(())
        });
    }
}

#[test]
fn no_thread_runs_on_after_its_node_has_crashed_itself() {
    sweep(0..5, |sim| {
        let control = sim.control();
        sim.tokio_node("server", async move |_| {
            let (sender, receiver) = mpsc::channel();
            thread::spawn(move || panic!("heard {:?}", receiver.recv()));
            control.crash("server");
            sender.send(()).unwrap();
        });
        sim.run_for(secs(1))
    });
}

#[test]
fn a_destructor_that_joins_a_thread_does_not_hold_up_a_crash() {
    sweep(0..2, |sim| {
        sim.tokio_node("server", async |_| {
            let mut worker = Some(thread::spawn(|| thread::sleep(secs(60))));
            let _pool = OnDrop(|| panic!("joined: {:?}", worker.take().unwrap().join()));
            std::future::pending().await
        });
        sim.inject(Fault::crash("server").at(secs(1)).lasting(secs(1)));
        sim.run_for(secs(3))
    });
}

#[test]
fn a_panic_on_a_thread_that_nobody_joins_fails_the_run() {
    type Start = fn(fn());
    let starts: [Start; 2] = [
        |body| drop(thread::spawn(body)),
        |body| drop(spawn_blocking(body)),
    ];
    for start in starts {
        let words = ["client panicked", "threads.rs", "lost"];
        assert_fails(FailureKind::Panic, &words, |sim| {
            alone(sim, async move |_| start(|| panic!("lost")))
        });
    }
}

#[test]
fn locks_taken_in_two_orders_are_a_deadlock_in_some_seeds() {
    let report = Seal::new().run(&Sweep::new(0..20), |sim| {
        alone(sim, async |_| {
            let locks = [Mutex::new(()), Mutex::new(())];
            let take = |first: usize| {
                let _first = locks[first].lock();
                thread::yield_now();
                drop(locks[1 - first].lock());
            };
            thread::scope(|scope| {
                for first in [0, 1] {
                    let named = thread::Builder::new().name(format!("first-{first}"));
                    named.spawn_scoped(scope, move || take(first)).unwrap();
                }
            });
        })
    });
    let failure = report.finding().expect("some seed fails").failure();
    assert_eq!(failure.kind(), FailureKind::Deadlock);
    let waiters: Vec<_> = failure.message().lines().skip(1).map(str::trim).collect();
    let expected = [
        "the runtime's thread",
        "the thread \"first-0\"",
        "the thread \"first-1\"",
    ]
    .map(|who| format!("{who} waits for a lock, a channel or another thread"));
    assert_eq!(
        (waiters[0], &waiters[1..]),
        (
            "client waits for its threads:",
            &expected.each_ref().map(String::as_str)[..]
        )
    );
}

#[test]
fn a_thread_that_yields_until_a_sleeper_wakes_lets_time_pass() {
    sweep(0..2, |sim| {
        alone(sim, async |node| {
            let sleeper = thread::spawn(|| thread::sleep(ms(50)));
            while !sleeper.is_finished() {
                thread::yield_now();
            }
            assert!((ms(50)..=ms(51)).contains(&node.now()));
        })
    });
}

#[test]
fn a_lock_and_a_channel_may_join_two_nodes() {
    sweep(0..3, |sim| {
        let (sender, receiver) = mpsc::channel();
        let lock = Arc::new(Mutex::new(()));
        let copy = lock.clone();
        sim.tokio_client("holder", async move |_| {
            let _held = copy.lock();
            sender.send(()).unwrap();
            thread::sleep(secs(1));
        });
        alone(sim, async move |node| {
            receiver.recv().unwrap();
            drop(lock.lock());
            assert_eq!(node.now(), secs(1));
        })
    });
}

#[test]
fn a_native_task_of_a_tokio_node_may_start_a_thread_but_not_block() {
    assert_fails(FailureKind::Misuse, &["client slept or blocked"], |sim| {
        alone(sim, async |node| {
            let task = node.spawn(async {
                assert_eq!(spawn_blocking(|| 7).await.unwrap(), 7);
                thread::sleep(ms(1));
            });
            task.await;
        })
    });
}

#[test]
fn threads_or_workers_that_never_wait_let_time_pass_in_steps() {
    let busy_loops: [fn(Instant); 2] = [
        |end| {
            let (sender, receiver) = mpsc::sync_channel(0);
            thread::spawn(move || receiver.iter().count());
            while Instant::now() < end {
                sender.send(()).unwrap();
            }
        },
        |end| {
            let task = async move {
                while Instant::now() < end {
                    tokio::task::yield_now().await;
                }
            };
            let runtime = Builder::new_multi_thread().build().unwrap();
            runtime.block_on(runtime.spawn(task)).unwrap();
        },
    ];
    for busy_loop in busy_loops {
        sweep(8..9, |sim| {
            alone(sim, async move |_| {
                let end = Instant::now() + ms(1);
                spawn_blocking(move || busy_loop(end)).await.unwrap();
            })
        });
    }
}

#[test]
fn threads_that_have_ended_leave_no_mappings_behind() {
    let mappings = || {
        std::fs::read_to_string("/proc/self/maps")
            .unwrap()
            .lines()
            .count()
    };
    sweep(8..9, |sim| {
        let before = mappings();
        alone(sim, async |_| {
            (0..100).for_each(|_| thread::spawn(|| ()).join().unwrap())
        })?;
        assert!(mappings() < before + 20);
        Ok(())
    });
}

#[test]
fn a_threads_logs_reach_the_timeline_and_change_nothing() {
    let report = Seal::new().run(&Sweep::new(0..1), |sim| {
        alone(sim, async |_| {
            let speak = || {
                tracing::info!("drew {}", rand::random::<u8>());
                rand::random::<u64>()
            };
            let draws = [(); 2].map(|()| thread::spawn(speak));
            panic!("{:?}", draws.map(|thread| thread.join().unwrap()));
        })
    });
    // The sweep's own run was not recorded, and the one in the report was.
    let failure = report.finding().unwrap().failure();
    assert_eq!(failure.message(), report.causes()[0].message());
    assert_eq!(
        failure.to_string().matches("INFO drew").count(),
        2,
        "{failure}"
    );
}

#[test]
fn a_stack_that_overflows_ends_the_run_at_once_on_any_thread() {
    fn descend() {
        if std::hint::black_box([0_u8; 4_096])[0] == 0 {
            descend();
            // So that the call is not turned into a jump.
            std::hint::black_box(());
        }
    }
    let starts: [fn(); 2] = [descend, || drop(thread::spawn(descend))];
    for start in starts {
        assert_fails(FailureKind::Aborted, &["overflowed"], |sim| {
            alone(sim, async move |_| start())
        });
    }
}
