//! Records in the CSV format of `COPY`.

use std::fmt::{self, Write};

use serde_json::json;

use super::Origin;
use crate::catalog::{
    record::{NewProduct, NewSku},
    table::{self, Binding, Cell, Table},
};

/// A batch of this many bytes makes a round trip worth its cost.
const FULL_BYTES: usize = 1 << 20;

/// Records for [`Writer::add`](super::Writer::add). They are encoded as they are added, so one
/// thread can fill a batch while PostgreSQL takes the one before.
#[derive(Default)]
pub struct Batch {
    products: String,
    skus: String,
}

impl Batch {
    /// Adds a product, to be stored as new or in place of the one with its id.
    pub fn add_product(&mut self, origin: Origin, product: &NewProduct) {
        let out = &mut self.products;
        add_row(
            out,
            Cell::Integer(origin.0),
            &product.id,
            product,
            table::PRODUCT,
        );
    }

    /// Adds a SKU, to be stored as new or in place of the one with its id.
    pub fn add_sku(&mut self, origin: Origin, sku: &NewSku) {
        let out = &mut self.skus;
        add_row(out, Cell::Integer(origin.0), &sku.id, sku, table::SKU);
    }

    /// Whether it is time to hand it to the writer and start another.
    pub fn is_full(&self) -> bool {
        self.products.len() + self.skus.len() > FULL_BYTES
    }

    pub(super) fn rows(&self, table: Table) -> &str {
        match table {
            Table::Product => &self.products,
            Table::Sku => &self.skus,
        }
    }
}

/// Adds a line for `COPY`: where the record came from, its id, and then its table's other columns.
pub fn add_row<R>(out: &mut String, origin: Cell, id: &str, record: &R, bindings: &[Binding<R>]) {
    write_row(out, origin, id, record, bindings).expect("a String takes any text");
}

fn write_row<R>(
    out: &mut String,
    origin: Cell,
    id: &str,
    record: &R,
    bindings: &[Binding<R>],
) -> fmt::Result {
    write_cell(out, origin)?;
    out.push(',');
    write_quoted(out, id)?;
    for binding in bindings {
        out.push(',');
        write_cell(out, (binding.cell)(record))?;
    }
    out.write_char('\n')
}

fn write_cell(out: &mut String, cell: Cell) -> fmt::Result {
    match cell {
        Cell::Null => Ok(()),
        Cell::Boolean(flag) => write!(out, "{flag}"),
        Cell::Text(text) => write_quoted(out, text),
        Cell::Integer(number) => write!(out, "{number}"),
        Cell::Float(number) => write!(out, "{number}"),
        Cell::Date(date) => write!(out, "{date}"),
        Cell::Time(time) => write!(out, "{time}"),
        Cell::Instant(instant) => out.write_str(&instant.to_rfc3339()),
        Cell::List(items) => write_quoted(out, &array_literal(items)),
        Cell::Hours(hours) => write_quoted(out, &json!(hours).to_string()),
        Cell::Object(members) => write_quoted(out, &json!(members).to_string()),
    }
}

/// Text is always quoted, because `COPY` reads an empty cell without quotes as NULL.
fn write_quoted(out: &mut String, text: &str) -> fmt::Result {
    write!(out, "\"{}\"", text.replace('"', "\"\""))
}

/// PostgreSQL's text for an array, such as `{"A-1","A-2"}`.
fn array_literal(items: &[String]) -> String {
    let items: Vec<_> = items
        .iter()
        // Backslashes go first, or those that escape the quotes would be doubled too.
        .map(|item| item.replace('\\', r"\\").replace('"', "\\\""))
        .map(|escaped| format!("\"{escaped}\""))
        .collect();
    format!("{{{}}}", items.join(","))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::Minute;

    fn encoded(cell: Cell) -> String {
        let mut out = String::new();
        write_cell(&mut out, cell).unwrap();
        out
    }

    #[test]
    fn empty_text_is_told_from_null() {
        assert_eq!(encoded(Cell::Text("")), r#""""#);
        assert_eq!(encoded(Cell::Null), "");
    }

    #[test]
    fn a_list_is_escaped_as_an_array_and_then_as_csv() {
        let items = [r#"a"b"#.to_owned(), r"c\d".to_owned()];
        assert_eq!(encoded(Cell::List(&items)), r#""{""a\""b"",""c\\d""}""#);
    }

    #[test]
    fn a_row_has_its_origin_its_id_and_then_every_column() {
        let sku = NewSku {
            id: "show-1".into(),
            product_id: "show".into(),
            date: "2027-08-14".parse().unwrap(),
            start: Some(Minute(19 * 60 + 30)),
            price: 12_000,
            guests: 1,
            capacity: 40,
            seats: None,
            holder_limit: Some(4),
            ..NewSku::default()
        };
        let mut batch = Batch::default();
        batch.add_sku(Origin(7), &sku);
        assert_eq!(
            batch.rows(Table::Sku),
            "7,\"show-1\",\"show\",2027-08-14,19:30,12000,1,40,,4,,,,,,\n"
        );
        assert_eq!(batch.rows(Table::Product), "");
    }
}
