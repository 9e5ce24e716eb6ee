//! The `standard-webhooks` contract.

use crate::support::*;

on_both_databases!(a_retry_survives_a_restart);

async fn a_retry_survives_a_restart(setup: Setup) {
    let mut app = setup.start().await;
    let acme = app.tenant("acme", "standard-webhooks").await;
    let hook = acme.webhook().await;
    hook.receiver.script([500]);
    let event = acme.publish().await;
    app.settle().await;
    app.restart().await;
    app.second_node().await;
    app.advance("6s").await;
    assert_eq!(acme.state(event.delivery()).await, "delivered");
    assert_eq!(signers(&hook.receiver.requests()[1], &[&hook.secret]), [0]);
}
