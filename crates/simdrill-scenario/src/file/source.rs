//! A named text, within the size limit, from which typed values are read.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::error::{FileError, Problem};
use super::located::{Located, Parts};
use super::reader::{Reader, is_keyword};
use super::retype::retyped;
use super::strings::{self, Text};

pub(super) const FILE_BYTES_MAX: usize = 1 << 20;

/// The text of a TOML file, and the name to blame for it.
#[derive(Clone, Debug)]
pub struct Source {
    name: String,
    text: String,
}

impl Source {
    /// Reads a UTF-8 file of at most 1 MiB.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, FileError> {
        let name = path.as_ref().display().to_string();
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(FILE_BYTES_MAX as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| Problem::new(format!("cannot be read: {error}")))
            .and_then(check_length)
            .map_err(|problem| FileError::new(&name, "", problem))?;
        // UTF-16 without a byte-order mark is valid UTF-8, but for its zeros.
        let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let length = valid.find('\0').unwrap_or(valid.len());
        if length == bytes.len() {
            return Self::new(name, valid);
        }
        let problem = Problem::new("this is not UTF-8 text").help("save the file as UTF-8");
        let text = String::from_utf8_lossy(&bytes);
        Err(FileError::new(&name, &text, problem.or_at(length)))
    }

    /// Takes text that is already in memory.
    pub fn new(name: impl Into<String>, text: impl AsRef<str>) -> Result<Self, FileError> {
        let (name, text) = (name.into(), text.as_ref());
        check_length(text.len()).map_err(|problem| FileError::new(&name, "", problem))?;
        let text = retyped(&text.replace("\r\n", "\n").replace('\r', "\n"));
        Ok(Self { name, text })
    }

    /// The name that errors show.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The folder that its name puts it in.
    pub fn folder(&self) -> &Path {
        Path::new(&self.name).parent().unwrap_or(Path::new(""))
    }

    /// The text, with LF line ends, straight quotes and no byte-order marks.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The file's `version`, which is 1 if unstated. Call this first: a newer file has keys that
    /// this program does not know, and its version is the real cause.
    pub(crate) fn version(&self, version_max: u32) -> Result<u32, FileError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: Option<Located<u32>>,
        }
        let Parts(Versioned { version }, IgnoredAny) = self.read()?;
        match version {
            None => Ok(1),
            Some(version) if *version == 0 => {
                Err(self.error(version.problem("versions count from 1")))
            }
            Some(version) if *version > version_max => {
                let cause = format!(
                    "version {} is newer than this program, which reads up to version {version_max}",
                    *version
                );
                Err(self.error(version.problem(cause).help("upgrade simdrill")))
            }
            Some(version) => Ok(*version),
        }
    }

    /// Reads the whole file.
    pub(crate) fn read<T: DeserializeOwned>(&self) -> Result<T, FileError> {
        T::deserialize(Reader::new(&self.parse()?)).map_err(|problem| self.error(problem))
    }

    /// Reads the whole file, once `each` has seen and perhaps replaced each of its strings.
    pub(crate) fn read_after<'i, T: DeserializeOwned>(
        &'i self,
        mut each: impl FnMut(Text<'_, 'i>) -> Result<(), Problem>,
    ) -> Result<T, FileError> {
        let mut document = self.parse()?;
        strings::visit(&mut document, &[], &mut each)
            .and_then(|()| T::deserialize(Reader::new(&document)))
            .map_err(|problem| self.error(problem))
    }

    /// Reads one top-level key, if the file has it, and ignores the others.
    pub(crate) fn read_key<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, FileError> {
        let document = self.parse()?;
        let entries = document.get_ref().as_table().into_iter().flatten();
        let mut entries = entries.filter(|(found, _)| is_keyword(found.get_ref(), key));
        let entry = entries.next();
        if let Some(((one, _), (other, _))) = entry.zip(entries.next()) {
            let problem = Problem::new(format!("the key `{key}` is given twice"));
            return Err(self.error(problem.or_at(one.span().start.max(other.span().start))));
        }
        entry
            .map(|(_, value)| T::deserialize(Reader::new(value)))
            .transpose()
            .map_err(|problem| self.error(problem))
    }

    /// Ties a problem to this file.
    pub(crate) fn error(&self, problem: Problem) -> FileError {
        FileError::new(&self.name, &self.text, problem)
    }

    fn parse(&self) -> Result<Spanned<DeValue<'_>>, FileError> {
        let table = DeTable::parse(&self.text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            let mut problem = Problem::new(format!("invalid TOML: {}", error.message()));
            let before = &self.text[..self.text.floor_char_boundary(offset)];
            if before
                .rsplit('\n')
                .next()
                .is_some_and(|line| line.contains(['“', '”', '’']))
            {
                problem =
                    problem.help("a curly quote does not close a straight one; type both straight");
            }
            self.error(problem.or_at(offset))
        })?;
        Ok(Spanned::new(
            table.span(),
            DeValue::Table(table.into_inner()),
        ))
    }
}

fn check_length(length: usize) -> Result<(), Problem> {
    if length > FILE_BYTES_MAX {
        return Err(Problem::new("the file is larger than the limit of 1 MiB"));
    }
    Ok(())
}
