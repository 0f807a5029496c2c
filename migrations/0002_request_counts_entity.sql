-- The inventory asks who has requested each entity of a page. Without `last_at` in it, counting leaves the index alone.
CREATE INDEX request_counts_entity ON request_counts (entity);
