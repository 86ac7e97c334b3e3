//! The API as the demo's shoppers call it.

use std::{net::SocketAddr, time::Duration};

use reqwest::RequestBuilder;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use waypost_shared::{Won, ids::HoldId};

use crate::platform::{Error, Result, settings::Settings};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

/// What a shopper keeps of a hold.
#[derive(Deserialize)]
pub struct Cart {
    hold_id: HoldId,
    token: String,
    total: Won,
}

/// Each call gives `None` for any failure. Only a missing answer is logged, since "sold out" is
/// part of the demo.
#[derive(Clone)]
pub struct Storefront {
    client: reqwest::Client,
    address: SocketAddr,
    /// Empty if the API asks for none.
    token: SecretString,
}

impl Storefront {
    pub fn new(settings: &Settings) -> Result<Self> {
        let client = reqwest::Client::builder()
            .no_proxy()
            .timeout(REQUEST_TIMEOUT)
            .build()
            .map_err(|error| Error::fault(error.to_string()).caused_by(error))?;
        Ok(Self {
            client,
            address: settings.http_listen,
            token: settings.api_token.clone().unwrap_or_default(),
        })
    }

    /// Returns the order's number.
    pub async fn pay(&self, cart: &Cart) -> String {
        let number = fastrand::u32(..);
        let order_no = format!("DEMO-{number}");
        let payment = json!({
            "order_no": order_no,
            "payment_ref": format!("demo-pay-{number}"),
            "amount": cart.total,
        });
        self.act(cart, "confirm", payment).await;
        order_no
    }

    /// Posts to one of a hold's routes, with its token.
    pub async fn act(&self, cart: &Cart, action: &str, mut body: Value) {
        body["token"] = cart.token.as_str().into();
        let path = format!("holds/{}/{action}", cart.hold_id);
        self.post::<Value>(&path, &body).await;
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Option<T> {
        self.send(self.client.get(self.url(path))).await
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &Value) -> Option<T> {
        self.send(self.client.post(self.url(path)).json(body)).await
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}/v1/{path}", self.address)
    }

    async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Option<T> {
        match request.bearer_auth(self.token.expose_secret()).send().await {
            Ok(response) => response.error_for_status().ok()?.json().await.ok(),
            Err(error) => {
                tracing::warn!("{}", Error::chain(&error));
                None
            }
        }
    }
}
