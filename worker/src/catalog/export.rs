//! Writes the catalog in a form that imports to the same thing.

use std::{
    io::{self, Write},
    iter,
};

use futures_util::TryStreamExt;
use serde_json::{Map, Value};
use sqlx::FromRow;
use waypost_shared::spreadsheet::Sheet;

use super::table::Table;
use crate::platform::{
    Error, Result,
    postgres::{Db, Limits},
};

/// SKUs past this many bytes of a product's line get lines of their own, to stay within what
/// `import` takes.
const LONGEST_LINE: usize = 2 << 20;

/// These come after all others in a CSV file, whose readers may count columns.
const LAST_COLUMNS: [&str; 17] = [
    "attributes",
    "hidden",
    "product_holder_limit",
    "grade",
    "section",
    "aisles",
    "sale_from",
    "sale_until",
    "valid_until",
    "popularity",
    "plannable",
    "place_kind",
    "indoors",
    "effort",
    "seasons",
    "times_of_day",
    "suits",
];

/// A row's columns by name, without those that are NULL.
type Record = Map<String, Value>;

/// A product with all of its SKUs.
#[derive(FromRow)]
struct Entry {
    #[sqlx(json)]
    product: Record,
    /// As text, since plain SQL can store JSON that is too deep or too large to read.
    hours: Option<String>,
    /// Read apart from the other columns, since a null inside them is a value.
    #[sqlx(json)]
    attributes: Record,
    #[sqlx(json)]
    skus: Vec<Record>,
}

/// What an export wrote.
#[derive(Default)]
pub struct Exported {
    pub products: usize,
    pub skus: usize,
    /// A line for each product that could not be written as it is stored.
    pub warnings: Vec<String>,
}

impl Entry {
    /// Puts the hours in the product's record. Those that cannot be read go in as text, so that
    /// nothing is lost, and a warning is returned.
    fn place_hours(&mut self) -> Option<String> {
        let text = self.hours.take()?;
        let read = serde_json::from_str(&text);
        let warning = read.as_ref().err().map(|error| {
            let id = &self.product["id"];
            format!(
                "product {id}, column hours: cannot be read ({error}), so it is written as text"
            )
        });
        self.product
            .insert("hours".into(), read.unwrap_or(Value::String(text)));
        warning
    }

    fn place_attributes(&mut self) {
        if !self.attributes.is_empty() {
            let attributes = std::mem::take(&mut self.attributes);
            self.product.insert("attributes".into(), attributes.into());
        }
    }
}

/// Writes JSON Lines, or CSV.
pub async fn export(db: &Db, out: impl Write, as_csv: bool) -> Result<Exported> {
    if as_csv {
        let csv = Csv::start(out).map_err(cannot_write)?;
        write_catalog(db, csv).await
    } else {
        write_catalog(db, JsonLines(out)).await
    }
}

async fn write_catalog(db: &Db, mut format: impl Format) -> Result<Exported> {
    let mut exported = Exported::default();
    // The rows are streamed, so the transaction lasts as long as the reader of the output takes.
    let mut tx = db.begin_under(Limits::BULK).await?;
    let mut entries = db.rows::<Entry>(&entries_sql()).fetch(&mut *tx);
    while let Some(mut entry) = entries.try_next().await? {
        exported.products += 1;
        exported.skus += entry.skus.len();
        exported.warnings.extend(entry.place_hours());
        entry.place_attributes();
        format.write(entry).map_err(cannot_write)?;
    }
    format.finish().map_err(cannot_write)?;
    Ok(exported)
}

fn cannot_write(error: io::Error) -> Error {
    Error::fault_in("cannot write the export", error)
}

