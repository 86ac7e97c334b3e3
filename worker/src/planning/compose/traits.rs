//! What the search asks of a place again and again, worked out once.

use std::collections::HashMap;

use waypost_shared::search::Category;

use super::appeal;
use crate::{
    catalog::{concepts, dishes},
    planning::{
        meaning::{Fit, Meaning},
        place::Place,
        trip::Trip,
    },
};

/// Two meals are alike if they share one of these.
const STAPLES: [&str; 6] = ["pork", "beef", "chicken", "noodles", "seafood", "raw_fish"];

/// One bit for each entry of a list.
pub type Bits = u64;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fare {
    Meal,
    Snack,
    Cafe,
    Bar,
}

pub struct Traits {
    /// The index of the first place that is the same place as this one.
    pub site: usize,
    pub is_named: bool,
    /// The [`Goal`]s that it meets, on the right day and at the right hour.
    pub goals: Bits,
    pub tastes: Bits,
    pub worth: f64,
    /// Places that share a bit make a dull plan together.
    pub likeness: u128,
    /// The bit of the dish that it is known for.
    pub dish: u128,
    pub fare: Fare,
}

/// Something that every plan must have.
pub struct Goal<'a> {
    pub wanted: Wanted<'a>,
    /// The index of its day, if it has one.
    pub day: Option<usize>,
}

pub enum Wanted<'a> {
    Wish(&'a Meaning),
    Product(&'a str),
}

impl<'a> Goal<'a> {
    pub fn all_of(trip: &'a Trip) -> Vec<Self> {
        let conditions = &trip.conditions;
        let goal = |wanted, day| Self { wanted, day };
        let wish = |name: &str| Wanted::Wish(trip.meaning(name));

        let musts = conditions.include.iter().map(|it| goal(wish(it), None));
        let of_days = trip.day_wishes();
        let of_days =
            of_days.map(|it| goal(wish(&it.wish), Some(it.day.saturating_sub(1) as usize)));
        let pinned = conditions
            .pinned
            .iter()
            .map(|id| goal(Wanted::Product(id), None));
        musts.chain(of_days).chain(pinned).collect()
    }

    pub fn needs_darkness(&self) -> bool {
        matches!(self.wanted, Wanted::Wish(meaning) if meaning.is_night_view())
    }
}

/// The bits of the entries that pass a test.
pub fn bits<T>(entries: impl IntoIterator<Item = T>, test: impl Fn(T) -> bool) -> Bits {
    let numbered = (0..Bits::BITS).zip(entries);
    numbered.fold(0, |bits, (bit, entry)| {
        bits | Bits::from(test(entry)) << bit
    })
}

/// The traits of each place, in the same order.
pub fn traits(trip: &Trip, goals: &[Goal], places: &[Place]) -> Vec<Traits> {
    let goal_fits = Vec::from_iter(goals.iter().map(|goal| match goal.wanted {
        Wanted::Wish(meaning) => fits(meaning, places),
        Wanted::Product(id) => places.iter().map(|it| it.product.id == id).collect(),
    }));
    let tastes = trip.conditions.tastes.iter();
    let taste_fits = Vec::from_iter(tastes.map(|it| fits(trip.meaning(it), places)));

    let sites = sites(places);
    let traits_of = |(index, place): (usize, &Place)| {
        let dish = place.dish();
        let dish_number = dishes::all().iter().position(|it| Some(it) == dish);
        Traits {
            site: sites[index],
            is_named: trip.asks_by_name_for(place),
            goals: bits(&goal_fits, |fits| fits[index]),
            tastes: bits(&taste_fits, |fits| fits[index]),
            worth: appeal::worth(place, dish, trip),
            likeness: likeness(place),
            dish: dish_number.map_or(0, |number| 1 << (number as u32 % u128::BITS)),
            fare: match place.facts.kind.name.as_str() {
                "cafe" => Fare::Cafe,
                "bar" => Fare::Bar,
                "snack" => Fare::Snack,
                _ => Fare::Meal,
            },
        }
    };
    places.iter().enumerate().map(traits_of).collect()
}

/// Which places will do for a wish. A park that mentions a temple does only if there is no temple,
/// but a restaurant serves what its menu mentions.
fn fits(meaning: &Meaning, places: &[Place]) -> Vec<bool> {
    let fits = Vec::from_iter(places.iter().map(|place| meaning.fit(place)));
    let is_sure_outing = |(place, fit): (&Place, &Fit)| *fit == Fit::Sure && !place.is_lodging();
    let has_sure = places.iter().zip(&fits).any(is_sure_outing);
    let will_do = |(place, fit): (&Place, Fit)| match fit {
        Fit::Sure => true,
        Fit::Loose => {
            !has_sure || place.product.category == Category::Food || meaning.is_night_view()
        }
        Fit::No => false,
    };
    places.iter().zip(fits).map(will_do).collect()
}

/// Two branches of one restaurant are one place too, as far as a traveller cares.
fn sites(places: &[Place]) -> Vec<usize> {
    let mut by_name = HashMap::new();
    let mut sites: Vec<usize> = Vec::new();
    for (index, place) in places.iter().enumerate() {
        let twin = places[..index].iter().position(|it| it.is_same_as(place));
        let site = twin.map_or(index, |twin| sites[twin]);
        let is_food = place.product.category == Category::Food;
        sites.push(if is_food {
            *by_name.entry(&place.key).or_insert(site)
        } else {
            site
        });
    }
    sites
}

/// The low bits are kinds of place, and the high ones concepts.
fn likeness(place: &Place) -> u128 {
    let kind = place.facts.kind;
    let is_telling = |name: &str| match place.product.category {
        Category::Food => STAPLES.contains(&name) && place.concepts.contains(&name),
        _ => kind.concepts.iter().any(|concept| concept == name),
    };
    let of_concepts = bits(concepts::all(), |concept| is_telling(&concept.name));
    let of_kind = Bits::from(place.is_outing()) << (kind.index() as u32 % Bits::BITS);
    u128::from(of_concepts) << Bits::BITS | u128::from(of_kind)
}
