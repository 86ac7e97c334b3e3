//! The demo's shoppers. They use the real API, and touch only the fictional products that `seed` made.

use std::time::Duration;

use secrecy::ExposeSecret;
use serde_json::{Value, json};

use crate::platform::{Error, Result, postgres::Db, settings::Settings};

/// The demo stops selling by itself, so one that is left running does not empty its shelves.
const SHOPPERS: u32 = 10_000;

pub async fn simulate(settings: &Settings) -> Result<()> {
    let db = Db::own(settings)?;
    db.probe().await?;
    let skus = db.value::<String>(
        "SELECT s.id FROM @product AS p JOIN @sku AS s ON s.product_id = p.id
         WHERE p.id LIKE 'demo-%' AND p.category IN ('performance', 'lodging') AND s.date BETWEEN $1::date + 3 AND $1::date + 9",
    );
    let skus = skus.bind(settings.today()).fetch_all(&db.pool).await?;
    let client = reqwest::Client::builder()
        .no_proxy()
        .timeout(Duration::from_secs(10))
        .build()
        .map_err(|error| Error::fault(error.to_string()))?;
    let token = settings
        .api_token
        .as_ref()
        .map_or("", |token| token.expose_secret());
    let post = async |path: String, body: Value| {
        let response = client
            .post(format!("http://{}/v1/{path}", settings.http_listen))
            .bearer_auth(token)
            .json(&body)
            .send()
            .await;
        response
            .inspect_err(|error| tracing::warn!("{}", Error::chain(error)))
            .ok()?
            .error_for_status()
            .ok()?
            .json::<Value>()
            .await
            .ok()
    };

    let mut carts: Vec<Value> = Vec::new();
    for _ in 0..SHOPPERS {
        let sku = fastrand::choice(&skus)
            .ok_or_else(|| Error::fault("there is no seeded stock; run `waypost-worker seed`"))?;
        let items = json!([{"sku_id": sku, "quantity": fastrand::u32(1..=3)}]);
        let request = json!({"holder": format!("demo-shopper-{}", fastrand::u32(100..1000)), "items": items, "ttl_secs": fastrand::u32(40..=settings.holds.ttl_secs.max(40))});
        carts.extend(post("holds".into(), request).await);
        if carts.len() > 12 {
            let cart = carts.remove(fastrand::usize(..carts.len()));
            let (id, number) = (
                cart["hold_id"].as_str().unwrap_or_default(),
                fastrand::u32(..),
            );
            let pay = json!({"token": cart["token"], "order_no": format!("DEMO-{number}"), "payment_ref": format!("demo-pay-{number}"), "amount": cart["total"]});
            match fastrand::u8(..10) {
                0..4 => post(format!("holds/{id}/confirm"), pay).await,
                4..9 => {
                    post(
                        format!("holds/{id}/release"),
                        json!({"token": cart["token"]}),
                    )
                    .await
                }
                // Walks away, and the hold expires.
                _ => None,
            };
        }
        tokio::time::sleep(Duration::from_millis(if carts.len() < 12 {
            100
        } else {
            1500
        }))
        .await;
    }
    Ok(())
}
