-- Locks for each tenant, and faults that stay where they are.

-- A node of schema 1 takes other locks, so none of its transactions may succeed from here on. Each
-- kind that it has names one of the columns that are dropped or renamed below.
ALTER TABLE platform DROP COLUMN revision;
ALTER TABLE platform RENAME COLUMN serial TO last_serial;
ALTER TABLE nodes RENAME COLUMN in_flight TO open_requests;
ALTER TABLE activity RENAME COLUMN start TO period;
ALTER TABLE jobs RENAME COLUMN turn TO position;
ALTER TABLE lanes RENAME COLUMN due TO next_look;

-- A job's position is a serial, which must be past those that are stored.
UPDATE platform SET last_serial = last_serial + (SELECT coalesce(max(position), 0) FROM jobs);

-- Each tenant counts its own changes. Tenant -1 stands for the platform's keys.
DROP INDEX changes_by_revision;
ALTER TABLE changes RENAME TO revisions;

-- Raising a node's epoch voids the transactions that it began before. `fault` says why it cannot send.
ALTER TABLE nodes ADD COLUMN epoch BIGINT NOT NULL DEFAULT 0;
ALTER TABLE nodes ADD COLUMN fault TEXT;

-- A parked lane is left alone until its `next_look`, or until its tenant changes. `fault` says why its
-- webhook is set aside.
ALTER TABLE lanes ADD COLUMN parked BIGINT NOT NULL DEFAULT 0;
ALTER TABLE lanes ADD COLUMN fault TEXT;
-- More is due in the lane than its receiver takes.
ALTER TABLE lanes ADD COLUMN at_capacity BIGINT NOT NULL DEFAULT 0;
CREATE INDEX lanes_parked ON lanes (realm) WHERE parked = 1;
CREATE INDEX lanes_troubled ON lanes (webhook) WHERE fault IS NOT NULL OR at_capacity = 1;

-- Why the whole webhook waits, and until when. Afterwards it is probed.
ALTER TABLE webhooks ADD COLUMN hold TEXT;
ALTER TABLE webhooks ADD COLUMN held_until BIGINT;

-- A provisional delivery was made while its webhook's event types could not be read. `fault` says
-- why Lacre could not make the last attempt. Neither database rewrites the table for these.
ALTER TABLE queue ADD COLUMN provisional INTEGER NOT NULL DEFAULT 0;
ALTER TABLE queue ADD COLUMN fault TEXT;

-- Transactions take the rows of the totals in rotation.
WITH RECURSIVE shards (shard) AS (SELECT 0 UNION ALL SELECT shard + 1 FROM shards WHERE shard < 63)
INSERT INTO totals (shard, waiting, dead) SELECT shard, 0, 0 FROM shards WHERE true
ON CONFLICT DO NOTHING;

-- Requests that act once.

-- The first answer to each request that must act only once, sealed with the master key. It is NULL
-- while the request is being carried out. `tenant` and `object` are public ids: the answer goes
-- when either does.
CREATE TABLE answers (
    hash BYTEA PRIMARY KEY,
    tenant TEXT,
    object TEXT,
    answer BYTEA,
    expires_at BIGINT NOT NULL
);
CREATE INDEX answers_by_tenant ON answers (tenant) WHERE tenant IS NOT NULL;
CREATE INDEX answers_by_object ON answers (object) WHERE object IS NOT NULL;
CREATE INDEX answers_by_expiry ON answers (expires_at);

-- The highest value that each limit on a publish has had. A request up to that size may be the
-- repeat of one that was accepted.
CREATE TABLE highest_limits (
    name TEXT PRIMARY KEY,
    bytes BIGINT NOT NULL
);

-- Logins that end together.

-- The hash of the console's login that a portal's link or login came from, and ends with.
ALTER TABLE logins ADD COLUMN console_login BYTEA;
-- As JSON, the links that a login's browser came in by. Signing out ends them.
ALTER TABLE logins ADD COLUMN links TEXT NOT NULL DEFAULT '[]';

-- Has a row once `copy-store` has copied this store, which must then never send again.
CREATE TABLE moved (destination TEXT NOT NULL);

-- Subjects that are indexed later.

-- An event has its subject in `subject`, which is indexed, or else here, with a row in one of the two
-- tables below.
ALTER TABLE events ADD COLUMN hashed_subject TEXT;
CREATE TABLE new_subjects (
    event BIGINT PRIMARY KEY,
    realm BIGINT NOT NULL,
    hash BIGINT NOT NULL
);
CREATE TABLE subjects (
    hash BIGINT NOT NULL,
    realm BIGINT NOT NULL,
    event BIGINT NOT NULL,
    PRIMARY KEY (hash, realm, event)
) /* WITHOUT ROWID */;

-- Replays.

-- The next attempt is an extra one, after which the schedule goes on at `scheduled_at`.
ALTER TABLE queue ADD COLUMN scheduled_at BIGINT;
-- The time that the receiver's `Retry-After` asked for.
ALTER TABLE queue ADD COLUMN not_before BIGINT;
-- It has died before, and counted towards disabling its webhook then. In `history`, a `reason` other
-- than the disabling says so too.
ALTER TABLE queue ADD COLUMN counted INTEGER;
ALTER TABLE history ADD COLUMN counted INTEGER;
-- The job that queued it, and how it had ended, for putting it back if the job is stopped.
ALTER TABLE queue ADD COLUMN job BIGINT;
ALTER TABLE queue ADD COLUMN was_status INTEGER;
ALTER TABLE queue ADD COLUMN was_reason TEXT;
ALTER TABLE queue ADD COLUMN was_ended_at BIGINT;

-- Nothing is claimed from its background, while a job that was stopped is taken out of that.
ALTER TABLE lanes ADD COLUMN undoing BIGINT NOT NULL DEFAULT 0;

-- The deliveries that an event was given after it was accepted. A row lasts as long as its event.
CREATE TABLE added_deliveries (
    event BIGINT NOT NULL,
    webhook BIGINT NOT NULL,
    delivery BIGINT NOT NULL UNIQUE,
    PRIMARY KEY (event, webhook)
) /* WITHOUT ROWID */;

-- What a caller can ask about a job.
CREATE TABLE job_records (
    key BIGINT PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    realm BIGINT NOT NULL,
    webhook BIGINT NOT NULL,
    action TEXT NOT NULL,
    status TEXT NOT NULL,
    total BIGINT NOT NULL,
    taken BIGINT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX job_records_by_realm ON job_records (realm, (key + 0));
