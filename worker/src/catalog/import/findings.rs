//! What an import learns about its files: their parts, their bad rows, and what to remark on.

use std::collections::BTreeMap;

use super::{mapping::Field, row::Doubts, source::Outcome};
use crate::catalog::table::Table;
use crate::catalog::writer::{Conflict, MOST_REFUSALS, Omission, Origin, Refusal};

/// How many characters are kept of the reason why a row cannot be read.
const LONGEST_REASON: usize = 300;

/// Where a row is. Places are ordered as their rows were read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// Counted from 0, through all the files.
    pub part: usize,
    /// As someone who opens the file would count.
    pub row: u32,
}

impl From<Place> for Origin {
    /// The part is in the upper half, so the rows of one part are a range of origins.
    fn from(place: Place) -> Self {
        Self((place.part as i64) << u32::BITS | i64::from(place.row))
    }
}

impl From<Origin> for Place {
    fn from(Origin(number): Origin) -> Self {
        Self {
            part: (number >> u32::BITS) as usize,
            row: number as u32,
        }
    }
}

/// A file, or one sheet of it.
pub struct Part {
    /// What stands before a row's number, as in `shop.xlsx sheet "재고" row`.
    pub label: String,
    /// The fields that a table has no column for. They keep their stored values.
    pub absent: Vec<Field>,
    /// Its rows only change stored rows of this table.
    pub amends: Option<Table>,
}

/// All that an import has to say, beside its counts.
#[derive(Default)]
pub struct Findings {
    parts: Vec<Part>,
    /// One reason for each bad row.
    reasons: BTreeMap<Place, String>,
    pub doubts: Doubts,
    pub notes: Vec<String>,
}

impl Findings {
    /// The rows from here on belong to this part.
    pub fn begin_part(&mut self, part: Part) {
        self.parts.push(part);
    }

    /// Says which fields the part that was begun last does not give.
    pub fn set_absent(&mut self, absent: Vec<Field>) {
        if let Some(part) = self.parts.last_mut() {
            part.absent = absent;
        }
    }

    /// The place of a row in the part that was begun last.
    pub fn place(&self, row: u32) -> Place {
        let part = self.parts.len() - 1;
        Place { part, row }
    }

    /// Notes a row that cannot be read. It fails once there are too many of those to go on.
    pub fn reject(&mut self, place: Place, why: &str) -> Outcome {
        let why = why.chars().take(LONGEST_REASON).collect();
        self.reasons.insert(place, why);
        if self.reasons.len() > MOST_REFUSALS
            && let Some((first, why)) = self.reasons.first_key_value()
        {
            return Err(self.too_many(*first, why));
        }
        Ok(())
    }

    /// Notes the rows that the writer refused. Of several reasons for one row, the last is kept.
    pub fn add_refusals(&mut self, refusals: &[Refusal]) {
        for refusal in refusals {
            let why = reason(&refusal.conflict);
            self.reasons.insert(refusal.origin.into(), why);
        }
    }

    /// Why the import ends, when the writer has given up.
    pub fn too_many_refused(&self, first: &Refusal) -> String {
        self.too_many(first.origin.into(), &reason(&first.conflict))
    }

    fn too_many(&self, first: Place, why: &str) -> String {
        let first = self.describe(first, why);
        format!("more than 100,000 rows are bad; the first is {first}")
    }

    /// Whether any row is bad.
    pub fn has_rejections(&self) -> bool {
        !self.reasons.is_empty()
    }

    /// Where this row is and what is wrong with it, if it is bad.
    pub fn rejection(&self, place: Place) -> Option<String> {
        let why = self.reasons.get(&place)?;
        Some(self.describe(place, why))
    }

    /// The same for every bad row, in the order of the files.
    pub fn rejections(&self) -> Vec<String> {
        self.reasons
            .iter()
            .map(|(place, why)| self.describe(*place, why))
            .collect()
    }

    fn describe(&self, place: Place, why: &str) -> String {
        format!("{} {}, {why}", self.parts[place.part].label, place.row)
    }

