//! Buyers who look at a showing, hold the best seats of a grade, and then pay or do not.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use rig::Worker;
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::json;

use crate::connection::Connection;

pub const GRADES: [&str; 4] = ["VIP", "R", "S", "A"];
pub const HOLDER_LIMIT: u32 = 4;
/// The buyers queue for these, as they would for a storefront's pool.
pub const CONNECTIONS: usize = 800;

/// Short, so that the sale does not wait long for the seats of those who walk away.
const HOLD_SECS: u32 = 3;
const COMING_BACK_AFTER: Duration = Duration::from_millis(500);
/// A sale that has not sold out by then has failed.
const LONGEST_SALE: Duration = Duration::from_secs(300);

pub struct Crowd {
    halls: usize,
    seats: usize,
    opened: Instant,
    sold_out: Cell<Option<Instant>>,
    /// Until then buyers need not wait for the holds of those who walk away to lapse.
    pub time_to_three_quarters: Cell<Duration>,
    random: RefCell<fastrand::Rng>,
    pub seats_sold: Cell<usize>,
    /// By the kind of call.
    pub times: RefCell<BTreeMap<&'static str, Vec<Duration>>>,
    pub overloaded: Cell<usize>,
    pub faults: RefCell<Vec<String>>,
}

#[derive(Deserialize)]
struct Showing {
    grades: Vec<Grade>,
}

#[derive(Deserialize)]
struct Grade {
    sku_id: String,
    free: u32,
}

#[derive(Deserialize)]
struct Cart {
    hold_id: String,
    token: String,
    total: i64,
}

#[derive(Deserialize)]
struct Settlement {
    outcome: String,
}

pub fn sku_id(hall: usize, grade: usize) -> String {
    format!("{hall}-{}", GRADES[grade])
}

impl Crowd {
    pub fn new(halls: usize, seats: usize) -> Self {
        Self {
            halls,
            seats,
            opened: Instant::now(),
            sold_out: Cell::new(None),
            time_to_three_quarters: Cell::default(),
            random: fastrand::Rng::with_seed(1).into(),
            seats_sold: Cell::new(0),
            times: RefCell::default(),
            overloaded: Cell::new(0),
            faults: RefCell::default(),
        }
    }

    pub fn time_to_sell_out(&self) -> Duration {
        self.sold_out
            .get()
            .map_or(LONGEST_SALE, |at| at - self.opened)
    }

    /// Each buyer comes once. Some then come back, for as long as a seat is unsold.
    pub async fn arrive(&self, worker: &Worker, buyers: usize) {
        let visits = Cell::new(0);
        let serve = async |_| {
            let mut connection = Connection::open(worker).await;
            loop {
                let visit = visits.replace(visits.get() + 1);
                if visit >= buyers {
                    if self.sold_out.get().is_some() || self.opened.elapsed() > LONGEST_SALE {
                        return;
                    }
                    tokio::time::sleep(COMING_BACK_AFTER).await;
                }
                self.visit(&mut connection, visit % buyers, visit).await;
            }
        };
        join_all((0..CONNECTIONS).map(serve)).await;
    }

    fn below(&self, limit: usize) -> usize {
        self.random.borrow_mut().usize(..limit)
    }

    async fn visit(&self, connection: &mut Connection, buyer: usize, visit: usize) -> Option<()> {
        let path = format!("/v1/skus/{}/showing", sku_id(self.below(self.halls), 0));
        let mut showing: Showing = self.call("showing", connection, &path, None).await?;
        showing.grades.retain(|grade| grade.free > 0);
        let grade = showing
            .grades
            .get(self.below(showing.grades.len().max(1)))?;
        let path = format!("/v1/skus/{}/seat-map", grade.sku_id);
        self.call::<IgnoredAny>("seat_map", connection, &path, None)
            .await?;

        let quantity = grade.free.min(1 + self.below(HOLDER_LIMIT as usize) as u32);
        let request = json!({
            "holder": format!("buyer-{buyer}"),
            "items": [{"sku_id": grade.sku_id, "quantity": quantity, "together": false}],
            "ttl_secs": HOLD_SECS,
        });
        let cart: Cart = self
            .call("hold", connection, "/v1/holds", Some(request))
            .await?;

        let path = |action| format!("/v1/holds/{}/{action}", cart.hold_id);
        match self.below(10) {
            // This one walks away.
            0 => {}
            1 => {
                let body = Some(json!({ "token": cart.token }));
                self.call::<IgnoredAny>("release", connection, &path("release"), body)
                    .await;
            }
            _ => {
                let name = visit.to_string();
                let body = json!({
                    "token": cart.token, "order_no": name, "payment_ref": name, "amount": cart.total,
                });
                let paid: Settlement = self
                    .call("payment", connection, &path("confirm"), Some(body))
                    .await?;
                if paid.outcome == "confirmed" {
                    self.count_sale(quantity as usize);
                }
            }
        }
        Some(())
    }

    fn count_sale(&self, seats: usize) {
        if self.seats_sold.get() < self.seats * 3 / 4 {
            self.time_to_three_quarters.set(self.opened.elapsed());
        }
        self.seats_sold.set(self.seats_sold.get() + seats);
        if self.seats_sold.get() >= self.seats && self.sold_out.get().is_none() {
            self.sold_out.set(Some(Instant::now()));
        }
    }

    /// `None` if it is refused. It is sent again for as long as the worker is overloaded.
    async fn call<T: DeserializeOwned>(
        &self,
        kind: &'static str,
        connection: &mut Connection,
        path: &str,
        body: Option<serde_json::Value>,
    ) -> Option<T> {
        let body = body.map(|body| body.to_string());
        let sent = Instant::now();
        loop {
            let reply = match &body {
                Some(body) => connection.post(path, body).await,
                None => connection.get(path).await,
            };
            if reply.status >= 500 {
                let problem = String::from_utf8_lossy(reply.body);
                if problem.contains("\"overloaded\"") && reply.head.contains("retry-after") {
                    self.overloaded.set(self.overloaded.get() + 1);
                    tokio::time::sleep(Duration::from_secs(1)).await;
                    continue;
                }
                self.faults.borrow_mut().push(format!("{kind}: {problem}"));
            }
            self.times
                .borrow_mut()
                .entry(kind)
                .or_default()
                .push(sent.elapsed());
            return (reply.status < 300).then(|| serde_json::from_slice(reply.body).unwrap());
        }
    }
}
