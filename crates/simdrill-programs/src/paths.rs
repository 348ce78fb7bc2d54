//! The paths that mean something in every node.

/// Where a program finds its disk, and starts. It is also its `HOME`, and what `{dir}` stands for.
pub const DISK: &str = "/node";

/// The file that `$SIMDRILL_HISTORY` names. What programs write to it is [`Cluster::history`](crate::Cluster::history).
pub const HISTORY: &str = "/dev/simdrill-history";
