//! The wording of the email that tells a tenant of a failing or disabled webhook.

use std::collections::HashMap;

use fluent_templates::{Loader, fluent_bundle::FluentValue, langid, static_loader};
use lacre_core::{DisabledReason, Environment, Locale, Timestamp};

static_loader! {
    static TEXTS = {
        locales: "./locales",
        fallback_language: "en",
        // Isolation marks would end up inside a command copied from the email.
        customise: |bundle| bundle.set_use_isolating(false),
    };
}

/// What a tenant is told when one of its webhooks is failing, or is disabled.
#[derive(Clone, Debug)]
pub struct NoticeEmail {
    /// The same for every try at sending this notice. It makes the `Message-ID`, by which a mail
    /// client folds a repeated email into one.
    pub id: String,
    pub locale: Locale,
    pub platform_name: String,
    pub tenant_name: String,
    pub environment: Environment,
    pub webhook_id: String,
    /// Scheme and host only: a URL's path and query may hold secrets.
    pub webhook_origin: String,
    pub webhook_description: String,
    /// Why it was disabled. None while it is only failing.
    pub reason: Option<DisabledReason>,
    pub last_status: Option<u16>,
    pub consecutive_failures: u32,
    /// When it was disabled, or began to fail.
    pub since: Timestamp,
    pub public_url: String,
}

impl NoticeEmail {
    pub(crate) fn subject(&self) -> String {
        self.text_of_kind("subject")
    }

    pub(crate) fn body(&self) -> String {
        let has_description = !self.webhook_description.trim().is_empty();
        let facts = [
            Some("fact-account"),
            Some("fact-environment"),
            Some("fact-webhook"),
            has_description.then_some("fact-description"),
            Some(if self.reason.is_some() { "fact-time" } else { "fact-since" }),
            self.last_status.map(|_| "fact-status"),
        ];
        let facts: String =
            facts.into_iter().flatten().map(|id| format!("  {}\n", self.text(id))).collect();
        let [opening, why, meanwhile, recovery] =
            ["opening", "why", "meanwhile", "recovery"].map(|id| self.text_of_kind(id));
        format!("{opening} {why}\n\n{facts}\n{meanwhile}\n\n{recovery}\n")
    }

    fn text_of_kind(&self, id: &str) -> String {
        self.text(&format!("{}{id}", if self.reason.is_some() { "" } else { "warning-" }))
    }

    fn text(&self, id: &str) -> String {
        let language = match self.locale {
            Locale::En => langid!("en"),
            Locale::Es => langid!("es"),
        };
        let public_url = self.public_url.trim_end_matches('/');
        let arguments = [
            ("platform", one_line(&self.platform_name)),
            ("tenant", one_line(&self.tenant_name)),
            ("environment", self.environment.as_str().into()),
            ("id", one_line(&self.webhook_id)),
            ("origin", one_line(&self.webhook_origin)),
            ("description", one_line(&self.webhook_description)),
            ("reason", self.reason.map_or("", DisabledReason::as_str).into()),
            ("status", self.last_status.unwrap_or_default().into()),
            ("failures", self.consecutive_failures.into()),
            ("time", self.since.to_string().into()),
            ("url", one_line(&format!("{public_url}/v1/webhooks/{}", self.webhook_id))),
        ];
        let arguments = HashMap::from(arguments.map(|(name, value)| (name.into(), value)));
        TEXTS.lookup_with_args(&language, id, &arguments)
    }
}

/// With its line ends gone, a name can pass neither for a header nor for a line of ours.
fn one_line(text: &str) -> FluentValue<'static> {
    let words = text.split(|c: char| c.is_control() || c.is_whitespace());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ").into()
}
