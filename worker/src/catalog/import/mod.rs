//! Adds and updates products and SKUs from files, in one transaction.
//!
//! `source` turns a file into rows, `mapping` finds the fields in them, and `row` makes typed
//! products and SKUs of those. `scan` drives the three and feeds the catalog's writer. A bad row is
//! named by its file, row, column and value, whether it was found here or by the writer.

mod enrich;
mod fields;
mod findings;
mod mapping;
mod opening;
mod options;
mod rejects;
mod remarks;
mod row;
mod scan;
mod source;
mod values;

use std::sync::Arc;

use chrono_tz::Tz;
use indicatif::ProgressBar;
use tokio::{sync::mpsc, task};

pub use self::{enrich::enrich, options::Options};
pub(super) use self::{
    fields::Fields,
    mapping::Field,
    values::{Read, check_attribute},
};
use self::{findings::Findings, mapping::Mappings};
use super::writer::{Counts, Draft, Review, Writer};
use crate::platform::{Code, Error, Result, postgres::Db};

/// How far reading may run ahead of PostgreSQL, which bounds the memory that an import takes.
const BATCHES_AHEAD: usize = 4;

/// The report of an import.
pub struct Imported {
    /// If not, the counts say what the good rows would have done.
    pub written: bool,
    pub products: Counts,
    pub skus: Counts,
    /// Each names its file, row, column and value.
    pub rejections: Vec<String>,
    /// What was passed over or kept as unknown.
    pub notes: Vec<String>,
}

/// Imports the files. One bad row stops all of them, unless there is a file for rejected rows.
pub async fn import(
    db: &Db,
    options: &Options,
    zone: Tz,
    progress: &ProgressBar,
) -> Result<Imported> {
    let bytes = options.measure_files()?;
    let mappings = Arc::new(Mappings::new(options.mapping.as_deref(), zone)?);
    let mut writer = Writer::open(db).await?;

    progress.set_length(bytes);
    progress.set_message("reading");
    let mut findings = read_into(&mut writer, options, &mappings, progress).await?;

    progress.set_message("checking");
    let draft = review(writer, options, &mut findings).await?;

    // The rejected rows are saved before the commit, so a failure to save them imports nothing.
    if let Some(path) = &options.rejects
        && findings.has_rejections()
    {
        task::block_in_place(|| rejects::write(path, options, &mappings, &findings))
            .map_err(Error::fault)?;
    }

    findings.notes.extend(remarks::sentences(draft.remarks()));
    let is_acceptable = !findings.has_rejections() || options.rejects.is_some();
    let imported = Imported {
        written: is_acceptable && !options.dry_run,
        products: draft.products(),
        skus: draft.skus(),
        rejections: findings.rejections(),
        notes: findings.into_notes(),
    };
    if imported.written {
        progress.set_message("writing");
        progress.set_length(draft.rows_to_write());
        progress.set_position(0);
        draft.commit(|rows| progress.inc(rows)).await?;
    }
    Ok(imported)
}

/// Reads the files on a thread of their own, while this task hands the batches to the writer.
async fn read_into(
    writer: &mut Writer,
    options: &Options,
    mappings: &Arc<Mappings>,
    progress: &ProgressBar,
) -> Result<Findings> {
    let (sender, mut batches) = mpsc::channel(BATCHES_AHEAD);
    let scanning = task::spawn_blocking({
        let options = options.clone();
        let mappings = Arc::clone(mappings);
        let progress = progress.clone();
        move || scan::scan(&options, &mappings, &progress, sender)
    });
    // If the writer fails, the receiver is dropped, and that stops the scan at its next batch.
    while let Some(batch) = batches.recv().await {
        writer.add(&batch).await?;
    }
    scanning
        .await?
        .map_err(|why| Error::new(Code::BadFile, format!("{why}. Nothing was imported.")))
}

/// Has the writer check the records, and adds the rows that it refuses to the findings.
async fn review(writer: Writer, options: &Options, findings: &mut Findings) -> Result<Draft> {
    let omissions = findings.omissions();
    match writer.review(&omissions, options.missing()).await? {
        Review::Ready(draft) => {
            findings.add_refusals(draft.refusals());
            Ok(*draft)
        }
        Review::TooManyRefused { first } => {
            Err(Error::new(Code::BadFile, findings.too_many_refused(&first)))
        }
    }
}
