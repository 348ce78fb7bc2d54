//! EDN, with what Clojure's printer adds to it: regular expressions, `##Inf`, ratios and radixes.
//!
//! No published parser reads all of those. Invariant: recursion is bounded by [`DEPTH_MAX`].

use std::collections::{BTreeMap, BTreeSet};

use super::error::{CUT_SHORT, Malformed};
use super::event::Fields;
use super::value::Value;
use crate::violation::shown;

/// Brackets, tags and discards all count.
const DEPTH_MAX: usize = 64;

/// The first record in `text`, unless it is discarded with `#_`, and what follows it.
pub(super) fn record(text: &str) -> Result<(Option<Fields>, &str), Malformed> {
    let discarded = text.strip_prefix("#_");
    let mut parser = Parser(discarded.unwrap_or(text));
    let form = parser.value(0).map_err(|cause| Malformed {
        cause,
        lines_below: text[..text.len() - parser.0.len()].matches('\n').count(),
    })?;
    let entries = match form {
        _ if discarded.is_some() => return Ok((None, parser.0)),
        // Jepsen may print an operation as a tagged record, `#jepsen.history.Op{...}`.
        Value::Tagged(_, inner) => *inner,
        form => form,
    };
    let Value::Map(entries) = entries else {
        return Err(format!("expected a map, found {entries}").into());
    };
    let mut fields = Fields::default();
    for (name, value) in entries {
        if let Value::Keyword(name) = name {
            fields.set(&name, || Ok(value))?;
        }
    }
    Ok((Some(fields), parser.0))
}

/// The first value in `text`, and what follows it.
pub(super) fn value(text: &str) -> Result<(Value, &str), String> {
    let mut parser = Parser(text);
    Ok((parser.value(0)?, parser.0))
}

/// The one value in `text`.
pub(super) fn whole_value(text: &str) -> Result<Value, String> {
    match value(text)? {
        (Value::Other(word), _)
            if word.starts_with(char::is_alphabetic) && word.parse::<bool>().is_err() =>
        {
            Err("text needs double quotes".to_owned())
        }
        (value, rest) if rest.trim().is_empty() => Ok(value),
        _ => Err("expected one value".to_owned()),
    }
}

/// `text` after any white space, commas, comments and byte-order marks.
pub(super) fn skip_filler(mut text: &str) -> &str {
    loop {
        text = text.trim_start_matches(is_blank);
        if !text.starts_with(';') {
            return text;
        }
        text = text.trim_start_matches(|letter| letter != '\n');
    }
}

/// The text that is still to be read.
struct Parser<'a>(&'a str);

impl<'a> Parser<'a> {
    fn value(&mut self, depth: usize) -> Result<Value, String> {
        if depth >= DEPTH_MAX {
            return Err(format!(
                "brackets, tags or discards are nested more than {DEPTH_MAX} deep"
            ));
        }
        self.skip(depth)?;
        let start = self.0;
        Ok(match self.next()? {
            '[' => Value::List(self.items("]", depth)?),
            '(' => Value::List(self.items(")", depth)?),
            '{' => self.map(depth)?,
            '"' => Value::Text(self.string()?),
            '\\' => self.character()?,
            '#' if self.eat("{") => Value::Set(BTreeSet::from_iter(self.items("}", depth)?)),
            '#' if self.eat("\"") => Value::Other(format!("#\"{}\"", self.raw_string()?)),
            '#' if self.0.starts_with(['#', '\'']) => Value::Other(self.token_from(start).into()),
            '#' => match &self.token_from(start)[1..] {
                "" if self.0.is_empty() => return Err(cut_short()),
                "" => return Err(invalid("a tag has no name")),
                tag => Value::Tagged(tag.into(), self.value(depth + 1)?.into()),
            },
            bracket @ (']' | ')' | '}') => {
                return Err(invalid(&format!("`{bracket}` does not close what is open")));
            }
            '“' | '”' | '„' => {
                return Err(invalid("text needs straight quotes, not curly ones"));
            }
            _ => atom(self.token_from(start))?,
        })
    }

    /// Skips filler and discarded values.
    fn skip(&mut self, depth: usize) -> Result<(), String> {
        loop {
            self.0 = skip_filler(self.0);
            if !self.eat("#_") {
                return Ok(());
            }
            self.value(depth + 1)?;
        }
    }

    fn items(&mut self, closing: &str, depth: usize) -> Result<Vec<Value>, String> {
        let mut items = Vec::new();
        loop {
            self.skip(depth)?;
            if self.eat(closing) {
                return Ok(items);
            }
            items.push(self.value(depth + 1)?);
        }
    }

    fn map(&mut self, depth: usize) -> Result<Value, String> {
        let (mut items, mut map) = (self.items("}", depth)?.into_iter(), BTreeMap::new());
        while let Some(key) = items.next() {
            let value = items
                .next()
                .ok_or_else(|| invalid("a key in a map has no value"))?;
            if map.insert(key, value).is_some() {
                return Err(invalid("a map has the same key twice"));
            }
        }
        Ok(Value::Map(map))
    }

