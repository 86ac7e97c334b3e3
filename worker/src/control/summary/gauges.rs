//! The metrics that are read off a summary.

use waypost_shared::{
    index::Phase,
    status::{Health, State, Summary},
};

/// `tasks` are this worker's own.
pub fn set(summary: &Summary, tasks: &[Health]) {
    let queues = &summary.queues;
    let stuck = tasks
        .iter()
        .filter(|task| task.state == State::Stuck)
        .count();
    gauge("waypost_holds_active", Some(summary.holds.active));
    gauge("waypost_holds_journal", queues.journal);
    gauge("waypost_index_backlog", queues.indexing);
    gauge("waypost_dead_letters", queues.dead_letters);
    gauge("waypost_tasks_stuck", Some(stuck as u64));

    // The index's status is known exactly when its backlog is.
    let if_known = |value: u64| queues.indexing.and(Some(value));
    let behind = summary.at - summary.index.behind_since.unwrap_or(summary.at);
    let behind_secs = behind.num_seconds().max(0) as u64;
    let last_phase = summary.index.rebuild.as_ref().map(|run| run.phase);
    let has_failed = last_phase == Some(Phase::Failed);
    gauge("waypost_index_behind_seconds", if_known(behind_secs));
    gauge("waypost_rebuild_failed", if_known(has_failed.into()));
}

/// An unknown value is exported as NaN, so that it never reads as zero.
fn gauge(name: &'static str, value: Option<u64>) {
    metrics::gauge!(name).set(value.map_or(f64::NAN, |value| value as f64));
}
