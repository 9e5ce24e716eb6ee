//! Opening connections, and reusing them.

use futures_util::future::join_all;
use lacre_core::FailureKind;
use lacre_testkit::receiver::{Answer, Receiver};

use crate::support::*;

#[tokio::test]
async fn requests_to_one_origin_share_a_connection_over_http_and_https() {
    let world = World::new().await;
    for receiver in
        [Receiver::start().await, Receiver::start_tls(&world.authority.certificate()).await]
    {
        receiver.script([200, 500, 408]);
        for (path, status) in [("/a", 200), ("/b", 500), ("/c", 408), ("/d", 200)] {
            assert_eq!(world.status(&receiver.url(path)).await, status);
        }
        assert_eq!((receiver.count(), receiver.connections()), (4, 1));
    }
}

#[tokio::test]
async fn a_connection_closed_just_as_it_is_reused_gives_one_resend_on_a_new_one() {
    let world = World::new().await;
    let idle_timeout = Answer::status(408).header("Connection", "close").then_close();
    for certificate in [None, Some(world.authority.certificate())] {
        for closing in [Answer::close(), idle_timeout.clone()] {
            let receiver = Receiver::start_at("127.0.0.1:0", certificate.as_ref()).await;
            receiver.script([Answer::ok(), closing, Answer::status(201)]);
            assert_eq!(world.status(&receiver.url("/")).await, 200);
            assert_eq!(world.status(&receiver.url("/")).await, 201);
            assert_eq!((receiver.count(), receiver.connections()), (3, 2));
        }
    }
}

#[tokio::test]
async fn there_is_no_second_resend_nor_any_after_a_timeout_or_half_an_answer() {
    let world = World::new().await;
    for (answer, kind, requests) in [
        (Answer::close(), FailureKind::ConnectionClosed, 3),
        (Answer::raw("HTTP/1.").then_close(), FailureKind::ConnectionClosed, 2),
        (Answer::hang(), FailureKind::Timeout, 2),
    ] {
        let receiver = Receiver::start().await;
        world.post(&receiver.url("/")).await.unwrap();
        receiver.answer(answer);
        assert_fails(world.post_within(SHORT * 2, &receiver.url("/")).await, kind, "");
        assert_eq!(receiver.count(), requests);
    }
}

#[tokio::test]
async fn a_receiver_that_restarted_gets_the_next_request_once() {
    let (world, receiver) = (World::new().await, Receiver::start_at("127.0.0.4:0", None).await);
    let (url, address) = (receiver.url("/"), receiver.address().to_string());
    world.post(&url).await.unwrap();
    receiver.stop().await;

    let receiver = Receiver::start_at(&address, None).await;
    assert_eq!((world.status(&url).await, receiver.count()), (200, 1));
}

#[tokio::test]
async fn two_thousand_connections_to_one_origin_are_all_reused() {
    rlimit::increase_nofile_limit(16_384).unwrap();
    let (world, receiver) = (World::new().await, Receiver::start().await);
    let url = receiver.url("/");
    receiver.answer(Answer::ok().held());
    for _ in 0..3 {
        let (statuses, ()) = tokio::join!(join_all((0..2000).map(|_| world.status(&url))), async {
            receiver.wait_until_held(2000).await;
            receiver.release();
        });
        assert_eq!(statuses, [200; 2000]);
    }
    assert_eq!((receiver.count(), receiver.connections()), (6000, 2000));
}

#[tokio::test]
async fn many_origins_leave_no_more_connections_open_than_the_bound() {
    let world = World::with(|settings| settings.max_idle_connections = 10).await;
    let receiver = Receiver::start().await;
    world.dns.point("*", &["127.0.0.1"]);
    for tenant in 0..200 {
        world.post(&receiver.url_as(&format!("tenant-{tenant}.test"), "/")).await.unwrap();
    }
    receiver.wait_until_open(10).await;

    world.post(&receiver.url_as("tenant-199.test", "/")).await.unwrap();
    assert_eq!(receiver.connections(), 200);
    drop(world);
    receiver.wait_until_open(0).await;
}

#[tokio::test]
async fn an_abandoned_send_closes_its_connection() {
    let (world, receiver) = (World::new().await, Receiver::start().await);
    let url = receiver.url("/");
    receiver.answer(Answer::hang());
    tokio::select! {
        outcome = world.post(&url) => panic!("got {outcome:?}"),
        () = receiver.wait_until_held(1) => {}
    }
    receiver.wait_until_open(0).await;
    assert_eq!((receiver.held(), world.sender.idle_connections()), (0, 0));
}

#[tokio::test]
async fn the_other_address_is_tried_when_one_refuses_or_is_silent() {
    let (world, receiver) = (World::new().await, Receiver::start_at("127.0.0.5:0", None).await);
    let _refusing = refusing(&format!("127.0.0.6:{}", receiver.port()));
    let _silent = silent(&format!("127.0.0.7:{}", receiver.port())).await;
    for (host, broken, kind, words) in [
        ("refuses.test", "127.0.0.6", FailureKind::Connect, "refused"),
        ("silent.test", "127.0.0.7", FailureKind::Timeout, "connecting to 127.0.0.7"),
    ] {
        let url = receiver.url_as(host, "/s3cr3t");
        world.dns.point(host, &[broken]);
        assert_fails(world.post_within(SHORT, &url).await, kind, words);
        world.dns.point(host, &[broken, "127.0.0.5"]);
        assert_eq!(world.status(&url).await, 200);
    }
}

#[tokio::test]
async fn running_out_of_file_descriptors_is_an_own_fault() {
    if !in_own_process(&[]).await {
        return;
    }
    let (world, receiver) = (World::new().await, Receiver::start().await);
    world.dns.point("hook.test", &["127.0.0.1"]);
    let (soft, hard) = rlimit::Resource::NOFILE.get().unwrap();

    rlimit::Resource::NOFILE.set(0, hard).unwrap();
    assert_own_fault(world.post(&receiver.url("/")).await, "cannot open a socket");
    assert_own_fault(world.post(&receiver.url_as("hook.test", "/")).await, "cannot open a socket");

    rlimit::Resource::NOFILE.set(soft, hard).unwrap();
    assert_eq!(world.status(&receiver.url_as("hook.test", "/")).await, 200);
}
