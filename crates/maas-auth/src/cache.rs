//! Tokens that have passed the signature check, which costs more than the rest of a look-up.

use std::collections::HashMap;

use crate::TokenError;
use crate::claims::Grant;

/// Room for some 3,500 Kubernetes tokens.
const BUDGET_BYTES: usize = 4 * 1024 * 1024;
/// About what an entry takes besides its token.
const ENTRY_BYTES: usize = 200;

/// The end of a token's signature: as good as unique, and far quicker to hash than the token.
type Tail = [u8; 24];

#[derive(Default)]
pub(crate) struct TokenCache {
    entries: HashMap<Tail, Entry>,
    bytes: usize,
}

struct Entry {
    token: Box<str>,
    grant: Grant,
}

impl Entry {
    fn bytes(&self) -> usize {
        self.token.len() + ENTRY_BYTES
    }
}

impl TokenCache {
    pub(crate) fn get(&self, token: &str) -> Option<&Grant> {
        let entry = self.entries.get(tail(token)?)?;
        (*entry.token == *token).then_some(&entry.grant)
    }

    pub(crate) fn insert(&mut self, token: &str, grant: Grant, now: f64) {
        let Some(tail) = tail(token) else { return };
        let entry = Entry { token: token.into(), grant };
        if self.bytes + entry.bytes() > BUDGET_BYTES {
            self.trim(now);
        }
        self.bytes += entry.bytes();
        if let Some(replaced) = self.entries.insert(*tail, entry) {
            self.bytes -= replaced.bytes();
        }
    }

    /// Forgets expired tokens, and arbitrary others until a quarter of the budget is free.
    pub(crate) fn trim(&mut self, now: f64) {
        let mut kept = 0;
        self.entries.retain(|_, entry| {
            let keep = entry.grant.at(now) != Err(TokenError::Expired) && kept + entry.bytes() <= BUDGET_BYTES / 4 * 3;
            kept += if keep { entry.bytes() } else { 0 };
            keep
        });
        self.bytes = kept;
    }
}

fn tail(token: &str) -> Option<&Tail> {
    token.as_bytes().last_chunk()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::Identity;

    fn grant(until: f64) -> Grant {
        let identity = Arc::new(Identity { namespace: "shop".to_owned(), service: "cart".to_owned() });
        Grant { identity, from: 0.0, until }
    }

    fn token(number: usize) -> String {
        format!("{number:01000}")
    }

    #[test]
    fn other_claims_under_a_remembered_signature_are_not_found() {
        let mut cache = TokenCache::default();
        cache.insert(&format!("shop.{}", token(1)), grant(100.0), 0.0);

        assert!(cache.get(&format!("shop.{}", token(1))).is_some());
        assert!(cache.get(&format!("bank.{}", token(1))).is_none());
        assert!(cache.get("short").is_none());
    }

    #[test]
    fn it_stays_within_its_budget_and_keeps_the_newcomer() {
        let mut cache = TokenCache::default();
        for number in 0..10_000 {
            cache.insert(&token(number / 2), grant(100.0), 0.0);
            assert!(cache.bytes <= BUDGET_BYTES && cache.get(&token(number / 2)).is_some());
        }
        assert_eq!(cache.bytes, cache.entries.values().map(Entry::bytes).sum::<usize>());
    }

    #[test]
    fn trimming_forgets_expired_tokens() {
        let mut cache = TokenCache::default();
        cache.insert(&token(1), grant(100.0), 0.0);
        cache.insert(&token(2), grant(900.0), 0.0);

        cache.trim(500.0);

        assert_eq!([1, 2].map(|number| cache.get(&token(number)).is_some()), [false, true]);
    }
}
