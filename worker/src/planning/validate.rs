//! The plan rules, as a pure check. It shares no decision with the composer: it only reads the same facts.

use std::collections::HashSet;

use chrono::Days;
use waypost_shared::{
    plan::{Conditions, Day, Item, Pace, Plan},
    search::Category,
    text::won,
};

use super::stock::{Place, youngest};
use crate::catalog::{Minute, places::usual_name};

const SPEED_KM_PER_HOUR: f64 = 40.0;
const LUNCH: std::ops::RangeInclusive<i32> = 660..=840;
const DINNER: std::ops::RangeInclusive<i32> = 1020..=1230;

/// Every rule that the plan breaks, given the facts and the plans already accepted.
pub fn violations(
    plan: &Plan,
    conditions: &Conditions,
    facts: &[Place],
    others: &[Plan],
) -> Vec<String> {
    let mut check = Check {
        conditions,
        facts,
        broken: Vec::new(),
    };
    check.rule(plan.days.len() == conditions.days as usize, || {
        format!("it has {} days, not {}", plan.days.len(), conditions.days)
    });
    for (index, day) in plan.days.iter().enumerate() {
        let due = conditions
            .start_date
            .map(|start| start + Days::new(index as u64));
        check.rule(Some(day.date) == due, || {
            format!("day {} is on {}", index + 1, day.date)
        });
        day.items.iter().for_each(|item| check.item(day, item));
        check.day(day, index + 1 == plan.days.len());
    }
    let total: i64 = plan
        .items()
        .map(|item| item.unit_price * i64::from(item.units))
        .sum();
    check.rule(plan.total == total, || {
        format!("its items cost {}, not {}", won(total), won(plan.total))
    });
    check.rule(
        conditions.budget.is_none_or(|budget| total <= budget),
        || format!("{} is over the budget", won(total)),
    );
    for must in &conditions.include {
        let met = plan
            .items()
            .filter_map(|item| check.place(item))
            .any(|place| place.has(must));
        check.rule(met, || format!("it has no {must}"));
    }
    let mut seen = HashSet::new();
    for item in plan
        .items()
        .filter(|item| item.category != Category::Lodging)
    {
        check.rule(seen.insert(&item.product_id), || {
            format!("{} is in it twice", item.name)
        });
    }
    let products = |plan: &Plan| {
        plan.items()
            .map(|item| item.product_id.clone())
            .collect::<HashSet<_>>()
    };
    for (own, other) in others.iter().map(|other| (products(plan), products(other))) {
        let shared = own.intersection(&other).count();
        check.rule(2 * shared <= own.len().min(other.len()), || {
            format!("it shares {shared} products with another plan")
        });
    }
    check.broken
}

struct Check<'a> {
    conditions: &'a Conditions,
    facts: &'a [Place],
    broken: Vec<String>,
}

fn times(item: &Item) -> Option<(i32, i32)> {
    let minute = |time: &Option<String>| Some(time.as_ref()?.parse::<Minute>().ok()?.0);
    minute(&item.start).zip(minute(&item.end))
}

fn great_circle_km(from: &Place, to: &Place) -> f64 {
    let radians = |place: &Place| {
        [place.product.lat, place.product.lng]
            .map(|degrees| degrees.unwrap_or(f64::NAN).to_radians())
    };
    let ([lat1, lng1], [lat2, lng2]) = (radians(from), radians(to));
    let haversine = ((lat2 - lat1) / 2.0).sin().powi(2)
        + lat1.cos() * lat2.cos() * ((lng2 - lng1) / 2.0).sin().powi(2);
    2.0 * 6371.0 * haversine.sqrt().asin()
}

impl<'a> Check<'a> {
    fn rule(&mut self, holds: bool, otherwise: impl FnOnce() -> String) {
        self.broken.extend((!holds).then(otherwise));
    }

