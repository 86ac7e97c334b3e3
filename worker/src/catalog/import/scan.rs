//! The pass over the files: good rows become batches for the writer, and bad ones are noted.

use std::{collections::BTreeSet, mem};

use indicatif::ProgressBar;
use serde_json::Value;
use tokio::sync::mpsc::Sender;

use super::{
    Options,
    findings::{Findings, Part, Place},
    mapping::{Layout, Mappings},
    row::Row,
    source::{Event, Outcome, damage, read_file},
    values::Read,
};
use crate::catalog::writer::Batch;

// Each JSON record may have other keys, so what is said about a file's columns needs bounds.
const MOST_REMARKS: usize = 20;
const MOST_COLUMNS_NAMED: usize = 20;
const LONGEST_COLUMN_LIST: usize = 400;

/// Reads every file. It blocks while `batches` is full. An error is why a whole file cannot be
/// read.
pub fn scan(
    options: &Options,
    mappings: &Mappings,
    progress: &ProgressBar,
    batches: Sender<Batch>,
) -> Outcome<Findings> {
    let mut scanner = Scanner::new(mappings, options.delete_missing, batches);
    for path in &options.files {
        let file = path.display().to_string();
        read_file(path, options, mappings, progress, |event| {
            scanner.take(&file, event)
        })?;
        scanner.end_file(&file);
    }
    scanner.send_batch()?;
    Ok(scanner.findings)
}

struct Scanner<'a> {
    mappings: &'a Mappings,
    deletes_missing: bool,
    batches: Sender<Batch>,
    batch: Batch,
    findings: Findings,
    /// That of the current table, or of the latest record.
    layout: Option<Layout<'a>>,
    last_product_id: String,
    /// What there is to say about the current file, each thing once.
    remarks: BTreeSet<String>,
}

impl<'a> Scanner<'a> {
    fn new(mappings: &'a Mappings, deletes_missing: bool, batches: Sender<Batch>) -> Self {
        Self {
            mappings,
            deletes_missing,
            batches,
            batch: Batch::default(),
            findings: Findings::default(),
            layout: None,
            last_product_id: String::new(),
            remarks: BTreeSet::new(),
        }
    }

    fn take(&mut self, file: &str, event: Event) -> Outcome {
        match event {
            Event::Note(note) => {
                self.remarks.insert(note);
            }
            Event::Records { unit } => self.begin_records(file, unit),
            Event::Table { sheet, header } => self.begin_table(file, sheet, header)?,
            Event::Row {
                number,
                keys,
                cells,
                fault,
            } => {
                let place = self.findings.place(number);
                let outcome = match fault {
                    Some(fault) => Err(fault),
                    None => self.add_row(place, keys, &cells),
                };
                if let Err(why) = outcome {
                    self.findings.reject(place, &why)?;
                }
                if self.batch.is_full() {
                    self.send_batch()?;
                }
            }
        }
        Ok(())
    }

    /// A record is whole: a key that it lacks gets the default, and not the stored value.
    fn begin_records(&mut self, file: &str, unit: &str) {
        self.layout = None;
        self.findings.begin_part(Part {
            label: format!("{file} {unit}"),
            absent: Vec::new(),
            amends: None,
        });
    }

    fn begin_table(&mut self, file: &str, sheet: Option<String>, header: Vec<String>) -> Outcome {
        let sheet = match sheet {
            Some(name) => format!("sheet {name:?} "),
            None => String::new(),
        };
        let layout = self.mappings.layout(header);
        let mut layout = layout.map_err(|why| format!("{sheet}{why}"))?;
        match (layout.amend_if_partial(), layout.amends) {
            (Some(lack), None) => return Err(format!("{sheet}{lack}")),
            (Some(_), Some(_)) if self.deletes_missing => {
                let why = "it has only some columns, so it cannot be used with --delete-missing";
                return Err(format!("{sheet}{why}"));
            }
            _ => self.note(&layout),
        }
        self.findings.begin_part(Part {
            label: format!("{file} {sheet}row"),
            absent: layout.absent_fields(),
            amends: layout.amends,
        });
        self.layout = Some(layout);
        Ok(())
    }

    /// Adds all that the row describes to the batch, or nothing. An error is why the row is bad.
    fn add_row(&mut self, place: Place, keys: Option<Vec<String>>, cells: &[Value]) -> Read<()> {
        let is_of_a_table = keys.is_none();
        if let Some(keys) = keys {
            self.follow_keys(keys)?;
        }
        let layout = self.layout.as_ref().ok_or("it has no header")?;
        if is_of_a_table && let Some(why) = damage::find(layout, place.row, cells) {
            return Err(why);
        }
        // Doubts are counted on a copy, so that those of a bad row are forgotten.
        let mut doubts = self.findings.doubts;
        let records = Row { layout, cells }.read(self.mappings, &mut doubts)?;

        if let Some(product) = records.product {
            self.batch.add_product(place.into(), &product);
            // A sheet with one row for each SKU repeats the product, whose doubts count once.
            if self.last_product_id != product.id {
                self.last_product_id = product.id;
                self.findings.doubts = doubts;
            }
        }
        for sku in &records.skus {
            self.batch.add_sku(place.into(), sku);
        }
        Ok(())
    }

    /// A layout is costly to work out, so it is kept while records have the same keys.
    fn follow_keys(&mut self, keys: Vec<String>) -> Read<()> {
        if let Some(layout) = &self.layout
            && layout.header == keys
        {
            return Ok(());
        }
        let layout = self.mappings.layout(keys)?;
        self.note(&layout);
        // Another publisher's record cannot be whole, or it would wipe what the shop has added.
        if !layout.mapping.name.is_empty() {
            self.findings.set_absent(layout.absent_fields());
        }
        self.layout = Some(layout);
        Ok(())
    }

    fn note(&mut self, layout: &Layout) {
        if self.remarks.len() < MOST_REMARKS {
            self.remarks.extend(remark_on(layout));
        }
    }

    fn end_file(&mut self, file: &str) {
        for remark in mem::take(&mut self.remarks) {
            self.findings.notes.push(format!("{file}: {remark}."));
        }
    }

    fn send_batch(&mut self) -> Outcome {
        let batch = mem::take(&mut self.batch);
        self.batches
            .blocking_send(batch)
            .map_err(|_| "PostgreSQL stopped taking rows".into())
    }
}

/// Names the mapping that was used. Without one it names the unused columns, as one of them may be
/// a field under a name that is not known.
pub(super) fn remark_on(layout: &Layout) -> Option<String> {
    let mapping = &layout.mapping.name;
    if !mapping.is_empty() {
        return Some(format!("read with mapping {mapping}"));
    }
    let unused: Vec<_> = layout.unused().take(MOST_COLUMNS_NAMED).collect();
    if unused.is_empty() {
        return None;
    }
    let names = unused.join(", ");
    Some(format!("columns not used: {names:.LONGEST_COLUMN_LIST$}"))
}
