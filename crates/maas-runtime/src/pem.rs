//! PEM files that settings name, followed as they change.
//!
//! Invariant: no error quotes a file, which may hold a key.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, PrivateKeyDer};
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::sleep;
use tracing::{info, warn};

use crate::settings::{SettingError, Settings};

/// Reading by path sees every way to replace a file, such as Kubernetes' swap of a link to its folder.
const REREAD_INTERVAL: Duration = Duration::from_secs(1);
const MAX_BYTES: usize = 1 << 20;

/// A file, and what it held when it was last read. It has no `Debug`.
#[derive(Clone, PartialEq, Eq)]
pub struct PemFile {
    setting: &'static str,
    path: PathBuf,
    content: Result<Vec<u8>, String>,
}

impl PemFile {
    /// Reads the file that `setting` names, if it is set.
    pub fn named_by(settings: &Settings, setting: &'static str) -> Result<Option<Self>, SettingError> {
        let Some(path) = settings.text(setting) else { return Ok(None) };
        // It may be a key, and errors quote the path.
        if path.contains("-----BEGIN") {
            return Err(SettingError::new(setting, "holds PEM text; put that in a file, and give the file's path"));
        }
        Ok(Some(Self::read(setting, path.trim().into())))
    }

    fn read(setting: &'static str, path: PathBuf) -> Self {
        let mut bytes = Vec::new();
        let content = match File::open(&path).and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)) {
            Ok(..=MAX_BYTES) => Ok(bytes),
            Ok(_) => Err("is larger than 1 MiB; name a PEM file".to_owned()),
            Err(error) => Err(format!("cannot be read: {error}")),
        };
        Self { setting, path, content }
    }

    /// `problem` follows the file's path.
    pub fn refusal(&self, problem: impl Display) -> SettingError {
        SettingError::new(self.setting, format_args!("{} {problem}", self.path.display()))
    }

    /// At least one, in the file's order.
    pub fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, SettingError> {
        let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(self.text()?).collect();
        match found {
            Ok(found) if found.is_empty() => Err(self.refusal("holds no certificate; it needs one in PEM form")),
            Ok(found) => Ok(found),
            Err(_) => Err(self.refusal("is cut short or damaged; write it again")),
        }
    }

    pub fn private_key(&self) -> Result<PrivateKeyDer<'static>, SettingError> {
        PrivateKeyDer::from_pem_slice(self.text()?)
            .map_err(|_| self.refusal("holds no whole private key; it needs one in PEM form, with no passphrase"))
    }

    fn text(&self) -> Result<&[u8], SettingError> {
        let bytes = self.content.as_deref().map_err(|problem| self.refusal(problem))?;
        Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes))
    }
}

/// What `load` makes of the files, now and after each change. A change that it refuses is logged once, and leaves the
/// last value in use. Call it inside the runtime.
pub fn follow<T: Send + Sync + 'static, const N: usize>(
    files: [PemFile; N],
    what: &'static str,
    load: impl Fn(&[PemFile; N]) -> Result<T, SettingError> + Send + 'static,
) -> Result<watch::Receiver<T>, SettingError> {
    let (current, receiver) = watch::channel(load(&files)?);
    tokio::spawn(async move {
        let mut changes = Changes::since(files);
        while !current.is_closed() {
            sleep(REREAD_INTERVAL).await;
            let files = changes.latest.clone();
            let reading = spawn_blocking(|| files.map(|file| PemFile::read(file.setting, file.path)));
            let Ok(files) = reading.await else { return };
            match changes.settled(files).map(&load) {
                Some(Ok(value)) => {
                    current.send_replace(value);
                    info!("reloaded {what}");
                }
                Some(Err(error)) => warn!(%error, "keeping {what} as it was"),
                None => {}
            }
        }
    });
    Ok(receiver)
}

/// A change counts once two readings in a row agree, so a writer that is halfway through is not taken at its word.
struct Changes<T> {
    latest: T,
    reported: T,
}

impl<T: Clone + PartialEq> Changes<T> {
    fn since(first: T) -> Self {
        Self { latest: first.clone(), reported: first }
    }

    fn settled(&mut self, reading: T) -> Option<&T> {
        if reading != self.latest {
            self.latest = reading;
            return None;
        }
        (reading != self.reported).then(|| {
            self.reported = reading;
            &self.reported
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn holding(text: &str) -> PemFile {
        PemFile { setting: "A_FILE", path: "a.pem".into(), content: Ok(text.into()) }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn each_change_that_lasts_is_reported_once(readings in prop::collection::vec(0..3, 0..40)) {
            let mut changes = Changes::since(0);
            let reported: Vec<_> = readings.iter().filter_map(|&reading| changes.settled(reading).copied()).collect();

            let runs = readings.chunk_by(PartialEq::eq).filter(|run| run.len() > 1);
            let mut lasting: Vec<_> = std::iter::once(0).chain(runs.map(|run| run[0])).collect();
            lasting.dedup();
            prop_assert_eq!(reported, &lasting[1..]);
        }

        #[test]
        fn a_file_cut_short_is_refused_and_not_quoted(length in 0..65_usize) {
            let whole = |label| format!("-----BEGIN {label}-----\nU2VjcmV0U2VjcmV0\n-----END {label}-----\n");
            let [certificate, key] = ["CERTIFICATE", "PRIVATE KEY"].map(|label| holding(&whole(label)[..length]));

            for refusal in [certificate.certificates().unwrap_err(), key.private_key().unwrap_err()] {
                let refusal = refusal.to_string();
                prop_assert!(refusal.starts_with("A_FILE: a.pem ") && !refusal.contains("U2V"));
            }
        }
    }
}
