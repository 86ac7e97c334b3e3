//! Makes the fictional products, with no database.
//!
//! Each region draws from a random sequence of its own, so its products are the same whichever
//! other regions are asked for, and a larger scale only adds to them.

use std::ops::RangeInclusive;

use fastrand::Rng;
use serde::Serialize;
use waypost_shared::search::Category;

use super::{
    SeedSize,
    parts::{Kind, Parts, Region},
};
use crate::catalog::{Hours, Minute, hours::Weekday, places};

/// The side of the square around a neighbourhood in which its products lie.
const SCATTER_DEGREES: f64 = 0.012;
/// Positions are rounded to five decimals.
const STEPS_IN_A_DEGREE: f64 = 1e5;
/// A day off is drawn from this many lots. Five are Monday to Friday, and the rest are blanks.
const DAY_OFF_LOTS: usize = 12;
const PERCENT_OF_USUAL_PRICE: RangeInclusive<i64> = 85..=120;
/// Prices are rounded down to a multiple of this many won.
const PRICE_STEP: i64 = 500;
const LODGING_WEEKEND_PERCENT: u32 = 120;
const LODGING_CAPACITY: RangeInclusive<u32> = 12..=30;
const OTHER_CAPACITY: RangeInclusive<u32> = 30..=120;
const SEAT_ROWS: [char; 5] = ['A', 'B', 'C', 'D', 'E'];
const SEATS_IN_A_ROW: u32 = 12;

/// A product and what its SKUs are made from. The SQL reads the fields by name.
#[derive(Serialize)]
pub struct Generated {
    id: String,
    category: Category,
    name: String,
    description: String,
    region: String,
    district: String,
    lat: f64,
    lng: f64,
    tags: Vec<String>,
    duration_min: Option<u32>,
    min_age: u32,
    hours: Option<Hours>,

    /// The days that get a SKU, with Monday as 1.
    weekdays: Vec<u32>,
    price: i64,
    weekend_percent: u32,
    guests: u32,
    capacity: u32,
    start: Option<Minute>,
    seats: Option<Vec<String>>,
}

/// The products of the wanted regions, one region after another.
pub fn generate(size: &SeedSize) -> Vec<Generated> {
    let parts = Parts::load();
    let mut products = Vec::new();
    for (region_number, region) in parts.regions.iter().enumerate() {
        if !is_wanted(region, &size.regions) {
            continue;
        }
        let mut generator = Generator::new(&parts, region_number);
        for _ in 0..size.scale {
            for kind in &parts.kinds {
                for copy in 0..kind.copies {
                    products.push(generator.product(kind, copy));
                }
            }
        }
    }
    products
}

fn is_wanted(region: &Region, wanted: &[String]) -> bool {
    wanted.is_empty()
        || wanted
            .iter()
            .any(|name| places::usual_name(name) == region.name)
}

/// Makes the products of one region.
struct Generator<'a> {
    names: &'a [String],
    region: &'a Region,
    region_number: usize,
    random: Rng,
    /// The number of the latest product. The first is 1.
    number: usize,
}

impl<'a> Generator<'a> {
    fn new(parts: &'a Parts, region_number: usize) -> Self {
        Self {
            names: &parts.names,
            region: &parts.regions[region_number],
            region_number,
            random: Rng::with_seed(region_number as u64),
            number: 0,
        }
    }

    fn product(&mut self, kind: &Kind, copy: u32) -> Generated {
        self.number += 1;
        let region = self.region;
        let neighbourhood = &region.neighbourhoods[self.number % region.neighbourhoods.len()];
        let is_lodging = kind.category == Category::Lodging;
        // The first of each kind never closes, so that every concept can be had on any date.
        let never_closes = copy == 0 || is_lodging;

        // Adding, dropping or reordering a draw changes every product from here on.
        let lat = self.draw_near(neighbourhood.lat);
        let lng = self.draw_near(neighbourhood.lng);
        let day_off = if never_closes {
            None
        } else {
            self.draw_day_off()
        };
        let price = self.draw_price(kind.price);
        let capacity = self.draw_capacity(kind.category);

        let mut open_days = Weekday::ALL.to_vec();
        open_days.retain(|day| Some(*day) != day_off);
        Generated {
            id: format!("demo-{}-{:03}", region.id_prefix, self.number),
            category: kind.category,
            name: format!(
                "{} {} {}",
                neighbourhood.name,
                self.business_name(),
                kind.name
            ),
            description: format!("{} (가상의 상품, fictional)", kind.description),
            region: region.name.clone(),
            district: neighbourhood.district.clone(),
            lat,
            lng,
            tags: kind.tags.clone(),
            duration_min: kind.duration_min,
            min_age: kind.min_age,
            hours: weekly_hours(kind, &open_days),
            weekdays: open_days.iter().map(|day| *day as u32 + 1).collect(),
            price,
            weekend_percent: if is_lodging {
                LODGING_WEEKEND_PERCENT
            } else {
                100
            },
            guests: kind.guests.unwrap_or(1),
            capacity,
            start: kind.start,
            seats: (kind.category == Category::Performance).then(hall),
        }
    }

    /// Strides through the names, from a different start in each region.
    fn business_name(&self) -> &str {
        const PRODUCT_STRIDE: usize = 7;
        const REGION_STRIDE: usize = 3;
        let index = self.number * PRODUCT_STRIDE + self.region_number * REGION_STRIDE;
        &self.names[index % self.names.len()]
    }

    fn draw_near(&mut self, degrees: f64) -> f64 {
        let offset = (self.random.f64() - 0.5) * SCATTER_DEGREES;
        ((degrees + offset) * STEPS_IN_A_DEGREE).round() / STEPS_IN_A_DEGREE
    }

    fn draw_day_off(&mut self) -> Option<Weekday> {
        let lot = self.random.usize(..DAY_OFF_LOTS);
        let day = *Weekday::ALL.get(lot)?;
        (day <= Weekday::Fri).then_some(day)
    }

    fn draw_price(&mut self, usual: i64) -> i64 {
        let price = usual * self.random.i64(PERCENT_OF_USUAL_PRICE) / 100;
        price / PRICE_STEP * PRICE_STEP
    }

    fn draw_capacity(&mut self, category: Category) -> u32 {
        match category {
            Category::Lodging => self.random.u32(LODGING_CAPACITY),
            _ => self.random.u32(OTHER_CAPACITY),
        }
    }
}

fn weekly_hours(kind: &Kind, open_days: &[Weekday]) -> Option<Hours> {
    let spans = kind.hours.as_ref()?;
    let days = open_days.iter().map(|day| (*day, spans.clone()));
    Some(Hours(days.collect()))
}

/// The seats of every performance, from `A-1` to `E-12`.
fn hall() -> Vec<String> {
    let mut seats = Vec::new();
    for row in SEAT_ROWS {
        for seat in 1..=SEATS_IN_A_ROW {
            seats.push(format!("{row}-{seat}"));
        }
    }
    seats
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::catalog::concepts;

    #[test]
    fn every_region_has_every_concept() {
        let products = generate(&SeedSize {
            regions: Vec::new(),
            scale: 1,
            days: 1,
        });
        assert_eq!(products.len(), 900);
        for of_region in products.chunks(150) {
            let mut found = HashSet::new();
            for product in of_region {
                let tags = product.tags.join(", ");
                let text = format!("{}\n{tags}\n{}", product.name, product.description);
                found.extend(concepts::recognise(product.category, &text));
            }
            let region = &of_region[0].region;
            for concept in concepts::all() {
                let name = concept.name.as_str();
                assert!(found.contains(name), "{region} has no {name}");
            }
        }
    }
}
