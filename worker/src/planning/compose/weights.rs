//! What the composer likes and dislikes, in points. A route with more points is a better plan.
//!
//! For scale, the product that ranks first in its category is worth one point.

use crate::planning::wording::Phrase;

/// For each taste that the route did not meet before.
pub const NEW_TASTE: f64 = 3.0;
/// Against each kind of place that the route has already.
pub const SAME_KIND: f64 = 1.3;
/// The same, for a place that meets a wish: more of what was asked for is less dull.
pub const SAME_KIND_IF_WISHED: f64 = 0.4;
/// Against moving to another lodging.
pub const CHANGE_OF_LODGING: f64 = 6.0;
/// Against a dinner on the day of the journey home. It is planned only to meet a must.
pub const LAST_DAY_DINNER: f64 = 6.0;
pub const CAFE_FOR_LUNCH: f64 = 5.0;
pub const CAFE_FOR_DINNER: f64 = 50.0;
/// A visit loses a point for each this many minutes that it runs past bedtime.
pub const MINUTES_PAST_BEDTIME_PER_POINT: f64 = 25.0;
/// A meal may start this much after its usual time for nothing.
pub const MEAL_GRACE_MINUTES: i32 = 50;
/// After that it loses a point for each this many minutes.
pub const MINUTES_OF_LATE_MEAL_PER_POINT: f64 = 60.0;

/// Against a place that serves alcohol, for a party with children.
pub const ALCOHOL_WITH_CHILDREN: f64 = 4.0;
/// Against spicy food and hard exercise, for a party with children.
pub const HARD_ON_CHILDREN: f64 = 2.5;
/// For a place that suits children, if the party has some.
pub const SUITS_CHILDREN: f64 = 0.8;
/// Against an outing or lodging that is meant for children, if the party has none.
pub const CHILDISH: f64 = 0.5;
/// Against each kilometre from the area that the request named, up to a limit.
pub const PER_KM_FROM_AREA: f64 = 0.15;
pub const MOST_FOR_DISTANCE_FROM_AREA: f64 = 2.0;
/// Against a place that may turn out to be closed.
pub const UNKNOWN_HOURS: f64 = 0.1;

/// [`Style::per_price`] is for this many won a head.
pub const PRICE_UNIT: f64 = 10_000.0;
/// What the weight of price is multiplied by, in turn, until a route fits the budget.
pub const THRIFTS: [f64; 4] = [1.0, 6.0, 40.0, 2000.0];

/// What sets each of the three plans apart.
#[derive(Debug, Clone, Copy)]
pub enum Character {
    /// Closest to what was asked.
    Best,
    /// Least travel.
    Compact,
    /// Least cost.
    Thrifty,
}

impl Character {
    /// In the order that the plans are shown.
    pub const ALL: [Self; 3] = [Self::Best, Self::Compact, Self::Thrifty];

    pub fn heading(self) -> Phrase {
        match self {
            Self::Best => Phrase::Best,
            Self::Compact => Phrase::Compact,
            Self::Thrifty => Phrase::Thrifty,
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Fullness {
    /// As many outings as the pace allows.
    Full,
    /// Only what the rules ask for, which leaves more of a small catalog or budget for the other
    /// plans.
    Lean,
}

/// The weights that differ from one search to the next.
pub struct Style {
    /// Against each kilometre travelled.
    pub per_km: f64,
    /// Against each [`PRICE_UNIT`].
    pub per_price: f64,
    /// For each outing.
    pub per_outing: f64,
    /// Against each product that another plan has too.
    pub per_shared: f64,
}

impl Style {
    const USUAL: Self = Self {
        per_km: 0.16,
        per_price: 0.03,
        per_outing: 3.5,
        per_shared: 1.6,
    };

    pub fn new(character: Character, thrift: f64, fullness: Fullness) -> Self {
        let mut style = match character {
            Character::Best => Self::USUAL,
            Character::Compact => Self {
                per_km: 0.45,
                per_price: 0.06,
                ..Self::USUAL
            },
            Character::Thrifty => Self {
                per_price: 0.7,
                ..Self::USUAL
            },
        };
        style.per_price *= thrift;
        match fullness {
            Fullness::Full => style,
            Fullness::Lean => Self {
                per_outing: -6.0,
                per_shared: 6.0,
                ..style
            },
        }
    }
}
