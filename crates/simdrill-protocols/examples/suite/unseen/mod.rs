//! The half of the suite that was written apart from chaos and the search.

mod systems;

use simdrill::{Chaos, Profile};

use self::systems::MISTAKES;
use crate::variant::Variant;

pub(crate) fn variants() -> Vec<Variant> {
    let variants = MISTAKES.iter().map(|&(name, mistake)| {
        Variant::new(name, move |sim, is_broken| {
            let faults_end = mistake.install(sim, is_broken);
            sim.chaos(Chaos::new(Profile::Hostile, faults_end));
            sim.run()
        })
    });
    variants.collect()
}
