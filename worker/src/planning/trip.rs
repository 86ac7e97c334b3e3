//! A request's conditions with their names looked up in the catalog. Every later stage reads this.

use std::{collections::HashMap, sync::Arc};

use chrono::NaiveDate;
use waypost_shared::plan::{Conditions, DayWish, Gateway};

use super::{
    atlas::{Area, Atlas},
    meaning::{Fit, Meaning},
    place::Place,
};
use crate::catalog::{Minute, Position};

#[derive(Clone)]
pub struct Trip {
    pub conditions: Conditions,
    pub atlas: Arc<Atlas>,
    meanings: HashMap<String, Meaning>,
    /// `None` also if the catalog knows no such place.
    pub area: Option<Area>,
    pub lodging_area: Option<Area>,
    pub arrival: Option<Edge>,
    pub departure: Option<Edge>,
}

/// When and where the party enters or leaves the region.
#[derive(Debug, Clone, Copy)]
pub struct Edge {
    pub at: Minute,
    pub is_by_air: bool,
    /// The station or airport if products are named after it, and else the middle of the region.
    pub position: Option<Position>,
    /// Whether that is the station's or the airport's own.
    pub is_located: bool,
}

impl Trip {
    pub fn new(conditions: Conditions, atlas: Arc<Atlas>) -> Self {
        let of_days = conditions.day_wishes.iter().map(|it| &it.wish);
        let wished = conditions.include.iter().chain(&conditions.tastes);
        let all = wished.chain(of_days).chain(&conditions.exclude);
        let meanings = all.map(|wish| (wish.clone(), Meaning::of(wish, &atlas)));

        let area = |name: &Option<String>| atlas.area(name.as_ref()?);
        Self {
            meanings: meanings.collect(),
            area: area(&conditions.area),
            lodging_area: area(&conditions.lodging_area),
            arrival: Edge::new(&conditions.arrive, conditions.arrive_at, &atlas),
            departure: Edge::new(&conditions.depart, conditions.depart_from, &atlas),
            conditions,
            atlas,
        }
    }

    /// The same trip after a change to its conditions.
    pub fn with(&self, change: impl FnOnce(&mut Conditions)) -> Self {
        let mut conditions = self.conditions.clone();
        change(&mut conditions);
        Self::new(conditions, self.atlas.clone())
    }

    pub fn starting_on(&self, date: Option<NaiveDate>) -> Self {
        let mut trip = self.clone();
        trip.conditions.start_date = date;
        trip
    }

    /// `wish` must be one of the conditions'.
    pub fn meaning(&self, wish: &str) -> &Meaning {
        &self.meanings[wish]
    }

    pub fn meets(&self, place: &Place, wish: &str) -> bool {
        self.meaning(wish).fit(place) != Fit::No
    }

    /// The wishes for single days that a place can meet.
    pub fn day_wishes(&self) -> impl Iterator<Item = &DayWish> {
        let all = self.conditions.day_wishes.iter();
        all.filter(|it| it.wish != DayWish::INDOORS)
    }

    /// What every plan must have, on whichever day.
    pub fn musts(&self) -> impl Iterator<Item = &String> {
        let of_days = self.day_wishes().map(|it| &it.wish);
        self.conditions.include.iter().chain(of_days)
    }

    /// The musts, and then the tastes.
    pub fn wishes(&self) -> impl Iterator<Item = &String> {
        self.musts().chain(&self.conditions.tastes)
    }

    /// Whether the outings of this day, counted from 1, are to be under a roof.
    pub fn is_indoors_on(&self, day: u32) -> bool {
        let mut wishes = self.conditions.day_wishes.iter();
        self.conditions.indoors || wishes.any(|it| it.day == day && it.wish == DayWish::INDOORS)
    }

    pub fn asks_by_name_for(&self, place: &Place) -> bool {
        self.conditions.pinned.contains(&place.product.id)
            || self.wishes().any(|wish| self.meaning(wish).names(place))
    }

    /// Whether the party wants it whatever the weather and the effort.
    pub fn insists_on(&self, place: &Place) -> bool {
        let is_must = |wish: &String| match self.meaning(wish) {
            Meaning::Concept(_) => self.meaning(wish).fit(place) == Fit::Sure,
            _ => false,
        };
        self.asks_by_name_for(place) || self.musts().any(is_must)
    }

    /// The exclusion that keeps the party from a place, if one does. A place that they named is
    /// given the benefit of a doubt.
    pub fn exclusion_of(&self, place: &Place) -> Option<&String> {
        let is_named = self.asks_by_name_for(place);
        self.conditions.exclude.iter().find(|wish| {
            let meaning = self.meaning(wish);
            match meaning {
                // "Not that district, but for this one sight."
                Meaning::Area(_) if is_named => false,
                _ if is_named => meaning.fit(place) == Fit::Sure,
                _ => meaning.may_be_in(place),
            }
        })
    }

    /// How many nights need a lodging.
    pub fn nights_to_book(&self) -> usize {
        if self.conditions.own_lodging {
            return 0;
        }
        self.conditions.days.saturating_sub(1) as usize
    }

    /// Where the party's own lodging is, if they said.
    pub fn own_home(&self) -> Option<Position> {
        let area = self.lodging_area.as_ref()?;
        self.conditions.own_lodging.then_some(area.centre)
    }
}

impl Edge {
    fn new(time: &Option<String>, gateway: Option<Gateway>, atlas: &Atlas) -> Option<Self> {
        let at = time.as_ref()?.parse().ok()?;
        let name = gateway.map(|gateway| match gateway {
            Gateway::Station => format!("{}역", atlas.region),
            Gateway::Airport => "공항".into(),
        });
        let own = name.and_then(|name| atlas.middle_of_namesakes(&name));
        Some(Self {
            at,
            is_by_air: gateway == Some(Gateway::Airport),
            position: own.or_else(|| atlas.centre()),
            is_located: own.is_some(),
        })
    }
}
