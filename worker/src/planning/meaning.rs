//! What a wish means in one region's catalog, and how well a place meets it.

use waypost_shared::search::Category;

use super::{
    atlas::{Area, Atlas, Entry},
    place::{NIGHT_VIEW, Place},
};
use crate::catalog::{
    concepts::{self, Concept},
    dishes::{self, Dish},
    facts::Kind,
    names::{key, letters},
    places::regions,
};

#[derive(Clone)]
pub enum Meaning {
    Concept(&'static Concept),
    Dish(&'static Dish),
    Area(Area),
    /// One place by its name, under whichever ids it has. There are none if the catalog lacks it.
    Place {
        key: String,
        ids: Vec<String>,
    },
    /// Any other word, and the products that have it in their names.
    Word {
        letters: String,
        ids: Vec<String>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    No,
    /// Only its description speaks of it.
    Loose,
    Sure,
}

impl Fit {
    fn of(is_sure: bool, is_loose: bool) -> Self {
        match (is_sure, is_loose) {
            (true, _) => Self::Sure,
            (false, true) => Self::Loose,
            (false, false) => Self::No,
        }
    }
}

impl Meaning {
    pub fn of(wish: &str, atlas: &Atlas) -> Self {
        if let Some(concept) = concepts::named(wish) {
            return Self::Concept(concept);
        }
        if let Some(dish) = dishes::named(wish) {
            return Self::Dish(dish);
        }

        let ids = |entries: &[&Entry]| entries.iter().map(|it| it.id.clone()).collect();
        let key = key(wish);
        let called = atlas.called(wish);
        // A restaurant may be called just what its neighbourhood is.
        if called.iter().any(|it| it.is_outing()) || !called.is_empty() && !atlas.is_area(wish) {
            let ids = ids(&called);
            return Self::Place { key, ids };
        }

        let like = atlas.like(wish);
        let is_landmark = is_landmark(wish);
        let sounds_like_a_place = Kind::is_said_by(wish);
        let is_area = atlas.is_area(wish) || is_landmark && !sounds_like_a_place && like.len() != 1;
        if is_area && let Some(area) = atlas.area(wish) {
            return Self::Area(area);
        }
        let ids = ids(&like);
        if is_landmark || sounds_like_a_place {
            return Self::Place { key, ids };
        }
        Self::Word {
            letters: letters(wish),
            ids,
        }
    }

    /// The products that it means by name.
    pub fn ids(&self) -> &[String] {
        match self {
            Self::Place { ids, .. } | Self::Word { ids, .. } => ids,
            _ => &[],
        }
    }

    pub fn is_concept(&self) -> bool {
        matches!(self, Self::Concept(_))
    }

    pub fn is_night_view(&self) -> bool {
        matches!(self, Self::Concept(concept) if concept.name == NIGHT_VIEW)
    }

    /// Whether it asks for this place by name.
    pub fn names(&self, place: &Place) -> bool {
        self.ids().contains(&place.product.id)
    }

    pub fn fit(&self, place: &Place) -> Fit {
        match self {
            _ if self.is_night_view() => {
                let is_said = place.concepts.contains(&NIGHT_VIEW);
                Fit::of(is_said, place.has_a_view_after_dark())
            }
            Self::Concept(concept) => {
                let name = concept.name.as_str();
                Fit::of(place.is_surely(name), place.concepts.contains(&name))
            }
            Self::Dish(dish) if place.is_lodging() || !dish.is_in(&place.letters) => Fit::No,
            Self::Dish(dish) => {
                let is_food = place.product.category == Category::Food;
                let has_stalls = place.is_surely("market") || dish.is_in(&place.key);
                Fit::of(is_food && dish.is_in(&place.key), is_food || has_stalls)
            }
            Self::Area(area) => Fit::of(place.is_outing() && place.is_in(area), false),
            Self::Place { key, .. } => Fit::of(self.names(place) || place.key == *key, false),
            Self::Word { letters, .. } => Fit::of(
                self.names(place) || place.key.contains(letters),
                place.letters.contains(letters),
            ),
        }
    }

    /// Whether a traveller who refuses this should be kept from the place. A doubt counts.
    pub fn may_be_in(&self, place: &Place) -> bool {
        match self {
            // Nobody eats at a beach because its text speaks of the restaurants there.
            Self::Concept(concept) if concept.is_eaten() && place.is_scenery() => {
                place.is_surely(&concept.name)
            }
            Self::Dish(dish) if place.is_scenery() => dish.is_in(&place.key),
            Self::Concept(concept) => {
                place.concepts.contains(&concept.name.as_str())
                    || place.product.may_have(&concept.name, &place.facts)
            }
            Self::Dish(dish) => dish.is_in(&place.letters),
            Self::Area(area) => place.is_in(area) || area.is_in_name(&place.key),
            Self::Place { key, .. } => self.names(place) || place.key.contains(key),
            Self::Word { .. } => self.fit(place) != Fit::No,
        }
    }
}

fn is_landmark(name: &str) -> bool {
    let mut landmarks = regions().iter().flat_map(|region| &region.landmarks);
    landmarks.any(|spellings| spellings.contains(&name))
}
