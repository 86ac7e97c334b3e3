//! A quiet day: a few shoppers at a time, on the products that `seed` made.

use std::time::Duration;

use serde_json::json;

use super::storefront::{Cart, Storefront};
use crate::platform::{Error, Result, postgres::Db, settings::Settings};

/// The demo stops selling by itself, so one that is left running does not empty its shelves.
const SHOPPERS: u32 = 10_000;
/// How many shoppers are undecided at a time.
const OPEN_CARTS: usize = 12;
const SHORTEST_HOLD_SECS: u32 = 40;
/// Shoppers come quickly at first, so that the console soon has holds to show.
const OPENING_PAUSE: Duration = Duration::from_millis(100);
const USUAL_PAUSE: Duration = Duration::from_millis(1500);

/// Plays shoppers one after another. Each takes a hold, and later pays, releases it or walks away.
pub async fn simulate(settings: &Settings) -> Result<()> {
    let skus = seeded_skus(settings).await?;
    let storefront = Storefront::new(settings)?;

    let mut carts = Vec::new();
    for _ in 0..SHOPPERS {
        let Some(sku) = fastrand::choice(&skus) else {
            let message = "there is no seeded stock; run `waypost-worker seed`";
            return Err(Error::fault(message));
        };
        carts.extend(hold(&storefront, sku, settings).await);
        if carts.len() > OPEN_CARTS {
            let cart = carts.remove(fastrand::usize(..carts.len()));
            decide(&storefront, cart).await;
        }

        let is_opening = carts.len() < OPEN_CARTS;
        let pause = if is_opening {
            OPENING_PAUSE
        } else {
            USUAL_PAUSE
        };
        tokio::time::sleep(pause).await;
    }
    Ok(())
}

/// The seeded shows and rooms of one week, which begins in three days.
async fn seeded_skus(settings: &Settings) -> Result<Vec<String>> {
    let db = Db::own(settings)?;
    db.probe().await?;
    let skus = db
        .value(
            "SELECT s.id
             FROM @product AS p
             JOIN @sku AS s ON s.product_id = p.id
             WHERE p.id LIKE 'demo-%'
               AND p.category IN ('performance', 'lodging')
               AND s.date BETWEEN $1::date + 3 AND $1::date + 9",
        )
        .bind(settings.today())
        .fetch_all(&db.pool)
        .await?;
    Ok(skus)
}

async fn hold(storefront: &Storefront, sku: &str, settings: &Settings) -> Option<Cart> {
    let longest_secs = settings.holds.ttl_secs.max(SHORTEST_HOLD_SECS);
    let request = json!({
        "holder": format!("demo-shopper-{}", fastrand::u32(100..1000)),
        "items": [{ "sku_id": sku, "quantity": fastrand::u32(1..=3) }],
        "ttl_secs": fastrand::u32(SHORTEST_HOLD_SECS..=longest_secs),
    });
    storefront.post("holds", &request).await
}

/// Four shoppers in ten pay, and five think better of it.
async fn decide(storefront: &Storefront, cart: Cart) {
    match fastrand::u8(..10) {
        0..4 => drop(storefront.pay(&cart).await),
        4..9 => storefront.act(&cart, "release", json!({})).await,
        // The last walks away, and the hold expires.
        _ => {}
    }
}
