//! Finding events and tenants without knowing whose they are.
//!
//! An index is searched realm by realm, jumping from each to the next, so one tenant's million
//! events with a tag hide no other's. The indexes of schema 1 begin with the realm, so there every
//! realm that still has such events is visited.

use lacre_core::RowId;

use crate::{
    Event, Realm, Result, Tenant, TenantId, Tx,
    database::{ToValue, Value, params},
    terms::hash,
};

impl Tx<'_> {
    /// Events, without their data, whose subject, tag or idempotency key may be `text`: the newest
    /// of each realm that has any. If there are more than `limit`, so many or more are given.
    pub fn events_with_term(&mut self, text: &str, limit: usize) -> Result<Vec<Event>> {
        let (term, hash) = (Value::Text(text), Value::Int(hash(text)));
        let mut row_ids = self.column(
            "SELECT event FROM (SELECT event,
                     row_number() OVER (PARTITION BY realm ORDER BY event DESC) turn
                 FROM new_terms WHERE hash = $1) ranked
             ORDER BY turn, event DESC LIMIT $2",
            &[hash, limit.to_value()],
        )?;
        row_ids.extend(self.newest_of_each_realm(("terms", "event"), ("hash", hash), limit)?);
        for column in self.subject_indexes().iter().chain(&["idempotency_key", "idempotency_key_2"])
        {
            row_ids.extend(self.newest_of_each_realm(
                ("events", "key + 0"),
                (column, term),
                limit,
            )?);
        }
        self.events_without_data(row_ids)
    }

    fn newest_of_each_realm(
        &mut self,
        (table, event): (&str, &str),
        (column, value): (&str, Value),
        limit: usize,
    ) -> Result<Vec<RowId>> {
        let begins_with_realm = matches!(column, "subject" | "idempotency_key");
        let scope = format!("{column} {}", if begins_with_realm { "IS NOT NULL" } else { "= $1" });
        let sql = format!(
            "WITH RECURSIVE realms (last) AS (
                 SELECT CAST(-1 AS BIGINT)
                 UNION ALL
                 SELECT (SELECT realm FROM {table} WHERE {scope} AND realm > last ORDER BY realm LIMIT 1)
                 FROM realms WHERE last IS NOT NULL)
             SELECT last FROM realms
             WHERE (SELECT 1 FROM {table} WHERE {column} = $1 AND realm = last LIMIT 1) = 1 LIMIT $2"
        );
        let realms: Vec<Realm> = self.column(&sql, &[value, limit.to_value()])?;
        let sql = format!(
            "SELECT {event} FROM {table} WHERE {column} = $1 AND realm = $2
             ORDER BY {event} DESC LIMIT $3"
        );

        let sets = realms.iter().map(|realm| [value, realm.to_value(), limit.to_value()]);
        self.query_each(&sql, sets, |row| row.take())
    }

    /// Newest first, those whose names contain the text, in any letter case.
    pub fn tenants_named(&mut self, text: &str, limit: usize) -> Result<Vec<Tenant>> {
        // SQLite knows the cases of ASCII only, so there the pattern only finds candidates.
        let is_uncertain =
            |c: char| "%_\\".contains(c) || !c.is_ascii() && (c.is_lowercase() || c.is_uppercase());
        let (text, is_exact) = (text.to_lowercase(), !text.contains(is_uncertain));
        let pattern = format!("%{}%", text.replace(is_uncertain, "%"));
        let candidates: Vec<(TenantId, String)> = self.query(
            "SELECT key, name FROM tenants WHERE key > 0 AND lower(name) LIKE $1
             ORDER BY key DESC LIMIT $2",
            &params![pattern, if is_exact { limit as i64 } else { i64::MAX }],
            |row| Ok((row.take()?, row.take().unwrap_or_default())),
        )?;
        let named = candidates.iter().filter(|(_, name)| name.to_lowercase().contains(&text));
        let row_ids: Vec<_> = named.map(|(row_id, _)| *row_id).take(limit).collect();
        let mut tenants = self.tenants_by_row_id(&row_ids)?;
        tenants.sort_by_key(|tenant| -tenant.row_id.0);
        Ok(tenants)
    }

    /// The realm of the webhook with that id, and whether it is deleted.
    pub fn realm_of_webhook(&mut self, id: &str) -> Result<Option<(Realm, bool)>> {
        let sql = "SELECT realm, coalesce(length(credentials), 0) FROM webhooks WHERE id = $1";
        Ok(self.query(sql, &params![id], |row| Ok((row.take()?, !row.take::<bool>()?)))?.pop())
    }

    pub fn realm_of_job(&mut self, id: &str) -> Result<Option<Realm>> {
        Ok(self.column("SELECT realm FROM job_records WHERE id = $1", &params![id])?.pop())
    }
}