    /// The text up to the next quote that is not escaped, which is passed.
    fn raw_string(&mut self) -> Result<&'a str, String> {
        let start = self.0;
        loop {
            match self.next()? {
                '"' => return Ok(&start[..start.len() - self.0.len() - 1]),
                '\\' => drop(self.next()?),
                _ => {}
            }
        }
    }

    /// The escapes are JSON's, but a string may also hold line breaks and tabs as they are.
    fn string(&mut self) -> Result<String, String> {
        let raw = self.raw_string()?;
        if !raw.contains('\\') {
            return Ok(raw.to_owned());
        }
        let mut json = String::from('"');
        for letter in raw.chars() {
            match letter {
                ..' ' => json += &format!("\\u{:04x}", letter as u32),
                _ => json.push(letter),
            }
        }
        serde_json::from_str(&(json + "\"")).map_err(|_| invalid("a string has a malformed escape"))
    }

    fn character(&mut self) -> Result<Value, String> {
        let start = self.0;
        self.next()?;
        let name = self.token_from(start);
        let code = (name.strip_prefix('u')).and_then(|hex| u32::from_str_radix(hex, 16).ok());
        Ok(Value::Other(match code.and_then(char::from_u32) {
            Some(letter) => format!("\\{letter}"),
            None => format!("\\{name}"),
        }))
    }

    /// Reads on to the end of the token that began at `start`.
    fn token_from(&mut self, start: &'a str) -> &'a str {
        self.0 = (self.0)
            .trim_start_matches(|letter| !is_blank(letter) && !"[](){};\"".contains(letter));
        &start[..start.len() - self.0.len()]
    }

    fn next(&mut self) -> Result<char, String> {
        let letter = self.0.chars().next().ok_or_else(cut_short)?;
        self.0 = &self.0[letter.len_utf8()..];
        Ok(letter)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let rest = self.0.strip_prefix(prefix);
        rest.inspect(|rest| self.0 = rest).is_some()
    }
}

fn atom(token: &str) -> Result<Value, String> {
    let unsigned = token.strip_prefix(['+', '-']).unwrap_or(token);
    match token.strip_prefix(':') {
        Some("") => Err(invalid("a keyword has no name")),
        Some(name) => Ok(Value::Keyword(name.to_owned())),
        None if token == "nil" => Ok(Value::Nil),
        None if unsigned.starts_with(|first: char| first.is_ascii_digit()) => {
            let sign = if token.starts_with('-') { "-" } else { "" };
            number(sign, unsigned)
                .ok_or_else(|| invalid(&format!("the number `{}` is malformed", shown(token))))
        }
        None => Ok(Value::Other(token.to_owned())),
    }
}

/// Equal numbers of one kind give one value. As in Clojure, `4N` is `4`, but `4.0` and `4M` are not.
fn number(sign: &str, text: &str) -> Option<Value> {
    let is_whole = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let whole = text.strip_suffix('N').unwrap_or(text);
    let digits = if is_whole(whole) {
        whole.to_owned()
    } else if let Some(hex) = whole.strip_prefix("0x") {
        u128::from_str_radix(hex, 16).ok()?.to_string()
    } else if let Some((radix, digits)) = text.split_once('r') {
        let radix = radix
            .parse()
            .ok()
            .filter(|radix| (2..=36).contains(radix))?;
        u128::from_str_radix(digits, radix).ok()?.to_string()
    } else if let Some((above, below)) = text.split_once('/') {
        return (is_whole(above) && is_whole(below)).then(|| Value::Other(format!("{sign}{text}")));
    } else if let Some(decimal) = text.strip_suffix('M') {
        decimal.parse::<f64>().ok()?;
        let has_plain_fraction = decimal.contains('.') && !decimal.contains(['e', 'E']);
        let decimal = match has_plain_fraction {
            true => decimal.trim_end_matches('0').trim_end_matches('.'),
            false => decimal,
        };
        return Some(Value::Other(format!("{sign}{decimal}M")));
    } else {
        return Some(Value::Other(format!(
            "{sign}{:?}",
            text.parse::<f64>().ok()?
        )));
    };
    let integer = format!("{sign}{digits}");
    Some(
        integer
            .parse()
            .map_or(Value::Other(integer), Value::Integer),
    )
}

/// `cat` leaves a byte-order mark where each file began.
fn is_blank(letter: char) -> bool {
    letter.is_whitespace() || matches!(letter, ',' | '\u{feff}')
}

fn invalid(cause: &str) -> String {
    format!("invalid EDN: {cause}")
}

fn cut_short() -> String {
    format!("{CUT_SHORT}: a value, a quote or a closing bracket is missing")
}
