//! Remembers where recent sends went, so that addressing a peer by name costs no map look-up.

const ENTRIES: usize = 64;

/// A sender, and a receiver's name of up to 16 bytes, held exactly.
#[derive(Clone, Copy, Default)]
pub(super) struct RouteKey([u64; 3]);

/// Each entry holds the receiver and the pair. No name is empty, so the zero key matches nothing.
pub(super) struct RouteCache([(RouteKey, (u32, u32)); ENTRIES]);

impl RouteKey {
    /// A name's two ends overlap to cover it, so with its length they identify it.
    pub(super) fn new(from: u32, to: &str) -> Option<Self> {
        let name = to.as_bytes();
        let (head, tail) = match name.len() {
            8..=16 => (
                u64::from_le_bytes(*name.first_chunk()?),
                u64::from_le_bytes(*name.last_chunk()?),
            ),
            4..8 => (
                u32::from_le_bytes(*name.first_chunk()?).into(),
                u32::from_le_bytes(*name.last_chunk()?).into(),
            ),
            1..4 => (
                u64::from(name[0]) << 8 | u64::from(name[name.len() / 2]),
                name[name.len() - 1].into(),
            ),
            _ => return None,
        };
        Some(Self([head, tail, u64::from(from) << 8 | name.len() as u64]))
    }

    /// The senders to one name get neighbouring entries, so they never evict each other.
    fn position(self) -> usize {
        let [head, tail, sender] = self.0;
        let name = (head ^ tail.rotate_left(21)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58;
        (name + (sender >> 8)) as usize % ENTRIES
    }
}

impl Default for RouteCache {
    fn default() -> Self {
        Self([Default::default(); ENTRIES])
    }
}

impl RouteCache {
    pub(super) fn get(&self, key: RouteKey) -> Option<(u32, u32)> {
        let (known, route) = &self.0[key.position()];
        // Word by word: the derived comparison would reload the key as one wide value, and stall.
        let difference = (0..3).fold(0, |difference, word| {
            difference | known.0[word] ^ key.0[word]
        });
        (difference == 0).then_some(*route)
    }

    pub(super) fn insert(&mut self, key: RouteKey, route: (u32, u32)) {
        self.0[key.position()] = (key, route);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_differ_in_any_byte_or_in_length_have_different_keys() {
        let mut names = Vec::new();
        for length in 1..=16 {
            names.push("a".repeat(length));
            names.extend(
                (0..length).map(|at| format!("{}b{}", "a".repeat(at), "a".repeat(length - at - 1))),
            );
        }
        let keys: std::collections::BTreeSet<_> = names
            .iter()
            .map(|name| RouteKey::new(0, name).unwrap().0)
            .collect();
        assert_eq!(keys.len(), names.len());
        assert!(RouteKey::new(0, &"a".repeat(17)).is_none());
    }
}
