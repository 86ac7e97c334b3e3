//! Partial indexing: an event says only which product changed, and its current row is written.

use std::time::Duration;

use super::{Inbox, Indexing};
use crate::{
    outbox,
    platform::{Result, kafka::Kafka, task::Step},
};

const BATCH: usize = 500;
/// Each batch ends in a refresh, so a short wait for company saves the engine many tiny segments.
const LINGER: Duration = Duration::from_millis(250);

impl Indexing {
    pub fn changes_inbox(&self, kafka: &Kafka) -> Inbox {
        Inbox::new(
            kafka,
            "indexer",
            outbox::Aggregate::Product.topic(&self.platform.settings.namespace),
        )
    }

    pub async fn index_changes(&self, inbox: &mut Inbox) -> Result<Step> {
        self.first_index().await?;
        let ids = inbox.batch(BATCH, LINGER).await?;
        if !ids.is_empty() {
            self.sync(&ids, false).await?;
        }
        inbox.done();
        Ok(if ids.is_empty() {
            Step::idle_ms(0)
        } else {
            Step::Busy
        })
    }
}
