//! Checking a change to a webhook, and applying it.

use std::collections::{BTreeMap, BTreeSet};

use lacre_core::{DisabledReason, Timestamp, contract::Contract, name};
use lacre_dispatch::lifecycle;
use lacre_sender::{Target, Trust, UrlRejection, check_header};
use lacre_store::{Tx, Webhook};

use super::{MASK, WebhookChange, require_intact};
use crate::{
    Account, Problem, Result, Service,
    input::{check_name, check_tags, check_text},
};

const MOST_EVENT_TYPES: usize = 500;
const MOST_TAGS: usize = 100;
const MOST_HEADERS: usize = 20;

/// A change that has passed every check that needs no transaction.
pub(crate) struct CheckedChange {
    change: WebhookChange,
    target: Option<Target>,
}

impl Service {
    pub(crate) async fn check_change(
        &self,
        account: &Account,
        change: WebhookChange,
    ) -> Result<CheckedChange> {
        let contract = &account.contract;
        change.events.iter().try_for_each(|events| check_types("events", contract, events))?;
        change.tags.iter().try_for_each(|tags| check_tags(tags, MOST_TAGS))?;
        change.description.iter().try_for_each(|text| check_text("description", text, 1000))?;
        change.headers.iter().try_for_each(|headers| check_headers(contract, headers))?;
        check_limit("maxConcurrency", change.max_concurrency.flatten(), 1000)?;
        check_limit("rateLimit", change.rate_limit.flatten(), 100_000)?;
        let target = change.url.as_deref().map(|url| self.parse_url(url)).transpose()?;
        if let Some(target) = &target {
            self.context.sender.check(target, &contract.webhooks.ports, Trust::Guarded).await?;
        }
        Ok(CheckedChange { change, target })
    }

    pub(crate) fn parse_url(&self, url: &str) -> Result<Target> {
        let most = self.settings.limits.url_characters;
        let within_limit = |url: &str| match url.chars().count() <= most {
            true => Ok(()),
            false => Err(UrlRejection::TooLong(most)),
        };
        within_limit(url.trim())?;
        let target = Target::parse(url)?;
        within_limit(target.as_str())?;
        Ok(target)
    }

    /// A secret that the platform brings, or else a new one.
    pub(crate) fn choose_secret(
        &self,
        account: &Account,
        supplied: Option<String>,
    ) -> Result<String> {
        let Some(supplied) = supplied else {
            return Ok(account.contract.new_secret(rand::random()));
        };
        if !account.is_platform() {
            return Err(Problem::PlatformOnly { field: "secret" }.into());
        }
        let secret = supplied.trim();
        check_text("secret", secret, 1024)?;
        account
            .contract
            .check_secret(secret)
            .map_err(|error| Problem::invalid(error).at("secret"))?;
        Ok(secret.into())
    }
}

pub(crate) fn check_types(field: &str, contract: &Contract, events: &[String]) -> Result<()> {
    if events.len() > MOST_EVENT_TYPES {
        return Err(Problem::TooManyItems { most: MOST_EVENT_TYPES }.at(field));
    }
    let check = |pattern: &String| {
        name::check(pattern, name::LONGEST_EVENT_TYPE)?;
        contract.has_type_matching(pattern).then_some(()).ok_or_else(|| Problem::MatchesNoType {
            pattern: pattern.clone(),
            contract: contract.name.clone(),
        })
    };
    events.iter().try_for_each(check).map_err(|problem| problem.at(field))
}

fn check_headers(contract: &Contract, headers: &BTreeMap<String, String>) -> Result<()> {
    if headers.len() > MOST_HEADERS {
        return Err(Problem::TooManyItems { most: MOST_HEADERS }.at("headers"));
    }
    let mut seen = BTreeSet::new();
    headers.iter().try_for_each(|(name, value)| {
        check_name("headers", name)?;
        check_text("headers", value, 4096)?;
        check_header(name, value).map_err(|error| Problem::from(error).at("headers"))?;
        if contract.sets_header(name) {
            return Err(Problem::HeaderOfContract { name: name.clone() }.at("headers"));
        }
        if !seen.insert(name.to_ascii_lowercase()) {
            return Err(Problem::HeaderTwice { name: name.clone() }.at("headers"));
        }
        Ok(())
    })
}

