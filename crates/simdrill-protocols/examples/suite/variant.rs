//! One entry of the suite.

use simdrill::{Failure, Report, Sim};

type Test = dyn Fn(&mut Sim, bool) -> Result<Report, Failure> + Sync;

/// A system with one mistake, and its twin without.
pub(crate) struct Variant {
    pub(crate) name: &'static str,
    test: Box<Test>,
}

impl Variant {
    /// `test` is told whether to make the mistake.
    pub(crate) fn new(
        name: &'static str,
        test: impl Fn(&mut Sim, bool) -> Result<Report, Failure> + Sync + 'static,
    ) -> Self {
        let test = Box::new(test);
        Self { name, test }
    }

    pub(crate) fn test(
        &self,
        is_broken: bool,
    ) -> impl Fn(&mut Sim) -> Result<Report, Failure> + Sync {
        move |sim| (self.test)(sim, is_broken)
    }
}
