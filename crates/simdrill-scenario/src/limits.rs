//! Checks that workloads share.

use std::ops::RangeInclusive;
use std::time::Duration;

use crate::file::values::Time;
use crate::file::{Located, Problem};

/// The value of `key` if it is within `limits`, or `default` if it is left out.
pub(crate) fn within(
    key: &str,
    value: Option<Located<u64>>,
    default: u64,
    limits: RangeInclusive<u64>,
) -> Result<u64, Problem> {
    let (min, max) = limits.into_inner();
    match value {
        None => Ok(default),
        Some(value) if *value < min => {
            Err(value.problem(format!("`{key}` must be at least {min}")))
        }
        Some(value) if *value > max => {
            Err(value.problem(format!("`{key}` is {}, over the limit of {max}", *value)))
        }
        Some(value) => Ok(*value),
    }
}

/// The value of `key` if it is above zero, or `default` if it is left out.
pub(crate) fn positive(
    key: &str,
    value: Option<Located<Time>>,
    default: Duration,
) -> Result<Duration, Problem> {
    match value {
        Some(value) if value.0.is_zero() => {
            Err(value.problem(format!("`{key}` must be above zero")))
        }
        _ => Ok(value.map_or(default, |value| value.0)),
    }
}
