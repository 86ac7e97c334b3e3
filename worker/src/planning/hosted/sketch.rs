//! A plan as a model writes it: SKUs and times, and nothing else that could be shown to a user.

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use waypost_shared::plan::{Conditions, Day, Plan};

use super::schema::{list, object, or_null, string};
use crate::{
    catalog::{Minute, Sku},
    planning::place::Place,
};

const MOST_STOPS: usize = 200;

#[derive(Deserialize, Serialize)]
pub struct Sketch {
    stops: Vec<Choice>,
}

#[derive(Deserialize, Serialize)]
struct Choice {
    sku_id: String,
    start: Option<String>,
}

impl Sketch {
    pub fn schema() -> Value {
        let stop = object(json!({ "sku_id": string(), "start": or_null(string()) }));
        object(json!({ "stops": list(stop) }))
    }

    /// The plan, filled in from the catalog. It has no words yet, and may break any rule. The error
    /// is for the model to read.
    pub fn fill(
        &self,
        conditions: &Conditions,
        start: NaiveDate,
        places: &[Place],
    ) -> Result<Plan, String> {
        let dates = start.iter_days().take(conditions.days as usize);
        let mut days: Vec<_> = dates
            .map(|date| Day {
                date,
                items: Vec::new(),
            })
            .collect();

        for choice in self.stops.iter().take(MOST_STOPS) {
            let unknown = || format!("there is no offer {:?}", format!("{:.60}", choice.sku_id));
            let (place, sku) = choice.find_in(places).ok_or_else(unknown)?;
            let day = days
                .iter_mut()
                .find(|day| day.date == sku.date)
                .ok_or_else(unknown)?;
            day.items
                .push(place.item(sku, conditions.party(), choice.start_at(place)?));
        }

        // `HH:MM` sorts as text, and the lodging comes last.
        for day in &mut days {
            day.items
                .sort_by_key(|item| (item.start.is_none(), item.start.clone()));
        }
        let mut plan = Plan {
            days,
            ..Plan::default()
        };
        plan.total = plan
            .items()
            .map(|item| item.unit_price * i64::from(item.units))
            .sum();
        Ok(plan)
    }
}

impl Choice {
    fn find_in<'a>(&self, places: &'a [Place]) -> Option<(&'a Place, &'a Sku)> {
        places.iter().find_map(|place| {
            let sku = place.skus.iter().find(|sku| sku.id == self.sku_id)?;
            Some((place, sku))
        })
    }

    fn start_at(&self, place: &Place) -> Result<Option<Minute>, String> {
        if place.is_lodging() {
            return Ok(None);
        }
        match self.start.as_deref().map(str::parse) {
            Some(Ok(start)) => Ok(Some(start)),
            _ => Err(format!("{} needs a start as HH:MM", place.product.name)),
        }
    }
}
