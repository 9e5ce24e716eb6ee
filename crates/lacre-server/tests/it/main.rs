//! Users' stories, told through real HTTP to a node on a manual clock. Each runs on both databases.

#[macro_use]
mod support;

mod standard_webhooks;
