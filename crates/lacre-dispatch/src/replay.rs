//! Replaying and dismissing a webhook's deliveries in bulk.
//!
//! A job takes its steps in turn, and a step goes through its deliveries a batch at a time, oldest
//! first. Its cursor only moves on, so it takes nothing twice, and no step takes what an earlier one
//! has sent. Counting makes the same choices without acting on them.
//!
//! What a replay takes waits in the background of its lane, so fresh events pass it. Acting needs
//! the webhooks' tenants locked.

use std::collections::BTreeMap;

use lacre_core::{JobStatus, RowId, Timestamp, rules};
use lacre_store::{
    Ending, EventFacts, EventFilter, Finished, Job, QueueRow, Queued, Recipient, Result, Step, Tx,
    Webhook, WebhookId, WebhookJob, place_in_background, type_hash,
};

const BATCH: usize = 1000;
/// Enough to finish, in one batch, a webhook that a few dead letters have just disabled.
const LEAST_FOR_EACH: usize = 10;
/// A step that goes by event reads the deliveries of all webhooks, and about this many in a batch.
const DELIVERIES_READ: usize = 4 * BATCH;

/// What replays would send.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReplayCounts {
    pub dead: u64,
    pub pending: u64,
    pub delivered: u64,
    pub missing: u64,
    /// Those of the missing events that were delivered to another webhook.
    pub delivered_elsewhere: u64,
}

/// What one batch of a step takes for one job.
#[derive(Default)]
struct Choice {
    deliveries: Vec<RowId>,
    /// Those that lack a delivery.
    events: Vec<EventFacts>,
    delivered_elsewhere: usize,
    /// None once the step has seen all.
    cursor: Option<(Timestamp, RowId)>,
}

type Webhooks = BTreeMap<WebhookId, Webhook>;

/// Does what the transaction has time for, and stores the rest as jobs. Each is for another
/// webhook. True when nothing is left.
pub fn start_jobs(tx: &mut Tx, mut jobs: Vec<WebhookJob>, now: Timestamp) -> Result<bool> {
    let webhooks = read_webhooks(tx, &jobs)?;
    // Disabling or deleting a webhook ends its replay.
    let can_go_on = |job: &WebhookJob| {
        let is_active = webhooks.get(&job.webhook).is_some_and(|it| it.disabled.is_none());
        is_active || matches!(job.step(), Some(Step::Dismiss | Step::Undo))
    };
    for record in jobs.extract_if(.., |job| !can_go_on(job)).filter_map(|job| job.record) {
        tx.set_job_status(record, JobStatus::Stopped)?;
    }
    while let Some((step, mut batch)) = take_batch(&mut jobs) {
        let choices = choose(tx, step, &batch, &webhooks, now)?;
        act(tx, step, &mut batch, &choices, &webhooks, now)?;
        batch.iter_mut().zip(choices).for_each(|(job, choice)| advance(job, &choice));
        // Stopping between two short steps would turn a group of jobs into as many transactions.
        let is_long = batch.iter().any(|job| job.cursor.is_some());
        let done = batch.extract_if(.., |job| job.step().is_none());
        for record in done.filter_map(|job| job.record).filter(|_| step != Step::Undo) {
            tx.set_job_status(record, JobStatus::Done)?;
        }
        jobs.extend(batch);
        if is_long && !tx.has_time_left() {
            break;
        }
    }
    let rest: Vec<_> = jobs.into_iter().map(Job::Webhook).collect();
    tx.push_jobs(&rest).map(|()| rest.is_empty())
}

