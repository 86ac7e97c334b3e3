//! The relay when only a part of its work fails: one worker, one row, or its housekeeping.

use std::sync::Arc;

use rig::{Json, Shop, Trouble, needs, until_within};

use super::{emit, emit_numbered, values};
use crate::outages::TIME_TO_RECOVER;

/// A Kafka request begins with four bytes of length and two of its kind, which is 0 for a produce.
fn is_produce(request: &[u8]) -> bool {
    request.get(4..6) == Some(&[0, 0])
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn a_leader_whose_produces_go_unanswered_gives_way() {
    needs::kafka();
    let shop = Shop::new().await;
    let (proxy, brokers) = shop.proxy("WAYPOST_KAFKA_BROKERS");
    let env = [("WAYPOST_KAFKA_BROKERS", brokers.as_str())];
    let _leader = shop.worker_with("relay", &env).await;
    emit(&shop, "order", "k", "'1'").await;
    shop.until_count("outbox", 0).await;
    let healthy = shop.worker("relay").await;

    proxy.cause(Trouble::SilenceAt(Arc::new(is_produce)));
    emit_numbered(&shop, "order", "k", 2, 3).await;
    let is_sent = async || shop.count("outbox").await == 0;
    until_within(TIME_TO_RECOVER, "the events are sent", is_sent).await;

    let holder = shop.value("SELECT holder FROM outbox_relay").await;
    assert!(holder.text().contains(&format!(":{}:", healthy.pid())));
    let sent = shop.events("order").await.all().await;
    assert_eq!(values(&sent), ["k=1", "k=2", "k=3"]);
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn a_row_whose_time_is_no_date_is_parked_and_holds_back_only_its_key() {
    needs::kafka();
    let shop = Shop::new().await;
    shop.sql(
        "INSERT INTO outbox (aggregatetype, aggregateid, type, payload, written_at)
         SELECT 'order', at, 'Tested', '1', at::timestamptz
         FROM unnest('{infinity, -infinity, 290000-01-01, 4000-01-01 BC}'::text[]) AS at",
    )
    .await;
    emit(&shop, "order", "infinity", "'2'").await;
    emit(&shop, "order", "good", "'1'").await;
    let _worker = shop.worker("relay").await;

    let topic = shop.events("order").await;
    assert_eq!(values(&topic.take(1).await), ["good=1"]);
    shop.until_count("outbox_parked WHERE cause = 'bad_row'", 4)
        .await;
    shop.problem("4 dead letters").await;
    let letter = shop.ask(&["letters", "--key", "infinity"]).await["letters"][0].take();
    assert!(letter["detail"].text().contains("written_at"), "{letter}");
    shop.until_nothing_is_broken().await;

    shop.sql("UPDATE outbox SET written_at = now()").await;
    shop.ask(&["retry", letter["id"].text()]).await;
    assert_eq!(values(&topic.take(2).await), ["infinity=1", "infinity=2"]);
}

#[tokio::test]
async fn events_go_on_while_sent_ones_cannot_be_pruned() {
    let shop = Shop::new().await;
    shop.refuse("DELETE", "outbox_sent", "check_violation")
        .await;
    let _worker = shop.worker("relay").await;

    let problem = shop.problem("forget:outbox:main is failing").await;
    assert_eq!(problem["critical"], false);
    emit_numbered(&shop, "order", "k", 1, 3).await;
    shop.until_count("outbox", 0).await;
}
