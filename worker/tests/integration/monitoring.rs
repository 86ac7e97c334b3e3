//! The alerts and the dashboard, on a real Prometheus that scrapes a live worker.

use std::process::{Command, Stdio};

use rig::{Daemon, Engine, Json, Reply, Shop, Upstream, client, free_port, root, until};
use serde_json::{Value, json};
use url::Url;

use crate::{planning::busan, releases::read};

struct Prometheus {
    url: String,
    _server: Daemon,
}

impl Prometheus {
    fn scraping(shop: &Shop, target: &str) -> Self {
        // JSON is YAML.
        let configuration = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [root().join("worker/alerts.yml")],
            "scrape_configs": [{"job_name": "waypost", "static_configs": [{"targets": [target]}]}],
        });
        let address = format!("127.0.0.1:{}", free_port());
        let mut command = Command::new("prometheus");
        command
            .args([
                "--config.file",
                &shop.file("prometheus.yml", configuration.to_string()),
            ])
            .args(["--web.listen-address", &address])
            .current_dir(shop.folder.path())
            .stderr(Stdio::null());
        Self {
            url: format!("http://{address}/api/v1"),
            _server: Daemon::spawn(&mut command),
        }
    }

    /// Null until it has started.
    async fn get(&self, path: &str, query: &[(&str, &str)]) -> Value {
        let url = Url::parse_with_params(&format!("{}/{path}", self.url), query).unwrap();
        let Ok(response) = client().get(url).send().await else {
            return Value::Null;
        };
        let mut reply: Value = response.json().await.unwrap_or_default();
        assert_ne!(reply["errorType"], "bad_data", "{query:?}: {reply}");
        reply["data"].take()
    }

    async fn has(&self, query: &str) -> bool {
        self.get("query", &[("query", query)]).await["result"][0].is_object()
    }
}

/// With Grafana's variables filled in.
fn queries_of_the_dashboard() -> Vec<String> {
    let dashboard: Value = serde_json::from_str(&read("worker/dashboard.json")).unwrap();
    let targets = dashboard["panels"]
        .list()
        .iter()
        .flat_map(|panel| panel["targets"].list());
    let filled = |target: &Value| {
        target["expr"]
            .text()
            .replace("$__rate_interval", "1m")
            .replace("$job", "waypost")
    };
    targets.map(filled).collect()
}

#[tokio::test]
#[cfg_attr(
    any(feature = "no-kafka", feature = "no-prometheus"),
    ignore = "needs real Kafka and Prometheus"
)]
async fn every_query_of_the_dashboard_has_data_and_only_a_dead_worker_raises_an_alert() {
    let (mut shop, _) = busan(&[]).await;
    let upstream = Upstream::new(Engine::MySql, &shop).await;
    upstream.create_events(1).await;
    upstream.mirror_in(&mut shop);
    let worker = shop
        .worker("http,holds,relay,indexing,search,planning")
        .await;
    let prometheus = Prometheus::scraping(&shop, worker.api.url.trim_start_matches("http://"));

    // One of each thing that is counted.
    let api = &worker.api;
    let sku = shop
        .value("SELECT max(id) FROM sku WHERE seats IS NULL")
        .await;
    let one = json!([{"sku_id": sku, "quantity": 1}]);
    assert_eq!(
        api.pay(&api.hold("h", one.clone(), 60).await, "p").await,
        "confirmed"
    );
    api.hold("h", one, 1).await;
    let too_many = json!([{"sku_id": sku, "quantity": 100}]);
    while api.try_hold("h", too_many.clone(), 60).await.status() == 201 {}
    api.post("/v1/plans", json!({"text": "부산"})).await;

    let queries = queries_of_the_dashboard();
    assert!(queries.len() > 20);
    for query in &queries {
        until(&format!("{query} has data"), async || {
            prometheus.has(query).await
        })
        .await;
    }

    let rules = prometheus.get("rules", &[]).await;
    for rule in rules["groups"][0]["rules"].list() {
        assert_ne!(rule["health"], "err", "{rule}");
        assert_ne!(rule["state"], "firing", "{rule}");
    }
    let is_down = r#"ALERTS{alertname="WaypostWorkerDown"}"#;
    until("it is known to be up", async || {
        !prometheus.has(is_down).await
    })
    .await;
    worker.signal("KILL");
    until("the alert is raised", async || {
        prometheus.has(is_down).await
    })
    .await;
}
