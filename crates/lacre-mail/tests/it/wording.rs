use std::collections::HashSet;

use lacre_core::{DisabledReason, Environment, Locale};
use lacre_mail::{Mailer, NoticeEmail, check_address};
use lacre_testkit::smtp::{Email, Smtp};

use crate::{FROM, TO, notice};

async fn received(notices: &[NoticeEmail]) -> Vec<Email> {
    let server = Smtp::start();
    let mailer = Mailer::new(&server.url(), FROM, None).unwrap();
    for notice in notices {
        mailer.send(TO, notice).await.unwrap();
    }
    server.wait_for(notices.len()).await
}

#[tokio::test]
async fn the_email_says_which_webhook_why_and_how_to_recover() {
    let email = &received(&[notice()]).await[0];
    assert_eq!(
        email.subject(),
        "[Acme Sign] Your live webhook to https://hooks.tenant.test has been disabled"
    );
    assert_eq!(email.body, include_str!("notice.txt"));
    assert_eq!(email.header("Message-ID"), Some("<notice_1@acme.test>"));
    assert_eq!(email.header("Auto-Submitted"), Some("auto-generated"));
}

#[tokio::test]
async fn a_spanish_tenant_reads_it_in_spanish() {
    let notice = NoticeEmail {
        locale: Locale::Es,
        environment: Environment::Test,
        reason: Some(DisabledReason::ConsecutiveFailures),
        last_status: None,
        webhook_description: String::new(),
        ..notice()
    };
    let email = &received(&[notice]).await[0];
    assert_eq!(
        email.subject(),
        "[Acme Sign] Se ha desactivado tu webhook de pruebas hacia https://hooks.tenant.test"
    );
    assert_eq!(email.body, include_str!("aviso.txt"));
}

#[tokio::test]
async fn every_reason_has_its_own_words_in_each_language() {
    let notices: Vec<_> = (Locale::ALL.iter())
        .flat_map(|&locale| {
            let reasons = DisabledReason::ALL.iter().copied().map(Some).chain([None]);
            reasons.map(move |reason| (locale, reason))
        })
        .map(|(locale, reason)| NoticeEmail { locale, reason, ..notice() })
        .collect();
    let bodies: HashSet<_> = received(&notices).await.into_iter().map(|email| email.body).collect();
    assert_eq!(bodies.len(), notices.len());
}

#[tokio::test]
async fn a_line_end_in_a_name_stays_text() {
    let name = "Eve\r\nBcc: other@tenant.test\r\n\r\n.\r\n{ $url }\u{2028}\0";
    let notice = NoticeEmail {
        id: name.into(),
        platform_name: name.into(),
        tenant_name: name.into(),
        ..notice()
    };
    let email = &received(&[notice]).await[0];
    assert_eq!(email.recipients, [TO]);
    assert_eq!(email.header("Bcc"), None);
    assert!(email.subject().starts_with("[Eve Bcc: other@tenant.test . { $url }] Your"));
    assert!(email.body.contains("  Account: Eve Bcc: other@tenant.test . { $url }\n"));
}

#[test]
fn an_address_is_one_bare_address() {
    for good in ["ops@tenant.test", "a.b+c@mail.tenant.test", "año@señal.test"] {
        assert!(check_address(good).is_ok(), "{good}");
    }
    let long = format!("a@{}test", "label.".repeat(42));
    for bad in ["", "ops", "a@", "a@b.test,c@d.test", "A <a@b.test>", "a@b.test\r\n", &long] {
        assert!(check_address(bad).unwrap_err().is_permanent(), "{bad}");
    }
}
