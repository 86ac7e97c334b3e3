//! What the composer chooses from and the validator checks against: a product with its stock.

use waypost_shared::{
    plan::{Conditions, Item},
    search::Category,
};

use super::atlas::Area;
use crate::catalog::{
    Described, Hours, Minute, Position, Product, Sku, concepts,
    dishes::{self, Dish},
    facts::{Facts, TimeOfDay},
    names::{is_one_place, key, letters},
};

/// The concept of places that suit children.
pub const KIDS: &str = "kids";
/// The concept that only a visit after dark meets.
pub const NIGHT_VIEW: &str = "night_view";

/// What a child of unstated age counts as.
const CHILD_AGE: u32 = 6;
/// What an adult counts as: old enough for anything but a product for seniors.
const ADULT_AGE: u32 = 20;

pub struct Place {
    pub product: Product,
    pub facts: Facts,
    /// Those of its text and of its kind.
    pub concepts: Vec<&'static str>,
    /// Those of its name, its tags and its kind, which say what it is and not what is near it.
    sure_concepts: Vec<&'static str>,
    /// Its name as names are compared.
    pub key: String,
    /// The letters of all its text.
    pub letters: String,
    /// `None` is unknown. Hours that cannot be read count as always closed.
    pub hours: Option<Hours>,
    /// By date and then by price. Their `unsold` is net of live holds.
    pub skus: Vec<Sku>,
    /// From 0 to 1, by its rank in its category.
    pub relevance: f64,
}

impl Place {
    pub fn new(described: Described, skus: Vec<Sku>) -> Self {
        let Described { product, stated } = described;
        let mut facts = product.facts(&stated);

        let heading = format!("{}\n{}\n", product.name, product.tags.join(", "));
        let mut sure_concepts = concepts::recognise(product.category, &heading);
        let mut concepts = product.concepts();
        for concept in &facts.kind.concepts {
            for list in [&mut sure_concepts, &mut concepts] {
                if !list.contains(&concept.as_str()) {
                    list.push(concept);
                }
            }
        }
        // Whatever is said of its lights, people live in a village.
        let is_lived_in = facts.kind.name == "village" && !sure_concepts.contains(&NIGHT_VIEW);
        if stated.times_of_day.is_none() && concepts.contains(&NIGHT_VIEW) && !is_lived_in {
            facts.times_of_day = TimeOfDay::ALL.into();
        }

        Self {
            facts,
            concepts,
            sure_concepts,
            key: key(&product.name),
            letters: letters(&product.text()),
            hours: product.opening_hours().unwrap_or(Some(Hours::default())),
            product,
            skus,
            relevance: 0.0,
        }
    }

    pub fn is_surely(&self, concept: &str) -> bool {
        self.sure_concepts.contains(&concept)
    }

    /// What a restaurant is known for: the dish in its name, or else the first that it mentions.
    pub fn dish(&self) -> Option<&'static Dish> {
        let is_food = self.product.category == Category::Food;
        dishes::first_in(&self.letters).filter(|_| is_food)
    }

    pub fn suits_evenings(&self) -> bool {
        self.facts.times_of_day.contains(&TimeOfDay::Evening)
    }

    /// Whether it is a sight in the open that people go to in the evening, other than to buy.
    pub fn has_a_view_after_dark(&self) -> bool {
        self.product.category == Category::Activity
            && self.suits_evenings()
            && self.facts.indoors != Some(true)
            && !self.is_surely("market")
    }

    /// Whether it is a sight in the open, and no street or harbour that people go to for its food.
    pub fn is_scenery(&self) -> bool {
        let has_stalls =
            ["street", "eating_street", "harbour"].contains(&self.facts.kind.name.as_str());
        self.is_outing() && self.facts.indoors == Some(false) && !has_stalls
    }

    /// A product with no position is in no plan, so the origin stands in for it.
    pub fn position(&self) -> Position {
        let nowhere = Position { lat: 0.0, lng: 0.0 };
        self.product.position().unwrap_or(nowhere)
    }

    pub fn is_in(&self, area: &Area) -> bool {
        area.contains(&self.product.district, self.position())
    }

    /// Whether the two are one place, under one id or two.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.product.id == other.product.id
            || self.product.category == other.product.category
                && is_one_place(
                    &self.key,
                    &other.key,
                    self.position().km_to(other.position()),
                )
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
            why: String::new(),
            hop: None,
        }
    }
}

pub fn youngest(conditions: &Conditions) -> u32 {
    let stated = conditions.child_ages.iter().copied();
    let has_unstated = conditions.children as usize > conditions.child_ages.len();
    let ages = stated.chain(has_unstated.then_some(CHILD_AGE));
    ages.min().unwrap_or(ADULT_AGE)
}
