//! What lets a test read like a user's story:
//!
//! ```text
//! on_both_databases!(a_failure_is_retried);
//!
//! async fn a_failure_is_retried(setup: Setup) {
//!     let app = setup.start().await;
//!     let acme = app.tenant("acme", "firmalo").await;
//!     let hook = acme.webhook().await;
//!     hook.receiver.script([500]);
//!     let event = acme.publish().await;
//!     app.advance("1m").await;
//!     assert_eq!(acme.state(event.delivery()).await, "delivered");
//! }
//! ```

mod api;
mod app;
mod schedule;
mod setup;
mod signing;
mod stored;
mod tenant;

pub use lacre_testkit::receiver::{Answer, Received, Receiver};
pub use serde_json::{Value, json};

pub use self::{
    api::{Api, Reply, column, text, time},
    app::{TestApp, duration},
    setup::{Setup, contracts},
    signing::{firmalo_signature, signers, standard_signature},
    tenant::{Hook, Published, Tenant},
};

/// Makes two tests of each `async fn story(setup: Setup)`.
macro_rules! on_both_databases {
    ($($story:ident),+ $(,)?) => {$(
        mod $story {
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn sqlite() {
                super::$story($crate::support::Setup::sqlite()).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn postgres() {
                super::$story($crate::support::Setup::postgres()).await;
            }
        }
    )+};
}
