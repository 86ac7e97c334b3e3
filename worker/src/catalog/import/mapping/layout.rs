//! A mapping applied to one header: the cells that each field is read from.

use chrono_tz::Tz;

use super::{
    Field, Mapping,
    file::{Part, Template},
    usual::{self, key},
};
use crate::catalog::{
    import::values::{folded, pattern},
    table::Table,
};

/// A part of a field's text.
#[derive(Clone)]
pub enum Piece {
    /// The row's cell at this index.
    Column(usize),
    /// The same for every row.
    Text(String),
}

impl Piece {
    /// The index of its column, unless it is fixed text.
    pub fn column(&self) -> Option<usize> {
        match self {
            Self::Column(index) => Some(*index),
            Self::Text(_) => None,
        }
    }
}

/// One way to get a field's text: these pieces, joined.
type Alternative = Vec<Piece>;

/// A header, understood.
pub struct Layout<'a> {
    pub header: Vec<String>,
    pub mapping: &'a Mapping,
    /// For each field, in the order of `Field::ALL`, its alternatives.
    sources: Vec<Vec<Alternative>>,
    /// The columns that a missing id is made from, if the mapping names any.
    pub identity: Vec<usize>,
    /// Where a time without an offset is meant.
    pub zone: Tz,
    /// Its rows change some columns of this table's stored rows, and can add none.
    pub amends: Option<Table>,
}

impl<'a> Layout<'a> {
    /// `keys` holds the [`key`] of each name in the header.
    pub(super) fn new(
        header: Vec<String>,
        keys: &[String],
        mapping: &'a Mapping,
        zone: Tz,
    ) -> Result<Self, String> {
        let finder = ColumnFinder {
            header: &header,
            keys,
            mapping,
        };
        let mut sources = Vec::with_capacity(Field::ALL.len());
        for field in Field::ALL {
            sources.push(finder.alternatives(*field)?);
        }
        let mut identity = Vec::new();
        for name in &mapping.identity {
            identity.push(finder.named(name)?);
        }
        let mut layout = Self {
            header,
            mapping,
            sources,
            identity,
            zone,
            amends: None,
        };
        // A plain `holder_limit` is the SKU's in a row that has one, and else the product's.
        if !layout.describes_skus() && !layout.has(Field::ProductHolderLimit) {
            let plain = layout.sources(Field::HolderLimit).to_vec();
            layout.sources[Field::ProductHolderLimit as usize] = plain;
        }
        Ok(layout)
    }

    /// If it lacks something that a new row needs, but has ids and something to change, its rows
    /// are taken for changes. Returns what it lacks.
    pub fn amend_if_partial(&mut self) -> Option<String> {
        let lack = self.lacks()?;
        let has_any_of = |is_of_kind: fn(&&Field) -> bool| {
            Field::ALL.iter().filter(is_of_kind).any(|it| self.has(*it))
        };
        let has_sku_fields = has_any_of(|it| **it > Field::SkuId);
        let has_product_fields = has_any_of(|it| (Field::Category..Field::SkuId).contains(it));
        let is_a_products_id = self.has_any(&[Field::ProductId, Field::Id]);
        let is_a_skus_id = self.has(Field::SkuId)
            || self.has(Field::ProductId) && self.has_any(&[Field::Id, Field::Date])
            || self.has(Field::Id) && !has_product_fields;

        // A table of whole products and partial SKUs is more likely a mistake than a change.
        let has_whole_products = self.has(Field::Name) && self.has(Field::Category);
        if has_sku_fields && is_a_skus_id && !has_whole_products {
            self.amends = Some(Table::Sku);
        } else if has_product_fields && is_a_products_id && !self.describes_skus() {
            self.amends = Some(Table::Product);
        }
        Some(lack)
    }

    /// Whether the stored value stands, though a whole row would have to give this field.
    pub fn keeps(&self, field: Field) -> bool {
        self.amends.is_some() && !self.gives(field)
    }

    /// Whether the field has a column, or follows from another that has.
    fn gives(&self, field: Field) -> bool {
        match field {
            Field::Region | Field::District => self.has_any(&[field, Field::Address]),
            Field::Capacity => self.has_any(&[field, Field::Seats]),
            _ => self.has(field),
        }
    }

    /// The ways to get a field's text. A row uses the first that is not empty in it.
    pub fn sources(&self, field: Field) -> &[Alternative] {
        &self.sources[field as usize]
    }

    /// Whether a column or a constant gives this field.
    pub fn has(&self, field: Field) -> bool {
        !self.sources(field).is_empty()
    }

    fn has_any(&self, fields: &[Field]) -> bool {
        fields.iter().any(|field| self.has(*field))
    }

    /// Whether a row can describe a SKU in columns of its own.
    pub fn describes_skus(&self) -> bool {
        let has_stock = self.has_any(&[Field::Price, Field::Capacity, Field::Seats]);
        self.amends == Some(Table::Sku) || self.has(Field::Date) && has_stock
    }

    /// Whether each row describes a product. A header that suits neither kind counts as one of
    /// products, so that its error names what a product needs.
    pub fn describes_products(&self) -> bool {
        (self.has(Field::Name) && self.has(Field::Category)) || !self.describes_skus()
    }

    /// The fields that nothing in this header gives.
    pub fn absent_fields(&self) -> Vec<Field> {
        let fields = Field::ALL.iter().copied();
        fields.filter(|field| !self.gives(*field)).collect()
    }

