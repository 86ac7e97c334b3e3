//! One line of a catalog file, checked.

use std::collections::HashSet;

use chrono::{Datelike, NaiveDate};
use serde::{Deserialize, Serialize};
use waypost_shared::{Won, search::Category};

use super::{Hours, Minute, places};
use crate::platform::{label, nfc};

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProductLine {
    pub id: String,
    pub category: Category,
    pub name: String,
    pub description: Option<String>,
    pub region: String,
    pub district: Option<String>,
    pub lat: Option<f64>,
    pub lng: Option<f64>,
    pub tags: Option<Vec<String>>,
    pub duration_min: Option<u16>,
    pub min_age: Option<u8>,
    pub hours: Option<Hours>,
    #[serde(default, skip_serializing)]
    pub skus: Vec<SkuLine>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SkuLine {
    pub id: String,
    #[serde(skip_deserializing)]
    pub product_id: String,
    pub date: NaiveDate,
    pub start: Option<Minute>,
    pub price: Won,
    pub guests: Option<u16>,
    pub capacity: Option<i32>,
    pub seats: Option<Vec<String>>,
    pub holder_limit: Option<u16>,
}

fn expect(holds: bool, field: &str, value: &dyn std::fmt::Debug, expected: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(format!("{field}: {value:?} is not allowed; expected {expected}")) }
}

fn checked_label(field: &str, text: &str) -> Result<String, String> {
    label(field, text).map_err(|error| error.message)
}

impl ProductLine {
    /// The error names the field and the value.
    pub fn parse(line: &str) -> Result<Self, String> {
        let mut json = serde_json::Deserializer::from_str(line);
        let mut product: Self = serde_path_to_error::deserialize(&mut json).map_err(|error| {
            let cause = error.inner().to_string().replace(" at line 1 column ", " at character ");
            match error.path().to_string().as_str() {
                _ if !error.inner().is_data() => format!("not one JSON object on one line: {cause}"),
                "." => cause,
                path => format!("{path}: {cause}"),
            }
        })?;
        json.end().map_err(|_| "expected one product a line, but more follows it".to_owned())?;
        product.tidy()?;
        Ok(product)
    }

    fn tidy(&mut self) -> Result<(), String> {
        self.id = checked_label("id", &self.id)?;
        self.region = places::usual_name(&checked_label("region", &self.region)?).into();
        let optional = self.description.iter_mut().chain(&mut self.district).chain(self.tags.iter_mut().flatten());
        for text in optional.chain([&mut self.name]) {
            expect(!text.contains('\0'), "text", text, "no NUL character")?;
            *text = nfc(text.trim());
        }
        expect(!self.name.is_empty(), "name", &self.name, "a name")?;
        expect(self.lat.is_some() == self.lng.is_some(), "lat, lng", &(self.lat, self.lng), "both or neither")?;
        for (field, value, least, most) in [
            ("lat", self.lat, -90.0, 90.0),
            ("lng", self.lng, -180.0, 180.0),
            ("duration_min", self.duration_min.map(f64::from), 1.0, 1440.0),
            ("min_age", self.min_age.map(f64::from), 0.0, 120.0),
        ] {
            if let Some(value) = value {
                expect((least..=most).contains(&value), field, &value, &format!("{least} to {most}"))?;
            }
        }
        for (index, sku) in self.skus.iter_mut().enumerate() {
            sku.product_id.clone_from(&self.id);
            sku.tidy().map_err(|why| format!("skus[{index}].{why}"))?;
        }
        Ok(())
    }
}

impl SkuLine {
    fn tidy(&mut self) -> Result<(), String> {
        self.id = checked_label("id", &self.id)?;
        expect((2000..2200).contains(&self.date.year()), "date", &self.date, "a year from 2000 to 2199")?;
        expect((0..=1_000_000_000).contains(&self.price), "price", &self.price, "0 to 1,000,000,000 won")?;
        expect(self.start != Some(Minute(1440)), "start", &"24:00", "00:00 to 23:59")?;
        let guests = self.guests.unwrap_or(1);
        expect((1..=1000).contains(&guests), "guests", &guests, "1 to 1000")?;
        expect(self.holder_limit != Some(0), "holder_limit", &0, "1 or more")?;
        let Some(seats) = &mut self.seats else {
            let capacity = self.capacity.ok_or("capacity: missing; give capacity or seats")?;
            return expect(capacity >= 0, "capacity", &capacity, "0 or more");
        };
        let mut seen = HashSet::new();
        for seat in seats.iter_mut() {
            *seat = checked_label("seats", seat)?;
            expect(seen.insert(seat.clone()), "seats", seat, "each seat once")?;
        }
        let capacity = *self.capacity.get_or_insert(seats.len() as i32);
        expect(capacity as usize == seats.len(), "capacity", &capacity, "the number of seats, or no capacity")
    }
}
