//! The strings of a parsed file, each with the keys that lead to it.

use std::ops::Range;

use toml::Spanned;
use toml::de::DeValue;

use super::error::Problem;

/// One string of a file, which may be replaced before the file is read.
pub(crate) struct Text<'a, 'i> {
    /// In lower case, and with nothing for a place in a list.
    pub(crate) keys: &'a [&'a str],
    /// Where it is in the file, with its quotes.
    pub(crate) span: Range<usize>,
    pub(crate) written: &'a str,
    pub(crate) value: &'a mut DeValue<'i>,
}

pub(super) fn visit<'i>(
    value: &mut Spanned<DeValue<'i>>,
    keys: &[&str],
    each: &mut impl FnMut(Text<'_, 'i>) -> Result<(), Problem>,
) -> Result<(), Problem> {
    let span = value.span();
    match value.get_mut() {
        DeValue::Array(items) => items
            .iter_mut()
            .try_for_each(|item| visit(item, keys, each)),
        DeValue::Table(table) => table.iter_mut().try_for_each(|(key, value)| {
            let key = key.get_ref().trim().to_ascii_lowercase();
            visit(value, &[keys, &[&key]].concat(), each)
        }),
        value => {
            let Some(written) = value.as_str().map(str::to_owned) else {
                return Ok(());
            };
            let start = span.start;
            let text = Text {
                keys,
                span,
                written: &written,
                value,
            };
            each(text).map_err(|problem| problem.or_at(start))
        }
    }
}
