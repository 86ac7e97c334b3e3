//! Buyers, writers, searchers and planners that carry on through every fault.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::{Api, Shop};

pub struct Load<'a> {
    shop: &'a Shop,
    pub apis: Vec<Api>,
    going: &'a Cell<bool>,
    random: RefCell<fastrand::Rng>,
    /// Every answer that each payment's callbacks were given.
    pub answers: RefCell<BTreeMap<String, BTreeSet<String>>>,
    pub searches: Cell<i64>,
}

impl<'a> Load<'a> {
    pub fn new(shop: &'a Shop, addresses: &[String], going: &'a Cell<bool>, seed: u64) -> Self {
        let client = reqwest::Client::builder()
            .no_proxy()
            .timeout(Duration::from_secs(6))
            .build()
            .unwrap();
        let apis = addresses
            .iter()
            .map(|address| Api {
                url: format!("http://{address}"),
                client: client.clone(),
            })
            .collect();
        Self {
            shop,
            apis,
            going,
            random: fastrand::Rng::with_seed(seed).into(),
            answers: RefCell::default(),
            searches: Cell::new(0),
        }
    }

    fn below(&self, limit: u64) -> u64 {
        self.random.borrow_mut().u64(..limit)
    }

    fn api(&self) -> &Api {
        &self.apis[self.below(3) as usize]
    }

    async fn repeat(&self, most_pause_ms: u64, mut step: impl AsyncFnMut(u64)) {
        for round in (0..).take_while(|_| self.going.get()) {
            step(round).await;
            let until = Instant::now() + Duration::from_millis(self.below(most_pause_ms));
            while self.going.get() && Instant::now() < until {
                tokio::time::sleep((until - Instant::now()).min(Duration::from_millis(200))).await;
            }
        }
    }

    pub async fn run(&self) {
        let buyers = join_all((0..8).map(|buyer| {
            self.repeat(200, async move |round| {
                self.buy(&format!("{buyer}-{round}")).await
            })
        }));
        let search = async |_| {
            self.searches.set(
                self.searches.get() + i64::from(self.api().get("/v1/search?q=국밥").await.0 == 200),
            )
        };
        tokio::join!(
            buyers,
            self.repeat(200, async |round| self.edit(round).await),
            self.repeat(40, async |_| self.emit().await),
            self.repeat(400, search),
            self.repeat(6000, async |_| drop(
                self.api()
                    .post("/v1/plans", json!({"text": "부산 1박2일, 회는 빼고"}))
                    .await
            )),
            self.repeat(40_000, async |_| drop(
                self.shop.cli(&["reindex", "--yes", "--timeout", "3"]).await
            )),
            self.repeat(300, async |_| self.cancel().await),
        );
    }

    async fn buy(&self, name: &str) {
        let (seat, room) = (
            json!({"sku_id": "show", "seats": [format!("A-{}", 1 + self.below(12))]}),
            json!({"sku_id": "room", "quantity": 1 + self.below(2)}),
        );
        let items =
            [json!([seat]), json!([room]), json!([seat, room])][self.below(3) as usize].clone();
        let (201, hold) = self
            .api()
            .try_hold(name, items, 1 + self.below(3) as u32)
            .await
        else {
            return;
        };
        match self.below(10) {
            0 => {}
            1 => drop(self.api().act(&hold, "release", json!({})).await),
            2 => drop(tokio::join!(
                self.pay(&hold, format!("{name}-a")),
                self.pay(&hold, format!("{name}-b"))
            )),
            late => {
                tokio::time::sleep(Duration::from_millis(if late == 3 {
                    3000
                } else {
                    self.below(300)
                }))
                .await;
                tokio::join!(self.pay(&hold, name.into()), self.pay(&hold, name.into()));
            }
        }
    }

    /// As a gateway does: again and again, to any worker, until one gives an outcome.
    async fn pay(&self, hold: &Value, payment: String) {
        let started = Instant::now();
        let answer = loop {
            match self.api().try_pay(hold, &payment).await {
                (200, reply) => {
                    break reply
                        .get("reason")
                        .unwrap_or(&reply["outcome"])
                        .as_str()
                        .unwrap()
                        .to_owned();
                }
                (0 | 503, _) if started.elapsed().as_secs() < 300 => {
                    tokio::time::sleep(Duration::from_millis(200)).await
                }
                (status, reply) => break format!("status {status}: {reply}"),
            }
        };
        self.answers
            .borrow_mut()
            .entry(payment)
            .or_default()
            .insert(answer);
    }

    /// Keeps a little on sale, so that buyers go on fighting over it.
    async fn cancel(&self) {
        let oldest = sqlx::query_scalar::<_, String>(
            "SELECT order_no FROM orders WHERE cancelled_at IS NULL ORDER BY created_at DESC OFFSET 8 LIMIT 2",
        );
        for order in oldest.fetch_all(&self.shop.db).await.unwrap_or_default() {
            self.api()
                .post(&format!("/v1/orders/{order}/cancel"), json!({}))
                .await;
        }
    }

    async fn edit(&self, round: u64) {
        let id = format!("edited-{}", self.below(40));
        let sql = match self.below(5) {
            0 => format!("DELETE FROM product WHERE id = '{id}'"),
            _ => format!(
                "INSERT INTO product (id, category, name, region) VALUES ('{id}', 'food', '국밥 {round}', '서울') ON CONFLICT (id) DO UPDATE SET name = excluded.name"
            ),
        };
        let _ = self.shop.try_sql(&sql).await;
    }

    /// Each key's committed events count up from 1. One in five is rolled back.
    async fn emit(&self) {
        let (key, fails) = (self.below(20), self.below(5) == 0);
        let sql = format!(
            "WITH next AS (UPDATE counter SET n = n + 1 WHERE key = '{key}' RETURNING *)
             INSERT INTO outbox (id, aggregatetype, aggregateid, type, payload) SELECT gen_random_uuid(), 'counter', key, 'Counted', to_jsonb({}) FROM next; SELECT 1 / {}",
            if fails { "-1" } else { "n" },
            u8::from(!fails)
        );
        let _ = self.shop.try_sql(&sql).await;
    }
}
