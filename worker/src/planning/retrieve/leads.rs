//! Products that are worth a look, before anything is known of their stock.

use waypost_shared::{plan::Candidate, search::Category};

use super::{Breadth, Unfit};
use crate::{
    catalog::Position,
    planning::{
        atlas::{Area, Entry},
        meaning::Meaning,
        place::Place,
        trip::Trip,
    },
    search::Ranked,
};

/// How many products one name may stand for.
const PER_NAME: usize = 12;
const OUTINGS_PER_AREA: usize = 24;
const RESTAURANTS_PER_OUTING: usize = 5;
/// A restaurant beside one outing serves any other within this distance too.
const SAME_BLOCK_KM: f64 = 0.4;
const LODGINGS_PER_SPOT: usize = 5;

pub struct Lead {
    pub id: String,
    name: String,
    category: Category,
    word_rank: Option<u32>,
    vector_rank: Option<u32>,
    /// From 1, in the list that it came from.
    rank: u32,
}

impl Lead {
    pub fn into_candidate(self, dropped: Option<&Unfit>) -> Candidate {
        Candidate {
            product_id: self.id,
            name: self.name,
            category: self.category,
            bm25_rank: self.word_rank,
            vector_rank: self.vector_rank,
            fused_rank: self.rank,
            dropped: dropped.map(ToString::to_string),
        }
    }
}

pub fn ranked(hits: Vec<Ranked>) -> Vec<Lead> {
    let lead = |(rank, hit): (u32, Ranked)| Lead {
        id: hit.id,
        name: hit.name,
        category: hit.category,
        word_rank: hit.word_rank,
        vector_rank: hit.vector_rank,
        rank,
    };
    (1..).zip(hits).map(lead).collect()
}

fn listed<'e>(entries: impl IntoIterator<Item = &'e Entry>) -> Vec<Lead> {
    let lead = |(rank, entry): (u32, &Entry)| Lead {
        id: entry.id.clone(),
        name: entry.name.clone(),
        category: entry.category,
        word_rank: None,
        vector_rank: None,
        rank,
    };
    (1..).zip(entries).map(lead).collect()
}

/// What the request names, what is in the areas that it names, and what is best known.
pub fn from_atlas(trip: &Trip, kept: &[String], breadth: Breadth) -> Vec<Lead> {
    let conditions = &trip.conditions;
    let entries = || trip.atlas.entries().iter();

    let mut named: Vec<_> = kept.iter().chain(&conditions.pinned).collect();
    let mut areas: Vec<_> = trip.area.iter().collect();
    for wish in trip.wishes() {
        match trip.meaning(wish) {
            Meaning::Area(area) => areas.push(area),
            other => named.extend(other.ids().iter().take(PER_NAME)),
        }
    }
    let mut leads = listed(entries().filter(|entry| named.contains(&&entry.id)));

    let per_area = breadth.times(OUTINGS_PER_AREA + 4 * conditions.days as usize);
    for area in areas {
        leads.extend(listed(outings_in(trip, area, per_area)));
    }

    // Rain or a wheelchair rules out most of the best known.
    let spare = if conditions.indoors || conditions.low_effort {
        2
    } else {
        1
    };
    for category in Category::ALL {
        let count = match category {
            Category::Activity => spare * (10 * conditions.days as usize + 30),
            Category::Food => 6 * conditions.days as usize,
            Category::Lodging if trip.nights_to_book() == 0 => 0,
            Category::Lodging | Category::Performance => 6,
        };
        let known = entries().filter(|it| it.category == *category && it.fame > 0.0);
        leads.extend(listed(known.take(breadth.times(count))));
    }
    leads
}

/// The best known outings in an area, and those nearest its middle.
fn outings_in<'t>(trip: &'t Trip, area: &Area, count: usize) -> Vec<&'t Entry> {
    let is_inside = |it: &&Entry| {
        it.position
            .is_some_and(|at| area.contains(&it.district, at))
    };
    let known = trip.atlas.entries().iter();
    let known = known.filter(|it| it.is_outing() && it.fame > 0.0);
    let mut outings: Vec<_> = known.filter(is_inside).take(count).collect();
    outings.extend(trip.atlas.nearest(Category::Activity, area.centre, count));
    outings
}

/// Restaurants beside the outings that are most likely to be chosen, and lodgings among them.
pub fn near_outings(trip: &Trip, places: &[Place], kept: &[String], breadth: Breadth) -> Vec<Lead> {
    let promise = |place: &Place| {
        let is_wished = trip.wishes().any(|wish| trip.meets(place, wish));
        let is_in_area = trip.area.as_ref().is_some_and(|area| place.is_in(area));
        let is_fixed = trip.asks_by_name_for(place) || kept.contains(&place.product.id);
        let asked = 3 * u8::from(is_fixed) + u8::from(is_wished) + u8::from(is_in_area);
        f64::from(asked) + 2.0 * trip.atlas.fame(&place.product.id) + place.facts.kind.draw
    };
    let outings = places.iter().filter(|place| place.is_outing());
    let mut outings: Vec<_> = outings.map(|it| (promise(it), it.position())).collect();
    outings.sort_by(|a, b| b.0.total_cmp(&a.0));

    let mut spots: Vec<Position> = trip.lodging_area.iter().map(|it| it.centre).collect();
    spots.extend(trip.arrival.and_then(|edge| edge.position));
    for (_, position) in outings {
        if spots
            .iter()
            .all(|spot| spot.km_to(position) > SAME_BLOCK_KM)
        {
            spots.push(position);
        }
    }
    spots.truncate(5 * trip.conditions.days as usize + 10);

    let near =
        |category, spot, count| listed(trip.atlas.nearest(category, spot, breadth.times(count)));
    let mut leads = Vec::new();
    for spot in &spots {
        leads.extend(near(Category::Food, *spot, RESTAURANTS_PER_OUTING));
    }
    if trip.nights_to_book() > 0 {
        match trip.lodging_area.as_ref().or(trip.area.as_ref()) {
            Some(area) => leads.extend(near(Category::Lodging, area.centre, 3 * LODGINGS_PER_SPOT)),
            None => {
                for spot in spots
                    .iter()
                    .take(4)
                    .copied()
                    .chain(Position::median(&spots))
                {
                    leads.extend(near(Category::Lodging, spot, LODGINGS_PER_SPOT));
                }
            }
        }
    }
    leads
}
