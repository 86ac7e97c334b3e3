//! The metrics that are read off a heartbeat or a summary.

use waypost_shared::{
    index::Phase,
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
