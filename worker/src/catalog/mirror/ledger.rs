//! A source's row in `catalog_source`: its lease, its place in the log and its comparisons.

use serde::{Deserialize, Serialize};
use sqlx::{FromRow, types::Json};
use waypost_shared::{
    Instant,
    catalog::{Repairs, Report, Trouble},
};

use super::comparison::{Comparison, Request, Urgency};
use crate::{
    feeds::Position,
    platform::{
        Result,
        lease::{FenceRow, Fenced},
        postgres::{Db, Tx},
    },
};

const MOST_EXAMPLES: usize = 5;

/// What a query must select to read a [`Standing`].
pub const STANDING: &str =
    "settings, position, is_copied, comparisons, wanted, comparison, repairs, report, gauges";

#[derive(Clone)]
pub struct Ledger {
    db: Db,
    source: String,
}

#[derive(FromRow)]
pub struct Standing {
    pub settings: Option<String>,
    #[sqlx(json(nullable))]
    pub position: Option<Position>,
    pub is_copied: bool,
    /// How many have begun.
    pub comparisons: i64,
    #[sqlx(json(nullable))]
    pub wanted: Option<Request>,
    #[sqlx(json(nullable))]
    pub comparison: Option<Comparison>,
    #[sqlx(json(nullable))]
    pub repairs: Option<Repairs>,
    #[sqlx(json(nullable))]
    pub report: Option<Report>,
    #[sqlx(json(nullable))]
    pub gauges: Option<Gauges>,
}

/// What only the holder knows.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Gauges {
    pub at: Instant,
    pub follows_log: bool,
    /// An estimate of the changes that are still in the log, and the age of the oldest.
    pub unread: u64,
    pub unread_secs: f64,
    pub log_lag_bytes: Option<u64>,
    pub slot_retained_bytes: Option<u64>,
    pub per_sec: f64,
    pub troubles: Vec<Trouble>,
}

impl Ledger {
    pub fn new(db: &Db, source: &str) -> Self {
        Self {
            db: db.clone(),
            source: source.into(),
        }
    }

    pub fn fence_row(&self) -> FenceRow {
        FenceRow {
            db: self.db.clone(),
            table: "@catalog_source".into(),
            // A name in the settings has only letters, digits, _ and -.
            condition: format!("source = '{}'", self.source),
            work: format!("catalog source {}", self.source),
        }
    }

    /// Makes the row, unless it is there.
    pub async fn enrol(&self) -> Result<()> {
        let insert = "INSERT INTO @catalog_source (source) VALUES ($1) ON CONFLICT DO NOTHING";
        let insert = self.db.query(insert).bind(&self.source);
        insert.execute(&self.db.pool).await?;
        Ok(())
    }

    /// `None` before a worker has first run with the source.
    pub async fn find(&self) -> Result<Option<Standing>> {
        let select = format!("SELECT {STANDING} FROM @catalog_source WHERE source = $1");
        let select = self.db.rows(&select).bind(&self.source);
        Ok(select.fetch_optional(&self.db.pool).await?)
    }

    /// Keeps others from changing the row until `tx` ends.
    pub async fn lock(&self, tx: &mut Tx) -> Result<Standing> {
        let select =
            format!("SELECT {STANDING} FROM @catalog_source WHERE source = $1 FOR NO KEY UPDATE");
        let select = self.db.rows(&select).bind(&self.source);
        Ok(select.fetch_one(&mut **tx).await?)
    }

    /// `assignments` has the value as `$2`.
    async fn set(&self, tx: &mut Tx, assignments: &str, value: impl Serialize) -> Result<()> {
        self.db
            .query(&format!(
                "UPDATE @catalog_source SET {assignments} WHERE source = $1"
            ))
            .bind(&self.source)
            .bind(Json(value))
            .execute(&mut **tx)
            .await?;
        Ok(())
    }

    /// Asks for a comparison that begins after this, and returns the number that it will have.
    pub async fn request(&self, tx: &mut Tx, request: Request) -> Result<u64> {
        let standing = self.lock(tx).await?;
        let wanted = match standing.wanted {
            Some(earlier) => earlier.and(request),
            None => request,
        };
        self.set(tx, "wanted = $2", wanted).await?;
        Ok(standing.comparisons as u64 + 1)
    }

    /// Forgets what was worked out under other settings, and has the whole source compared.
    pub async fn start_over(
        &self,
        fenced: &mut Fenced,
        fingerprint: &str,
        cause: &str,
    ) -> Result<()> {
        let anew = "settings = $2 #>> '{}', position = NULL, comparison = NULL";
        self.set(fenced.tx(), anew, fingerprint).await?;
        let request = Request::new(cause, Urgency::Now);
        self.request(fenced.tx(), request).await?;
        Ok(())
    }

    /// The commit waits for the disk, since a slot that has been told of it cannot go back.
    pub async fn set_position(&self, fenced: &mut Fenced, position: &Position) -> Result<()> {
        fenced.tx().wait_for_disk().await?;
        self.set(fenced.tx(), "position = $2", position).await
    }

    pub async fn set_gauges(&self, fenced: &mut Fenced, gauges: &Gauges) -> Result<()> {
        self.set(fenced.tx(), "gauges = $2", gauges).await
    }

    /// It serves the request that was waiting.
    pub async fn begin(&self, fenced: &mut Fenced, comparison: &Comparison) -> Result<()> {
        let begun = "comparison = $2, comparisons = comparisons + 1, wanted = NULL, repairs = NULL";
        self.set(fenced.tx(), begun, comparison).await
    }

    pub async fn set_progress(&self, fenced: &mut Fenced, comparison: &Comparison) -> Result<()> {
        self.set(fenced.tx(), "comparison = $2", comparison).await
    }

    /// Says that a comparison has been through the whole source.
    pub async fn set_copied(&self, fenced: &mut Fenced, comparison: &Comparison) -> Result<()> {
        let copied = "comparison = $2, is_copied = true";
        self.set(fenced.tx(), copied, comparison).await
    }

    pub async fn add_repairs(&self, fenced: &mut Fenced, more: Repairs) -> Result<()> {
        let mut repairs = self.lock(fenced.tx()).await?.repairs.unwrap_or_default();
        repairs.added += more.added;
        repairs.changed += more.changed;
        repairs.removed += more.removed;
        repairs.examples.extend(more.examples);
        repairs.examples.truncate(MOST_EXAMPLES);
        self.set(fenced.tx(), "repairs = $2", repairs).await
    }

    pub async fn finish(&self, fenced: &mut Fenced, report: &Report) -> Result<()> {
        let finished = "report = $2, comparison = NULL, repairs = NULL";
        self.set(fenced.tx(), finished, report).await
    }
}
