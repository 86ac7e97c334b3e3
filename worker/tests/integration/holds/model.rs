//! Random sequences of operations, checked step by step against a model that is too simple to be wrong.

use serde_json::{Value, json};

use super::{ROLES, assert_books_balance, shop};
use rig::{Api, until};

const ROOMS: u64 = 3;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Life {
    Held,
    Released,
    Expired,
    Sold,
    Cancelled,
}

struct Cart {
    hold: Value,
    seat: usize,
    rooms: u64,
    life: Life,
}

fn is_free(carts: &[Cart], seat: usize, rooms: u64) -> bool {
    let having = || {
        carts
            .iter()
            .filter(|cart| matches!(cart.life, Life::Held | Life::Sold))
    };
    having().all(|cart| cart.seat != seat)
        && having().map(|cart| cart.rooms).sum::<u64>() + rooms <= ROOMS
}

async fn step(api: &Api, carts: &mut Vec<Cart>, random: &mut fastrand::Rng, number: usize) {
    let operation = if carts.is_empty() { 0 } else { random.u8(..20) };
    if operation < 7 {
        let (seat, rooms, lapses) = (random.usize(..6), random.u64(..3), operation == 6);
        let mut items = vec![json!({"sku_id": "show", "seats": [format!("A-{}", seat + 1)]})];
        items.extend((rooms > 0).then(|| json!({"sku_id": "room", "quantity": rooms})));
        let (status, hold) = api
            .try_hold("buyer", items.into(), if lapses { 1 } else { 900 })
            .await;
        assert_eq!(
            status,
            if is_free(carts, seat, rooms) {
                201
            } else {
                409
            }
        );
        if status == 201 {
            until("it lapses", async || {
                !lapses || api.state(&hold).await == "expired"
            })
            .await;
            carts.push(Cart {
                hold,
                seat,
                rooms,
                life: if lapses { Life::Expired } else { Life::Held },
            });
        }
        return;
    }
    let index = carts.len() - 1 - random.usize(..carts.len().min(5));
    let Cart {
        hold,
        seat,
        rooms,
        life,
    } = &carts[index];
    let (id, is_over) = (
        hold["hold_id"].as_str().unwrap(),
        matches!(life, Life::Sold | Life::Cancelled),
    );
    carts[index].life = match operation {
        7..9 => {
            assert_eq!(
                api.act(hold, "extend", json!({"ttl_secs": 1200})).await.0,
                if *life == Life::Held { 200 } else { 409 }
            );
            *life
        }
        9..12 => {
            assert_eq!(
                api.act(hold, "release", json!({})).await.0,
                if is_over { 409 } else { 200 }
            );
            if *life == Life::Held {
                Life::Released
            } else {
                *life
            }
        }
        12..16 => {
            let expected = match life {
                _ if is_over => Some("duplicate"),
                Life::Released => Some("released"),
                Life::Expired if !is_free(carts, *seat, *rooms) => Some("sold_out"),
                _ => None,
            };
            let (status, reply) = api
                .act(
                    hold,
                    "confirm",
                    json!({"order_no": id, "payment_ref": format!("pay-{number}"), "amount": hold["total"]}),
                )
                .await;
            assert_eq!((status, reply["reason"].as_str()), (200, expected));
            if expected.is_none() {
                Life::Sold
            } else {
                *life
            }
        }
        _ => {
            let (status, reply) = api
                .post(&format!("/v1/orders/{id}/cancel"), json!({}))
                .await;
            assert_eq!(
                (status, reply["stock_returned"] == true),
                (if is_over { 200 } else { 404 }, *life == Life::Sold)
            );
            if is_over { Life::Cancelled } else { *life }
        }
    };
}

#[tokio::test]
async fn random_sequences_agree_with_the_model() {
    let run = async |seed: u64| {
        let shop = shop(&[]).await;
        let (worker, mut carts, mut random) = (
            shop.worker(ROLES).await,
            Vec::new(),
            fastrand::Rng::with_seed(seed),
        );
        for number in 0..150 {
            step(&worker.api, &mut carts, &mut random, number).await;
            let (show, room) = (
                worker.api.stock("show").await,
                worker.api.stock("room").await,
            );
            for (life, word) in [(Life::Held, "held"), (Life::Sold, "sold")] {
                let ours = || carts.iter().filter(|cart| cart.life == life);
                assert_eq!(
                    room[word],
                    ours().map(|cart| cart.rooms).sum::<u64>(),
                    "seed {seed}, step {number}"
                );
                assert_eq!(show[word], ours().count(), "seed {seed}, step {number}");
                assert!(
                    ours().all(|cart| show["seats"][cart.seat]["state"] == word),
                    "seed {seed}, step {number}"
                );
            }
        }
        assert_eq!(shop.ask(&["check-holds"]).await["count"], 0);
        assert_books_balance(&shop).await;
    };
    futures_util::future::join_all([1, 2, 3].map(run)).await;
}
