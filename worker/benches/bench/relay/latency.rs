//! The time from a commit to a consumer, through whichever relay is running on the outbox.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep_until};

use super::outbox::{KEYS, Outbox};
use crate::measure::percentile_ms;

const EVENTS: usize = 15_000;
const BETWEEN_EVENTS: Duration = Duration::from_millis(1);
/// These are not counted, since the producer is still connecting in the first second.
const WARM_UP_EVENTS: usize = 1000;
/// Enough that one slow commit does not hold up the pace.
const WRITERS: usize = 5;
/// Not the backlog's, so that the consumer does not have to read through a backlog first.
const AGGREGATE_TYPE: &str = "quote";

/// The 99th percentile, at 1,000 events a second.
pub async fn p99_ms(outbox: &Outbox) -> f64 {
    let name = outbox.topic(AGGREGATE_TYPE);
    outbox.create_topic(&name).await;
    let topic = outbox.shop.topic(&name).await;

    let started = Instant::now();
    let writers = join_all((0..WRITERS).map(|writer| write(outbox, writer, started)));
    let reader = async {
        let mut latencies = Vec::new();
        while latencies.len() < EVENTS {
            let payload = topic.next().await.value.unwrap();
            let written = Duration::from_secs_f64(payload[0].as_f64().unwrap());
            latencies.push(started.elapsed() - written);
        }
        latencies
    };
    let (_, latencies) = tokio::join!(writers, reader);
    percentile_ms(&latencies[WARM_UP_EVENTS..], 0.99)
}

/// One transaction an event. Its payload begins with the time just before it is sent to
/// the server, and is padded to about 300 bytes.
async fn write(outbox: &Outbox, writer: usize, started: Instant) {
    let mut session = outbox.upstream.session().await;
    let id = outbox.new_id();
    let padding = "x".repeat(285);
    for number in (writer..EVENTS).step_by(WRITERS) {
        sleep_until(started + BETWEEN_EVENTS * number as u32).await;
        let key = number % KEYS;
        let now = started.elapsed().as_secs_f64();
        let insert = format!(
            r#"INSERT INTO outbox (id, aggregatetype, aggregateid, type, payload)
               VALUES ({id}, '{AGGREGATE_TYPE}', 'order-{key}', 'OrderPlaced', '[{now}, "{padding}"]')"#
        );
        session.sql(&insert).await;
    }
}
