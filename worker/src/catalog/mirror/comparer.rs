//! Drives a source's comparisons, of which the first is its first copy.
//!
//! Progress is stored as it goes, so a comparison is resumed by whichever worker is next.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::{TimeDelta, Utc};
use tokio::task::JoinSet;
use waypost_shared::{
    catalog::{Part, Progress, Removals, Repairs, Report},
    text::counted,
};

use super::{
    comparison::{Comparison, Request, Stage, Urgency, has_rested},
    examiner::Examiner,
    ledger::Standing,
    pace::Pace,
    reader::{PORTION, Server},
    shift::{LogState, Shift},
    sighting::{Flaw, Letter, is_fit},
};
use crate::{
    catalog::table::Table,
    feeds::COMMITS_TO_SHOW,
    platform::{Error, Result, audit},
};

const POLL: Duration = Duration::from_millis(250);
const SAVE_EVERY: Duration = Duration::from_millis(500);

/// How many of the source's ids are fetched at once. To give any, a server may have to group all.
const PAGE: usize = 100_000;
const STORED_PAGE: usize = PORTION * 8;

const REST_AFTER_THE_LOG: TimeDelta = TimeDelta::seconds(2);
const REST_WITH_NO_LOG: TimeDelta = TimeDelta::seconds(15);
const PATIENCE_WITH_A_REPLICA: TimeDelta = TimeDelta::seconds(30);

pub struct Comparer {
    shift: Arc<Shift>,
}

/// A portion that is being examined. Dropping it stops that.
struct Examination {
    task: JoinSet<Result<()>>,
    last_id: Option<String>,
    products: u64,
    nameless: u64,
}

impl Comparer {
    pub fn new(shift: &Arc<Shift>) -> Self {
        Self {
            shift: shift.clone(),
        }
    }

    /// Returns only if the lease is lost.
    pub async fn run(self) -> Result<()> {
        loop {
            let outcome = self.step().await;
            self.shift.judge(Part::Comparison, outcome).await?;
        }
    }

    async fn step(&self) -> Result<()> {
        let standing = self.shift.ledger.find().await?;
        let mut standing = standing.ok_or_else(|| Error::fault("the source has been released"))?;
        let Some(mut comparison) = standing.comparison.take() else {
            return self.begin_if_due(standing).await;
        };
        let server = match comparison.request.needs_primary {
            true => Server::Primary,
            false => Server::Replica,
        };
        let examiner = Examiner::new(&self.shift, server, comparison.is_first_copy);

        match comparison.stage.clone() {
            Stage::Counting => self.count(&examiner, &mut comparison).await,
            Stage::Source { after } => self.walk_source(examiner, &mut comparison, after).await,
            Stage::Stored { after } => self.walk_stored(&examiner, &mut comparison, &after).await,
            Stage::Repairing => self.finish_if_repaired(comparison).await,
        }
    }

    async fn begin_if_due(&self, standing: Standing) -> Result<()> {
        let Shift {
            source,
            db,
            tenure,
            ledger,
            queue,
            ..
        } = &*self.shift;
        if let Some(mut tx) = source.schedule.claim(db).await? {
            let request = Request::new("it is scheduled", Urgency::Routine);
            ledger.request(&mut tx, request).await?;
            return Ok(tx.commit().await?);
        }
        if !self.is_due(&standing) {
            tokio::time::sleep(POLL).await;
            return Ok(());
        }

        let mut fenced = tenure.begin().await?;
        // These are of a comparison that was given up.
        queue.forget_held(&mut fenced).await?;
        let standing = ledger.lock(fenced.tx()).await?;
        let unasked = || Request::new("its log is not read", Urgency::Routine);
        let request = standing.wanted.unwrap_or_else(unasked);
        let comparison = Comparison {
            progress: Progress {
                number: standing.comparisons as u64 + 1,
                cause: request.cause.clone(),
                started_at: Utc::now(),
                ..Progress::default()
            },
            request,
            is_first_copy: !standing.is_copied,
            floor: standing.position,
            stage: Stage::Counting,
            nameless: 0,
            withheld: None,
        };
        ledger.begin(&mut fenced, &comparison).await?;
        fenced.commit().await?;
        if comparison.floor.is_some() {
            tokio::time::sleep(COMMITS_TO_SHOW).await;
        }
        Ok(())
    }

