//! Adds and updates products and SKUs from files, in one transaction.

mod mapping;
mod opening;
mod rejects;
mod row;
mod scan;
mod source;
mod stage;
mod values;

use std::{fmt, path::PathBuf, sync::Arc};

use encoding_rs::Encoding;
use indicatif::ProgressBar;

use self::{
    mapping::Mappings,
    scan::Scanned,
    stage::{PRODUCT, SKU, Stage},
};
use crate::platform::{Code, Error, Result, postgres::Db};

#[derive(Clone, clap::Args)]
pub struct Options {
    /// CSV, TSV, xlsx, JSON or JSON Lines, holding products, SKUs or both
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Report what would change, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// A TOML file, or tourapi, busan-food, busan-food-older, national-performances or national-attractions
    #[arg(long, value_name = "NAME|FILE")]
    mapping: Option<String>,
    /// Such as cp949 or utf-16le [default: recognised from the file]
    #[arg(long, value_parser = encoding)]
    encoding: Option<&'static Encoding>,
    /// Import the good rows, and write the bad ones to this CSV file
    #[arg(long, value_name = "FILE")]
    pub rejects: Option<PathBuf>,
    /// Delete the products and SKUs that the files leave out, unless they have sales
    #[arg(long, conflicts_with = "rejects")]
    delete_missing: bool,
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    let label = if label.eq_ignore_ascii_case("cp949") {
        "windows-949"
    } else {
        label
    };
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("expected an encoding such as utf-8, cp949 or utf-16le")
}

pub struct Counts {
    added: i64,
    changed: i64,
    unchanged: i64,
    deleted: Option<i64>,
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} added, {} changed, {} unchanged",
            self.added, self.changed, self.unchanged
        )?;
        self.deleted
            .map_or(Ok(()), |deleted| write!(f, ", {deleted} deleted"))
    }
}

pub struct Imported {
    pub written: bool,
    pub products: Counts,
    pub skus: Counts,
    /// Each names its file, row, column and value.
    pub rejections: Vec<String>,
    pub notes: Vec<String>,
}

pub async fn import(db: &Db, options: &Options, progress: &ProgressBar) -> Result<Imported> {
    let mut bytes = 0;
    for path in &options.files {
        bytes += path
            .metadata()
            .map_err(|error| Error::fault(format!("cannot read {}: {error}", path.display())))?
            .len();
        if options
            .rejects
            .as_ref()
            .is_some_and(|rejects| rejects.canonicalize().ok() == path.canonicalize().ok())
        {
            return Err(Error::invalid(
                "--rejects",
                "it would overwrite a file that is being imported",
            ));
        }
    }
    let shared = Arc::new((
        options.clone(),
        Mappings::new(options.mapping.as_deref())?,
        progress.clone(),
    ));
    let mut stage = Stage::open(db).await?;
    progress.set_length(bytes);
    progress.set_message("reading");
    let ((sender, mut batches), own) = (tokio::sync::mpsc::channel(4), shared.clone());
    let scanning = tokio::task::spawn_blocking(move || scan::scan(&own.0, &own.1, &own.2, sender));
    while let Some(batch) = batches.recv().await {
        stage.add(batch).await?;
    }
    let mut scanned = scanning
        .await?
        .map_err(|why| Error::new(Code::BadFile, format!("{why}. Nothing was imported.")))?;

    progress.set_message("checking");
    stage.check(&mut scanned).await?;
    let products = stage.compare(&PRODUCT, options.delete_missing).await?;
    let skus = stage.compare(&SKU, options.delete_missing).await?;
    if let Some(path) = options
        .rejects
        .as_ref()
        .filter(|_| !scanned.rejections.is_empty())
    {
        tokio::task::block_in_place(|| rejects::write(path, options, &shared.1, &scanned))
            .map_err(Error::fault)?;
    }
    let written = !options.dry_run && (scanned.rejections.is_empty() || options.rejects.is_some());
    if written {
        progress.set_message("writing");
        progress.set_length((products.added + products.changed + skus.added + skus.changed) as u64);
        progress.set_position(0);
        stage.merge(&PRODUCT, &products, progress).await?;
        stage.merge(&SKU, &skus, progress).await?;
        stage.tx.commit().await?;
    }
    let rejections = scanned
        .rejections
        .iter()
        .map(|(place, why)| format!("{}, {why}", scanned.name(*place)))
        .collect();
    Ok(Imported {
        written,
        products,
        skus,
        rejections,
        notes: notes(scanned),
    })
}

fn notes(
    Scanned {
        doubts, mut notes, ..
    }: Scanned,
) -> Vec<String> {
    let (read, unread) = (doubts.hours_read, doubts.hours_unread);
    notes
        .extend((read + unread > 0).then(|| {
            format!("Opening hours in free text: {read} read, {unread} kept as unknown.")
        }));
    notes.extend((doubts.placeholder_positions > 0).then(|| {
        format!(
            "Placeholder positions kept as unknown: {}.",
            doubts.placeholder_positions
        )
    }));
    notes.extend((doubts.left_out > 0).then(|| {
        format!(
            "Unclear values left out, as the mapping allows: {}.",
            doubts.left_out
        )
    }));
    notes
}
