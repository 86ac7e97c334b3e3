//! Waits for a comparison of a catalog source to end, and shows its progress meanwhile.

use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use serde_json::{Value, json};
use waypost_shared::{
    catalog::{CatalogStatus, Report},
    command::Command,
    status::Summary,
    text::harmless,
};

use super::{
    exit::{Status, Stop},
    output::print,
};
use crate::{args::Options, link::Link};

const POLL_EVERY: Duration = Duration::from_millis(200);

/// Watches the comparison that a receipt names. The timeout counts from its last progress.
pub async fn watch(
    link: &Link,
    options: &Options,
    source: &str,
    receipt: &Value,
) -> Result<Status, Stop> {
    let number: Option<u64> = receipt["id"].as_str().and_then(|id| id.parse().ok());
    let bar = ProgressBar::new_spinner();
    let mut moved_at = Instant::now();
    let mut trouble = None;

    while moved_at.elapsed().as_secs() <= options.timeout {
        if let Some(status) = look_up(link, source).await? {
            if let Some(report) = status
                .last_comparison
                .filter(|it| Some(it.number) >= number)
            {
                bar.finish_and_clear();
                return Ok(tell(options, &report));
            }
            if let Some(progress) = status.comparison {
                bar.set_message(format!("Comparison {}: {progress}", progress.number));
                if status.troubles.is_empty() && status.holder.is_some() {
                    moved_at = Instant::now();
                }
            }
            trouble = status.troubles.into_iter().next();
        }
        tokio::time::sleep(POLL_EVERY).await;
    }

    let why = trouble.map_or("see `waypost status`".into(), |it| it.error);
    Err(Stop::timed_out(format!(
        "the comparison has made no progress for {} seconds, and may still finish; {why}",
        options.timeout
    )))
}

/// A comparison outlives its worker, so getting no answer is no error.
async fn look_up(link: &Link, source: &str) -> Result<Option<CatalogStatus>, Stop> {
    let Ok(reply) = link.ask(&Command::Status, None, drop).await else {
        return Ok(None);
    };
    let summary: Summary = serde_json::from_value(reply)?;
    let mut sources = summary.catalog_sources.into_iter();
    Ok(sources.find(|status| status.name == source))
}

fn tell(options: &Options, report: &Report) -> Status {
    if options.json {
        print(json!(report));
    } else {
        print(harmless(&report.to_string()));
    }
    match report.withheld {
        Some(_) => Status::Refused,
        None => Status::Done,
    }
}
