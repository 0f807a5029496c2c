//! The namespace's MaaS account, kept current as its files change.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::HeaderValue;
use maas_runtime::settings::{SettingError, Settings};
use tracing::{info, warn};

const USERNAME: &str = "MAAS_AGENT_CREDENTIALS_USERNAME";
const PASSWORD: &str = "MAAS_AGENT_CREDENTIALS_PASSWORD";
const FOLDER: &str = "MAAS_AGENT_CREDENTIALS_DIR";
const REREAD_INTERVAL: Duration = Duration::from_secs(3);

/// Where the credentials come from: for each of the two, the file named after its variable, or else the variable.
#[derive(Clone)]
pub struct AccountSource {
    folder: PathBuf,
    username: Option<String>,
    password: Option<String>,
}

impl AccountSource {
    pub fn new(settings: &Settings) -> Self {
        Self {
            folder: settings.text(FOLDER).as_deref().unwrap_or("/etc/secrets/pod-secrets").into(),
            username: settings.text(USERNAME),
            password: settings.text(PASSWORD),
        }
    }

    async fn authorization(&self) -> Result<HeaderValue, SettingError> {
        let username = self.value(USERNAME, self.username.as_deref()).await?;
        let password = self.value(PASSWORD, self.password.as_deref()).await?;
        if username.contains(':') {
            return Err(SettingError::new(USERNAME, "holds a colon, which Basic cannot carry; use another account"));
        }
        let basic = format!("Basic {}", STANDARD.encode(format!("{username}:{password}")));
        let mut header = HeaderValue::try_from(basic).expect("Base64 is valid in a header");
        header.set_sensitive(true);
        Ok(header)
    }

    async fn value(&self, name: &str, variable: Option<&str>) -> Result<String, SettingError> {
        let path = self.folder.join(name);
        let file = match tokio::fs::read_to_string(&path).await {
            Ok(text) => text,
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            Err(error) => {
                let problem = format!("cannot read {}: {error}; mend that file, or {FOLDER}", path.display());
                return Err(SettingError::new(name, problem));
            }
        };
        let from_file = Some(file.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']));
        from_file.filter(|text| !text.is_empty()).or(variable).map(str::to_owned).ok_or_else(|| {
            SettingError::new(name, format!("not set; set this variable, or put its value in {}", path.display()))
        })
    }
}

pub struct Account {
    authorization: ArcSwap<HeaderValue>,
}

impl Account {
    /// Reads the credentials, and goes on reading them in the background.
    pub async fn watch(source: AccountSource) -> Result<Arc<Self>, SettingError> {
        let account = Arc::new(Self { authorization: ArcSwap::from_pointee(source.authorization().await?) });
        tokio::spawn(Arc::clone(&account).follow(source));
        Ok(account)
    }

    /// The value of the `Authorization` header for maas-server.
    pub fn authorization(&self) -> HeaderValue {
        HeaderValue::clone(&self.authorization.load())
    }

    async fn follow(self: Arc<Self>, source: AccountSource) {
        let mut reported = None;
        loop {
            tokio::time::sleep(REREAD_INTERVAL).await;
            let read = source.authorization().await;
            match &read {
                Ok(current) if *current != self.authorization() => {
                    self.authorization.store(Arc::new(current.clone()));
                    info!("the account's credentials have changed");
                }
                Err(error) if reported.as_ref() != Some(error) => warn!(%error, "keeping the last credentials"),
                _ => {}
            }
            reported = read.err();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn credentials(files: &[(&str, &[u8])]) -> Result<String, SettingError> {
        let folder = tempfile::tempdir().unwrap();
        for (name, content) in files {
            std::fs::write(folder.path().join(name), content).unwrap();
        }
        let variables = [(FOLDER, folder.path().to_str().unwrap()), (USERNAME, "shop"), (PASSWORD, "variable")];
        let header = AccountSource::new(&Settings::from_pairs(variables)).authorization().await?;
        Ok(String::from_utf8(STANDARD.decode(&header.as_bytes()["Basic ".len()..]).unwrap()).unwrap())
    }

    #[tokio::test]
    async fn each_file_replaces_its_variable_and_loses_only_what_an_editor_adds() {
        assert_eq!(credentials(&[]).await.unwrap(), "shop:variable");
        assert_eq!(credentials(&[(PASSWORD, b"\n")]).await.unwrap(), "shop:variable");
        assert_eq!(credentials(&[(PASSWORD, b"\xef\xbb\xbf a:b \r\n")]).await.unwrap(), "shop: a:b ");
    }

    #[tokio::test]
    async fn unusable_credentials_are_named() {
        for (name, content) in [(USERNAME, b"a:b"), (PASSWORD, b"\xff\xfea")] {
            assert!(credentials(&[(name, content)]).await.unwrap_err().to_string().starts_with(name));
        }
    }
}
