//! The keys of one AsyncAPI map.

use std::collections::{HashMap, HashSet};

const LONGEST_STEM: usize = 200;

#[derive(Default)]
pub struct Keys {
    taken: HashSet<String>,
    /// So that many names with one stem, as in another script, take linear time.
    last_suffix: HashMap<String, usize>,
}

impl Keys {
    /// The name reduced to `[A-Za-z0-9_-]`, and numbered if that is taken.
    pub fn next(&mut self, name: &str) -> String {
        let reduce = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
        let stem: String =
            if name.is_empty() { "_".into() } else { name.chars().take(LONGEST_STEM).map(reduce).collect() };
        let mut key = stem.clone();
        while !self.taken.insert(key.clone()) {
            let suffix = self.last_suffix.entry(stem.clone()).or_insert(1);
            *suffix += 1;
            key = format!("{stem}_{suffix}");
        }
        key
    }
}
