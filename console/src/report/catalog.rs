//! Catalog sources, and their comparisons.

use waypost_shared::{
    catalog::{CatalogStatus, job_of},
    status::Summary,
    text::{grouped, span},
};

use super::{Page, Row, Tone};

/// It says nothing in a namespace that has no catalog source.
pub fn sources(page: &mut Page, summary: &Summary) {
    let sources = &summary.catalog_sources;
    if sources.is_empty() {
        return;
    }
    page.heading("Catalog sources");
    let rows = sources.iter().map(|source| row(source, summary));
    page.table("SOURCE|WAITING|LAG|READ/S|PARKED|STATE", rows, "");

    for source in sources {
        if let Some(report) = &source.last_comparison {
            let tone = match report.withheld {
                Some(_) => Tone::Bad,
                None => Tone::Quiet,
            };
            let at = page.time(report.finished_at);
            page.say(tone, format!("{}, {at}: {report}", source.name));
        }
    }
}

fn row(source: &CatalogStatus, summary: &Summary) -> Row {
    let (tone, state) = state(source, summary);
    let cells = [
        source.name.clone(),
        grouped(source.waiting as i64),
        span(source.lag_secs as i64),
        grouped(source.per_sec as i64),
        grouped(source.parked as i64),
        state,
    ];
    Row::new(cells).toned(tone)
}

pub fn state(source: &CatalogStatus, summary: &Summary) -> (Tone, String) {
    let tone = match source.parked {
        0 => Tone::Plain,
        _ => Tone::Warning,
    };
    match (source.troubles.first(), &source.comparison) {
        _ if summary.paused.contains(&job_of(&source.name)) => (Tone::Warning, "paused".into()),
        (Some(trouble), _) => (Tone::Bad, format!("{}: {}", trouble.part, trouble.error)),
        _ if source.holder.is_none() => (Tone::Warning, "no worker follows it".into()),
        (_, Some(progress)) if source.is_copied => (tone, format!("comparing: {progress}")),
        (_, Some(progress)) => (Tone::Good, format!("first copy: {progress}")),
        _ if !source.is_copied => (tone, "starting".into()),
        _ if source.follows_log => (tone, "following its log".into()),
        _ => (tone, "kept true by comparisons".into()),
    }
}
