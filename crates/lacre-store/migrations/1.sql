-- One text for both databases: SQLite reads BIGINT as INTEGER and BYTEA as BLOB, and obeys the
-- commented WITHOUT ROWID. Times are Unix milliseconds. A realm is one tenant's live or test side.
--
-- Listing indexes hold an expression, such as `key + 0`, so that a listing can only be answered from
-- them: given plain `key`, a planner may walk the primary key through every other tenant's rows.

-- Exactly one row. It is found by its id, since PostgreSQL would scan all its earlier versions.
CREATE TABLE platform (
    serial BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    paused BIGINT NOT NULL,
    resumes BIGINT NOT NULL,
    master_key_check BYTEA,
    admin_key_hash BYTEA,
    branding TEXT,
    id BIGINT PRIMARY KEY
);
INSERT INTO platform (id, serial, revision, paused, resumes) VALUES (0, 0, 0, 0, 0);

-- The revision at which each tenant last changed, which tells nodes what to drop from their caches.
CREATE TABLE changes (
    tenant BIGINT PRIMARY KEY,
    revision BIGINT NOT NULL
);
CREATE INDEX changes_by_revision ON changes (revision);

CREATE TABLE tenants (
    key BIGINT PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    contract TEXT NOT NULL,
    notify_email TEXT,
    locale TEXT NOT NULL,
    paused BIGINT NOT NULL,
    created_at BIGINT NOT NULL
);

