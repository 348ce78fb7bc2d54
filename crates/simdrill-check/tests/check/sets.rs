//! The set model: acknowledged adds against the final read.

use simdrill_check::{Inconclusive, Recorder, Reply, SetInput, Verdict, check_set};

#[derive(Default)]
struct Set(Recorder<SetInput<u32>, Reply<Vec<u32>>>);

impl Set {
    fn add(&self, values: impl IntoIterator<Item = u32>) -> &Self {
        for value in values {
            self.0.invoke("ann", SetInput::Add(value)).ok(Reply::Done);
        }
        self
    }

    fn read(&self, members: impl IntoIterator<Item = u32>) -> Verdict {
        let members = members.into_iter().collect();
        self.0
            .invoke("bob", SetInput::Read)
            .ok(Reply::Value(members));
        self.verdict()
    }

    fn verdict(&self) -> Verdict {
        check_set(&self.0.history())
    }
}

fn headline(verdict: Verdict) -> String {
    verdict.to_string().lines().next().unwrap().to_owned()
}

#[test]
fn lost_and_never_added_values_are_named_once_each() {
    assert_eq!(
        headline(Set::default().add([3, 1, 2, 3]).read([1, 9, 9])),
        "not linearizable: the final read lacks 2 acknowledged values: 3, 2; it has 1 never-added value: 9"
    );
}

#[test]
fn an_unknown_add_may_be_there_or_not_but_a_failed_one_may_not() {
    let set = Set::default();
    drop(set.0.invoke("ann", SetInput::Add(2)));
    set.0.invoke("ann", SetInput::Add(3)).fail();
    assert_eq!(set.add([1]).read([1]), Verdict::Linearizable);
    assert_eq!(set.read([2, 1]), Verdict::Linearizable);
    assert!(headline(set.read([1, 3])).ends_with("never-added value: 3"));
}

#[test]
fn an_add_that_began_after_the_final_read_cannot_be_in_it() {
    let set = Set::default();
    let _ = set.add([1]).read([1, 2]);
    drop(set.0.invoke("ann", SetInput::Add(2)));
    assert!(headline(set.verdict()).ends_with("never-added value: 2"));
}

#[test]
fn without_an_acknowledged_add_and_a_read_after_it_there_is_no_verdict() {
    let set = Set::default();
    assert_eq!(set.read([]), Verdict::Unknown(Inconclusive::NothingAdded));
    let overlapping = set.0.invoke("bob", SetInput::Read);
    set.add([1]);
    overlapping.ok(Reply::Value(vec![1]));
    drop(set.0.invoke("bob", SetInput::Read));
    assert_eq!(set.verdict(), Verdict::Unknown(Inconclusive::NoFinalRead));
}

#[test]
fn a_long_list_of_lost_values_is_cut_in_the_text_but_whole_in_the_data() {
    let Verdict::NotLinearizable(violation) = Set::default().add(0..20_000).read(0..10_000) else {
        panic!("half of the values are lost");
    };
    assert!(violation.to_string().contains("10099 and 9,900 more"));
    assert_eq!(violation.set.unwrap().lost.len(), 10_000);
}
