//! The table that either relay drains, and the topic where its events arrive.

use std::{ops::Range, time::Duration};

use rdkafka::{
    ClientConfig,
    consumer::{BaseConsumer, Consumer},
};
use rig::{Engine, Shop, Upstream};

use crate::measure::{per_second, watch};

/// How many aggregates the events are spread over.
pub const KEYS: usize = 10_000;
/// A backlog is written in transactions of this many events.
pub const TRANSACTION_EVENTS: usize = 1000;

const PARTITIONS: i32 = 3;
/// The ids grow, since random ones would only make the backlog slow to write.
const MYSQL_TABLE: &str = "
    CREATE TABLE outbox (
        id char(36) PRIMARY KEY, aggregatetype varchar(255) NOT NULL,
        aggregateid varchar(255) NOT NULL, type varchar(255) NOT NULL, payload json
    )";
const POSTGRES_TABLE: &str = "
    CREATE TABLE outbox (
        id uuid PRIMARY KEY, aggregatetype varchar(255) NOT NULL,
        aggregateid varchar(255) NOT NULL, type varchar(255) NOT NULL, payload jsonb
    )";

const KAFKA_TIMEOUT: Duration = Duration::from_secs(30);
const FIRST_EVENT_POLL: Duration = Duration::from_millis(10);
const LAST_EVENT_POLL: Duration = Duration::from_millis(50);

/// How Waypost reads the outbox. Debezium always reads the log.
#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    Table,
    Binlog,
    Slot,
}

/// A table with Debezium's columns, in a database of its own.
pub struct Outbox {
    /// It only asks for offsets. It comes first so that it is closed before its topic is deleted.
    consumer: BaseConsumer,
    way: Way,
    pub upstream: Upstream,
    pub shop: Shop,
}

impl Outbox {
    /// An empty table in a shop of its own, with no relay running.
    pub async fn new(way: Way) -> Self {
        let mut shop = Shop::new().await;
        let engine = if way == Way::Binlog {
            Engine::MySql
        } else {
            Engine::Postgres
        };
        let upstream = Upstream::new(engine, &shop).await;

        // Waypost is given the topics that the rig gives Debezium.
        upstream.add_to(
            &mut shop,
            "peer",
            if way == Way::Table { "table" } else { "log" },
        );
        match way {
            Way::Table => {
                let setup = shop.admin(&["outbox-sql", "--source", "peer"]).await;
                upstream.sql(&setup.exits(0).stdout).await;
            }
            Way::Binlog => upstream.sql(MYSQL_TABLE).await,
            Way::Slot => upstream.sql(POSTGRES_TABLE).await,
        }

        let consumer = ClientConfig::new()
            .set("bootstrap.servers", &shop.env["WAYPOST_KAFKA_BROKERS"])
            .create()
            .unwrap();
        let outbox = Self {
            consumer,
            way,
            upstream,
            shop,
        };
        outbox.create_topic(&outbox.backlog_topic()).await;
        outbox
    }

    /// One that Waypost has been told to read from here on.
    pub async fn for_waypost(way: Way) -> Self {
        let outbox = Self::new(way).await;
        if way != Way::Table {
            outbox
                .shop
                .admin(&["set-position", "--source", "peer", "now"])
                .await
                .exits(0);
        }
        outbox
    }

    /// With a backlog of `count` events over `keys` aggregates, ready to be timed.
    pub async fn filled(way: Way, count: usize, keys: usize) -> Self {
        let outbox = Self::for_waypost(way).await;
        outbox.write(count, keys, TRANSACTION_EVENTS).await;
        outbox.settle().await;
        outbox
    }

    /// SQL for a new id.
    pub fn new_id(&self) -> &'static str {
        self.upstream
            .engine
            .pick("BIN_TO_UUID(UUID_TO_BIN(UUID(), 1))", "gen_random_uuid()")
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
    pub async fn write(&self, count: usize, keys: usize, in_a_transaction: usize) {
        let engine = self.upstream.engine;
        let id = self.new_id();
        let numbers = engine.numbers(in_a_transaction);
        let object = engine.pick("JSON_OBJECT", "jsonb_build_object");
        let uuid = engine.pick("BIN_TO_UUID(RANDOM_BYTES(16))", "gen_random_uuid()");
        let hex = engine.pick("lower(hex(RANDOM_BYTES(16)))", "md5(random()::text)");

        let mut session = self.upstream.session().await;
        for done in (0..count).step_by(in_a_transaction) {
            let insert = format!(
                "INSERT INTO outbox (id, aggregatetype, aggregateid, type, payload)
                 SELECT {id}, 'order', concat('order-', ({done} + n) % {keys}), 'OrderPlaced', {object}(
                     'customer', {uuid}, 'cart', {uuid}, 'payment', {uuid}, 'trace', {hex},
                     'note', rpad('', 98, 'leave it at the door ')
                 )
                 FROM {numbers}"
            );
            session.sql(&insert).await;
        }
    }

    /// Does now what the server would otherwise do in the middle of the timed drain.
    pub async fn settle(&self) {
        let for_mysql = [
            "FLUSH TABLES outbox FOR EXPORT; UNLOCK TABLES",
            "ANALYZE TABLE outbox",
        ];
        for sql in self
            .upstream
            .engine
            .pick(for_mysql, ["VACUUM ANALYZE outbox", "CHECKPOINT"])
        {
            self.upstream.sql(sql).await;
        }
    }

    /// Whether Waypost has recorded all of this many events as sent.
    pub async fn is_recorded(&self, count: usize) -> bool {
        if self.way == Way::Table {
            return self
                .upstream
                .text("SELECT concat(max(seq)) FROM outbox")
                .await
                .is_empty();
        }
        self.shop.count(&format!("feed WHERE seq = {count}")).await == 1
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
