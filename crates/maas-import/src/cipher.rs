//! The `*_enc` columns: base64 of a 12-byte nonce, then AES-GCM ciphertext with its tag.

use aws_lc_rs::aead::{AES_128_GCM, AES_192_GCM, AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use maas_domain::Secret;

use crate::Error;

/// The old installation's `DB_CIPHER_KEY`, whose bytes are the AES key.
pub struct OldKey(LessSafeKey);

impl OldKey {
    pub fn new(key: &Secret) -> Result<Self, Error> {
        let bytes = key.expose().as_bytes();
        let algorithms = [&AES_128_GCM, &AES_192_GCM, &AES_256_GCM];
        let fitting = algorithms.into_iter().find_map(|algorithm| UnboundKey::new(algorithm, bytes).ok());
        fitting.map(|key| Self(LessSafeKey::new(key))).ok_or(Error::KeyLength(bytes.len()))
    }

    pub(crate) fn open(&self, column: &str) -> Option<Vec<u8>> {
        let mut sealed = BASE64_STANDARD.decode(column).ok()?;
        let (nonce, rest) = sealed.split_first_chunk_mut::<NONCE_LEN>()?;
        let clear = self.0.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), rest).ok()?;
        Some(clear.to_vec())
    }
}
