mod transport;
mod wording;

use lacre_core::{DisabledReason, Environment, Locale};
use lacre_mail::NoticeEmail;

const FROM: &str = "Acme Sign <webhooks@acme.test>";
const TO: &str = "ops@tenant.test";

fn notice() -> NoticeEmail {
    NoticeEmail {
        id: "notice_1".into(),
        locale: Locale::En,
        platform_name: "Acme Sign".into(),
        tenant_name: "Viña del Sur".into(),
        environment: Environment::Live,
        webhook_id: "wh_1".into(),
        webhook_origin: "https://hooks.tenant.test".into(),
        webhook_description: "Billing".into(),
        reason: Some(DisabledReason::Gone),
        last_status: Some(410),
        consecutive_failures: 5,
        since: "2026-11-11T18:30:00Z".parse().unwrap(),
        public_url: "https://webhooks.acme.test/".into(),
    }
}
