//! Bytes of a stream, which a sender's buffer and the segments that carry them can share.

use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A part of one write, which is no longer than a connection's buffer.
#[derive(Clone, Default)]
pub(crate) struct Piece {
    block: Arc<[u8]>,
    start: u32,
    end: u32,
}

impl Piece {
    /// Cuts `bytes` into pieces of at most `length_max`.
    pub(crate) fn cut(bytes: &[u8], length_max: usize) -> impl Iterator<Item = Self> {
        let block = Arc::<[u8]>::from(bytes);
        let starts = (0..bytes.len()).step_by(length_max);
        starts.map(move |start| Self {
            start: start as u32,
            end: block.len().min(start + length_max) as u32,
            block: block.clone(),
        })
    }

    /// Adds as many of `bytes` as `length_max` leaves room for, and gives the rest.
    pub(crate) fn fill<'a>(&mut self, bytes: &'a [u8], length_max: usize) -> &'a [u8] {
        let (joined, rest) = bytes.split_at(bytes.len().min(length_max - self.len()));
        let place = self.end as usize..self.end as usize + joined.len();
        match Arc::get_mut(&mut self.block).and_then(|block| block.get_mut(place)) {
            Some(room) => room.copy_from_slice(joined),
            None if joined.is_empty() => {}
            None => {
                let mut block = [&self[..], joined].concat();
                block.resize(length_max, 0);
                (self.block, self.start, self.end) = (block.into(), 0, self.len() as u32);
            }
        }
        self.end += joined.len() as u32;
        rest
    }

    /// Quicker than the slice's.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        (self.end - self.start) as usize
    }
}

impl Deref for Piece {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.block[self.start as usize..self.end as usize]
    }
}

impl Serialize for Piece {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self)
    }
}

impl<'de> Deserialize<'de> for Piece {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = <&[u8]>::deserialize(deserializer)?;
        Ok(Self {
            block: bytes.into(),
            start: 0,
            end: bytes.len() as u32,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn filling_a_piece_leaves_its_copies_and_its_neighbours_alone() {
        let mut pieces = Piece::cut(b"abcde", 4);
        let (first, mut last) = (pieces.next().unwrap(), pieces.last().unwrap());
        let copy = last.clone();
        assert_eq!(last.fill(b"f", 4), b"");
        let later = last.clone();
        assert_eq!(last.fill(b"g", 4), b"");
        assert_eq!(last.fill(b"hij", 4), b"ij");
        assert_eq!(last.fill(b"ij", 4), b"ij");
        let all: [&[u8]; 4] = [&first, &copy, &later, &last];
        assert_eq!(all, [&b"abcd"[..], b"e", b"ef", b"efgh"]);
    }
}
