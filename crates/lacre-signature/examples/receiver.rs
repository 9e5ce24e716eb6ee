//! A receiver for the `firmalo` contract that loses nothing: it verifies a request, stores it,
//! answers 200, and only then does the slow work. The event's id makes a repeat harmless.
//!
//! ```sh
//! export LACRE_WEBHOOK_SECRET=whsec_example
//! cargo run -p lacre-signature --features axum --example receiver
//! lacre trigger two-signers --contract firmalo --url http://127.0.0.1:3000/webhooks
//! ```

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::Context;
use axum::{Extension, Router, http::StatusCode, routing::post};
use lacre_signature::{Scheme, VerifiedWebhook, Verifier};
use rusqlite::{Connection, OptionalExtension};
use serde_json::Value;
use tokio::task::spawn_blocking;

#[derive(Clone)]
struct Inbox(Arc<Mutex<Connection>>);

impl Inbox {
    fn open(path: &str) -> rusqlite::Result<Self> {
        let database = Connection::open(path)?;
        database.execute_batch(
            "CREATE TABLE IF NOT EXISTS inbox (id TEXT PRIMARY KEY, body BLOB NOT NULL, done INTEGER);
             CREATE INDEX IF NOT EXISTS waiting ON inbox (done) WHERE done IS NULL;",
        )?;
        Ok(Self(Arc::new(Mutex::new(database))))
    }

    fn database(&self) -> MutexGuard<'_, Connection> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Storing an id for the second time changes nothing.
    fn store(&self, id: &str, body: &[u8]) -> rusqlite::Result<usize> {
        self.database()
            .execute("INSERT OR IGNORE INTO inbox (id, body) VALUES (?1, ?2)", (id, body))
    }

    /// Handles every waiting event. One is marked afterwards, so a crash repeats it.
    fn drain(&self, mut handle: impl FnMut(&Value) -> anyhow::Result<()>) -> anyhow::Result<()> {
        while let Some((id, body)) = self.oldest_waiting()? {
            handle(&serde_json::from_slice(&body)?)?;
            self.database().execute("UPDATE inbox SET done = 1 WHERE id = ?1", [id])?;
        }
        Ok(())
    }

    fn oldest_waiting(&self) -> rusqlite::Result<Option<(String, Vec<u8>)>> {
        let query = "SELECT id, body FROM inbox WHERE done IS NULL ORDER BY rowid LIMIT 1";
        self.database().query_row(query, [], |row| row.try_into()).optional()
    }
}

async fn receive(Extension(inbox): Extension<Inbox>, webhook: VerifiedWebhook) -> StatusCode {
    let event: Value = serde_json::from_slice(&webhook.body).unwrap_or_default();
    let Some(id) = event["id"].as_str().map(String::from) else { return StatusCode::BAD_REQUEST };
    match spawn_blocking(move || inbox.store(&id, &webhook.body)).await {
        Ok(Ok(_)) => StatusCode::OK,
        // The sender tries again.
        _ => StatusCode::SERVICE_UNAVAILABLE,
    }
}

fn app(verifier: Verifier, inbox: Inbox) -> Router {
    Router::new()
        .route("/webhooks", post(receive))
        .layer(Extension(inbox))
        .with_state(Arc::new(verifier))
}

/// The slow work goes here. Types that it does not know are no error.
fn process(event: &Value) -> anyhow::Result<()> {
    match event["type"].as_str() {
        Some("document.signed") => {
            println!("archiving document {}", event["data"]["document"]["id"])
        }
        _ => println!("nothing to do for {}", event["type"]),
    }
    Ok(())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let secrets = std::env::var("LACRE_WEBHOOK_SECRET")
        .context("set LACRE_WEBHOOK_SECRET to the secret, or to two with a space between")?;
    let verifier = Verifier::new(Scheme::firmalo(), secrets.split_whitespace())?;
    let inbox = Inbox::open("inbox.sqlite")?;
    let app = app(verifier, inbox.clone());

    std::thread::spawn(move || {
        loop {
            if let Err(error) = inbox.drain(process) {
                eprintln!("processing failed, and will be tried again: {error}");
            }
            std::thread::sleep(Duration::from_secs(1));
        }
    });

    let listener = tokio::net::TcpListener::bind("127.0.0.1:3000").await?;
    println!("listening on http://{}/webhooks", listener.local_addr()?);
    Ok(axum::serve(listener, app).await?)
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use axum::{body::Body, http::Request};
    use lacre_signature::Facts;
    use tower::ServiceExt;

    use super::*;

    async fn deliver(inbox: &Inbox, id: &str, secret: &str) -> StatusCode {
        let (scheme, body) = (Scheme::firmalo(), format!(r#"{{"id":"{id}"}}"#));
        let mut request = Request::post("/webhooks");
        for (name, value) in
            scheme.sign(&Facts::at(SystemTime::now()), body.as_bytes(), &[secret]).unwrap()
        {
            request = request.header(&*name, value);
        }
        let app = app(Verifier::new(scheme, ["right"]).unwrap(), inbox.clone());
        app.oneshot(request.body(Body::from(body)).unwrap()).await.unwrap().status()
    }

    #[tokio::test]
    async fn each_genuine_event_is_processed_once_after_it_is_answered() {
        let inbox = Inbox::open(":memory:").unwrap();
        for id in ["a", "b", "a"] {
            assert_eq!(deliver(&inbox, id, "right").await, StatusCode::OK);
        }
        assert_eq!(deliver(&inbox, "c", "wrong").await, StatusCode::UNAUTHORIZED);
        assert!(inbox.drain(|_| anyhow::bail!("the archive is down")).is_err());

        let mut processed = Vec::new();
        let mut record = |event: &Value| {
            processed.push(event["id"].clone());
            Ok(())
        };
        inbox.drain(&mut record).unwrap();
        assert_eq!(deliver(&inbox, "a", "right").await, StatusCode::OK);
        inbox.drain(&mut record).unwrap();
        assert_eq!(processed, ["a", "b"]);
    }
}
