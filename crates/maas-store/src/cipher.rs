//! Encryption of stored secrets: a format byte, a 12-byte nonce, then AES-256-GCM ciphertext with its tag.

use aes_gcm::aead::{Aead, KeyInit, Payload};
use aes_gcm::{Aes256Gcm, Nonce};
use maas_domain::Secret;
use sha2::{Digest, Sha256};

use crate::StoreError;

const FORMAT: u8 = 1;
const NONCE_BYTES: usize = 12;

#[derive(Debug, thiserror::Error)]
#[error("must be 16, 24 or 32 bytes long, not {0}; `openssl rand -hex 16` makes one")]
pub struct InvalidKey(usize);

pub struct Cipher {
    aes: Aes256Gcm,
    key: Secret,
}

impl Cipher {
    /// Keys of all three lengths are hashed to one of 256 bits.
    pub fn new(key: &Secret) -> Result<Self, InvalidKey> {
        match key.expose().len() {
            16 | 24 | 32 => Ok(Self { aes: Aes256Gcm::new(&Sha256::digest(key.expose())), key: key.clone() }),
            length => Err(InvalidKey(length)),
        }
    }

    /// A key for another purpose, which tells nothing about this one.
    pub fn key_for(&self, purpose: &str) -> [u8; 32] {
        Sha256::new_with_prefix(Sha256::digest(purpose)).chain_update(self.key.expose()).finalize().into()
    }

    /// The result opens only under the same `context`, so it cannot be copied into another row.
    pub(crate) fn seal(&self, context: &[u8], clear: &[u8]) -> Result<Vec<u8>, StoreError> {
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let sealed = self.aes.encrypt(&Nonce::from(nonce), Payload { msg: clear, aad: context });
        let sealed = sealed.map_err(|_| StoreError::Other("a record is too large to encrypt".into()))?;
        Ok([&[FORMAT][..], &nonce, &sealed].concat())
    }

    pub(crate) fn open(&self, context: &[u8], sealed: &[u8]) -> Result<Vec<u8>, StoreError> {
        let parts = sealed.strip_prefix(&[FORMAT]).and_then(<[u8]>::split_first_chunk::<NONCE_BYTES>);
        let (nonce, msg) = parts.ok_or_else(|| StoreError::Unreadable("unknown encryption format".into()))?;
        self.aes.decrypt(&Nonce::from(*nonce), Payload { msg, aad: context }).map_err(|_| StoreError::WrongKey)
    }
}
