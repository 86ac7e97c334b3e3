//! A CSV file of SKUs, beside `psql`'s `\copy` into the same table with its indexes and triggers.

use std::{fmt::Write, process::Command, time::Instant};

use chrono::{Days, NaiveDate};

use crate::{Figures, megabytes, watch};
use rig::Shop;

const DAYS: usize = 100;

async fn shop_with_products(count: usize) -> Shop {
    let shop = Shop::new().await;
    shop.sql(&format!("INSERT INTO product (id, category, name, region) SELECT 'p' || lpad(n::text, 7, '0'), 'food', '식당 ' || n, '부산' FROM generate_series(0, {count} / {DAYS}) AS n; ANALYZE product; CHECKPOINT")).await;
    shop
}

pub async fn run(figures: &mut Figures, count: usize) {
    let (first, mut csv) = (
        NaiveDate::from_ymd_opt(2027, 8, 1).unwrap(),
        String::from("id,product_id,date,price,guests,capacity\n"),
    );
    for (product, day) in (0..count).map(|number| (number / DAYS, number % DAYS)) {
        writeln!(
            csv,
            "p{product:07}-{day:03},p{product:07},{},{},1,40",
            first + Days::new(day as u64),
            9000 + day * 100
        )
        .unwrap();
    }

    let shop = shop_with_products(count).await;
    let copy = format!(
        r"\copy {}.sku (id, product_id, date, price, guests, capacity) FROM '{}' (FORMAT csv, HEADER)",
        shop.name,
        shop.file("skus.csv", &csv)
    );
    let started = Instant::now();
    assert!(
        Command::new("psql")
            .args([
                &shop.env["WAYPOST_DATABASE_URL"],
                "--quiet",
                "--command",
                &copy
            ])
            .status()
            .unwrap()
            .success()
    );
    let baseline = figures.add(
        "baseline",
        count as f64 / started.elapsed().as_secs_f64(),
        r"rows/s with \copy",
    );
    drop(shop);

    let shop = shop_with_products(count).await;
    let (file, started) = (shop.file("skus.csv", &csv), Instant::now());
    let (mut import, mut peak) = (
        shop.command("waypost-worker")
            .args(["import", &file])
            .spawn()
            .unwrap(),
        0.0,
    );
    let ended = watch(20, async || {
        peak = megabytes(import.id(), "VmHWM").max(peak);
        import.try_wait().unwrap().is_some()
    })
    .await;
    assert!(import.wait().unwrap().success() && shop.count("sku").await as usize == count);
    let ours = figures.add(
        "ours",
        count as f64 / (ended - started).as_secs_f64(),
        "rows/s with import",
    );
    figures.add("ratio", ours / baseline, r"of \copy");
    figures.add("ours_mb", peak, "MB, its peak resident memory");
}
