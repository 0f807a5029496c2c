-- Whatever holds a lock is one statement, so no lock waits for a replica's next step.
--
-- A plan is kept for long, and may be made while a table is empty. The planner then leaves `= ANY` out of an index scan,
-- and takes any index as good as another. So each `= ANY` comes with its bounds, and `+ 0` hides a column from it.

CREATE TABLE channels (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text COLLATE "C" NOT NULL UNIQUE,
    -- Rises with each change of grants or keys. A publish names the one under which it was admitted.
    -- It starts at random, since ids repeat after the database is restored.
    revision bigint NOT NULL DEFAULT (random() * 1e15)::bigint,
    owner_uid text,
    authentication_required boolean NOT NULL,
    permission_required boolean NOT NULL,
    expire_messages boolean NOT NULL,
    force_message_expiration_time integer,
    default_max_reads integer,
    default_read_timeout integer,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now()
);

-- Deleted channels whose messages are still to be removed, a few thousand at a time.
CREATE TABLE dropped_channels (id bigint PRIMARY KEY);

-- No foreign key: a publish holds its channel's row, which costs once a batch and not once a message.
CREATE TABLE messages (
    channel_id bigint NOT NULL,
    id bigint GENERATED ALWAYS AS IDENTITY,
    -- Counts within the channel, so that lag is a subtraction.
    ordinal bigint NOT NULL,
    created_at timestamptz NOT NULL,
    reference uuid NOT NULL,
    -- About what it takes in a reply.
    size integer NOT NULL,
    origination_reference text COLLATE "C" NOT NULL,
    publisher_uid text,
    metadata jsonb,
    body text NOT NULL,
    PRIMARY KEY (channel_id, id),
    UNIQUE (origination_reference, channel_id)
);
CREATE INDEX ON messages (reference);
CREATE INDEX ON messages USING gin (metadata jsonb_path_ops) WHERE metadata IS NOT NULL;

-- One with a name is a subscription.
CREATE TABLE cursors (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    channel_id bigint NOT NULL REFERENCES channels ON DELETE CASCADE,
    name text COLLATE "C",
    originator_uid text,
    last_message_id bigint,
    default_max_reads integer,
    default_read_timeout integer,
    -- No live reading expires before this. It spares each receive the index entries of completed ones.
    due_floor timestamptz NOT NULL DEFAULT '-infinity',
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (channel_id, name)
);

-- Never beyond its cursor's position. Several are always locked in order of message.
CREATE TABLE readings (
    cursor_id bigint NOT NULL REFERENCES cursors ON DELETE CASCADE,
    message_id bigint NOT NULL,
    id bigint GENERATED ALWAYS AS IDENTITY,
    expires_at timestamptz NOT NULL,
    created_at timestamptz NOT NULL,
    updated_at timestamptz NOT NULL,
    read_count integer NOT NULL,
    max_reads integer,
    died boolean NOT NULL,
    PRIMARY KEY (cursor_id, message_id)
);
CREATE INDEX ON readings (cursor_id, expires_at, message_id) WHERE NOT died;

