//! The line that says why an item is in its plan.

use chrono::NaiveDate;
use waypost_shared::{
    plan::{Item, Plan},
    search::Category,
};

use super::{Phrase, Voice};
use crate::{
    catalog::{
        Minute, Position,
        facts::{Audience, Effort},
    },
    planning::{
        compose::suits,
        daylight::sunset,
        meaning::{Fit, Meaning},
        place::Place,
        travel::hop,
        trip::Trip,
    },
};

/// The fame of about the tenth best known place.
const TOP_FAME: f64 = 0.68;

pub struct Reasons<'a> {
    trip: &'a Trip,
    places: &'a [Place],
    voice: Voice,
}

impl<'a> Reasons<'a> {
    pub fn new(trip: &'a Trip, places: &'a [Place], voice: Voice) -> Self {
        Self {
            trip,
            places,
            voice,
        }
    }

    pub fn add_to(&self, plan: &mut Plan) {
        let outings = plan.items().filter_map(|item| place_of(item, self.places));
        let outings = Vec::from_iter(outings.filter(|it| it.is_outing()).map(Place::position));
        for (number, day) in (1..).zip(&mut plan.days) {
            for item in &mut day.items {
                let Some(place) = place_of(item, self.places) else {
                    continue;
                };
                let mut parts = Vec::from_iter(self.request(item, place, day.date));
                if parts.is_empty() || place.is_lodging() {
                    parts.push(self.merit(item, place, day.date, &outings));
                }
                parts.extend(self.suitability(place, number));
                item.why = parts.join(" · ");
            }
        }
    }

    /// What was asked for that it meets.
    fn request(&self, item: &Item, place: &Place, date: NaiveDate) -> Option<String> {
        let trip = self.trip;
        let voice = self.voice;
        if trip.conditions.pinned.contains(&item.product_id) {
            return Some(voice.say(Phrase::WhyPinned, &[]));
        }
        let met: Vec<_> = trip
            .wishes()
            .filter(|wish| meets(item, place, date, wish, trip))
            .collect();
        let by_name = met.iter().find(|wish| trip.meaning(wish).names(place));
        if let Some(&wish) = by_name.or(met.first()) {
            return Some(match trip.meaning(wish) {
                meaning if meaning.is_night_view() => voice.say(Phrase::WhyNightView, &[]),
                Meaning::Place { .. } => voice.say(Phrase::WhyNamed, &[]),
                Meaning::Area(_) => voice.say(Phrase::WhyInArea, &[wish]),
                _ => voice.say(Phrase::WhyWished, &[&voice.name(wish)]),
            });
        }
        let area = trip.lodging_area.as_ref().filter(|_| place.is_lodging())?;
        let name = trip.conditions.lodging_area.as_ref()?;
        place
            .is_in(area)
            .then(|| voice.say(Phrase::WhyInArea, &[name]))
    }

    fn merit(&self, item: &Item, place: &Place, date: NaiveDate, outings: &[Position]) -> String {
        let voice = self.voice;
        let region = self.trip.atlas.region.as_str();
        let kind = voice.pick(&place.facts.kind.ko, &place.facts.kind.en);
        let fame = self.trip.atlas.fame(&item.product_id);

        match place.product.category {
            Category::Lodging => {
                let to = |at: &Position| hop(place.position().km_to(*at), &self.trip.conditions);
                let minutes: u32 = outings.iter().map(|at| to(at).minutes).sum();
                match minutes.checked_div(outings.len() as u32) {
                    Some(average) => voice.say(Phrase::WhyCentral, &[&average]),
                    None => kind.clone(),
                }
            }
            Category::Food if place.facts.kind.name == "cafe" => voice.say(Phrase::WhyRest, &[]),
            Category::Food => match place.dish() {
                Some(dish) if dish.homes.contains(&region) => {
                    voice.say(Phrase::WhyLocal, &[&region, &voice.name(dish.name)])
                }
                Some(dish) => voice.say(Phrase::WhyDish, &[&voice.name(dish.name)]),
                None => voice.say(Phrase::WhyOnTheWay, &[kind]),
            },
            _ if is_after_dark(item, date) && place.has_a_view_after_dark() => {
                voice.say(Phrase::WhyNightView, &[])
            }
            _ if fame >= TOP_FAME => voice.say(Phrase::WhyFamous, &[&region, kind]),
            _ if fame > 0.0 => voice.say(Phrase::WhyKnown, &[kind]),
            _ => voice.say(Phrase::WhyOnTheWay, &[kind]),
        }
    }

    /// How an outing suits these people on this day of the trip.
    fn suitability(&self, place: &Place, day: u32) -> Option<String> {
        let trip = self.trip;
        let facts = &place.facts;
        let phrase = if !place.is_outing() {
            return None;
        } else if trip.is_indoors_on(day) && facts.indoors == Some(true) {
            Phrase::WhyIndoors
        } else if trip.conditions.low_effort && facts.effort == Effort::Low {
            Phrase::WhyEasy
        } else if suits(place, Audience::Children, trip) {
            Phrase::WhyChildren
        } else if suits(place, Audience::Seniors, trip) {
            Phrase::WhySeniors
        } else {
            return None;
        };
        Some(self.voice.say(phrase, &[]))
    }
}

fn place_of<'p>(item: &Item, places: &'p [Place]) -> Option<&'p Place> {
    places.iter().find(|it| it.product.id == item.product_id)
}

fn is_after_dark(item: &Item, date: NaiveDate) -> bool {
    let start = item.start.as_ref().and_then(|it| it.parse::<Minute>().ok());
    start.is_some_and(|start| start >= sunset(date))
}

/// An outing is not said to be what its description only mentions.
fn meets(item: &Item, place: &Place, date: NaiveDate, wish: &str, trip: &Trip) -> bool {
    let meaning = trip.meaning(wish);
    match meaning.fit(place) {
        Fit::No => false,
        _ if meaning.is_night_view() => is_after_dark(item, date),
        Fit::Loose => !place.is_outing() || !meaning.is_concept(),
        Fit::Sure => true,
    }
}

/// Whether a plan has something that meets the wish.
pub fn has(plan: &Plan, wish: &str, trip: &Trip, places: &[Place]) -> bool {
    plan.days.iter().any(|day| {
        let meets =
            |item| place_of(item, places).is_some_and(|it| meets(item, it, day.date, wish, trip));
        day.items.iter().any(meets)
    })
}
