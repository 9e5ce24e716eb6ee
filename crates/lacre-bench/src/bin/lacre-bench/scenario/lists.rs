//! The p99 of every list, filter and page.

use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use lacre_bench::api::{Api, text};
use reqwest::header::{CONTENT_TYPE, COOKIE, SET_COOKIE};
use reqwest::{Method, RequestBuilder, Response, Url};
use serde_json::json;

use crate::ledger::percentile;
use crate::report::Figure;

/// A route that is this slow has missed its target; more samples would only take long.
const TIME_FOR_A_ROUTE: Duration = Duration::from_secs(4);

enum Caller {
    Platform,
    Tenant,
    Portal,
    Console,
}

pub struct Route {
    caller: Caller,
    path: String,
}

pub fn routes(file: Option<&Path>) -> Result<Vec<Route>> {
    let list = match file {
        Some(path) => std::fs::read_to_string(path).with_context(|| path.display().to_string())?,
        None => include_str!("../../../../routes.txt").to_owned(),
    };
    let lines = list.trim_start_matches('\u{feff}').lines().map(str::trim);
    let route = |line: &str| {
        let (caller, path) = line.split_once(char::is_whitespace).unwrap_or_default();
        let caller = match caller {
            "platform" => Caller::Platform,
            "tenant" => Caller::Tenant,
            "portal" => Caller::Portal,
            "console" => Caller::Console,
            _ => bail!("`{line}` must start with `platform`, `tenant`, `portal` or `console`"),
        };
        Ok(Route { caller, path: path.trim().to_owned() })
    };
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(route).collect()
}

/// An event of a rare type and subject. Published first, it is the hardest one to find.
pub struct Landmark {
    tenant: String,
    event: String,
    delivery: String,
    webhook: String,
}

impl Landmark {
    pub async fn publish(api: &Api, tenant: &str) -> Result<Self> {
        let event = json!({
            "tenant": tenant,
            "environment": "live",
            "type": "document.cancelled",
            "subject": "landmark",
            "data": { "document": { "id": "landmark", "status": "CANCELLED" } },
        });
        let answer = api.post("/v1/events", &event).await?;
        Ok(Self {
            tenant: tenant.to_owned(),
            event: text(&answer, "id")?.to_owned(),
            delivery: text(&answer["deliveries"][0], "id")?.to_owned(),
            webhook: text(&answer["deliveries"][0], "webhookId")?.to_owned(),
        })
    }

    pub async fn is_stored(&self, api: &Api) -> Result<bool> {
        match api.tenant(&self.tenant).status(&format!("/v1/events/{}", self.event)).await? {
            200 => Ok(true),
            404 => Ok(false),
            status => bail!("reading an event answered {status}"),
        }
    }
}

/// The slowest route's p99. The store has been filling since `filled_from`.
pub async fn measure(
    api: &Api,
    routes: &[Route],
    landmarks: &[Landmark],
    filled_from: SystemTime,
    samples: usize,
) -> Result<Figure> {
    let span = filled_from.elapsed()?;
    let time = |share| humantime::format_rfc3339_millis(filled_from + span / share).to_string();
    let (since, until) = (time(10), time(5));
    let mut figure = Figure::default();
    for route in routes {
        let mut requests = Vec::new();
        for landmark in landmarks {
            let path = route.path.replace("{since}", &since).replace("{until}", &until);
            requests.push(prepare(api, &route.caller, &path, landmark).await?);
        }
        let (start, mut latencies) = (Instant::now(), Vec::new());
        for request in requests.iter().cycle().take(samples) {
            let (request, sent) =
                (request.try_clone().context("a request with a body")?, Instant::now());
            let response = request.send().await?;
            let status = response.status();
            let body = response.bytes().await?;
            latencies.push(sent.elapsed());
            ensure!(status == 200, "{} answered {status}: {body:?}", route.path);
            if start.elapsed() > TIME_FOR_A_ROUTE {
                break;
            }
        }
        figure.parts.push((route.path.clone(), percentile(&mut latencies, 99)));
    }
    figure.parts.sort_by(|a, b| b.1.total_cmp(&a.1));
    let (slowest, value) = figure.parts.first().context("there are no routes")?.clone();
    Ok(Figure { value, ..figure }.note(format!("{} routes, slowest {slowest}", routes.len())))
}

async fn prepare(api: &Api, caller: &Caller, path: &str, at: &Landmark) -> Result<RequestBuilder> {
    let tenant = api.tenant(&at.tenant);
    let mut path = path
        .replace("{tenant}", &at.tenant)
        .replace("{webhook}", &at.webhook)
        .replace("{event}", &at.event)
        .replace("{delivery}", &at.delivery);
    if let Some(first_page) = path.strip_suffix("&cursor={next}") {
        let api = if let Caller::Platform = caller { api } else { &tenant };
        path = path.replace("{next}", text(&api.get(first_page).await?, "nextCursor")?);
    }
    Ok(match caller {
        Caller::Platform => api.request(Method::GET, &path),
        Caller::Tenant => tenant.request(Method::GET, &path),
        Caller::Portal => {
            let links = format!("/v1/tenants/{}/portal-links", at.tenant);
            let link = api.post(&links, &json!({ "environment": "live" })).await?;
            let url = Url::parse(text(&link, "url")?)?;
            let entrance = format!("{}?{}", url.path(), url.query().unwrap_or_default());
            let signed_in = api.anonymous(Method::GET, &entrance).send().await?;
            api.anonymous(Method::GET, &path).header(COOKIE, cookies(&signed_in))
        }
        Caller::Console => {
            let form =
                api.anonymous(Method::POST, "/console/sign-in").body(format!("key={}", api.key));
            let signed_in =
                form.header(CONTENT_TYPE, "application/x-www-form-urlencoded").send().await?;
            api.anonymous(Method::GET, &path).header(COOKIE, cookies(&signed_in))
        }
    })
}

fn cookies(response: &Response) -> String {
    let set = response.headers().get_all(SET_COOKIE).iter();
    let pairs: Vec<_> = set.filter_map(|cookie| cookie.to_str().ok()?.split(';').next()).collect();
    pairs.join("; ")
}
