//! Records to rows and back.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use maas_domain::Record;
use maas_domain::kafka::Configs;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::cipher::Key;
use crate::{Cipher, StoreError};

pub(crate) type Hash = Vec<u8>;

pub(crate) fn hash(text: &str) -> Hash {
    Sha256::digest(text).to_vec()
}

pub(crate) fn hash_of(value: &impl Serialize) -> Result<Hash, StoreError> {
    Ok(hash(&serde_json::to_string(value)?))
}

pub(crate) struct Codec {
    pub(crate) cipher: Cipher,
    defaults: Mutex<HashMap<Hash, Weak<Configs>>>,
}

impl Codec {
    pub(crate) fn new(cipher: Cipher) -> Self {
        Self { cipher, defaults: Mutex::default() }
    }

    /// The columns `body` and `sealed`.
    pub(crate) fn encode(
        key: &Key,
        id: &[u8],
        record: &Record,
    ) -> Result<(Option<String>, Option<Vec<u8>>), StoreError> {
        let body = serde_json::to_string(record)?;
        Ok(match record.holds_secrets() {
            true => (None, Some(key.seal(id, body.as_bytes())?)),
            false => (Some(body), None),
        })
    }

    pub(crate) fn decode(
        &self,
        id: &[u8],
        body: &str,
        sealed: Option<&[u8]>,
        defaults: Option<&Arc<Configs>>,
    ) -> Result<Record, StoreError> {
        let opened = sealed.map(|sealed| self.cipher.open(id, sealed)).transpose()?.map(|(_, clear)| clear);
        let mut json = serde_json::Deserializer::from_slice(opened.as_deref().unwrap_or(body.as_bytes()));
        // A record wraps free-form input that may itself be nested up to the parser's usual limit.
        json.disable_recursion_limit();
        let mut record = Record::deserialize(&mut json)?;
        if let (Record::Topic(topic), Some(defaults)) = (&mut record, defaults)
            && let Some(observed) = &mut Arc::make_mut(topic).observed
        {
            observed.defaults = defaults.clone();
        }
        Ok(record)
    }

    /// The one copy of these default configs that all topics in memory share.
    pub(crate) fn share_defaults(&self, id: &Hash, json: &str) -> Result<Arc<Configs>, StoreError> {
        let mut known = self.defaults.lock();
        if let Some(shared) = known.get(id).and_then(Weak::upgrade) {
            return Ok(shared);
        }
        let configs: Arc<Configs> = serde_json::from_str(json)?;
        known.retain(|_, configs| configs.strong_count() > 0);
        known.insert(id.clone(), Arc::downgrade(&configs));
        Ok(configs)
    }
}