-- Global without a channel; on the channel without a cursor.
CREATE TABLE grants (
    channel_id bigint REFERENCES channels ON DELETE CASCADE,
    cursor_id bigint REFERENCES cursors ON DELETE CASCADE,
    uid text COLLATE "C" NOT NULL,
    permission text COLLATE "C" NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX ON grants (coalesce(channel_id, 0), coalesce(cursor_id, 0), uid, permission);
CREATE INDEX ON grants (channel_id);
CREATE INDEX ON grants (cursor_id);

CREATE TABLE keys (
    channel_id bigint NOT NULL REFERENCES channels ON DELETE CASCADE,
    name text COLLATE "C" NOT NULL,
    digest bytea NOT NULL,
    PRIMARY KEY (channel_id, name)
);

-- Receives share this advisory lock and a sweep takes it alone, so no reading outlives its message.
CREATE FUNCTION retention_lock(channel bigint) RETURNS bigint LANGUAGE sql IMMUTABLE AS $$
    SELECT hashtextextended('maas_bus', channel)
$$;

-- Stores the messages of many requests, one to each place of the arrays. A place whose channel is gone or has another
-- revision gives no row. No two places may share a channel, revision and origination reference.
CREATE FUNCTION publish(
    channel_ids bigint[], revisions bigint[], new_references uuid[], originations text[], may_repeat boolean[],
    publishers text[], metadatas text[], bodies text[], sizes integer[]
) RETURNS TABLE (place bigint, id bigint, reference uuid, publisher_uid text, created_at timestamptz)
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
DECLARE
    moment timestamptz;
BEGIN
    -- Ids are drawn under this lock, which lasts until the commit. So a channel's messages appear in order of id.
    PERFORM pg_notify('maas_bus', locked.id::text)
    FROM (SELECT id FROM channels WHERE id = ANY (channel_ids) ORDER BY id FOR NO KEY UPDATE) locked;
    moment := clock_timestamp();
    RETURN QUERY
    WITH heads AS MATERIALIZED (
        SELECT c.id, c.revision,
               coalesce((SELECT ordinal FROM messages m WHERE m.channel_id = c.id ORDER BY m.id DESC LIMIT 1), 0) AS ordinal
        FROM channels c WHERE c.id = ANY (channel_ids)
    ), incoming AS (
        SELECT given.*, heads.ordinal AS head,
               first.id AS first_id, first.reference AS first_reference, first.publisher_uid AS first_publisher,
               first.created_at AS first_created_at
        FROM unnest(channel_ids, revisions, new_references, originations, may_repeat, publishers, metadatas, bodies, sizes)
             WITH ORDINALITY AS given (channel_id, revision, reference, origination, repeats, publisher, metadata, body, size, place)
        JOIN heads ON heads.id = given.channel_id AND heads.revision = given.revision
        LEFT JOIN LATERAL (
            SELECT m.id, m.reference, m.publisher_uid, m.created_at FROM messages m
            WHERE given.repeats AND m.origination_reference = given.origination AND m.channel_id + 0 = given.channel_id
            LIMIT 1
        ) first ON true
    ), stored AS (
        INSERT INTO messages (channel_id, ordinal, created_at, reference, size, origination_reference, publisher_uid, metadata, body)
        SELECT channel_id, head + row_number() OVER (PARTITION BY channel_id ORDER BY place), moment, reference, size,
               origination, publisher, metadata::jsonb, body
        FROM incoming WHERE first_id IS NULL ORDER BY channel_id, place
        RETURNING id, reference, publisher_uid
    )
    SELECT NULL::bigint, id, reference, publisher_uid, moment FROM stored
    UNION ALL
    SELECT place, first_id, first_reference, first_publisher, first_created_at FROM incoming WHERE first_id IS NOT NULL;
END $$;

-- Those of the messages that still have a reading, in order.
CREATE FUNCTION lock_readings(the_cursor bigint, ids bigint[]) RETURNS bigint[]
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN ARRAY(
        SELECT message_id FROM readings
        WHERE cursor_id = the_cursor AND message_id = ANY (ids)
          AND message_id BETWEEN (SELECT min(id) FROM unnest(ids) id) AND (SELECT max(id) FROM unnest(ids) id)
        ORDER BY message_id FOR UPDATE);
END $$;

-- Returns how many there were.
CREATE FUNCTION drop_readings(the_cursor bigint, ids bigint[]) RETURNS integer
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    held bigint[] := lock_readings(the_cursor, ids);
BEGIN
    DELETE FROM readings
    WHERE cursor_id = the_cursor AND message_id = ANY (held) AND message_id BETWEEN held[1] AND held[cardinality(held)];
    RETURN cardinality(held);
END $$;

-- A position beyond the last id ever drawn would pass messages that are still to come.
CREATE FUNCTION possible_position(given bigint) RETURNS bigint LANGUAGE sql STRICT AS $$
    SELECT least(given, CASE WHEN is_called THEN last_value ELSE 0 END) FROM messages_id_seq
$$;

CREATE FUNCTION has_pending(the_cursor bigint) RETURNS boolean
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    moment timestamptz := clock_timestamp();
BEGIN
    RETURN EXISTS (
        SELECT FROM cursors c WHERE id = the_cursor AND (
            EXISTS (SELECT FROM messages m WHERE m.channel_id = c.channel_id AND m.id > coalesce(c.last_message_id, 0))
            OR EXISTS (SELECT FROM readings WHERE cursor_id = c.id AND NOT died AND expires_at BETWEEN c.due_floor AND moment)));
END $$;

CREATE FUNCTION receive(the_channel bigint, the_cursor bigint, most integer, most_bytes integer, autocomplete boolean)
RETURNS SETOF messages LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    c cursors;
    passed bigint;
    read_limit integer;
    moment timestamptz;
    hidden_until timestamptz;
    expired bigint[];
    due bigint[];
    picked bigint[];
    again bigint[];
BEGIN
    -- An empty receive writes nothing.
    IF NOT has_pending(the_cursor) THEN RETURN; END IF;
    PERFORM pg_advisory_xact_lock_shared(retention_lock(the_channel));
    -- Readers of one cursor take turns.
    SELECT * INTO c FROM cursors WHERE id = the_cursor FOR NO KEY UPDATE;
    IF NOT FOUND THEN RETURN; END IF;
    passed := coalesce(c.last_message_id, 0);
    moment := clock_timestamp();
    SELECT coalesce(c.default_max_reads, default_max_reads),
           moment + make_interval(secs => coalesce(c.default_read_timeout, default_read_timeout, 30))
    INTO read_limit, hidden_until FROM channels WHERE id = the_channel;

    expired := ARRAY(
        SELECT message_id FROM (
            SELECT message_id FROM readings WHERE cursor_id = c.id AND NOT died AND expires_at BETWEEN c.due_floor AND moment
            ORDER BY expires_at, message_id LIMIT greatest(most, 2000)
        ) longest_due ORDER BY message_id LIMIT most);
    due := CASE WHEN expired = '{}' THEN expired ELSE lock_readings(c.id, expired) END;
    picked := ARRAY(
        SELECT id FROM (
            SELECT id, sum(size) OVER (ORDER BY id) - size AS before FROM (
                SELECT m.* FROM unnest(due) wanted,
                     LATERAL (SELECT id, size FROM messages WHERE channel_id = the_channel AND id = wanted LIMIT 1) m
                UNION ALL
                (SELECT id, size FROM messages WHERE channel_id = the_channel AND id > passed
                 ORDER BY id LIMIT most - cardinality(due))
            ) candidates
        ) weighed WHERE before < most_bytes ORDER BY id);
    again := picked[1:cardinality(due)];

    IF autocomplete THEN
        PERFORM drop_readings(c.id, again);
    ELSE
        UPDATE readings
        SET read_count = read_count + 1, max_reads = read_limit, expires_at = hidden_until, updated_at = moment,
            died = coalesce(read_limit > 0 AND read_count + 1 >= read_limit, false)
        WHERE cursor_id = c.id AND message_id = ANY (again) AND message_id BETWEEN again[1] AND again[cardinality(again)];
        INSERT INTO readings (cursor_id, message_id, expires_at, created_at, updated_at, read_count, max_reads, died)
        SELECT c.id, id, hidden_until, moment, moment, 1, read_limit, coalesce(read_limit = 1, false)
        FROM unnest(picked) id WHERE id > passed;
    END IF;
    UPDATE cursors
    SET last_message_id = greatest(last_message_id, picked[cardinality(picked)]), updated_at = moment,
        due_floor = CASE WHEN cardinality(expired) < most AND again = due THEN moment ELSE least(due_floor, moment) END
    WHERE id = c.id;
    RETURN QUERY
    SELECT m.* FROM unnest(again) wanted, LATERAL (SELECT * FROM messages WHERE channel_id = the_channel AND id = wanted LIMIT 1) m;
    RETURN QUERY
    SELECT * FROM messages WHERE channel_id = the_channel AND id > passed AND id <= picked[cardinality(picked)] ORDER BY id;
END $$;

-- `changes` holds the settings to replace, by column name.
CREATE FUNCTION change_cursor(the_cursor bigint, changes jsonb) RETURNS SETOF cursors LANGUAGE plpgsql AS $$
DECLARE
    c cursors;
BEGIN
    SELECT * INTO c FROM cursors WHERE id = the_cursor FOR NO KEY UPDATE;
    IF NOT FOUND THEN RETURN; END IF;
    c := jsonb_populate_record(c, changes);
    c.last_message_id := possible_position(c.last_message_id);
    PERFORM drop_readings(c.id, ARRAY(
        SELECT message_id FROM readings WHERE cursor_id = c.id AND message_id > coalesce(c.last_message_id, 0)));
    PERFORM pg_notify('maas_bus', c.channel_id::text);
    RETURN QUERY
    UPDATE cursors
    SET last_message_id = c.last_message_id, default_max_reads = c.default_max_reads,
        default_read_timeout = c.default_read_timeout, updated_at = now()
    WHERE id = c.id RETURNING *;
END $$;

-- Applies retention to the next `most` messages past `after`. `go_on_from` is null once no later one can be due.
CREATE FUNCTION sweep(the_channel bigint, after bigint, most integer, OUT removed bigint, OUT go_on_from bigint)
LANGUAGE plpgsql AS $$
DECLARE
    cutoff timestamptz;
    passed bigint;
    looked_at bigint[];
    doomed bigint[];
BEGIN
    removed := 0;
    PERFORM pg_advisory_xact_lock(retention_lock(the_channel));
    SELECT now() - make_interval(secs => nullif(force_message_expiration_time, 0)) INTO cutoff
    FROM channels WHERE id = the_channel AND expire_messages;
    IF NOT FOUND THEN RETURN; END IF;
    -- Null without cursors, which keeps everything: nobody has read it.
    SELECT min(coalesce(last_message_id, 0)) INTO passed FROM cursors WHERE channel_id = the_channel;

    SELECT array_agg(id ORDER BY id),
           array_agg(id) FILTER (WHERE created_at < cutoff OR NOT EXISTS (
               SELECT FROM cursors c, LATERAL (SELECT FROM readings WHERE cursor_id = c.id AND message_id = next.id LIMIT 1) r
               WHERE c.channel_id = the_channel))
    INTO looked_at, doomed
    FROM (SELECT id, created_at FROM messages WHERE channel_id = the_channel AND id > after ORDER BY id LIMIT most) next
    WHERE id <= passed OR created_at < cutoff;

    PERFORM drop_readings(id, doomed) FROM cursors WHERE channel_id = the_channel;
    DELETE FROM messages
    WHERE channel_id = the_channel AND id = ANY (doomed) AND id BETWEEN looked_at[1] AND looked_at[cardinality(looked_at)];
    GET DIAGNOSTICS removed = ROW_COUNT;
    go_on_from := looked_at[most];
END $$;
