//! Finding due work without scanning a backlog. A lane is one webhook's waiting deliveries.
//!
//! A lane's row holds a time that is no later than its earliest waiting delivery, unless the lane
//! is parked. Adding a delivery lowers that time, and whoever finds nothing due raises it again. A
//! lane that cannot send is parked, so that no node keeps coming back to it: new deliveries then
//! leave its time alone, until that time comes or its tenant changes.
//!
//! Every search for a lane's earliest delivery starts from that time. On PostgreSQL it so passes
//! over the rows that have been sent, which stay in the index for as long as a backup is running.
//!
//! Nodes have these rows in common, so a transaction gathers its changes and writes them last.

use std::collections::{BTreeMap, BTreeSet};

use lacre_core::Timestamp;

use crate::{
    NodeId, Realm, Result, TenantId, Tx, Webhook, WebhookId,
    background::BACKGROUND,
    database::{Bulk, Dialect, Kind, ToValue, Value, params},
    ids::webhook_numbers,
};

#[derive(Clone, Copy, Debug)]
pub struct DueLane {
    pub webhook: WebhookId,
    pub realm: Realm,
    pub due: Timestamp,
    /// Of its tenant.
    pub revision: i64,
    pub parked: bool,
}

/// Why a lane is not keeping up with what is due.
#[derive(Debug, Default)]
pub struct LaneTrouble {
    /// Why its webhook is set aside.
    pub fault: Option<String>,
    pub is_at_capacity: bool,
}

/// Where a walk over the due lanes goes on. None starts it.
pub type LaneCursor = Option<DueLane>;

/// What one transaction does to the lanes.
#[derive(Default)]
pub(crate) struct LaneChanges {
    woken: BTreeMap<WebhookId, (Realm, Timestamp)>,
    reset: Vec<i64>,
    at_capacity: Vec<i64>,
    parked: BTreeMap<(Timestamp, Option<String>), Vec<i64>>,
}

/// Takes the row's lock even when it leaves the time alone, which `write_lanes` relies on.
const WAKE: Bulk = Bulk {
    table: "lanes",
    columns: &[("webhook", Kind::Int), ("realm", Kind::Int), ("next_look", Kind::Int)],
    on_conflict: "ON CONFLICT (webhook) DO UPDATE SET next_look = excluded.next_look
                  WHERE excluded.next_look < lanes.next_look AND lanes.parked = 0",
};

const LEASE: Bulk = Bulk {
    table: "lane_leases",
    columns: &[("webhook", Kind::Int), ("node", Kind::Int)],
    on_conflict: "ON CONFLICT DO NOTHING",
};

const TROUBLED: &str = "(fault IS NOT NULL OR at_capacity = 1)";

/// A time before which no delivery of a row of `lanes` is due.
pub(crate) const NONE_BEFORE: &str = "CASE WHEN lanes.parked = 0 THEN lanes.next_look ELSE -1 END";

/// Likewise, with the background left out.
pub(crate) fn foreground_from() -> String {
    format!("CASE WHEN {NONE_BEFORE} > {BACKGROUND} THEN lanes.next_look ELSE {BACKGROUND} END")
}

fn earliest_waiting(from: &str) -> String {
    format!(
        "(SELECT due FROM queue WHERE node = 0 AND webhook = lanes.webhook AND due >= {from}
          ORDER BY due LIMIT 1)"
    )
}

