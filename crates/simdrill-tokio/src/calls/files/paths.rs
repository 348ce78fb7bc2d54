//! Finding what a path names, and the calls that open, make and remove names.

use std::ffi::{CStr, c_char, c_int, c_long};
use std::rc::Rc;

use libc::{AT_FDCWD, O_ACCMODE, O_CREAT, O_RDONLY, O_TRUNC};
use simdrill_host::files::{self, Caller, Entry, Found, Inode};

use crate::calls::descriptors::bytes_mut;
use crate::files::{Place, Stored, View};
use crate::os::{self, Errno, Process};

pub(super) type Arguments = [usize; 6];
/// None if the call is the real kernel's.
pub(super) type Answer = Option<Result<c_long, Errno>>;
/// The descriptor of a directory, and the address of a path from there. With a null address, it is
/// the descriptor's own file.
pub(super) type At = [usize; 2];

/// Answers for a node's process. The calls of all other code are the real kernel's.
pub(super) fn for_node(body: impl FnOnce(&Process, Rc<View>) -> Result<c_long, Errno>) -> Answer {
    Some(os::caller()?.and_then(|process| body(&process, View::of(&process))))
}

pub(super) fn refuse(errno: c_int) -> Answer {
    os::caller().map(|_| Err(Errno(errno)))
}

/// # Safety
/// The address is null or that of a string, which outlives the call that it is an argument of.
pub(super) unsafe fn text<'a>(address: usize) -> &'a [u8] {
    match address {
        0 => b"",
        // SAFETY: promised by the caller.
        _ => unsafe { CStr::from_ptr(address as *const c_char) }.to_bytes(),
    }
}

/// `flags` may have `AT_SYMLINK_NOFOLLOW` and `AT_EMPTY_PATH`.
///
/// # Safety
/// As for [`text`]. So it is for each function here that takes an [`At`].
pub(super) unsafe fn find(view: &View, [at, address]: At, flags: c_int) -> Result<Place, Errno> {
    // SAFETY: promised by the caller.
    let (at, path) = (at as c_int, unsafe { text(address) });
    let is_itself = path.is_empty() && (address == 0 || flags & libc::AT_EMPTY_PATH != 0);
    let follows = flags & libc::AT_SYMLINK_NOFOLLOW == 0;
    if at == AT_FDCWD || path.starts_with(b"/") {
        let start = view.directory.borrow().clone();
        return view.find(&start, if is_itself { b"." } else { path }, follows);
    }
    let Some(file) = os::file(at).transpose()? else {
        return Ok(Place::Machine(at, path.to_vec()));
    };
    let inode = match file.get::<Stored>() {
        Some(stored) => stored.inode.clone(),
        None => files::layout::fixed(b"socket", files::Kind::Socket(None), 0o600),
    };
    if !is_itself {
        return view.find(&inode, path, follows);
    }
    let name = file.get::<Stored>().map(|stored| stored.name[1..].to_vec());
    let (directory, name) = (view.tree.root.clone(), name.unwrap_or_default());
    let (entry, inode) = (Entry { directory, name }, Some(inode));
    Ok(Place::Own(Found { entry, inode }))
}

/// Answers a call that changes nothing, and whose first two arguments are an [`At`]. If that leads
/// to the machine's files, the real kernel makes the call.
///
/// # Safety
/// The arguments are what Linux takes for the call.
pub(super) unsafe fn look(
    number: c_long,
    arguments: Arguments,
    flags: c_int,
    own: impl FnOnce(&Rc<Inode>) -> Result<c_long, Errno>,
) -> Answer {
    // SAFETY: promised by the caller.
    for_node(|_, view| unsafe {
        match find(&view, [arguments[0], arguments[1]], flags)? {
            Place::Own(found) => own(&found.existing()?),
            Place::Machine(at, path) => on_machine(number, at, &path, arguments),
        }
    })
}

/// # Safety
/// As for [`look`].
unsafe fn on_machine(
    number: c_long,
    at: c_int,
    path: &[u8],
    [_, _, c, d, e, f]: Arguments,
) -> Result<c_long, Errno> {
    let path = [path, b"\0"].concat();
    // SAFETY: promised by the caller, and the path ends in a zero byte.
    checked(unsafe { libc::syscall(number, at as usize, path.as_ptr(), c, d, e, f) })
}

pub(super) fn checked(result: c_long) -> Result<c_long, Errno> {
    match result {
        -1 => Err(files::Errno::last().into()),
        _ => Ok(result),
    }
}

