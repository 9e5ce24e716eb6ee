//! One search over all tenants, for support: any id, a subject, a tag, an idempotency key or a name.

use std::{cmp::Reverse, collections::BTreeMap};

use lacre_core::{Environment, HitField, HitKind, Id, Timestamp};
use lacre_dispatch::Context;
use lacre_store::{Event, Grant, Realm, TenantId, Tx};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{Problem, Reader, Result, Service, input::check_text};

const MOST_HITS: usize = 50;
/// A batch's key is longer than an event's own by its index.
const LONGEST_QUERY: usize = 300;

#[derive(Clone, Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct SearchQuery {
    /// A whole id, subject, tag or idempotency key, or any part of a tenant's name.
    pub q: String,
}

#[derive(Debug, Default, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Hits {
    /// Up to 50. Each account that has events gets its turn, newest first.
    pub data: Vec<Hit>,
    /// There are others, which the lists of each account give.
    pub has_more: bool,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Hit {
    pub kind: HitKind,
    pub id: String,
    pub matched: HitField,
    pub tenant: String,
    pub tenant_name: String,
    /// Null for a tenant, which has both.
    pub environment: Option<Environment>,
    /// Of an event or a delivery, like the next two.
    #[serde(rename = "type")]
    pub event_type: Option<String>,
    pub subject: Option<String>,
    pub created_at: Option<Timestamp>,
    /// Of a webhook, whose deliveries remain.
    #[serde(skip)]
    pub is_deleted: bool,
}

/// A hit that has yet to be given its tenant's id and name.
type Found = (TenantId, Hit);

fn found(kind: HitKind, id: &str, realm: Realm) -> Found {
    let hit = Hit {
        kind,
        id: id.into(),
        matched: HitField::Id,
        tenant: String::new(),
        tenant_name: String::new(),
        environment: (kind != HitKind::Tenant).then(|| realm.environment()),
        event_type: None,
        subject: None,
        created_at: None,
        is_deleted: false,
    };
    (realm.tenant(), hit)
}

fn found_event(kind: HitKind, id: &str, matched: HitField, event: Event) -> Found {
    let (tenant, hit) = found(kind, id, event.realm);
    let (event_type, created_at) =
        (Some(event.event_type.to_string()), Some(event.row_id.created_at()));
    (tenant, Hit { matched, event_type, subject: event.subject, created_at, ..hit })
}

fn by_id(tx: &mut Tx, context: &Context, text: &str) -> Result<Vec<Found>> {
    let tenant = tx.tenant_by_id(text)?.map(|it| it.row_id.realm(Environment::Live));
    let mut all = Vec::from_iter(tenant.map(|realm| found(HitKind::Tenant, text, realm)));
    if let Some((realm, is_deleted)) = tx.realm_of_webhook(text)? {
        let (tenant, hit) = found(HitKind::Webhook, text, realm);
        all.push((tenant, Hit { is_deleted, ..hit }));
    }
    all.extend(tx.realm_of_job(text)?.map(|realm| found(HitKind::Job, text, realm)));
    if let Some(Grant::Tenant(realm)) = tx.api_key_by_id(text)?.map(|key| key.grant) {
        all.push(found(HitKind::Key, text, realm));
    }
    let Some(id) = Id::parse(text) else { return Ok(all) };
    if let Some(event) = tx.events_without_data([id.row_id()])?.pop().filter(|it| it.id() == id) {
        let id = context.tenants.body_format(tx, event.body_format)?.event_id.format(id);
        all.push(found_event(HitKind::Event, &id, HitField::Id, event));
    } else if let Some(delivery) = tx.delivery(id)? {
        let id =
            context.tenants.body_format(tx, delivery.event.body_format)?.delivery_id.format(id);
        all.push(found_event(HitKind::Delivery, &id, HitField::Id, delivery.event));
    }
    Ok(all)
}

fn by_term(tx: &mut Tx, context: &Context, text: &str) -> Result<Vec<Found>> {
    let field_of = |event: &Event| match Some(text) {
        sought if event.subject.as_deref() == sought => Some(HitField::Subject),
        sought if event.idempotency_key.as_deref() == sought => Some(HitField::IdempotencyKey),
        _ => event.tags.iter().any(|tag| tag == text).then_some(HitField::Tag),
    };
    let mut events = tx.events_with_term(text, MOST_HITS + 1)?;
    events.sort_by_key(|event| Reverse(event.row_id));
    let (mut turns, mut all) = (BTreeMap::<Realm, usize>::new(), Vec::new());
    for event in events {
        let Some(field) = field_of(&event) else { continue };
        let turn = *turns.entry(event.realm).and_modify(|turn| *turn += 1).or_default();
        let id = context.tenants.body_format(tx, event.body_format)?.event_id.format(event.id());
        all.push((turn, found_event(HitKind::Event, &id, field, event)));
    }
    all.sort_by_key(|(turn, _)| *turn);
    Ok(all.into_iter().map(|(_, found)| found).collect())
}

fn by_name(tx: &mut Tx, text: &str) -> Result<Vec<Found>> {
    let named = tx.tenants_named(text, MOST_HITS + 1)?.into_iter().filter(|it| it.id != text);
    let hits = named.map(|it| found(HitKind::Tenant, &it.id, it.row_id.realm(Environment::Live)));
    Ok(hits.map(|(tenant, hit)| (tenant, Hit { matched: HitField::Name, ..hit })).collect())
}

impl Service {
    pub async fn search(&self, _: &Reader, SearchQuery { q }: SearchQuery) -> Result<Hits> {
        check_text("q", &q, LONGEST_QUERY)?;
        if q.trim().is_empty() {
            return Err(Problem::Empty.at("q"));
        }
        let context = self.context.clone();
        self.read_much(TenantId::OPERATOR.realm(Environment::Live), move |tx| {
            let mut all = by_id(tx, &context, q.trim())?;
            if !all.iter().any(|(_, hit)| matches!(hit.kind, HitKind::Event | HitKind::Delivery)) {
                // A subject may have spaces at its ends, but more often they were pasted with it. And a
                // batch's key is stored with the index of each event.
                let mut spellings = vec![q.clone(), q.trim().into(), format!("{}#0", q.trim())];
                spellings.dedup();
                let mut found = spellings.iter().map(|text| by_term(tx, &context, text));
                all.extend(
                    found
                        .find(|found| !found.as_ref().is_ok_and(Vec::is_empty))
                        .transpose()?
                        .into_iter()
                        .flatten(),
                );
                all.extend(by_name(tx, q.trim())?);
            }
            let tenants =
                tx.tenants_by_row_id(&Vec::from_iter(all.iter().map(|(tenant, _)| *tenant)))?;
            // A deleted tenant's events may not all be gone yet.
            let mut hits = all.into_iter().filter_map(|(row_id, hit)| {
                let tenant = tenants
                    .iter()
                    .find(|it| it.row_id == row_id && row_id != TenantId::OPERATOR)?;
                Some(Hit { tenant: tenant.id.clone(), tenant_name: tenant.name.clone(), ..hit })
            });
            Ok(Hits {
                data: hits.by_ref().take(MOST_HITS).collect(),
                has_more: hits.next().is_some(),
            })
        })
        .await
    }
}
