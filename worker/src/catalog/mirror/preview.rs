//! A dry run: what the first of a source's products would be stored as. It needs only the source.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::{
    Source,
    edit::{Claim, Edit, ProductEdit, Stored, edits},
    reader::{Reader, Server},
    sighting::is_fit,
};
use crate::{
    catalog::table::{self, as_object},
    platform::{Result, checkup::Check},
};

#[derive(Default)]
pub struct Preview {
    /// As the lines of a catalog file.
    pub shown: Vec<Value>,
    /// Of all that were read, those that would be stored.
    pub products: u64,
    pub skus: u64,
    /// Each names its row, column and value.
    pub rejections: Vec<String>,
    /// The checks of the queries that did not pass cleanly.
    pub warnings: Vec<Check>,
}

impl Source {
    /// Reads the first `to_read` products, and gives the first `to_show` of them whole.
    pub async fn preview(self: &Arc<Self>, to_show: usize, to_read: usize) -> Result<Preview> {
        let reader = Reader::new(self, Server::Primary);
        let mut ids = reader.ids_after(None, to_read.max(to_show)).await?;
        let mut preview = Preview::default();
        for id in ids.extract_if(.., |id| !is_fit(id)) {
            let id: String = id.chars().take(80).collect();
            let why = "must be 1 to 200 characters, none of them a control character";
            preview.rejections.push(format!("column id: {id:?} {why}"));
        }

        let nothing = Stored::default();
        let claim = Claim {
            source: &self.name,
            adopts_products: false,
            adopts_skus: false,
        };
        let mut rest = &ids[..];
        while !rest.is_empty() {
            let mut portion = reader.read_some(rest).await?;
            let place = |id: &str| rest.iter().position(|asked| asked == id);
            portion.sightings.sort_by_cached_key(|it| place(&it.id));
            rest = &rest[portion.asked..];
            for edit in edits(&portion.sightings, &nothing, &claim) {
                preview.add(edit, to_show);
            }
        }

        preview.warnings = Box::pin(self.check_queries()).await;
        preview
            .warnings
            .retain(|it| !matches!(it.finding, Ok(None)));
        Ok(preview)
    }
}

impl Preview {
    fn add(&mut self, edit: Edit, to_show: usize) {
        let letters = edit.letters.into_iter().flatten();
        self.rejections.extend(letters.map(|letter| letter.detail));
        let ProductEdit::Add(product) = edit.product else {
            return;
        };
        self.products += 1;
        self.skus += edit.new_skus.len() as u64;
        if self.shown.len() < to_show {
            let skus = edit.new_skus.iter();
            let skus = skus.map(|sku| tidied(as_object(&sku.id, *sku, table::SKU)));
            let mut line = tidied(as_object(&product.id, product, table::PRODUCT));
            line.insert("skus".into(), skus.collect());
            self.shown.push(line.into());
        }
    }
}

fn tidied(mut row: Map<String, Value>) -> Map<String, Value> {
    row.retain(|name, value| !value.is_null() && name != "product_id");
    row
}
