use lacre_core::{Environment, Timestamp, rules::Outcome};
use lacre_store::{Attempt, TenantId};

use super::*;
use crate::scheduler::slots::FIRST_REQUESTS;

const NOW: Now = Now { wall: Timestamp::MIN, monotonic: Duration::ZERO };

fn row(tenant: i64, webhook: i64) -> QueueRow {
    QueueRow {
        row_id: RowId(webhook),
        position: 1,
        realm: TenantId(tenant).realm(Environment::Live),
        webhook: WebhookId(webhook),
        type_hash: 0,
        size: 300,
        attempts: 0,
        scheduled_attempts: 0,
        secret: 0,
        provisional: false,
        counted: false,
        scheduled_at: None,
        by_hand: false,
    }
}

fn start(lanes: &mut Lanes, row: &QueueRow, now: Now) -> bool {
    start_one(lanes, row, false, now)
}

fn start_one(lanes: &mut Lanes, row: &QueueRow, is_lone_event: bool, now: Now) -> bool {
    let has_slot = lanes.admits_new((row.webhook, row.realm), row.size, is_lone_event, now);
    if has_slot {
        let start = lanes.lane(row.webhook, row.realm).window.start(Limits::default(), 1, now.wall);
        lanes.open(row, start, now);
    }
    has_slot
}

fn hang(lanes: &mut Lanes, row: QueueRow) -> usize {
    std::iter::from_fn(|| start(lanes, &row, NOW).then_some(())).count()
}

fn own_fault(scope: FaultScope) -> Result<Attempted, OwnFault> {
    Err(OwnFault { scope, cause: String::new() })
}

#[test]
fn a_tenant_whose_webhooks_all_hang_leaves_others_their_whole_window() {
    let mut lanes = Lanes::new(8192);
    let taken: usize = (0..100).map(|webhook| hang(&mut lanes, row(1, webhook))).sum();
    assert!(taken <= 8192 / 4, "{taken}");
    assert_eq!(hang(&mut lanes, row(2, 100)), 16);
}

#[test]
fn a_tenant_whose_large_events_hang_leaves_others_their_whole_window() {
    let mut lanes = Lanes::new(8192);
    for webhook in 0..100 {
        hang(&mut lanes, QueueRow { size: 1 << 20, ..row(1, webhook) });
    }
    assert_eq!(hang(&mut lanes, row(2, 100)), 16);
}

#[test]
fn large_events_stay_within_the_bytes_in_flight_and_leave_room_for_small_ones() {
    let mut lanes = Lanes::new(8192);
    let large = |webhook| QueueRow { size: 1 << 20, ..row(webhook / 100, webhook) };
    let mebibytes: usize = (0..5000).map(|webhook| hang(&mut lanes, large(webhook))).sum();
    assert!((96..=128).contains(&mebibytes), "{mebibytes}");
    assert_eq!(hang(&mut lanes, row(100, 5000)), FIRST_REQUESTS);
}

#[test]
fn when_hundreds_of_tenants_hang_a_quiet_webhook_still_gets_slots() {
    let mut lanes = Lanes::new(8192);
    (0..900).for_each(|tenant| _ = hang(&mut lanes, row(tenant, tenant)));
    assert_eq!(hang(&mut lanes, row(1000, 1000)), 1);
}

fn answer(lanes: &mut Lanes, row: &QueueRow, duration_ms: u32) {
    let record = Attempt {
        number: 1,
        started_at: NOW.wall,
        duration_ms,
        status: Some(200),
        failure: None,
        error: None,
        response: None,
    };
    let outcome = Outcome { status: Some(200), retry_after: None };
    lanes.end(
        row,
        true,
        &Ok(Attempted { record, outcome, ended_at: NOW.wall, sent_to: None, address: None }),
        NOW,
    );
}

#[test]
fn a_quick_webhook_keeps_its_window_whatever_hangs_in_its_tenant_or_beside_it() {
    for (most, tenants) in [(8192, 1), (384, 1), (384, 300)] {
        let (mut lanes, quick) = (Lanes::new(most), row(0, 5000));
        start(&mut lanes, &quick, NOW);
        answer(&mut lanes, &quick, 200);
        (0..2000).for_each(|webhook| _ = hang(&mut lanes, row(webhook % tenants, webhook)));
        assert_eq!(hang(&mut lanes, quick), 16, "{most} slots, {tenants} tenants");
    }
}

#[test]
fn the_first_of_a_crowd_leave_a_slot_for_each_of_the_others() {
    let mut lanes = Lanes { next_loan: Duration::MAX, ..Lanes::new(576) };
    let taken: Vec<_> = (0..320).map(|tenant| hang(&mut lanes, row(tenant, tenant))).collect();
    assert_eq!((taken[0], taken.iter().min()), (16, Some(&1)));
}

