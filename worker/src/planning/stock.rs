//! What the composer chooses from and the validator checks against: products with their SKUs, net of live holds.

use std::collections::HashMap;

use chrono::NaiveDate;
use waypost_shared::{
    plan::{Conditions, Item},
    search::Category,
};

use super::Planning;
use crate::{
    catalog::{self, Hours, Minute, Product, Sku, concepts},
    platform::Result,
};

/// What a child of unstated age counts as.
const CHILD_AGE: u32 = 6;
const ADULT_AGE: u32 = 19;

pub struct Place {
    pub product: Product,
    pub concepts: Vec<&'static str>,
    /// `None` is unknown. Hours that cannot be read count as always closed.
    pub hours: Option<Hours>,
    /// `unsold` is what is free now.
    pub skus: Vec<Sku>,
    /// From 0 to 1, by its rank in its category.
    pub relevance: f64,
}

impl Place {
    pub fn new(product: Product) -> Self {
        let hours = product
            .opening_hours()
            .unwrap_or_else(|_| Some(Hours::default()));
        Self {
            concepts: product.concepts(),
            hours,
            product,
            skus: Vec::new(),
            relevance: 0.0,
        }
    }

    /// Its line in a plan. Names and prices come from the catalog, never from a composer.
    pub fn item(&self, sku: &Sku, party: u32, start: i32) -> Item {
        let (product, timed) = (&self.product, self.product.category != Category::Lodging);
        Item {
            product_id: product.id.clone(),
            sku_id: sku.id.clone(),
            category: product.category,
            name: product.name.clone(),
            start: timed.then(|| Minute(start).to_string()),
            end: timed.then(|| Minute(start + product.duration()).to_string()),
            units: sku.units_for(party),
            unit_price: sku.price,
            district: product.district.clone(),
            lat: product.lat.unwrap_or(0.0),
            lng: product.lng.unwrap_or(0.0),
            hours_unknown: timed && self.hours.is_none() && sku.start.is_none(),
        }
    }

    /// `wish` is a concept's name, or the request's own word.
    pub fn has(&self, wish: &str) -> bool {
        match concepts::named(wish) {
            Some(_) => self.concepts.contains(&wish),
            None => self.product.text().to_lowercase().contains(wish),
        }
    }
}

pub fn youngest(conditions: &Conditions) -> u32 {
    let unstated =
        (conditions.children as usize > conditions.child_ages.len()).then_some(CHILD_AGE);
    // Adults are of age for anything but a senior's product.
    conditions
        .child_ages
        .iter()
        .copied()
        .chain(unstated)
        .min()
        .unwrap_or(ADULT_AGE + 1)
}

impl Planning {
    /// The products as they are now, with their stock between these dates.
    pub(super) async fn places(
        &self,
        ids: &[String],
        first: NaiveDate,
        last: NaiveDate,
    ) -> Result<Vec<Place>> {
        let db = &self.platform.db;
        let (products, skus) = tokio::try_join!(
            catalog::products(db, ids),
            catalog::skus_between(db, ids, first, last)
        )?;
        let held = self
            .holds
            .held(&skus.iter().map(|sku| sku.id.as_str()).collect::<Vec<_>>())
            .await?;
        let mut by_product = HashMap::<_, Vec<_>>::new();
        for mut sku in skus {
            sku.unsold -= held.get(&sku.id).unwrap_or(&0);
            by_product
                .entry(sku.product_id.clone())
                .or_default()
                .push(sku);
        }
        let mut places: Vec<_> = products.into_iter().map(Place::new).collect();
        places.sort_by(|a, b| a.product.id.cmp(&b.product.id));
        for place in &mut places {
            place.skus = by_product.remove(&place.product.id).unwrap_or_default();
            place
                .skus
                .sort_by(|a, b| (a.date, a.price, &a.id).cmp(&(b.date, b.price, &b.id)));
        }
        Ok(places)
    }
}
