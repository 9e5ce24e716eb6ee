//! How the platform presents itself in the portal and in emails.

use base64::{Engine, engine::general_purpose::STANDARD};
use lacre_core::name;
use lacre_store::Branding;
use serde::{Deserialize, Serialize};
use url::Url;
use utoipa::ToSchema;

use crate::{
    Admin, Edit, LoginToken, Problem, Result, Service, changes::Changes, input::present,
    once::Answer,
};

pub const MOST_LOGO_BYTES: usize = 100 << 10;
const MOST_FRAME_ORIGINS: usize = 20;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Branding)]
pub struct BrandingView {
    pub name: String,
    /// A `data:` URL.
    pub logo: Option<String>,
    /// As `#rrggbb`.
    pub color: Option<String>,
    /// The origins that may show the portal in a frame.
    pub frame_origins: Vec<String>,
}

impl Answer for BrandingView {}

/// An absent field stays as it is.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct BrandingChange {
    #[schema(min_length = 1, max_length = 60)]
    pub name: Option<String>,
    /// A PNG, JPEG, WebP or SVG image of up to 100 KiB, as a base64 `data:` URL. Null removes it.
    #[serde(default, deserialize_with = "present")]
    pub logo: Option<Option<String>>,
    /// As `#rrggbb`. The portal darkens or lightens it where text needs that. Null removes it.
    #[serde(default, deserialize_with = "present")]
    pub color: Option<Option<String>>,
    /// Such as `https://app.example.com`. Replaces them all.
    pub frame_origins: Option<Vec<String>>,
}

pub struct Logo {
    pub media_type: String,
    pub bytes: Vec<u8>,
}

impl Logo {
    pub fn parse(data_url: &str) -> Result<Self> {
        let parts = data_url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
        let (media_type, encoded) = parts.ok_or_else(|| Problem::LogoNotADataUrl.at("logo"))?;
        let bytes = STANDARD.decode(encoded).map_err(|_| Problem::LogoNotADataUrl.at("logo"))?;
        if bytes.len() > MOST_LOGO_BYTES {
            return Err(Problem::LogoTooLarge { kib: MOST_LOGO_BYTES >> 10 }.at("logo"));
        }
        let is_as_declared = match media_type {
            "image/png" => bytes.starts_with(b"\x89PNG\r\n\x1a\n"),
            "image/jpeg" => bytes.starts_with(b"\xff\xd8\xff"),
            "image/webp" => bytes.starts_with(b"RIFF") && bytes.get(8..12) == Some(b"WEBP"),
            "image/svg+xml" => str::from_utf8(&bytes).is_ok_and(|text| text.contains("<svg")),
            _ => false,
        };
        match is_as_declared {
            true => Ok(Self { media_type: media_type.into(), bytes }),
            false => Err(Problem::LogoNotAnImage.at("logo")),
        }
    }
}

impl From<Branding> for BrandingView {
    fn from(Branding { name, logo, color, frame_origins }: Branding) -> Self {
        Self { name, logo, color, frame_origins }
    }
}

impl Default for BrandingView {
    fn default() -> Self {
        Branding::default().into()
    }
}

fn checked_name(name: String) -> Result<String> {
    let name = name.trim();
    name::check(name, 60).map_err(|invalid| Problem::from(invalid).at("name"))?;
    Ok(name.into())
}

fn checked_logo(mut logo: String) -> Result<String> {
    // The `base64` command wraps its lines.
    logo.retain(|c| !c.is_ascii_whitespace());
    Logo::parse(&logo).map(|_| logo)
}

fn checked_color(color: String) -> Result<String> {
    let color = color.trim().to_ascii_lowercase();
    let digits = color.strip_prefix('#').unwrap_or_default();
    match digits.len() == 6 && digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        true => Ok(color),
        false => Err(Problem::NotAColor.at("color")),
    }
}

/// An origin goes into a content security policy, where `;`, `,` and `*` have meanings.
fn checked_origin(text: &str) -> Result<String> {
    let plain = |host: &str| {
        host.len() <= 253 && host.bytes().all(|b| b.is_ascii_alphanumeric() || b".-".contains(&b))
    };
    let origin = Url::parse(text).ok().and_then(|url| {
        let origin = url.origin().ascii_serialization();
        let bare = url.as_str().strip_suffix('/') == Some(&origin);
        let web = matches!(url.scheme(), "http" | "https");
        (bare && web && url.host_str().is_some_and(plain)).then_some(origin)
    });
    origin.ok_or_else(|| Problem::NotAnOrigin.at("frameOrigins"))
}

fn checked_origins(origins: Vec<String>) -> Result<Vec<String>> {
    if origins.len() > MOST_FRAME_ORIGINS {
        return Err(Problem::TooManyItems { most: MOST_FRAME_ORIGINS }.at("frameOrigins"));
    }
    origins.iter().map(|origin| checked_origin(origin)).collect()
}

impl Service {
    /// Needs no permission: the sign-in page shows it. A browser's logins only shorten its wait.
    pub async fn branding(&self, logins: &[LoginToken]) -> Result<BrandingView> {
        self.read_for_browser(logins, |tx| Ok(tx.branding()?.into())).await
    }

    pub async fn update_branding(
        &self,
        admin: &Admin,
        edit: impl Into<Edit<BrandingChange, BrandingView>>,
    ) -> Result<BrandingView> {
        let Edit { change, precondition } = edit.into();
        let name = change.name.map(checked_name).transpose()?;
        let logo = change.logo.map(|logo| logo.map(checked_logo).transpose()).transpose()?;
        let color = change.color.map(|color| color.map(checked_color).transpose()).transpose()?;
        let frame_origins = change.frame_origins.map(checked_origins).transpose()?;
        let author = self.by_admin(admin);
        self.write_by(author, move |tx, author| {
            let old = tx.branding()?;
            precondition(&old.clone().into())?;
            let before = old.clone();
            let branding = Branding {
                name: name.unwrap_or(old.name),
                logo: logo.unwrap_or(old.logo),
                color: color.unwrap_or(old.color),
                frame_origins: frame_origins.unwrap_or(old.frame_origins),
            };
            tx.set_branding(&branding)?;
            author.record_changes(
                tx,
                "branding.update",
                None,
                Changes::of_branding([&before, &branding]),
            )?;
            Ok(branding.into())
        })
        .await
    }
}
