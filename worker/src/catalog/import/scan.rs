//! The pass over the files: good rows become batches for `COPY`, and bad ones are noted.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::{Display, Write},
};

use indicatif::ProgressBar;
use serde_json::{Value, json};
use tokio::sync::mpsc::Sender;

use super::{
    Options,
    mapping::{Field, Layout, Mappings},
    row::{Doubts, NewProduct, NewSku, Row},
    source::{Event, Outcome, Source},
};

const BATCH_BYTES: usize = 1 << 20;
pub const MOST_REJECTIONS: usize = 100_000;

/// Where a row is: its part's number in the upper half, and its own in the lower.
pub type Place = i64;

pub fn place(part: usize, row: u32) -> Place {
    (part as Place) << 32 | Place::from(row)
}

/// A file, or one sheet of it.
pub struct Part {
    /// What stands before a row's number, as in `shop.xlsx sheet "재고" row`.
    pub label: String,
    /// The fields that a table has no column for. They keep their stored values.
    pub absent: Vec<Field>,
}

#[derive(Default)]
pub struct Scanned {
    pub parts: Vec<Part>,
    pub rejections: BTreeMap<Place, String>,
    pub doubts: Doubts,
    pub notes: Vec<String>,
}

impl Scanned {
    pub fn name(&self, place: Place) -> String {
        format!(
            "{} {}",
            self.parts[(place >> 32) as usize].label,
            place as u32
        )
    }
}

/// Rows for the two staging tables, in `COPY`'s CSV format.
#[derive(Default)]
pub struct Batch {
    pub products: String,
    pub skus: String,
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('"', "\"\""))
}

fn array(items: &[String]) -> String {
    let items: Vec<_> = items
        .iter()
        .map(|item| format!("\"{}\"", item.replace('\\', r"\\").replace('"', "\\\"")))
        .collect();
    quoted(&format!("{{{}}}", items.join(",")))
}

fn or_null(value: Option<impl Display>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

impl Batch {
    fn add_product(&mut self, place: Place, product: &NewProduct) {
        let NewProduct {
            id,
            category,
            name,
            description,
            region,
            district,
            position,
            tags,
            duration_min,
            min_age,
            hours,
        } = product;
        let [id, name, description, region, district] =
            [id, name, description, region, district].map(|text| quoted(text));
        let position = position.map_or(",".into(), |(lat, lng)| format!("{lat},{lng}"));
        let (tags, duration, hours) = (
            array(tags),
            or_null(*duration_min),
            or_null(
                hours
                    .as_ref()
                    .map(|hours| quoted(&json!(hours).to_string())),
            ),
        );
        let _ = writeln!(
            self.products,
            "{place},{id},{category},{name},{description},{region},{district},{position},{tags},{duration},{min_age},{hours}"
        );
    }

    fn add_sku(&mut self, place: Place, sku: &NewSku) {
        let NewSku {
            id,
            product_id,
            date,
            start,
            price,
            guests,
            capacity,
            seats,
            holder_limit,
        } = sku;
        let (id, product_id, start, seats, limit) = (
            quoted(id),
            quoted(product_id),
            or_null(*start),
            or_null(seats.as_deref().map(array)),
            or_null(*holder_limit),
        );
        let _ = writeln!(
            self.skus,
            "{place},{id},{product_id},{date},{start},{price},{guests},{capacity},{seats},{limit}"
        );
    }
}

struct Scanner<'a> {
    mappings: &'a Mappings,
    batches: Sender<Batch>,
    scanned: Scanned,
    batch: Batch,
    layout: Option<Layout<'a>>,
    /// A sheet with one row for each SKU repeats the product, whose doubts count once.
    last_id: String,
    remarks: BTreeSet<String>,
}

/// An error is why a whole file cannot be read.
pub fn scan(
    options: &Options,
    mappings: &Mappings,
    progress: &ProgressBar,
    batches: Sender<Batch>,
) -> Outcome<Scanned> {
    let mut scanner = Scanner {
        mappings,
        batches,
        scanned: Scanned::default(),
        batch: Batch::default(),
        layout: None,
        last_id: String::new(),
        remarks: BTreeSet::new(),
    };
    for path in &options.files {
        let name = path.display().to_string();
        let sink = &mut |event| scanner.take(&name, event);
        Source {
            mappings,
            encoding: options.encoding,
            progress,
            sink,
        }
        .read(path)
        .map_err(|why| format!("{name}: {why}"))?;
        let remarks = std::mem::take(&mut scanner.remarks);
        scanner
            .scanned
            .notes
            .extend(remarks.iter().map(|remark| format!("{name}: {remark}.")));
    }
    scanner.flush()?;
    Ok(scanner.scanned)
}

