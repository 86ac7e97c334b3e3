//! A catalog source in MySQL, and the edits that its admin service makes.

use std::{
    cell::RefCell,
    time::{Duration, Instant},
};

use super::feeds::Feed;
use crate::Shop;

pub const URL_VARIABLE: &str = "WAYPOST_CATALOG__SOURCES__EVENTS__DATABASE_URL";

/// The first is the clock, and the others are edited at random.
const EVENTS: u64 = 30;

/// It shares its database and its writer with the outbox in MySQL.
#[derive(Default)]
pub struct Catalog {
    /// When each tick of the clock was committed. Its title counts them.
    ticks: RefCell<Vec<Instant>>,
}

impl Catalog {
    pub async fn new(feed: &Feed, shop: &mut Shop) -> Self {
        feed.upstream.create_events(EVENTS as usize).await;
        feed.upstream
            .sql("UPDATE event SET title = '0' WHERE id = 1")
            .await;
        feed.upstream.mirror_in(shop);
        Self::default()
    }

    /// Makes the edit that the random number picks.
    pub async fn edit(&self, feed: &Feed, random: u64) {
        let event = 2 + random / 8 % (EVENTS - 1);
        let other = 2 + random / 256 % (EVENTS - 1);
        let schedule = event * 10 + 1;
        let edit = match random % 8 {
            0 => format!("UPDATE venue SET name = '극장 {random}' WHERE code = 'big'"),
            1 => format!("UPDATE schedule SET event_id = {other} WHERE id = {schedule}"),
            2 => format!(
                "UPDATE event SET status = IF(status = 'open', 'shut', 'open') WHERE id = {event}"
            ),
            3 => format!("DELETE FROM schedule WHERE id = {schedule}"),
            4 => format!("REPLACE INTO schedule VALUES ({schedule}, {event}, '2099-01-01', 1, 1)"),
            5 => format!("UPDATE schedule SET price = price + 1 WHERE event_id = {event}"),
            _ => format!("UPDATE event SET title = '공연 {random}' WHERE id = {event}"),
        };
        feed.write(&edit).await;
    }

    /// Adds an event of which the log knows nothing.
    pub async fn edit_unlogged(&self, feed: &Feed) {
        let insert = "SET sql_log_bin = 0;
                      INSERT IGNORE INTO event (id, venue, title) VALUES (999, 'small', 'unlogged')";
        feed.upstream.session().await.sql(insert).await;
    }

    /// Moves the clock on, and returns whether that is known to have worked.
    pub async fn tick(&self, feed: &Feed) -> bool {
        let is_written = feed
            .write("UPDATE event SET title = title + 1 WHERE id = 1")
            .await;
        self.ticks
            .borrow_mut()
            .extend(is_written.then(Instant::now));
        is_written
    }

    /// A row that is there only while a tick has waited for this long.
    pub fn overdue(&self, wait: Duration) -> String {
        let due = self
            .ticks
            .borrow()
            .partition_point(|at| at.elapsed() >= wait);
        format!("product WHERE CASE id WHEN '1' THEN name::int < {due} END")
    }
}