impl Tx<'_> {
    /// Leaves out the lanes that are leased to other nodes.
    pub fn due_lanes(
        &mut self,
        node: NodeId,
        now: Timestamp,
        after: LaneCursor,
        limit: usize,
    ) -> Result<Vec<DueLane>> {
        let (due, webhook) = after.map_or((-1, 0), |lane| (lane.due.millis(), lane.webhook.0));
        self.query(
            "SELECT webhook, realm, next_look,
                 coalesce((SELECT revision FROM revisions WHERE tenant = lanes.realm / 2), 0), parked
             FROM lanes WHERE next_look <= $1 AND (next_look, webhook) > ($2, $3)
             AND coalesce((SELECT node FROM lane_leases l WHERE l.webhook = lanes.webhook), $5) = $5
             ORDER BY next_look, webhook LIMIT $4",
            &params![now, due, webhook, limit, node],
            |row| {
                Ok(DueLane {
                    webhook: row.take()?,
                    realm: row.take()?,
                    due: row.take()?,
                    revision: row.take()?,
                    parked: row.take()?,
                })
            },
        )
    }

    /// Leases the lanes that no node has, and gives those that are now this node's.
    pub fn lease_lanes(&mut self, node: NodeId, webhooks: &[WebhookId]) -> Result<Vec<WebhookId>> {
        let mut webhooks = webhook_numbers(webhooks);
        webhooks.sort_unstable();
        self.insert(
            &LEASE,
            webhooks.iter().map(|webhook| [Value::Int(*webhook), node.to_value()]),
        )?;
        self.column(
            "SELECT webhook FROM lane_leases WHERE webhook = ANY($1) AND node = $2",
            &params![webhooks, node],
        )
    }

    pub fn release_lanes(&mut self, node: NodeId, webhooks: &[WebhookId]) -> Result<()> {
        self.execute(
            "DELETE FROM lane_leases WHERE webhook = ANY($1) AND node = $2",
            &params![webhook_numbers(webhooks), node],
        )
    }

    pub fn release_lanes_except(&mut self, node: NodeId, keep: &[WebhookId]) -> Result<()> {
        self.execute(
            "DELETE FROM lane_leases WHERE node = $1 AND NOT (webhook = ANY($2))",
            &params![node, webhook_numbers(keep)],
        )
    }

    /// Has the lane looked at no later than `due`, unless it is parked.
    pub fn wake_lane(&mut self, webhook: WebhookId, realm: Realm, due: Timestamp) {
        let (_, earliest) = self.bookkeeping.lanes.woken.entry(webhook).or_insert((realm, due));
        *earliest = due.min(*earliest);
    }

    /// Has the lane's time set to that of its earliest waiting delivery, and ends its parking.
    pub fn reset_lane(&mut self, webhook: WebhookId) {
        self.bookkeeping.lanes.reset.push(webhook.0);
    }

    /// Like `reset_lane`, for a lane with more due than its receiver takes.
    pub fn reset_lane_at_capacity(&mut self, webhook: WebhookId) {
        self.reset_lane(webhook);
        self.bookkeeping.lanes.at_capacity.push(webhook.0);
    }

    /// Has the lane left alone until the given time, or until its tenant changes. With a `fault`,
    /// its webhook shows as set aside. The transaction must share the tenant's lock.
    pub fn park_lane(&mut self, webhook: WebhookId, until: Timestamp, fault: Option<String>) {
        self.bookkeeping.lanes.parked.entry((until, fault)).or_default().push(webhook.0);
    }

    pub(crate) fn write_lanes(
        &mut self,
        LaneChanges { woken, reset, at_capacity, parked }: LaneChanges,
        changed: &BTreeSet<TenantId>,
    ) -> Result<()> {
        let rows = woken
            .iter()
            .map(|(webhook, (realm, due))| [webhook.to_value(), realm.to_value(), due.to_value()]);
        self.insert(&WAKE, rows)?;
        // Whoever adds a delivery holds its lane's lock until committing. So with the lock in hand,
        // the next statement sees every delivery; a lane that another has locked stays due.
        let is_locked =
            self.lock_free_lanes(parked.values().flatten().chain(&reset).copied().collect())?;
        if !reset.is_empty() {
            let sql = format!(
                "UPDATE lanes SET next_look = coalesce({}, $2), parked = 0, fault = NULL,
                     at_capacity = CASE WHEN webhook = ANY($3) THEN 1 ELSE 0 END
                 WHERE webhook = ANY($1) AND {is_locked}",
                earliest_waiting(NONE_BEFORE)
            );
            self.execute(&sql, &params![reset, Timestamp::MAX, at_capacity])?;
        }
        for ((until, fault), webhooks) in parked {
            let sql = format!(
                "UPDATE lanes SET next_look = $2, parked = 1, fault = $3, at_capacity = 0
                 WHERE webhook = ANY($1) AND {is_locked}"
            );
            self.execute(&sql, &params![webhooks, until, fault])?;
        }
        // The engine's own changes concern no other lane, and it must not wait for their locks.
        if changed.is_empty() || self.shares_locks() {
            return Ok(());
        }
        let realms: Vec<_> = changed.iter().flat_map(|tenant| tenant.realms()).collect();
        self.execute(
            "UPDATE lanes SET next_look = 0, parked = 0, fault = NULL
             WHERE parked = 1 AND realm = ANY($1)",
            &params![realms],
        )
    }

    /// Locks those of the lanes that nobody else has, and gives a condition that picks them. It
    /// needs no answer, so it travels with the commit: a node that freezes then holds no lane.
    fn lock_free_lanes(&mut self, webhooks: Vec<i64>) -> Result<&'static str> {
        if webhooks.is_empty() || self.dialect() == Dialect::Sqlite {
            return Ok("true");
        }
        self.execute(
            "SELECT set_config('lacre.lanes', ARRAY(SELECT webhook FROM lanes
                 WHERE webhook = ANY($1) FOR UPDATE SKIP LOCKED)::text, true)",
            &params![webhooks],
        )?;
        Ok("webhook + 0 = ANY((SELECT current_setting('lacre.lanes')::bigint[])::bigint[])")
    }

    /// The webhooks whose lanes have no trouble are left out.
    pub fn lane_troubles(
        &mut self,
        row_ids: &[WebhookId],
    ) -> Result<BTreeMap<WebhookId, LaneTrouble>> {
        let sql = format!(
            "SELECT webhook, fault, at_capacity FROM lanes WHERE webhook = ANY($1) AND {TROUBLED}"
        );
        let troubles = self.query(&sql, &params![webhook_numbers(row_ids)], |row| {
            Ok((row.take()?, LaneTrouble { fault: row.take()?, is_at_capacity: row.take()? }))
        });
        Ok(troubles?.into_iter().collect())
    }

    /// The webhooks whose lanes have trouble, among the `limit` newest such lanes.
    pub fn troubled_webhooks(&mut self, before: i64, limit: usize) -> Result<Vec<Webhook>> {
        let sql = format!(
            "SELECT webhook FROM lanes WHERE {TROUBLED} AND webhook < $1
             ORDER BY webhook DESC LIMIT $2"
        );
        let row_ids = self.column(&sql, &params![before, limit])?;
        self.webhooks_by_row_id(&row_ids)
    }

    pub fn count_webhooks_set_aside(&mut self) -> Result<i64> {
        self.scalar("SELECT count(*) FROM lanes WHERE fault IS NOT NULL", &[])
    }

    /// When the longest-waiting due delivery became due, judging by the 1,000 oldest lanes. Parked
    /// lanes do not count.
    pub fn oldest_due(&mut self, now: Timestamp) -> Result<Option<Timestamp>> {
        // What waits for its receiver, or for an absent listener, is no sign of trouble in Lacre.
        let sql = format!(
            "SELECT {} FROM lanes WHERE next_look <= $1 AND parked = 0 AND at_capacity = 0 AND NOT EXISTS
             (SELECT 1 FROM webhooks WHERE key = lanes.webhook
              AND (expires_at IS NOT NULL OR hold IS NOT NULL))
             ORDER BY next_look LIMIT 1000", earliest_waiting(&foreground_from())
        );
        let earliest: Vec<Option<Timestamp>> = self.column(&sql, &params![now])?;
        Ok(earliest.into_iter().flatten().min().filter(|due| *due <= now))
    }
}
