//! Gives valid plans their words. Every title and reason is made of what was measured of the plan.

use std::fmt::Display;

use waypost_shared::{
    plan::{Item, Language, Plan},
    search::Category,
};

use super::{
    Phrase, Voice,
    why::{Reasons, has},
};
use crate::{
    catalog::{Position, facts::Audience, names::without_brackets},
    planning::{
        compose::{Slot, slot_of, suits},
        place::Place,
        recorder::BUILTIN,
        travel::{hop, ride},
        trip::Trip,
    },
};

const SIGHTS_IN_TITLE: usize = 2;

pub struct Presenter<'a> {
    trip: &'a Trip,
    places: &'a [Place],
    voice: Voice,
}

impl<'a> Presenter<'a> {
    /// `places` must hold every product of the plans.
    pub fn new(trip: &'a Trip, places: &'a [Place], language: Language) -> Self {
        Self {
            trip,
            places,
            voice: Voice(language),
        }
    }

    pub fn present(&self, plans: &mut [Plan]) {
        let reasons = Reasons::new(self.trip, self.places, self.voice);
        for plan in plans.iter_mut() {
            self.add_hops(plan);
            reasons.add_to(plan);
            plan.reason = self.reason(plan);
            plan.includes = self.includes(plan);
        }
        let titles = Vec::from_iter((0..plans.len()).map(|index| self.title(index, plans)));
        for (plan, title) in plans.iter_mut().zip(titles) {
            plan.title = title;
        }
    }

