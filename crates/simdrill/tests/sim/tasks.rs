//! Spawning, sleeping, and other people's combinators.

use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use simdrill::{Sim, ms, secs};

use crate::fixture::{Echo, Log, OnDrop, echo_server};

fn run(main: impl AsyncFnOnce(simdrill::Node) + 'static) {
    let mut sim = Sim::new(1);
    echo_server(&mut sim, "server");
    sim.client("client", main);
    sim.run().unwrap();
}

#[test]
fn a_spawned_task_runs_beside_its_parent_and_gives_its_output() {
    run(async |node| {
        let sleep = node.sleep(ms(30));
        let task = node.spawn(async {
            sleep.await;
            7
        });
        node.sleep(ms(20)).await;
        assert_eq!((task.await, node.now()), (7, ms(30)));
    });
}

#[test]
fn an_aborted_task_is_dropped_and_a_detached_one_runs_on() {
    run(async |node| {
        let log = Log::new();
        let [aborted, detached] = ["aborted", "detached"].map(|name| {
            let (clock, log, dropped) = (node.clone(), log.clone(), log.clone());
            node.spawn(async move {
                let _guard = OnDrop(move || dropped.push((name, "dropped")));
                clock.sleep(ms(10)).await;
                log.push((name, "finished"));
            })
        });
        node.sleep(ms(1)).await;
        aborted.abort();
        drop(detached);
        node.sleep(ms(20)).await;
        assert_eq!(
            log.all(),
            [
                ("aborted", "dropped"),
                ("detached", "finished"),
                ("detached", "dropped")
            ]
        );
    });
}

#[test]
fn a_timeout_ends_at_the_earlier_of_its_future_and_its_deadline() {
    run(async |node| {
        assert_eq!(
            (node.timeout(ms(10), node.sleep(ms(3))).await, node.now()),
            (Ok(()), ms(3))
        );
        assert!(
            node.timeout(ms(10), node.sleep(Duration::MAX))
                .await
                .is_err()
        );
        assert_eq!(node.now(), ms(13));
    });
}

#[test]
fn a_timeout_drops_its_future_as_it_ends_even_if_it_is_itself_kept() {
    run(async |node| {
        let held = Rc::new(());
        let own = held.clone();
        let mut timeout = pin!(node.timeout(ms(1), async move {
            std::future::pending::<()>().await;
            drop(own);
        }));
        assert!(timeout.as_mut().await.is_err());
        assert_eq!(Rc::strong_count(&held), 1);
    });
}

#[test]
fn an_interval_keeps_its_beat_and_counts_missed_ticks_as_one() {
    run(async |node| {
        let (mut interval, mut ticks) = (node.interval(ms(10)), Vec::new());
        for work in [3, 3, 35, 0, 0] {
            interval.tick().await;
            ticks.push(node.now().as_millis());
            node.sleep(ms(work)).await;
        }
        assert_eq!(ticks, [0, 10, 20, 55, 60]);
    });
}

#[test]
fn combinators_and_channels_with_their_own_wakers_work() {
    run(async |node| {
        let calls: FuturesUnordered<_> = (0..100)
            .map(|value| node.call("server", &Echo(value), secs(1)))
            .collect();
        assert_eq!(
            calls.fold(0, async |sum, reply| sum + reply.unwrap()).await,
            4_950
        );
        let (sender, receiver) = futures_channel::oneshot::channel();
        let sleep = node.sleep_until(secs(2));
        node.spawn(async {
            sleep.await;
            sender.send(5)
        });
        assert_eq!((receiver.await, node.now()), (Ok(5), secs(2)));
    });
}

#[test]
fn a_cancelled_timer_never_moves_the_clock_or_hides_a_live_one() {
    run(async |node| {
        let kept: Vec<_> = (1..=500)
            .map(|step| node.sleep(ms(step)))
            .collect::<Vec<_>>()
            .into_iter()
            .step_by(50)
            .collect();
        for (step, sleep) in (0..).zip(kept) {
            sleep.await;
            assert_eq!(node.now(), ms(1 + 50 * step));
        }
    });
}

#[test]
fn run_for_and_run_until_stop_where_they_say() {
    let (mut sim, ticks) = (Sim::new(1), Log::new());
    let log = ticks.clone();
    sim.node("ticker", async move |node| {
        loop {
            node.sleep(ms(10)).await;
            log.push(());
        }
    });
    sim.run_for(ms(30)).unwrap();
    sim.run_for(ms(5)).unwrap();
    assert_eq!((sim.now(), ticks.all().len()), (ms(35), 3));
    sim.run_until(|| ticks.all().len() == 7).unwrap();
    assert_eq!(sim.now(), ms(70));
}
