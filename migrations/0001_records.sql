-- Everything that MaaS remembers is a record. Replicas hold all of them in memory and follow the change log.

-- One row. Every commit locks and increments it, so revisions become visible in order.
-- The token tells this history from another with the same numbers, such as a restored backup's.
CREATE TABLE head (
    singleton boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    revision  bigint NOT NULL,
    token     uuid   NOT NULL
);

-- What a revision wrote is in `records`; the keys that it removed are here.
CREATE TABLE changes (
    revision bigint PRIMARY KEY,
    token    uuid        NOT NULL,
    removed  text        NOT NULL,
    at       timestamptz NOT NULL DEFAULT now()
);

INSERT INTO head (revision, token) VALUES (0, gen_random_uuid());
INSERT INTO changes (revision, token, removed) SELECT revision, token, '[]' FROM head;

-- The broker's default configs, which nearly all topics share.
CREATE TABLE topic_defaults (
    id      bytea PRIMARY KEY,
    configs json NOT NULL
);

-- `id` is the SHA-256 of `key`, which can be longer than an index entry.
CREATE TABLE records (
    id       bytea PRIMARY KEY,
    kind     text   NOT NULL,
    key      json   NOT NULL,
    body     json,
    sealed   bytea, -- the body of a record that holds secrets, encrypted
    defaults bytea REFERENCES topic_defaults,
    revision bigint NOT NULL,
    CONSTRAINT records_one_body CHECK ((body IS NULL) <> (sealed IS NULL))
);
CREATE INDEX records_revision ON records (revision);

-- Names that only one record may hold, such as a topic's on its instance.
-- Deferrable, so that one statement can pass a name from one record to another.
CREATE TABLE claims (
    claim bytea NOT NULL,
    owner bytea NOT NULL REFERENCES records,
    PRIMARY KEY (owner, claim),
    CONSTRAINT claims_taken UNIQUE (claim) DEFERRABLE
);

-- Keeps an instance or template from being removed while a record uses it.
CREATE TABLE links (
    owner  bytea NOT NULL REFERENCES records,
    target bytea NOT NULL CONSTRAINT links_broken REFERENCES records,
    PRIMARY KEY (owner, target)
);
CREATE INDEX links_target ON links (target);

-- Who may work on what. `scope` is a hash.
CREATE TABLE leases (
    scope      bytea PRIMARY KEY,
    holder     uuid        NOT NULL,
    expires_at timestamptz NOT NULL
);
CREATE INDEX leases_holder ON leases (holder);

-- Who changed what, written with the change itself, and who was refused.
CREATE TABLE events (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at           timestamptz NOT NULL DEFAULT now(),
    account      text NOT NULL,
    microservice text NOT NULL,
    request_id   text NOT NULL,
    action       text NOT NULL,
    kind         text NOT NULL,
    namespace    text,
    name         text NOT NULL,
    fields       json NOT NULL DEFAULT '[]',
    reason       text
);
CREATE INDEX events_at ON events USING brin (at);
CREATE INDEX events_namespace ON events (namespace, id);
CREATE INDEX events_name ON events (name, id);

-- How often each microservice has asked for each topic and vhost. `id` is a hash of the columns that follow it.
CREATE TABLE request_counts (
    id           bytea PRIMARY KEY,
    broker       text   NOT NULL,
    namespace    text   NOT NULL,
    microservice text   NOT NULL,
    entity       text   NOT NULL,
    instance     text   NOT NULL,
    requests     bigint NOT NULL,
    last_at      timestamptz NOT NULL DEFAULT now()
);

-- The ids of parked custom resources.
CREATE SEQUENCE tracking_ids;
