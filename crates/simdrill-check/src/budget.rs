//! How much work a check may do.

/// Limits on a check. They are counted, never timed, so a verdict repeats.
///
/// Explaining a violation may take the same again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    pub(crate) steps: u64,
    pub(crate) memory_bytes: u64,
}

impl Budget {
    /// The limit on steps.
    pub fn steps(self) -> u64 {
        self.steps
    }

    /// The limit on memory.
    pub fn memory_bytes(self) -> u64 {
        self.memory_bytes
    }

    /// Sets the steps for all keys together. A step is about one question to the model.
    #[must_use]
    pub fn with_steps(self, steps: u64) -> Self {
        Self { steps, ..self }
    }

    /// Sets the size of the search's tables, which is estimated from their contents.
    #[must_use]
    pub fn with_memory_bytes(self, memory_bytes: u64) -> Self {
        Self {
            memory_bytes,
            ..self
        }
    }
}

impl Default for Budget {
    /// A billion steps and 1 GiB.
    fn default() -> Self {
        Self {
            steps: 1_000_000_000,
            memory_bytes: 1 << 30,
        }
    }
}
