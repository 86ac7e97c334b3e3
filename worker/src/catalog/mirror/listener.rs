//! Reads a source's log, and queues the products that its changes name.

use std::{
    collections::{BTreeSet, HashMap, hash_map::Entry},
    time::{Duration, Instant},
};

use waypost_shared::catalog::{Part, Removals};

use super::{
    comparison::{Request, Urgency},
    queue::Lane,
    shift::{LogState, Shift},
    watch::{Lookup, Watch},
};
use crate::{
    feeds::{Cell, Change, Feed, Log, LogMeter, Position, Row, Start},
    platform::{Code, Error, Result},
};

/// With no change to a watched table, the position is stored at most this often.
const QUIET: Duration = Duration::from_millis(300);
const MEASURE_EVERY: Duration = Duration::from_secs(1);

/// More products than this at once are a bulk change, and let single edits go first.
const MOST_EDITS: usize = 500;
/// How many ids of a watch's query are fetched and queued at a time.
const PAGE: usize = 20_000;

pub struct Listener<'a> {
    shift: &'a Shift,
    log: &'a Log,
    reading: Option<Reading>,
    /// Why the stored position is of no use, if it is not.
    loss: Option<String>,
    meter: LogMeter,
    measured_at: Instant,
    rows_read: i64,
}

/// An open feed.
struct Reading {
    feed: Feed,
    stored: Position,
    /// By the places of their watches.
    lookups: HashMap<usize, Lookup>,
}

/// What some changed rows say must be read again.
#[derive(Default)]
struct Named {
    products: Vec<String>,
    /// The place of a watch, and the values for its query.
    lookups: BTreeSet<(usize, Vec<Option<String>>)>,
    /// The keys of rows whose other values the log lacks. Some may be the ids of SKUs.
    keys: Vec<String>,
    comparison: Option<Request>,
}

impl<'a> Listener<'a> {
    /// Returns only if the lease is lost.
    pub async fn run(shift: &'a Shift) -> Result<()> {
        let Some(log) = &shift.source.log else {
            return std::future::pending().await;
        };
        let mut listener = Self {
            shift,
            log,
            reading: None,
            loss: None,
            meter: LogMeter::default(),
            measured_at: Instant::now(),
            rows_read: 0,
        };
        loop {
            let outcome = listener.step().await;
            match &outcome {
                Ok(()) => *shift.log.lock() = LogState::Following,
                Err(error) if matches!(error.code(), Code::Unavailable | Code::PositionLost) => {}
                Err(_) => *shift.log.lock() = LogState::Unread,
            }
            shift.judge(Part::Log, outcome).await?;
        }
    }

    /// The reading is put back only if all went well, or rows that it has given would be lost.
    async fn step(&mut self) -> Result<()> {
        let mut reading = match self.reading.take() {
            Some(reading) => reading,
            None => self.open().await?,
        };
        let batch = reading.feed.next(QUIET).await;
        let batch = self.noting_loss(batch)?;
        let batch = batch.ok_or_else(|| Error::outage("the log has ended"))?;

        if batch.position != reading.stored {
            self.rows_read += batch.rows.len() as i64;
            let named = Named::by(batch.rows, &self.shift.source.watches);
            self.queue(named, &mut reading, batch.position).await?;
        }
        if self.measured_at.elapsed() >= MEASURE_EVERY {
            self.measure(&reading.stored).await?;
        }
        self.reading = Some(reading);
        Ok(())
    }

    /// Where the log cannot be read on from the stored position, it is read from its end, and a
    /// comparison covers the gap.
    async fn open(&mut self) -> Result<Reading> {
        let ledger = &self.shift.ledger;
        let stored = ledger.find().await?.and_then(|it| it.position);
        let stored = match stored.filter(|_| self.loss.is_none()) {
            Some(stored) => stored,
            None => {
                let end = self.log.mark(Start::Now).await?;
                // A user may be allowed to ask where the log ends, and not to read it.
                self.log.follow(&end).await?.next(QUIET).await?;
                let cause = self
                    .loss
                    .as_deref()
                    .unwrap_or("its log is read from now on");
                let mut fenced = self.shift.tenure.begin().await?;
                ledger.set_position(&mut fenced, &end).await?;
                let request = Request::new(cause, Urgency::Now);
                ledger.request(fenced.tx(), request).await?;
                fenced.commit().await?;
                self.loss = None;
                end
            }
        };
        let feed = self.log.follow(&stored).await;
        Ok(Reading {
            feed: self.noting_loss(feed)?,
            stored,
            lookups: HashMap::new(),
        })
    }

