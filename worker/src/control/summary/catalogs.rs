//! The catalog sources' part in a summary: their share of its totals, and their problems. It is pure.

use chrono::TimeDelta;
use waypost_shared::{
    catalog::{CatalogStatus, Part, job_of},
    status::{Lock, Problem, Summary},
    text::counted,
    topic::Topic,
};

/// A source's backlog is a problem once its oldest change has waited this long.
const LATE_SECS: f64 = 60.0;
/// A lease changes hands within this time.
const HANDOVER: TimeDelta = TimeDelta::seconds(14);

/// `unread_logs` names the sources that are not known to have caught up.
pub fn add(summary: &mut Summary, mut sources: Vec<CatalogStatus>, unread_logs: &[String]) {
    for source in &mut sources {
        source.waiting = source
            .waiting
            .max(unread_logs.contains(&source.name).into());
        let queues = &mut summary.queues;
        queues.indexing = queues.indexing.map(|others| others + source.waiting);
        queues.dead_letters = queues.dead_letters.map(|others| others + source.parked);
        summary.locks.extend(lease_as_lock(source));
    }
    summary.catalog_sources = sources;
}

fn lease_as_lock(source: &CatalogStatus) -> Option<Lock> {
    Some(Lock {
        name: job_of(&source.name),
        owner: source.holder.clone()?,
        since: source.lease_since?,
        expires_at: source.lease_until?,
        progress: format!("{:.0} products/s", source.per_sec),
        waiting: counted(source.waiting, "product"),
    })
}

pub fn problems(source: &CatalogStatus, summary: &Summary) -> Vec<Problem> {
    let mut problems = Vec::from_iter(overbooked(source));
    problems.extend(withheld(source));
    if !summary.paused.contains(&job_of(&source.name)) {
        let stop = unfollowed(source, summary).or_else(|| failing(source));
        problems.extend(stop.or_else(|| late(source, summary)));
    }
    problems
}

fn unfollowed(source: &CatalogStatus, summary: &Summary) -> Option<Problem> {
    let name = &source.name;
    let seen_at = source.seen_at.max(source.lease_since)?;
    (source.holder.is_none() && summary.at - seen_at > HANDOVER).then(|| Problem {
        about: Some(Topic::Queues),
        critical: true,
        what: format!("No worker follows catalog source {name}"),
        since: Some(seen_at),
        advice: format!(
            "Start a worker that has the indexing role, and this source in its settings. If the \
             source is gone for good, run `waypost-worker release-source --source {name}`."
        ),
    })
}

/// Only the first trouble is told, since the others often follow from it.
fn failing(source: &CatalogStatus) -> Option<Problem> {
    let name = &source.name;
    let is_critical = |part| match part {
        Part::Reading => true,
        Part::Log => source.follows_log,
        Part::Comparison => !source.follows_log || !source.is_copied,
    };
    let troubles = || source.troubles.iter();
    let worst = troubles().find(|it| is_critical(it.part));
    let trouble = worst.or(troubles().next())?;
    let what = match trouble.part {
        Part::Reading => "is not being followed",
        Part::Log if source.follows_log => "is not being followed",
        Part::Log => "is kept true only by comparisons, since its log cannot be read",
        Part::Comparison if source.is_copied => "cannot be compared",
        Part::Comparison => "cannot be copied",
    };
    let mut advice = trouble.advice.clone();
    if trouble.part == Part::Reading {
        advice += &format!(" `waypost-worker preview --source {name}` tries its queries.");
    }
    Some(Problem {
        about: Some(Topic::Queues),
        critical: is_critical(trouble.part),
        what: format!("Catalog source {name} {what}: {}", trouble.error),
        since: Some(trouble.since),
        advice,
    })
}

fn late(source: &CatalogStatus, summary: &Summary) -> Option<Problem> {
    let waiting = counted(source.waiting, "product");
    (source.lag_secs > LATE_SECS).then(|| Problem {
        about: Some(Topic::Queues),
        critical: source.per_sec == 0.0,
        what: format!("Catalog source {} is {waiting} behind", source.name),
        since: Some(summary.at - TimeDelta::seconds(source.lag_secs as i64)),
        advice: "See its rate under Queues. `waypost-worker doctor` finds a missing index.".into(),
    })
}

fn withheld(source: &CatalogStatus) -> Option<Problem> {
    let name = &source.name;
    let report = source.last_comparison.as_ref()?;
    let removals = report.withheld?;
    Some(Problem {
        about: Some(Topic::Queues),
        critical: true,
        what: format!(
            "A comparison of catalog source {name} would take {removals} off sale, and has stopped"
        ),
        since: Some(report.finished_at),
        advice: format!(
            "If the source or its replica is incomplete, mend that and run `waypost compare-source \
             {name}`. If they are meant to go, add --allow-removals."
        ),
    })
}

fn overbooked(source: &CatalogStatus) -> Option<Problem> {
    let example = source.overbooked_sku.as_ref()?;
    let skus = match source.overbooked {
        1 => format!("SKU {example} has"),
        count => format!("{}, such as {example}, have", counted(count, "SKU")),
    };
    Some(Problem {
        about: Some(Topic::Showing {
            id: example.clone(),
        }),
        critical: false,
        what: format!(
            "{skus} more sold than catalog source {} has capacity for",
            source.name
        ),
        since: None,
        advice: "No more of it is sold. Restore its capacity or seats at the source, or cancel \
                 orders."
            .into(),
    })
}