    fn is_due(&self, standing: &Standing) -> bool {
        let log = *self.shift.log.lock();
        let has_rested = |at_least| has_rested(standing.report.as_ref(), at_least, Utc::now());
        let has_own_schedule = self.shift.source.options.compare_cron.is_some();
        match &standing.wanted {
            // The log's position must come first, or what changes meanwhile would be in neither.
            _ if log == LogState::Opening && standing.position.is_none() => false,
            Some(request) if request.urgency == Urgency::AfterRest => {
                has_rested(REST_AFTER_THE_LOG)
            }
            Some(_) => true,
            None => log == LogState::Unread && !has_own_schedule && has_rested(REST_WITH_NO_LOG),
        }
    }

    async fn count(&self, examiner: &Examiner, comparison: &mut Comparison) -> Result<()> {
        let database = examiner.reader.database();
        let uses_replica = self.shift.source.replica.is_some() && !comparison.request.needs_primary;
        if let Some(floor) = comparison.floor.as_ref().filter(|_| uses_replica)
            && !database.has_reached(floor).await?
        {
            if Utc::now() - comparison.progress.started_at > PATIENCE_WITH_A_REPLICA {
                let setting = self.shift.source.setting("replica_url");
                let why = format!("{setting} has yet to reach {floor} in the primary's log");
                return Err(Error::outage(why));
            }
            tokio::time::sleep(POLL).await;
            return Ok(());
        }

        let products = &examiner.reader.shape().await?.products;
        let counted = database.count(&products.query, products.key()).await?;
        comparison.progress.expected = counted.with_key;
        comparison.nameless = counted.rows - counted.with_key;
        comparison.stage = Stage::Source { after: None };
        self.save(comparison).await
    }

    /// Examines one page of the source's ids, several portions at a time.
    async fn walk_source(
        &self,
        examiner: Examiner,
        comparison: &mut Comparison,
        after: Option<String>,
    ) -> Result<()> {
        let options = &self.shift.source.options;
        let mut pace = Pace::new(options.products_per_second);
        let ids = examiner.reader.ids_after(after.as_deref(), PAGE).await?;
        if ids.is_empty() {
            comparison.progress.seconds_left = None;
            comparison.stage = Stage::Stored {
                after: String::new(),
            };
            let was_empty = comparison.is_first_copy && comparison.progress.number == 1;
            return match was_empty {
                true => self.conclude(comparison).await,
                false => self.save(comparison).await,
            };
        }

        let examiner = Arc::new(examiner);
        let mut portions = ids.chunks(pace.portion());
        let mut running = VecDeque::new();
        let mut saved_at = Instant::now();
        loop {
            while running.len() < options.parallelism
                && let Some(portion) = portions.next()
            {
                pace.admit(portion.len()).await;
                running.push_back(Examination::start(&examiner, portion));
            }
            // They are counted in their order, so that all before the stored id are done.
            let Some(mut oldest) = running.pop_front() else {
                return self.save(comparison).await;
            };
            oldest.task.join_next().await.unwrap_or(Ok(Ok(())))??;

            let progress = &mut comparison.progress;
            progress.checked += oldest.products;
            progress.seconds_left =
                pace.seconds_for(progress.expected.saturating_sub(progress.checked));
            comparison.nameless += oldest.nameless;
            comparison.stage = Stage::Source {
                after: oldest.last_id,
            };
            if saved_at.elapsed() >= SAVE_EVERY {
                saved_at = Instant::now();
                self.save(comparison).await?;
                self.shift.judge(Part::Comparison, Ok(())).await?;
            }
        }
    }

