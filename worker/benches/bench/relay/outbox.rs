//! The table that either relay drains, and the topic where its events arrive.

use std::{ops::Range, time::Duration};

use rdkafka::{
    ClientConfig,
    consumer::{BaseConsumer, Consumer},
};
use rig::Shop;

use crate::measure::{per_second, watch};

/// How many aggregates the events are spread over.
pub const KEYS: usize = 10_000;
/// A backlog is written in transactions of this many events.
pub const TRANSACTION_EVENTS: usize = 1000;

const PARTITIONS: i32 = 3;
const KAFKA_TIMEOUT: Duration = Duration::from_secs(30);
const FIRST_EVENT_POLL: Duration = Duration::from_millis(10);
const LAST_EVENT_POLL: Duration = Duration::from_millis(50);

/// A table `events` with Debezium's columns, adapted by `outbox-sql`.
pub struct Outbox {
    /// It only asks for offsets. It comes first so that it is closed before its topic is deleted.
    consumer: BaseConsumer,
    pub shop: Shop,
}

impl Outbox {
    /// An empty table in a shop of its own, with no relay running.
    pub async fn new() -> Self {
        let mut shop = Shop::new().await;
        let table = format!("{}.events", shop.name);
        let setup = shop.admin(&["outbox-sql", "--table", &table]).await;
        shop.sql(&setup.exits(0).stdout).await;

        // Waypost is given the topics that the rig gives Debezium.
        let topic_prefix = format!("{}.peer.", shop.name);
        shop.set("outbox.sources.bench.table", &table);
        shop.set("outbox.sources.bench.topic_prefix", &topic_prefix);

        let consumer = ClientConfig::new()
            .set("bootstrap.servers", &shop.env["WAYPOST_KAFKA_BROKERS"])
            .create()
            .unwrap();
        let outbox = Self { consumer, shop };
        outbox.create_topic(&outbox.backlog_topic()).await;
        outbox
    }

    /// With a backlog of `count` events over `keys` aggregates, ready to be timed.
    pub async fn filled(count: usize, keys: usize) -> Self {
        let outbox = Self::new().await;
        outbox.write(count, keys).await;
        outbox.settle().await;
        outbox
    }

    /// Where either relay sends the events of this type.
    pub fn topic(&self, aggregate_type: &str) -> String {
        format!("{}.peer.{aggregate_type}", self.shop.name)
    }

    /// Where the events of `write` arrive.
    pub fn backlog_topic(&self) -> String {
        self.topic("order")
    }

    /// Made beforehand, so that both relays have the same number of partitions.
    pub async fn create_topic(&self, topic: &str) {
        self.shop.create_topic(topic, PARTITIONS, &[]).await;
    }

    /// A payload has 300 bytes. Half of them are random, so that it does not compress to nothing.
    pub async fn write(&self, count: usize, keys: usize) {
        let last_batch = count / TRANSACTION_EVENTS - 1;
        let write = format!(
            "DO $$ BEGIN
                 FOR batch IN 0..{last_batch} LOOP
                     INSERT INTO events (id, aggregatetype, aggregateid, type, payload)
                     SELECT gen_random_uuid(),
                            'order',
                            'order-' || (batch * {TRANSACTION_EVENTS} + n) % {keys},
                            'OrderPlaced',
                            jsonb_build_object(
                                'customer', gen_random_uuid(),
                                'cart', gen_random_uuid(),
                                'payment', gen_random_uuid(),
                                'trace', md5(random()::text),
                                'note', rpad('', 98, 'leave it at the door ')
                            )
                     FROM generate_series(1, {TRANSACTION_EVENTS}) AS n;
                     COMMIT;
                 END LOOP;
             END $$"
        );
        self.shop.sql(&write).await;
    }

    /// Does now what PostgreSQL would otherwise do in the middle of the timed drain.
    pub async fn settle(&self) {
        self.shop.sql("VACUUM ANALYZE events").await;
        self.shop.sql("CHECKPOINT").await;
    }

    /// Whether every row has been deleted from the table.
    pub async fn is_empty(&self) -> bool {
        let last = self.shop.value("SELECT max(seq) FROM events").await;
        last.is_null()
    }

    /// How many messages the backlog's topic has.
    pub fn delivered(&self) -> usize {
        let topic = self.backlog_topic();
        let length = |partition| {
            let watermarks = self
                .consumer
                .fetch_watermarks(&topic, partition, KAFKA_TIMEOUT);
            let (_, end) = watermarks.unwrap();
            end as usize
        };
        (0..PARTITIONS).map(length).sum()
    }

    /// Events a second while the topic grows through `lengths`, and until `has_finished`.
    ///
    /// The clock starts when the first events are seen, so that neither side's start-up counts.
    /// Those first events are left out of the count as well.
    pub async fn drain_rate(
        &self,
        lengths: Range<usize>,
        has_finished: impl AsyncFn() -> bool,
    ) -> f64 {
        let started = watch(FIRST_EVENT_POLL, async || self.delivered() > lengths.start).await;
        let timed_events = lengths.end.saturating_sub(self.delivered());
        let ended = watch(LAST_EVENT_POLL, async || {
            self.delivered() >= lengths.end && has_finished().await
        })
        .await;
        per_second(timed_events, ended - started)
    }
}
