//! Reads a TOML file into plain serde types, and blames a line for whatever is wrong.
//!
//! Every `#[derive(Deserialize)]` type in a file, such as a workload's settings, gets the same rules:
//!
//! - Struct fields and enum variants are keywords and match in any letter case. Map keys are the
//!   user's names and are left alone.
//! - An unknown key or variant is an error that offers the nearest spelling.
//! - An enum is read from a string or, if its variants have fields, from a table with a `kind`.
//! - A TOML date and time is read as its RFC 3339 text.
//!
//! `#[serde(flatten)]`, `tag` and `untagged` buffer their input and so lose these rules. Wrap a
//! value in [`Located`] to blame it later.
//!
//! ```
//! use simdrill_scenario::{Registry, file::Source};
//!
//! let source = Source::new("a.toml", "[workload]\nkind = 'kv'\ntimeot = '1s'")?;
//! let error = Registry::default().read(source).unwrap_err();
//! assert_eq!(error.line(), Some(3));
//! assert_eq!(error.help(), Some("did you mean `timeout`?"));
//! # Ok::<(), simdrill_scenario::file::FileError>(())
//! ```

mod error;
mod located;
mod reader;
mod retype;
mod source;
mod strings;
#[cfg(test)]
mod tests;
pub mod values;

pub use error::{FileError, Problem};
pub use located::Located;
pub(crate) use located::{Parts, add_keys};
pub(crate) use retype::without_comments;
pub use source::Source;
pub(crate) use strings::Text;
