//! The figures of the last hours, for the console's graphs and rates.
//!
//! They are kept in Redis, so that they go on through an outage of PostgreSQL. Nothing is decided
//! by them, and what cannot be stored is dropped.

use std::{collections::HashMap, ops::Range, sync::Arc};

use parking_lot::Mutex;
use redis::{AsyncCommands, Pipeline};
use waypost_shared::{
    Instant,
    past::{KEPT_MINUTES, Measure, Past},
    sales::Pace,
};

use super::{
    Error, Result,
    redis::{Redis, instant},
};

const STEP_SECS: i64 = 10;
const STEPS_A_MINUTE: i64 = 60 / STEP_SECS;
/// A key has one hour of one subject, so old figures go when their key expires.
const STEPS_A_KEY: i64 = 3600 / STEP_SECS;
const KEY_LIFE_SECS: i64 = KEPT_MINUTES as i64 * 60;

/// The subject that stands for the whole shop. No SKU has this id.
pub const SHOP: &str = "";
/// SKUs by when they were last counted.
const ACTIVE: &str = "past:active";
/// In any one second, further SKUs count only for the shop.
const MOST_SKUS_STORED: usize = 300;
const MOST_SKUS_ACTIVE: isize = 1000;

type Counts = HashMap<Measure, u64>;

#[derive(Clone)]
pub struct Figures {
    redis: Redis,
    /// By subject.
    unstored: Arc<Mutex<HashMap<String, Counts>>>,
}

impl Figures {
    pub fn new(redis: &Redis) -> Self {
        Self {
            redis: redis.clone(),
            unstored: Arc::default(),
        }
    }

    /// Counts for a SKU, and so for the shop too.
    pub fn count(&self, sku_id: &str, measure: Measure, amount: u64) {
        let mut unstored = self.unstored.lock();
        let counts = unstored.entry(sku_id.into()).or_default();
        *counts.entry(measure).or_default() += amount;
    }

    /// Adds what this worker has counted since it last did.
    pub async fn store_counts(&self) -> Result<()> {
        let mut counted = Vec::from_iter(std::mem::take(&mut *self.unstored.lock()));
        if counted.is_empty() {
            return Ok(());
        }
        let mut of_shop = Counts::new();
        for (measure, amount) in counted.iter().flat_map(|(_, counts)| counts) {
            *of_shop.entry(*measure).or_default() += amount;
        }
        counted.retain(|(subject, _)| subject != SHOP);
        counted.sort_by_key(|(_, counts)| std::cmp::Reverse(counts.values().sum::<u64>()));
        counted.truncate(MOST_SKUS_STORED);

        let mut link = self.redis.link().await?;
        let now = link.now().await?;
        let active = self.redis.key(ACTIVE);
        let mut writes = redis::pipe();
        self.add(&mut writes, SHOP, now, &of_shop);
        for (rank, (sku_id, counts)) in (0..).zip(&counted) {
            self.add(&mut writes, sku_id, now, counts);
            // Among those of one moment, the busiest counts as the latest.
            writes.zadd(&active, sku_id, now.timestamp_millis() - rank);
        }
        writes.zremrangebyrank(&active, 0, -MOST_SKUS_ACTIVE - 1);
        writes.expire(&active, KEY_LIFE_SECS);
        Ok(writes.exec_async(&mut link).await?)
    }

    fn add(&self, writes: &mut Pipeline, subject: &str, now: Instant, counts: &Counts) {
        let step = step_at(now);
        let key = self.key(subject, step);
        for (measure, amount) in counts {
            writes.hincr(&key, field(step, *measure), amount);
        }
        writes.expire(&key, KEY_LIFE_SECS);
    }

    /// Notes the shop's levels. Those of a step are the last that were noted in it.
    pub async fn store_levels(&self, now: Instant, levels: &[(Measure, u64)]) -> Result<()> {
        let step = step_at(now);
        let key = self.key(SHOP, step);
        let mut writes = redis::pipe();
        for (measure, level) in levels {
            writes.hset(&key, field(step, *measure), level);
        }
        writes.expire(&key, KEY_LIFE_SECS);
        Ok(writes.exec_async(&mut self.redis.link().await?).await?)
    }

    /// The SKUs that were counted in the last so many minutes, the latest first.
    pub async fn active(&self, minutes: u32, most: isize) -> Result<Vec<String>> {
        let mut link = self.redis.link().await?;
        let since = link.now().await?.timestamp_millis() - i64::from(minutes) * 60_000;
        let key = self.redis.key(ACTIVE);
        Ok(link
            .zrevrangebyscore_limit(key, "+inf", since, 0, most)
            .await?)
    }