/// One statement reads everything, so the export is of one moment.
fn entries_sql() -> String {
    let selected: Vec<_> = sku_columns()
        .map(|name| match name {
            // JSON would give a time its seconds.
            "start" => "to_char(start, 'HH24:MI') AS start",
            name => name,
        })
        .collect();
    let selected = selected.join(", ");
    let plain = Table::Product.column_names().into_iter();
    let plain = plain.filter_map(|name| match name {
        "hours" | "attributes" => None,
        "hidden" => Some("nullif(hidden, false) AS hidden"),
        name => Some(name),
    });
    let plain = Vec::from_iter(plain).join(", ");
    format!(
        "SELECT (SELECT json_strip_nulls(to_json(plain)) FROM (SELECT id, {plain}) AS plain)
                    AS product,
                hours::text,
                attributes,
             (
                 SELECT json_strip_nulls(coalesce(json_agg(s ORDER BY date, id), '[]'))
                 FROM (
                     SELECT id, {selected} FROM @sku WHERE product_id = p.id AND NOT withdrawn
                 ) AS s
             ) AS skus
         FROM @product AS p
         WHERE NOT withdrawn
         ORDER BY p.id"
    )
}

/// A SKU's columns beside its id. It is written with its product, so it need not name that.
fn sku_columns() -> impl Iterator<Item = &'static str> {
    let names = Table::Sku.column_names().into_iter();
    names.filter(|name| *name != "product_id")
}

trait Format {
    fn write(&mut self, entry: Entry) -> io::Result<()>;

    /// Writes out what is buffered.
    fn finish(self) -> io::Result<()>;
}

/// One line for each product, with its SKUs inside.
struct JsonLines<W>(W);

impl<W: Write> Format for JsonLines<W> {
    fn write(&mut self, entry: Entry) -> io::Result<()> {
        let Entry {
            mut product,
            mut skus,
            ..
        } = entry;
        let product_id = product["id"].clone();
        let overflow = skus.split_off(fitting_on_a_line(&skus));

        product.insert("skus".into(), skus.into());
        writeln!(self.0, "{}", Value::Object(product))?;
        for mut sku in overflow {
            sku.insert("product_id".into(), product_id.clone());
            writeln!(self.0, "{}", Value::Object(sku))?;
        }
        Ok(())
    }

    fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// How many SKUs, from the first on, fit on their product's line.
fn fitting_on_a_line(skus: &[Record]) -> usize {
    let mut bytes = 0;
    for (index, sku) in skus.iter().enumerate() {
        bytes += serde_json::to_vec(sku).map_or(0, |json| json.len());
        if bytes >= LONGEST_LINE {
            return index;
        }
    }
    skus.len()
}

/// One row for each SKU, which repeats its product.
struct Csv<W: Write> {
    sheet: Sheet<W>,
    columns: Vec<(Table, &'static str)>,
}

impl<W: Write> Csv<W> {
    /// Writes the header.
    fn start(out: W) -> io::Result<Self> {
        let of_product = iter::once("id").chain(Table::Product.column_names());
        let of_sku = iter::once("id").chain(sku_columns());
        let mut columns = Vec::from_iter(of_product.map(|name| (Table::Product, name)));
        columns.extend(of_sku.map(|name| (Table::Sku, name)));
        columns.sort_by_key(|(table, name)| {
            let field = table.field_of(name);
            LAST_COLUMNS.iter().position(|last| *last == field)
        });

        let title = |(table, name): &(Table, &'static str)| Value::from(table.field_of(name));
        let mut sheet = Sheet::new(out)?;
        sheet.row(&Vec::from_iter(columns.iter().map(title)))?;
        Ok(Self { sheet, columns })
    }

    fn write_row(&mut self, product: &Record, sku: &Record) -> io::Result<()> {
        let cells = self.columns.iter().map(|(table, name)| {
            let record = match table {
                Table::Product => product,
                Table::Sku => sku,
            };
            record.get(*name).unwrap_or(&Value::Null)
        });
        self.sheet.row(cells)
    }
}

impl<W: Write> Format for Csv<W> {
    fn write(&mut self, entry: Entry) -> io::Result<()> {
        // A product without stock still gets a row.
        if entry.skus.is_empty() {
            return self.write_row(&entry.product, &Record::new());
        }
        for sku in &entry.skus {
            self.write_row(&entry.product, sku)?;
        }
        Ok(())
    }

    fn finish(self) -> io::Result<()> {
        self.sheet.finish()
    }
}