    async fn walk_stored(
        &self,
        examiner: &Examiner,
        comparison: &mut Comparison,
        after: &str,
    ) -> Result<()> {
        let ids = self.shift.store.ids_after(after, STORED_PAGE).await?;
        let Some(last) = ids.last() else {
            return self.conclude(comparison).await;
        };
        let mut pace = Pace::new(self.shift.source.options.products_per_second);
        for portion in ids.chunks(pace.portion()) {
            pace.admit(portion.len()).await;
            let missing = examiner.reader.missing_among(portion).await?;
            examiner.examine(&missing).await?;
        }
        comparison.stage = Stage::Stored {
            after: last.clone(),
        };
        self.save(comparison).await
    }

    /// Decides whether what was found to be gone may go off sale.
    async fn conclude(&self, comparison: &mut Comparison) -> Result<()> {
        let shift = &self.shift;
        let held = shift.queue.held().await?;
        if held != Removals::default() {
            let on_sale = shift.store.on_sale().await?;
            let share = shift.source.options.max_removed_share;
            let is_too_much = comparison.request.is_exceeded_by(held, on_sale, share);
            comparison.withheld = is_too_much.then_some(held);
        }

        let mut fenced = shift.tenure.begin().await?;
        match comparison.withheld {
            Some(_) => shift.queue.forget_held(&mut fenced).await?,
            None => shift.queue.release_held(&mut fenced).await?,
        }
        let letter = nameless_letter(comparison.nameless);
        let letters = Vec::from_iter(&letter);
        shift
            .store
            .replace_letters(&mut fenced, &[""], &letters)
            .await?;
        comparison.stage = Stage::Repairing;
        shift.ledger.set_copied(&mut fenced, comparison).await?;
        fenced.commit().await?;
        shift.has_queued.notify_one();
        Ok(())
    }

    async fn finish_if_repaired(&self, comparison: Comparison) -> Result<()> {
        let shift = &self.shift;
        if shift.queue.has_repairs().await? {
            tokio::time::sleep(POLL / 4).await;
            return Ok(());
        }
        let mut fenced = shift.tenure.begin().await?;
        let standing = shift.ledger.lock(fenced.tx()).await?;
        let report = Report {
            number: comparison.progress.number,
            cause: comparison.progress.cause,
            started_at: comparison.progress.started_at,
            finished_at: Utc::now(),
            checked: comparison.progress.checked,
            is_first_copy: comparison.is_first_copy,
            repairs: standing.repairs.unwrap_or_default(),
            withheld: comparison.withheld,
        };
        shift.ledger.finish(&mut fenced, &report).await?;

        // A source with no log is compared all day, and would fill the list with nothing.
        let withheld_before = standing.report.and_then(|last| last.withheld);
        if report.repairs != Repairs::default()
            || report.withheld != withheld_before
            || comparison.request.urgency == Urgency::Now
        {
            let action = format!("compare source {}, as {}", shift.source.name, report.cause);
            audit::note(&shift.db, fenced.connection(), &action, &report.to_string()).await?;
        }
        fenced.commit().await
    }

    async fn save(&self, comparison: &Comparison) -> Result<()> {
        let mut fenced = self.shift.tenure.begin().await?;
        self.shift
            .ledger
            .set_progress(&mut fenced, comparison)
            .await?;
        fenced.commit().await
    }
}

impl Examination {
    fn start(examiner: &Arc<Examiner>, ids: &[String]) -> Self {
        let fit = Vec::from_iter(ids.iter().filter(|id| is_fit(id)).cloned());
        let products = fit.len() as u64;
        let examiner = examiner.clone();
        let mut task = JoinSet::new();
        task.spawn(async move { Box::pin(examiner.examine(&fit)).await });
        Self {
            task,
            // The stored progress is JSON, in which PostgreSQL takes no NUL.
            last_id: ids.last().map(|id| id.replace('\0', "\u{1}")),
            products,
            nameless: ids.len() as u64 - products,
        }
    }
}

fn nameless_letter(rows: u64) -> Option<Letter> {
    (rows > 0).then(|| Letter {
        detail: format!(
            "column id: in {}, it is NULL or empty, is longer than 200 characters, \
             or has a control character",
            counted(rows, "row")
        ),
        ..Letter::new("", Table::Product, "(no id)", Flaw::BadRow, "")
    })
}
