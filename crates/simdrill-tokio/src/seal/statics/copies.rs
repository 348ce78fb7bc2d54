//! The copies of one variable, and who sees which.

/// The test, its checks or an incarnation, numbered in the order in which they first ran.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Owner(usize);

pub(super) struct Copies {
    /// What an incarnation finds at first. It owns no memory.
    first: Box<[u8]>,
    /// By owner.
    own: Vec<Option<Box<[u8]>>>,
    /// Whose copy is in place, unless that is `first`.
    shown: Option<Owner>,
    /// Whose copy the test and its checks see.
    watched: Owner,
}

impl Owner {
    pub(super) const TEST: Self = Self(0);
    pub(super) const CHECK: Self = Self(1);

    /// The incarnation that comes after so many others.
    pub(super) fn incarnation(earlier: usize) -> Self {
        Self(Self::CHECK.0 + 1 + earlier)
    }

    pub(super) fn is_incarnation(self) -> bool {
        self.0 > Self::CHECK.0
    }
}

impl Copies {
    /// For a variable that `author` has just changed from `first` to `bytes`.
    pub(super) fn new(first: &[u8], author: Owner, bytes: &[u8]) -> Self {
        let mut copies = Self {
            first: first.into(),
            own: Vec::new(),
            shown: None,
            watched: author,
        };
        copies.change(author, bytes);
        copies
    }

    /// Keeps what `author` has made of the copy in place.
    pub(super) fn change(&mut self, author: Owner, bytes: &[u8]) {
        let owner = *self.shown.get_or_insert(author);
        if self.own.len() <= owner.0 {
            self.own.resize(owner.0 + 1, None);
        }
        match &mut self.own[owner.0] {
            Some(copy) => copy.copy_from_slice(bytes),
            none => *none = Some(bytes.into()),
        }
        // A copy that the test has of its own may still be borrowed.
        if self.watched != Owner::TEST {
            self.watched = owner;
        }
    }

    /// The bytes to put in place for `owner`, unless they are there.
    #[inline]
    pub(super) fn show_to(&mut self, owner: Owner) -> Option<&[u8]> {
        let owner = if owner.is_incarnation() {
            owner
        } else {
            self.watched
        };
        let copy = self.own.get(owner.0).and_then(Option::as_deref);
        let wanted = copy.map(|_| owner);
        (std::mem::replace(&mut self.shown, wanted) != wanted).then(|| copy.unwrap_or(&self.first))
    }
}
