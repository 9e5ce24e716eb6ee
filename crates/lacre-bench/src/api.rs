//! API calls that set a run up and inspect it. They carry no load.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Api {
    pub address: SocketAddr,
    pub key: String,
    tenant: Option<String>,
    client: Client,
}

impl Api {
    pub fn new(address: SocketAddr, key: &str) -> Result<Self> {
        let client = Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            // Plain HTTP only: loading the system's roots would slow every restart.
            .tls_certs_only([])
            .pool_idle_timeout(Duration::from_secs(2))
            .timeout(Duration::from_secs(60))
            .build()?;
        Ok(Self { address, key: key.to_owned(), tenant: None, client })
    }

    /// Acts for a tenant of Lacre, in its live environment.
    pub fn tenant(&self, id: &str) -> Self {
        Self { tenant: Some(id.to_owned()), ..self.clone() }
    }

    pub fn anonymous(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("http://{}{path}", self.address))
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.anonymous(method, path).bearer_auth(&self.key);
        match &self.tenant {
            Some(id) => request.header("Lacre-Tenant", id).header("Lacre-Environment", "live"),
            None => request,
        }
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        success(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: &Value) -> Result<Value> {
        success(self.request(Method::POST, path).json(body)).await
    }

    pub async fn patch(&self, path: &str, body: &Value) -> Result<Value> {
        success(self.request(Method::PATCH, path).json(body)).await
    }

    pub async fn delete(&self, path: &str) -> Result<Value> {
        success(self.request(Method::DELETE, path)).await
    }

    pub async fn status(&self, path: &str) -> Result<u16> {
        Ok(self.request(Method::GET, path).send().await?.status().as_u16())
    }

    /// Visits every item of a list. `path` already has a query.
    pub async fn each(&self, path: &str, mut visit: impl FnMut(&Value)) -> Result<()> {
        let mut cursor = String::new();
        loop {
            let page = self.get(&format!("{path}{cursor}")).await?;
            page["data"].as_array().context("a list without data")?.iter().for_each(&mut visit);
            match page["nextCursor"].as_str() {
                Some(next) => cursor = format!("&cursor={next}"),
                None => return Ok(()),
            }
        }
    }

    /// Creates a tenant of Lacre with these webhooks, and returns them as created.
    pub async fn create_tenant(
        &self,
        id: &str,
        contract: &str,
        webhooks: &[Value],
    ) -> Result<Vec<Value>> {
        self.post("/v1/tenants", &json!({ "id": id, "contract": contract })).await?;
        let mut created = Vec::new();
        for webhook in webhooks {
            created.push(self.tenant(id).post("/v1/webhooks", webhook).await?);
        }
        Ok(created)
    }
}

/// A string that an answer must have.
pub fn text<'a>(answer: &'a Value, field: &str) -> Result<&'a str> {
    answer[field].as_str().with_context(|| format!("no `{field}` in {answer}"))
}

async fn success(request: RequestBuilder) -> Result<Value> {
    let response = request.send().await?;
    let (status, path) = (response.status(), response.url().path().to_owned());
    let body = response.text().await?;
    ensure!(status.is_success(), "{path} answered {status}: {body}");
    Ok(if body.is_empty() { Value::Null } else { serde_json::from_str(&body)? })
}
