//! `${NAME}` in the text of a drill file.
//!
//! Invariant: a value is put in once and stays text. No error or `Debug` here shows one.

use std::collections::BTreeMap;
use std::fmt;

/// The values of a file's variables.
#[derive(Clone, Default, PartialEq)]
pub struct Variables(BTreeMap<String, String>);

/// A stretch of a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    /// It stands for itself.
    Text(&'a str),
    /// It stands for the value of the variable with this name.
    Name(&'a str),
}

impl Variables {
    /// Splits `text` at its variables. `$${` stands for a plain `${`.
    pub fn pieces(mut text: &str) -> Result<Vec<Piece<'_>>, String> {
        let mut pieces = Vec::new();
        while let Some((before, after)) = text.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                pieces.extend([Piece::Text(before), Piece::Text("${")]);
                text = after;
                continue;
            }
            let (name, rest) = (after.split_once('}'))
                .map(|(name, rest)| (name.trim(), rest))
                .filter(|(name, _)| Self::is_name(name))
                .ok_or("has a `${` that is not a variable such as `${NAME}`; write `$${` for the characters themselves")?;
            pieces.extend([Piece::Text(before), Piece::Name(name)]);
            text = rest;
        }
        pieces.push(Piece::Text(text));
        pieces.retain(|piece| *piece != Piece::Text(""));
        Ok(pieces)
    }

    /// Whether a shell would take `text` for the name of a variable.
    pub fn is_name(text: &str) -> bool {
        text.starts_with(|first: char| !first.is_ascii_digit())
            && (text.bytes()).all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    }

    /// Gives `name` a value.
    pub fn set(&mut self, name: &str, value: &str) {
        self.0.insert(name.to_owned(), value.to_owned());
    }

    /// The value of `name`.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Each name, and its value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        (self.0.iter()).map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// `text` with the values put in. An error reads on from the name of the key.
    pub fn fill(&self, text: &str) -> Result<String, String> {
        self.fill_escaped(text, str::to_owned)
    }

    /// The same, for text in a language of its own, such as a pattern.
    pub fn fill_escaped(&self, text: &str, escape: fn(&str) -> String) -> Result<String, String> {
        let filled = Self::pieces(text)?.into_iter().map(|piece| match piece {
            Piece::Text(text) => Ok(text.to_owned()),
            Piece::Name(name) => self.get(name).map(escape).ok_or_else(|| {
                format!("needs {name}, which is not set; put it in the environment, or pass --set {name}=VALUE")
            }),
        });
        filled.collect()
    }
}

impl fmt::Debug for Variables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_put_in_once_and_never_read_as_a_variable() {
        let mut variables = Variables::default();
        variables.set("A", "${B}");
        let filled = variables.fill("$1 ${A}${ A } $${A}");
        assert_eq!(filled.unwrap(), "$1 ${B}${B} ${A}");
        assert!(
            variables
                .fill("${B}")
                .unwrap_err()
                .contains("B, which is not set")
        );
        for malformed in ["${", "${}", "${A:-b}", "${1}"] {
            assert!(variables.fill(malformed).unwrap_err().contains("`$${`"));
        }
    }
}