fn check_limit(field: &str, limit: Option<u32>, most: u32) -> Result<()> {
    match limit.is_none_or(|limit| (1..=most).contains(&limit)) {
        true => Ok(()),
        false => Err(Problem::OutOfRange { least: 1, most: most.into() }.at(field)),
    }
}

fn stored_value<'h>(headers: &'h BTreeMap<String, String>, name: &str) -> Option<&'h String> {
    headers.iter().find_map(|(stored, value)| stored.eq_ignore_ascii_case(name).then_some(value))
}

/// A value is kept by its mask or replaced whole. One that was edited around the mask would put
/// asterisks in the place of a credential.
fn check_mask(name: &str, value: &str, is_stored: bool) -> Result<(), Problem> {
    let half = &MASK[..MASK.len() / 2];
    let is_remnant =
        is_stored && value.contains(half) || value.len() > 1 && value.bytes().all(|it| it == b'*');
    match value {
        MASK if is_stored => Ok(()),
        MASK => Err(Problem::MaskWithoutValue { name: name.into() }),
        _ if value.contains(MASK) || is_remnant => Err(Problem::MaskEdited { name: name.into() }),
        _ => Ok(()),
    }
}

impl CheckedChange {
    /// Changes the webhook, and saves it.
    pub fn save(self, tx: &mut Tx, webhook: &mut Webhook, now: Timestamp) -> Result<()> {
        let (is_active, url) = (self.is_active(), webhook.url.clone());
        self.apply(webhook)?;
        require_intact(webhook)?;
        match (is_active, webhook.disabled) {
            (Some(true), Some(_)) => lifecycle::enable(tx, webhook)?,
            (Some(false), None) => lifecycle::disable(tx, webhook, DisabledReason::Manual, now)?,
            _ => tx.save_webhook(webhook)?,
        }
        // Nothing has failed at the new URL.
        if webhook.url != url {
            tx.withdraw_warnings(&[webhook.row_id])?;
        }
        Ok(())
    }

    pub fn is_active(&self) -> Option<bool> {
        self.change.is_active
    }

    /// All of it but `is_active`, which also moves deliveries.
    pub fn apply(self, webhook: &mut Webhook) -> Result<()> {
        let WebhookChange {
            events, tags, description, headers, max_concurrency, rate_limit, ..
        } = self.change;
        let replaced = [
            ("url", self.target.is_some()),
            ("events", events.is_some()),
            ("tags", tags.is_some()),
            ("description", description.is_some()),
            ("max_concurrency", max_concurrency.is_some()),
            ("rate_limit", rate_limit.is_some()),
        ];
        for (column, _) in replaced.into_iter().filter(|(_, is_replaced)| *is_replaced) {
            webhook.damage.mend(column);
        }
        let stored_headers = &mut webhook.credentials.headers;
        for (name, value) in headers.iter().flatten() {
            let is_stored = stored_value(stored_headers, name).is_some();
            check_mask(name, value, is_stored).map_err(|problem| problem.at("headers"))?;
        }
        if let Some(target) = self.target {
            // Otherwise whoever can edit the URL could read the masked values.
            if !Target::parse(&webhook.url).is_ok_and(|old| old.host() == target.host()) {
                stored_headers.clear();
            }
            // As the store does on saving it.
            webhook.hold.take_if(|_| webhook.url != target.as_str());
            webhook.url = target.as_str().into();
        }
        if let Some(headers) = headers {
            let unmasked = headers.into_iter().filter_map(|(name, value)| match value.as_str() {
                MASK => stored_value(stored_headers, &name).map(|value| (name, value.clone())),
                _ => Some((name, value)),
            });
            let headers = unmasked.collect();
            webhook.credentials.headers_revision += u32::from(*stored_headers != headers);
            *stored_headers = headers;
        }
        if let Some(events) = events {
            webhook.events = events;
        }
        if let Some(tags) = tags {
            webhook.tags = tags;
        }
        if let Some(description) = description {
            webhook.description = description;
        }
        webhook.max_concurrency = max_concurrency.unwrap_or(webhook.max_concurrency);
        webhook.rate_limit = rate_limit.unwrap_or(webhook.rate_limit);
        Ok(())
    }
}
