//! Loops that end on a real machine because its clock moves on.

use std::time::Duration;

use simdrill::{ms, secs};
use simdrill_tokio::sweep;
use tokio::time::{Instant, sleep, sleep_until};

use crate::fixture::alone;

#[test]
fn a_loop_on_a_sleep_of_zero_goes_round_once_a_tick() {
    sweep(0..1, |sim| {
        alone(sim, async |node| {
            let mut late_rounds = 0;
            while node.now() < secs(1) {
                late_rounds += u32::from(node.now() > ms(1));
                sleep(Duration::ZERO).await;
            }
            assert_eq!((late_rounds, node.now().as_millis()), (999, 1_000));
            // Afterwards, sleeps end on a tick again.
            sleep(ms(5)).await;
            assert_eq!(node.now(), ms(1_006));
        })
    });
}

#[test]
fn a_loop_until_a_deadline_has_passed_ends_just_after_it() {
    let tests: [fn(Instant) -> bool; 2] = [
        |deadline| Instant::now() > deadline,
        |deadline| deadline.elapsed().as_millis() > 0,
    ];
    sweep(0..1, |sim| {
        alone(sim, async move |_| {
            for has_passed in tests.repeat(10) {
                let deadline = Instant::now() + ms(10);
                sleep(ms(1)).await;
                while !has_passed(deadline) {
                    sleep_until(deadline).await;
                }
                assert!(deadline.elapsed() < ms(3));
            }
        })
    });
}

#[test]
fn a_burst_of_work_takes_no_time() {
    sweep(0..1, |sim| {
        alone(sim, async |node| {
            for _ in 0..1_000 {
                tokio::task::yield_now().await;
            }
            assert_eq!(node.now(), Duration::ZERO);
        })
    });
}
