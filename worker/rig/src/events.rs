//! A ticket shop's own catalog of venues, events and schedules, for a worker to mirror.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{DATE, Json, Shop, Upstream};

/// The settings of a source that reads these tables.
const SETTINGS: [(&str, &str); 5] = [
    (
        "products",
        "SELECT e.id, 'performance' AS category, e.title AS name, v.city AS region, e.hidden,
                v.name AS venue
         FROM event e JOIN venue v ON v.code = e.venue
         WHERE e.status = 'open'",
    ),
    (
        "skus",
        "SELECT id, event_id AS product_id, starts_at AS date, price, seats AS capacity
         FROM schedule",
    ),
    ("watch.event", "id"),
    ("watch.schedule", "event_id"),
    ("watch.venue", "SELECT id FROM event WHERE venue = :code"),
];

/// Events are written this many to a transaction.
const BATCH: usize = 100_000;

impl Upstream {
    /// Makes the tables, with the venues `big` and `small`, and events from 1 to `count` in `big`.
    /// Event 7 has the schedules 71, 72 and 73, each of ten seats at 1,000 won.
    pub async fn create_events(&self, count: usize) {
        let engine = self.engine;
        let local_time = engine.pick("datetime", "timestamp");
        self.sql(&format!(
            "CREATE TABLE venue (
                 code varchar(40) PRIMARY KEY, name varchar(100), city varchar(40), phone varchar(20)
             );
             CREATE TABLE event (
                 id bigint PRIMARY KEY, venue varchar(40), title varchar(200),
                 status varchar(10) DEFAULT 'open', hidden int DEFAULT 0, views int DEFAULT 0,
                 FOREIGN KEY (venue) REFERENCES venue (code) ON DELETE CASCADE
             );
             CREATE TABLE schedule (
                 id bigint PRIMARY KEY, event_id bigint, starts_at {local_time},
                 price decimal(12, 3), seats int,
                 FOREIGN KEY (event_id) REFERENCES event (id) ON DELETE CASCADE
             );
             CREATE INDEX of_venue ON event (venue);
             CREATE INDEX of_event ON schedule (event_id);
             INSERT INTO venue VALUES
                 ('big', '드림씨어터', '부산광역시', ''), ('small', '소극장', 'Seoul', '')"
        ))
        .await;
        let full = "ALTER TABLE schedule REPLICA IDENTITY FULL";
        self.sql(engine.pick("DO 0", full)).await;

        for done in (0..count).step_by(BATCH) {
            let numbers = engine.numbers(BATCH.min(count - done));
            self.sql(&format!(
                "INSERT INTO event (id, venue, title)
                 SELECT {done} + n, 'big', concat('공연 ', {done} + n) FROM {numbers};
                 INSERT INTO schedule
                 SELECT id * 10 + k, id, '{DATE} 19:30:00', 1000, 10
                 FROM event, (SELECT 1 AS k UNION SELECT 2 UNION SELECT 3) AS three
                 WHERE id > {done} ORDER BY 1"
            ))
            .await;
        }
    }

    /// Makes those tables the catalog source `events`.
    pub fn mirror_in(&self, shop: &mut Shop) {
        shop.set("catalog.sources.events.database_url", &self.url());
        for (name, value) in SETTINGS {
            shop.set(&format!("catalog.sources.events.{name}"), value);
        }
    }

    /// How the source `events` differs in the shop's catalog from what its tables say.
    pub async fn differences_in(&self, shop: &Shop) -> Vec<String> {
        let object = self.engine.pick("JSON_OBJECTAGG", "json_object_agg");
        let given = format!(
            "SELECT coalesce(concat({object}(id, says)), '') FROM (
                 SELECT concat('product ', e.id) AS id, concat(title, ' at ', v.name) AS says
                 FROM event e JOIN venue v ON v.code = e.venue WHERE status = 'open'
                 UNION ALL
                 SELECT concat('SKU ', s.id), concat(event_id, ': ', seats, ' at ', round(price))
                 FROM schedule s JOIN event e ON e.id = event_id WHERE status = 'open'
             ) AS everything"
        );
        let given: Value = self.text(&given).await.parse().unwrap_or_default();
        let stored = "
            SELECT jsonb_object_agg(id, says) FROM (
                SELECT 'product ' || id AS id, concat(name, ' at ', attributes ->> 'venue') AS says
                FROM product WHERE source = 'events' AND NOT withdrawn
                UNION ALL
                SELECT 'SKU ' || id, concat(product_id, ': ', capacity - overbooked, ' at ', price)
                FROM sku WHERE source = 'events' AND NOT withdrawn
            ) AS everything";
        let stored = shop.value(stored).await;

        let sides = [&given, &stored].into_iter().filter(|side| !side.is_null());
        let ids = BTreeSet::from_iter(sides.flat_map(|side| side.members().keys()));
        let differing = ids.into_iter().filter(|id| given[id] != stored[id]);
        differing
            .map(|id| {
                format!(
                    "{id} is {} at its source, and {} in the catalog",
                    given[id], stored[id]
                )
            })
            .collect()
    }
}
