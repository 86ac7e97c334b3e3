//! Setting a source up, and what it takes a person to mend.

use std::{path::Path, process::Command};

use rig::{Engine, Output, Shop, Upstream, free_port};
use serde_json::json;

use super::{Mirror, stop};

on_both!(
    a_dropped_column_stops_its_source_alone_and_by_name,
    a_dry_run_shows_products_rejects_and_scans_and_writes_nothing,
);

fn add_source(shop: &mut Shop, name: &str, url: &str, products: &str) {
    shop.set(&format!("catalog.sources.{name}.database_url"), url);
    shop.set(&format!("catalog.sources.{name}.products"), products);
    shop.set(&format!("catalog.sources.{name}.watch.venue"), "code");
}

async fn a_dropped_column_stops_its_source_alone_and_by_name(engine: Engine) {
    let mut mirror = Mirror::new(engine, 2).await;
    let venues = "SELECT code AS id, 'activity' AS category, name, city AS region FROM venue";
    add_source(&mut mirror.shop, "venues", &mirror.upstream.url(), venues);
    let shop = &mirror.shop;
    let _worker = mirror.start("indexing").await;

    mirror.sql("ALTER TABLE event DROP COLUMN hidden").await;
    mirror.sql("UPDATE venue SET name = 'renamed'").await;
    let problem = shop
        .problem("events is not being followed: catalog.sources.events.products")
        .await;
    assert!(
        problem["what"].to_string().contains("e.hidden"),
        "{problem}"
    );
    shop.until_count("product WHERE source = 'venues' AND name = 'renamed'", 2)
        .await;
    assert_eq!(shop.count("catalog_parked").await, 0);
    shop.admin(&["doctor"])
        .await
        .exits(1)
        .says("FAILED   catalog:events queries");

    mirror
        .change("ALTER TABLE event ADD COLUMN hidden int")
        .await;
    shop.until_nothing_is_broken().await;
}

async fn a_dry_run_shows_products_rejects_and_scans_and_writes_nothing(engine: Engine) {
    let mut mirror = Mirror::new(engine, 20).await;
    let preview = ["preview", "--source", "events", "--show", "1"];
    let clean = mirror
        .shop
        .admin(&preview)
        .await
        .exits(0)
        .says("20 products and 60 SKUs");
    assert!(!clean.stderr.contains("warning"), "{clean:?}");
    assert_eq!(clean.json()["attributes"], json!({"venue": "드림씨어터"}));
    assert_eq!(clean.json()["skus"][0]["start"], "19:30");
    mirror.shop.import(&[clean.json()]).await.exits(0);

    mirror
        .sql("UPDATE schedule SET price = -1 WHERE id = 31")
        .await;
    mirror.set(
        "skus",
        "SELECT id, event_id + 0 AS product_id, starts_at AS date, price, seats AS capacity FROM schedule",
    );
    mirror.set("watch.venue", "SELECT id FROM event WHERE title = :name");
    let output = mirror.shop.admin(&preview).await.exits(3);
    output
        .says("rejected SKU 31 of product 3, column price")
        .says("skus scans the whole of schedule")
        .says("for one changed row, it scans the whole of event");

    mirror.set("products", "SELECT id, title FROM event");
    let output = mirror.shop.admin(&preview).await.exits(1);
    output
        .says("no column named category")
        .says("It has: id, title");
    assert_eq!(mirror.shop.count("catalog_source").await, 0);
}

