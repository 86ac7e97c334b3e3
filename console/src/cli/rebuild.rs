//! Waits for a rebuild to end, and shows its progress meanwhile.

use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use serde_json::{Value, json};
use waypost_shared::{
    command::Command,
    index::{Phase, Rebuild},
};

use super::{
    exit::{Status, Stop},
    output::{print, print_report},
};
use crate::{args::Options, link::Link, report::progress_bar};

const POLL_EVERY: Duration = Duration::from_millis(200);
/// More than one, since other runs may have begun after the one that is watched.
const RECENT_RUNS: Command = Command::Rebuilds { limit: 5 };

/// What must change for a run to count as moving.
#[derive(PartialEq)]
struct Progress {
    phase: Phase,
    exported: u64,
    loaded: u64,
}

/// Watches the run that a reply names: a receipt's, or the first of a list. The timeout counts from
/// the run's last progress, and not from its start.
pub async fn watch(link: &Link, options: &Options, reply: &Value) -> Result<Status, Stop> {
    let Some(id) = run_id(reply) else {
        let message = "there has been no rebuild";
        return Err(Stop::new(Status::Refused, "no_rebuild", message));
    };
    let bar = ProgressBar::new_spinner();
    let mut last_progress = None;
    let mut moved_at = Instant::now();

    loop {
        if let Some(run) = look_up(link, id).await? {
            if run.phase.is_over() {
                bar.finish_and_clear();
                return report(link, options, &run).await;
            }
            bar.set_message(progress_bar(&run));

            let progress = Some(Progress {
                phase: run.phase,
                exported: run.exported,
                loaded: run.loaded,
            });
            // The last phases may rightly take long with nothing to count.
            if progress != last_progress || run.phase > Phase::Load {
                moved_at = Instant::now();
            }
            last_progress = progress;
        }

        let seconds = options.timeout;
        if moved_at.elapsed().as_secs() > seconds {
            return Err(Stop::timed_out(format!(
                "rebuild {id} has made no progress for {seconds} seconds, and may still finish; \
                 see `waypost status`"
            )));
        }
        tokio::time::sleep(POLL_EVERY).await;
    }
}

/// A receipt gives the number as text.
fn run_id(reply: &Value) -> Option<i64> {
    let in_receipt = reply["id"].as_str().and_then(|id| id.parse().ok());
    in_receipt.or(reply[0]["id"].as_i64())
}

/// A run outlives its worker, so getting no answer is no error. The timeout bounds the silence.
async fn look_up(link: &Link, id: i64) -> Result<Option<Rebuild>, Stop> {
    let Ok(reply) = link.ask(&RECENT_RUNS, None, drop).await else {
        return Ok(None);
    };
    let runs: Vec<Rebuild> = serde_json::from_value(reply)?;
    Ok(runs.into_iter().find(|run| run.id == id))
}

async fn report(link: &Link, options: &Options, run: &Rebuild) -> Result<Status, Stop> {
    if options.json {
        print(json!(run));
    } else {
        print_report(link, &RECENT_RUNS, &json!([run])).await?;
    }
    Ok(match run.phase {
        Phase::Done => Status::Done,
        _ => Status::Failed,
    })
}
