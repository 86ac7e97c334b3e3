//! What the traveller must be told beside the plans.

use waypost_shared::{
    plan::{Conditions, Plan},
    search::Category,
};

use super::{Phrase, Voice, why::has};
use crate::{
    catalog::Position,
    planning::{attempt::Outcome, trip::Trip},
};

/// What no catalog could promise of these conditions.
pub fn request_warnings(conditions: &Conditions, voice: Voice) -> Vec<String> {
    let all = [
        (conditions.allergy, Phrase::WarnAllergy),
        (conditions.low_effort, Phrase::WarnAccess),
    ];
    let due = all.into_iter().filter(|(is_due, _)| *is_due);
    due.map(|(_, phrase)| voice.say(phrase, &[])).collect()
}

/// The wishes that were understood, and that the plans do not meet.
pub fn catalog_warnings(trip: &Trip, outcome: &Outcome, voice: Voice) -> Vec<String> {
    let conditions = &trip.conditions;
    let Outcome { plans, places, .. } = outcome;
    let mut warnings = Vec::new();
    if plans.is_empty() {
        return warnings;
    }

    let areas = [
        (&conditions.area, &trip.area),
        (&conditions.lodging_area, &trip.lodging_area),
    ];
    for (name, area) in areas {
        if let (Some(name), None) = (name, area) {
            warnings.push(voice.say(Phrase::WarnUnknownArea, &[name]));
        }
    }
    if let (Some(name), Some(area)) = (&conditions.lodging_area, &trip.lodging_area) {
        let mut lodgings = plans
            .iter()
            .flat_map(Plan::items)
            .filter(|it| it.category == Category::Lodging);
        if lodgings.any(|it| {
            !area.contains(
                &it.district,
                Position {
                    lat: it.lat,
                    lng: it.lng,
                },
            )
        }) {
            warnings.push(voice.say(Phrase::WarnLodgingOutside, &[name]));
        }
    }

    let tastes = conditions.tastes.iter();
    let unmet = tastes.filter(|it| !plans.iter().any(|plan| has(plan, it, trip, places)));
    let (left_out, not_sold): (Vec<_>, Vec<_>) =
        unmet.partition(|taste| places.iter().any(|place| trip.meets(place, taste)));
    for (phrase, names) in [
        (Phrase::WarnTasteNotSold, not_sold),
        (Phrase::WarnTasteLeftOut, left_out),
    ] {
        if !names.is_empty() {
            warnings.push(voice.say(phrase, &[&voice.names(&names)]));
        }
    }
    warnings
}
