//! A hash map that is safe inside a decider.

use std::hash::Hash;

/// Finds a key faster than an ordered map, and cannot be iterated, so its order reaches no decision.
/// A clone is a pointer copy.
#[derive(Clone)]
pub struct Unordered<K, V>(imbl::HashMap<K, V>);

impl<K, V> Default for Unordered<K, V> {
    fn default() -> Self {
        Self(imbl::HashMap::new())
    }
}

impl<K: Hash + Eq + Clone, V: Clone> Unordered<K, V> {
    pub fn get(&self, key: &K) -> Option<&V> {
        self.0.get(key)
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        self.0.get_mut(key)
    }

    /// Stores `value`, or with none removes the key. Returns what was there.
    pub fn set(&mut self, key: &K, value: Option<V>) -> Option<V> {
        match value {
            Some(value) => self.0.insert(key.clone(), value),
            None => self.0.remove(key),
        }
    }
}
