//! What the composer likes and dislikes, in points. A route with more points is a better plan.
//!
//! For scale, a quarter of an hour's journey between two visits costs about one point.

// What a place is worth by itself.

/// For the best known outing. Others get their share by fame.
pub const FAME: f64 = 9.0;
/// For an outing that has any popularity at all, beside those that have none.
pub const KNOWN: f64 = 2.5;
/// Fame counts for this much as much in a restaurant or a lodging.
pub const FAME_OF_OTHERS: f64 = 0.3;
/// For a kind of place that every visitor wants to see.
pub const DRAW: f64 = 4.0;
/// For the product that the search ranked first.
pub const RELEVANCE: f64 = 0.6;
pub const LOCAL_DISH: f64 = 1.6;
/// For being what a wish asks for, and not only mentioning it.
pub const SURE_FIT: f64 = 1.5;
/// Against a place that may turn out to be closed.
pub const UNKNOWN_HOURS: f64 = 0.7;
pub const PROBABLY_SHUT: f64 = 12.0;

// Whom and when it suits.

pub const SUITS_THE_PARTY: f64 = 0.8;
pub const MADE_FOR_CHILDREN: f64 = 4.0;
/// Against a place whose stated audience leaves the party's children or seniors out.
pub const MEANT_FOR_OTHERS: f64 = 1.5;
/// Against a kind of place that is not for them at all.
pub const UNSUITABLE: f64 = 12.0;
/// Against hills and long walks, for seniors and small children.
pub const TIRING: f64 = 2.0;
/// Against a hike or a sport that nobody asked for.
pub const STRENUOUS: f64 = 2.0;
pub const SPICY_WITH_CHILDREN: f64 = 2.0;
pub const RAW_WITH_CHILDREN: f64 = 1.0;
pub const ACQUIRED_TASTE_WITH_CHILDREN: f64 = 2.5;
/// Against a place that may be outdoors, when it should be indoors.
pub const MAYBE_OUTDOORS: f64 = 4.0;
pub const NOT_ITS_BEST_SEASON: f64 = 0.8;
/// Against a kind of place that cannot be enjoyed out of its season.
pub const OUT_OF_SEASON: f64 = 10.0;
/// Against the open air in a summer's midday or a winter's evening.
pub const HARSH_WEATHER: f64 = 0.9;

// Where it is.

/// Against each kilometre from the area that the request named, up to a limit.
pub const PER_KM_FROM_AREA: f64 = 2.0;
pub const MOST_FOR_DISTANCE_FROM_AREA: f64 = 14.0;
/// Against using up a place of the area that another day was promised.
pub const ANOTHER_DAYS_AREA: f64 = 4.0;
pub const LODGING_PER_KM_FROM_AREA: f64 = 8.0;
/// Against each kilometre that a lodging is, on average, from the best outings.
pub const LODGING_PER_KM_FROM_SIGHTS: f64 = 0.35;
pub const CHANGE_OF_LODGING: f64 = 6.0;
/// A journey from or to the lodging counts for this much of one between two visits.
pub const COMMUTE: f64 = 0.45;
/// Each minute of a hop past this many counts three times, which keeps a day to one area.
pub const EASY_HOP_MINUTES: u32 = 25;
/// Each minute past this many is across town, and counts eight times.
pub const LONG_HOP_MINUTES: u32 = 32;

// How the visits go together.