    /// The first thing that a table must have and this one does not.
    fn lacks(&self) -> Option<String> {
        // Any one of its fields meets a need.
        let mut needs: Vec<&[Field]> = Vec::new();
        if self.describes_products() {
            needs.push(&[Field::Name]);
            needs.push(&[Field::Category]);
            needs.push(&[Field::Region, Field::Address]);
        } else {
            needs.push(&[Field::ProductId]);
        }
        if self.describes_skus() {
            needs.push(&[Field::Price]);
            needs.push(&[Field::Capacity, Field::Seats]);
        }

        let unmet = needs.into_iter().find(|fields| !self.has_any(fields))?;
        let names: Vec<_> = unmet.iter().map(|field| field.as_str()).collect();
        Some(format!(
            "no column holds the {}; name one so, or use --mapping",
            names.join(" or ")
        ))
    }

    fn columns(&self, field: Field) -> impl Iterator<Item = usize> {
        let pieces = self.sources(field).iter().flatten();
        pieces.filter_map(Piece::column)
    }

    /// What the file calls this field.
    pub fn column_name(&self, field: Field) -> &str {
        match self.columns(field).next() {
            Some(index) => self.header[index].trim(),
            None => field.as_str(),
        }
    }

    /// Whether rows under this header are read for this field. It relies on the order of [`Field`].
    fn reads(&self, field: Field) -> bool {
        if field <= Field::ProductId {
            true
        } else if field < Field::SkuId {
            self.describes_products()
        } else {
            self.describes_skus()
        }
    }

    /// Those that hold the id of a product or a SKU, or a part of one.
    pub fn id_columns(&self) -> impl Iterator<Item = usize> {
        let fields = [Field::Id, Field::ProductId, Field::SkuId].into_iter();
        fields.flat_map(|field| self.columns(field))
    }

    /// Whether the column feeds a field that is read.
    pub fn uses(&self, column: usize) -> bool {
        let read = Field::ALL.iter().filter(|field| self.reads(**field));
        self.identity.contains(&column)
            || read
                .flat_map(|field| self.columns(*field))
                .any(|it| it == column)
    }

    /// The named columns that feed none.
    pub fn unused(&self) -> impl Iterator<Item = &str> {
        (0..self.header.len())
            .filter(|index| !self.uses(*index))
            .map(|index| self.header[index].trim())
            .filter(|name| !name.is_empty())
    }
}

/// Looks for columns in a header. An error says why the header cannot be used.
struct ColumnFinder<'a> {
    header: &'a [String],
    keys: &'a [String],
    mapping: &'a Mapping,
}

impl ColumnFinder<'_> {
    /// The mapping's columns come first, then its constants, and then the usual names.
    fn alternatives(&self, field: Field) -> Result<Vec<Alternative>, String> {
        if let Some(choices) = self.mapping.columns.get(&field) {
            let templates = choices.templates().iter();
            return templates.map(|template| self.pieces(template)).collect();
        }
        let piece = if let Some(constant) = self.mapping.constants.get(&field) {
            Piece::Text(constant_text(constant))
        } else if let Some(index) = self.by_usual_name(field)? {
            Piece::Column(index)
        } else {
            return Ok(Vec::new());
        };
        Ok(vec![vec![piece]])
    }

    fn pieces(&self, template: &Template) -> Result<Alternative, String> {
        let mut pieces = Vec::new();
        for part in template.parts() {
            match part {
                Part::Text("") | Part::Column("") => {}
                Part::Text(text) => pieces.push(Piece::Text(text.into())),
                Part::Column(name) => pieces.push(Piece::Column(self.named(name)?)),
            }
        }
        Ok(pieces)
    }

    /// A column that the mapping names. The very name wins over one that only has the same key.
    fn named(&self, name: &str) -> Result<usize, String> {
        if let Some(index) = self.header.iter().position(|own| own.trim() == name) {
            return Ok(index);
        }
        let wanted = key(name);
        self.keys
            .iter()
            .position(|own| *own == wanted)
            .ok_or_else(|| format!("mapping {} needs a column {name:?}", self.mapping.name))
    }

    fn by_usual_name(&self, field: Field) -> Result<Option<usize>, String> {
        let mut columns: Vec<usize> = (0..self.keys.len())
            .filter(|index| usual::field(&self.keys[*index]) == Some(field))
            .collect();
        // The field's own name wins over the other names for it.
        if columns.len() > 1 {
            let own_name = key(field.as_str());
            if self.keys.contains(&own_name) {
                columns.retain(|index| self.keys[*index] == own_name);
            }
        }

        if matches!(field, Field::Price | Field::DurationMin) {
            for index in &columns {
                check_unit(&self.header[*index])?;
            }
        }
        match columns[..] {
            [] => Ok(None),
            [only] => Ok(Some(only)),
            [first, second, ..] => Err(format!(
                "columns {:?} and {:?} could both be the {field}; rename one, or use --mapping",
                self.header[first], self.header[second]
            )),
        }
    }
}

/// A key ignores the unit in brackets, so `가격(만원)` would otherwise be read as won.
fn check_unit(column: &str) -> Result<(), String> {
    let other_unit = pattern!(r"[(\[].*(?:[천만백] ?원|시간|hour|usd|jpy|eur|cny|달러|엔|[$€¥])");
    if other_unit.is_match(&folded(column)) {
        return Err(format!(
            "column {column:?} is in another unit; convert it to won or minutes"
        ));
    }
    Ok(())
}

fn constant_text(constant: &toml::Value) -> String {
    match constant {
        toml::Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
