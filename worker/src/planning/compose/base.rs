//! The plan that a follow-up starts from, and what keeping to it is worth.

use std::collections::HashMap;

use waypost_shared::{
    plan::{Day, Item, Plan},
    search::Category,
};

use super::{appeal, menu::Pool, timetable::Slot, weights};
use crate::{catalog::Minute, planning::trip::Trip};

/// What is to be revised, and how far.
#[derive(Clone)]
pub struct Original {
    pub plan: Plan,
    /// As it was when the plan was made.
    pub trip: Trip,
    /// Products that go with nothing in their place.
    pub dropped: Vec<String>,
}

/// Where a product stood.
#[derive(Clone, Copy)]
pub struct Anchor {
    pub day: usize,
    /// A lodging has none.
    pub slot: Option<Slot>,
    pub start: Option<Minute>,
}

#[derive(Default)]
pub struct Base {
    /// By the index of the place.
    anchors: HashMap<usize, Anchor>,
    /// For each day whose shape is to stay, the slots that its visits were in.
    shapes: HashMap<usize, Vec<Slot>>,
}

impl Base {
    pub fn new(original: &Original, pool: &Pool) -> Self {
        let before = &original.trip;
        let now = pool.trip;
        let mut base = Self::default();
        for (index, day) in original.plan.days.iter().enumerate() {
            let mut shape = Vec::new();
            for item in &day.items {
                let slot = slot_of(item, day);
                if !original.dropped.contains(&item.product_id) {
                    shape.extend(slot);
                }
                let mut ids = pool.places.iter().map(|place| &place.product.id);
                let Some(at) = ids.position(|id| *id == item.product_id) else {
                    continue;
                };

                let place = &pool.places[at];
                let number = index as u32 + 1;
                let objection =
                    |trip| appeal::misfit(place, trip) + appeal::remoteness(place, number, trip);
                if objection(now) - objection(before) < weights::GRAVE_OBJECTION {
                    base.anchors.entry(at).or_insert(Anchor {
                        day: index,
                        slot,
                        start: start_of(item),
                    });
                }
            }
            if keeps_its_shape(index, before, now) {
                base.shapes.insert(index, shape);
            }
        }
        base
    }

    pub fn anchor(&self, place: usize) -> Option<Anchor> {
        self.anchors.get(&place).copied()
    }

    /// The points for a visit to a place, after so many outings on that day.
    pub fn points(
        &self,
        place: usize,
        day: usize,
        slot: Slot,
        start: Minute,
        outings: usize,
    ) -> f64 {
        let mut points = match self.anchor(place) {
            Some(anchor) if anchor.day == day && anchor.slot == Some(slot) => {
                let shift = anchor.start.map_or(0, |was| (start - was).abs());
                return weights::KEPT - f64::from(shift) / weights::SHIFTED_MINUTES_PER_POINT;
            }
            // Taking it early would cost what it is worth in its own place, which is still to come.
            Some(anchor)
                if (anchor.day, anchor.slot) > (day, Some(slot))
                    && self.shapes.contains_key(&anchor.day) =>
            {
                -weights::KEPT_ELSEWHERE
            }
            Some(_) => weights::KEPT_ELSEWHERE,
            None => 0.0,
        };

        if let Some(shape) = self.shapes.get(&day) {
            let outings_by_now = shape
                .iter()
                .filter(|it| it.is_outing() && **it <= slot)
                .count();
            let has_room = shape.contains(&slot) && (!slot.is_outing() || outings < outings_by_now);
            points += if has_room {
                weights::KEPT_ELSEWHERE
            } else {
                -weights::UNASKED_VISIT
            };
        }
        points
    }
}

/// Whether a day has as much time in it, and the same pace, as it had.
fn keeps_its_shape(index: usize, before: &Trip, now: &Trip) -> bool {
    let edges = |trip: &Trip| {
        let conditions = &trip.conditions;
        let is_last = index + 1 == conditions.days as usize;
        let arrive = conditions.arrive.clone().filter(|_| index == 0);
        let depart = conditions.depart.clone().filter(|_| is_last);
        (is_last, arrive, depart, conditions.pace)
    };
    index < now.conditions.days as usize && edges(before) == edges(now)
}

fn start_of(item: &Item) -> Option<Minute> {
    item.start.as_ref()?.parse().ok()
}

/// The part of its day that an item is in. A lodging is in none.
pub fn slot_of(item: &Item, day: &Day) -> Option<Slot> {
    let start = start_of(item)?;
    let meal_at = |start: Minute| match start {
        _ if start <= Minute::at(14, 0) => Slot::Lunch,
        _ if start < Minute::at(17, 0) => Slot::Coffee,
        _ => Slot::Dinner,
    };
    if item.category == Category::Food {
        return Some(meal_at(start));
    }

    let meals = day.items.iter().filter(|it| it.category == Category::Food);
    let meals = Vec::from_iter(meals.filter_map(start_of));
    let time_of = |slot| meals.iter().copied().find(|start| meal_at(*start) == slot);
    Some(
        if start < time_of(Slot::Lunch).unwrap_or(Minute::at(12, 0)) {
            Slot::Morning
        } else if start < time_of(Slot::Dinner).unwrap_or(Minute::at(19, 0)) {
            Slot::Afternoon
        } else {
            Slot::Evening
        },
    )
}
