//! A local OpenID Connect issuer, whose tokens have the shape of a Kubernetes service account's.
//!
//! Only discovery and the public key are served. A token is signed by whoever can read the key file.

use std::fs;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use axum::routing::get;
use axum::{Json, Router};
use jsonwebtoken::jwk::{Jwk, PublicKeyUse, ThumbprintHash};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::json;

use crate::error::{Error, IoContext, Result};
use crate::files;

pub struct Issuer {
    key_file: PathBuf,
    port: u16,
    private_key: EncodingKey,
    public_key: Jwk,
}

impl Issuer {
    pub const DISCOVERY_PATH: &str = "/.well-known/openid-configuration";
    const KEYS_PATH: &str = "/openid/v1/jwks";

    /// Generates the key if the file does not exist.
    pub fn open(key_file: &Path, port: u16) -> Result<Self> {
        let unusable = || Error::SigningKey { path: key_file.to_owned() };
        if !key_file.exists() {
            let generated = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).and_then(|key| key.to_pkcs8v1());
            files::write_private(key_file, generated.map_err(|_| unusable())?)?;
        }
        let private_key = EncodingKey::from_ec_der(&fs::read(key_file).doing("read", key_file)?);
        let mut public_key = Jwk::from_encoding_key(&private_key, Algorithm::ES256).map_err(|_| unusable())?;
        public_key.common.key_id = Some(public_key.thumbprint(ThumbprintHash::SHA256).map_err(|_| unusable())?);
        public_key.common.public_key_use = Some(PublicKeyUse::Signature);
        Ok(Self { key_file: key_file.to_owned(), port, private_key, public_key })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Names the key, and changes with it.
    pub fn key_id(&self) -> &str {
        self.public_key.common.key_id.as_deref().unwrap_or_default()
    }

    /// A token of the service account `service` in `namespace`, for the audience `maas`.
    pub fn token(&self, namespace: &str, service: &str, lifetime: Duration) -> Result<String> {
        let now = jsonwebtoken::get_current_timestamp();
        let claims = json!({
            "iss": self.url(),
            "sub": format!("system:serviceaccount:{namespace}:{service}"),
            "aud": ["maas"],
            "iat": now,
            "nbf": now,
            "exp": now.saturating_add(lifetime.as_secs()),
            "kubernetes.io": {"namespace": namespace, "serviceaccount": {"name": service}},
        });
        let mut header = Header::new(Algorithm::ES256);
        header.kid = Some(self.key_id().to_owned());
        jsonwebtoken::encode(&header, &claims, &self.private_key)
            .map_err(|_| Error::SigningKey { path: self.key_file.clone() })
    }

    /// Answers until the process ends.
    pub async fn serve(&self) -> std::io::Result<()> {
        let discovery = Json(json!({
            "issuer": self.url(),
            "jwks_uri": format!("{}{}", self.url(), Self::KEYS_PATH),
            "response_types_supported": ["id_token"],
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": ["ES256"],
        }));
        let keys = Json(json!({"keys": [self.public_key]}));
        let routes = Router::new()
            .route(Self::DISCOVERY_PATH, get(async move || discovery))
            .route(Self::KEYS_PATH, get(async move || keys));
        axum::serve(tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, self.port)).await?, routes).await
    }
}

#[cfg(test)]
mod tests {
    use jsonwebtoken::{DecodingKey, Validation};
    use serde_json::Value;

    use super::*;

    #[test]
    fn the_published_key_verifies_a_token_of_a_later_run() {
        let dir = tempfile::tempdir().unwrap();
        let open = || Issuer::open(&dir.path().join("key"), 9000).unwrap();
        let published = DecodingKey::from_jwk(&open().public_key).unwrap();
        let token = open().token("shop", "cart", Duration::from_secs(60)).unwrap();

        let mut rules = Validation::new(Algorithm::ES256);
        rules.set_audience(&["maas"]);
        rules.set_issuer(&["http://127.0.0.1:9000"]);
        let claims = jsonwebtoken::decode::<Value>(&token, &published, &rules).unwrap().claims;
        assert_eq!(claims["kubernetes.io"], json!({"namespace": "shop", "serviceaccount": {"name": "cart"}}));
    }

    #[test]
    fn a_damaged_key_is_named() {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("key"), "not a key").unwrap();
        assert!(matches!(Issuer::open(&dir.path().join("key"), 9000), Err(Error::SigningKey { .. })));
    }
}
