//! The step from release 0.1, taken with that release's own programs.

use rig::{Json, Reply, Shop, needs, until};
use serde_json::{Value, json};

use super::{add_musical, other_release};

fn seat(number: u32) -> Value {
    json!([{"sku_id": "seats", "seats": [format!("S-{number}")]}])
}

#[tokio::test]
#[ignore = "needs a build of release 0.1; run scripts/prove first-release"]
async fn live_holds_a_half_done_rebuild_and_parked_events_outlast_the_one_stop() {
    needs::kafka();
    let mut shop = Shop::with(&[("indexing.part_size", "10"), ("indexing.parallelism", "1")]).await;
    let this_release = std::mem::replace(&mut shop.programs, other_release());
    shop.sql(&format!("DROP SCHEMA {} CASCADE", shop.name))
        .await;
    shop.admin(&["migrate"]).await.exits(0).says("version 5");
    add_musical(&shop).await;
    shop.sql(
        "INSERT INTO product (id, category, name, region)
         SELECT 'p' || n, 'food', '국밥 ' || n, '부산' FROM generate_series(1, 49) AS n",
    )
    .await;
    let mut door = shop.worker("http,holds,relay,search").await;
    let mut indexer = shop
        .worker_with("indexing", &[("CRASH_AT", "rebuild:after-load")])
        .await;
    shop.caught_up().await;

    let sold = door.api.hold("first", seat(1), 900).await;
    assert_eq!(door.api.pay(&sold, "before").await, "confirmed");
    let live = door.api.hold("second", seat(2), 900).await;

    // An event that is too large for its topic, and one that waits behind it.
    let topic = shop.event_topic("order");
    shop.create_topic(&topic, 1, &[("max.message.bytes", "1000")])
        .await;
    shop.sql(
        "INSERT INTO outbox (aggregatetype, aggregateid, type, payload)
         SELECT 'order', 'k', 'Large', jsonb_agg(md5(n::text)) FROM generate_series(1, 500) AS n;
         INSERT INTO outbox (aggregatetype, aggregateid, type) VALUES ('order', 'k', 'Behind')",
    )
    .await;
    shop.until_count("outbox_parked", 1).await;

    shop.ask(&["reindex"]).await;
    assert_eq!(indexer.exit_code().await, None);
    assert_eq!(
        shop.count("rebuild WHERE phase NOT IN ('done', 'failed')")
            .await,
        1
    );

    shop.programs = this_release;
    shop.admin(&["migrate"])
        .await
        .exits(3)
        .says("stop every worker first");

    // This hold is still in the journal at the stop.
    let blocked = shop.lock_table("hold").await;
    let unstored = door.api.hold("third", seat(3), 900).await;
    door.signal("KILL");
    door.exit_code().await;
    blocked.rollback().await.unwrap();

    shop.admin(&["migrate"]).await.exits(0);
    let worker = shop.worker("http,holds,relay,indexing,search").await;
    let api = &worker.api;
    for number in 1..=3 {
        assert_eq!(api.try_hold("rival", seat(number), 900).await.status(), 409);
    }
    for (hold, payment) in [(&sold, "before"), (&live, "live"), (&unstored, "unstored")] {
        assert_eq!(api.pay(hold, payment).await, "confirmed");
    }
    assert_eq!(api.stock("seats").await["sold"], 3);

    until("the rebuild has ended", async || {
        assert_eq!(shop.found(&["달빛"]).await, ["musical"]);
        shop.count("rebuild WHERE phase NOT IN ('done', 'failed')")
            .await
            == 0
    })
    .await;
    assert_eq!(shop.value("SELECT phase FROM rebuild").await, "done");
    assert_eq!(shop.ask(&["reindex", "--wait"]).await["phase"], "done");
    assert_eq!(shop.ask(&["audit"]).await["count"], 0);

    let letters = shop.ask(&["letters"]).await;
    assert_eq!(letters["letters"].list().len(), 1);
    shop.sql("UPDATE outbox SET payload = '[]' WHERE type = 'Large'")
        .await;
    shop.ask(&["retry"]).await;
    let events = shop.topic(&topic).await.take(2).await;
    assert_eq!(
        [&events[0].headers["type"], &events[1].headers["type"]],
        ["Large", "Behind"]
    );
}
