//! One row of a file, checked and turned into a product, SKUs, or both.
//!
//! A bad row is rejected for the first fault that is found, so the order in which fields are read
//! decides which column is blamed.

mod addition;
mod cell;
mod facts;
mod place;
mod product;
mod sku;

use std::borrow::Cow;

use serde_json::Value;

pub use self::addition::Addition;
use self::sku::PlainId;
use super::{
    mapping::{Field, Layout, Mappings, Piece},
    values::{self, Read},
};
use crate::catalog::record::{NewProduct, NewSku};

/// How many characters of a bad value its rejection quotes.
const LONGEST_QUOTE: usize = 80;
const MISSING: &str = "is missing, and is required";

/// What was kept as unknown rather than rejected.
#[derive(Debug, Default, Clone, Copy)]
pub struct Doubts {
    /// Opening hours in free text that were understood.
    pub hours_read: u64,
    /// Opening hours in free text that were not.
    pub hours_unread: u64,
    /// Positions such as 0, 0, which stand for none.
    pub placeholder_positions: u64,
    /// Unreadable values of fields that the mapping calls lenient.
    pub left_out: u64,
}

/// What one row describes.
pub struct Records {
    /// `None` in a table that has only SKUs.
    pub product: Option<NewProduct>,
    pub skus: Vec<NewSku>,
}

/// A row's cells, and the layout that says what they are.
pub struct Row<'a> {
    pub layout: &'a Layout<'a>,
    pub cells: &'a [Value],
}

impl Row<'_> {
    /// Checks every field. An error names the column and quotes its value.
    pub fn read(&self, mappings: &Mappings, doubts: &mut Doubts) -> Read<Records> {
        if !self.layout.describes_products() {
            let product_id = self.required_or_kept(Field::ProductId, cell::label, String::new())?;
            return Ok(Records {
                product: None,
                skus: vec![self.sku_of(product_id)?],
            });
        }

        let product = self.product(doubts)?;
        let mut skus = Vec::new();
        if self.layout.describes_skus() && sku::is_filled_in(self) {
            let plain_id = if self.layout.has(Field::ProductId) {
                PlainId::OfSku
            } else {
                PlainId::OfProduct
            };
            skus.push(sku::read(self, product.id.clone(), plain_id)?);
        }
        sku::add_nested(self, &product.id, mappings, &mut skus)?;
        Ok(Records {
            product: Some(product),
            skus,
        })
    }

    /// The product alone.
    pub fn product(&self, doubts: &mut Doubts) -> Read<NewProduct> {
        product::read(self, doubts)
    }

    /// The row as one of a table of SKUs.
    pub fn sku_of(&self, product_id: String) -> Read<NewSku> {
        sku::read(self, product_id, PlainId::OfSku)
    }

    fn required<T>(&self, field: Field, read: impl Fn(&str) -> Read<T>) -> Read<T> {
        self.optional(field, read)?
            .ok_or_else(|| self.blame(field, MISSING))
    }

    /// The writer puts the stored value in the place of `stand_in`.
    fn required_or_kept<T>(
        &self,
        field: Field,
        read: impl Fn(&str) -> Read<T>,
        stand_in: T,
    ) -> Read<T> {
        match self.layout.keeps(field) {
            true => Ok(stand_in),
            false => self.required(field, read),
        }
    }

    fn optional<T>(&self, field: Field, read: impl Fn(&str) -> Read<T>) -> Read<Option<T>> {
        let text = self.text(field)?;
        // An id or a name may really be "NA" or "없음".
        let is_literal = matches!(
            field,
            Field::Id | Field::ProductId | Field::SkuId | Field::Name
        );
        if text.is_empty() || (!is_literal && values::is_nothing(&text)) {
            return Ok(None);
        }
        match read(&text) {
            Ok(value) => Ok(Some(value)),
            Err(why) => Err(self.blame(field, &why)),
        }
    }

    /// As [`Self::optional`], but a bad value is left out and counted if the mapping allows it.
    fn lenient<T>(
        &self,
        field: Field,
        doubts: &mut Doubts,
        read: impl Fn(&str) -> Read<T>,
    ) -> Read<Option<T>> {
        match self.optional(field, read) {
            Err(_) if self.layout.mapping.lenient.contains(&field) => {
                doubts.left_out += 1;
                Ok(None)
            }
            outcome => outcome,
        }
    }

    /// The field's text, provided that it is fit to be stored.
    fn text(&self, field: Field) -> Read<Cow<'_, str>> {
        let text = self.raw(field);
        if text.contains('\0') {
            return Err(self.blame(field, cell::HOLDS_NUL));
        }
        if text.contains(char::REPLACEMENT_CHARACTER) {
            let why = "holds bytes that are not text in the file's encoding; \
                       retype it, or use --encoding";
            return Err(self.blame(field, why));
        }
        Ok(text)
    }

    /// The field's first alternative that is not empty, after the mapping's replacements.
    fn raw(&self, field: Field) -> Cow<'_, str> {
        let mut text = Cow::Borrowed("");
        for pieces in self.layout.sources(field) {
            text = self.joined(pieces);
            if !text.is_empty() {
                break;
            }
        }
        match self.layout.mapping.translate(field, &text) {
            Some(replacement) => replacement.into(),
            None => text,
        }
    }

    fn joined<'t>(&'t self, pieces: &'t [Piece]) -> Cow<'t, str> {
        // Nearly every field is one piece, which can be borrowed.
        if let [only] = pieces {
            return self.piece(only);
        }
        // The fixed text of `tourapi-{contentid}` is no value without its column.
        let mut columns = pieces.iter().filter_map(Piece::column);
        if columns.all(|index| self.cell(index).is_empty()) {
            return "".into();
        }
        let whole: String = pieces.iter().map(|piece| self.piece(piece)).collect();
        whole.trim().to_owned().into()
    }

    fn piece<'t>(&'t self, piece: &'t Piece) -> Cow<'t, str> {
        match piece {
            Piece::Column(index) => self.cell(*index),
            Piece::Text(text) => text.into(),
        }
    }

    /// A row may be shorter than its header. The cells that it lacks are empty.
    fn cell(&self, index: usize) -> Cow<'_, str> {
        self.cells.get(index).map(cell::text).unwrap_or_default()
    }

    /// A rejection, such as `column lat: "95" is not a latitude`.
    fn blame(&self, field: Field, why: &str) -> String {
        let column = self.layout.column_name(field);
        let value: String = self.raw(field).chars().take(LONGEST_QUOTE).collect();
        format!("column {column}: {value:?} {why}")
    }
}
