use lacre_core::FailureKind;
use lacre_testkit::dns::DnsFault;
use lacre_testkit::receiver::{Answer, Receiver};

use crate::support::*;

#[tokio::test]
async fn a_dns_fault_fails_saving_and_sending_until_it_is_over() {
    let (world, receiver) = (World::new().await, Receiver::start().await);
    receiver.answer(Answer::ok().header("Connection", "close"));
    let url = receiver.url_as("hook.test", "/s3cr3t");
    for (fault, kind, words) in [
        (DnsFault::NxDomain, FailureKind::Dns, "no such name"),
        (DnsFault::ServFail, FailureKind::Dns, "Server Failure"),
        (DnsFault::Silence, FailureKind::Timeout, "resolving the host"),
    ] {
        world.dns.fail("hook.test", fault);
        assert_fails(world.post_within(SHORT, &url).await, kind, words);
        let refusal = world.save(&url).await.unwrap_err();
        assert!(
            refusal.starts_with("URL rejected: the host hook.test does not resolve"),
            "{refusal}"
        );

        world.dns.point("hook.test", &["127.0.0.1"]);
        assert_eq!((world.save(&url).await, world.status(&url).await), (Ok(()), 200));
    }
}

#[tokio::test]
async fn a_name_without_an_address_cannot_be_saved() {
    let world = World::new().await;
    world.dns.point("hook.test", &[]);
    assert!(world.save("https://hook.test").await.unwrap_err().contains("no A or AAAA record"));
}

#[tokio::test]
async fn answers_are_cached_and_localhost_needs_none() {
    let (world, receiver) = (World::new().await, Receiver::start().await);
    assert_eq!(world.status(&receiver.url_as("localhost", "/")).await, 200);
    assert_eq!(world.dns.queries(), 0);

    world.dns.set_ttl(300);
    world.dns.point("my_app.test", &["127.0.0.1"]);
    world.save("https://my_app.test").await.unwrap();
    world.dns.fail("my_app.test", DnsFault::NxDomain);
    assert_eq!(world.status(&receiver.url_as("my_app.test", "/")).await, 200);
}

#[tokio::test]
async fn a_server_that_ignores_ipv6_queries_does_not_use_up_the_deadline() {
    let (world, receiver) = (World::new().await, Receiver::start().await);
    world.dns.point("hook.test", &["127.0.0.1"]);
    world.dns.ignore_ipv6_queries();
    let url = receiver.url_as("hook.test", "/");
    assert_eq!(world.save(&url).await, Ok(()));
    assert_eq!(world.post_within(SHORT * 4, &url).await.unwrap().status, 200);
}
