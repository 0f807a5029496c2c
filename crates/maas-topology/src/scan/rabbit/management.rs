//! Requests to the management API. Rows stay JSON, because one that is being deleted can lack any field.

use std::collections::HashSet;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::scan::ScanError;
use crate::scan::http::{Api, HttpSource, about_each, or_vanished};

/// A listing can answer 500 while one of its items is being deleted.
const RETRY_AFTER: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(400)];

pub struct Management(Api);

impl Management {
    pub fn new(source: &HttpSource) -> Result<Self, ScanError> {
        Ok(Self(Api::new("RabbitMQ", source)?.rooted_at("/api")))
    }

    pub fn hostname(&self) -> &str {
        self.0.hostname()
    }

    /// Whether other users' channels and consumers are shown to ours. It also proves the login.
    pub async fn sees_everyone(&self) -> Result<bool, ScanError> {
        let user = self.object(&["whoami"], "").await.map_err(|error| match error {
            ScanError::Denied(cause) => ScanError::Denied(format!("{cause}, and that the user has the tag management")),
            other => other,
        })?;
        // A list, or in old versions one text with commas.
        let tags = user["tags"].as_array().map_or(std::slice::from_ref(&user["tags"]), Vec::as_slice);
        let mut tags = tags.iter().filter_map(Value::as_str).flat_map(|tags| tags.split(','));
        Ok(tags.any(|tag| matches!(tag, "monitoring" | "administrator")))
    }

    /// With a login that is proven, 401 means a vhost that is closed to the user.
    pub async fn entities(&self, kind: &str, vhost: &str, query: &str) -> Result<Vec<Value>, ScanError> {
        let (subject, name) = (self.0.subject(), vhost.escape_debug());
        self.list(&[kind, vhost], query).await.map_err(|error| match error {
            ScanError::NotFound(_) => ScanError::NotFound(format!("{subject} has no vhost '{name}'; check the name")),
            ScanError::Denied(_) => ScanError::Denied(format!(
                "{subject} keeps this user out of vhost '{name}'; give it a permission there"
            )),
            other => other,
        })
    }

    /// Whole, not by pages: these count from the start, so a deletion between two would hide an item.
    pub async fn list(&self, path: &[&str], query: &str) -> Result<Vec<Value>, ScanError> {
        self.get(path, query).await
    }

    pub async fn object(&self, path: &[&str], query: &str) -> Result<Value, ScanError> {
        self.get(path, query).await
    }

    /// The details of each channel, or null for one that has closed.
    pub async fn channels(&self, vhost: &str, names: &[String]) -> Result<Vec<Result<Value, ScanError>>, ScanError> {
        let mut details = about_each(names.iter().map(|name| self.channel(name)).collect()).await?;
        // A user without the tag `monitoring` gets 500 for a closed one, so only the listing can tell.
        if details.iter().any(Result::is_err)
            && let Ok(listed) = self.list(&["vhosts", vhost, "channels"], "columns=name").await
        {
            let open: HashSet<&str> = listed.iter().filter_map(|channel| text(&channel["name"])).collect();
            for (name, answer) in names.iter().zip(&mut details) {
                if answer.is_err() && !open.contains(name.as_str()) {
                    *answer = Ok(Value::Null);
                }
            }
        }
        Ok(details)
    }

    async fn channel(&self, name: &str) -> Result<Value, ScanError> {
        or_vanished(self.0.get(self.0.url(&["channels", name])?).await)
    }

    async fn get<T: DeserializeOwned>(&self, path: &[&str], query: &str) -> Result<T, ScanError> {
        let mut url = self.0.url(path)?;
        url.set_query(Some(query).filter(|query| !query.is_empty()));
        for pause in RETRY_AFTER {
            match self.0.get(url.clone()).await {
                Err(ScanError::Failed(_)) => {}
                answer => return answer,
            }
            tokio::time::sleep(pause).await;
        }
        self.0.get(url).await
    }
}

/// Unless it is empty.
pub fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}
