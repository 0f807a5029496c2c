//! Following the change log, on a connection kept for that.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::TryStreamExt;
use maas_domain::{Change, Key};
use sqlx::{ConnectOptions, Executor, PgConnection};
use uuid::Uuid;

use crate::{CONNECT_TIMEOUT, PLAN_ONCE, Store, StoreError, within};

/// Look-ups wait for the check, so a silent database must show quickly.
const CHECK_TIMEOUT: Duration = Duration::from_secs(1);
/// For each row: a large registry may take longer as a whole.
const ROW_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Position {
    revision: i64,
    token: Uuid,
}

#[derive(Debug)]
pub enum Update {
    Unchanged,
    /// To be applied in order.
    Changed(Vec<Change>),
    /// Everything there is: the log was trimmed past our position, or is another history.
    Replaced(Vec<Change>),
}

pub struct Feed {
    store: Store,
    connection: Option<PgConnection>,
    position: Option<Position>,
    is_failing: bool,
}

impl Store {
    pub fn feed(&self) -> Feed {
        Feed { store: self.clone(), connection: None, position: None, is_failing: true }
    }
}

impl Feed {
    /// What has been committed since the last call.
    pub async fn poll(&mut self) -> Result<Update, StoreError> {
        // While the database is known to be away, nobody waits for the check.
        let patience = if self.is_failing { CONNECT_TIMEOUT } else { CHECK_TIMEOUT };
        let result = self.advance(patience).await;
        self.is_failing = result.is_err();
        result
    }

    async fn advance(&mut self, patience: Duration) -> Result<Update, StoreError> {
        let (mut connection, head) = within(patience, self.check()).await?;
        let update = if self.position == Some(head) {
            Update::Unchanged
        } else if let Some(since) = self.position
            && let (changes, Some(reached)) = self.fetch(&mut connection, Some(since)).await?
        {
            self.position = Some(reached);
            Update::Changed(changes)
        } else {
            let (records, reached) = self.fetch(&mut connection, None).await?;
            // The log may have been emptied. The records are at least as new as the head that was read before them.
            self.position = reached.or(Some(head));
            Update::Replaced(records)
        };
        self.connection = Some(connection);
        Ok(update)
    }

    /// A kept connection may have died while the database stayed up, so its failure is no outage yet.
    async fn check(&mut self) -> sqlx::Result<(PgConnection, Position)> {
        let head = || sqlx::query_as!(Position, "SELECT revision, token FROM head");
        if let Some(mut kept) = self.connection.take()
            && let Ok(position) = head().fetch_one(&mut kept).await
        {
            return Ok((kept, position));
        }
        let mut fresh = self.store.options.connect().await?;
        fresh.execute(PLAN_ONCE).await?;
        let position = head().fetch_one(&mut fresh).await?;
        Ok((fresh, position))
    }

    /// One statement, and so one snapshot. No position is reached if the log does not continue from `since`.
    async fn fetch(
        &self,
        connection: &mut PgConnection,
        since: Option<Position>,
    ) -> Result<(Vec<Change>, Option<Position>), StoreError> {
        let mut rows = sqlx::query!(
            r#"SELECT 0 AS "part!", revision AS "revision!", token, NULL::bytea AS id, removed AS "text!",
                      NULL::bytea AS sealed, NULL::bytea AS defaults
               FROM changes WHERE revision >= coalesce($1, (SELECT revision FROM head))
               UNION ALL
               SELECT 1, 0, NULL, id, configs::text, NULL, NULL FROM topic_defaults
               WHERE id IN (SELECT defaults FROM records WHERE revision > coalesce($1, -1))
               UNION ALL
               SELECT 2, 0, NULL, id, coalesce(body::text, ''), sealed, defaults
               FROM records WHERE revision > coalesce($1, -1)
               ORDER BY 1, 2"#,
            since.map(|position| position.revision),
        )
        .fetch(connection);

        let codec = &self.store.codec;
        let (mut changes, mut defaults, mut reached) = (Vec::new(), HashMap::new(), None);
        while let Some(row) = within(ROW_TIMEOUT, rows.try_next()).await? {
            let id = row.id.unwrap_or_default();
            match (row.token, reached) {
                (Some(token), previous) => {
                    let position = Position { revision: row.revision, token };
                    reached = Some(position);
                    if previous.is_some() {
                        changes.extend(serde_json::from_str::<Vec<Key>>(&row.text)?.into_iter().map(Change::Remove));
                    } else if since.is_some_and(|since| since != position) {
                        return Ok((Vec::new(), None));
                    }
                }
                (None, None) if since.is_some() => break,
                (None, _) if row.part == 1 => {
                    let shared = codec.share_defaults(&id, &row.text)?;
                    defaults.insert(id, shared);
                }
                (None, _) => {
                    let shared = row.defaults.and_then(|id| defaults.get(&id));
                    changes.push(Change::Put(codec.decode(&id, &row.text, row.sealed.as_deref(), shared)?));
                }
            }
        }
        Ok((changes, reached))
    }
}
