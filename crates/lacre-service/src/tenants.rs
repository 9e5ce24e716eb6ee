//! The platform's customers.

use lacre_core::{Locale, Timestamp, name};
use lacre_store::{Tenant, TenantId, Tx};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Account, Admin, Edit, Editor, Error, Page, PageQuery, Problem, Reader, Result, Service,
    access::find_tenant,
    audit::Author,
    changes::Changes,
    input::{check_name, present},
    once::Answer,
    setup::OPERATOR_TENANT,
};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Tenant)]
pub struct TenantView {
    pub id: String,
    pub name: String,
    pub contract: String,
    pub notify_email: Option<String>,
    pub locale: Locale,
    pub paused: bool,
    pub created_at: Timestamp,
}

impl Answer for TenantView {}

impl From<Tenant> for TenantView {
    fn from(tenant: Tenant) -> Self {
        let Tenant { id, name, contract, notify_email, locale, paused, created_at, .. } = tenant;
        Self { id, name, contract, notify_email, locale, paused, created_at }
    }
}

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewTenant {
    /// Chosen by the platform: any printable text, with no space at either end.
    #[schema(min_length = 1, max_length = 128)]
    pub id: String,
    /// The id, if absent.
    pub name: Option<String>,
    pub contract: Option<String>,
    /// Where notices go.
    pub notify_email: Option<String>,
    pub locale: Option<Locale>,
}

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TenantChange {
    pub name: Option<String>,
    /// Only for a tenant without webhooks.
    pub contract: Option<String>,
    /// Null removes it.
    #[serde(default, deserialize_with = "present")]
    pub notify_email: Option<Option<String>>,
    pub locale: Option<Locale>,
}

/// What a tenant may change about itself.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AccountChange {
    /// Null removes it.
    #[serde(default, deserialize_with = "present")]
    pub notify_email: Option<Option<String>>,
    pub locale: Option<Locale>,
}

pub(crate) fn check_id(id: &str) -> Result<()> {
    if id == OPERATOR_TENANT {
        return Err(Problem::Reserved { name: id.into() }.at("id"));
    }
    name::check(id, name::LONGEST_TENANT_ID).map_err(|invalid| Problem::from(invalid).at("id"))
}

pub(crate) fn blank_tenant(
    row_id: TenantId,
    id: String,
    contract: String,
    now: Timestamp,
) -> Tenant {
    let (name, locale) = (id.clone(), Locale::En);
    Tenant {
        row_id,
        id,
        name,
        contract,
        notify_email: None,
        locale,
        paused: false,
        created_at: now,
    }
}

impl TenantChange {
    pub(crate) fn applied_to(self, tenant: Tenant) -> Tenant {
        let trimmed = |address: Option<String>| address.map(|it| it.trim().to_owned());
        Tenant {
            name: self.name.unwrap_or(tenant.name),
            contract: self.contract.unwrap_or(tenant.contract),
            notify_email: self.notify_email.map_or(tenant.notify_email, trimmed),
            locale: self.locale.unwrap_or(tenant.locale),
            ..tenant
        }
    }

    fn save(self, tx: &mut Tx, tenant: Tenant, author: &Author) -> Result<TenantView> {
        if self.contract.as_ref().is_some_and(|contract| *contract != tenant.contract)
            && !tx.webhooks_of(tenant.row_id)?.is_empty()
        {
            return Err(Problem::TenantHasWebhooks.at("contract"));
        }
        if self.notify_email.is_some() {
            tx.retry_notices_now(tenant.row_id, author.now)?;
        }
        let changed = self.applied_to(tenant.clone());
        tx.save_tenant(&changed)?;
        author.record_changes(
            tx,
            "tenant.update",
            None,
            Changes::of_tenant([&tenant, &changed]),
        )?;
        Ok(changed.into())
    }
}

impl Service {
    pub(crate) fn check_tenant(&self, change: &TenantChange) -> Result<()> {
        change.name.iter().try_for_each(|name| check_name("name", name))?;
        if let Some(Some(address)) = &change.notify_email {
            check_name("notifyEmail", address)?;
            lacre_mail::check_address(address.trim()).map_err(|error| {
                Problem::NotAnAddress { detail: error.to_string() }.at("notifyEmail")
            })?;
        }
        if change.contract.as_ref().is_some_and(|name| self.contracts().get(name).is_none()) {
            let known: Vec<_> =
                self.contracts().iter().map(|contract| contract.name.as_str()).collect();
            return Err(Problem::NotOneOf { choices: known.join(", ") }.at("contract"));
        }
        Ok(())
    }

    pub async fn create_tenant(&self, admin: &Admin, new: NewTenant) -> Result<TenantView> {
        let NewTenant { id, name, contract, notify_email, locale } = new;
        check_id(&id)?;
        let change = TenantChange { name, contract, notify_email: notify_email.map(Some), locale };
        self.check_tenant(&change)?;
        let (author, contract) =
            (self.by_admin(admin).about(Some(&id)), self.settings.default_contract.clone());
        self.write_by(author, move |tx, author| {
            if tx.tenant_by_id(&id)?.is_some() {
                return Err(Problem::TenantExists { id }.at("id"));
            }
            let tenant = blank_tenant(TenantId(tx.next_serial()?), id, contract, author.now);
            let tenant = change.applied_to(tenant);
            tx.save_tenant(&tenant)?;
            author.record(tx, "tenant.create", None)?;
            Ok(tenant.into())
        })
        .await
    }

    pub async fn tenants(&self, _: &Reader, page: PageQuery) -> Result<Page<TenantView>> {
        let span = page.span()?;
        let tenants = self.read(move |tx| Ok(tx.tenants(span.before, span.fetch())?)).await?;
        span.page(tenants, |tenant| tenant.row_id.0, |tenant| Ok(tenant.into()))
    }

    pub async fn tenant(&self, _: &Reader, id: String) -> Result<TenantView> {
        self.read(move |tx| find_tenant(tx, &id).map(Into::into)).await
    }

    pub async fn update_tenant(
        &self,
        admin: &Admin,
        id: String,
        edit: impl Into<Edit<TenantChange, TenantView>>,
    ) -> Result<TenantView> {
        let Edit { change, precondition } = edit.into();
        self.check_tenant(&change)?;
        let author = self.by_admin(admin).about(Some(&id));
        self.write_by(author, move |tx, author| {
            let tenant = find_tenant(tx, &id)?;
            precondition(&tenant.clone().into())?;
            change.save(tx, tenant, author)
        })
        .await
    }

    pub fn own_tenant(&self, account: &Account) -> TenantView {
        account.tenant.clone().into()
    }

    pub async fn update_account(
        &self,
        editor: &Editor,
        edit: impl Into<Edit<AccountChange, TenantView>>,
    ) -> Result<TenantView> {
        let Edit { change: AccountChange { notify_email, locale }, precondition } = edit.into();
        let change = TenantChange { notify_email, locale, ..TenantChange::default() };
        self.check_tenant(&change)?;
        let (row_id, author) = (editor.tenant.row_id, self.by_account(editor));
        self.write_for(editor, move |tx| {
            // By its key: the tenant may have been deleted, and its id given to another.
            let tenant = tx.tenant(row_id)?.filter(|_| row_id != TenantId::OPERATOR);
            let tenant = tenant.ok_or_else(|| Error::not_found("tenant"))?;
            precondition(&tenant.clone().into())?;
            change.save(tx, tenant, &author)
        })
        .await
    }
}
