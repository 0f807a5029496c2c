//! Encryption of stored secrets: a format byte, a 12-byte nonce, then AES-256-GCM ciphertext with its tag.

use std::sync::atomic::{AtomicBool, Ordering};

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
    current: Key,
    previous: Option<Key>,
    writes_with_previous: AtomicBool,
}

pub(crate) struct Key {
    /// Tells it from other keys, and is no secret.
    pub id: String,
    aes: Aes256Gcm,
    text: Secret,
}

impl Cipher {
    pub fn new(key: &Secret) -> Result<Self, InvalidKey> {
        Ok(Self { current: Key::new(key)?, previous: None, writes_with_previous: AtomicBool::new(false) })
    }

    /// That key decrypts too, and encrypts for as long as the database is written with it.
    pub fn with_previous(self, key: &Secret) -> Result<Self, InvalidKey> {
        Ok(Self { previous: Some(Key::new(key)?).filter(|key| key.id != self.current.id), ..self })
    }

    /// A key for another purpose, which tells nothing about this one. The previous key has no part in it.
    pub fn key_for(&self, purpose: &str) -> [u8; 32] {
        derive(&self.current.text, purpose)
    }

    pub(crate) fn current(&self) -> &Key {
        &self.current
    }

    pub(crate) fn key(&self, id: &str) -> Option<&Key> {
        self.keys().find(|key| key.id == id)
    }

    pub(crate) fn ids(&self) -> Vec<&str> {
        self.keys().map(|key| key.id.as_str()).collect()
    }

    /// As last learned from the database.
    pub(crate) fn writing_key(&self) -> &Key {
        self.previous.as_ref().filter(|_| self.writes_with_previous.load(Ordering::Relaxed)).unwrap_or(&self.current)
    }

    pub(crate) fn write_with(&self, key: &Key) {
        self.writes_with_previous.store(key.id != self.current.id, Ordering::Relaxed);
    }

    /// With the key that opened it.
    pub(crate) fn open(&self, context: &[u8], sealed: &[u8]) -> Result<(&Key, Vec<u8>), StoreError> {
        let parts = sealed.strip_prefix(&[FORMAT]).and_then(<[u8]>::split_first_chunk::<NONCE_BYTES>);
        let (nonce, msg) = parts.ok_or_else(|| StoreError::Unreadable("unknown encryption format".into()))?;
        let decrypt = |key: &Key| key.aes.decrypt(&Nonce::from(*nonce), Payload { msg, aad: context }).ok();
        self.keys().find_map(|key| Some((key, decrypt(key)?))).ok_or(StoreError::WrongKey)
    }

    fn keys(&self) -> impl Iterator<Item = &Key> {
        std::iter::once(&self.current).chain(&self.previous)
    }
}

impl Key {
    /// Keys of all three lengths are hashed to one of 256 bits.
    fn new(text: &Secret) -> Result<Self, InvalidKey> {
        let id = derive(text, "key id").iter().take(4).map(|byte| format!("{byte:02x}")).collect();
        match text.expose().len() {
            16 | 24 | 32 => Ok(Self { id, aes: Aes256Gcm::new(&Sha256::digest(text.expose())), text: text.clone() }),
            length => Err(InvalidKey(length)),
        }
    }

    /// The result opens only under the same `context`, so it cannot be copied into another row.
    pub fn seal(&self, context: &[u8], clear: &[u8]) -> Result<Vec<u8>, StoreError> {
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let sealed = self.aes.encrypt(&Nonce::from(nonce), Payload { msg: clear, aad: context });
        let sealed = sealed.map_err(|_| StoreError::Other("a record is too large to encrypt".into()))?;
        Ok([&[FORMAT][..], &nonce, &sealed].concat())
    }
}

fn derive(key: &Secret, purpose: &str) -> [u8; 32] {
    Sha256::new_with_prefix(Sha256::digest(purpose)).chain_update(key.expose()).finalize().into()
}
