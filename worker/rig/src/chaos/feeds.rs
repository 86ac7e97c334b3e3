//! Two outboxes that are read from logs, one in each kind of database, and what writes to them.

use std::{
    cell::RefCell,
    time::{Duration, Instant},
};

use serde_json::Value;
use tokio::sync::Mutex;

use crate::{Engine, Servers, Session, Shop, Upstream};

pub const KEYS: u64 = 20;

pub struct Feed {
    pub upstream: Upstream,
    /// Dropped when a statement fails, since its server may have restarted.
    writer: Mutex<Option<Session>>,
    /// When each event was committed, but for those whose commit went unanswered.
    commits: RefCell<Vec<Instant>>,
}

impl Feed {
    pub async fn new(engine: Engine, servers: &Servers, shop: &mut Shop) -> Self {
        let source = engine.service();
        let upstream = Upstream::at(engine, servers.address(source), shop).await;
        upstream.create_outbox().await;
        upstream
            .sql(&format!(
                "CREATE TABLE counter (k int PRIMARY KEY, n int);
                 INSERT INTO counter SELECT n - 1, 0 FROM {}",
                engine.numbers(KEYS as usize)
            ))
            .await;
        upstream.add_to(shop, source, "log");
        shop.admin(&["set-position", "--source", source, "now"])
            .await
            .exits(0);
        Self {
            upstream,
            writer: Mutex::default(),
            commits: RefCell::default(),
        }
    }

    /// The source's name.
    pub fn name(&self) -> &'static str {
        self.upstream.engine.service()
    }

    pub fn url_variable(&self) -> &'static str {
        self.upstream.engine.pick(
            "WAYPOST_OUTBOX__SOURCES__MYSQL__DATABASE_URL",
            "WAYPOST_OUTBOX__SOURCES__POSTGRES__DATABASE_URL",
        )
    }

    /// Each key's committed events count up from 1. The writer deletes its own row.
    pub async fn count(&self, key: u64, is_rolled_back: bool) {
        let payload = if is_rolled_back { "-1" } else { "n" };
        let end = if is_rolled_back { "ROLLBACK" } else { "COMMIT" };
        let id = uuid::Uuid::new_v4();
        let sql = format!(
            "BEGIN;
             UPDATE counter SET n = n + 1 WHERE k = {key};
             INSERT INTO outbox SELECT '{id}', 'counter', '{key}', 'Counted', CAST(concat({payload}) AS json)
                 FROM counter WHERE k = {key};
             DELETE FROM outbox WHERE id = '{id}';
             {end}"
        );
        if self.write(&sql).await && !is_rolled_back {
            self.commits.borrow_mut().push(Instant::now());
        }
    }

    /// Writes an event of this key, and returns whether that worked.
    pub async fn probe(&self, key: &str) -> bool {
        let id = uuid::Uuid::new_v4();
        let sql = format!("INSERT INTO outbox VALUES ('{id}', 'probe', '{key}', 'Probed', '0')");
        let is_written = self.write(&sql).await;
        self.commits
            .borrow_mut()
            .extend(is_written.then(Instant::now));
        is_written
    }

    /// Returns whether the statements are known to have run.
    pub async fn write(&self, sql: &str) -> bool {
        let mut writer = self.writer.lock().await;
        let session = match writer.take() {
            Some(session) => Ok(session),
            None => self.upstream.try_session().await,
        };
        if let Ok(mut session) = session
            && session.try_sql(sql).await.is_ok()
        {
            *writer = Some(session);
        }
        writer.is_some()
    }

    /// Rows that are there only while an event has waited for this long.
    pub fn overdue(&self, wait: Duration) -> String {
        let due = self
            .commits
            .borrow()
            .partition_point(|at| at.elapsed() >= wait);
        format!(
            "feed WHERE source = '{}'
             AND seq - (SELECT count(*) FROM feed_event WHERE source = feed.source) < {due}",
            self.name()
        )
    }

    /// The last number of each key, as an object.
    pub async fn counters(&self) -> Value {
        let aggregate = self
            .upstream
            .engine
            .pick("JSON_OBJECTAGG", "json_object_agg");
        let sql = format!("SELECT concat({aggregate}(k, n)) FROM counter");
        self.upstream.text(&sql).await.parse().unwrap()
    }
}
