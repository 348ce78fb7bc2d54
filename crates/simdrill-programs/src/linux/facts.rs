//! The host that every program sees, whatever the machine.

pub(super) const USER_ID: u32 = 1_000;
pub(super) const CPU_COUNT: u64 = 2;
pub(super) const MEMORY_BYTES: u64 = 4 << 30;
/// What any process is said to use.
pub(super) const RESIDENT_BYTES: u64 = 32 << 20;
/// It is older than pidfd and io_uring, so programs that go by the version do not try them.
pub(super) const KERNEL_RELEASE: &str = "4.19.0";