    fn noting_loss<T>(&mut self, from_log: Result<T>) -> Result<T> {
        from_log.inspect_err(|error| {
            if !error.is_passing() {
                self.loss = Some(format!("its log could not be read on: {error}"));
            }
        })
    }

    async fn queue(&self, mut named: Named, reading: &mut Reading, end: Position) -> Result<()> {
        let shift = self.shift;
        if !named.keys.is_empty() {
            let keys = Vec::from_iter(named.keys.iter().map(String::as_str));
            named.products.extend(shift.store.parents_of(&keys).await?);
        }
        for (place, values) in &named.lookups {
            let lookup = match reading.lookups.entry(*place) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let watch = &shift.source.watches[*place];
                    new.insert(watch.lookup(&shift.source.primary).await?)
                }
            };
            self.look_up(lookup, values, &mut named.products).await?;
        }

        let mut fenced = shift.tenure.begin().await?;
        let products = &named.products;
        shift
            .queue
            .add(&mut fenced, products, lane_for(products))
            .await?;
        if let Some(request) = named.comparison {
            shift.ledger.request(fenced.tx(), request).await?;
        }
        shift.ledger.set_position(&mut fenced, &end).await?;
        fenced.commit().await?;

        reading.feed.confirm(&end);
        reading.stored = end;
        if !products.is_empty() {
            shift.has_queued.notify_one();
        }
        Ok(())
    }

    /// Adds the ids that a watch's query gives to `products`, and queues those whenever they are many.
    async fn look_up(
        &self,
        lookup: &mut Lookup,
        values: &[Option<String>],
        products: &mut Vec<String>,
    ) -> Result<()> {
        let shift = self.shift;
        let database = &shift.source.primary;
        let Some(query) = lookup.query(database, values).await? else {
            return Ok(());
        };
        let mut after = None;
        loop {
            let page = database.ids_after(&query, &query.columns[0], after.as_deref(), PAGE);
            let page = page.await?;
            let is_last = page.len() < PAGE;
            after = page.last().cloned();
            products.extend(page);

            if products.len() > MOST_EDITS {
                let mut fenced = shift.tenure.begin().await?;
                shift.queue.add(&mut fenced, products, Lane::FanOut).await?;
                fenced.commit().await?;
                shift.has_queued.notify_one();
                products.clear();
            }
            if is_last {
                return Ok(());
            }
        }
    }

    async fn measure(&mut self, position: &Position) -> Result<()> {
        self.measured_at = Instant::now();
        let lag = self.log.lag(position).await;
        let lag = self.noting_loss(lag)?;
        let unread = self.meter.unread(Instant::now(), &lag, self.rows_read);

        let mut gauges = self.shift.gauges.lock();
        gauges.log_lag_bytes = Some(lag.bytes);
        gauges.slot_retained_bytes = lag.retained_bytes;
        gauges.unread = unread.as_ref().map_or(0, |it| it.events as u64);
        gauges.unread_secs = unread.map_or(0.0, |it| it.age_secs);
        Ok(())
    }
}

fn lane_for(products: &[String]) -> Lane {
    if products.len() > MOST_EDITS {
        Lane::FanOut
    } else {
        Lane::Edit
    }
}

impl Named {
    fn by(rows: Vec<Row>, watches: &[Watch]) -> Self {
        let mut named = Self::default();
        for row in rows {
            let watch = &watches[row.table];
            let table = &watch.table;
            match row.change {
                // The log itself says that the rows are gone, so there is nothing to ask.
                Change::Emptied => named.compare(Request {
                    allowed: Removals {
                        products: u64::MAX,
                        skus: u64::MAX,
                    },
                    ..Request::new(format!("table {table} was emptied"), Urgency::Now)
                }),
                Change::Unlisted => {
                    let cause = format!("table {table} was changed, and the log lacks its rows");
                    named.compare(Request::new(cause, Urgency::AfterRest));
                }
                change if row.cells.contains(&Cell::Unknown) => {
                    if let Change::Before { key: Some(key) } = change
                        && !key.contains('\0')
                    {
                        named.keys.push(key);
                    }
                    let cause = format!("the log lacks a watched column of table {table}");
                    named.compare(Request::new(cause, Urgency::AfterRest));
                }
                Change::After | Change::Before { .. } => {
                    let values = row.cells.into_iter().map(Cell::into_id);
                    if watch.is_query() {
                        named.lookups.insert((row.table, values.collect()));
                    } else {
                        named.products.extend(values.flatten());
                    }
                }
            }
        }
        named
    }

    fn compare(&mut self, mut request: Request) {
        request.needs_primary = true;
        self.comparison = Some(match self.comparison.take() {
            Some(earlier) => earlier.and(request),
            None => request,
        });
    }
}
