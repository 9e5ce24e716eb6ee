//! Where each attempt went, and whether someone asked for it, in eight bytes.
//!
//! An attempt names its URL by a version, which `urls` keeps for each that its webhook has had. So
//! settling writes nothing more than the attempt's own row. An IPv4 address fits in that row, and
//! an IPv6 address is named by a number in `addresses`. A URL may hold a secret, so retention
//! removes an earlier one once no delivery from its time is left.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    time::Duration,
};

use lacre_core::Timestamp;

use crate::{
    DeliveryFilter, EventFilter, IdRange, Realm, Result, Tx, WebhookId,
    database::{ToValue, params},
    ids::webhook_numbers,
    listing::Listed,
};

const LOOK_EVERY: Duration = Duration::from_hours(24);
const CLOCKS_MAY_DIFFER: Duration = Duration::from_mins(1);

/// The low 32 bits hold the address, or its number. These are stored, so they never change.
const IS_IPV4: i64 = 1 << 32;
const IS_IPV6: i64 = 1 << 33;
const BY_HAND: i64 = 1 << 34;
const URL_VERSION_SHIFT: u32 = 35;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Route {
    /// None if the receiver pulled the delivery.
    pub url_version: Option<u32>,
    /// None if none was dialled.
    pub address: Option<IpAddr>,
    pub by_hand: bool,
}

/// The IPv6 addresses that a transaction has looked up.
pub(crate) type Numbered = BTreeMap<(WebhookId, Ipv6Addr), u32>;

impl Tx<'_> {
    pub(crate) fn pack_route(
        &mut self,
        webhook: WebhookId,
        route: Route,
        known: &mut Numbered,
    ) -> Result<i64> {
        let address = match route.address {
            None => 0,
            Some(IpAddr::V4(address)) => IS_IPV4 | i64::from(address.to_bits()),
            Some(IpAddr::V6(address)) => {
                let number = match known.get(&(webhook, address)) {
                    Some(number) => *number,
                    None => self.number_address(webhook, address)?,
                };
                known.insert((webhook, address), number);
                IS_IPV6 | i64::from(number)
            }
        };
        let url = i64::from(route.url_version.unwrap_or(0)) << URL_VERSION_SHIFT;
        Ok(url | if route.by_hand { BY_HAND } else { 0 } | address)
    }

    fn number_address(&mut self, webhook: WebhookId, address: Ipv6Addr) -> Result<u32> {
        let (address, sql) = (
            address.to_string(),
            "SELECT number FROM addresses WHERE webhook = $1 AND address = $2",
        );
        if let Some(number) = self.column(sql, &params![webhook, address])?.pop() {
            return Ok(number);
        }
        let number = self.next_serial()? as u32;
        self.execute(
            "INSERT INTO addresses (webhook, address, number) VALUES ($1, $2, $3)
             ON CONFLICT DO NOTHING",
            &params![webhook, address, number],
        )?;
        self.scalar(sql, &params![webhook, address])
    }

    /// Each with its URL.
    pub(crate) fn unpack_routes(
        &mut self,
        packed: &[(WebhookId, i64)],
    ) -> Result<Vec<(Route, Option<String>)>> {
        let urls =
            self.look_up("SELECT webhook, version, url FROM urls", "version", packed, |bits| {
                Some(bits >> URL_VERSION_SHIFT)
            })?;
        let low = |bits: i64| bits & i64::from(u32::MAX);
        let select = "SELECT webhook, number, address FROM addresses";
        let addresses = self
            .look_up(select, "number", packed, |bits| (bits & IS_IPV6 != 0).then(|| low(bits)))?;
        let unpack = |&(webhook, bits): &(WebhookId, i64)| {
            let version = bits >> URL_VERSION_SHIFT;
            let address = match bits & (IS_IPV4 | IS_IPV6) {
                IS_IPV4 => Some(Ipv4Addr::from_bits(bits as u32).into()),
                IS_IPV6 => addresses.get(&(webhook, low(bits))).and_then(|it| it.parse().ok()),
                _ => None,
            };
            let url_version = Some(version as u32).filter(|version| *version > 0);
            let route = Route { url_version, address, by_hand: bits & BY_HAND != 0 };
            (route, urls.get(&(webhook, version)).cloned())
        };
        Ok(packed.iter().map(unpack).collect())
    }

    fn look_up(
        &mut self,
        select: &str,
        column: &str,
        packed: &[(WebhookId, i64)],
        number_in: impl Fn(i64) -> Option<i64>,
    ) -> Result<BTreeMap<(WebhookId, i64), String>> {
        let wanted =
            packed.iter().filter_map(|(webhook, bits)| Some((*webhook, number_in(*bits)?)));
        let wanted = BTreeSet::from_iter(wanted);
        let found = self.query_each(
            &format!("{select} WHERE webhook = $1 AND {column} = $2 LIMIT 1"),
            wanted.iter().map(|(webhook, number)| [webhook.to_value(), number.to_value()]),
            |row| Ok(((row.take()?, row.take()?), row.take().unwrap_or_default())),
        )?;
        Ok(found.into_iter().collect())
    }

    /// Call it after saving or deleting the webhooks.
    pub(crate) fn keep_urls(&mut self, webhooks: &[WebhookId]) -> Result<()> {
        const CURRENT: &str = "FROM webhooks WHERE length(credentials) > 0 AND key";
        let sql = format!(
            "INSERT INTO urls (webhook, version, url) SELECT key, url_version, url {CURRENT} = ANY($1)
             ON CONFLICT DO NOTHING"
        );
        self.execute(&sql, &params![webhook_numbers(webhooks)])?;
        let sql = format!(
            "UPDATE urls SET next_look = 0 WHERE webhook = ANY($1) AND next_look IS NULL
             AND version <> coalesce((SELECT url_version {CURRENT} = urls.webhook), 0)"
        );
        self.execute(&sql, &params![webhook_numbers(webhooks)])
    }

    /// Looks at some of the URLs that are no longer in use. True when there may be more.
    pub(crate) fn expire_urls(&mut self, now: Timestamp) -> Result<bool> {
        let found: Vec<(WebhookId, i64, Option<Timestamp>, Realm)> = self.query(
            "SELECT webhook, version, ended, coalesce((SELECT realm FROM webhooks WHERE key = webhook), 0)
             FROM urls WHERE next_look <= $1 ORDER BY next_look LIMIT 4 FOR UPDATE SKIP LOCKED",
            &params![now],
            |row| Ok((row.take()?, row.take()?, row.take()?, row.take()?)),
        )?;
        for &(webhook, version, ended, realm) in &found {
            let row_ids = IdRange::created(None, ended.map(|ended| ended + CLOCKS_MAY_DIFFER));
            let events = EventFilter { row_ids, ..EventFilter::all(realm) };
            let filter = DeliveryFilter { webhook: Some(webhook), ..DeliveryFilter::of(events) };
            // On PostgreSQL a delivery that a replay takes from history could escape one search.
            let mut may_be_named = ended.is_none();
            for _ in 0..2 {
                may_be_named = may_be_named
                    || !self.listed_row_ids(&filter, Listed::Deliveries, 1)?.is_empty();
            }
            match may_be_named {
                true => self.execute(
                    "UPDATE urls SET ended = $3, next_look = $4 WHERE webhook = $1 AND version = $2",
                    &params![webhook, version, ended.unwrap_or(now), now + LOOK_EVERY],
                ),
                false => self.execute("DELETE FROM urls WHERE webhook = $1 AND version = $2", &params![webhook, version]),
            }?;
        }
        Ok(!found.is_empty())
    }
}
