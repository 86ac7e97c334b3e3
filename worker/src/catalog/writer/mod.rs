//! Adds and updates products and SKUs, however many, in one transaction.
//!
//! Promise: nothing that is sold is taken away, and a row that would not change is not written, so
//! it announces nothing. A [`Writer`] takes records in batches, and its review gives a [`Draft`]
//! that says what would change. Only [`Draft::commit`] touches the catalog. The writer knows no
//! files: to it, where a record came from is an [`Origin`].

mod batch;
mod check;
mod merge;
mod omission;
mod remarks;
mod stage;

pub use self::{
    batch::{Batch, add_row},
    check::{Conflict, MOST_REFUSALS, Refusal},
    merge::{Counts, Missing},
    omission::Omission,
    remarks::{Caution, Remarks, Sharing},
    stage::column_list,
};
use self::{check::Checked, stage::Stage};
use super::table::Table;
use crate::platform::{
    Result,
    postgres::{Db, Limits, Tx},
};

/// The caller's number for where a record came from. Records with the same origin, such as a
/// product and the SKUs on its line, are refused together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize, sqlx::Type)]
#[sqlx(transparent)]
pub struct Origin(pub i64);

/// Begins a transaction once no other bulk change is under way, so that neither adds rows that the
/// other has not seen.
pub async fn begin_alone(db: &Db) -> Result<Tx> {
    let mut tx = db.begin_under(Limits::BULK).await?;
    db.serialize(&mut tx, "import").await?;
    Ok(tx)
}

/// Collects records in PostgreSQL, beside the catalog.
pub struct Writer {
    stage: Stage,
}

/// What a review found.
pub enum Review {
    Ready(Box<Draft>),
    /// One check refused more than [`MOST_REFUSALS`] records, and the review was given up.
    TooManyRefused {
        first: Refusal,
    },
}

impl Writer {
    /// Waits for any other writer to finish.
    pub async fn open(db: &Db) -> Result<Self> {
        let tx = begin_alone(db).await?;
        let stage = Stage::create(db.clone(), tx).await?;
        Ok(Self { stage })
    }

    /// Takes more records. A SKU may come before its product.
    pub async fn add(&mut self, batch: &Batch) -> Result<()> {
        for table in Table::ALL {
            self.stage.copy_in(table, batch.rows(table)).await?;
        }
        Ok(())
    }

    /// Sets aside the records that cannot be written, and counts what the others would change.
    pub async fn review(self, omissions: &[Omission], missing: Missing) -> Result<Review> {
        let mut stage = self.stage;
        let refusals = match check::run(&mut stage, omissions).await? {
            Checked::Done(refusals) => refusals,
            Checked::GivenUp { first } => return Ok(Review::TooManyRefused { first }),
        };
        let products = merge::compare(&mut stage, Table::Product, missing).await?;
        let skus = merge::compare(&mut stage, Table::Sku, missing).await?;
        let remarks = remarks::find(&mut stage).await?;
        Ok(Review::Ready(Box::new(Draft {
            stage,
            refusals,
            remarks,
            products,
            skus,
        })))
    }
}

/// A change that has been checked and counted. Dropping it leaves the catalog as it was.
pub struct Draft {
    stage: Stage,
    refusals: Vec<Refusal>,
    remarks: Remarks,
    products: Counts,
    skus: Counts,
}

impl Draft {
    /// The records that are no part of the change. An origin may be refused for several reasons.
    pub fn refusals(&self) -> &[Refusal] {
        &self.refusals
    }

    pub fn remarks(&self) -> &Remarks {
        &self.remarks
    }

    /// What would happen to products.
    pub fn products(&self) -> Counts {
        self.products
    }

    /// What would happen to SKUs.
    pub fn skus(&self) -> Counts {
        self.skus
    }

    /// How many rows would be added or changed.
    pub fn rows_to_write(&self) -> u64 {
        self.products.rows_to_write() + self.skus.rows_to_write()
    }

    /// Makes the change. After each step, `on_written` is told how many more rows were written.
    pub async fn commit(mut self, mut on_written: impl FnMut(u64)) -> Result<()> {
        // Products go first, since a new SKU may refer to a new product.
        let stage = &mut self.stage;
        merge::apply(stage, Table::Product, self.products, &mut on_written).await?;
        merge::apply(stage, Table::Sku, self.skus, &mut on_written).await?;
        self.stage.commit().await
    }
}
