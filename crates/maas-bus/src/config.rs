//! The program's settings.

use std::fs;
use std::time::Duration;

use maas_runtime::serve::{self, BindAddress, Tls};
use maas_runtime::settings::{SettingError, Settings, parse_duration};
use secrecy::{ExposeSecret, SecretString};
use sqlx::postgres::PgConnectOptions;
use tracing::subscriber::NoSubscriber;

use crate::auth::AuthConfig;
use crate::limits::{DEFAULT_MESSAGE_BYTES, LARGEST_MESSAGE_BYTES};

pub struct Config {
    pub bind: BindAddress,
    pub tls: Option<Tls>,
    pub database: PgConnectOptions,
    pub pool_size: u32,
    pub publish_only: bool,
    pub max_message_bytes: usize,
    pub sweep_interval: Duration,
    pub auth: AuthConfig,
}

impl Config {
    pub fn read(settings: &Settings) -> Result<Self, SettingError> {
        let sizes = format!("a number of bytes from 1 to {LARGEST_MESSAGE_BYTES}");
        Ok(Self {
            bind: serve::bind_address(settings, 3000)?,
            tls: Tls::read(settings)?,
            database: database(settings)?,
            pool_size: settings
                .parsed("DB_POOL_SIZE", 10, "a number from 1", |text| text.parse().ok().filter(|size| *size > 0))?,
            publish_only: settings.flag("PUBLISH_ONLY", false)?,
            max_message_bytes: settings.parsed("MAX_MESSAGE_BYTES", DEFAULT_MESSAGE_BYTES, &sizes, |text| {
                text.parse().ok().filter(|size| (1..=LARGEST_MESSAGE_BYTES).contains(size))
            })?,
            sweep_interval: settings.parsed(
                "SWEEP_INTERVAL",
                Duration::from_secs(60),
                "a time above 0, such as 60s",
                |text| seconds_or_duration(text).filter(|interval| !interval.is_zero()),
            )?,
            auth: AuthConfig::read(settings)?,
        })
    }
}

/// broQue's durations are plain seconds, and those of the other MaaS programs have a unit.
pub fn seconds_or_duration(text: &str) -> Option<Duration> {
    parse_duration(text).or_else(|| parse_duration(&format!("{text}s")))
}

/// The value of `name`, or what the file that `<name>_FILE` names holds.
pub fn secret(settings: &Settings, name: &str) -> Result<Option<SecretString>, SettingError> {
    let file_setting = format!("{name}_FILE");
    let text = match (settings.text(name), settings.text(&file_setting)) {
        (Some(_), Some(_)) => return Err(SettingError::new(name, format!("{file_setting} is set too; keep one"))),
        (None, Some(path)) => Some(
            fs::read_to_string(path.trim())
                .map_err(|error| SettingError::new(file_setting, format!("cannot read the file: {error}")))?,
        ),
        (text, None) => text,
    };
    Ok(text.map(|text| text.trim_start_matches('\u{feff}').trim().into()))
}

fn database(settings: &Settings) -> Result<PgConnectOptions, SettingError> {
    const NAME: &str = "DATABASE_URL";
    const FORM: &str = "postgres://user:password@host:5432/database";
    let url = secret(settings, NAME)?.ok_or_else(|| SettingError::new(NAME, format!("not set; set it to {FORM}")))?;
    let url = url.expose_secret();
    // The parser's own message could quote the password, and so could its warning about a parameter that it does not know.
    let options = tracing::subscriber::with_default(NoSubscriber::new(), || url.parse().ok());
    let options = options.filter(|_| url.starts_with("postgres://") || url.starts_with("postgresql://"));
    options.ok_or_else(|| SettingError::new(NAME, format!("is not of the form {FORM}; percent-encode the password")))
}