    /// The absent fields of each part, for the writer. A field has the name of its column.
    pub fn omissions(&self) -> Vec<Omission> {
        let mut omissions = Vec::new();
        for (index, part) in self.parts.iter().enumerate() {
            let origin = |row| Origin::from(Place { part: index, row });
            omissions.push(Omission {
                origins: origin(0)..=origin(u32::MAX),
                columns: part.absent.iter().map(|field| field.as_str()).collect(),
                amends: part.amends,
            });
        }
        omissions
    }

    /// The notes on each file, and then a sentence for each kind of doubt that there was.
    pub fn into_notes(self) -> Vec<String> {
        let Doubts {
            hours_read,
            hours_unread,
            placeholder_positions,
            left_out,
        } = self.doubts;
        let mut notes = self.notes;
        if hours_read + hours_unread > 0 {
            notes.push(format!(
                "Opening hours in free text: {hours_read} read, {hours_unread} kept as unknown."
            ));
        }
        if placeholder_positions > 0 {
            notes.push(format!(
                "Placeholder positions kept as unknown: {placeholder_positions}."
            ));
        }
        if left_out > 0 {
            notes.push(format!(
                "Unclear values left out, as the mapping allows: {left_out}."
            ));
        }
        notes
    }
}

/// A conflict in the words of a file, with the column that is to blame.
fn reason(conflict: &Conflict) -> String {
    match conflict {
        Conflict::NotStored { table, id, lacking } => format!(
            "column id: {table} \"{id}\" is not in the catalog, and cannot be added, as no column \
             holds the {}",
            lacking.join(" or ")
        ),
        Conflict::Repeated { table, id, first } => {
            let row = Place::from(*first).row;
            format!("column id: {table} \"{id}\" is also in row {row}, with other values")
        }
        Conflict::Claimed { table, id, source } => format!(
            "column id: {table} \"{id}\" belongs to catalog source {source}; \
             edit it there, or give this one another id"
        ),
        Conflict::OtherProduct { sku, owner } => {
            format!("column id: SKU \"{sku}\" belongs to product \"{owner}\"")
        }
        Conflict::BelowSold {
            sku,
            capacity,
            sold,
        } => {
            format!("column capacity: \"{capacity}\" is below the {sold} sold of SKU \"{sku}\"")
        }
        Conflict::SeatingSwitched { sku } => format!(
            "column seats: SKU \"{sku}\" has sales, so it cannot switch between seats and a count"
        ),
        Conflict::SoldSeatRemoved { sku, seat } => {
            format!("column seats: \"{seat}\" of SKU \"{sku}\" is sold, so it cannot be removed")
        }
        Conflict::CapacityNotSeats { sku, capacity } => format!(
            "column capacity: \"{capacity}\" is not the number of named seats \
             that SKU \"{sku}\" has"
        ),
        Conflict::OutsideValidity { sku, last } => {
            format!("column date: SKU \"{sku}\" is valid until {last}; give its valid_until too")
        }
        Conflict::ClosesBeforeOpening { sku } => {
            format!("column sale_until: the sale of SKU \"{sku}\" would close before it opens")
        }
        Conflict::SeatSoldTwice { skus, seat } => format!(
            "column seats: \"{seat}\" is sold under each of SKUs {}, so they cannot share a \
             showing and section; cancel one order, or give each SKU its own section",
            skus.join(", ")
        ),
        Conflict::SectionOversold {
            skus,
            capacity,
            sold,
        } => format!(
            "column capacity: SKUs {} would share a capacity of {capacity}, and have {sold} sold",
            skus.join(", ")
        ),
        Conflict::NoProduct { product } => {
            format!("column product_id: \"{product}\" is no product in the catalog or these files")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_comes_back_from_the_writer_as_it_was_and_in_the_same_order() {
        let last_of_one = Place {
            part: 2,
            row: u32::MAX,
        };
        let first_of_next = Place { part: 3, row: 1 };
        assert_eq!(Place::from(Origin::from(last_of_one)), last_of_one);
        assert!(Origin::from(last_of_one) < Origin::from(first_of_next));
    }
}
