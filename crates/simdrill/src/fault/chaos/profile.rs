//! The three strengths of chaos.

/// Which kinds of fault chaos may draw.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Profile {
    /// Partitions, one-way cuts, loss, duplication, delay, reordering and holds.
    Network,
    /// Adds crashes, kills, rolling restarts and pauses.
    Standard,
    /// Adds clock jumps, drift and slow disks.
    Hostile,
}