/// For each taste that the route did not meet before.
pub const NEW_TASTE: f64 = 5.0;
pub const NEW_TASTE_BY_NAME: f64 = 12.0;
/// Against each likeness to an earlier visit, on the trip and again on that day.
pub const ALIKE_ON_TRIP: f64 = 0.9;
pub const ALIKE_TODAY: f64 = 1.6;
/// Likeness counts for this much in a place that meets a wish.
pub const ALIKE_IF_WISHED: f64 = 0.5;
pub const SAME_DISH: f64 = 4.0;
pub const FIRST_EVENING_OUT: f64 = 3.0;
/// Against a day that begins with lunch.
pub const NO_MORNING: f64 = 1.5;
/// A wait of this long between two visits is a rest, and costs nothing.
pub const REST_MINUTES: i32 = 50;
pub const IDLE_MINUTES_PER_POINT: f64 = 25.0;
pub const LONGEST_GAP_MINUTES: i32 = 180;
pub const LONG_GAP: f64 = 12.0;
/// A visit loses a point for each this many minutes that it runs past bedtime.
pub const MINUTES_PAST_BEDTIME_PER_POINT: f64 = 5.0;
/// A meal may start this much after its usual time for nothing.
pub const MEAL_GRACE_MINUTES: i32 = 45;
/// After that it loses a point for each this many minutes.
pub const MINUTES_OF_LATE_MEAL_PER_POINT: f64 = 30.0;

// What is a meal.

/// Against a dinner on the day of the journey home. It is planned only to meet a must.
pub const LAST_DAY_DINNER: f64 = 6.0;
/// Against a café or a bar as a meal. Only a catalog with nothing else pays it.
pub const NO_MEAL: f64 = 50.0;
pub const BAR_FOR_ADULTS: f64 = 3.0;
pub const SNACK_FOR_DINNER: f64 = 4.0;
/// Against a stop at a café, which must fill a gap or meet a wish to be worth it.
pub const COFFEE: f64 = 1.2;

// How a follow-up keeps to its plan.

/// For an item that stays on its day and in its part of the day.
pub const KEPT: f64 = 40.0;
/// For one that is kept on another day or in another part.
pub const KEPT_ELSEWHERE: f64 = 15.0;
pub const SHIFTED_MINUTES_PER_POINT: f64 = 15.0;
/// Against a visit more than the day had.
pub const UNASKED_VISIT: f64 = 30.0;
/// An item that a new condition counts this much against is not kept.
pub const GRAVE_OBJECTION: f64 = 2.0;

/// [`Style::per_price`] is for this many won a head.
pub const PRICE_UNIT: f64 = 10_000.0;

/// What sets each of the three plans apart.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Character {
    /// The best known places, and closest to what was asked.
    Best,
    /// Least travel.
    Compact,
    /// Least cost.
    Thrifty,
}

impl Character {
    /// In the order that the plans are made.
    pub const ALL: [Self; 3] = [Self::Best, Self::Compact, Self::Thrifty];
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
#[derive(Clone, Copy)]
pub struct Style {
    /// Against each minute travelled.
    pub per_minute: f64,
    /// Against each [`PRICE_UNIT`].
    pub per_price: f64,
    /// For each outing.
    pub per_outing: f64,
    /// Against each outing that another plan has too. A meal or a lodging counts double.
    pub per_shared: f64,
}

impl Style {
    const USUAL: Self = Self {
        per_minute: 0.075,
        per_price: 0.04,
        per_outing: 2.0,
        per_shared: 2.0,
    };
    /// Prices weigh at least this much for a party that asked for a cheap trip.
    const FRUGAL: f64 = 0.7;

    pub fn new(character: Character, fullness: Fullness, is_frugal: bool) -> Self {
        let mut style = Self::USUAL;
        match character {
            Character::Best => {}
            Character::Compact => style.per_minute *= 2.2,
            Character::Thrifty => style.per_price = 1.5,
        }
        if is_frugal {
            style.per_price = style.per_price.max(Self::FRUGAL);
        }
        if let Fullness::Lean = fullness {
            style.per_outing = -40.0;
            style.per_shared = 12.0;
        }
        style
    }

    /// This style, and then ever more careful ones with money, for a route that must cost less.
    pub fn ever_thriftier(self) -> impl Iterator<Item = Self> {
        let stricter = [0.4, 1.5, 5.0, 25.0, 400.0].into_iter();
        let stricter = stricter.filter(move |per_price| *per_price > self.per_price);
        let all = std::iter::once(self.per_price).chain(stricter);
        all.map(move |per_price| Self { per_price, ..self })
    }
}
