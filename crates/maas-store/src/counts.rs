//! The request audit: how often each microservice has asked for each topic and vhost. It takes no revision.

use maas_domain::access::Scope;
use maas_domain::instance::BrokerKind;
use maas_domain::inventory::{Entity, User};
use serde::Serialize;

use crate::codec::hash_of;
use crate::{Store, StoreError};

/// Of one entity. A caller chooses its own name, so there may be any number.
const MAX_USERS: i64 = 100;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct RequestKey {
    pub broker: BrokerKind,
    /// The request namespace.
    pub namespace: String,
    pub microservice: String,
    /// The name on the broker.
    pub entity: String,
    pub instance: String,
}

impl Store {
    /// No key may come twice.
    pub async fn add_requests(&self, counts: &[(RequestKey, i64)]) -> Result<(), StoreError> {
        let ids = counts.iter().map(|(key, _)| hash_of(key)).collect::<Result<Vec<_>, _>>()?;
        let column = |field: fn(&RequestKey) -> &str| counts.iter().map(|(key, _)| field(key)).collect::<Vec<_>>();
        let mut db = self.db().await?;
        let add = sqlx::query!(
            "INSERT INTO request_counts (id, broker, namespace, microservice, entity, instance, requests)
             SELECT * FROM unnest($1::bytea[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::bigint[])
             ORDER BY 1
             ON CONFLICT (id) DO UPDATE SET requests = request_counts.requests + excluded.requests, last_at = now()",
            &ids,
            &column(|key| key.broker.slug()) as _,
            &column(|key| &key.namespace) as _,
            &column(|key| &key.microservice) as _,
            &column(|key| &key.entity) as _,
            &column(|key| &key.instance) as _,
            &counts.iter().map(|(_, count)| *count).collect::<Vec<_>>(),
        )
        .execute(&mut *db.connection);
        db.timer.run(add).await.map(drop)
    }

    pub async fn request_counts(&self) -> Result<Vec<(RequestKey, i64)>, StoreError> {
        let mut db = self.db().await?;
        let rows = sqlx::query!(
            "SELECT broker, namespace, microservice, entity, instance, requests FROM request_counts
             ORDER BY broker, namespace, microservice, entity, instance"
        )
        .fetch_all(&mut *db.connection);
        let counts = db.timer.run(rows).await?.into_iter().filter_map(|row| {
            let broker = BrokerKind::ALL.into_iter().find(|kind| kind.slug() == row.broker)?;
            let (namespace, microservice) = (row.namespace, row.microservice);
            Some((
                RequestKey { broker, namespace, microservice, entity: row.entity, instance: row.instance },
                row.requests,
            ))
        });
        Ok(counts.collect())
    }

    /// For each entity, the latest of those within `callers` who have asked for it.
    pub async fn users_of(&self, entities: &[Entity], callers: &Scope) -> Result<Vec<Vec<User>>, StoreError> {
        let column = |field: fn(&Entity) -> &str| entities.iter().map(field).collect::<Vec<_>>();
        let namespaces = if let Scope::Only(namespaces) = callers { Some(Vec::from_iter(namespaces)) } else { None };
        let mut db = self.db().await?;
        let rows = sqlx::query!(
            r#"SELECT place AS "place!", namespace, microservice, requests, last_at
               FROM unnest($1::text[], $2::text[], $3::text[]) WITH ORDINALITY AS wanted (broker, instance, name, place),
               LATERAL (SELECT namespace, microservice, requests, last_at FROM request_counts
                        WHERE entity = wanted.name AND instance = wanted.instance AND broker = wanted.broker
                            AND ($4::text[] IS NULL OR namespace = ANY ($4))
                        ORDER BY last_at DESC, namespace, microservice LIMIT $5) AS latest
               ORDER BY last_at DESC, namespace, microservice"#,
            &column(|entity| entity.kind().broker().slug()) as _,
            &column(Entity::instance) as _,
            &column(Entity::name) as _,
            namespaces as _,
            MAX_USERS,
        )
        .fetch_all(&mut *db.connection);
        let mut users = vec![Vec::new(); entities.len()];
        for row in db.timer.run(rows).await? {
            if let Some(users) = usize::try_from(row.place - 1).ok().and_then(|place| users.get_mut(place)) {
                let (namespace, microservice) = (row.namespace, row.microservice);
                users.push(User { namespace, microservice, count: row.requests, last_request: row.last_at });
            }
        }
        Ok(users)
    }

    pub async fn forget_requests(&self, namespace: &str) -> Result<(), StoreError> {
        let mut db = self.db().await?;
        let forget =
            sqlx::query!("DELETE FROM request_counts WHERE namespace = $1", namespace).execute(&mut *db.connection);
        db.timer.run(forget).await.map(drop)
    }
}
