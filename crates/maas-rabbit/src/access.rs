//! Vhosts, their users and their permissions.

use std::collections::HashSet;

use maas_domain::rabbit::Home;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::client::Login;
use crate::{Broker, RabbitError};

const NO_STATISTICS: &str = "disable_stats=true";

/// What a broker has of the way into a vhost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub vhost: bool,
    /// The user exists, with our password and the management tag.
    pub login: bool,
    pub permissions: bool,
}

impl Access {
    pub fn is_whole(self) -> bool {
        self.vhost && self.login && self.permissions
    }
}

impl Broker {
    pub async fn has_vhost(&self, name: &str) -> Result<bool, RabbitError> {
        Ok(self.as_admin(&["vhosts", name]).query(NO_STATISTICS).get::<IgnoredAny>().await?.is_some())
    }

    pub async fn vhost_names(&self) -> Result<HashSet<String>, RabbitError> {
        #[derive(Deserialize)]
        struct Listed {
            /// One that is being deleted may have none.
            name: Option<String>,
        }
        let listed = self.as_admin(&["vhosts"]).query(NO_STATISTICS).get::<Vec<Listed>>().await?;
        let listed = listed.ok_or_else(|| RabbitError::NotFound("a list of vhosts".into()))?;
        Ok(listed.into_iter().filter_map(|vhost| vhost.name).collect())
    }

    pub async fn observe_access(&self, home: &Home) -> Result<Access, RabbitError> {
        let login = async {
            match self.call(Login { user: &home.user, password: &home.password }, &["whoami"]).get::<Value>().await {
                Err(RabbitError::Denied(_)) => Ok(false),
                answer => answer.map(|_| true),
            }
        };
        let granted = self.as_admin(&["permissions", &home.name, &home.user]).get::<Value>();
        let (vhost, login, granted) = tokio::try_join!(self.has_vhost(&home.name), login, granted)?;
        let permissions = granted.is_some_and(|granted| RIGHTS.iter().all(|right| granted[right] == ".*"));
        Ok(Access { vhost, login, permissions })
    }

    /// Makes what `seen` lacks. An existing vhost is left alone, since a `PUT` would reset an operator's settings.
    pub async fn grant_access(&self, home: &Home, seen: Access) -> Result<(), RabbitError> {
        if !seen.vhost {
            self.as_admin(&["vhosts", &home.name]).put(&json!({})).await?;
        }
        if !seen.login {
            self.put_user(home).await?;
        }
        if !seen.permissions {
            let rights: serde_json::Map<_, _> = RIGHTS.map(|right| (right.into(), ".*".into())).into_iter().collect();
            self.as_admin(&["permissions", &home.name, &home.user]).put(&rights).await?;
        }
        Ok(())
    }

    pub async fn put_user(&self, home: &Home) -> Result<(), RabbitError> {
        let user = json!({"password": home.password.expose(), "tags": "management"});
        // A refusal may quote the request.
        self.as_admin(&["users", &home.user]).put(&user).await.map_err(|error| error.hiding(home.password.expose()))
    }

    pub async fn delete_user(&self, home: &Home) -> Result<(), RabbitError> {
        self.as_admin(&["users", &home.user]).delete().await.map(drop)
    }

    pub async fn delete_vhost(&self, home: &Home) -> Result<(), RabbitError> {
        self.as_admin(&["vhosts", &home.name]).delete().await.map(drop)
    }
}

const RIGHTS: [&str; 3] = ["configure", "write", "read"];

impl RabbitError {
    pub(crate) fn hiding(mut self, secret: &str) -> Self {
        let (Self::Invalid(text)
        | Self::Inequivalent(text)
        | Self::Denied(text)
        | Self::NotFound(text)
        | Self::Failed(text)
        | Self::Unavailable(text)) = &mut self;
        *text = text.replace(secret, "***");
        self
    }
}
