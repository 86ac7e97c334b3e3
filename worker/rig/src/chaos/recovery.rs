//! After a fault, each job must work again on each worker, with nothing restarted.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::json;

use super::{Chaos, feeds::Feed, load::Load};
use crate::{Api, Reply};

const POLL: Duration = Duration::from_millis(300);

/// One round of trying every job.
pub struct Recovery<'a> {
    pub chaos: &'a Chaos,
    pub load: &'a Load<'a>,
    /// Makes this round's names its own.
    pub round: u32,
    pub deadline: Instant,
}

impl Recovery<'_> {
    /// The jobs that have not worked by the deadline.
    pub async fn jobs_left_broken(&self) -> Vec<String> {
        let served = (0..self.chaos.seats.len()).map(|worker| self.requests(worker));
        let feeds = self.chaos.feeds.iter().map(|feed| self.feed(feed));
        let (served, feeds, relay, source, indexing, rebuild) = tokio::join!(
            join_all(served),
            join_all(feeds),
            self.relay(),
            self.catalog_source(),
            self.indexing(),
            self.rebuild()
        );
        let mut broken: Vec<_> = served.into_iter().flatten().collect();
        broken.extend(
            [relay, source, indexing, rebuild]
                .into_iter()
                .chain(feeds)
                .flatten(),
        );

        // This comes last, since status goes by the latest tries.
        let is_clear = async || !self.chaos.console().await.shows_breakage;
        broken.extend(self.works("status", is_clear).await);
        broken
    }

    /// Gives the job's name if `attempt` has not worked by the deadline.
    async fn works(&self, job: &str, mut attempt: impl AsyncFnMut() -> bool) -> Option<String> {
        let trying = async {
            while !attempt().await {
                tokio::time::sleep(POLL).await;
            }
        };
        let tried = tokio::time::timeout_at(self.deadline.into(), trying).await;
        tried.is_err().then(|| job.into())
    }

    async fn requests(&self, worker: usize) -> Vec<String> {
        let api = self.load.api(worker);
        let on_worker = |job| format!("{job} on worker {worker}");
        let [checkout, search, plans, readiness] =
            ["checkout", "search", "plans", "/readyz"].map(on_worker);
        let request = json!({"text": "부산 1박2일"});
        let broken = tokio::join!(
            self.works(&checkout, async || self.buys(&api).await),
            self.works(&search, async || api
                .get("/v1/search?q=국밥")
                .await
                .status()
                == 200),
            self.works(&plans, async || api
                .post("/v1/plans", request.clone())
                .await
                .status()
                == 200),
            self.works(&readiness, async || api.get("/readyz").await.status()
                == 200),
        );
        <[_; 4]>::from(broken).into_iter().flatten().collect()
    }

    async fn buys(&self, api: &Api) -> bool {
        let name = format!("probe-{}", uuid::Uuid::new_v4());
        let items = json!([{"sku_id": "plenty", "quantity": 1}]);
        let (status, hold) = api.try_hold(&name, items, 3).await;
        if status != 201 {
            return false;
        }
        // Like any gateway's, this payment is followed to its end, here or by the load.
        self.load.owe(&hold, &name);
        let (status, reply) = api.try_pay(&hold, &name).await;
        status == 200 && reply["outcome"] == "confirmed"
    }

    async fn relay(&self) -> Option<String> {
        let round = self.round;
        let emit = format!(
            "INSERT INTO outbox (aggregatetype, aggregateid, type) VALUES ('probe', '{round}', 'Probed')"
        );
        self.once_written("the relay", &emit, async || {
            self.has_none(&format!(
                "outbox WHERE aggregatetype = 'probe' AND aggregateid = '{round}'"
            ))
            .await
        })
        .await
    }

    async fn feed(&self, feed: &Feed) -> Option<String> {
        let job = format!("the feed from {}", feed.name());
        let key = uuid::Uuid::new_v4().to_string();
        let emit = async || feed.probe(&key).await;
        let sent = format!(
            "feed_sent WHERE sent_at > now() - interval '2 minutes' AND events LIKE '%{key}%'"
        );
        let is_sent = async || self.chaos.shop.has_any(&sent).await == Some(true);
        match self.works(&job, emit).await {
            None => self.works(&job, is_sent).await,
            broken => broken,
        }
    }

    async fn catalog_source(&self) -> Option<String> {
        let job = "the catalog source";
        let Chaos { catalog, feeds, .. } = self.chaos;
        if let Some(broken) = self
            .works(job, async || catalog.tick(&feeds[0]).await)
            .await
        {
            return Some(broken);
        }
        let behind = catalog.overdue(Duration::ZERO);
        self.works(job, async || self.has_none(&behind).await).await
    }

    async fn indexing(&self) -> Option<String> {
        let name = format!("round {}", self.round);
        let rename = format!("UPDATE product SET name = '{name}' WHERE id = 'probe'");
        let query = json!({"query": {"term": {"id": "probe"}}});
        self.once_written("indexing", &rename, async || {
            let found = self
                .chaos
                .shop
                .engine("POST", "{}/_search", query.clone())
                .await;
            found["hits"]["hits"][0]["_source"]["name"] == name
        })
        .await
    }

    /// A run that the fault met must end. The load may ask for others meanwhile.
    async fn rebuild(&self) -> Option<String> {
        let began = Instant::now();
        self.works("the rebuild", async || {
            let secs = began.elapsed().as_secs_f64();
            let met = format!(
                "rebuild WHERE finished_at IS NULL AND started_at < now() - interval '{secs} seconds'"
            );
            self.has_none(&met).await
        })
        .await
    }

    async fn once_written(
        &self,
        job: &str,
        sql: &str,
        has_arrived: impl AsyncFnMut() -> bool,
    ) -> Option<String> {
        let write = async || self.chaos.shop.try_sql(sql).await.is_ok();
        match self.works(job, write).await {
            None => self.works(job, has_arrived).await,
            broken => broken,
        }
    }

    async fn has_none(&self, rows: &str) -> bool {
        self.chaos.shop.has_any(rows).await == Some(false)
    }
}
