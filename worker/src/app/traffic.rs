//! The demo's shoppers. They use the real API, and touch only the fictional products that `seed`
//! made.

use std::{net::SocketAddr, time::Duration};

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Value, json};
use waypost_shared::{Won, ids::HoldId};

use crate::platform::{Error, Result, postgres::Db, settings::Settings};

/// The demo stops selling by itself, so one that is left running does not empty its shelves.
const SHOPPERS: u32 = 10_000;
/// How many shoppers are undecided at a time.
const OPEN_CARTS: usize = 12;
const SHORTEST_HOLD_SECS: u32 = 40;
/// Shoppers come quickly at first, so that the console soon has holds to show.
const OPENING_PAUSE: Duration = Duration::from_millis(100);
const USUAL_PAUSE: Duration = Duration::from_millis(1500);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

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
        carts.extend(storefront.hold(sku).await);
        if carts.len() > OPEN_CARTS {
            let cart = carts.remove(fastrand::usize(..carts.len()));
            storefront.decide(cart).await;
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

/// What a shopper keeps of a hold.
#[derive(Deserialize)]
struct Cart {
    hold_id: HoldId,
    token: String,
    total: Won,
}

/// The API as the shoppers call it.
struct Storefront {
    client: reqwest::Client,
    address: SocketAddr,
    /// Empty if the API asks for none.
    token: SecretString,
    longest_hold_secs: u32,
}

impl Storefront {
    fn new(settings: &Settings) -> Result<Self> {
        let client = reqwest::Client::builder()
            .no_proxy()
            .timeout(REQUEST_TIMEOUT)
            .build()
            .map_err(|error| Error::fault(error.to_string()).caused_by(error))?;
        Ok(Self {
            client,
            address: settings.http_listen,
            token: settings.api_token.clone().unwrap_or_default(),
            longest_hold_secs: settings.holds.ttl_secs.max(SHORTEST_HOLD_SECS),
        })
    }

    async fn hold(&self, sku: &str) -> Option<Cart> {
        let request = json!({
            "holder": format!("demo-shopper-{}", fastrand::u32(100..1000)),
            "items": [{ "sku_id": sku, "quantity": fastrand::u32(1..=3) }],
            "ttl_secs": fastrand::u32(SHORTEST_HOLD_SECS..=self.longest_hold_secs),
        });
        let taken = self.post("holds", &request).await?;
        serde_json::from_value(taken).ok()
    }

    /// Four shoppers in ten pay, and five think better of it.
    async fn decide(&self, cart: Cart) {
        match fastrand::u8(..10) {
            0..4 => self.pay(cart).await,
            4..9 => self.release(cart).await,
            // The last walks away, and the hold expires.
            _ => {}
        }
    }

    async fn pay(&self, cart: Cart) {
        let number = fastrand::u32(..);
        let payment = json!({
            "token": cart.token,
            "order_no": format!("DEMO-{number}"),
            "payment_ref": format!("demo-pay-{number}"),
            "amount": cart.total,
        });
        let path = format!("holds/{}/confirm", cart.hold_id);
        self.post(&path, &payment).await;
    }

    async fn release(&self, cart: Cart) {
        let path = format!("holds/{}/release", cart.hold_id);
        self.post(&path, &json!({ "token": cart.token })).await;
    }

    /// `None` for any failure. Only a missing answer is logged, since "sold out" is part of the
    /// demo.
    async fn post(&self, path: &str, body: &Value) -> Option<Value> {
        let request = self
            .client
            .post(format!("http://{}/v1/{path}", self.address))
            .bearer_auth(self.token.expose_secret())
            .json(body);
        match request.send().await {
            Ok(response) => response.error_for_status().ok()?.json().await.ok(),
            Err(error) => {
                tracing::warn!("{}", Error::chain(&error));
                None
            }
        }
    }
}
