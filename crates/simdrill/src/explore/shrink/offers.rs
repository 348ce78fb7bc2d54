//! The kinds of episode that a test's chaos has, though one seed may lack them.

use std::mem::discriminant;

use crate::fault::chaos::Arena;
use crate::fault::spec::{Kind, Spec};

/// The plans of so many seeds have nearly every kind of the profile, and so many of each are kept.
const PLANS_OFFERED: u64 = 64;
const OFFERS_PER_KIND: usize = 12;

/// Episodes that chaos draws for other seeds, with each kind about as often as another.
pub(super) fn offers(arena: &Arena) -> Vec<Spec> {
    let class = |spec: &Spec| match &spec.kind {
        Kind::Node(_, harm) => (discriminant(&spec.kind), Some(discriminant(harm)), None),
        Kind::Messages(action, _) => (discriminant(&spec.kind), None, Some(discriminant(action))),
        kind => (discriminant(kind), None, None),
    };
    let mut offers = Vec::<Spec>::new();
    for seed in 0..PLANS_OFFERED {
        let before = offers.len();
        for spec in arena.plan(seed) {
            let alike = |specs: &[Spec]| {
                specs
                    .iter()
                    .filter(|own| class(own) == class(&spec))
                    .count()
            };
            if alike(&offers[before..]) == 0 && alike(&offers) < OFFERS_PER_KIND {
                offers.push(spec);
            }
        }
    }
    offers
}
