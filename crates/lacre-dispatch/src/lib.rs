//! Everything that happens to an event after it has been validated: committing, scheduling,
//! sending, settling, and the background work around those.
//!
//! The engine has three parts. The [`scheduler`] decides, and does no I/O. A [`transaction`] carries
//! one of its plans out in the store. A driver joins the two to threads and the network, and the rest
//! of the node talks to it through a [`Dispatcher`]. `docs/architecture.md` has the whole picture.

mod clock;
mod context;
pub mod courier;
mod dispatcher;
mod driver;
mod housekeeping;
pub mod lifecycle;
mod metrics;
mod operator;
mod replay;
pub mod scheduler;
mod tenant_cache;
pub mod transaction;

pub use clock::{Clock, NodeClock};
pub use context::Context;
pub use dispatcher::{Dispatcher, EngineSettings, Role};
pub use housekeeping::{Housekeeping, HousekeepingSettings, advance_job};
pub use metrics::Metrics;
pub use replay::{ReplayCounts, count_jobs, start_jobs};
pub use scheduler::{PLATFORM_ACTIVITY, PLATFORM_PERIOD, WEBHOOK_PERIOD};
pub use tenant_cache::{Destination, Endpoint, ReadAt, TenantCache, TenantSnapshot};
pub use transaction::{Accepted, Idempotency, Publication, Refusal};