/// It takes as long as the jobs would take to read, so it is for a transaction that only reads.
pub fn count_jobs(tx: &mut Tx, mut jobs: Vec<WebhookJob>, now: Timestamp) -> Result<ReplayCounts> {
    let (webhooks, mut counts) = (read_webhooks(tx, &jobs)?, ReplayCounts::default());
    while let Some((step, mut batch)) = take_batch(&mut jobs) {
        let is_of_any_type = batch.iter().all(|job| job.types.is_empty());
        let skip = || batch.iter().map(|_| Choice::default()).collect();
        let choices = match step {
            // `Dead` follows it, and counts those too.
            Step::Missed => skip(),
            Step::Dead | Step::Dismiss if is_of_any_type => {
                counts.dead += tx.count_dead_of(&batch)?;
                skip()
            }
            _ => choose(tx, step, &batch, &webhooks, now)?,
        };
        for (job, choice) in batch.iter_mut().zip(choices) {
            counts.missing += choice.events.len() as u64;
            counts.delivered_elsewhere += choice.delivered_elsewhere as u64;
            *match step {
                Step::Delivered => &mut counts.delivered,
                Step::Pending | Step::CatchUp => &mut counts.pending,
                _ => &mut counts.dead,
            } += choice.deliveries.len() as u64;
            advance(job, &choice);
        }
        jobs.extend(batch.into_iter().filter(|job| job.step().is_some()));
    }
    Ok(counts)
}

fn read_webhooks(tx: &mut Tx, jobs: &[WebhookJob]) -> Result<Webhooks> {
    if jobs.is_empty() {
        return Ok(Webhooks::new());
    }
    let row_ids: Vec<_> = jobs.iter().map(|job| job.webhook).collect();
    Ok(tx.webhooks_by_row_id(&row_ids)?.into_iter().map(|it| (it.row_id, it)).collect())
}

/// The jobs that are at the same step as the first.
fn take_batch(jobs: &mut Vec<WebhookJob>) -> Option<(Step, Vec<WebhookJob>)> {
    let step = jobs.first()?.step()?;
    Some((step, jobs.extract_if(.., |job| job.step() == Some(step)).collect()))
}

fn advance(job: &mut WebhookJob, choice: &Choice) {
    job.cursor = choice.cursor;
    job.steps_done += usize::from(choice.cursor.is_none());
}

/// One for each job.
fn choose(
    tx: &mut Tx,
    step: Step,
    jobs: &[WebhookJob],
    webhooks: &Webhooks,
    now: Timestamp,
) -> Result<Vec<Choice>> {
    let of_each =
        |tx: &mut Tx, job: &WebhookJob| match (step, webhooks.get(&job.webhook), job.record) {
            (Step::Undo, _, Some(record)) => {
                let deliveries = tx.unsent(job.webhook, Some(record), BATCH)?;
                let cursor = (deliveries.len() == BATCH).then_some((Timestamp::MIN, RowId::MIN));
                Ok(Choice { deliveries, cursor, ..Choice::default() })
            }
            (_, Some(webhook), _) => choose_by_event(tx, step, job, webhook),
            _ => Ok(Choice::default()),
        };
    match step {
        Step::Delivered | Step::Missing | Step::Undo => {
            jobs.iter().map(|job| of_each(tx, job)).collect()
        }
        _ => choose_undelivered(tx, step, jobs, now),
    }
}

/// Takes the same few statements for any number of jobs.
fn choose_undelivered(
    tx: &mut Tx,
    step: Step,
    jobs: &[WebhookJob],
    now: Timestamp,
) -> Result<Vec<Choice>> {
    let each = (BATCH / jobs.len()).max(LEAST_FOR_EACH);
    let found = match step {
        Step::Pending | Step::CatchUp => tx.waiting_retries(jobs, each, now)?,
        _ => tx.dead_letters(jobs, each)?,
    };
    let events = match jobs.iter().all(|job| job.types.is_empty()) {
        true => BTreeMap::new(),
        false => tx.event_facts(found.iter().map(|it| it.event))?,
    };
    let of_job = |job: &WebhookJob| {
        let own = found.iter().filter(|it| it.webhook == job.webhook);
        // Nothing can have died of a replay that has only begun, whatever the nodes' clocks say.
        let is_first = job.steps_done == 0 && matches!(step, Step::Missed | Step::Dead);
        let times =
            job.failed_since..=job.started_at.filter(|_| !is_first).unwrap_or(Timestamp::MAX);
        let chosen = own.clone().filter(|it| {
            job.row_ids.contains(it.row_id)
                && it.failed_at.is_some_and(|at| times.contains(&at))
                && (it.was_missed || step != Step::Missed)
                && events
                    .get(&it.event)
                    .is_none_or(|it| rules::subscribes(&job.types, &it.event_type))
        });
        let last = own.clone().map(|it| (it.due, it.row_id.offset(1))).max();
        let cursor = last.filter(|_| own.clone().count() == each);
        Choice { deliveries: chosen.map(|it| it.row_id).collect(), cursor, ..Choice::default() }
    };
    Ok(jobs.iter().map(of_job).collect())
}

