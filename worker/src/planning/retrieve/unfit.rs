//! Why a product cannot be in any plan for a request.

use waypost_shared::plan::Conditions;

use crate::{catalog::places::usual_name, planning::place::Place};

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Unfit {
    #[error("it has left the catalog")]
    Gone,
    #[error("excluded: {0}")]
    Excluded(String),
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
pub fn unfit(place: &Place, conditions: &Conditions) -> Option<Unfit> {
    let product = &place.product;
    let party = conditions.party();

    if let Some(excluded) = conditions.exclude.iter().find(|wish| place.has(wish)) {
        Some(Unfit::Excluded(excluded.clone()))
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
