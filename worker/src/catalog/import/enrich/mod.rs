//! Adds facts to existing products from files that share no id with them.
//!
//! Promise: a row changes a product only if it is clearly of that place. The others are listed.

mod matching;
mod reading;

use std::collections::{BTreeMap, BTreeSet};

use chrono_tz::Tz;
use indicatif::ProgressBar;
use serde_json::{Value, json};
use tokio::task;

use self::{
    matching::{Known, Match, Matcher, names_in},
    reading::Line,
};
use super::{Options, mapping::Mappings, row::Addition};
use crate::{
    catalog::writer,
    platform::{
        Code, Error, Result,
        postgres::{Db, Tx},
    },
};

/// The report of an enrichment.
#[derive(Default)]
pub struct Enriched {
    pub written: bool,
    pub rows: usize,
    /// The rows that were matched to at least one product.
    pub matched: usize,
    /// How many products that changed.
    pub changed: u64,
    /// Each names a row, and the products that it could mean.
    pub ambiguous: Vec<String>,
    /// The names that no product has nearby.
    pub unmatched: BTreeSet<String>,
    pub rejections: Vec<String>,
    pub notes: Vec<String>,
}

/// Enriches the catalog from the files. One bad row stops all of them.
pub async fn enrich(
    db: &Db,
    options: &Options,
    zone: Tz,
    progress: &ProgressBar,
) -> Result<Enriched> {
    progress.set_length(options.measure_files()?);
    progress.set_message("reading");
    let mappings = Mappings::new(options.mapping.as_deref(), zone)?;
    let (lines, findings) = task::block_in_place(|| reading::read(options, &mappings, progress))
        .map_err(|why| Error::new(Code::BadFile, format!("{why}. Nothing was enriched.")))?;
    let mut report = Enriched {
        rows: lines.len(),
        rejections: findings.rejections(),
        notes: findings.into_notes(),
        ..Enriched::default()
    };

    let mut tx = writer::begin_alone(db).await?;
    let matcher = Matcher::new(known_products(db, &mut tx).await?);
    let mut changes = BTreeMap::<&str, Change>::new();
    for line in &lines {
        let products = report.match_line(line, &matcher);
        // Hours that were given for several places at once may be true of only one.
        let is_alone = names_in(&line.addition.name).len() == 1;
        for product in products {
            let change = changes.entry(&product.id).or_default();
            change.add(&line.addition, is_alone);
        }
    }

    let changes = Vec::from_iter(changes.iter().map(|(id, change)| change.as_json(id)));
    let update = db.query(include_str!("update.sql")).bind(json!(changes));
    report.changed = update.execute(&mut *tx).await?.rows_affected();
    // A dry run gets its count from the same update, which dropping `tx` rolls back.
    report.written = report.rejections.is_empty() && !options.dry_run;
    if report.written {
        tx.commit().await?;
    }
    Ok(report)
}

async fn known_products(db: &Db, tx: &mut Tx) -> Result<Vec<Known>> {
    let products = db.rows(
        "SELECT id, normalize(name) AS name, category, lat, lng, source
         FROM @product
         WHERE lat IS NOT NULL AND NOT withdrawn
         ORDER BY id",
    );
    Ok(products.fetch_all(&mut **tx).await?)
}

impl Enriched {
    /// The products that a row is clearly of and that may be changed. The rest is noted.
    fn match_line<'m>(&mut self, line: &Line, matcher: &'m Matcher) -> Vec<&'m Known> {
        let place = &line.place;
        let mut products = Vec::new();
        for (name, found) in matcher.find(&line.addition) {
            match found {
                Match::Place(ids) => products.extend(ids),
                Match::None => self.unmatched.extend([name.into()]),
                Match::Ambiguous(rivals) => {
                    let rivals = rivals.join(" or ");
                    self.ambiguous
                        .push(format!("{place}: {name:?} could be {rivals}"));
                }
            }
        }

        // The source's next change would undo the addition.
        products.retain(|product| {
            if let Some(source) = &product.source {
                let id = &product.id;
                self.notes.push(format!(
                    "{place}: product {id:?} belongs to catalog source {source}; edit it there."
                ));
            }
            product.source.is_none()
        });
        self.matched += usize::from(!products.is_empty());
        products
    }
}

/// What all the rows of one product come to.
#[derive(Default)]
struct Change<'a> {
    /// In the order of the files. Where two give one field, the later wins.
    additions: Vec<&'a Addition>,
    hours: Option<Value>,
}

impl<'a> Change<'a> {
    fn add(&mut self, addition: &'a Addition, with_hours: bool) {
        self.additions.push(addition);
        if with_hours && let Some(hours) = &addition.hours {
            self.hours = Some(json!(hours));
        }
    }

    fn latest<T>(&self, field: impl Fn(&'a Addition) -> Option<T>) -> Option<T> {
        self.additions.iter().rev().find_map(|row| field(row))
    }

    /// A record of `update.sql`.
    fn as_json(&self, id: &str) -> Value {
        let rows = || self.additions.iter();
        let popularities = rows().filter_map(|row| row.facts.popularity);
        let descriptions = rows().map(|row| &row.description);
        json!({
            "id": id,
            "descriptions": BTreeSet::from_iter(descriptions),
            "tags": BTreeSet::from_iter(rows().flat_map(|row| &row.tags)),
            "duration_min": self.latest(|row| row.duration_min),
            "min_age": self.latest(|row| row.min_age),
            "hours": self.hours,
            // A place with two pages is as well known as the better known of them.
            "popularity": popularities.max_by(f64::total_cmp),
            "plannable": self.latest(|row| row.facts.plannable),
            "place_kind": self.latest(|row| row.facts.place_kind.as_ref()),
            "indoors": self.latest(|row| row.facts.indoors),
            "effort": self.latest(|row| row.facts.effort.as_ref()),
            "seasons": self.latest(|row| row.facts.seasons.as_ref()),
            "times_of_day": self.latest(|row| row.facts.times_of_day.as_ref()),
            "suits": self.latest(|row| row.facts.suits.as_ref()),
        })
    }
}
