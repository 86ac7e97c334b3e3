//! What a source says of each product at one reading.

use std::collections::{BTreeMap, HashMap};

use sqlx::FromRow;

use super::shape::{Selection, Shape};
use crate::{
    catalog::{
        record::{NewProduct, NewSku},
        table::Table,
    },
    feeds::Cell,
};

const LONGEST_ID: usize = 200;

#[derive(Debug)]
pub struct Sighting {
    pub id: String,
    pub product: Seen,
    pub skus: Vec<NewSku>,
    /// For its rows that are bad.
    pub letters: Vec<Letter>,
}

#[derive(Debug)]
pub enum Seen {
    Missing,
    Good(Box<NewProduct>),
    /// Its own row is bad, which leaves its SKUs to be judged one by one.
    Bad,
    /// Nothing is known of it or of its SKUs.
    Unreadable,
}

/// A row of a source that is parked.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, FromRow)]
pub struct Letter {
    pub product_id: String,
    /// The name of its [`Table`].
    pub kind: String,
    pub id: String,
    pub cause: String,
    pub detail: String,
    pub payload: String,
}

/// What is wrong with a row. Its name is the dead letter's cause.
#[derive(Debug, Clone, Copy, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Flaw {
    BadRow,
    /// Its id is that of a row from elsewhere.
    Claimed,
    /// The source has another row with its id.
    Duplicate,
    /// It would undo a sale.
    Sold,
    /// The source fails to give it, or the catalog to take it.
    Refused,
}

type Rows = Vec<Vec<Cell>>;

impl Letter {
    /// `why` follows the row's name, as in `SKU 17, column price: …`.
    pub fn new(product_id: &str, table: Table, id: &str, flaw: Flaw, why: &str) -> Self {
        let id: String = id
            .replace('\0', "\u{fffd}")
            .chars()
            .take(LONGEST_ID)
            .collect();
        let name = match table {
            Table::Product => format!("product {id}"),
            Table::Sku => format!("SKU {id} of product {product_id}"),
        };
        Self {
            product_id: product_id.into(),
            kind: table.to_string(),
            id,
            cause: flaw.to_string(),
            detail: format!("{name}, {why}"),
            payload: String::new(),
        }
    }

    pub fn is_of_sku(&self) -> bool {
        self.kind == Table::Sku.to_string()
    }
}

impl Sighting {
    fn missing(id: String) -> Self {
        Self {
            id,
            product: Seen::Missing,
            skus: Vec::new(),
            letters: Vec::new(),
        }
    }

    pub fn unreadable(id: &str, why: &str) -> Self {
        Self {
            product: Seen::Unreadable,
            letters: vec![Letter::new(id, Table::Product, id, Flaw::Refused, why)],
            ..Self::missing(id.into())
        }
    }

    /// One for each id that was asked for, and for any other that the server takes for the same.
    pub fn all(shape: &Shape, asked: &[String], products: Rows, skus: Rows) -> Vec<Self> {
        let mut all = BTreeMap::from_iter(asked.iter().map(|id| (id.clone(), Rows::new())));
        for row in products {
            if let Some(id) = shape.products.product_id(&row).filter(|id| is_fit(id)) {
                all.entry(id).or_default().push(row);
            }
        }
        let mut skus = match &shape.skus {
            Some(selection) => by_product(selection, skus, &all),
            None => HashMap::new(),
        };

        let sighting = |(id, rows): (String, Rows)| {
            let mut sighting = Self::missing(id);
            sighting.read_product(&shape.products, rows);
            if let Some((selection, rows)) = shape.skus.as_ref().zip(skus.remove(&sighting.id)) {
                sighting.read_skus(selection, &rows);
            }
            sighting
        };
        all.into_iter().map(sighting).collect()
    }

    fn read_product(&mut self, selection: &Selection, mut rows: Rows) {
        rows.dedup();
        let (flaw, why) = match &rows[..] {
            [] => return,
            [row] => match selection.product(row) {
                Ok(product) => {
                    self.product = Seen::Good(Box::new(product));
                    return;
                }
                Err(why) => (Flaw::BadRow, why),
            },
            _ => (Flaw::Duplicate, REPEATED.into()),
        };
        self.product = Seen::Bad;
        self.letters.push(Letter {
            payload: selection.payload(&rows[0]),
            ..Letter::new(&self.id, Table::Product, &self.id, flaw, &why)
        });
    }

    fn read_skus(&mut self, selection: &Selection, rows: &[Vec<Cell>]) {
        let mut good: BTreeMap<String, NewSku> = BTreeMap::new();
        let mut bad = BTreeMap::new();
        for row in rows {
            let (id, flaw, why) = match selection.sku(row, &self.id) {
                Ok(sku) if good.get(&sku.id).is_none_or(|other| *other == sku) => {
                    good.insert(sku.id.clone(), sku);
                    continue;
                }
                Ok(sku) => (sku.id, Flaw::Duplicate, REPEATED.into()),
                Err(why) => (selection.sku_id(row).unwrap_or_default(), Flaw::BadRow, why),
            };
            let letter = Letter {
                payload: selection.payload(row),
                ..Letter::new(&self.id, Table::Sku, &id, flaw, &why)
            };
            bad.insert(letter.id.clone(), letter);
        }
        good.retain(|id, _| !bad.contains_key(id));
        self.skus = good.into_values().collect();
        self.letters.extend(bad.into_values());
    }
}

const REPEATED: &str = "column id: the query gives several different rows with this id; \
                        a join may need a GROUP BY";

/// The rows of SKUs, under those products that have a row.
fn by_product(
    selection: &Selection,
    skus: Rows,
    products: &BTreeMap<String, Rows>,
) -> HashMap<String, Rows> {
    // MySQL's foreign keys ignore case, and spaces at the end.
    let folded = |id: &str| id.trim_end().to_lowercase();
    let present = || products.iter().filter(|(_, rows)| !rows.is_empty());
    let mut loosely: Option<HashMap<String, &String>> = None;

    let mut found: HashMap<String, Rows> = HashMap::new();
    for row in skus {
        let mut id = selection.product_id(&row).unwrap_or_default();
        if products.get(&id).is_none_or(Vec::is_empty) {
            let loosely =
                loosely.get_or_insert_with(|| present().map(|(id, _)| (folded(id), id)).collect());
            let Some(parent) = loosely.get(&folded(&id)) else {
                continue;
            };
            id.clone_from(parent);
        }
        found.entry(id).or_default().push(row);
    }
    found
}

/// Whether a product could have this id, or at least be queued and parked under it.
pub fn is_fit(id: &str) -> bool {
    (1..=LONGEST_ID).contains(&id.chars().count()) && !id.contains(char::is_control)
}
