//! What surrounds every page, and the helpers that its template calls.

use std::{
    fmt::Display,
    hash::{DefaultHasher, Hash, Hasher},
    time::Duration,
};

use askama::Template;
use axum::{
    http::StatusCode,
    response::{Html, IntoResponse, Redirect},
};
use lacre_core::{Environment, Layout, Locale, Timestamp, name::excerpt};
use lacre_service::{BrandingView, Error, ErrorKind, Page, Result};

use crate::{
    assets,
    fields::Fields,
    form::Stamp,
    outcome::{Outcome, Report},
    problem::{Answer, Refusal},
    text::{self, Phrase},
};

/// A longer body is shown as it is.
const LONGEST_INDENTED: usize = 64 << 10;

#[derive(Clone)]
pub struct Frame {
    pub locale: Locale,
    pub brand: BrandingView,
    /// The path of the public URL, for a proxy that serves Lacre below one.
    pub root: String,
    /// Where the pages of this login start.
    pub base: String,
    pub area: Area,
    /// The first segment after `base`, which marks a tab.
    pub section: String,
    /// This page's path and query, below `base`. It is put in the address bar, so that reloading
    /// repeats no form and no message.
    pub here: String,
    pub form_token: String,
    /// Tells this page's forms from those of the next time that it is made.
    pub form_key: String,
    pub can_edit: bool,
    /// Whether a pause holds everything that these pages are about.
    pub paused: bool,
    /// What the last form achieved.
    pub done: Option<Report>,
    pub problem: Option<Refusal>,
    /// Where a form of this page was sent and refused, below `base`.
    pub refused: Option<String>,
    /// The fields of the refused form.
    pub typed: Fields,
    /// What to say beside each field that is at fault.
    pub faults: Fields,
    pub now: Timestamp,
}

#[derive(Clone)]
pub enum Area {
    SignedOut,
    Portal(Badge),
    Console,
}

/// Whose portal this is.
#[derive(Clone)]
pub struct Badge {
    pub name: String,
    pub environment: Environment,
    pub lacks_address: bool,
}

/// A stretch of the page in a fixed-width font, with a button that copies it.
#[derive(Template)]
#[template(path = "code.html")]
pub struct Code<'a> {
    page: &'a Frame,
    text: String,
}

impl askama::filters::HtmlSafe for Code<'_> {}

impl Frame {
    pub fn show(&self, template: impl Template) -> Answer {
        let status = self.problem.as_ref().map_or(StatusCode::OK, |problem| problem.status);
        Ok((status, Html(template.render()?)).into_response())
    }

    pub fn go_to(&self, path: &str) -> Answer {
        Ok(Redirect::to(&format!("{}{path}", self.base)).into_response())
    }

    /// Leads to a page that then tells the outcome.
    pub fn done(&self, path: &str, outcome: impl Into<Outcome>) -> Answer {
        self.go_to(&outcome.into().told_at(path))
    }

    pub fn report(&mut self, error: &Error) {
        let problem = Refusal::new(self.locale, error);
        if let Some(field) = &problem.field {
            self.note_fault(field, &problem.text);
        }
        self.problem = Some(problem);
    }

    /// A search that is refused finds nothing, and its form says why.
    pub fn found<T>(&mut self, search: Result<Page<T>>) -> Result<Page<T>> {
        match search {
            Err(error) if error.kind() == ErrorKind::Invalid => {
                self.report(&error);
                Ok(Page { data: Vec::new(), next_cursor: None })
            }
            found => found,
        }
    }

    pub fn note_clash(&mut self, field: &str, theirs: &str) {
        let key = if theirs.is_empty() { "clash-emptied" } else { "clash" };
        self.note_fault(field, self.say(key).with("value", excerpt(&theirs.replace('\n', ", "))));
    }

    fn note_fault(&mut self, field: &str, text: impl Display) {
        self.faults = std::mem::take(&mut self.faults).without(field).with(field, text);
    }

    pub fn fault_of(&self, field: &str) -> Option<String> {
        self.faults.optional(field)
    }

    pub fn is_wrong(&self, field: &str) -> bool {
        self.faults.contains(field)
    }

    pub fn was_refused(&self, action_ending: &str) -> bool {
        self.refused.as_ref().is_some_and(|action| action.ends_with(action_ending))
    }

    pub fn stand_at(&mut self, path: &str) {
        self.here = path.into();
    }

    /// `here`, without its query.
    pub fn path(&self) -> &str {
        self.here.split('?').next().unwrap_or_default()
    }

    /// What the console's search box holds.
    pub fn sought(&self) -> String {
        Fields::decode(self.here.strip_prefix("/search?").unwrap_or_default().as_bytes()).text("q")
    }

    pub fn stamp(&self) -> Stamp<'_> {
        Stamp { page: self }
    }

    /// What is stored about a failure is in English, and is shown to no one else.
    pub fn reads_english(&self) -> bool {
        self.locale == Locale::En
    }

    pub fn is_in(&self, section: &str) -> bool {
        self.section == section
    }

    pub fn tabs(&self) -> &'static [&'static str] {
        match self.area {
            Area::SignedOut => &[],
            Area::Portal(_) => {
                &["webhooks", "events", "deliveries", "failures", "guide", "settings"]
            }
            Area::Console => {
                &["overview", "tenants", "failing", "notices", "keys", "audit", "branding"]
            }
        }
    }

    pub fn say(&self, key: &str) -> Phrase {
        Phrase::new(self.locale, key)
    }

    /// The message for one word of a closed set.
    pub fn word(&self, set: &str, word: impl Display) -> Phrase {
        Phrase::new(self.locale, format!("{set}-{word}"))
    }

    pub fn number(&self, number: impl Display) -> String {
        text::group_thousands(self.locale, &number.to_string())
    }

    pub fn duration(&self, duration: &Duration) -> String {
        text::spell(*duration, 5)
    }

    /// In UTC, to the second. The page's script moves it to the reader's zone.
    pub fn time(&self, time: &Timestamp) -> String {
        time.to_string()[..19].replace('T', " ")
    }

    /// As in `5 min ago` or `in 2 h`.
    pub fn relative(&self, time: &Timestamp) -> Phrase {
        let key = if *time > self.now { "time-in" } else { "time-ago" };
        match time.since(self.now).max(self.now.since(*time)) {
            distance if distance < Duration::from_secs(2) => self.say("time-now"),
            distance => self.say(key).with("distance", text::spell(distance, 1)),
        }
    }

    pub fn code(&self, text: impl Display) -> Code<'_> {
        Code { page: self, text: text.to_string() }
    }

    pub fn json(&self, json: &str) -> Code<'_> {
        match json.len() <= LONGEST_INDENTED {
            true => self.code(Layout::Indented.apply(json)),
            false => self.code(json),
        }
    }

    pub fn asset(&self, name: &str) -> String {
        format!("{}/portal/_assets/{name}?v={:x}", self.root, *assets::VERSION)
    }

    pub fn logo_address(&self) -> Option<String> {
        let mut version = DefaultHasher::new();
        self.brand.logo.as_ref()?.hash(&mut version);
        Some(format!("{}/portal/_assets/logo?v={:x}", self.root, version.finish()))
    }
}
