//! Finds a caller's standing, from the database each time. Naming a channel creates it.

use super::Bus;
use crate::auth::{Caller, Login, Permission, Standing};
use crate::error::{Refusal, Result};
use crate::model::Channel;
use crate::store::Scope;

pub(super) enum Visit {
    Found(Standing),
    Missing(Caller),
}

impl Bus {
    pub(super) fn enforces_permissions(&self) -> bool {
        self.authenticator.config.master.is_some()
    }

    /// Never a key, which counts only on its channel.
    pub(super) async fn caller(&self, login: &Login) -> Result<Caller> {
        match self.authenticator.uid(login).await? {
            Some(uid) => Ok(Caller::User(uid)),
            None if self.authenticator.config.required => Err(Caller::unknown()),
            None => Ok(Caller::Anonymous),
        }
    }

    pub(super) async fn global_rights(&self, caller: &Caller) -> Result<Vec<Permission>> {
        let Some(uid) = caller.user() else { return Ok(Vec::new()) };
        if self.authenticator.config.master.as_deref() == Some(uid) {
            return Ok(Permission::GLOBAL.to_vec());
        }
        let grants = self.store.grants(Scope::Global, Some(uid)).await?;
        Ok(Permission::GLOBAL
            .iter()
            .copied()
            .filter(|one| grants.iter().any(|grant| grant.permission == one.word()))
            .collect())
    }

    pub(super) async fn require_global(&self, caller: &Caller, any_of: &[Permission], to: &str) -> Result<()> {
        if !self.enforces_permissions() || self.global_rights(caller).await?.iter().any(|held| any_of.contains(held)) {
            return Ok(());
        }
        let words: Vec<&str> = any_of.iter().map(|permission| permission.word()).collect();
        let uid = caller.uid().unwrap_or_default();
        Err(Refusal::Unauthorized(format!("{uid} needs the global grant {} to {to}", words.join(" or "))))
    }

    pub(super) async fn visit(&self, login: &Login, name: &str) -> Result<Visit> {
        if let Some((key, secret)) = login.key()
            && let Some(found) = self.store.channel(name, None, Some(&key)).await?
            && let Some(digest) = &found.key_digest
        {
            let standing = Standing { caller: Caller::Key(key), channel: found.channel, granted: Vec::new() };
            return if secret.matches(digest) { Ok(Visit::Found(standing)) } else { Err(Caller::unknown()) };
        }
        let caller = self.caller(login).await?;
        Ok(match self.store.channel(name, caller.user(), None).await? {
            Some(found) => Visit::Found(Standing { caller, channel: found.channel, granted: found.granted }),
            None => Visit::Missing(caller),
        })
    }

    /// `None` for a missing channel, but only to a caller who could find that out by creating it.
    pub(super) async fn existing(&self, login: &Login, name: &str) -> Result<Option<Standing>> {
        match self.visit(login, name).await? {
            Visit::Found(standing) => Ok(Some(standing)),
            Visit::Missing(caller) => self.require_creator(&caller).await.map(|()| None),
        }
    }

    pub(super) async fn enter(&self, login: &Login, name: &str) -> Result<Standing> {
        let caller = match self.visit(login, name).await? {
            Visit::Found(standing) => return Ok(standing),
            Visit::Missing(caller) => caller,
        };
        self.require_creator(&caller).await?;
        let new = Channel {
            name: name.to_owned(),
            owner_uid: caller.uid(),
            authentication_required: self.authenticator.config.required,
            permission_required: self.enforces_permissions(),
            ..Channel::default()
        };
        self.store.create_channel(&new).await?;
        // Whoever won a race for the name is its owner.
        match self.visit(login, name).await? {
            Visit::Found(standing) => Ok(standing),
            Visit::Missing(_) => Err(Refusal::Overtaken),
        }
    }

    async fn require_creator(&self, caller: &Caller) -> Result<()> {
        self.require_global(caller, &[Permission::ChannelAdmin, Permission::GlobalAdmin], "create a channel").await
    }
}