impl<'a> Scanner<'a> {
    fn flush(&mut self) -> Outcome {
        self.batches
            .blocking_send(std::mem::take(&mut self.batch))
            .map_err(|_| "PostgreSQL stopped taking rows".into())
    }

    fn take(&mut self, file: &str, event: Event) -> Outcome {
        match event {
            Event::Note(note) => drop(self.remarks.insert(note)),
            Event::Records { unit } => {
                self.layout = None;
                self.scanned.parts.push(Part {
                    label: format!("{file} {unit}"),
                    absent: Vec::new(),
                });
            }
            Event::Table { sheet, header } => {
                let sheet = sheet
                    .map(|name| format!("sheet {name:?} "))
                    .unwrap_or_default();
                let layout = self
                    .lay_out(header)
                    .and_then(|layout| layout.lacks().map_or(Ok(layout), Err));
                let layout = layout.map_err(|why| format!("{sheet}{why}"))?;
                let is_absent = |field: &Field| match field {
                    Field::District => !layout.has(*field) && !layout.has(Field::Address),
                    _ => !layout.has(*field),
                };
                let absent = Field::ALL.iter().copied().filter(is_absent).collect();
                self.scanned.parts.push(Part {
                    label: format!("{file} {sheet}row"),
                    absent,
                });
                self.layout = Some(layout);
            }
            Event::Row {
                number,
                keys,
                cells,
                fault,
            } => {
                let place = place(self.scanned.parts.len() - 1, number);
                if let Err(why) = fault.map_or_else(|| self.row(place, keys, &cells), Err) {
                    self.scanned
                        .rejections
                        .insert(place, why.chars().take(300).collect());
                    if let Some((first, why)) = self
                        .scanned
                        .rejections
                        .first_key_value()
                        .filter(|_| self.scanned.rejections.len() > MOST_REJECTIONS)
                    {
                        return Err(format!(
                            "more than 100,000 rows are bad; the first is {}, {why}",
                            self.scanned.name(*first)
                        ));
                    }
                }
                if self.batch.products.len() + self.batch.skus.len() > BATCH_BYTES {
                    self.flush()?;
                }
            }
        }
        Ok(())
    }

    fn row(&mut self, place: Place, keys: Option<Vec<String>>, cells: &[Value]) -> Outcome {
        if let Some(keys) = keys.filter(|keys| {
            self.layout
                .as_ref()
                .is_none_or(|layout| layout.header != *keys)
        }) {
            self.layout = Some(self.lay_out(keys)?);
        }
        let (layout, mut doubts) = (
            self.layout.as_ref().ok_or("it has no header")?,
            self.scanned.doubts,
        );
        let (product, skus) = Row { layout, cells }.read(self.mappings, &mut doubts)?;
        if let Some(product) = product {
            self.batch.add_product(place, &product);
            if self.last_id != product.id {
                (self.last_id, self.scanned.doubts) = (product.id, doubts);
            }
        }
        skus.iter().for_each(|sku| self.batch.add_sku(place, sku));
        Ok(())
    }

    fn lay_out(&mut self, header: Vec<String>) -> Outcome<Layout<'a>> {
        let layout = self.mappings.layout(header)?;
        let (products, skus) = layout.kinds();
        let is_read = |field: &Field| {
            if *field >= Field::SkuId {
                skus
            } else {
                products || *field <= Field::ProductId
            }
        };
        let unused: Vec<_> = layout
            .unused(
                &Field::ALL
                    .iter()
                    .copied()
                    .filter(is_read)
                    .collect::<Vec<_>>(),
            )
            .take(20)
            .collect();
        let remark = match &*layout.mapping.name {
            "" => (!unused.is_empty())
                .then(|| format!("columns not used: {:.400}", unused.join(", "))),
            name => Some(format!("read with mapping {name}")),
        };
        if self.remarks.len() < 20 {
            self.remarks.extend(remark);
        }
        Ok(layout)
    }
}
