//! A tokio runtime as a node: time, tasks, faults, and calls to and from native nodes.

use std::cell::{Cell, RefCell};
use std::future::pending;
use std::rc::Rc;
use std::time::Duration;

use simdrill::{FailureKind, Fault, Sim, Sweep, ms, secs};
use simdrill_tokio::{Seal, TokioNodes, sweep};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, interval, sleep, timeout};

use crate::fixture::{Double, Note, OnDrop, alone, assert_fails};

fn tasks_timers_and_channels(sim: &mut Sim) -> Result<simdrill::Report, simdrill::Failure> {
    alone(sim, async |node| {
        let (start, (sender, mut receiver)) = (Instant::now(), mpsc::channel(1));
        for length in [300, 7, 64] {
            let sender = sender.clone();
            tokio::spawn(async move {
                sleep(ms(length)).await;
                tokio::task::yield_now().await;
                sender.send(length).await.unwrap();
            });
        }
        for length in [7, 64, 300] {
            assert_eq!(receiver.recv().await, Some(length));
            assert_eq!((node.now(), start.elapsed()), (ms(length), ms(length)));
        }
        assert!(timeout(ms(200), receiver.recv()).await.is_err());
        let mut ticks = interval(ms(50));
        for tick in 0..3 {
            ticks.tick().await;
            assert_eq!(node.now(), ms(500 + 50 * tick));
        }
        // Between two of tokio's ticks, its clock still agrees, and a sleep ends on a tick.
        node.sleep(Duration::from_micros(300)).await;
        assert_eq!(start.elapsed(), node.now());
        sleep(ms(5)).await;
        assert_eq!(node.now(), ms(606));
    })
}

#[test]
fn tasks_timers_and_channels_run_on_the_nodes_clock() {
    sweep(0..3, tasks_timers_and_channels);
}

#[test]
fn they_run_alike_with_the_seal_off() {
    Seal::off().assert(&Sweep::new(0..3), tasks_timers_and_channels);
}

#[test]
#[cfg(sealed)]
fn a_year_of_sleep_takes_a_few_events() {
    const YEAR: Duration = secs(365 * 86_400);
    sweep(0..1, |sim| {
        sim.set_time_limit(2 * YEAR);
        let report = alone(sim, async |_| sleep(YEAR).await)?;
        assert_eq!(report.now(), YEAR);
        assert!(report.events() < 40, "{} events", report.events());
        Ok(())
    });
}

#[test]
fn tokio_and_native_nodes_call_each_other() {
    sweep(0..5, |sim| {
        sim.node("native", async |node| node.serve(async |Double(n)| 2 * n));
        sim.tokio_node("tokio", async |_| {
            simdrill_tokio::serve(async |Double(n)| {
                sleep(secs(1)).await;
                simdrill_tokio::send("caller", &Note);
                2 * simdrill_tokio::call("native", &Double(n), ms(100))
                    .await
                    .unwrap()
            });
        });
        sim.client("caller", async |node| {
            let mut notes = node.inbox::<Note>();
            assert_eq!(node.call("tokio", &Double(5), secs(2)).await, Ok(20));
            assert!(node.now() > secs(1));
            assert_eq!(&*notes.recv().await.0, "tokio");
        });
        alone(sim, async |node| {
            assert_eq!(node.call("native", &Double(4), ms(100)).await, Ok(8));
            let hurried = simdrill_tokio::call("native", &Double(4), ms(1));
            assert!(tokio::spawn(hurried).await.unwrap().is_err());
        })
    });
}

#[test]
fn a_channel_between_nodes_wakes_its_task_at_once() {
    sweep(0..3, |sim| {
        let (sender, receiver) = oneshot::channel();
        sim.client("native", async |node| {
            node.sleep(secs(1)).await;
            sender.send(()).unwrap();
        });
        alone(sim, async |node| {
            tokio::spawn(receiver).await.unwrap().unwrap();
            assert_eq!(node.now(), secs(1));
        })
    });
}

#[test]
fn a_crash_drops_every_task_and_a_restart_boots_afresh() {
    sweep(0..3, |sim| {
        let seen = Rc::new(RefCell::new(Vec::new()));
        let (log, control) = (seen.clone(), sim.control());
        sim.tokio_node("server", async move |_| {
            let (log, control) = (log.clone(), control.clone());
            tokio::task::spawn_local(async move {
                let note = |what| log.borrow_mut().push((what, control.now()));
                let _farewell = OnDrop(|| {
                    note("dropped");
                    simdrill_tokio::send("server", &Note);
                });
                loop {
                    sleep(secs(2)).await;
                    note("woke");
                }
            });
        });
        sim.inject(Fault::crash("server").at(secs(3)).lasting(secs(2)));
        sim.run_for(secs(8))?;
        let expected = [("woke", secs(2)), ("dropped", secs(3)), ("woke", secs(7))];
        assert_eq!(*seen.borrow(), expected);
        assert_eq!(sim.network().counters().sent(), 0);
        Ok(())
    });
}