    fn place(&self, item: &Item) -> Option<&'a Place> {
        self.facts
            .iter()
            .find(|place| place.product.id == item.product_id)
    }

    fn item(&mut self, day: &Day, item: &Item) {
        let (conditions, name) = (self.conditions, format!("{} on {}", item.name, day.date));
        let found = self.place(item).and_then(|place| {
            Some((
                place,
                place
                    .skus
                    .iter()
                    .find(|sku| sku.id == item.sku_id && sku.date == day.date)?,
            ))
        });
        let Some((place, sku)) = found else {
            return self.broken.push(format!("{name} is not on sale"));
        };
        let (product, units) = (
            &place.product,
            conditions.party().div_ceil(sku.guests as u32),
        );
        self.rule(product.category == item.category, || {
            format!("{name} is {}", product.category)
        });
        self.rule(
            Some(usual_name(&product.region)) == conditions.region.as_deref(),
            || format!("{name} is in {}", product.region),
        );
        self.rule(item.units == units, || {
            format!("{name} needs {units} units")
        });
        self.rule(i64::from(sku.unsold) >= units.into(), || {
            format!(
                "{name} has {} free, and {units} are needed",
                sku.unsold.max(0)
            )
        });
        self.rule(item.unit_price == sku.price, || {
            format!(
                "{name} costs {}, not {}",
                won(sku.price),
                won(item.unit_price)
            )
        });
        self.rule(product.min_age as u32 <= youngest(conditions), || {
            format!("{name} is for ages {} and up", product.min_age)
        });
        for excluded in &conditions.exclude {
            self.rule(!place.has(excluded), || {
                format!("{name} is {excluded}, which is excluded")
            });
        }
        if item.category == Category::Lodging {
            return self.rule(item.start.is_none() && item.end.is_none(), || {
                format!("{name} is a lodging with a time")
            });
        }
        let Some((start, end)) = times(item) else {
            return self.broken.push(format!("{name} has no start or end"));
        };
        self.rule(end - start == product.duration(), || {
            format!("{name} takes {} minutes", product.duration())
        });
        self.rule(
            sku.start.is_none_or(|fixed| Minute::from(fixed).0 == start),
            || format!("{name} does not begin at {}", Minute(start)),
        );
        let open = place.hours.as_ref().is_none_or(|hours| {
            hours
                .on(day.date)
                .any(|(opens, closes)| opens <= start && end <= closes)
        });
        self.rule(open, || {
            format!(
                "{name} is not open from {} to {}",
                Minute(start),
                Minute(end)
            )
        });
    }

    fn day(&mut self, day: &Day, is_last: bool) {
        let date = day.date;
        let count = |wanted: &[Category]| {
            day.items
                .iter()
                .filter(|item| wanted.contains(&item.category))
                .count()
        };
        let (nights, outings) = (
            count(&[Category::Lodging]),
            count(&[Category::Activity, Category::Performance]),
        );
        self.rule(nights == usize::from(!is_last), || {
            format!("{date} has {nights} lodgings")
        });
        let most = match self.conditions.pace {
            Pace::Relaxed => 2,
            Pace::Normal => 3,
            Pace::Packed => 5,
        };
        self.rule((1..=most).contains(&outings), || {
            format!("{date} has {outings} activities, where 1 to {most} fit the pace")
        });
        let meals: Vec<_> = day
            .items
            .iter()
            .filter(|item| item.category == Category::Food)
            .filter_map(times)
            .collect();
        self.rule(meals.iter().any(|(start, _)| LUNCH.contains(start)), || {
            format!("{date} has no lunch")
        });
        self.rule(
            is_last || meals.iter().any(|(start, _)| DINNER.contains(start)),
            || format!("{date} has no dinner"),
        );

        let mut visits: Vec<_> = day
            .items
            .iter()
            .filter_map(|item| Some((times(item)?, self.place(item)?)))
            .collect();
        visits.sort_by_key(|(times, _)| *times);
        for (((_, leaves), from), ((arrives, _), to)) in visits.iter().zip(visits.iter().skip(1)) {
            let journey = great_circle_km(from, to) / SPEED_KM_PER_HOUR * 60.0;
            self.rule(f64::from(arrives - leaves) >= journey, || {
                format!(
                    "on {date}, {} cannot be reached in time from {}",
                    to.product.name, from.product.name
                )
            });
        }
    }
}

#[cfg(test)]
mod tests;
