//! Writes the catalog in a form that imports to the same thing.

use std::io::{self, Write};

use futures_util::TryStreamExt;
use serde_json::{Map, Value};
use sqlx::types::Json;

use super::spreadsheet::Sheet;
use crate::platform::{Error, Result, postgres::Db};

/// SKUs past this many bytes of a product's line get lines of their own, to stay within what `import` takes.
const LONGEST_LINE: usize = 2 << 20;
const PRODUCT_COLUMNS: [&str; 12] = [
    "id",
    "category",
    "name",
    "description",
    "region",
    "district",
    "lat",
    "lng",
    "tags",
    "duration_min",
    "min_age",
    "hours",
];
const SKU_COLUMNS: [&str; 8] = [
    "id",
    "date",
    "start",
    "price",
    "guests",
    "capacity",
    "seats",
    "holder_limit",
];

type Record = Map<String, Value>;

enum Writer<W: Write> {
    Lines(W),
    /// One row for each SKU, which repeats its product.
    Table(Box<Sheet<W>>),
}

impl<W: Write> Writer<W> {
    fn product(&mut self, mut product: Record, mut skus: Vec<Record>) -> io::Result<()> {
        match self {
            Self::Table(sheet) => {
                skus.extend(skus.is_empty().then(Record::new));
                skus.iter().try_for_each(|sku| {
                    let cells = PRODUCT_COLUMNS
                        .iter()
                        .map(|name| product.get(*name))
                        .chain(SKU_COLUMNS.iter().map(|name| sku.get(*name)));
                    sheet.row(cells.map(|cell| cell.unwrap_or(&Value::Null)))
                })
            }
            Self::Lines(out) => {
                let mut size = 0;
                let fitting = skus.iter().take_while(|sku| {
                    size += serde_json::to_vec(sku).map_or(0, |json| json.len());
                    size < LONGEST_LINE
                });
                let (rest, id) = (skus.split_off(fitting.count()), product["id"].clone());
                product.insert("skus".into(), skus.into());
                writeln!(out, "{}", Value::Object(product))?;
                rest.into_iter().try_for_each(|mut sku| {
                    sku.insert("product_id".into(), id.clone());
                    writeln!(out, "{}", Value::Object(sku))
                })
            }
        }
    }
}

/// JSON Lines, or CSV. Returns the numbers of products and SKUs.
pub async fn export(db: &Db, out: impl Write, as_csv: bool) -> Result<(usize, usize)> {
    let failed = |error: io::Error| Error::fault(format!("cannot write the export: {error}"));
    let mut writer = Writer::Lines(out);
    if as_csv && let Writer::Lines(out) = writer {
        let mut sheet = Sheet::new(out).map_err(failed)?;
        let header: Vec<Value> = PRODUCT_COLUMNS
            .iter()
            .chain(&["sku_id"])
            .chain(&SKU_COLUMNS[1..])
            .map(|name| (*name).into())
            .collect();
        sheet.row(&header).map_err(failed)?;
        writer = Writer::Table(Box::new(sheet));
    }
    let query = db.rows::<(Json<Record>, Json<Vec<Record>>)>(
        "SELECT json_strip_nulls(to_json(p)), (
             SELECT json_strip_nulls(coalesce(json_agg(s ORDER BY date, id), '[]')) FROM (
                 SELECT id, date, to_char(start, 'HH24:MI') AS start, price, guests, capacity, seats, holder_limit
                 FROM @sku WHERE product_id = p.id) AS s)
         FROM @product AS p ORDER BY p.id",
    );
    let (mut tx, mut counts) = (db.begin_patiently().await?, (0, 0));
    let mut rows = query.fetch(&mut *tx);
    while let Some((Json(product), Json(skus))) = rows.try_next().await? {
        counts = (counts.0 + 1, counts.1 + skus.len());
        writer.product(product, skus).map_err(failed)?;
    }
    match writer {
        Writer::Lines(mut out) => out.flush(),
        Writer::Table(sheet) => sheet.finish(),
    }
    .map_err(failed)?;
    Ok(counts)
}
