//! Failing webhooks, waiting notices and the audit log.

use askama::Template;
use lacre_service::{AuditQuery, AuditView, FailingWebhook, Page, WaitingNotice};

use super::Visit;
use crate::{fields::Fields, frame::Frame, problem::Answer};

#[derive(Template)]
#[template(path = "console/failing.html")]
struct Failing<'a> {
    page: &'a Frame,
    form: &'a Fields,
    list: Page<FailingWebhook>,
}

#[derive(Template)]
#[template(path = "console/notices.html")]
struct Notices<'a> {
    page: &'a Frame,
    form: &'a Fields,
    list: Page<WaitingNotice>,
    has_mailer: bool,
}

#[derive(Template)]
#[template(path = "console/audit.html")]
struct Audit<'a> {
    page: &'a Frame,
    form: &'a Fields,
    list: Page<AuditView>,
}

pub async fn failing(visit: Visit) -> Answer {
    let Visit { service, page, fields: form, .. } = &visit;
    let list = service.failing_webhooks(&visit.reader()?, form.page()).await?;
    page.show(Failing { page, form, list })
}

pub async fn notices(visit: Visit) -> Answer {
    let Visit { service, page, fields: form, .. } = &visit;
    let list = service.waiting_notices(&visit.reader()?, form.page()).await?;
    page.show(Notices { page, form, list, has_mailer: service.settings().has_mailer })
}

pub async fn audit(visit: Visit) -> Answer {
    let Visit { service, page, fields: form, .. } = &visit;
    let query = AuditQuery { tenant: form.optional("tenant") };
    let list = service.audit_log(&visit.reader()?, query, form.page()).await?;
    page.show(Audit { page, form, list })
}
