//! Guided search: which case to run next, given what the earlier ones showed.

mod corpus;
mod folder;
mod guide;
mod learning;
mod options;
mod ordered;
mod vary;

pub use self::folder::FolderError;
pub(super) use self::folder::Keeper;
pub(super) use self::guide::{Guide, Job};
pub use self::learning::Learning;
pub use self::options::Search;
pub(super) use self::ordered::{Source, run_in_order};
