//! The console on a real terminal with many live holds, and what its subscribers cost the worker.

use std::time::{Duration, Instant};

use futures_util::{StreamExt, future::join_all};

use crate::{
    Figures,
    holds::{hold_rate, hot_shop},
    megabytes, percentile,
};
use rig::Terminal;

fn wait_for(terminal: &Terminal, text: &str) {
    while !terminal.shows(text) {
        std::thread::sleep(Duration::from_micros(300));
    }
}

/// In hundredths of a second.
fn processor_time(pid: u32) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    stat.rsplit_once(") ")
        .unwrap()
        .1
        .split(' ')
        .skip(11)
        .take(2)
        .map(|ticks| ticks.parse::<f64>().unwrap())
        .sum()
}

pub async fn run(figures: &mut Figures, count: usize) {
    let shop = hot_shop().await;
    let worker = shop.worker("http,holds").await;
    let subscriber = async |_| {
        let mut summaries = redis::Client::open(&*shop.env["WAYPOST_REDIS_URL"])
            .unwrap()
            .get_async_pubsub()
            .await
            .unwrap();
        summaries
            .subscribe(format!("{}:summary", shop.name))
            .await
            .unwrap();
        tokio::spawn(summaries.into_on_message().for_each(async |message| {
            drop(
                serde_json::from_slice::<waypost_shared::status::Summary>(
                    message.get_payload_bytes(),
                )
                .unwrap(),
            )
        }))
        .abort_handle()
    };
    hold_rate(&shop, &worker, count / 10).await;
    // In turns, since the rate drifts as the tables grow.
    let mut rates = [0.0; 2];
    for watched in [0, 1, 1, 0, 1, 0, 0, 1] {
        let subscribers = join_all((0..20 * watched).map(subscriber)).await;
        rates[watched] += hold_rate(&shop, &worker, count / 4).await / 4.0;
        subscribers.iter().for_each(|subscriber| subscriber.abort());
    }
    figures.add("baseline", rates[0], "holds/s with no subscriber");
    figures.add("ours", rates[1], "holds/s with twenty");
    figures.add("ratio", rates[1] / rates[0], "of the rate without them");
    figures.count(
        "live_holds",
        shop.status().await["holds"]["active"].as_i64().unwrap(),
        "live holds for the rest",
    );

    let mut starts = Vec::new();
    for _ in 0..9 {
        let (started, terminal) = (Instant::now(), Terminal::open(&shop, 160, 48, &[]));
        wait_for(&terminal, "Workers");
        starts.push(started.elapsed());
    }
    figures.add(
        "first_data_ms",
        percentile(&mut starts, 0.5),
        "ms from start to data on screen, median",
    );

    let (mut terminal, mut keys) = (Terminal::open(&shop, 160, 48, &[]), Vec::new());
    wait_for(&terminal, "Workers");
    terminal.press("3", "buyer-").await;
    for (key, shown) in [
        ("j", "x release"),
        ("?", "this help"),
        ("q", "buyer-"),
        ("2", "[2 Locks]"),
        ("3", "buyer-"),
    ]
    .into_iter()
    .cycle()
    .take(200)
    {
        let before = terminal.parser().screen().contents_formatted();
        let pressed = Instant::now();
        terminal.send(key);
        while terminal.parser().screen().contents_formatted() == before {
            std::thread::sleep(Duration::from_micros(300));
        }
        wait_for(&terminal, shown);
        keys.push(pressed.elapsed());
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    figures.add(
        "key_p99_ms",
        percentile(&mut keys, 0.99),
        "ms from a key to its screen, 99th percentile",
    );
    let before = processor_time(terminal.pid());
    tokio::time::sleep(Duration::from_secs(20)).await;
    figures.add(
        "idle_percent",
        (processor_time(terminal.pid()) - before) / 20.0,
        "% of a core, left on the Holds view",
    );
    figures.add(
        "ours_mb",
        megabytes(terminal.pid(), "VmHWM"),
        "MB, its peak resident memory",
    );
}