fn choose_by_event(tx: &mut Tx, step: Step, job: &WebhookJob, webhook: &Webhook) -> Result<Choice> {
    let filter = EventFilter { row_ids: job.rest(), ..EventFilter::all(webhook.realm) };
    let delivered_to = (step == Step::Delivered).then_some(job.webhook);
    let webhooks = tx.count_webhooks(webhook.realm, false)?.max(1) as usize;
    let limit = (DELIVERIES_READ / webhooks).clamp(LEAST_FOR_EACH, BATCH);
    let row_ids = tx.oldest_events(filter, delivered_to, limit)?;
    let last = row_ids.get(limit - 1).copied();
    let mut events: Vec<_> = tx.event_facts(row_ids.into_iter())?.into_values().collect();
    events.retain(|event| {
        event.size.is_some()
            && rules::subscribes(&job.types, &event.event_type)
            && (step == Step::Delivered || webhook.wants(&event.event_type, &event.tags))
    });
    let cursor = last.map(|last| (Timestamp::MIN, last.offset(1)));
    let mut choice = Choice { cursor, ..Choice::default() };
    for (recipients, event) in tx.recipients(&events)?.into_iter().zip(events) {
        // Where it is not known whether the webhook got it, it is not sent what may be a repeat.
        let may_have_got =
            recipients.has_unknown && webhook.created_at <= event.row_id.created_at();
        match (step, recipients.known.iter().find(|it| it.webhook == job.webhook)) {
            (
                Step::Delivered,
                Some(Recipient { row_id, ended: Some((Ending::Delivered, at)), .. }),
            ) if job.started_at.is_none_or(|started| *at <= started) => {
                choice.deliveries.push(*row_id);
            }
            (Step::Missing, None) if !may_have_got => {
                let mut endings = recipients.known.iter().filter_map(|it| it.ended);
                choice.delivered_elsewhere +=
                    usize::from(endings.any(|(it, _)| it == Ending::Delivered));
                choice.events.push(event);
            }
            _ => {}
        }
    }
    Ok(choice)
}

