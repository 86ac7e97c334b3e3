//! The real binaries against real servers, each test in a namespace of its own.
//!
//! `scripts/test` starts the servers. [`rig::needs`] says how a test is skipped if one is missing.

/// Runs a test, which takes an [`rig::Engine`], against each.
macro_rules! on_both {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[tokio::test]
            #[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
            async fn in_mysql() {
                super::$test(rig::Engine::MySql).await;
            }

            #[tokio::test]
            #[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
            async fn in_postgres() {
                super::$test(rig::Engine::Postgres).await;
            }
        }
    )+};
}

mod callers;
mod catalog;
mod chaos;
mod connections;
mod console;
mod extractor;
mod holds;
mod hosted;
mod import;
mod indexing;
mod lease;
mod mirror;
mod monitoring;
mod outages;
mod outbox;
mod planning;
mod releases;
mod restore;
mod sales;
mod search;
mod service;
mod upgrades;
