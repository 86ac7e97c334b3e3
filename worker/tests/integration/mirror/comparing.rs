//! Comparisons, which catch what no log shows.

use rig::{Engine, Shop, Upstream, until};

use super::{Mirror, stop};

on_both!(with_only_a_select_grant_comparisons_are_the_whole_mechanism);

async fn with_only_a_select_grant_comparisons_are_the_whole_mechanism(engine: Engine) {
    let mut mirror = Mirror::new(engine, 4).await;
    let user = mirror.shop.name.clone();
    let tables = engine.pick("*", "ALL TABLES IN SCHEMA public");
    mirror
        .sql(&format!(
            "CREATE USER {user}; GRANT SELECT ON {tables} TO {user}"
        ))
        .await;
    mirror.set("database_url", &mirror.upstream.url_for(&user));
    mirror.set("compare_cron", "* * * * * *");
    let _worker = mirror.start("indexing").await;

    mirror
        .change("UPDATE schedule SET price = 7 WHERE id = 11; DELETE FROM event WHERE id = 2")
        .await;
    let problem = mirror.shop.problem("kept true only by comparisons").await;
    assert_eq!(problem["critical"], false);
    let doctor = mirror.shop.admin(&["doctor"]).await.exits(0);
    doctor
        .says("only comparisons find changes")
        .says("source-sql --source events");

    let grants = mirror
        .shop
        .admin(&["source-sql", "--source", "events"])
        .await;
    mirror.sql(&grants.exits(0).stdout).await;
    until("the log is read", async || {
        let status = mirror.status().await;
        status["follows_log"] == true && status["troubles"][0].is_null()
    })
    .await;
}

#[tokio::test]
async fn a_comparison_repairs_and_reports_and_asks_before_it_removes_much() {
    let mirror = Mirror::new(Engine::MySql, 60).await;
    let shop = &mirror.shop;
    mirror
        .sql("UPDATE event SET venue = 'small' WHERE id > 58")
        .await;
    let _worker = mirror.start("indexing").await;

    mirror.sql("DELETE FROM venue WHERE code = 'small'").await;
    shop.sql(
        "UPDATE sku SET price = 1 WHERE id = '11'; DELETE FROM product WHERE id = '2';
              UPDATE product SET description = 'ours'",
    )
    .await;
    mirror
        .compare(&[])
        .await
        .exits(0)
        .says("added 1, changed 1 and removed 2");
    assert_eq!(mirror.upstream.differences_in(shop).await, [""; 0]);
    assert_eq!(shop.count("product WHERE description = 'ours'").await, 57);
    mirror.compare(&["--allow-removals"]).await.exits(2);

    mirror.sql("DELETE FROM venue").await;
    mirror
        .compare(&[])
        .await
        .exits(3)
        .says("58 products and 174 SKUs");
    shop.problem("would take 58 products and 174 SKUs off sale")
        .await;
    assert_eq!(shop.count("sku").await, 174);
    mirror
        .compare(&["--allow-removals"])
        .await
        .exits(0)
        .says("removed 58");
    assert_eq!(shop.count("product").await, 0);
    shop.until_nothing_is_broken().await;
}

#[tokio::test]
async fn a_replica_gives_the_first_copy_and_an_empty_one_removes_nothing() {
    let mut mirror = Mirror::new(Engine::Postgres, 30).await;
    let elsewhere = Shop::new().await;
    let replica = Upstream::new(Engine::Postgres, &elsewhere).await;
    replica.create_events(20).await;
    mirror.set("replica_url", &replica.url());
    let worker = mirror.start("indexing").await;
    assert_eq!(mirror.shop.count("product").await, 20);

    replica.sql("DELETE FROM event").await;
    mirror.compare(&[]).await.exits(3);
    mirror
        .compare(&["--allow-removals"])
        .await
        .exits(0)
        .says("repaired none");
    assert_eq!(mirror.shop.count("product").await, 20);

    stop(worker).await;
    mirror.set("replica_url", "");
    mirror.set("adopt", "true");
    let _worker = mirror.shop.worker("indexing").await;
    mirror.until_agreed("a change of settings").await;
}
