//! Why a product cannot be in any plan for a request.

use crate::{
    catalog::{
        facts::{Effort, Plannable},
        places::usual_name,
    },
    planning::{place::Place, trip::Trip},
};

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Unfit {
    #[error("it has left the catalog")]
    Gone,
    #[error("excluded: {0}")]
    Excluded(String),
    #[error("a follow-up turned it down")]
    Avoided,
    #[error("the shop keeps it out of plans")]
    NotPlannable,
    #[error("a {0} is planned only when it is asked for by name")]
    OnRequest(&'static str),
    #[error("it is outdoors")]
    Outdoors,
    #[error("it takes {0} effort")]
    Effort(Effort),
    #[error("it is in {0}")]
    Elsewhere(String),
    #[error("its minimum age is {0}")]
    MinimumAge(i32),
    #[error("it has no position")]
    NoPosition,
    #[error("its hours cannot be read")]
    UnreadableHours,
    #[error("no stock for {party} on these dates")]
    NoStock { party: u32 },
}

/// The first reason that applies, if one does.
pub fn unfit(place: &Place, trip: &Trip) -> Option<Unfit> {
    let conditions = &trip.conditions;
    let product = &place.product;
    let facts = &place.facts;
    let party = conditions.party();
    let is_optional_outing = || place.is_outing() && !trip.insists_on(place);

    if let Some(excluded) = trip.exclusion_of(place) {
        Some(Unfit::Excluded(excluded.clone()))
    } else if conditions.avoided.contains(&product.id) {
        Some(Unfit::Avoided)
    } else if facts.plannable == Plannable::No {
        Some(Unfit::NotPlannable)
    } else if facts.plannable == Plannable::OnRequest && !trip.asks_by_name_for(place) {
        Some(Unfit::OnRequest(&facts.kind.en))
    } else if conditions.indoors && facts.indoors == Some(false) && is_optional_outing() {
        Some(Unfit::Outdoors)
    } else if conditions.low_effort && facts.effort > Effort::Low && is_optional_outing() {
        Some(Unfit::Effort(facts.effort))
    } else if Some(usual_name(&product.region)) != conditions.region.as_deref() {
        Some(Unfit::Elsewhere(product.region.clone()))
    } else if !place.admits(conditions) {
        Some(Unfit::MinimumAge(product.min_age))
    } else if product.lat.is_none() {
        Some(Unfit::NoPosition)
    } else if product.opening_hours().is_err() {
        Some(Unfit::UnreadableHours)
    } else if !place.skus.iter().any(|sku| sku.has_room_for(party)) {
        Some(Unfit::NoStock { party })
    } else {
        None
    }
}
