//! What is agreed, and what is not, while servers are out of reach.

use futures_util::future::join_all;
use simdrill::ms;
use simdrill_check::KvInput;
use simdrill_protocols::raft::Settings;

use crate::fixture::{A_WHILE, TESTER, assert_always, situation};

const OVERWRITTEN: &str = "raft: a follower's entries were overwritten";

#[test]
fn the_others_agree_without_a_failed_follower_and_it_catches_up_later() {
    situation(Settings::new(3), async |tester| {
        tester.append("k", "a").await;
        tester.catch_up(&tester.all()).await;
        let follower = tester.all_but(&[tester.leader().await])[0];
        let before = tester.status(follower).last;

        let cut = tester.cut_off(&[follower]);
        tester.append("k", "b").await;
        tester.append("k", "c").await;
        assert_eq!(tester.status(follower).last, before);

        cut.heal();
        assert_eq!(tester.get("k").await, "abc");
        tester.catch_up(&[follower]).await;
    });
}

#[test]
fn a_majority_makes_progress_and_a_minority_answers_nothing() {
    situation(Settings::new(5), async |tester| {
        tester.put("k", "before").await;
        let old = tester.leader().await;
        let minority = [old, tester.all_but(&[old])[0]];
        tester.catch_up(&minority).await;
        let applied = tester.status(old).applied;

        // The tester starts on the old leader's side. Not even a read is answered there.
        let cut = tester.cut_off(&minority);
        let stranded = tester.cut_off(&[minority[0], minority[1], TESTER]);
        for input in [KvInput::put("k", "minority"), KvInput::get("k")] {
            assert_eq!(tester.attempt(input, A_WHILE).await, None);
        }
        assert!(tester.status(old).last > applied);

        stranded.heal();
        assert_eq!(tester.get("k").await, "before");
        tester.put("k", "majority").await;
        for server in minority {
            assert_eq!(tester.status(server).applied, applied);
        }

        cut.heal();
        assert_eq!(tester.get("k").await, "majority");
    });
}

#[test]
fn an_old_leader_that_rejoins_gives_up_what_it_never_committed() {
    let labels = situation(Settings::new(3), async |tester| {
        tester.append("k", "a").await;
        let old = tester.leader().await;
        let cut = tester.cut_off(&[old]);
        let lost = tester.attempt(KvInput::append("k", "lost"), ms(100)).await;
        assert_eq!(lost, None);
        assert!(tester.status(old).last > tester.status(old).applied);

        let new = tester.leader_of(&tester.all_but(&[old])).await;
        tester.append("k", "b").await;

        // The old leader returns as the new one leaves. Only the third has every committed entry.
        cut.heal();
        let cut = tester.cut_off(&[new]);
        let leader = tester.leader_of(&tester.all_but(&[new])).await;
        assert_ne!(leader, old);
        assert_eq!(tester.get("k").await, "ab");
        cut.heal();
    });
    assert_always(&labels, OVERWRITTEN);
}

#[test]
fn a_leader_backs_up_over_a_hundred_wrong_entries_in_a_few_messages() {
    const ENTRIES: u64 = 100;
    let labels = situation(Settings::new(5).snapshot_every(1_000), async |tester| {
        tester.put("k", "").await;
        let old = tester.leader().await;
        let minority = [old, tester.all_but(&[old])[0]];
        let majority = tester.all_but(&minority);

        let cut = tester.cut_off(&minority);
        let stranded = tester.cut_off(&[minority[0], minority[1], TESTER]);
        while tester.status(old).last < ENTRIES {
            join_all((0..25).map(|_| tester.attempt(KvInput::get("k"), ms(250)))).await;
        }
        stranded.heal();
        for _ in 0..ENTRIES {
            tester.append("k", ".").await;
        }

        // A fresh leader starts from the end of its log, and has all the way to go back.
        let second = tester.leader_of(&majority).await;
        tester.control.crash(second);
        tester.control.restart(second);
        let third = tester.leader_of(&majority).await;
        tester.append("k", ".").await;
        let sent = || tester.control.network().link_counters(third, old).sent();
        let (before, goal) = (sent(), tester.status(third).last);
        cut.heal();
        tester.catch_up(&[old]).await;
        assert!(tester.status(old).applied >= ENTRIES && tester.status(old).last <= goal);
        assert!(sent() - before <= 8, "{} messages", sent() - before);
        assert_eq!(tester.get("k").await.len() as u64, ENTRIES + 1);
    });
    assert_always(&labels, OVERWRITTEN);
}

#[test]
fn commands_sent_together_are_each_applied_once() {
    situation(Settings::new(3).batch_max(2), async |tester| {
        let letters = ["a", "b", "c", "d", "e"];
        join_all(letters.map(|letter| tester.append("k", letter))).await;
        let mut applied: Vec<char> = tester.get("k").await.chars().collect();
        applied.sort_unstable();
        assert_eq!(String::from_iter(applied), "abcde");
    });
}