-- A platform key has a scope and tenant -1; a tenant key has an environment.
CREATE TABLE api_keys (
    key BIGINT PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    hash BYTEA NOT NULL UNIQUE,
    name TEXT NOT NULL,
    hint TEXT NOT NULL,
    tenant BIGINT NOT NULL,
    access TEXT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX api_keys_by_tenant ON api_keys (tenant, (key + 0));

-- Portal links and the logins made from them. Without a realm, an operator's login.
CREATE TABLE logins (
    hash BYTEA PRIMARY KEY,
    is_link BIGINT NOT NULL,
    api_key BIGINT NOT NULL,
    realm BIGINT,
    expires_at BIGINT NOT NULL
);
CREATE INDEX logins_by_realm ON logins (realm);
CREATE INDEX logins_by_expiry ON logins (expires_at);

CREATE TABLE webhooks (
    key BIGINT PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    realm BIGINT NOT NULL,
    url TEXT NOT NULL,
    events TEXT NOT NULL,
    description TEXT NOT NULL,
    -- Secrets and custom headers, sealed with the master key. NULL once the webhook is deleted:
    -- the row stays so that its deliveries can still name it.
    credentials BYTEA,
    max_concurrency BIGINT,
    rate_limit BIGINT,
    disabled_at BIGINT,
    disabled_reason TEXT,
    -- Set on a listener: a temporary webhook whose deliveries are fetched, not sent.
    expires_at BIGINT,
    created_at BIGINT NOT NULL
);
CREATE INDEX webhooks_by_realm ON webhooks (realm, (key + 0)) WHERE credentials IS NOT NULL;
CREATE INDEX webhooks_deleted ON webhooks (realm) WHERE credentials IS NULL;
CREATE INDEX webhooks_by_disabling ON webhooks (disabled_at) WHERE disabled_at IS NOT NULL;
CREATE INDEX webhooks_by_expiry ON webhooks (expires_at) WHERE expires_at IS NOT NULL;

-- Only webhooks that have failed since their last success, so success has nothing to write.
CREATE TABLE failing (
    webhook BIGINT PRIMARY KEY,
    consecutive_failures BIGINT NOT NULL,
    since BIGINT
);

-- Body templates by content hash: a delivery keeps the one that it was created under.
CREATE TABLE body_formats (
    fingerprint BIGINT PRIMARY KEY,
    source TEXT NOT NULL
);

-- An event's deliveries have the `fanout` keys that follow its own.
CREATE TABLE events (
    key BIGINT PRIMARY KEY,
    salt BIGINT NOT NULL,
    realm BIGINT NOT NULL,
    occurred_at BIGINT NOT NULL,
    body_format BIGINT NOT NULL,
    type_hash INTEGER NOT NULL,
    fanout INTEGER NOT NULL,
    type TEXT NOT NULL,
    subject TEXT,
    idempotency_key TEXT,
    receipt TEXT,
    -- NULL once erased.
    data BYTEA
);
-- Other events are listed through their deliveries. An index of them all would have each commit
-- write a page for each tenant in it, while publishers wait.
CREATE INDEX events_unmatched ON events (realm, type_hash, (key + 0)) WHERE fanout = 0;
CREATE INDEX events_by_subject ON events (realm, subject, (key + 0)) WHERE subject IS NOT NULL;
CREATE UNIQUE INDEX events_by_idempotency_key ON events (realm, idempotency_key)
    WHERE idempotency_key IS NOT NULL;

-- Pending deliveries. The event's key is `key - position`. Node 0 means waiting; any other node
-- is sending it now.
CREATE TABLE queue (
    key BIGINT PRIMARY KEY,
    realm BIGINT NOT NULL,
    webhook BIGINT NOT NULL,
    due BIGINT NOT NULL,
    node BIGINT NOT NULL,
    position INTEGER NOT NULL,
    type_hash INTEGER NOT NULL,
    size INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    scheduled_attempts INTEGER NOT NULL,
    secret INTEGER NOT NULL,
    -- Someone asked for a replay while it was being sent.
    replay INTEGER NOT NULL
);
CREATE INDEX queue_by_lane ON queue (webhook, due) WHERE node = 0;
CREATE INDEX queue_by_shelf
    ON queue (node, realm, (webhook * 65536 + type_hash), (key - position));

-- Finished deliveries. Status 1 is delivered, 2 dead, 3 cancelled.
CREATE TABLE history (
    key BIGINT PRIMARY KEY,
    realm BIGINT NOT NULL,
    webhook BIGINT NOT NULL,
    ended_at BIGINT NOT NULL,
    position INTEGER NOT NULL,
    type_hash INTEGER NOT NULL,
    size INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    status INTEGER NOT NULL,
    reason TEXT
);
CREATE INDEX history_by_shelf
    ON history (realm, status, (webhook * 65536 + type_hash), (key - position));
CREATE INDEX dead_letters_by_webhook ON history (webhook, (key + 0)) WHERE status = 2;

CREATE TABLE attempts (
    delivery BIGINT NOT NULL,
    started_at BIGINT NOT NULL,
    number INTEGER NOT NULL,
    duration_ms INTEGER NOT NULL,
    status INTEGER,
    failure TEXT,
    error TEXT,
    response BYTEA,
    PRIMARY KEY (delivery, number)
) /* WITHOUT ROWID */;

-- For each webhook, a time no later than its earliest waiting delivery, so that finding work never
-- scans a backlog.
CREATE TABLE lanes (
    webhook BIGINT PRIMARY KEY,
    realm BIGINT NOT NULL,
    due BIGINT NOT NULL
);
CREATE INDEX lanes_by_due ON lanes (due, webhook);

CREATE TABLE nodes (
    key BIGINT PRIMARY KEY,
    slot BIGINT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    version TEXT NOT NULL,
    in_flight BIGINT NOT NULL,
    started_at BIGINT NOT NULL,
    renewed_at BIGINT NOT NULL
);

-- A webhook with a limit of its own is sent to by one node only.
CREATE TABLE lane_leases (
    webhook BIGINT PRIMARY KEY,
    node BIGINT NOT NULL
);

-- Exact totals, kept in several rows so that nodes do not wait for each other.
CREATE TABLE totals (
    shard BIGINT PRIMARY KEY,
    waiting BIGINT NOT NULL,
    dead BIGINT NOT NULL
);

-- Attempts by webhook and hour. Webhook 0 is the whole platform, by minute.
CREATE TABLE activity (
    start BIGINT NOT NULL,
    webhook BIGINT NOT NULL,
    succeeded BIGINT NOT NULL,
    failed BIGINT NOT NULL,
    duration_ms BIGINT NOT NULL,
    PRIMARY KEY (start, webhook)
) /* WITHOUT ROWID */;

-- Work too large for one transaction. Jobs take turns, lowest `turn` first.
CREATE TABLE jobs (
    turn BIGINT PRIMARY KEY,
    job TEXT NOT NULL
);

-- Emails that have yet to be sent.
CREATE TABLE notices (
    key BIGINT PRIMARY KEY,
    webhook BIGINT NOT NULL,
    realm BIGINT NOT NULL,
    reason TEXT NOT NULL,
    last_status BIGINT,
    consecutive_failures BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    due BIGINT NOT NULL,
    tries BIGINT NOT NULL,
    error TEXT
);
CREATE INDEX notices_by_due ON notices (due);
CREATE INDEX notices_by_realm ON notices (realm);

CREATE TABLE audit (
    key BIGINT PRIMARY KEY,
    at BIGINT NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    tenant TEXT,
    environment TEXT,
    target TEXT
);
CREATE INDEX audit_by_tenant ON audit (tenant, (key + 0));
