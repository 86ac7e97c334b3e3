//! Adds and updates products from a JSON Lines file, all or nothing.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    path::Path,
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_json::json;

use super::file::{ProductLine, SkuLine};
use crate::platform::{
    Error, Result,
    postgres::{Db, Tx},
};

const LONGEST_LINE: u64 = 16 << 20;
const BATCH_BYTES: usize = 1 << 20;
/// Reading stops after this many rejections.
const MOST_REJECTIONS: usize = 50;

#[derive(Debug, Default)]
pub struct Imported {
    pub products: Counts,
    pub skus: Counts,
    /// If there are any, nothing was changed.
    pub rejections: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Counts {
    pub read: i64,
    pub added: i64,
    pub changed: i64,
}

impl std::fmt::Display for Counts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} added, {} changed, {} unchanged", self.added, self.changed, self.read - self.added - self.changed)
    }
}

pub async fn import(db: &Db, path: &Path, dry_run: bool) -> Result<Imported> {
    let name = path.display();
    let unreadable = |error| Error::fault(format!("cannot read {name}: {error}"));
    let file = File::open(path).map_err(unreadable)?;
    let mut reader = BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file));
    let mut tx = db.begin_patiently().await?;
    sqlx::raw_sql(db.sql(include_str!("import/stage.sql"))).execute(&mut *tx).await?;

    let (mut imported, mut batch, mut batch_bytes, mut line) = (Imported::default(), Vec::new(), 0, Vec::new());
    for number in 1.. {
        line.clear();
        let length = reader.by_ref().take(LONGEST_LINE + 1).read_until(b'\n', &mut line).map_err(unreadable)?;
        let parsed = match std::str::from_utf8(&line).map(str::trim) {
            _ if length == 0 => break,
            _ if length as u64 > LONGEST_LINE => {
                imported.rejections.push(format!("line {number}: longer than the limit of 16 MiB"));
                break;
            }
            Ok("") => continue,
            Ok(text) => ProductLine::parse(text),
            Err(_) => Err("not UTF-8; save the file as UTF-8".into()),
        };
        match parsed {
            Ok(product) => batch.push((number, product)),
            Err(why) => imported.rejections.push(format!("line {number}: {why}")),
        }
        batch_bytes += length;
        if imported.rejections.len() >= MOST_REJECTIONS {
            break;
        } else if batch_bytes >= BATCH_BYTES {
            stage(db, &mut tx, &std::mem::take(&mut batch)).await?;
            batch_bytes = 0;
        }
    }
    stage(db, &mut tx, &batch).await?;

    imported.rejections.extend(db.value::<String>(include_str!("import/conflicts.sql")).fetch_all(&mut *tx).await?);
    if imported.rejections.is_empty() {
        for (sql, counts) in [
            (include_str!("import/products.sql"), &mut imported.products),
            (include_str!("import/skus.sql"), &mut imported.skus),
        ] {
            (counts.read, counts.added, counts.changed) = db.rows(sql).fetch_one(&mut *tx).await?;
        }
        if !dry_run {
            tx.commit().await?;
        }
    }
    imported.rejections.iter_mut().for_each(|rejection| *rejection = format!("{name} {rejection}"));
    Ok(imported)
}

async fn stage(db: &Db, tx: &mut Tx, batch: &[(i32, ProductLine)]) -> Result<()> {
    let products: Vec<_> = batch.iter().map(|(line, product)| (line, product)).collect();
    let skus: Vec<(_, &SkuLine)> =
        batch.iter().flat_map(|(line, p)| p.skus.iter().map(move |sku| (line, sku))).collect();
    for (table, rows) in [("product", json!(products)), ("sku", json!(skus))] {
        let insert = db.query(&format!(
            "INSERT INTO pg_temp.new_{table} SELECT (pair->>0)::integer, r.*
             FROM jsonb_array_elements($1) AS pair, jsonb_populate_record(NULL::@{table}, pair->1) AS r"
        ));
        insert.bind(rows).execute(&mut **tx).await?;
    }
    Ok(())
}
