//! What a test lets shrinking make smaller, beside its faults: counts, durations and inputs.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::build::Sim;
use super::declared::Size;
use crate::kernel::time::nanos;

/// Letting a failure shrink further.
impl Sim {
    /// A count that shrinking may lower, such as of clients or operations.
    ///
    /// It is the end of `range`, except in a shrunk run and its replay. The test must be a fair one
    /// for every value in the range. Panics if the range is empty.
    ///
    /// ```
    /// let report = simdrill::Sweep::new(0..1).run(|sim| {
    ///     for number in 1..=sim.size("clients", 1..=50) {
    ///         sim.client(&format!("client-{number}"), async move |_| assert!(number < 3));
    ///     }
    ///     sim.run()
    /// });
    /// assert_eq!(report.finding().unwrap().reductions(), ["clients: 3, from 50"]);
    /// ```
    #[track_caller]
    pub fn size(&self, name: &str, range: RangeInclusive<u64>) -> u64 {
        self.declare(name, range, false)
    }

    /// Like [`size`](Self::size), for how long the work goes on. It shrinks as faults move earlier.
    #[track_caller]
    pub fn duration(&self, name: &str, range: RangeInclusive<Duration>) -> Duration {
        let (min, max) = range.into_inner();
        match self.declare(name, nanos(min)..=nanos(max), true) {
            whole if whole == nanos(max) => max,
            shrunk => Duration::from_nanos(shrunk),
        }
    }

    /// A value of a proptest strategy, drawn from the seed. It shrinks along with the faults.
    ///
    /// Panics if the run has an input of that name already, or the strategy rejects all its values.
    ///
    /// ```
    /// use proptest::collection::vec;
    ///
    /// let report = simdrill::Sweep::new(0..10).run(|sim| {
    ///     let deposits = sim.input("deposits", vec(0..100u32, 0..20));
    ///     sim.client("a", async move |_| assert!(deposits.iter().all(|&sum| sum < 50)));
    ///     sim.run()
    /// });
    /// assert_eq!(report.finding().unwrap().reductions(), ["deposits: [50]"]);
    /// ```
    #[cfg(feature = "proptest")]
    #[track_caller]
    pub fn input<S: proptest::strategy::Strategy>(&self, name: &str, strategy: S) -> S::Value {
        use proptest::strategy::ValueTree;
        use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

        use super::declared::Input;
        use crate::fault::script::Step;
        use crate::kernel::random::Rng;

        let is_new = (self.declared.borrow().inputs.iter()).all(|input| input.name != name);
        assert!(is_new, "two inputs are named {name:?}");
        let rng = Rng::keyed(self.seed(), "input", 0, 0).fork(name);
        let key = [(); 4].map(|()| rng.next_u64().to_le_bytes()).concat();
        let rng = TestRng::from_seed(RngAlgorithm::ChaCha, &key);
        let mut tree =
            match strategy.new_tree(&mut TestRunner::new_with_rng(Config::default(), rng)) {
                Ok(tree) => tree,
                Err(why) => panic!("the input {name:?} has no value: {why}"),
            };
        // A tree cannot cross to another process or into a file, but the way through it can.
        let mut steps = self.variation.inputs.get(name).into_iter().flatten();
        let is_exhausted = !steps.all(|step| match step {
            Step::Simplify => tree.simplify(),
            Step::Complicate => tree.complicate(),
        });
        let value = tree.current();
        let text = self.must_record.then(|| format!("{value:?}"));
        self.declared.borrow_mut().inputs.push(Input {
            name: name.to_owned(),
            text: text.unwrap_or_default(),
            is_exhausted,
        });
        value
    }

    #[track_caller]
    fn declare(&self, name: &str, range: RangeInclusive<u64>, is_time: bool) -> u64 {
        assert!(!range.is_empty(), "the range of {name:?} is empty");
        let (min, max) = range.into_inner();
        let value = (self.variation.sizes.get(name)).map_or(max, |&value| value.clamp(min, max));
        let sizes = &mut self.declared.borrow_mut().sizes;
        if sizes.iter().all(|size| size.name != name) {
            sizes.push(Size {
                name: name.to_owned(),
                min,
                max,
                value,
                is_time,
            });
        }
        value
    }
}