    fn places_of<'p>(&self, plan: &'p Plan) -> impl Iterator<Item = &'a Place> + use<'a, 'p> {
        let places = self.places;
        let place_of = move |item: &Item| places.iter().find(|it| it.product.id == item.product_id);
        plan.items().filter_map(place_of)
    }

    fn add_hops(&self, plan: &mut Plan) {
        let conditions = &self.trip.conditions;
        let mut home = self.trip.own_home();
        for (index, day) in plan.days.iter_mut().enumerate() {
            let gateway = self.trip.arrival.filter(|_| index == 0);
            let mut from = if index == 0 { None } else { home };
            for (order, item) in day.items.iter_mut().enumerate() {
                let to = Position {
                    lat: item.lat,
                    lng: item.lng,
                };
                item.hop = match gateway.filter(|it| order == 0 && it.is_located) {
                    Some(edge) => edge.position.map(|at| ride(at.km_to(to), conditions)),
                    None => from.map(|from| hop(from.km_to(to), conditions)),
                };
                from = Some(to);
                if item.category == Category::Lodging {
                    home = Some(to);
                }
            }
        }
    }

    fn title(&self, index: usize, plans: &[Plan]) -> String {
        let plan = &plans[index];
        let heading = self.voice.say(self.heading(index, plans), &[]);

        // What no earlier plan has says most about this one.
        let is_shared = |place: &Place| {
            let mut earlier = plans[..index].iter().flat_map(Plan::items);
            earlier.any(|it| it.product_id == place.product.id)
        };
        let standing =
            |place: &Place| self.trip.atlas.fame(&place.product.id) + place.facts.kind.draw;
        let mut sights: Vec<_> = self.places_of(plan).filter(|it| it.is_outing()).collect();
        sights.sort_by(|a, b| {
            is_shared(a)
                .cmp(&is_shared(b))
                .then(standing(b).total_cmp(&standing(a)))
        });

        let names = sights.iter().take(SIGHTS_IN_TITLE);
        let names = Vec::from_iter(names.map(|it| without_brackets(&it.product.name)));
        if names.is_empty() {
            return heading;
        }
        format!("{heading}: {}", names.join(" · "))
    }

    /// What is true of this plan and of no other.
    fn heading(&self, index: usize, plans: &[Plan]) -> Phrase {
        let plan = &plans[index];
        let leads_in = |measure: &dyn Fn(&Plan) -> f64| {
            let mut others = plans.iter().enumerate().filter(|(at, _)| *at != index);
            plans.len() > 1 && others.all(|(_, other)| measure(plan) > measure(other))
        };
        let fame = |plan: &Plan| {
            let outings = self.places_of(plan).filter(|it| it.is_outing());
            outings.map(|it| self.trip.atlas.fame(&it.product.id)).sum()
        };
        let is_cheapest = leads_in(&|plan| -plan.total as f64);
        let is_shortest = leads_in(&|plan| -f64::from(minutes_travelled(plan)));

        if is_cheapest && (index > 0 || self.trip.conditions.cheapest_first) {
            Phrase::Thrifty
        } else if is_shortest && index > 0 {
            Phrase::Compact
        } else if leads_in(&fame) {
            Phrase::Famous
        } else if plan.composer != BUILTIN {
            Phrase::Drafted
        } else if index == 0 {
            Phrase::Best
        } else {
            Phrase::Different
        }
    }

    fn reason(&self, plan: &Plan) -> String {
        let voice = self.voice;
        let conditions = &self.trip.conditions;
        let places: Vec<_> = self.places_of(plan).collect();
        let mut sentences = Vec::new();
        let mut say = |phrase, values: &[&dyn Display]| sentences.push(voice.say(phrase, values));

        let lodgings = places.iter().filter(|place| place.is_lodging());
        let mut stays: Vec<_> = lodgings.map(|it| it.product.name.as_str()).collect();
        stays.dedup();
        if !stays.is_empty() {
            say(Phrase::Stay, &[&stays.join(", ")]);
        } else if conditions.own_lodging && conditions.days > 1 {
            say(Phrase::OwnStay, &[]);
        }

        let minutes = minutes_travelled(plan) / conditions.days.max(1);
        let per_head = voice.money(plan.total / i64::from(conditions.party().max(1)));
        say(Phrase::Travel, &[&minutes, &per_head]);

        let wishes = self.trip.wishes();
        let met = Vec::from_iter(wishes.filter(|wish| has(plan, wish, self.trip, self.places)));
        if !met.is_empty() {
            say(Phrase::Has, &[&voice.names(&met)]);
        }
        if !conditions.exclude.is_empty() {
            say(Phrase::Without, &[&voice.names(&conditions.exclude)]);
        }

        let outings = places.iter().filter(|it| it.is_outing());
        let for_children = outings
            .filter(|it| suits(it, Audience::Children, self.trip))
            .count();
        if for_children > 0 {
            say(Phrase::ForChildren, &[&for_children]);
        }
        let unknown = plan.items().filter(|item| item.hours_unknown).count();
        if unknown > 0 {
            say(Phrase::HoursUnknown, &[&unknown]);
        }
        sentences.join(" ")
    }

    fn includes(&self, plan: &Plan) -> String {
        let mut parts = Vec::new();
        for day in &plan.days {
            parts.extend(day.items.iter().map(|item| match slot_of(item, day) {
                None => Phrase::Nights,
                Some(Slot::Lunch | Slot::Dinner) => Phrase::Meals,
                Some(Slot::Coffee) => Phrase::Cafes,
                Some(_) => Phrase::Outings,
            }));
        }
        let counted = [
            Phrase::Nights,
            Phrase::Meals,
            Phrase::Cafes,
            Phrase::Outings,
        ]
        .map(|phrase| {
            let count = parts.iter().filter(|part| **part == phrase).count();
            (count > 0).then(|| self.voice.say(phrase, &[&count]))
        });
        let counted = Vec::from_iter(counted.into_iter().flatten()).join(", ");
        let party = self.trip.conditions.party();
        self.voice.say(Phrase::Includes, &[&party, &counted])
    }
}

fn minutes_travelled(plan: &Plan) -> u32 {
    let hops = plan.items().filter_map(|item| item.hop);
    hops.map(|hop| hop.minutes).sum()
}
