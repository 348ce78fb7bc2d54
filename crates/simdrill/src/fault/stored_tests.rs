//! Replay files and a search's files hold faults as postcard bytes, which name no field or variant.
//! If one of those moved, a stored fault would be read as another, with no error.

use std::num::NonZeroU64;

use super::script::{Effect, Hit, Step, Variation};
use super::spec::{Action, Harm, Kind, Moment, Selector, Spec, Wait};
use super::target::Target;
use crate::kernel::hash::of_bytes;
use crate::kernel::random::Rate;
use crate::kernel::request::Class;
use crate::kernel::time::Span;

const RATE: Rate = Rate::percent(10);
const SPAN: Span = Span { min: 1, max: 2 };

/// Never renew these hashes. A new variant goes at the end of its type, and gets a hash of its own.
#[test]
fn every_released_form_of_a_fault_keeps_its_bytes() {
    let hashes = [
        hash(&specs()),
        hash(&waits()),
        hash(&hits()),
        hash(&variation()),
    ];
    let released = [
        0x2a90_ae13_16db_4d06,
        0x93b8_5f19_6974_b383,
        0x49c2_8ee5_6b52_19a3,
        0xd2e6_cd97_40b3_ffba,
    ];
    assert_eq!(hashes, released);
}

fn hash(value: &impl serde::Serialize) -> u64 {
    of_bytes(&postcard::to_allocvec(value).unwrap())
}

fn specs() -> Vec<Spec> {
    let (a, b) = (|| Target::Name("a".into()), || Target::Glob("b*".into()));
    let others = vec![
        Target::Random,
        Target::Role("leader".into()),
        Target::RarestRole,
        Target::Busiest,
    ];
    let links = [
        Kind::Disconnect(a(), b()),
        Kind::Cut(a(), b()),
        Kind::Partition(vec![vec![a()], others]),
        Kind::Reset(a(), b()),
    ];
    let selector = Selector {
        from: Some(a()),
        to: Some(b()),
        method: Some("Put".into()),
        class: Some(Class::OneWay),
        once: true,
    };
    let actions = [
        Action::Lose(RATE),
        Action::Duplicate(RATE, SPAN),
        Action::Delay(SPAN),
        Action::Reorder(RATE, SPAN),
        Action::Hold,
        Action::Throttle(NonZeroU64::MIN),
    ];
    let harms = [
        Harm::Isolate,
        Harm::Crash,
        Harm::Pause,
        Harm::Offset(-3),
        Harm::Drift(4),
        Harm::SlowDisk(SPAN),
        Harm::DiskErrors(RATE),
        Harm::FullDisk,
        Harm::CorruptDisk,
        Harm::Kill,
        Harm::LostWrites(RATE),
        Harm::MisdirectedWrites(RATE),
        Harm::Stop(5),
    ];
    let kinds = (links.into_iter())
        .chain(actions.map(|action| Kind::Messages(action, selector.clone())))
        .chain(harms.map(|harm| Kind::Node(a(), harm)));
    let spec = |kind| Spec {
        kind,
        at: Some(6),
        length: Some(7),
        after: Some(Wait::Sync),
        ends_by: Some(8),
        down_max: Some(9),
    };
    kinds.map(spec).collect()
}

fn waits() -> Vec<Wait> {
    let moments = [
        Moment::Send,
        Moment::Sync,
        Moment::RoleChange,
        Moment::MidSync,
        Moment::Sign(1),
    ];
    let sign = Wait::Sign {
        hash: 2,
        words: "votes".into(),
    };
    let mut waits = vec![Wait::Send, Wait::Sync, Wait::RoleChange, sign];
    waits.extend(moments.map(|moment| Wait::For {
        moment,
        patience: 3,
    }));
    waits
}

fn hits() -> [Hit; 4] {
    let message = |class, effect| Hit::Message {
        from: "a".into(),
        to: "b".into(),
        number: 5,
        class,
        effect,
    };
    [
        message(Class::Request, Effect::Lose),
        message(Class::Reply, Effect::Duplicate(6)),
        message(Class::OneWay, Effect::Reorder(7)),
        Hit::Buggify {
            node: "a".into(),
            label: "slow".into(),
            number: 8,
        },
    ]
}

fn variation() -> Variation {
    Variation {
        timing: Some(1),
        sizes: [("clients".into(), 2)].into(),
        inputs: [("keys".into(), vec![Step::Simplify, Step::Complicate])].into(),
    }
}
