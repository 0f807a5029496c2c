//! Deliveries: receiving, completing, releasing and dead letters.

use sqlx::{query, query_as};

use super::{Result, Store};
use crate::limits::REPLY_BYTES;
use crate::model::{Cursor, Message, MessageNames, Reading};

impl Store {
    pub async fn receive(&self, cursor: &Cursor, most: i32, autocomplete: bool) -> Result<Vec<Message>> {
        let receive = query_as("SELECT * FROM receive($1, $2, $3, $4, $5)").bind(cursor.channel_id).bind(cursor.id);
        self.all(receive.bind(most).bind(REPLY_BYTES).bind(autocomplete)).await
    }

    pub async fn has_pending(&self, cursor: i64) -> Result<bool> {
        Ok(self.first(query_as("SELECT has_pending($1)").bind(cursor)).await? == Some((true,)))
    }

    pub async fn pending_count(&self, cursor: i64) -> Result<i64> {
        let count = query_as(
            "SELECT (SELECT count(*) FROM messages m WHERE m.channel_id = c.channel_id AND m.id > coalesce(c.last_message_id, 0))
                  + (SELECT count(*) FROM readings WHERE cursor_id = c.id AND NOT died AND expires_at BETWEEN c.due_floor AND now())
             FROM cursors c WHERE id = $1",
        );
        Ok(self.first(count.bind(cursor)).await?.map_or(0, |(count,)| count))
    }

    /// How many had a reading.
    pub async fn complete(&self, cursor: i64, messages: &MessageNames) -> Result<u64> {
        // Ids are unique over all channels, so another channel's message has no reading here.
        let complete =
            query_as("SELECT drop_readings($1, $2 || ARRAY(SELECT id FROM messages WHERE reference = ANY ($3)))");
        let dropped =
            self.first::<(i32,)>(complete.bind(cursor).bind(&messages.ids).bind(&messages.references)).await?;
        Ok(dropped.map_or(0, |(count,)| count.unsigned_abs().into()))
    }

    /// Undoes deliveries that have not expired, so that they are due at once and count as no read.
    /// One that is younger than `held_for` seconds is another reader's.
    pub async fn release(&self, cursor: i64, messages: &MessageNames, held_for: f64) -> Result<()> {
        let release = query(
            "WITH lowered AS (UPDATE cursors SET due_floor = least(due_floor, now()) WHERE id = $1 RETURNING id, channel_id),
                  undone AS (
                      UPDATE readings
                      SET died = false, read_count = greatest(read_count - 1, 0), expires_at = now(), updated_at = now()
                      WHERE cursor_id = $1 AND expires_at > now() AND updated_at <= now() - make_interval(secs => $4)
                        AND message_id = ANY (ARRAY(
                          SELECT unnest(lock_readings(id, $2 || ARRAY(SELECT id FROM messages WHERE reference = ANY ($3))))
                          FROM lowered)))
             SELECT pg_notify('maas_bus', channel_id::text) FROM lowered",
        );
        self.run(release.bind(cursor).bind(&messages.ids).bind(&messages.references).bind(held_for)).await.map(drop)
    }

    pub async fn dead(&self, cursor: i64, from: i64, most: i32) -> Result<Vec<Reading>> {
        let list = query_as(
            "SELECT * FROM readings WHERE cursor_id = $1 AND died AND expires_at <= now() AND message_id >= $2
             ORDER BY message_id LIMIT $3",
        );
        self.all(list.bind(cursor).bind(from).bind(most)).await
    }

    pub async fn clear_dead(&self, cursor: i64) -> Result<()> {
        let clear = query(
            "SELECT drop_readings($1, ARRAY(
                 SELECT message_id FROM readings WHERE cursor_id = $1 AND died AND expires_at <= now()
                 ORDER BY message_id FOR UPDATE))",
        );
        self.run(clear.bind(cursor)).await.map(drop)
    }

    pub async fn redrive(&self, cursor: i64) -> Result<()> {
        let redrive = query(
            "WITH lowered AS (UPDATE cursors SET due_floor = least(due_floor, now()) WHERE id = $1 RETURNING id, channel_id),
                  revived AS (
                      UPDATE readings SET died = false, read_count = 0, expires_at = now(), updated_at = now()
                      WHERE cursor_id = $1 AND message_id = ANY (ARRAY(
                          SELECT message_id FROM readings
                          WHERE cursor_id = (SELECT id FROM lowered) AND died AND expires_at <= now()
                          ORDER BY message_id FOR UPDATE)))
             SELECT pg_notify('maas_bus', channel_id::text) FROM lowered",
        );
        self.run(redrive.bind(cursor)).await.map(drop)
    }
}