/// # Safety
/// As for [`look`].
pub(super) unsafe fn open(arguments: Arguments) -> Answer {
    let [at, path, flags, mode, ..] = arguments;
    let flags = flags as c_int;
    let search = if Caller::open_follows(flags) {
        0
    } else {
        libc::AT_SYMLINK_NOFOLLOW
    };
    let only_reads = flags & (O_ACCMODE | O_CREAT | O_TRUNC) == O_RDONLY;
    // SAFETY: promised by the caller. `dup` touches no memory.
    for_node(|process, view| unsafe {
        let found = match find(&view, [at, path], search)? {
            Place::Machine(_, path) if path == b"/proc/self/fd/1" => {
                return checked(libc::dup(1).into());
            }
            Place::Machine(_, path) if path == b"/proc/self/fd/2" => {
                return checked(libc::dup(2).into());
            }
            // Through it, a quota of the machine's would lower the number of processors.
            Place::Machine(_, path) if path == b"/proc/self/cgroup" => {
                return Err(Errno(libc::ENOENT));
            }
            Place::Machine(at, path) if only_reads => {
                return on_machine(libc::SYS_openat, at, &path, arguments);
            }
            place => view.own(place)?,
        };
        let name = found.entry.path();
        let inode = view.call(|caller| caller.open(found, flags, mode as u32))?;
        Ok(process
            .open(Stored::new(view, inode, name, flags), flags)
            .into())
    })
}

/// Answers a call that makes or removes one name.
///
/// # Safety
/// As for [`find`].
pub(super) unsafe fn change(
    at: At,
    call: impl FnOnce(&Caller<'_>, Found) -> Result<(), files::Errno>,
) -> Answer {
    for_node(|_, view| {
        // SAFETY: promised by the caller.
        let found = view.own(unsafe { find(&view, at, libc::AT_SYMLINK_NOFOLLOW) }?)?;
        view.call(|caller| call(caller, found)).and(Ok(0))
    })
}

/// # Safety
/// As for [`find`].
pub(super) unsafe fn link(from: At, to: At, flags: c_int) -> Answer {
    let follows = flags & libc::AT_SYMLINK_FOLLOW != 0;
    let search = if follows {
        0
    } else {
        libc::AT_SYMLINK_NOFOLLOW
    };
    // SAFETY: promised by the caller.
    unsafe {
        join(from, search, to, |caller, from, to| {
            caller.make_link(from.existing()?, to)
        })
    }
}

/// # Safety
/// As for [`find`].
pub(super) unsafe fn rename(from: At, to: At, flags: u32) -> Answer {
    let search = libc::AT_SYMLINK_NOFOLLOW;
    // SAFETY: promised by the caller.
    unsafe {
        join(from, search, to, |caller, from, to| {
            caller.rename(from, to, flags)
        })
    }
}

/// Answers a call that gives a second name to what has the first.
///
/// # Safety
/// As for [`find`].
unsafe fn join(
    from: At,
    search: c_int,
    to: At,
    call: impl FnOnce(&Caller<'_>, Found, Found) -> Result<(), files::Errno>,
) -> Answer {
    // SAFETY: promised by the caller.
    for_node(|_, view| unsafe {
        let to = view.own(find(&view, to, libc::AT_SYMLINK_NOFOLLOW)?)?;
        let Place::Own(from) = find(&view, from, search)? else {
            return Err(Errno(libc::EXDEV));
        };
        view.call(|caller| call(caller, from, to)).and(Ok(0))
    })
}

/// # Safety
/// As for [`look`].
pub(super) unsafe fn read_link(arguments: Arguments) -> Answer {
    let [_, _, place, size, ..] = arguments;
    // SAFETY: promised by the caller.
    unsafe {
        look(
            libc::SYS_readlinkat,
            arguments,
            libc::AT_SYMLINK_NOFOLLOW,
            |inode| {
                let text = inode.link_text()?;
                Ok(copy_out(&text[..text.len().min(size)], place as _))
            },
        )
    }
}

/// # Safety
/// As for [`find`].
pub(super) unsafe fn change_directory(at: At) -> Answer {
    for_node(|_, view| {
        // SAFETY: promised by the caller.
        let found = match unsafe { find(&view, at, 0) }? {
            Place::Own(found) => found,
            Place::Machine(AT_FDCWD, path) => {
                let inside = [&path[..], b"/."].concat();
                // SAFETY: with no mode, the call only asks whether the path is there.
                unsafe { on_machine(libc::SYS_faccessat, AT_FDCWD, &inside, [0; 6]) }?;
                view.tree.find(&view.tree.root, &path, true, &|_| None)?
            }
            Place::Machine(..) => return Err(Errno(libc::EOPNOTSUPP)),
        };
        let inode = found.existing()?;
        inode.directory()?;
        view.directory.replace(inode);
        Ok(0)
    })
}

/// # Safety
/// `place` is valid for writing `size` bytes.
pub(super) unsafe fn working_directory(place: *mut u8, size: usize) -> Answer {
    for_node(|_, view| {
        let path = view.directory.borrow().path_with_zero(size as u64)?;
        // SAFETY: promised by the caller, and the path is no longer.
        Ok(unsafe { copy_out(&path, place) })
    })
}

/// Gives the number of bytes.
///
/// # Safety
/// `place` is valid for writing them.
pub(super) unsafe fn copy_out(bytes: &[u8], place: *mut u8) -> c_long {
    // SAFETY: promised by the caller.
    unsafe { bytes_mut(place.cast(), bytes.len()) }.copy_from_slice(bytes);
    bytes.len() as c_long
}
