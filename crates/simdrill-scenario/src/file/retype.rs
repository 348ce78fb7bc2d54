//! Undoes what word processors, web pages and `cat` do to a TOML file.
//!
//! Invariant: strings and comments are left alone. The characters that change are illegal anywhere
//! else, so a valid file never changes.

const DOUBLE_QUOTES: [char; 4] = ['"', '“', '”', '„'];
const SINGLE_QUOTES: [char; 4] = ['\'', '‘', '’', '‚'];

/// `text` with straight quotes, plain spaces and no byte-order marks.
pub(super) fn retyped(mut text: &str) -> String {
    let mut clean = String::with_capacity(text.len());
    while let Some(first) = text.chars().next() {
        let mut length = first.len_utf8();
        match first {
            '#' | '"' | '\'' => {
                length = literal_length(text);
                clean += &text[..length];
            }
            '\u{feff}' | '\u{200b}' => {}
            _ if !first.is_ascii() && first.is_whitespace() => clean.push(' '),
            _ => match curly_string(text, first) {
                Some((straight, inside, whole_length)) => {
                    clean += &format!("{straight}{inside}{straight}");
                    length = whole_length;
                }
                None => clean.push(first),
            },
        }
        text = &text[length..];
    }
    clean
}

/// A valid file without its comments. Every line stays where it was.
pub(crate) fn without_comments(mut text: &str) -> String {
    let mut clean = String::new();
    while let Some(start) = text.find(['#', '"', '\'']) {
        let (kept, rest) = text.split_at(start + literal_length(&text[start..]));
        clean += match text[start..].starts_with('#') {
            true => text[..start].trim_end_matches([' ', '\t']),
            false => kept,
        };
        text = rest;
    }
    clean + text
}

/// The length of the comment or the straight-quoted string that `text` starts with.
fn literal_length(text: &str) -> usize {
    let quote = ["\"\"\"", "'''", "\"", "'"]
        .into_iter()
        .find(|quote| text.starts_with(quote));
    let Some(quote) = quote else {
        return text.find('\n').unwrap_or(text.len());
    };
    let mut letters = text.char_indices().skip(quote.len());
    while let Some((at, letter)) = letters.next() {
        if letter == '\\' && quote.starts_with('"') {
            letters.next();
        } else if text[at..].starts_with(quote) {
            // A string of many lines may end in quotes of its own.
            let rest = text[at..].trim_start_matches(letter);
            return if quote.len() == 1 {
                at + 1
            } else {
                text.len() - rest.len()
            };
        }
    }
    text.len()
}

/// If `first` is a curly quote: its straight form, the text up to the next such quote, and the whole length.
fn curly_string(text: &str, first: char) -> Option<(char, &str, usize)> {
    let quotes = [DOUBLE_QUOTES, SINGLE_QUOTES]
        .into_iter()
        .find(|quotes| quotes.contains(&first))?;
    let (inside, rest) = text[first.len_utf8()..].split_once(quotes)?;
    Some((quotes[0], inside, text.len() - rest.len()))
}
