//! From a program's description to its executable, arguments, environment and first files.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{CString, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::fs::FileSystem;
use crate::paths::{DISK, HISTORY};
use crate::program::{Contents, Program};

/// After the executable's own directory. The machine's `PATH` would make a run depend on who starts it.
const SEARCH_PATH: [&str; 6] = [
    "/usr/local/sbin",
    "/usr/local/bin",
    "/usr/sbin",
    "/usr/bin",
    "/sbin",
    "/bin",
];
const VARIABLES: [(&str, &str); 7] = [
    ("HOME", DISK),
    ("TMPDIR", "/tmp"),
    ("LANG", "C.UTF-8"),
    ("SIMDRILL_HISTORY", HISTORY),
    // Python would otherwise hold its lines back, and they would stand at the wrong time.
    ("PYTHONUNBUFFERED", "1"),
    // It could write its caches only beside the machine's files.
    ("PYTHONDONTWRITEBYTECODE", "1"),
    // OpenSSL and BoringSSL then leave `rdrand` and `rdseed` alone, which cannot be trapped.
    ("OPENSSL_ia32cap", "~0x4000000000000000:~0x40000"),
];

#[derive(Clone)]
pub(super) struct Command {
    pub(super) path: PathBuf,
    pub(super) arguments: Vec<CString>,
    pub(super) environment: Vec<CString>,
}

impl Command {
    /// It also puts in `tree` what the program is given. The error is for the user.
    pub(super) fn prepare(program: &Program, tree: &FileSystem) -> Result<Self, String> {
        let path = find(program)?;
        let mut variables: BTreeMap<&str, OsString> = VARIABLES
            .iter()
            .map(|&(name, value)| (name, value.into()))
            .collect();
        let own = path
            .parent()
            .filter(|own| own.is_absolute() && !SEARCH_PATH.map(Path::new).contains(own));
        let search_path = env::join_paths(own.into_iter().chain(SEARCH_PATH.map(Path::new)));
        variables.insert(
            "PATH",
            search_path.unwrap_or_else(|_| SEARCH_PATH.join(":").into()),
        );
        variables.extend(
            program
                .inherited
                .iter()
                .filter_map(|name| Some((name.as_str(), env::var_os(name)?))),
        );
        variables.extend(
            program
                .environment
                .iter()
                .map(|(name, value)| (name.as_str(), value.into())),
        );

        let scripts = program
            .command
            .iter()
            .map(PathBuf::from)
            .filter(|word| word.is_absolute() && word.is_file());
        let named = [path.clone()]
            .into_iter()
            .chain(path.canonicalize())
            .chain(scripts)
            .chain(env::split_paths(&variables["PATH"]));
        for path in named.filter(|path| path.exists()) {
            tree.reveal(&path)
                .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        }
        for (real, at) in &program.shares {
            tree.share(real, at.as_bytes())
                .map_err(|error| format!("cannot show {} at {at}: {error}", real.display()))?;
        }
        for (path, contents) in &program.files {
            let bytes = match contents {
                Contents::Text(text) => text.as_bytes(),
                Contents::Bytes(bytes) => bytes,
            };
            tree.put_file(path.as_bytes(), bytes)
                .map_err(|errno| format!("cannot put a file at {path:?}: {}", errno.desc()))?;
        }

        let text = |bytes: &[u8]| {
            CString::new(bytes)
                .map_err(|_| format!("{:?} holds a zero byte", String::from_utf8_lossy(bytes)))
        };
        let assignment = |(name, value): (&&str, &OsString)| {
            text(&[name.as_bytes(), b"=", value.as_bytes()].concat())
        };
        Ok(Self {
            path,
            arguments: program
                .command
                .iter()
                .map(|word| text(word.as_bytes()))
                .collect::<Result<_, _>>()?,
            environment: variables.iter().map(assignment).collect::<Result<_, _>>()?,
        })
    }
}

/// The executable's path in the node. A relative one is on the node's disk.
fn find(program: &Program) -> Result<PathBuf, String> {
    let word = program
        .command
        .first()
        .filter(|word| !word.is_empty())
        .ok_or("its command is empty")?;
    let on_disk = |path: &str| Path::new(DISK).join(path);
    let given = program
        .files
        .iter()
        .map(|(path, _)| path)
        .chain(program.shares.iter().map(|(_, at)| at));
    if word.contains('/')
        && given
            .into_iter()
            .any(|path| on_disk(word).starts_with(on_disk(path)))
    {
        return Ok(word.into());
    }
    let is_runnable = |path: &PathBuf| {
        path.metadata()
            .is_ok_and(|facts| facts.is_file() && facts.permissions().mode() & 0o111 != 0)
    };
    let found = if word.contains('/') {
        PathBuf::from(word)
    } else {
        let search_path = program
            .environment
            .get("PATH")
            .map(OsString::from)
            .or_else(|| env::var_os("PATH"))
            .unwrap_or_default();
        let mut candidates = env::split_paths(&search_path).map(|directory| directory.join(word));
        candidates
            .find(is_runnable)
            .ok_or_else(|| format!("{word:?} is not on PATH; install it, or give its whole path"))?
    };
    std::path::absolute(found).map_err(|error| format!("cannot find {word:?}: {error}"))
}
