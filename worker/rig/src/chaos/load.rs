//! Buyers, writers, searchers and planners that carry on through every fault.
//!
//! They ignore most failures, since any server may be down. The check judges what came of it all.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{
    feeds::{Feed, KEYS},
    honesty::Honesty,
    sale::Operator,
};
use crate::{Api, Json, Reply, Shop, api::outcome, free_port};

const BUYERS: u32 = 8;
/// As long as the longest hold lasts.
const LATE_PAYMENT: Duration = Duration::from_secs(3);
const GATEWAY_PATIENCE: Duration = Duration::from_secs(300);
const GATEWAY_PAUSE: Duration = Duration::from_millis(200);
/// How soon a pause notices that the run is over.
const NAP: Duration = Duration::from_millis(200);

pub struct Load<'a> {
    shop: &'a Shop,
    pub feeds: &'a [Feed],
    apis: Vec<Api>,
    /// Requests for the first worker go to `closed_port`.
    is_misrouted: Cell<bool>,
    closed_port: u16,
    pub honesty: &'a Honesty,
    /// Payments that others began, each with its hold.
    owed: RefCell<Vec<(Value, String)>>,
    going: &'a Cell<bool>,
    random: RefCell<fastrand::Rng>,
    /// Every answer that each payment's callbacks were given.
    pub answers: RefCell<BTreeMap<String, BTreeSet<String>>>,
    /// The holds whose deposit was acknowledged.
    pub deposits: RefCell<Vec<String>>,
    /// How many searches were answered.
    pub searches: Cell<i64>,
}

impl<'a> Load<'a> {
    pub fn new(
        shop: &'a Shop,
        feeds: &'a [Feed],
        addresses: &[String],
        going: &'a Cell<bool>,
        honesty: &'a Honesty,
        seed: u64,
    ) -> Self {
        // A frozen worker accepts a request and never answers it.
        let client = reqwest::Client::builder()
            .no_proxy()
            .timeout(Duration::from_secs(6))
            .build()
            .unwrap();
        let api_at = |address| Api {
            url: format!("http://{address}"),
            client: client.clone(),
        };
        Self {
            shop,
            feeds,
            apis: addresses.iter().map(api_at).collect(),
            is_misrouted: Cell::new(false),
            closed_port: free_port(),
            honesty,
            owed: RefCell::default(),
            going,
            random: fastrand::Rng::with_seed(seed).into(),
            answers: RefCell::default(),
            deposits: RefCell::default(),
            searches: Cell::new(0),
        }
    }

