//! The copies of one variable, and who sees which.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    Test,
    Check,
    /// The hash of a node's name, and the number of its boot.
    Incarnation(u64, u32),
}

pub(super) struct Copies {
    /// What an incarnation finds at first. It owns no memory.
    first: Box<[u8]>,
    own: Vec<(Owner, Box<[u8]>)>,
    /// The position of the copy that is in place, unless that is `first`.
    shown: Option<usize>,
    /// The position of the copy that the test and its checks see.
    watched: usize,
}

impl Copies {
    /// For a variable that `author` has just changed from `first` to `bytes`.
    pub(super) fn new(first: &[u8], author: Owner, bytes: &[u8]) -> Self {
        Self {
            first: first.into(),
            own: vec![(author, bytes.into())],
            shown: Some(0),
            watched: 0,
        }
    }

    /// Keeps what `author` has made of the copy in place.
    pub(super) fn change(&mut self, author: Owner, bytes: &[u8]) {
        let position = *self.shown.get_or_insert(self.own.len());
        match self.own.get_mut(position) {
            Some((_, copy)) => copy.copy_from_slice(bytes),
            None => self.own.push((author, bytes.into())),
        }
        // A copy that the test has of its own may still be borrowed.
        if self.own[self.watched].0 != Owner::Test {
            self.watched = position;
        }
    }

    /// The bytes to put in place for `owner`, unless they are there.
    pub(super) fn show_to(&mut self, owner: Owner) -> Option<&[u8]> {
        let wanted = match owner {
            Owner::Test | Owner::Check => Some(self.watched),
            // Those that are alive are among the latest.
            Owner::Incarnation(..) => self.own.iter().rposition(|(other, _)| *other == owner),
        };
        (std::mem::replace(&mut self.shown, wanted) != wanted)
            .then(|| wanted.map_or(&*self.first, |position| &self.own[position].1))
    }
}
