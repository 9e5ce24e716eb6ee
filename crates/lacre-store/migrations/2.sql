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

-- Finding an event by its subject, its tags or its idempotency key, with or without its tenant.

-- The indexes of schema 1 begin with the realm, and building them again would take long. So new
-- events use these columns, whose indexes start empty. A tag has a line end before and after it.
ALTER TABLE events ADD COLUMN subject_2 TEXT;
ALTER TABLE events ADD COLUMN idempotency_key_2 TEXT;
ALTER TABLE events ADD COLUMN tags TEXT;
CREATE UNIQUE INDEX events_by_idempotency_key_2 ON events (idempotency_key_2, realm)
    WHERE idempotency_key_2 IS NOT NULL;

-- The hashes of tags and, on SQLite, of `subject_2`. There they wait in `new_terms` first.
CREATE TABLE new_terms (
    event BIGINT NOT NULL,
    hash BIGINT NOT NULL,
    realm BIGINT NOT NULL,
    PRIMARY KEY (event, hash)
) /* WITHOUT ROWID */;
CREATE TABLE terms (
    hash BIGINT NOT NULL,
    realm BIGINT NOT NULL,
    event BIGINT NOT NULL,
    PRIMARY KEY (hash, realm, event)
) /* WITHOUT ROWID */;

-- As JSON. A webhook with tags gets only the events that have one of them.
ALTER TABLE webhooks ADD COLUMN tags TEXT NOT NULL DEFAULT '[]';

-- Replays.

-- The next attempt is an extra one, after which the schedule goes on at `scheduled_at`.
ALTER TABLE queue ADD COLUMN scheduled_at BIGINT;
-- Someone has asked for the next attempt.
ALTER TABLE queue ADD COLUMN by_hand INTEGER;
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

-- Warnings.

-- When a webhook that still fails is reported, whether the operator and the tenant have been told,
-- and how its latest attempt failed. A row without `since` only keeps that the operator has been told.
ALTER TABLE failing ADD COLUMN warn_at BIGINT;
ALTER TABLE failing ADD COLUMN reported BIGINT NOT NULL DEFAULT 0;
ALTER TABLE failing ADD COLUMN warned BIGINT NOT NULL DEFAULT 0;
ALTER TABLE failing ADD COLUMN last_failure TEXT;
ALTER TABLE failing ADD COLUMN last_status BIGINT;
-- It began to fail before this schema.
ALTER TABLE failing ADD COLUMN inherited BIGINT NOT NULL DEFAULT 0;
UPDATE failing SET inherited = 1;
CREATE INDEX failing_by_warning ON failing (warn_at) WHERE warn_at IS NOT NULL;

-- When its tenant was last sent a warning about it.
ALTER TABLE webhooks ADD COLUMN warned_at BIGINT;
CREATE INDEX webhooks_held ON webhooks (realm) WHERE hold IS NOT NULL;
CREATE INDEX notices_by_webhook ON notices (webhook);

-- Has one row while most tenants are failing.
CREATE TABLE outage (
    id BIGINT PRIMARY KEY,
    since BIGINT NOT NULL
);

-- Evidence.

-- Where the attempt went and who asked for it, as `routes.rs` packs that. NULL before this schema.
ALTER TABLE attempts ADD COLUMN route BIGINT;

-- The URLs that webhooks have had. One that is no longer in use has a `next_look`, when retention
-- sees whether an attempt may still name it, and from the first look on a time by which it had `ended`.
ALTER TABLE webhooks ADD COLUMN url_version BIGINT NOT NULL DEFAULT 1;
CREATE TABLE urls (
    webhook BIGINT NOT NULL,
    version BIGINT NOT NULL,
    url TEXT NOT NULL,
    next_look BIGINT,
    ended BIGINT,
    PRIMARY KEY (webhook, version)
) /* WITHOUT ROWID */;
CREATE INDEX urls_by_next_look ON urls (next_look) WHERE next_look IS NOT NULL;
INSERT INTO urls (webhook, version, url) SELECT key, 1, url FROM webhooks WHERE credentials IS NOT NULL;

-- The IPv6 addresses that attempts went to, which are too long to be kept with each.
CREATE TABLE addresses (
    webhook BIGINT NOT NULL,
    address TEXT NOT NULL,
    number BIGINT NOT NULL,
    PRIMARY KEY (webhook, address)
) /* WITHOUT ROWID */;

-- As JSON, what the entry's action changed; and how many events or deliveries it touched.
ALTER TABLE audit ADD COLUMN changes TEXT;
ALTER TABLE audit ADD COLUMN touched BIGINT;

ALTER TABLE api_keys ADD COLUMN last_used_at BIGINT;