    /// Returns once `going` is false and every step under way has ended.
    pub async fn run(&self, leisure: u64) {
        // A shop may see several runs, and a payment's name may be used only once.
        let run = self.below(1 << 32);
        let buyer = |buyer| {
            self.repeat(200 * leisure, async move |round| {
                self.buy(&format!("{run:x}-{buyer}-{round}")).await;
            })
        };
        let writer = |feed: &'a Feed| {
            self.repeat(80 * leisure, async move |_| {
                feed.count(self.below(KEYS), self.below(5) == 0).await
            })
        };
        let operator = Operator {
            shop: self.shop,
            load: self,
            run,
        };
        tokio::join!(
            self.repeat(2000 * leisure, async |round| operator.act(round).await),
            join_all((0..BUYERS).map(buyer)),
            join_all(self.feeds.iter().map(writer)),
            self.repeat(200 * leisure, async |round| self.edit(round).await),
            self.repeat(40 * leisure, async |_| self.emit().await),
            self.repeat(400 * leisure, async |_| self.search().await),
            self.repeat(6000, async |_| self.plan().await),
            self.repeat(40_000, async |_| self.reindex().await),
            self.repeat(300, async |_| self.cancel().await),
            self.repeat(1000, async |_| self.pay_what_is_owed().await),
        );
        self.pay_what_is_owed().await;
    }

    /// Takes a step and a random pause in turn. The step is given the number of its round.
    async fn repeat(&self, most_pause_ms: u64, mut step: impl AsyncFnMut(u64)) {
        for round in (0..).take_while(|_| self.going.get()) {
            step(round).await;

            let next = Instant::now() + Duration::from_millis(self.below(most_pause_ms));
            while self.going.get() && Instant::now() < next {
                sleep(NAP.min(next - Instant::now())).await;
            }
        }
    }

    pub fn below(&self, limit: u64) -> u64 {
        self.random.borrow_mut().u64(..limit)
    }

    pub fn api(&self, worker: usize) -> Api {
        let mut api = self.apis[worker].clone();
        if worker == 0 && self.is_misrouted.get() {
            api.url = format!("http://127.0.0.1:{}", self.closed_port);
        }
        api
    }

    pub fn misroute_first_worker(&self, is_misrouted: bool) {
        self.is_misrouted.set(is_misrouted);
    }

    fn any_worker(&self) -> usize {
        self.below(self.apis.len() as u64) as usize
    }

    pub fn any_api(&self) -> Api {
        self.api(self.any_worker())
    }

    /// Sends a request to any worker, and notes whether that worker did the job.
    async fn ask(&self, job: &str, request: impl AsyncFnOnce(Api) -> (u16, Value)) -> (u16, Value) {
        let worker = self.any_worker();
        let reply = request(self.api(worker)).await;
        self.honesty.note_reply(job, worker, reply.status());
        reply
    }

    /// Has the gateway follow a payment to its end.
    pub fn owe(&self, hold: &Value, payment: &str) {
        self.owed.borrow_mut().push((hold.clone(), payment.into()));
    }

    async fn pay_what_is_owed(&self) {
        for (hold, payment) in self.owed.take() {
            self.pay(&hold, &payment).await;
        }
    }

    /// A seat, one or two rooms, or both, at either price.
    fn any_cart(&self) -> Value {
        let price = self.below(2) as usize;
        let mut seat = json!({"sku_id": (["show", "child"][price])});
        match self.below(3) {
            0 => seat["quantity"] = 1.into(),
            _ => seat["seats"] = json!([format!("A-{}", 1 + self.below(12))]),
        }
        let room = json!({"sku_id": (["room", "bargain"][price]), "quantity": 1 + self.below(2)});
        match self.below(3) {
            0 => json!([seat]),
            1 => json!([room]),
            _ => json!([seat, room]),
        }
    }

    async fn buy(&self, name: &str) {
        let items = self.any_cart();
        let ttl_secs = 1 + self.below(3) as u32;
        let (status, mut hold) = self
            .ask("holds", async |api| {
                api.try_hold(name, items, ttl_secs).await
            })
            .await;
        if status != 201 {
            return;
        }

        if self.below(3) == 0 {
            let coupon = json!({"adjustments": [{"label": "coupon", "amount": -101}]});
            // With no answer the buyer pays the old total, which may then be the wrong amount.
            if let (200, adjusted) = self.any_api().act(&hold, "adjust", coupon).await {
                hold["total"] = adjusted["total"].clone();
            }
        }

        match self.below(10) {
            // The buyer walks away.
            0 => {}
            1 => {
                self.any_api().act(&hold, "release", json!({})).await;
            }
            // Two people pay for the one hold.
            2 => {
                let one = format!("{name}-a");
                let other = format!("{name}-b");
                tokio::join!(self.pay(&hold, &one), self.pay(&hold, &other));
            }
            3 => self.call_back_twice(&hold, name, LATE_PAYMENT).await,
            4 => self.pay_by_deposit(&hold, name).await,
            _ => {
                let delay = Duration::from_millis(self.below(300));
                self.call_back_twice(&hold, name, delay).await;
            }
        }
    }

    async fn pay_by_deposit(&self, hold: &Value, payment: &str) {
        let until = json!({"until": chrono::Utc::now() + LATE_PAYMENT * 2});
        if self
            .any_api()
            .act(hold, "await-deposit", until)
            .await
            .status()
            == 200
        {
            self.deposits
                .borrow_mut()
                .push(hold["hold_id"].text().into());
        }
        self.call_back_twice(hold, payment, LATE_PAYMENT).await;
    }

    async fn call_back_twice(&self, hold: &Value, payment: &str, delay: Duration) {
        sleep(delay).await;
        tokio::join!(self.pay(hold, payment), self.pay(hold, payment));
    }

    /// As a gateway does: again and again, to any worker, until one gives an outcome.
    pub async fn pay(&self, hold: &Value, payment: &str) {
        let started = Instant::now();
        let answer = loop {
            let (status, reply) = self
                .ask("payments", async |api| api.try_pay(hold, payment).await)
                .await;
            match status {
                200 => break outcome(&reply),
                0 | 503 if started.elapsed() < GATEWAY_PATIENCE => sleep(GATEWAY_PAUSE).await,
                _ => break format!("status {status}: {reply}"),
            }
        };
        let mut answers = self.answers.borrow_mut();
        answers.entry(payment.into()).or_default().insert(answer);
    }

    /// Keeps a little on sale, so that buyers go on fighting over it.
    async fn cancel(&self) {
        let older = sqlx::query_scalar::<_, String>(
            "SELECT order_no FROM orders WHERE cancelled_at IS NULL AND order_no NOT LIKE 'probe%'
             ORDER BY created_at DESC
             OFFSET 8 LIMIT 2",
        );
        for order in older.fetch_all(&self.shop.db).await.unwrap_or_default() {
            let path = format!("/v1/orders/{order}/cancel");
            // One unit goes first, in a request that is sent twice.
            let standing = self.any_api().get(&format!("/v1/orders/{order}")).await;
            if let Some(sku) = standing.body()["items"][0].get("sku_id") {
                let part = json!({"items": [{"sku_id": sku, "quantity": 1}], "cancel_ref": "one"});
                let send = async || self.any_api().post(&path, part.clone()).await;
                tokio::join!(send(), send());
            }
            self.any_api().post(&path, json!({})).await;
        }
    }

    async fn search(&self) {
        let search = async |api: Api| api.get("/v1/search?q=국밥").await;
        if self.ask("search", search).await.status() == 200 {
            self.searches.set(self.searches.get() + 1);
        }
    }

    async fn plan(&self) {
        let request = json!({"text": "부산 1박2일, 회는 빼고"});
        self.ask("plans", async |api| api.post("/v1/plans", request).await)
            .await;
    }

    async fn reindex(&self) {
        // A rebuild would mend what the control has broken.
        if !self.is_misrouted.get() {
            self.shop.cli(&["reindex", "--yes", "--timeout", "3"]).await;
        }
    }

    /// Adds, renames or deletes one of forty products.
    async fn edit(&self, round: u64) {
        let id = format!("edited-{}", self.below(40));
        let sql = match self.below(5) {
            0 => format!("DELETE FROM product WHERE id = '{id}'"),
            _ => format!(
                "INSERT INTO product (id, category, name, region)
                 VALUES ('{id}', 'food', '국밥 {round}', '서울')
                 ON CONFLICT (id) DO UPDATE SET name = excluded.name"
            ),
        };
        let _ = self.shop.try_sql(&sql).await;
    }

    /// Each key's committed events count up from 1. One in five is rolled back, and carries -1.
    async fn emit(&self) {
        let key = self.below(20);
        let is_rolled_back = self.below(5) == 0;
        let payload = if is_rolled_back { "-1" } else { "n" };

        let mut sql = format!(
            "WITH next AS (UPDATE counter SET n = n + 1 WHERE key = '{key}' RETURNING *)
             INSERT INTO outbox (id, aggregatetype, aggregateid, type, payload)
             SELECT gen_random_uuid(), 'counter', key, 'Counted', to_jsonb({payload}) FROM next"
        );
        if is_rolled_back {
            sql.push_str("; SELECT 1 / 0");
        }
        let _ = self.shop.try_sql(&sql).await;
    }
}
