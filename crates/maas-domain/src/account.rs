//! Accounts, which sign in with a username and a password.

use serde::{Deserialize, Serialize};

use crate::{Refusal, Registry, Secret, check_length};

/// The coverage that stands for every namespace.
pub const GLOBAL: &str = "_GLOBAL";

/// No role implies another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Manager,
    Agent,
    BgOperator,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Manager => "manager",
            Self::Agent => "agent",
            Self::BgOperator => "bgoperator",
        }
    }

    pub fn parse(name: &str) -> Result<Self, Refusal> {
        [Self::Manager, Self::Agent, Self::BgOperator].into_iter().find(|role| role.name() == name).ok_or_else(|| {
            Refusal::Invalid(format!("'{name}' is not a role; the roles are manager, agent and bgoperator"))
        })
    }
}

/// Salt and hash are hexadecimal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PasswordHash {
    Argon2id {
        memory_kib: u32,
        passes: u32,
        salt: String,
        hash: Secret,
    },
    /// Only from an import, and replaced at the account's first sign-in.
    Pbkdf2Sha1 {
        rounds: u32,
        salt: String,
        hash: Secret,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Account {
    pub username: String,
    pub password: PasswordHash,
    pub roles: Vec<Role>,
    /// One namespace, a comma-separated list, or [`GLOBAL`].
    pub coverage: String,
}

impl Account {
    /// Usernames ignore case.
    pub fn login(username: &str) -> String {
        username.to_lowercase()
    }

    pub fn has(&self, role: Role) -> bool {
        self.roles.contains(&role)
    }

    pub fn covers(&self, namespace: &str) -> bool {
        self.coverage == GLOBAL || self.coverage.split(',').any(|covered| covered == namespace)
    }

    pub fn is_global_manager(&self) -> bool {
        self.coverage == GLOBAL && self.has(Role::Manager)
    }

    /// Without a global manager, anyone could make themselves one.
    pub fn check_removable(&self, registry: &Registry) -> Result<(), Refusal> {
        if self.is_global_manager() && registry.accounts().filter(|other| other.is_global_manager()).count() == 1 {
            return Err(Refusal::Conflict(format!(
                "'{}' is the last {GLOBAL} manager; create another before deleting it",
                self.username
            )));
        }
        Ok(())
    }
}

/// An account as it is asked for, with its password still in clear.
#[derive(Clone, Debug)]
pub struct NewAccount {
    pub username: String,
    pub password: Secret,
    pub roles: Vec<Role>,
    pub coverage: String,
}

impl NewAccount {
    pub fn new(username: String, password: Secret, roles: Vec<Role>, coverage: String) -> Result<Self, Refusal> {
        Refusal::require(&[("username", &username), ("password", password.expose()), ("namespace", &coverage)])?;
        check_length("username", &username)?;
        check_password(&password)?;
        if username.contains(':') {
            return Err(Refusal::Invalid("a username cannot hold ':', since Basic credentials split there".into()));
        }
        Ok(Self { username, password, roles, coverage })
    }

    pub fn hashed(self, password: PasswordHash) -> Account {
        Account { username: self.username, password, roles: self.roles, coverage: self.coverage }
    }
}

pub fn check_password(password: &Secret) -> Result<(), Refusal> {
    Refusal::require(&[("password", password.expose())])?;
    check_length("password", password.expose())
}
