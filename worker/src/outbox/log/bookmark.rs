//! How far a feed has got, as its row stores it.

use sqlx::FromRow;

use crate::{
    feeds::{Log, Position, Start},
    outbox::Source,
    platform::{
        Result,
        lease::{Fenced, Tenure},
        settings::ExistingRows,
    },
};

#[derive(Clone, PartialEq, FromRow)]
pub struct Bookmark {
    #[sqlx(json)]
    pub position: Position,
    /// Of the last event before the position. Since the two are stored together, an event that is
    /// sent again has the number that it had before.
    pub seq: i64,
    pub seq_at_headway: i64,
    pub owes_existing_rows: bool,
}

impl Bookmark {
    /// `None` before the first start.
    pub async fn load(source: &Source) -> Result<Option<Self>> {
        let stored = source.rows(
            "SELECT position, seq, seq_at_headway, owes_existing_rows
             FROM {relay} WHERE {ours} AND position IS NOT NULL",
        );
        Ok(stored.fetch_optional(&source.db.pool).await?)
    }

    /// The stored one, or at the first start one at the end of the log.
    pub async fn load_or_begin(source: &Source, log: &Log, tenure: &Tenure) -> Result<Self> {
        if let Some(stored) = Self::load(source).await? {
            return Ok(stored);
        }
        let first = Self {
            position: log.mark(Start::First).await?,
            seq: 0,
            seq_at_headway: 0,
            owes_existing_rows: source.existing_rows == ExistingRows::Send,
        };
        first.commit(source, tenure).await?;
        tracing::info!(
            source = source.name.as_str(),
            "reading the log from {}",
            first.position
        );
        Ok(first)
    }

    pub async fn commit(&self, source: &Source, tenure: &Tenure) -> Result<()> {
        let mut fenced = tenure.begin().await?;
        self.store(source, &mut fenced).await?;
        fenced.commit().await
    }

    /// The commit waits for the disk, since a slot that has been told of it cannot go back.
    pub async fn store(&self, source: &Source, fenced: &mut Fenced) -> Result<()> {
        fenced.tx().wait_for_disk().await?;
        source
            .query(
                "UPDATE {relay}
                 SET position = $1, seq = $2, seq_at_headway = $3, owes_existing_rows = $4
                 WHERE {ours}",
            )
            .bind(sqlx::types::Json(&self.position))
            .bind(self.seq)
            .bind(self.seq_at_headway)
            .bind(self.owes_existing_rows)
            .execute(fenced.connection())
            .await?;
        Ok(())
    }
}
