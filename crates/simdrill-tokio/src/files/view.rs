//! What one incarnation knows of its node's files, and where a path leads.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use simdrill::{Node, driver};
use simdrill_host::files::{
    self, Caller, Found, Inode, Locks, Source, Syncing, Tree, Volume, layout,
};

use crate::ambient;
use crate::os::{self, Errno, Process, Watchers};
use crate::thread::clocks;

const UMASK: u32 = 0o022;

pub(crate) struct View {
    pub(crate) tree: Rc<Tree>,
    pub(crate) node: Node,
    pub(crate) directory: RefCell<Rc<Inode>>,
    /// By inode. They are kept here so that they end with the incarnation.
    pub(super) locks: RefCell<BTreeMap<u64, Locks>>,
    pub(super) lock_waiters: Watchers,
}

/// Where a path leads.
pub(crate) enum Place {
    Own(Found),
    /// To this path, from this real descriptor.
    Machine(c_int, Vec<u8>),
}

/// The tree of each node that has used one, by its name.
#[derive(Default)]
struct Trees(RefCell<BTreeMap<String, Rc<Tree>>>);

impl From<files::Errno> for Errno {
    fn from(errno: files::Errno) -> Self {
        Self(errno as c_int)
    }
}

impl View {
    pub(crate) fn of(process: &Process) -> Rc<Self> {
        process.part(|| {
            let (node, trees) = (process.node(), driver::shared::<Trees>(&ambient::control()));
            let mut trees = trees.0.borrow_mut();
            let tree = trees.entry(node.name().to_owned()).or_insert_with(|| {
                let tree = Rc::new(new_tree());
                driver::attach_volume(node, tree.clone());
                tree
            });
            Self {
                tree: tree.clone(),
                node: node.clone(),
                directory: tree.disks[0].clone().into(),
                locks: RefCell::default(),
                lock_waiters: Watchers::default(),
            }
        })
    }

    /// Looks up `path`, from `start` if it is relative.
    pub(crate) fn find(
        &self,
        start: &Rc<Inode>,
        path: &[u8],
        follows: bool,
    ) -> Result<Place, Errno> {
        let found = self.tree.find(start, path, follows, &|_| None)?;
        let directory = found
            .inode
            .as_ref()
            .and_then(|inode| inode.directory().ok());
        Ok(match directory.map(|directory| &directory.source) {
            Some(Source::Machine(real)) => {
                Place::Machine(libc::AT_FDCWD, real.as_os_str().as_bytes().to_vec())
            }
            _ => Place::Own(found),
        })
    }

    /// For a call that changes what is there.
    pub(crate) fn own(&self, place: Place) -> Result<Found, Errno> {
        match place {
            Place::Own(found) => Ok(found),
            Place::Machine(at, path) if path.is_empty() => {
                self.own(Place::Machine(at, b"an open file".into()))
            }
            Place::Machine(_, path) => self.call(|caller| Err(caller.read_only(&path))),
        }
    }

    /// Makes a call, and waits for as long as it took.
    pub(crate) fn call<T>(
        &self,
        call: impl FnOnce(&Caller<'_>) -> Result<T, files::Errno>,
    ) -> Result<T, Errno> {
        let caller = Caller {
            tree: &self.tree,
            node: &self.node,
            now: clocks::wall().as_nanos() as u64,
            umask: UMASK,
            time_taken: 0.into(),
        };
        let result = call(&caller);
        wait_for_disk(caller.time_taken.get())?;
        Ok(result?)
    }

    /// Sees a sync to its end, if there is one.
    pub(crate) fn finish_sync(&self, sync: Option<Syncing>) -> Result<(), Errno> {
        let Some(sync) = sync else { return Ok(()) };
        wait_for_disk(sync.time())?;
        let is_awaited = self.call(|caller| caller.finish_sync(&sync))?;
        wait_for_disk(is_awaited.into())
    }
}

/// A native task of the node has no thread to hold up, so its calls take no time.
pub(super) fn wait_for_disk(nanos: u64) -> Result<(), Errno> {
    if nanos == 0 || !os::can_wait() {
        return Ok(());
    }
    os::sleep_until(os::now().saturating_add(Duration::from_nanos(nanos)))
}

fn new_tree() -> Tree {
    let tree = Tree::new(|parent, real, name| {
        let inode = machine_path(&real.join(OsStr::from_bytes(name)));
        parent.attach(name, &inode);
        Some(inode)
    });
    for (path, text) in [
        ("/dev/stdout", "/proc/self/fd/1"),
        ("/dev/stderr", "/proc/self/fd/2"),
    ] {
        tree.put_fixed(path, &layout::link(path.as_bytes(), text.into(), None));
    }
    // The test's own package may lie in a directory that the node has one of its own for.
    let own = [env::current_dir(), env::current_exe()]
        .into_iter()
        .flatten();
    for part in own.filter_map(|path| layout::hidden_part(&path)) {
        let _ = tree.put(part.as_os_str().as_bytes(), |_| machine_path(&part));
    }
    tree
}

/// Stands for whatever the machine has at `real`, if anything. The real kernel will say.
fn machine_path(real: &Path) -> Rc<Inode> {
    let source = Source::Machine(real.to_owned());
    layout::directory(real.as_os_str().as_bytes(), Volume::System, source)
}
