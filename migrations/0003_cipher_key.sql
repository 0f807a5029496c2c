-- The id of the cipher key that secrets are written with. The first secret sets it, and only `rotate-key` changes it.
ALTER TABLE head ADD COLUMN key_id text;
