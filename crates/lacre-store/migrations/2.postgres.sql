-- A serial is this plus `platform.last_serial`, which stands still on PostgreSQL. So a store that
-- is copied from SQLite goes on where it was.
CREATE SEQUENCE serials;
-- So that a role needs rights on the schema and the tables only.
GRANT USAGE ON SEQUENCE serials TO PUBLIC;

CREATE INDEX events_by_subject_2 ON events (subject_2, realm, (key + 0)) WHERE subject_2 IS NOT NULL;
