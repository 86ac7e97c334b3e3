//! The console on a real terminal with many live holds, and what open consoles cost a sale.

use std::time::{Duration, Instant};

use rig::{DATE, Shop, Terminal, Worker};
use serde_json::json;

use crate::{
    figures::Figures,
    holds::{hot_shop, rush},
    measure::{peak_megabytes, percentile_ms, processor_time},
};

const COLUMNS: u16 = 160;
const ROWS: u16 = 48;
const SCREEN_POLL: Duration = Duration::from_micros(300);

const CONSOLES: usize = 20;
const STADIUM: &str = "stadium";
const SEATS: usize = 50_000;
/// Its seats are taken this often all along, so that every look at its map finds a change.
const BETWEEN_FANS: Duration = Duration::from_millis(50);
/// Whether each turn is watched. The rate drifts as the tables grow, and this order gives both
/// sides the same share of early and late turns.
const TURNS: [bool; 8] = [false, true, true, false, true, false, false, true];
const TURNS_A_SIDE: usize = TURNS.len() / 2;

const STARTS: usize = 9;
const KEY_PRESSES: usize = 200;
const BETWEEN_KEYS: Duration = Duration::from_millis(50);
const LEFT_ALONE: Duration = Duration::from_secs(20);

/// On the first view once it has data.
const OVERVIEW_TEXT: &str = "Workers";

struct Key {
    press: &'static str,
    shows: &'static str,
}

const OPEN_HOLDS: Key = Key {
    press: "3",
    shows: "buyer-",
};

/// It starts and ends on the Holds view.
const TOUR: [Key; 5] = [
    Key {
        press: "j",
        shows: "x release",
    },
    Key {
        press: "?",
        shows: "Everywhere",
    },
    Key {
        press: "q",
        shows: "buyer-",
    },
    Key {
        press: "2",
        shows: "[2 Locks]",
    },
    OPEN_HOLDS,
];

/// Takes `count` holds with consoles open and `count` without, then times the console on them all.
pub async fn run(figures: &mut Figures, count: usize) {
    let shop = hot_shop().await;
    add_stadium(&shop).await;
    let worker = shop.worker("http,holds").await;
    // This comes first, since the holds that it takes are what the console then shows.
    tokio::select! {
        () = compare_hold_rates(figures, &shop, &worker, count) => {}
        () = fill_stadium(&worker) => {}
    }
    let live = shop.status().await["holds"]["active"].as_u64().unwrap();
    figures.count("live_holds", live as usize, "live holds for the rest");

    figures.add(
        "first_data_ms",
        percentile_ms(&time_starts(&shop), 0.5),
        "ms from start to data on screen, median",
    );

    let mut terminal = open(&shop);
    terminal.press(OPEN_HOLDS.press, OPEN_HOLDS.shows).await;
    figures.add(
        "key_p99_ms",
        percentile_ms(&time_keys(&mut terminal).await, 0.99),
        "ms from a key to its screen, 99th percentile",
    );
    figures.add(
        "idle_percent",
        idle_percent(&terminal).await,
        "% of a core, left on the Holds view",
    );
    figures.add(
        "ours_mb",
        peak_megabytes(terminal.pid()),
        "MB, its peak resident memory",
    );
    drop(terminal);

    let terminal = open_map(&shop).await;
    let idle = tokio::select! {
        idle = idle_percent(&terminal) => idle,
        () = fill_stadium(&worker) => f64::NAN,
    };
    figures.add(
        "map_percent",
        idle,
        "% of a core, left on the stadium's map",
    );
    figures.add(
        "map_mb",
        peak_megabytes(terminal.pid()),
        "MB, with that map",
    );
}

async fn add_stadium(shop: &Shop) {
    let name = |seat| {
        format!(
            "Z{}-{}-{}",
            seat / 2500 + 1,
            seat % 2500 / 50 + 1,
            seat % 50 + 1
        )
    };
    let seats = Vec::from_iter((0..SEATS).map(name));
    let product = json!({
        "id": "tour",
        "category": "performance",
        "name": "tour",
        "region": "서울",
        "skus": [{"id": STADIUM, "date": DATE, "price": 1000, "seats": seats}],
    });
    shop.import(&[product]).await.exits(0);
}

/// It never ends.
async fn fill_stadium(worker: &Worker) {
    for fan in 0_u64.. {
        let items = json!([{"sku_id": STADIUM, "quantity": 2}]);
        worker.api.try_hold(&format!("fan-{fan}"), items, 900).await;
        tokio::time::sleep(BETWEEN_FANS).await;
    }
}

/// Each side takes `count` holds, and its rate is the mean of its turns.
async fn compare_hold_rates(figures: &mut Figures, shop: &Shop, worker: &Worker, count: usize) {
    let warm_up = count / 10;
    rush(shop, worker, warm_up).await;

    let mut watched = 0.0;
    let mut unwatched = 0.0;
    for is_watched in TURNS {
        let mut consoles = Vec::new();
        for _ in (0..CONSOLES).filter(|_| is_watched) {
            consoles.push(open_map(shop).await);
        }
        let turn = rush(shop, worker, count / TURNS_A_SIDE).await;
        drop(consoles);

        let share_of_mean = turn.per_second / TURNS_A_SIDE as f64;
        if is_watched {
            watched += share_of_mean;
        } else {
            unwatched += share_of_mean;
        }
    }
    figures.add("baseline", unwatched, "holds/s with no console");
    figures.add("ours", watched, &format!("holds/s with {CONSOLES}"));
    figures.add("ratio", watched / unwatched, "of the rate without them");
}

async fn open_map(shop: &Shop) -> Terminal {
    let mut terminal = open(shop);
    terminal.press(&format!(":{STADIUM}\r"), "Z20").await;
    terminal
}

/// Returns once there is data on the screen.
fn open(shop: &Shop) -> Terminal {
    let terminal = Terminal::open(shop, COLUMNS, ROWS, &[]);
    spin_until(|| terminal.shows(OVERVIEW_TEXT));
    terminal
}

fn time_starts(shop: &Shop) -> Vec<Duration> {
    let mut times = Vec::new();
    for _ in 0..STARTS {
        let started = Instant::now();
        // It has a name so that it is closed after the time is taken.
        let _terminal = open(shop);
        times.push(started.elapsed());
    }
    times
}

async fn time_keys(terminal: &mut Terminal) -> Vec<Duration> {
    let screen = |terminal: &Terminal| terminal.parser().screen().contents_formatted();
    let mut times = Vec::new();
    for key in TOUR.iter().cycle().take(KEY_PRESSES) {
        let before = screen(terminal);
        let pressed = Instant::now();
        terminal.send(key.press);
        // The text may have been there already, so the screen must also have changed.
        spin_until(|| screen(terminal) != before);
        spin_until(|| terminal.shows(key.shows));
        times.push(pressed.elapsed());
        tokio::time::sleep(BETWEEN_KEYS).await;
    }
    times
}

async fn idle_percent(terminal: &Terminal) -> f64 {
    let before = processor_time(terminal.pid());
    tokio::time::sleep(LEFT_ALONE).await;
    let used = processor_time(terminal.pid()) - before;
    100.0 * used.div_duration_f64(LEFT_ALONE)
}

/// It blocks the thread, because tokio's timers are no finer than a millisecond.
fn spin_until(condition: impl Fn() -> bool) {
    while !condition() {
        std::thread::sleep(SCREEN_POLL);
    }
}
