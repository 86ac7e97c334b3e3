//! The rules for one line of a plan.

use chrono::NaiveDate;
use waypost_shared::{plan::Item, search::Category};

use super::violation::ItemFault;
use crate::{
    catalog::{
        Minute, Sku, Span,
        facts::{Effort, Plannable},
        places::usual_name,
    },
    planning::{place::Place, trip::Trip},
};

/// When the item starts and ends, if it says both.
pub fn span(item: &Item) -> Option<Span> {
    Some(Span {
        start: item.start.as_ref()?.parse().ok()?,
        end: item.end.as_ref()?.parse().ok()?,
    })
}

/// `place` is the item's product, if the catalog has it. `day` counts from 1.
pub fn faults(
    item: &Item,
    date: NaiveDate,
    day: u32,
    place: Option<&Place>,
    trip: &Trip,
) -> Vec<ItemFault> {
    let conditions = &trip.conditions;
    let Some(place) = place else {
        return vec![ItemFault::NotOnSale];
    };
    let Some(sku) = place
        .skus
        .iter()
        .find(|sku| sku.id == item.sku_id && sku.date == date)
    else {
        return vec![ItemFault::NotOnSale];
    };

    let mut faults = Vec::new();
    let product = &place.product;
    if product.category != item.category {
        faults.push(ItemFault::OtherCategory(product.category));
    }
    if Some(usual_name(&product.region)) != conditions.region.as_deref() {
        faults.push(ItemFault::OtherRegion(product.region.clone()));
    }
    check_booking(item, sku, conditions.party(), &mut faults);
    if !place.admits(conditions) {
        faults.push(ItemFault::MinimumAge(product.min_age));
    }
    if let Some(excluded) = trip.exclusion_of(place) {
        faults.push(ItemFault::Excluded(excluded.clone()));
    }
    check_facts(place, day, trip, &mut faults);
    check_times(item, place, sku, &mut faults);
    faults
}

fn check_facts(place: &Place, day: u32, trip: &Trip, faults: &mut Vec<ItemFault>) {
    let facts = &place.facts;
    if facts.plannable == Plannable::No || trip.conditions.avoided.contains(&place.product.id) {
        faults.push(ItemFault::Barred);
    }
    if !place.is_outing() || trip.insists_on(place) {
        return;
    }
    if trip.is_indoors_on(day) && facts.indoors == Some(false) {
        faults.push(ItemFault::Outdoors);
    }
    if trip.conditions.low_effort && facts.effort != Effort::Low {
        faults.push(ItemFault::TooHard);
    }
}

fn check_booking(item: &Item, sku: &Sku, party: u32, faults: &mut Vec<ItemFault>) {
    let needed = party.div_ceil(sku.guests as u32);
    if item.units != needed {
        faults.push(ItemFault::WrongUnits(needed));
    }
    if i64::from(sku.unsold) < i64::from(needed) {
        faults.push(ItemFault::TooFewFree {
            free: sku.unsold.max(0),
            needed,
        });
    }
    if item.unit_price != sku.price {
        faults.push(ItemFault::WrongPrice {
            actual: sku.price,
            stated: item.unit_price,
        });
    }
}

fn check_times(item: &Item, place: &Place, sku: &Sku, faults: &mut Vec<ItemFault>) {
    if item.category == Category::Lodging {
        if item.start.is_some() || item.end.is_some() {
            faults.push(ItemFault::TimedLodging);
        }
        return;
    }
    let Some(Span { start, end }) = span(item) else {
        faults.push(ItemFault::Untimed);
        return;
    };

    let duration = place.product.duration();
    if end != start + duration {
        faults.push(ItemFault::WrongDuration(duration));
    }
    if sku.start.is_some_and(|fixed| Minute::from(fixed) != start) {
        faults.push(ItemFault::WrongStart(start));
    }
    if let Some(hours) = &place.hours
        && !hours
            .on(sku.date)
            .any(|open| open.start <= start && end <= open.end)
    {
        faults.push(ItemFault::Closed { start, end });
    }
}
