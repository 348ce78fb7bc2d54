//! What a test has said of statics, by their names.

#![cfg_attr(not(sealed), allow(dead_code))]

#[derive(Clone, Debug, Default)]
pub(super) struct Choices {
    pub(super) shared: Vec<String>,
    pub(super) separate: Vec<String>,
}

impl Choices {
    pub(super) fn shares(&self, path: &str) -> bool {
        self.shared.iter().any(|name| is_called(path, name))
    }

    pub(super) fn separates(&self, path: &str) -> bool {
        self.separate.iter().any(|name| is_called(path, name))
    }

    /// The first name that none of the paths has.
    pub(super) fn unknown<'a>(
        &self,
        paths: impl Iterator<Item = &'a str> + Clone,
    ) -> Option<&String> {
        let mut names = self.shared.iter().chain(&self.separate);
        names.find(|name| !paths.clone().any(|path| is_called(path, name)))
    }
}

/// Whether `name` is one or more whole parts of the path, such as a static, a module or a crate.
fn is_called(path: &str, name: &str) -> bool {
    let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    !name.is_empty()
        && path.match_indices(name).any(|(start, _)| {
            !path[..start].ends_with(is_in_word)
                && !path[start + name.len()..].starts_with(is_in_word)
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_whole_parts_of_a_path() {
        for name in ["HITS", "cache::HITS", "cache", "shop"] {
            assert!(is_called("shop::cache::HITS", name), "{name}");
        }
        for name in ["HIT", "ache", "hits", ""] {
            assert!(!is_called("shop::cache::HITS", name), "{name}");
        }
    }
}