    /// The last minute of each of these SKUs.
    pub async fn paces(&self, skus: &[String]) -> Result<Vec<Pace>> {
        const MEASURES: [Measure; 3] = [Measure::Sold, Measure::Held, Measure::Refused];

        let now = self.redis.link().await?.now().await?;
        let steps = step_at(now) - STEPS_A_MINUTE..step_at(now) + 1;
        // The minute begins as far into its first step as it ends in its last.
        let into_step = now.timestamp_millis() % (STEP_SECS * 1000);
        let share_of_first = 1.0 - into_step as f64 / (STEP_SECS * 1000) as f64;
        let sum = |values: &[Option<u64>]| {
            let first = values[0].unwrap_or(0) as f64 * share_of_first;
            first.round() as u64 + values[1..].iter().flatten().sum::<u64>()
        };

        let series = self.read(skus, &MEASURES, steps).await?;
        let paces = series.chunks(MEASURES.len()).map(|of_sku| Pace {
            sold: sum(&of_sku[0]),
            held: sum(&of_sku[1]),
            refused: sum(&of_sku[2]),
        });
        Ok(paces.collect())
    }

    /// The sum for these SKUs over the last so many minutes, up to this moment.
    pub async fn count_of(&self, skus: &[String], measure: Measure, minutes: u32) -> Result<u64> {
        let latest = step_at(self.redis.link().await?.now().await?);
        let steps = latest - i64::from(minutes) * STEPS_A_MINUTE..latest + 1;
        let series = self.read(skus, &[measure], steps).await?;
        Ok(series.iter().flatten().flatten().sum())
    }

    /// The counts of these SKUs together, or with none, every measure of the shop.
    pub async fn past(&self, skus: &[String], minutes: u32) -> Result<Past> {
        if !(1..=KEPT_MINUTES).contains(&minutes) {
            let why = format!("{minutes} is out of range; expected 1 to {KEPT_MINUTES}");
            return Err(Error::invalid("minutes", why));
        }
        let end = step_at(self.redis.link().await?.now().await?);
        let steps = end - i64::from(minutes) * STEPS_A_MINUTE..end;
        let shop = [SHOP.to_owned()];
        let read = async |subjects, measure| self.read(subjects, &[measure], steps.clone()).await;

        // Where no worker noted a level, none was counting.
        let watched = read(&shop, Measure::LiveHolds).await?.concat();
        let subjects = if skus.is_empty() { &shop } else { skus };
        let mut past = Past {
            from: instant(steps.start * STEP_SECS * 1000),
            step_secs: STEP_SECS as u32,
            ..Past::default()
        };
        for &measure in Measure::ALL {
            let values = match measure.is_a_count() {
                true => added_up(&read(subjects, measure).await?, &watched),
                false if skus.is_empty() => read(&shop, measure).await?.concat(),
                false => continue,
            };
            past.series.insert(measure.to_string(), values);
        }
        Ok(past)
    }

    /// One series for each measure of each subject.
    async fn read(
        &self,
        subjects: &[String],
        measures: &[Measure],
        steps: Range<i64>,
    ) -> Result<Vec<Vec<Option<u64>>>> {
        if subjects.is_empty() {
            return Ok(Vec::new());
        }
        let steps = Vec::from_iter(steps);
        let mut reads = redis::pipe();
        for subject in subjects {
            for measure in measures {
                for of_key in steps.chunk_by(|a, b| a / STEPS_A_KEY == b / STEPS_A_KEY) {
                    let fields = Vec::from_iter(of_key.iter().map(|step| field(*step, *measure)));
                    let key = self.key(subject, of_key[0]);
                    reads.cmd("HMGET").arg(key).arg(fields);
                }
            }
        }
        let parts: Vec<Vec<Option<u64>>> = reads.query_async(&mut self.redis.link().await?).await?;
        Ok(parts.concat().chunks(steps.len()).map(Vec::from).collect())
    }

    fn key(&self, subject: &str, step: i64) -> String {
        let hour = step / STEPS_A_KEY;
        self.redis.key(&format!("past:{hour}:{subject}"))
    }
}

fn step_at(time: Instant) -> i64 {
    time.timestamp() / STEP_SECS
}

fn field(step: i64, measure: Measure) -> String {
    format!("{}:{measure}", step % STEPS_A_KEY)
}

/// A step with no count is zero if a worker was watching, and otherwise unknown.
fn added_up(all: &[Vec<Option<u64>>], watched: &[Option<u64>]) -> Vec<Option<u64>> {
    let sum_at = |(step, watched): (usize, &Option<u64>)| {
        let counts = all.iter().filter_map(|series| series[step]);
        counts.reduce(|a, b| a + b).or(watched.and(Some(0)))
    };
    watched.iter().enumerate().map(sum_at).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_that_nobody_watched_is_unknown_and_not_zero() {
        let counts = [vec![Some(2), None, None], vec![Some(3), None, None]];
        let watched = [Some(9), Some(9), None];
        assert_eq!(added_up(&counts, &watched), [Some(5), Some(0), None]);
    }
}