#[test]
fn pauses_and_drift_apply_to_tokios_timers() {
    for (fault, end) in [
        (
            Fault::pause("server").at(ms(500)).lasting(secs(3)),
            ms(3_500),
        ),
        (Fault::clock_drift("server", 0.25), ms(800)),
    ] {
        sweep(0..2, |sim| {
            let woke = Rc::new(Cell::new(None));
            let (time, control) = (woke.clone(), sim.control());
            sim.tokio_node("server", async move |_| {
                sleep(secs(1)).await;
                time.set(Some(control.now()));
            });
            sim.inject(fault.clone());
            sim.run_for(secs(4))?;
            assert_eq!(woke.get(), Some(end));
            Ok(())
        });
    }
}

#[test]
fn the_disk_keeps_what_a_tokio_node_synced_before_its_crash() {
    sweep(0..3, |sim| {
        let found = Rc::new(RefCell::new(Vec::new()));
        let log = found.clone();
        sim.tokio_node("server", async move |node| {
            let disk = node.disk();
            let before = disk.read("log").await.unwrap_or_default();
            log.borrow_mut().push(before);
            disk.append("log", b"x").await.unwrap();
            disk.sync("log").await.unwrap();
        });
        sim.inject(Fault::crash("server").at(ms(200)).lasting(ms(100)));
        sim.run_for(ms(500))?;
        assert_eq!(*found.borrow(), [&b""[..], b"x"]);
        Ok(())
    });
}

#[test]
#[cfg(sealed)]
fn waiting_for_a_shutdown_signal_is_allowed_and_never_ends() {
    sweep(0..1, |sim| {
        alone(sim, async |_| {
            assert!(timeout(secs(60), tokio::signal::ctrl_c()).await.is_err())
        })
    });
}

#[test]
fn a_panic_in_a_task_that_nobody_joins_fails_the_run() {
    assert_fails(
        FailureKind::Panic,
        &["client panicked", "nodes.rs", "lost"],
        |sim| {
            alone(sim, async |_| {
                tokio::spawn(async { panic!("lost") });
                sleep(ms(1)).await;
            })
        },
    );
}

#[test]
#[cfg(sealed)]
fn a_panic_that_the_hook_never_hears_fails_the_run() {
    let quiet_panics: [fn(); 2] = [
        || {
            std::panic::set_hook(Box::new(|_| {}));
            panic!("unheard")
        },
        || std::panic::resume_unwind(Box::new(())),
    ];
    for quiet_panic in quiet_panics {
        assert_fails(FailureKind::Panic, &["own panic hook"], |sim| {
            alone(sim, async move |_| {
                tokio::spawn(async move { quiet_panic() });
                sleep(ms(1)).await;
            })
        });
    }
}

#[test]
fn a_panic_in_the_clients_last_instant_fails_the_run() {
    assert_fails(FailureKind::Panic, &["late"], |sim| {
        alone(sim, async |_| drop(tokio::spawn(async { panic!("late") })))
    });
}

#[test]
fn a_panic_in_a_destructor_fails_the_run_at_a_crash_and_at_the_end() {
    for crashes in [true, false] {
        assert_fails(FailureKind::Panic, &["in drop"], |sim| {
            sim.tokio_node("server", async |_| {
                let _bomb = OnDrop(|| panic!("in drop"));
                pending().await
            });
            if crashes {
                sim.inject(Fault::crash("server").at(ms(1)));
            }
            alone(sim, async |_| sleep(ms(2)).await)
        });
    }
}

#[test]
fn spawn_blocking_with_the_seal_off_fails_the_run_and_names_the_alternative() {
    let report = Seal::off().run(&Sweep::new(0..1), |sim| {
        alone(sim, async |_| drop(tokio::task::spawn_blocking(|| ())))
    });
    let failure = report.finding().unwrap().failure();
    assert_eq!(failure.kind(), FailureKind::Misuse);
    assert!(failure.message().contains("call the function directly"));
}

#[test]
#[cfg(sealed)]
fn a_task_that_waits_for_nothing_is_a_deadlock() {
    let report = Seal::new().run(&Sweep::new(0..1), |sim| {
        alone(sim, async |_| {
            timeout(secs(7_200), sleep(ms(1))).await.unwrap();
            pending().await
        })
    });
    let failure = report.finding().unwrap().failure();
    assert_eq!(failure.kind(), FailureKind::Deadlock);
    let waiters: Vec<_> = failure.message().lines().skip(1).collect();
    assert_eq!(
        waiters,
        ["  client waits for something in its runtime, such as a socket, a channel or a lock"]
    );
}

#[test]
#[cfg(sealed)]
fn a_loop_that_only_yields_is_a_livelock() {
    assert_fails(
        FailureKind::Livelock,
        &["client never lets time advance"],
        |sim| {
            alone(sim, async |_| {
                loop {
                    tokio::task::yield_now().await;
                }
            })
        },
    );
}

#[test]
#[cfg(sealed)]
fn moving_tokios_clock_by_hand_is_misuse() {
    assert_fails(FailureKind::Misuse, &["`advance`", "`sleep`"], |sim| {
        alone(sim, async |_| {
            tokio::time::pause();
            sleep(secs(1)).await;
        })
    });
}

#[test]
#[should_panic(expected = "need `simdrill_tokio::sweep`")]
fn a_tokio_node_outside_a_seal_is_refused() {
    Sim::new(0).tokio_client("client", async |_| {});
}
