//! For the `simdrill` command. **Any release may change any of it.**

use std::cell::{OnceCell, RefCell};
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use simdrill::{Control, Sim, driver};

use crate::program::Program;

/// The variables that the programs of a run have been given, with all that is filled in.
#[derive(Debug, Default)]
pub struct Environments(RefCell<Vec<(String, String)>>);

impl Environments {
    /// The names and values, of the programs that have been added so far.
    pub fn of(control: &Control) -> Vec<(String, String)> {
        driver::shared::<Self>(control).0.borrow().clone()
    }

    pub(crate) fn add(control: &Control, program: &Program) {
        (driver::shared::<Self>(control).0.borrow_mut()).extend(program.environment.clone());
    }
}

/// Asks a run for core files of one node's processes. Taking them changes nothing in the run.
#[derive(Clone, Debug)]
pub struct Cores {
    pub(crate) node: String,
    /// Without it, they are taken when the node's processes last end.
    pub(crate) at: Option<Duration>,
    pub(crate) folder: PathBuf,
    progress: Arc<Mutex<Progress>>,
}

/// One process, as it was.
#[derive(Debug)]
pub struct Core {
    /// The core file.
    pub path: PathBuf,
    /// The executable that a debugger needs with it.
    pub executable: PathBuf,
    /// The id by which programs knew the process.
    pub process: i32,
    /// The true virtual time.
    pub at: Duration,
}

#[derive(Debug, Default)]
pub(crate) struct Progress {
    pub(crate) saved: Vec<io::Result<Core>>,
    pub(crate) programs: Vec<String>,
    /// Whether the chosen time has been met.
    pub(crate) is_done: bool,
}

impl Cores {
    /// The files go into `folder`.
    pub fn new(node: &str, at: Option<Duration>, folder: PathBuf) -> Self {
        Self {
            node: node.to_owned(),
            at,
            folder,
            progress: Arc::default(),
        }
    }

    /// Call it before the programs are added.
    pub fn ask(&self, sim: &Sim) {
        driver::shared::<OnceCell<Self>>(&sim.control()).get_or_init(|| self.clone());
    }

    /// What was saved, once the simulation has been dropped, or why nothing was.
    pub fn take(&self) -> Result<Vec<Core>, String> {
        let Progress {
            saved, programs, ..
        } = std::mem::take(&mut *self.progress());
        let node = &self.node;
        if programs.is_empty() {
            return Err("core files are of programs, and this run has none".to_owned());
        }
        if !programs.contains(node) {
            let programs = programs.join(", ");
            return Err(format!("no program is named {node}; there are {programs}"));
        }
        match self.at {
            _ if !saved.is_empty() => (saved.into_iter().collect::<io::Result<_>>())
                .map_err(|error| format!("cannot write in {}: {error}", self.folder.display())),
            Some(at) => Err(format!(
                "{node} had no process at {at:?}, or the run ended before that"
            )),
            None => Err(format!(
                "{node} had exited, or never started; choose a time with --core-at"
            )),
        }
    }

    /// Tells of a program, and gives the request if it is for that one.
    pub(crate) fn of(control: &Control, program: &str) -> Option<Self> {
        let cores = driver::shared::<OnceCell<Self>>(control).get()?.clone();
        cores.progress().programs.push(program.to_owned());
        Some(cores).filter(|cores| cores.node == program)
    }

    pub(crate) fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