#[tokio::test]
async fn an_id_belongs_to_one_source_or_to_none() {
    let mut mirror = Mirror::new(Engine::Postgres, 3).await;
    let product =
        |id| json!({"id": id, "category": "food", "name": "from a file", "region": "부산"});
    mirror
        .shop
        .import(&[product("1"), product("stale")])
        .await
        .exits(0);
    let worker = mirror.start("indexing").await;
    assert!(
        mirror
            .parked(1)
            .await
            .contains("came from a file or from SQL")
    );

    mirror
        .shop
        .import(&[product("2")])
        .await
        .exits(3)
        .says("events");
    let file = mirror.shop.file("only.jsonl", product("1").to_string());
    mirror
        .shop
        .admin(&["import", &file, "--delete-missing"])
        .await
        .exits(0)
        .says("1 deleted");
    assert_eq!(mirror.shop.count("sku").await, 6);
    let release = ["release-source", "--source", "events"];
    mirror
        .shop
        .admin(&release)
        .await
        .exits(3)
        .says("a worker follows events");

    stop(worker).await;
    mirror.set("adopt", "true");
    let rival = "SELECT 3 AS id, 'food' AS category, 'rival' AS name, '부산' AS region";
    add_source(&mut mirror.shop, "rival", &mirror.upstream.url(), rival);
    let worker = mirror.shop.worker("indexing").await;
    mirror.until_agreed("adopting").await;
    mirror
        .shop
        .until_count("catalog_parked WHERE source = 'rival'", 1)
        .await;
    assert!(
        mirror
            .parked(1)
            .await
            .contains("catalog source events has one with this id")
    );

    stop(worker).await;
    let released = mirror.shop.admin(&release).await.exits(0);
    released
        .says("Released 3 products")
        .says("Dropped the slot");
    mirror.shop.import(&[product("2")]).await.exits(0);
}

#[tokio::test]
async fn the_manuals_steps_lead_from_three_tables_to_a_confirmed_order() {
    let mut shop = Shop::new().await;
    let upstream = Upstream::new(Engine::MySql, &shop).await;
    let listen = format!("127.0.0.1:{}", free_port());
    shop.set("http_listen", &listen);

    let page = std::fs::read_to_string(rig::root().join("docs/catalog-sources.md")).unwrap();
    let steps = page.split("\n## ").nth(1).unwrap();
    let steps = steps
        .replace("CREATE DATABASE shop;", "")
        .replace("shop;", &format!("{};", shop.name))
        .replace("/shop\"", &format!("/{}\"", shop.name))
        .replace("-u root shop", &format!("-u root {}", shop.name))
        .replace("reader", &shop.name)
        .replace("127.0.0.1:3306", &upstream.address)
        .replace("127.0.0.1:8080", &listen);
    let blocks = |language: &str| {
        let fenced = steps.split("```").skip(1).step_by(2);
        String::from_iter(fenced.filter_map(|block| block.strip_prefix(language)))
    };
    shop.file("shop.sql", blocks("sql"));
    shop.file("waypost.toml", blocks("toml"));

    let (host, port) = upstream.address.split_once(':').unwrap();
    let script = format!(
        r#"mysql() {{ command mysql --no-defaults --host={host} --port={port} "$@"; }}
           trap 'kill $(jobs -p); wait' EXIT
           {}"#,
        blocks("sh")
    );
    let output = run_in_shell(&shop, &script).await.exits(0);
    output
        .says("드림씨어터")
        .says(r#""outcome":"confirmed""#)
        .says("팬텀");
    assert_eq!(shop.value("SELECT total FROM orders").await, 180_000);
}

/// In the shop's folder, with its settings and both programs.
async fn run_in_shell(shop: &Shop, script: &str) -> Output {
    let worker = shop.command("waypost-worker");
    let programs = Path::new(worker.get_program()).parent().unwrap();
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());

    let mut shell = Command::new("timeout");
    shell.args(["100", "bash", "-e", "-o", "pipefail", "-c", script]);
    for (name, value) in worker.get_envs() {
        match value {
            Some(value) => shell.env(name, value),
            None => shell.env_remove(name),
        };
    }
    shell
        .env("PATH", path)
        .env("no_proxy", "127.0.0.1")
        .current_dir(shop.folder.path());
    let output = tokio::task::spawn_blocking(move || shell.output());
    output.await.unwrap().unwrap().into()
}
