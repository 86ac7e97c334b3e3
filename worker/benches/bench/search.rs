//! How long a shopper waits for a search of a large catalog.

use std::time::{Duration, Instant};

use rig::{Api, Shop};
use url::Url;

use crate::{
    figures::Figures,
    measure::percentile_ms,
    rebuild::{Replay, fill_catalog, rebuild_rate},
    relevance::{UNSEEN, queries},
};

/// The first pass over the queries warms the engine up, and is not counted.
const PASSES: usize = 4;
/// Longer than a worker remembers where an area is, so that each pass looks the areas up again.
const BETWEEN_PASSES: Duration = Duration::from_secs(10);

pub async fn run(figures: &mut Figures, count: usize) {
    let shop = Shop::with(&[("embedder.provider", "local")]).await;
    fill_catalog(&shop, count).await;
    let mut worker = shop.worker("http,relay,indexing,search").await;
    worker.logs("embedding model loaded").await;
    shop.caught_up().await;
    // For the generated vectors that it leaves in the cache.
    Replay::prepare(&shop, count).await;
    rebuild_rate(&shop, count).await;
    shop.until_count("rebuild WHERE snapshot_state = 'taken'", 1)
        .await;

    let texts = Vec::from_iter(queries(UNSEEN).into_iter().map(|query| query.text));
    let kinds = [
        ("ours", "search", ("ranking", "hybrid")),
        ("words", "search", ("ranking", "words")),
        ("cheap", "search", ("max_price", "20000")),
        ("by_price", "search", ("sort", "price")),
        ("suggest", "suggest", ("", "")),
    ];
    let mut times = kinds.map(|_| Vec::new());
    for pass in 0..PASSES {
        for ((_, route, option), times) in kinds.iter().zip(&mut times) {
            for text in &texts {
                let took = time(&worker.api, route, text, *option).await;
                times.extend((pass > 0).then_some(took));
            }
        }
        tokio::time::sleep(BETWEEN_PASSES).await;
    }
    for ((name, route, (option, value)), times) in kinds.iter().zip(&times) {
        let median = percentile_ms(times, 0.5);
        let meaning =
            format!("ms, 99th percentile of {route} {option} {value}; median {median:.1}");
        figures.add(
            &format!("{name}_p99_ms"),
            percentile_ms(times, 0.99),
            &meaning,
        );
    }
}

async fn time(api: &Api, route: &str, text: &str, option: (&str, &str)) -> Duration {
    let query = [("q", text), option];
    let query = query.into_iter().filter(|(name, _)| !name.is_empty());
    let url = Url::parse_with_params(&format!("{}/v1/{route}", api.url), query).unwrap();
    let request = api.client.get(url);
    let started = Instant::now();
    let (status, reply) = api.send(request).await;
    assert_eq!(status, 200, "{text}: {reply}");
    started.elapsed()
}
