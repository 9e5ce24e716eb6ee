//! Throughput, the backlog and the nodes; pausing and recovering.

use askama::Template;
use lacre_service::{NodeView, PauseTarget, PausedTenants, Problem, QueueStatus, Recovery, Stats};

use super::Visit;
use crate::{chart::Chart, fields::Fields, frame::Frame, outcome::Outcome, problem::Answer};

#[derive(Template)]
#[template(path = "console/overview.html")]
struct Overview<'a> {
    page: &'a Frame,
    form: &'a Fields,
    queue: QueueStatus,
    stats: &'a Stats,
    chart: Chart<'a>,
    nodes: Vec<NodeView>,
    paused_tenants: PausedTenants,
}

impl Overview<'_> {
    /// The attempts of the last minute that is over.
    fn last_minute(&self) -> u64 {
        let period = self.stats.periods.iter().nth_back(1);
        period.map_or(0, |period| period.counts.succeeded + period.counts.failed)
    }
}

pub async fn show(visit: Visit) -> Answer {
    let (Visit { service, page, .. }, reader) = (&visit, visit.reader()?);
    let (queue, stats, nodes, paused_tenants) = tokio::try_join!(
        service.queue_status(&reader),
        service.throughput(&reader),
        service.nodes(&reader),
        service.paused_tenants(&reader),
    )?;
    let (chart, form) = (Chart::new(page, &stats), &page.typed);
    page.show(Overview {
        page,
        form,
        queue,
        stats: &stats,
        chart,
        nodes: nodes.data,
        paused_tenants,
    })
}

pub async fn set_paused(visit: Visit) -> Answer {
    let paused = visit.fields.require("paused")?;
    visit.service.set_paused(&visit.admin()?, PauseTarget::default(), paused).await?;
    if paused { visit.page.go_to("/overview") } else { visit.page.done("/overview", "resumed") }
}

pub async fn recover(visit: Visit) -> Answer {
    let (admin, (since, until)) = (visit.admin()?, visit.fields.range()?);
    let since = since.ok_or_else(|| Problem::Empty.at("since"))?;
    let recovery = Recovery { since, until, tenant: visit.fields.optional("tenant") };
    let recovered = visit.service.recover(&admin, recovery).await?;
    let (paused, retries) =
        (recovered.deliveries_paused.unwrap_or(0), recovered.retries_sent.unwrap_or(0));
    let outcome = Outcome::default()
        .counting("recovered-letters", recovered.deliveries_replayed)
        .counting("recovered-retries", retries)
        .counting("replayed-when-resumed", paused)
        .counting("webhooks-enabled", recovered.webhooks_enabled as u64)
        .counting("skipped-WebhookDisabled", recovered.deliveries_skipped.unwrap_or(0));
    visit.page.done("/overview", outcome.or("nothing-to-recover"))
}
