//! Random sequences of operations, checked step by step against a model too simple to be wrong.

use rig::{Api, Json, Reply, until};
use serde_json::{Value, json};

use super::{ROLES, assert_books_balance, seat, seat_and_rooms, shop};

const ROOMS: u32 = 3;
/// Only row A is used, so that carts often want the same seat.
const SEATS: usize = 6;
const STEPS: usize = 150;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Life {
    Held,
    Released,
    Expired,
    Sold,
    Cancelled,
}

impl Life {
    fn has_stock(self) -> bool {
        matches!(self, Self::Held | Self::Sold)
    }

    fn has_order(self) -> bool {
        matches!(self, Self::Sold | Self::Cancelled)
    }
}

/// A hold that was granted, and what the model says has become of it.
struct Cart {
    hold: Value,
    /// Counted from 0.
    seat: usize,
    rooms: u32,
    life: Life,
}

/// Each operation asks the worker, asserts the model's answer, and moves the model on.
struct Model<'a> {
    api: &'a Api,
    carts: Vec<Cart>,
    random: fastrand::Rng,
}

impl Model<'_> {
    async fn step(&mut self, number: usize) {
        if self.carts.is_empty() {
            return self.take(Life::Held).await;
        }
        match self.random.u8(..20) {
            0..6 => self.take(Life::Held).await,
            6 => self.take(Life::Expired).await,
            7..9 => self.extend().await,
            9..12 => self.release().await,
            12..16 => self.pay(&format!("pay-{number}")).await,
            _ => self.cancel().await,
        }
    }

    fn is_free(&self, seat: usize, rooms: u32) -> bool {
        let having = || self.carts.iter().filter(|cart| cart.life.has_stock());
        let rooms_taken: u32 = having().map(|cart| cart.rooms).sum();
        having().all(|cart| cart.seat != seat) && rooms_taken + rooms <= ROOMS
    }

    /// The index of one of the last five carts, which are the likeliest to be held still.
    fn pick_recent(&mut self) -> usize {
        let back = self.random.usize(..self.carts.len().min(5));
        self.carts.len() - 1 - back
    }

    /// Asks for a hold. If `life` is `Expired`, it is a short one, and is left to lapse.
    async fn take(&mut self, life: Life) {
        let seat_index = self.random.usize(..SEATS);
        let rooms = self.random.u64(..3) as u32;
        let name = format!("A-{}", seat_index + 1);
        let items = match rooms {
            0 => seat(&name),
            _ => seat_and_rooms(&name, rooms),
        };
        let ttl_secs = if life == Life::Expired { 1 } else { 900 };

        let (status, hold) = self.api.try_hold("buyer", items, ttl_secs).await;
        if !self.is_free(seat_index, rooms) {
            assert_eq!(status, 409, "{hold}");
            return;
        }
        assert_eq!(status, 201, "{hold}");

        if life == Life::Expired {
            let has_lapsed = async || self.api.state(&hold).await == "expired";
            until("the hold lapses", has_lapsed).await;
        }
        self.carts.push(Cart {
            hold,
            seat: seat_index,
            rooms,
            life,
        });
    }

    async fn extend(&mut self) {
        let index = self.pick_recent();
        let cart = &self.carts[index];
        let expected = if cart.life == Life::Held { 200 } else { 409 };

        let longer = json!({"ttl_secs": 1200});
        let reply = self.api.act(&cart.hold, "extend", longer).await;
        assert_eq!(reply.status(), expected);
    }

    async fn release(&mut self) {
        let index = self.pick_recent();
        let cart = &mut self.carts[index];
        let expected = if cart.life.has_order() { 409 } else { 200 };

        let reply = self.api.act(&cart.hold, "release", json!({})).await;
        assert_eq!(reply.status(), expected);

        if cart.life == Life::Held {
            cart.life = Life::Released;
        }
    }

    /// The order number is the hold's id.
    async fn pay(&mut self, payment: &str) {
        let index = self.pick_recent();
        let cart = &self.carts[index];
        let refund = match cart.life {
            Life::Sold | Life::Cancelled => Some("duplicate"),
            Life::Released => Some("released"),
            Life::Expired if !self.is_free(cart.seat, cart.rooms) => Some("sold_out"),
            Life::Expired | Life::Held => None,
        };

        let callback = json!({
            "order_no": cart.hold["hold_id"],
            "payment_ref": payment,
            "amount": cart.hold["total"],
        });
        let (status, reply) = self.api.act(&cart.hold, "confirm", callback).await;
        assert_eq!(status, 200, "{reply}");
        assert_eq!(reply["reason"].as_str(), refund);

        if refund.is_none() {
            self.carts[index].life = Life::Sold;
        }
    }

    async fn cancel(&mut self) {
        let index = self.pick_recent();
        let cart = &mut self.carts[index];
        let expected = if cart.life.has_order() { 200 } else { 404 };

        let path = format!("/v1/orders/{}/cancel", cart.hold["hold_id"].text());
        let (status, reply) = self.api.post(&path, json!({})).await;
        assert_eq!(status, expected, "{reply}");
        let returned_stock = reply["stock_returned"] == true;
        assert_eq!(returned_stock, cart.life == Life::Sold);

        if cart.life.has_order() {
            cart.life = Life::Cancelled;
        }
    }

    async fn assert_stock_agrees(&self, when: &str) {
        let show = self.api.stock("show").await;
        let room = self.api.stock("room").await;
        for (life, state) in [(Life::Held, "held"), (Life::Sold, "sold")] {
            let carts: Vec<_> = self.carts.iter().filter(|cart| cart.life == life).collect();
            let rooms: u32 = carts.iter().map(|cart| cart.rooms).sum();
            assert_eq!(room[state], rooms, "{when}");
            assert_eq!(show[state], carts.len(), "{when}");
            for cart in carts {
                assert_eq!(show["seats"][cart.seat]["state"], state, "{when}");
            }
        }
    }
}

async fn run_sequence(seed: u64) {
    let shop = shop(&[]).await;
    let worker = shop.worker(ROLES).await;
    let mut model = Model {
        api: &worker.api,
        carts: Vec::new(),
        random: fastrand::Rng::with_seed(seed),
    };

    for number in 0..STEPS {
        model.step(number).await;
        let when = format!("seed {seed}, step {number}");
        model.assert_stock_agrees(&when).await;
    }

    assert_eq!(shop.ask(&["check-holds"]).await["count"], 0);
    assert_books_balance(&shop).await;
}

#[tokio::test]
async fn random_sequences_agree_with_the_model() {
    tokio::join!(run_sequence(1), run_sequence(2), run_sequence(3));
}