#[test]
fn in_a_crowd_a_newcomers_steady_events_do_not_wait_for_its_first_answer() {
    let (mut lanes, newcomer) = (Lanes::new(576), row(500, 500));
    (0..320).for_each(|tenant| _ = hang(&mut lanes, row(tenant, tenant)));
    let mut start_at = |millis| {
        start_one(
            &mut lanes,
            &newcomer,
            true,
            Now { monotonic: Duration::from_millis(millis), ..NOW },
        )
    };

    assert!((0..100).step_by(10).all(&mut start_at));
    assert!(!start_at(1000), "it is not quick after all");
}

#[test]
fn a_crowd_whose_events_come_steadily_leaves_room_for_a_quick_webhook_and_a_newcomer() {
    let (mut lanes, quick) = (Lanes::new(576), row(500, 500));
    start(&mut lanes, &quick, NOW);
    answer(&mut lanes, &quick, 200);
    for (tenant, event) in (0..300).flat_map(|tenant| (0..16).map(move |event| (tenant, event))) {
        let monotonic = Duration::from_millis((tenant + event * 10) as u64);
        start_one(&mut lanes, &row(tenant, tenant), true, Now { monotonic, ..NOW });
    }
    assert_eq!([hang(&mut lanes, quick), hang(&mut lanes, row(600, 600))], [16, 1]);
}

#[test]
fn on_a_full_node_a_newcomer_gets_to_show_that_it_is_quick() {
    let (mut lanes, newcomer) = (Lanes::new(384), row(500, 500));
    (0..300).for_each(|tenant| _ = hang(&mut lanes, row(tenant, tenant)));

    assert!(start(&mut lanes, &newcomer, Now { monotonic: Duration::from_secs(1), ..NOW }));
    answer(&mut lanes, &newcomer, 200);
    assert_eq!(hang(&mut lanes, newcomer), 16);
}

#[test]
fn a_slot_that_comes_free_goes_to_a_webhook_that_has_none() {
    let mut lanes = Lanes { next_loan: Duration::MAX, ..Lanes::new(16) };
    let (greedy, starved) = (row(0, 0), row(99, 99));
    (0..20).for_each(|tenant| _ = hang(&mut lanes, row(tenant, tenant)));
    [greedy, starved].iter().for_each(|row| lanes.mark_due(row.webhook, row.realm));
    assert!(lanes.grant(true, true, NOW).iter().all(|grant| grant.count == 0));

    answer(&mut lanes, &greedy, 5000);

    let granted = lanes.grant(true, true, NOW).into_iter().filter(|grant| grant.count > 0);
    assert_eq!(granted.map(|grant| grant.webhook).collect::<Vec<_>>(), [starved.webhook]);
}

#[test]
fn a_request_from_an_earlier_lease_keeps_its_slot_but_stands_for_no_claim() {
    let (mut lanes, row) = (Lanes::new(8192), row(1, 1));
    start(&mut lanes, &row, NOW);
    lanes.disown();
    assert_eq!((lanes.open_requests(), lanes.open_deliveries().count()), (1, 0));

    start(&mut lanes, &row, NOW);
    lanes.end(&row, false, &own_fault(FaultScope::Delivery), NOW);
    assert_eq!((lanes.open_requests(), lanes.open_deliveries().count()), (1, 1));
}

#[test]
fn a_new_delivery_does_not_overtake_a_backlog() {
    let (mut lanes, row @ QueueRow { webhook, realm, .. }) = (Lanes::new(8192), row(1, 1));
    lanes.mark_due(webhook, realm);
    assert!(!start(&mut lanes, &row, NOW));
    let mut batch = Batch { grants: lanes.grant(true, true, NOW), ..Batch::default() };
    lanes.cancel_reservations(&mut batch);
    lanes.learn(vec![Look::nothing_at(&batch.grants[0])], NOW);
    assert!(start(&mut lanes, &row, NOW));
}

#[test]
fn one_unreachable_webhook_waits_alone_and_several_stop_the_node() {
    let mut lanes = Lanes::new(8192);
    for webhook in 0..3 {
        assert!(start(&mut lanes, &row(1, webhook), NOW));
        lanes.end(&row(1, webhook), true, &own_fault(FaultScope::Node), NOW);
        assert!(!start(&mut lanes, &row(1, webhook), NOW));
    }
    assert!(!start(&mut lanes, &row(2, 3), NOW));

    let later = Now { monotonic: Duration::from_secs(1), ..NOW };
    assert_eq!([3, 4].map(|webhook| start(&mut lanes, &row(2, webhook), later)), [true, false]);
}

#[test]
fn webhooks_that_alone_are_unreachable_do_not_keep_the_node_from_others() {
    let (mut lanes, healthy) = (Lanes::new(8192), row(2, 3));
    let mut sent = 0;
    for millis in (0..60_000).step_by(100) {
        let now = Now { monotonic: Duration::from_millis(millis), ..NOW };
        for unreachable in [0, 1, 2].map(|webhook| row(1, webhook)) {
            if start(&mut lanes, &unreachable, now) {
                lanes.end(&unreachable, true, &own_fault(FaultScope::Node), now);
            }
        }
        if start(&mut lanes, &healthy, now) {
            answer(&mut lanes, &healthy, 1);
            sent += 1;
        }
    }
    assert_eq!(sent, 590);
}