fn act(
    tx: &mut Tx,
    step: Step,
    jobs: &mut [WebhookJob],
    choices: &[Choice],
    webhooks: &Webhooks,
    now: Timestamp,
) -> Result<()> {
    let chosen: Vec<_> = choices.iter().flat_map(|it| it.deliveries.iter().copied()).collect();
    let (mut replayed, mut later, mut dismissed) = (Vec::new(), Vec::new(), Vec::new());
    match step {
        Step::Undo => {
            undo(tx, chosen)?;
            let mut each = jobs.iter().zip(choices);
            return each.try_for_each(|(job, it)| tx.set_undoing(job.webhook, it.cursor.is_some()));
        }
        Step::Missing => {
            for (job, choice) in jobs.iter().zip(choices) {
                let rows = add_deliveries(tx, &choice.events, &webhooks[&job.webhook])?;
                replayed.extend(rows.into_iter().map(|row| Queued::waiting(row, now)));
            }
        }
        _ if chosen.is_empty() => {}
        Step::Missed | Step::Dead | Step::Delivered => {
            for Finished { row, ending, ended_at } in tx.take_finished(chosen)? {
                let secret = webhooks[&row.webhook].credentials.keyring.current().generation;
                let restarted = Queued::waiting(row.restarted(secret), now);
                replayed.push(Queued { was: Some((ending, ended_at)), ..restarted });
            }
        }
        Step::Pending | Step::CatchUp => {
            for waiting @ Queued { row, due, .. } in tx.take_unclaimed(chosen)? {
                let by_hand = row.by_hand || step == Step::Pending;
                let row = QueueRow { scheduled_at: row.scheduled_at.or(Some(due)), by_hand, ..row };
                match waiting.not_before.filter(|at| step == Step::CatchUp && now < *at) {
                    Some(at) if at < due => later.push(Queued { row, due: at, ..waiting }),
                    Some(_) => later.push(waiting),
                    None => replayed.push(Queued { row, ..waiting }),
                }
            }
        }
        Step::Dismiss => {
            let cancelled = |it| Finished { ending: Ending::Cancelled, ended_at: now, ..it };
            dismissed.extend(tx.take_dead(chosen)?.into_iter().map(cancelled));
        }
    }
    replayed.sort_by_key(|it| it.row.row_id);
    let mut released = Vec::new();
    for job in jobs {
        let before = job.taken;
        for it in replayed.iter_mut().filter(|it| it.row.webhook == job.webhook) {
            (it.due, it.job) = (place_in_background(job.record, job.taken), job.record);
            job.taken += 1;
        }
        // Someone has asked for these, and so knows better than the hold. It may come back.
        let ends_hold = before == 0 && job.taken > 0 && step != Step::CatchUp;
        released
            .extend((ends_hold && webhooks[&job.webhook].hold.is_some()).then_some(job.webhook));
        job.taken += dismissed.iter().filter(|it| it.row.webhook == job.webhook).count() as u64;
        if let Some(record) = job.record.filter(|_| job.taken > before) {
            tx.add_to_job_record(record, (job.taken - before).cast_signed())?;
        }
    }
    if !released.is_empty() {
        tx.release_holds(&released)?;
    }
    tx.enqueue(&[replayed, later].concat())?;
    tx.insert_finished(&dismissed)
}

fn add_deliveries(tx: &mut Tx, events: &[EventFacts], webhook: &Webhook) -> Result<Vec<QueueRow>> {
    let row_ids: Vec<_> = events.iter().map(|event| event.row_id).collect();
    let added = tx.add_deliveries(&row_ids, webhook.row_id)?;
    let rows = events.iter().zip(added).map(|(event, row_id)| {
        let facts = (type_hash(&event.event_type), event.size.unwrap_or_default());
        QueueRow { by_hand: true, ..QueueRow::new((event.row_id, row_id), webhook, facts) }
    });
    Ok(rows.collect())
}

/// Makes each delivery what it was before its job took it, and marks those jobs as stopped.
pub(crate) fn undo(tx: &mut Tx, deliveries: Vec<RowId>) -> Result<()> {
    if deliveries.is_empty() {
        return Ok(());
    }
    let (mut queued, mut finished, mut added) = (Vec::new(), Vec::new(), Vec::new());
    let mut of_jobs = BTreeMap::<_, i64>::new();
    for Queued { row, not_before, was, job, .. } in tx.take_unclaimed(deliveries)? {
        job.into_iter().for_each(|job| *of_jobs.entry(job).or_default() += 1);
        match (was, row.scheduled_at) {
            (Some((ending, ended_at)), _) => finished.push(Finished { row, ending, ended_at }),
            (None, Some(due)) => {
                let row = QueueRow { scheduled_at: None, by_hand: false, ..row };
                queued.push(Queued { not_before, ..Queued::waiting(row, due) });
            }
            (None, None) => added.push(row.row_id),
        }
    }
    for (record, count) in of_jobs {
        tx.add_to_job_record(record, -count)?;
        tx.set_job_status(record, JobStatus::Stopped)?;
    }
    tx.enqueue(&queued)?;
    tx.insert_finished(&finished)?;
    tx.forget_added(added.into_iter())
}
