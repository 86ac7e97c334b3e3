//! What the composer chooses from and the validator checks against: a product with its stock.

use waypost_shared::{
    plan::{Conditions, Item},
    search::Category,
};

use crate::catalog::{Hours, Minute, Product, Sku, concepts};

/// The length of a degree of latitude.
pub const KM_PER_DEGREE: f64 = 111.2;

/// The concept of places that suit children.
pub const KIDS: &str = "kids";

/// What a child of unstated age counts as.
const CHILD_AGE: u32 = 6;
/// What an adult counts as: old enough for anything but a product for seniors.
const ADULT_AGE: u32 = 20;

pub struct Place {
    pub product: Product,
    pub concepts: Vec<&'static str>,
    /// `None` is unknown. Hours that cannot be read count as always closed.
    pub hours: Option<Hours>,
    /// By date and then by price. Their `unsold` is net of live holds.
    pub skus: Vec<Sku>,
    /// From 0 to 1, by its rank in its category.
    pub relevance: f64,
}

impl Place {
    pub fn new(product: Product, skus: Vec<Sku>) -> Self {
        Self {
            concepts: product.concepts(),
            hours: product.opening_hours().unwrap_or(Some(Hours::default())),
            product,
            skus,
            relevance: 0.0,
        }
    }

    pub fn is_lodging(&self) -> bool {
        self.product.category == Category::Lodging
    }

    pub fn is_outing(&self) -> bool {
        matches!(
            self.product.category,
            Category::Activity | Category::Performance
        )
    }

    /// `wish` is a concept's name, or the request's own word.
    pub fn has(&self, wish: &str) -> bool {
        match concepts::named(wish) {
            Some(_) => self.concepts.contains(&wish),
            None => self.product.text().to_lowercase().contains(wish),
        }
    }

    /// Whether the youngest of the party is old enough.
    pub fn admits(&self, conditions: &Conditions) -> bool {
        self.product.min_age as u32 <= youngest(conditions)
    }

    /// Its line in a plan, where a lodging has no `start`. Names and prices come from the catalog,
    /// never from a composer.
    pub fn item(&self, sku: &Sku, party: u32, start: Option<Minute>) -> Item {
        let product = &self.product;
        Item {
            product_id: product.id.clone(),
            sku_id: sku.id.clone(),
            category: product.category,
            name: product.name.clone(),
            start: start.map(String::from),
            end: start.map(|start| (start + product.duration()).into()),
            units: sku.units_for(party),
            unit_price: sku.price,
            district: product.district.clone(),
            lat: product.lat.unwrap_or(0.0),
            lng: product.lng.unwrap_or(0.0),
            hours_unknown: start.is_some() && self.hours.is_none() && sku.start.is_none(),
        }
    }
}

fn youngest(conditions: &Conditions) -> u32 {
    let stated = conditions.child_ages.iter().copied();
    let has_unstated = conditions.children as usize > conditions.child_ages.len();
    let ages = stated.chain(has_unstated.then_some(CHILD_AGE));
    ages.min().unwrap_or(ADULT_AGE)
}
