//! Permissions granted to uids.

use sqlx::{query, query_as};

use super::{Result, Store};
use crate::auth::Permission;
use crate::model::Grant;

#[derive(Clone, Copy)]
pub enum Scope {
    Global,
    Channel(i64),
    Cursor { channel: i64, cursor: i64 },
}

impl Scope {
    /// Of the channel and the cursor, 0 standing for none.
    fn ids(self) -> (i64, i64) {
        match self {
            Self::Global => (0, 0),
            Self::Channel(channel) => (channel, 0),
            Self::Cursor { channel, cursor } => (channel, cursor),
        }
    }
}

impl Store {
    /// Those of one uid, or of all.
    pub async fn grants(&self, scope: Scope, uid: Option<&str>) -> Result<Vec<Grant>> {
        let (channel, cursor) = scope.ids();
        let list = query_as(
            "SELECT uid, permission FROM grants
             WHERE coalesce(channel_id, 0) = $1 AND coalesce(cursor_id, 0) = $2 AND uid = coalesce($3, uid)
             ORDER BY uid, permission",
        );
        self.all(list.bind(channel).bind(cursor).bind(uid)).await
    }

    pub async fn set_grant(&self, scope: Scope, uid: &str, permission: Permission, held: bool) -> Result<()> {
        let (channel, cursor) = scope.ids();
        let set = query(
            "WITH changed AS (UPDATE channels SET revision = revision + 1 WHERE id = $1 RETURNING id),
                  target AS (
                      SELECT WHERE ($1 = 0 OR EXISTS (TABLE changed))
                               AND ($2 = 0 OR EXISTS (SELECT FROM cursors WHERE id = $2 FOR KEY SHARE))),
                  removed AS (
                      DELETE FROM grants USING target
                      WHERE NOT $5 AND coalesce(channel_id, 0) = $1 AND coalesce(cursor_id, 0) = $2 AND uid = $3 AND permission = $4)
             INSERT INTO grants (channel_id, cursor_id, uid, permission)
             SELECT nullif($1, 0), nullif($2, 0), $3, $4 FROM target WHERE $5 ON CONFLICT DO NOTHING",
        );
        self.run(set.bind(channel).bind(cursor).bind(uid).bind(permission.word()).bind(held)).await.map(drop)
    }
}
