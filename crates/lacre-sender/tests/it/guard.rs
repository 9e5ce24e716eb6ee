//! The address rule at work, against the test's own listeners.

use lacre_core::FailureKind::AddressRefused;
use lacre_sender::{AddressPolicy, Request, Trust};
use lacre_testkit::receiver::{Answer, Receiver};

use crate::support::*;

#[tokio::test]
async fn loopback_is_refused_under_every_spelling() {
    let world = World::with(|settings| settings.policy = AddressPolicy::default()).await;
    let receiver = Receiver::start_tls(&world.authority.certificate()).await;
    world.dns.point("hook.test", &["127.0.0.1"]);
    world.dns.point("mapped.test", &["::ffff:127.0.0.1"]);
    let refusal =
        Err("URL rejected: the host leads to a loopback address, not a public one.".to_owned());
    assert_eq!(world.save(&receiver.url_as("[::1]", "/")).await, refusal);
    for host in [
        "localhost.",
        "[::ffff:7f00:1]",
        "2130706433",
        "0x7f.1",
        "127.1",
        "0177.0.0.1",
        "hook.test",
        "mapped.test",
    ] {
        let url = receiver.url_as(host, "/s3cr3t");
        assert_eq!(world.save(&url).await, refusal, "{host}");
        assert_fails(world.post(&url).await, AddressRefused, "loopback");
    }
    assert_eq!(receiver.connections(), 0);
}

#[tokio::test]
async fn a_host_that_moves_out_of_the_allowed_network_is_not_followed() {
    let world = World::with(|settings| settings.policy = allowing("127.0.0.2/32", true)).await;
    let allowed = Receiver::start_at("127.0.0.2:0", None).await;
    let forbidden = Receiver::start_at(&format!("127.0.0.3:{}", allowed.port()), None).await;
    allowed.answer(Answer::ok().header("Connection", "close"));
    let url = allowed.url_as("hook.test", "/");

    world.dns.point("hook.test", &["127.0.0.2"]);
    assert_eq!((world.save(&url).await, world.status(&url).await), (Ok(()), 200));

    world.dns.point("hook.test", &["127.0.0.3"]);
    assert_fails(world.post(&url).await, AddressRefused, "loopback");

    for both in [["127.0.0.3", "127.0.0.2"], ["127.0.0.2", "::ffff:127.0.0.3"]] {
        world.dns.point("hook.test", &both);
        assert!(world.save(&url).await.unwrap_err().contains("loopback"));
        assert_eq!(world.status(&url).await, 200);
    }
    assert_eq!((allowed.count(), forbidden.connections()), (3, 0));
}

#[tokio::test]
async fn an_allowed_network_still_needs_https_and_the_contracts_port() {
    let world = World::with(|settings| settings.policy = allowing("127.0.0.0/8", false)).await;
    let plain = Receiver::start().await;
    assert_eq!(
        world.save(&plain.url("/")).await.unwrap_err(),
        "URL rejected: the URL must start with https://."
    );
    assert_fails(world.post(&plain.url("/")).await, AddressRefused, "https://");

    let secure = Receiver::start_tls(&world.authority.certificate()).await;
    let target = target(&secure.url("/"));
    assert_eq!(world.status(target.as_str()).await, 200);
    let refusal = world.sender.check(&target, &[443], Trust::Guarded).await.unwrap_err();
    assert!(refusal.to_string().contains("use port 443"), "{refusal}");
    // Not even on the connection that is already open.
    let outcome = world.sender.send(Request { ports: &[443], ..request(&target) }).await;
    assert_fails(outcome, AddressRefused, "use port 443");
    assert_eq!((plain.connections(), secure.count()), (0, 1));
}

#[tokio::test]
async fn the_operator_reaches_internal_addresses_and_a_tenant_cannot_ride_along() {
    let world = World::with(|settings| settings.policy = AddressPolicy::default()).await;
    let receiver = Receiver::start().await;
    let target = target(&receiver.url("/"));
    assert_eq!(world.sender.check(&target, &[443], Trust::Operator).await, Ok(()));
    let as_operator = Request { trust: Trust::Operator, ports: &[443], ..request(&target) };
    assert_eq!(world.sender.send(as_operator).await.unwrap().status, 200);

    assert_fails(world.post(target.as_str()).await, AddressRefused, "");
    assert_eq!(receiver.count(), 1);
}
