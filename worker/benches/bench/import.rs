//! A CSV file of SKUs, beside `psql`'s `\copy` into the same table with its indexes and triggers.

use std::{
    fmt::Write,
    process::Command,
    time::{Duration, Instant},
};

use chrono::{Days, NaiveDate};
use rig::Shop;

use crate::{
    figures::Figures,
    measure::{peak_megabytes, per_second, watch},
};

/// A product has one SKU for each of this many days.
const DAYS: usize = 100;
const FIRST_DAY: NaiveDate = NaiveDate::from_ymd_opt(2027, 8, 1).unwrap();
const COLUMNS: &str = "id,product_id,date,price,guests,capacity";
const POLL: Duration = Duration::from_millis(20);

struct Imported {
    per_second: f64,
    peak_megabytes: f64,
    rows: usize,
}

/// Loads the same `count` SKUs both ways.
pub async fn run(figures: &mut Figures, count: usize) {
    let csv = skus_csv(count);
    let baseline = copy_rate(&csv, count).await;
    figures.add("baseline", baseline, r"rows/s with \copy");

    let ours = import(&csv, count).await;
    figures.add("ours", ours.per_second, "rows/s with import");
    figures.add("ratio", ours.per_second / baseline, r"of \copy");
    figures.add(
        "ours_mb",
        ours.peak_megabytes,
        "MB, its peak resident memory",
    );
    figures.must_be_zero(
        "lost",
        count.abs_diff(ours.rows),
        "rows lost or stored twice",
    );
}

fn skus_csv(count: usize) -> String {
    let mut csv = format!("{COLUMNS}\n");
    for number in 0..count {
        let product = format!("p{:07}", number / DAYS);
        let day = number % DAYS;
        let date = FIRST_DAY + Days::new(day as u64);
        let price = 9000 + day * 100;
        writeln!(csv, "{product}-{day:03},{product},{date},{price},1,40").unwrap();
    }
    csv
}

/// Each side has a shop of its own, and starts just after a checkpoint.
async fn shop_with_products(skus: usize) -> Shop {
    let shop = Shop::new().await;
    let last_product = skus / DAYS;
    shop.sql(&format!(
        "INSERT INTO product (id, category, name, region)
         SELECT 'p' || lpad(n::text, 7, '0'), 'food', '식당 ' || n, '부산'
         FROM generate_series(0, {last_product}) AS n;
         ANALYZE product;
         CHECKPOINT"
    ))
    .await;
    shop
}

async fn copy_rate(csv: &str, count: usize) -> f64 {
    let shop = shop_with_products(count).await;
    let schema = &shop.name;
    let file = shop.file("skus.csv", csv);
    let copy = format!(r"\copy {schema}.sku ({COLUMNS}) FROM '{file}' (FORMAT csv, HEADER)");

    let started = Instant::now();
    let status = Command::new("psql")
        .arg(&shop.env["WAYPOST_DATABASE_URL"])
        .args(["--quiet", "--command", &copy])
        .status()
        .unwrap();
    let took = started.elapsed();
    assert!(status.success(), "psql ended with {status}");
    per_second(count, took)
}

async fn import(csv: &str, count: usize) -> Imported {
    let shop = shop_with_products(count).await;
    let file = shop.file("skus.csv", csv);

    let started = Instant::now();
    let mut importer = shop
        .command("waypost-worker")
        .args(["import", &file])
        .spawn()
        .unwrap();
    // The peak is read as it runs, since the kernel forgets it when the process ends.
    let mut peak = 0.0;
    let ended = watch(POLL, async || {
        peak = peak_megabytes(importer.id()).max(peak);
        importer.try_wait().unwrap().is_some()
    })
    .await;

    let status = importer.wait().unwrap();
    assert!(status.success(), "the import ended with {status}");
    Imported {
        per_second: per_second(count, ended - started),
        peak_megabytes: peak,
        rows: shop.count("sku").await as usize,
    }
}
