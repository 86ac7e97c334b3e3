//! The metrics and the graphs' levels that are read off a heartbeat or a summary.

use waypost_shared::{
    catalog::CatalogStatus,
    index::Phase,
    past::Measure,
    status::{State, Summary},
};

use super::heartbeats::Heartbeat;

/// Sets what this worker knows by itself, whichever servers are down.
pub fn set_own(heartbeat: &Heartbeat) {
    let tasks = heartbeat.worker.tasks.iter();
    let stuck = tasks.filter(|task| task.state == State::Stuck).count();
    gauge("waypost_tasks_stuck", Some(stuck as u64));

    for work in &heartbeat.work {
        let labels = [("name", work.job.clone())];
        let failed = share(work.failed, work.done + work.failed);
        metrics::gauge!("waypost_job_failing", &labels).set(u8::from(work.setback.is_some()));
        metrics::gauge!("waypost_job_failed_ratio", &labels).set(failed);
    }
    let refunds = &heartbeat.refunds;
    metrics::gauge!("waypost_refund_ratio").set(share(refunds.count(), refunds.payments));
}

/// Sets what is true of the whole namespace. With no summary, all of it is unknown.
pub fn set_shared(summary: Option<&Summary>) {
    let set = |name, read: fn(&Summary) -> Option<u64>| gauge(name, summary.and_then(read));
    set("waypost_holds_active", |it| Some(it.holds.active));
    set("waypost_holds_journal", |it| it.queues.journal);
    set("waypost_index_backlog", |it| it.queues.indexing);
    set("waypost_dead_letters", |it| it.queues.dead_letters);
    set("waypost_index_behind_seconds", seconds_behind);
    set("waypost_rebuild_failed", has_rebuild_failed);
    set("waypost_critical_problems", |it| {
        let critical = it.problems.iter().filter(|problem| problem.critical);
        Some(critical.count() as u64)
    });
    for source in summary.iter().flat_map(|it| &it.catalog_sources) {
        set_of_catalog_source(source);
    }
}

/// Those of the graphs' levels that the summary knows.
pub fn levels(summary: &Summary) -> Vec<(Measure, u64)> {
    let sources = || summary.sources.iter();
    let mut levels = vec![(Measure::LiveHolds, summary.holds.active)];
    if summary.queues.outbox.is_some() {
        let rate: f64 = sources().map(|source| source.out_per_sec).sum();
        let lag = sources().filter_map(|source| source.waiting_secs);
        levels.push((Measure::Events, rate.round() as u64));
        levels.push((Measure::OutboxLag, lag.fold(0.0, f64::max) as u64));
    }
    levels.extend(seconds_behind(summary).map(|lag| (Measure::IndexLag, lag)));
    levels
}

fn set_of_catalog_source(source: &CatalogStatus) {
    let set = |name: &'static str, value: f64| {
        metrics::gauge!(name, "source" => source.name.clone()).set(value);
    };
    let last = source.last_comparison.as_ref();
    let is_asking = last.is_some_and(|report| report.withheld.is_some());
    let compared_at = last.map_or(0, |report| report.finished_at.timestamp());

    set("waypost_catalog_backlog", source.waiting as f64);
    set("waypost_catalog_lag_seconds", source.lag_secs);
    set("waypost_catalog_per_second", source.per_sec);
    set("waypost_catalog_parked", source.parked as f64);
    set("waypost_catalog_overbooked", source.overbooked as f64);
    set("waypost_catalog_troubles", source.troubles.len() as f64);
    set(
        "waypost_catalog_removals_withheld",
        u8::from(is_asking).into(),
    );
    set("waypost_catalog_compared_at_seconds", compared_at as f64);
    if let Some(bytes) = source.slot_retained_bytes {
        set("waypost_catalog_slot_retained_bytes", bytes as f64);
    }
}

/// The index's status is known exactly when its backlog is.
fn seconds_behind(summary: &Summary) -> Option<u64> {
    let behind = summary.at - summary.index.behind_since.unwrap_or(summary.at);
    summary
        .queues
        .indexing
        .and(Some(behind.num_seconds().max(0) as u64))
}

fn has_rebuild_failed(summary: &Summary) -> Option<u64> {
    let last_phase = summary.index.rebuild.as_ref().map(|run| run.phase);
    summary
        .queues
        .indexing
        .and(Some((last_phase == Some(Phase::Failed)).into()))
}

fn share(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

/// An unknown value is exported as NaN, so that it never reads as zero.
fn gauge(name: &'static str, value: Option<u64>) {
    metrics::gauge!(name).set(value.map_or(f64::NAN, |value| value as f64));
}
