//! Which jobs run, and where they look.

use std::path::PathBuf;

use http::Uri;
use maas_runtime::settings::{SettingError, Settings};
use url::{Position, Url};

use crate::connect;

const ACTIVE_TENANTS: &str = "/api/v4/tenant-manager/manage/tenants?search=status=ACTIVE";
const VERSION_WATCH: &str = "/api/v2/control-plane/versions/watch";

/// An address is None when its job is off.
pub struct SyncConfig {
    pub(super) tenant_manager: Option<PeerAddress>,
    pub(super) control_plane: Option<PeerAddress>,
    pub(super) token_file: PathBuf,
}

impl SyncConfig {
    pub fn read(settings: &Settings) -> Result<Self, SettingError> {
        let is_active = settings.text("EXECUTION_MODE").is_none_or(|mode| mode.trim().eq_ignore_ascii_case("active"));
        let runs = |switch| settings.flag(switch, true).map(|is_on| is_on && is_active);
        let (scheme, port) =
            if settings.flag("INTERNAL_TLS_ENABLED", false)? { ("https", 8443) } else { ("http", 8080) };

        let default = format!("{scheme}://tenant-manager:{port}{ACTIVE_TENANTS}");
        let tenant_manager = PeerAddress::read(settings, "APIGATEWAY_TENANT_MANAGER_URL", &default, |_| {})?;
        let default = format!("{scheme}://control-plane:{port}");
        let control_plane = PeerAddress::read(settings, "APIGATEWAY_CONTROL_PLANE_URL", &default, |url| {
            url.set_path(&format!("{}{VERSION_WATCH}", url.path().trim_end_matches('/')));
        })?;
        let token_file = settings.text("SYNC_TOKEN_FILE");
        Ok(Self {
            tenant_manager: runs("TENANT_SYNC_ENABLED")?.then_some(tenant_manager),
            control_plane: runs("VERSION_SYNC_ENABLED")?.then_some(control_plane),
            token_file: token_file.as_deref().unwrap_or("/var/run/secrets/tokens/netcracker/token").into(),
        })
    }
}

/// The URL that a job calls, and the setting that it came from.
pub struct PeerAddress {
    pub setting: &'static str,
    pub uri: Uri,
}

impl PeerAddress {
    fn read(
        settings: &Settings,
        setting: &'static str,
        default: &str,
        complete: impl FnOnce(&mut Url),
    ) -> Result<Self, SettingError> {
        let unusable = || connect::unusable_url(setting, default);
        let mut url = connect::parse_url(settings.text(setting).as_deref().unwrap_or(default)).ok_or_else(unusable)?;
        complete(&mut url);
        Ok(Self { setting, uri: url[..Position::AfterQuery].parse().map_err(|_| unusable())? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(pairs: &[(&str, &str)]) -> Result<SyncConfig, SettingError> {
        SyncConfig::read(&Settings::from_pairs(pairs.iter().copied()))
    }

    #[test]
    fn internal_tls_changes_only_the_default_url() {
        let url = |pairs| read(pairs).unwrap().tenant_manager.unwrap().uri.to_string();

        assert_eq!(url(&[]), format!("http://tenant-manager:8080{ACTIVE_TENANTS}"));
        assert_eq!(url(&[("INTERNAL_TLS_ENABLED", "true")]), format!("https://tenant-manager:8443{ACTIVE_TENANTS}"));
        assert_eq!(
            url(&[("INTERNAL_TLS_ENABLED", "true"), ("APIGATEWAY_TENANT_MANAGER_URL", "http://tm.example/all?a=b#c")]),
            "http://tm.example/all?a=b"
        );
    }

    #[test]
    fn the_watch_is_below_the_control_planes_url() {
        let cases = [
            (("APIGATEWAY_CONTROL_PLANE_URL", ""), "http://control-plane:8080"),
            (("INTERNAL_TLS_ENABLED", "true"), "https://control-plane:8443"),
            (("APIGATEWAY_CONTROL_PLANE_URL", "https://gateway.example/mesh/"), "https://gateway.example/mesh"),
        ];
        for (setting, base) in cases {
            let url = read(&[setting]).unwrap().control_plane.unwrap().uri.to_string();
            assert_eq!(url, format!("{base}{VERSION_WATCH}"));
        }
    }

    #[test]
    fn a_wrong_setting_is_named_even_when_no_job_runs() {
        let cases = [
            ("APIGATEWAY_TENANT_MANAGER_URL", "tenant-manager:8080"),
            ("APIGATEWAY_TENANT_MANAGER_URL", "http://shop:hunter2@tm.example"),
            ("APIGATEWAY_CONTROL_PLANE_URL", "ftp://cp.example"),
            ("VERSION_SYNC_ENABLED", "sometimes"),
            ("TENANT_SYNC_ENABLED", "sometimes"),
            ("INTERNAL_TLS_ENABLED", "mutual"),
        ];
        for (name, value) in cases {
            let refusal = read(&[("EXECUTION_MODE", "standby"), (name, value)]).err().unwrap().to_string();
            assert!(refusal.starts_with(name) && !refusal.contains("hunter2"), "{refusal}");
        }
    }
}
