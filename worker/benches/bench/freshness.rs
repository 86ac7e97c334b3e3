//! How soon a change is searchable: products are renamed at a steady pace, and some of the new
//! names are looked for through the alias.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    time::Duration,
};

use futures_util::{StreamExt, stream};
use rig::Shop;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use crate::measure::{percentile_ms, watch};

/// 200 a second.
const BETWEEN_CHANGES: Duration = Duration::from_millis(5);
/// So many that a slow commit does not hold up the pace.
const MOST_CHANGES_AT_ONCE: usize = 1000;

/// One change in this many is looked for, so that looking does not load the engine.
const SAMPLE_EVERY: usize = 10;
const BETWEEN_SEARCHES: Duration = Duration::from_millis(100);
const MOST_HITS: usize = 1000;
/// A change is lost if it is still not found this long after the last one was made.
const PATIENCE: Duration = Duration::from_secs(120);

/// How long the sampled changes took to be found, and how many never were.
pub struct Freshness {
    pub p99_ms: f64,
    pub lost: usize,
}

struct Changes<'a> {
    shop: &'a Shop,
    products: usize,
    /// In every new name, so that none is found from an earlier measurement.
    mark: u32,
    /// The sampled names that are not searchable yet, and when each was written.
    unseen: RefCell<HashMap<String, Instant>>,
    /// When the last change was committed, once there are to be no more.
    ended: Cell<Option<Instant>>,
}

/// Makes changes until `stop` is ready, or until every product has been changed. `rename` takes a
/// product's number, from 1, and its new name.
pub async fn measure(
    shop: &Shop,
    products: usize,
    rename: impl AsyncFn(usize, &str),
    stop: impl Future,
) -> Freshness {
    let changes = Changes {
        shop,
        products,
        mark: fastrand::u32(..),
        unseen: RefCell::default(),
        ended: Cell::new(None),
    };
    let ((), latencies) = tokio::join!(changes.write(rename, stop), changes.look());
    Freshness {
        p99_ms: percentile_ms(&latencies, 0.99),
        lost: changes.unseen.into_inner().len(),
    }
}

impl Changes<'_> {
    async fn write(&self, rename: impl AsyncFn(usize, &str), stop: impl Future) {
        let is_going = Cell::new(true);
        let stop = async {
            stop.await;
            is_going.set(false);
        };

        let started = Instant::now();
        // No product is renamed twice, or a name could be replaced before it was ever found.
        let renames = stream::iter(0..self.products)
            .take_while(|_| std::future::ready(is_going.get()))
            .then(async |number: usize| {
                sleep_until(started + BETWEEN_CHANGES * number as u32).await;
                number
            })
            .for_each_concurrent(MOST_CHANGES_AT_ONCE, async |number| {
                rename(number + 1, &self.next_name(number)).await;
            });
        tokio::join!(renames, stop);
        self.ended.set(Some(Instant::now()));
    }

    fn next_name(&self, number: usize) -> String {
        let name = format!("w{}n{number}", self.mark);
        if number.is_multiple_of(SAMPLE_EVERY) {
            // Before the update, so that the commit's own time counts.
            let mut unseen = self.unseen.borrow_mut();
            unseen.insert(name.clone(), Instant::now());
        }
        name
    }

    /// Returns how long each sampled change took to be found.
    async fn look(&self) -> Vec<Duration> {
        let client = rig::client();
        let mut latencies = Vec::new();
        watch(BETWEEN_SEARCHES, async || {
            for name in self.search_unseen(&client).await {
                if let Some(written) = self.unseen.borrow_mut().remove(&name) {
                    latencies.push(written.elapsed());
                }
            }
            let has_seen_all = self.unseen.borrow().is_empty();
            let ended = self.ended.get();
            ended.is_some_and(|ended| has_seen_all || ended.elapsed() > PATIENCE)
        })
        .await;
        latencies
    }

    /// The unseen names that the engine now finds.
    async fn search_unseen(&self, client: &reqwest::Client) -> Vec<String> {
        let names: Vec<_> = self.unseen.borrow().keys().cloned().collect();
        let query = json!({
            "size": MOST_HITS,
            "_source": ["name"],
            "query": {"terms": {"title": names}},
        });
        let engine = &self.shop.env["WAYPOST_SEARCH_URL"];
        let url = format!("{engine}/{}-products/_search", self.shop.name);
        let response = client.post(url).json(&query).send().await.unwrap();
        let reply: Value = response.json().await.unwrap();

        let hits = reply["hits"]["hits"].as_array().unwrap();
        hits.iter()
            .filter_map(|hit| hit["_source"]["name"].as_str())
            .map(String::from)
            .collect()
    }
}
