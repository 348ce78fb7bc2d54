//! Stable hashes. Every stored seed and digest depends on them, so they never change.

/// XXH3 has a frozen specification, unlike the standard library's hasher.
#[inline]
pub(crate) fn of_bytes(bytes: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(bytes)
}

pub(crate) fn of_name(name: &str) -> u64 {
    of_bytes(name.as_bytes())
}

/// Word number `index` of the SplitMix64 sequence that starts at `key`.
///
/// It gives random access to a keyed stream, so no link or fault needs a generator of its own.
pub(crate) fn mix(key: u64, index: u64) -> u64 {
    let mut word = key.wrapping_add(index.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ (word >> 31)
}

/// Maps a word onto `0..bound`. The bias is at most `bound / 2^64`, and it never needs a second word.
pub(crate) fn below(word: u64, bound: u64) -> u64 {
    ((u128::from(word) * u128::from(bound)) >> 64) as u64
}

/// A map for look-ups on hot paths. It cannot be iterated, so its order cannot shape a run.
pub(crate) struct Lookup<K, V>(Table<K, V>);

#[expect(clippy::disallowed_types, reason = "`Lookup` offers no iteration")]
type Table<K, V> = std::collections::HashMap<K, V, foldhash::fast::FixedState>;

impl<K, V> Default for Lookup<K, V> {
    fn default() -> Self {
        Self(Table::default())
    }
}

impl<K: std::hash::Hash + Eq, V> Lookup<K, V> {
    pub(crate) fn get<Q>(&self, key: &Q) -> Option<&V>
    where
        K: std::borrow::Borrow<Q>,
        Q: std::hash::Hash + Eq + ?Sized,
    {
        self.0.get(key)
    }

    pub(crate) fn entry(&mut self, key: K) -> std::collections::hash_map::Entry<'_, K, V> {
        self.0.entry(key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hashes_match_their_published_vectors() {
        assert_eq!(mix(0, 1), 0xe220_a839_7b1d_cdaf);
        assert_eq!(mix(0, 2), 0x6e78_9e6a_a1b9_65f4);
        assert_eq!(of_bytes(b""), 0x2d06_8005_38d3_94c2);
    }
}
