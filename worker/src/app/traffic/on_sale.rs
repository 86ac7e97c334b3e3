//! The opening of a concert's sale: a crowd that looks, holds, and then pays or does not.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};
use tokio::{task::JoinSet, time::sleep};
use waypost_shared::{
    holds::{Availability, Sale, Showing},
    text::grouped,
};

use super::storefront::{Cart, Storefront};
use crate::{
    catalog,
    platform::{Error, Result, postgres::Db, settings::Settings},
};

const TIME_TO_OPENING: TimeDelta = TimeDelta::seconds(5);
/// Short, so that the seats of those who walk away soon come back.
const HOLD_SECS: u32 = 30;
const LONGEST_THOUGHT: Duration = Duration::from_secs(12);
const TICK: Duration = Duration::from_millis(100);
const TICKS_TO_A_REPORT: u32 = 100;
/// What a buyer keeps on average, counting those who buy nothing.
const SEATS_TO_A_BUYER: f64 = 1.9;

/// Adds a showing of `seats` seats, and plays its buyers until it is sold out or called off.
pub async fn play(settings: &Settings, seats: u32, minutes: u32) -> Result<()> {
    let db = Db::own(settings)?;
    db.probe().await?;
    let opens = Utc::now() + TIME_TO_OPENING;
    let sku = catalog::seed_concert(&db, settings.today(), opens, seats).await?;
    let time = settings.local_time(opens);
    println!("The sale opens at {time}. Watch it with `waypost showing {sku}`.");

    let storefront = Storefront::new(settings)?;
    let look = format!("skus/{sku}/showing");
    let ticks = (Duration::from_secs(60) * minutes).div_duration_f64(TICK);
    let buyers_to_a_tick = f64::from(seats) / SEATS_TO_A_BUYER / ticks;
    let mut arriving = 0.0;
    let mut buyers = JoinSet::new();
    for tick in 1.. {
        let Some(showing) = storefront.get::<Showing>(&look).await else {
            let address = settings.http_listen;
            return Err(Error::outage(format!(
                "no worker shows the sale at {address}"
            )));
        };
        let sum = |of: fn(&Availability) -> u32| showing.grades.iter().map(of).sum::<u32>();
        let sold = grouped(sum(|grade| grade.sold).into());
        let held = sum(|grade| grade.held);
        let left = sum(|grade| grade.left);
        if showing.grades.iter().all(|it| it.sale == Sale::Cancelled) {
            println!("The showing is cancelled.");
            break;
        }
        if held + left == 0 && buyers.is_empty() {
            let took = (Utc::now() - opens).num_seconds();
            println!("Sold out: {sold} seats in {took} s.");
            break;
        }
        if tick % TICKS_TO_A_REPORT == 0 {
            println!("{sold} sold, {held} held, {left} left.");
        }

        let offered = Vec::from_iter(showing.grades.iter().filter(|it| it.left > 0));
        arriving += buyers_to_a_tick;
        while arriving >= 1.0 {
            arriving -= 1.0;
            if let Some(grade) = fastrand::choice(&offered) {
                buyers.spawn(buy(storefront.clone(), (*grade).clone()));
            }
        }
        sleep(TICK).await;
        while buyers.try_join_next().is_some() {}
    }
    Ok(())
}

async fn buy(storefront: Storefront, grade: Availability) -> Option<()> {
    let quantity = fastrand::u32(1..=4).min(grade.left);
    let mut adjustments = vec![json!({"label": "예매 수수료", "amount": 1000 * quantity})];
    if fastrand::u8(..5) == 0 {
        adjustments.push(json!({"label": "첫 예매 쿠폰", "amount": -5000}));
    }
    let request = json!({
        "holder": format!("demo-fan-{}", fastrand::u32(..grade.capacity * 8)),
        "items": [{"sku_id": grade.sku_id, "quantity": quantity, "together": false}],
        "adjustments": adjustments,
        "ttl_secs": HOLD_SECS,
    });
    let cart: Cart = storefront.post("holds", &request).await?;
    let think = || sleep(LONGEST_THOUGHT.mul_f32(fastrand::f32()));
    think().await;

    match fastrand::u8(..20) {
        // These walk away, and their holds expire.
        0..2 => {}
        2..4 => storefront.act(&cart, "release", json!({})).await,
        4..6 => {
            let until = Utc::now() + TimeDelta::days(1);
            storefront
                .act(&cart, "await-deposit", json!({ "until": until }))
                .await;
            think().await;
            storefront.pay(&cart).await;
        }
        6 => {
            let order_no = storefront.pay(&cart).await;
            think().await;
            let one_seat = json!({"items": [{"sku_id": grade.sku_id, "quantity": 1}]});
            let path = format!("orders/{order_no}/cancel");
            storefront.post::<Value>(&path, &one_seat).await;
        }
        // This one pays twice, and is owed the second payment.
        7 if fastrand::u8(..4) == 0 => {
            storefront.pay(&cart).await;
            storefront.pay(&cart).await;
        }
        _ => drop(storefront.pay(&cart).await),
    }
    Some(())
}
