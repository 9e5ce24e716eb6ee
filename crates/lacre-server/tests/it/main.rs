//! Users' stories, told through real HTTP to a node on a manual clock. Each runs on both databases.

#[macro_use]
mod support;

mod backfill;
mod certyneo;
mod clients;
mod containment;
mod delivering;
mod disabling;
mod firmalo;
mod flow;
mod holds;
mod idempotency;
mod import;
mod inputs;
mod isolation;
mod keys;
mod limits;
mod links;
mod listeners;
mod lists;
mod locks;
mod names;
mod neighbours;
mod nodes;
mod notices;
mod operator;
mod outbox;
mod publishing;
mod recovery;
mod removal;
mod replay;
mod secrets;
mod set_aside;
mod shares;
mod standard_webhooks;
mod stored_versions;
mod subjects;
mod tenants;
mod test_sends;
mod watching;
mod webhooks;
