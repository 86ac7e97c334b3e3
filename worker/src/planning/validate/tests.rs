//! Each test spoils one thing in a valid trip, and expects exactly the rule that this breaks.

use chrono::{NaiveDate, NaiveTime};
use waypost_shared::{
    plan::{Conditions, Day, DayWish, Gateway, Item, Pace, Plan, Transport},
    search::Category::{self, Activity, Food, Lodging, Performance},
};

use super::{Validator, sentences};
use crate::{
    catalog::{
        Described, Hours, Minute, Product, Sku,
        facts::{Effort, Plannable, Stated},
    },
    planning::{self, place::Place},
};

const SATURDAY: NaiveDate = NaiveDate::from_ymd_opt(2027, 8, 14).unwrap();
const SUNDAY: NaiveDate = NaiveDate::from_ymd_opt(2027, 8, 15).unwrap();
const PRICE: i64 = 10_000;

/// Two days for two adults. Every visit lasts an hour, and every place is on the same spot.
struct Trip {
    conditions: Conditions,
    places: Vec<Place>,
    plan: Plan,
}

impl Trip {
    fn valid() -> Self {
        let day = |date| Day {
            date,
            items: Vec::new(),
        };
        let mut trip = Self {
            conditions: Conditions {
                region: Some("부산".into()),
                start_date: Some(SATURDAY),
                days: 2,
                adults: 2,
                ..Conditions::default()
            },
            places: Vec::new(),
            plan: Plan {
                days: vec![day(SATURDAY), day(SUNDAY)],
                ..Plan::default()
            },
        };
        trip.add(0, "tower", Activity, Some("10:00"));
        trip.add(0, "noodles", Food, Some("12:00"));
        trip.add(0, "grill", Food, Some("18:00"));
        trip.add(0, "inn", Lodging, None);
        trip.add(1, "concert", Performance, Some("10:00"));
        trip.add(1, "soup", Food, Some("12:00"));
        trip
    }

    /// Puts a product in the catalog, and in the plan for two.
    fn add(&mut self, day: usize, name: &str, category: Category, start: Option<&str>) {
        let day = &mut self.plan.days[day];
        let product = Product {
            id: name.into(),
            category,
            name: name.into(),
            description: String::new(),
            region: "부산".into(),
            district: String::new(),
            lat: Some(35.0),
            lng: Some(129.0),
            tags: Vec::new(),
            duration_min: Some(60),
            min_age: 0,
            hours: None,
        };
        let sku = Sku {
            id: format!("{name}-sku"),
            product_id: name.into(),
            date: day.date,
            start: None,
            price: PRICE,
            guests: 1,
            unsold: 2,
        };
        let place = Place::new(
            Described {
                product,
                stated: Stated::default(),
            },
            vec![sku],
        );
        let start = start.map(|start| start.parse().unwrap());
        day.items.push(place.item(&place.skus[0], 2, start));
        self.plan.total += 2 * PRICE;
        self.places.push(place);
    }

    fn remove(&mut self, name: &str) {
        for day in &mut self.plan.days {
            day.items.retain(|item| item.name != name);
        }
        self.plan.total -= 2 * PRICE;
    }

    fn item(&mut self, name: &str) -> &mut Item {
        let mut items = self.plan.days.iter_mut().flat_map(|day| &mut day.items);
        items.find(|item| item.name == name).unwrap()
    }

    fn place(&mut self, name: &str) -> &mut Place {
        self.places
            .iter_mut()
            .find(|place| place.product.name == name)
            .unwrap()
    }

    fn move_to(&mut self, name: &str, start: &str) {
        let start: Minute = start.parse().unwrap();
        self.item(name).start = Some(start.into());
        self.item(name).end = Some((start + 60).into());
    }

    fn broken_beside(&self, accepted: &[Plan]) -> Vec<String> {
        let trip = planning::trip::Trip::new(self.conditions.clone(), Default::default());
        sentences(&Validator::new(&trip, &self.places).violations(&self.plan, accepted))
    }
}

#[track_caller]
fn assert_rejects(expected: &str, spoil: impl FnOnce(&mut Trip)) {
    let mut trip = Trip::valid();
    spoil(&mut trip);
    assert_eq!(trip.broken_beside(&[]), [expected]);
}

#[track_caller]
fn assert_allows(change: impl FnOnce(&mut Trip)) {
    let mut trip = Trip::valid();
    change(&mut trip);
    assert_eq!(trip.broken_beside(&[]), [""; 0]);
}

fn hours(json: &str) -> Option<Hours> {
    Some(serde_json::from_str(json).unwrap())
}

#[test]
fn the_unspoiled_trip_breaks_no_rule() {
    assert_allows(|_| ());
}

#[test]
fn a_plan_has_as_many_days_as_were_asked_for() {
    assert_rejects("it has 2 days, not 3", |trip| trip.conditions.days = 3);
}

#[test]
fn the_days_follow_each_other_from_the_start() {
    assert_rejects("day 2 is on 2027-08-16", |trip| {
        let monday = SUNDAY.succ_opt().unwrap();
        trip.plan.days[1].date = monday;
        trip.place("concert").skus[0].date = monday;
        trip.place("soup").skus[0].date = monday;
    });
}

#[test]
fn the_total_is_the_sum_of_the_items() {
    assert_rejects("its items cost ₩120,000, not ₩119,999", |trip| {
        trip.plan.total -= 1
    });
}

#[test]
fn the_total_may_reach_the_budget_but_not_pass_it() {
    assert_allows(|trip| trip.conditions.budget = Some(120_000));
    assert_rejects("₩120,000 is over the budget", |trip| {
        trip.conditions.budget = Some(119_999)
    });
}

#[test]
fn every_must_is_met() {
    assert_allows(|trip| trip.conditions.include = vec!["tower".into()]);
    assert_rejects("it has no raw_fish", |trip| {
        trip.conditions.include = vec!["raw_fish".into()]
    });
}

#[test]
fn no_place_is_visited_twice() {
    assert_rejects("tower is in it twice", |trip| {
        trip.add(0, "tower", Activity, Some("15:00"))
    });
}

#[test]
fn two_plans_share_at_most_half_their_products() {
    let trip = Trip::valid();
    let sharing = |count: usize| {
        let mut other = trip.plan.clone();
        for item in other
            .days
            .iter_mut()
            .flat_map(|day| &mut day.items)
            .skip(count)
        {
            item.product_id.push_str("-other");
        }
        trip.broken_beside(&[other])
    };
    assert!(sharing(3).is_empty());
    assert_eq!(sharing(4), ["it shares 4 products with another plan"]);
}

#[test]
fn each_night_has_one_lodging_and_the_last_day_has_none() {
    assert_rejects("2027-08-14 has 0 lodgings", |trip| trip.remove("inn"));
    assert_rejects("2027-08-14 has 2 lodgings", |trip| {
        trip.add(0, "hotel", Lodging, None)
    });
    assert_rejects("2027-08-15 has 1 lodgings", |trip| {
        trip.add(1, "hotel", Lodging, None)
    });
}

#[test]
fn each_day_has_an_outing() {
    let expected = "2027-08-15 has 0 activities, where 1 to 3 fit the pace";
    assert_rejects(expected, |trip| trip.remove("concert"));
}

#[test]
fn the_pace_limits_the_outings() {
    let with_outings = |trip: &mut Trip, pace, count: usize| {
        trip.conditions.pace = pace;
        for extra in 1..count {
            let start = format!("{}:00", 13 + extra);
            trip.add(1, &format!("walk {extra}"), Activity, Some(&start));
        }
    };
    for (pace, most) in [(Pace::Relaxed, 2), (Pace::Normal, 3), (Pace::Packed, 5)] {
        let over = most + 1;
        let expected = format!("2027-08-15 has {over} activities, where 1 to {most} fit the pace");
        assert_allows(|trip| with_outings(trip, pace, most));
        assert_rejects(&expected, |trip| with_outings(trip, pace, over));
    }
}

#[test]
fn lunch_starts_by_two() {
    assert_allows(|trip| trip.move_to("soup", "14:00"));
    assert_rejects("2027-08-15 has no lunch", |trip| {
        trip.move_to("soup", "14:01")
    });
}

#[test]
fn dinner_starts_from_five() {
    assert_allows(|trip| trip.move_to("grill", "17:00"));
    assert_rejects("2027-08-14 has no dinner", |trip| {
        trip.move_to("grill", "16:59")
    });
}

#[test]
fn an_hour_between_visits_reaches_forty_kilometres() {
    let expected = "on 2027-08-15, soup cannot be reached in time from concert";
    assert_allows(|trip| trip.place("soup").product.lat = Some(35.35));
    assert_rejects(expected, |trip| {
        trip.place("soup").product.lat = Some(35.37)
    });
    assert_rejects(expected, |trip| trip.place("soup").product.lat = None);
}

#[test]
fn visits_do_not_overlap() {
    let expected = "on 2027-08-15, soup cannot be reached in time from concert";
    assert_rejects(expected, |trip| trip.move_to("concert", "11:30"));
}

#[test]
fn an_item_is_a_sku_of_its_product_on_its_day() {
    let expected = "tower on 2027-08-14 is not on sale";
    assert_rejects(expected, |trip| {
        trip.item("tower").product_id = "invented".into()
    });
    assert_rejects(expected, |trip| {
        trip.item("tower").sku_id = "soup-sku".into()
    });
    assert_rejects(expected, |trip| trip.place("tower").skus[0].date = SUNDAY);
}

#[test]
fn an_item_has_its_products_category() {
    assert_rejects("tower on 2027-08-14 is food", |trip| {
        trip.place("tower").product.category = Food
    });
}

#[test]
fn an_item_is_in_the_region_however_that_is_spelled() {
    assert_allows(|trip| trip.place("tower").product.region = "부산광역시".into());
    assert_rejects("tower on 2027-08-14 is in 제주", |trip| {
        trip.place("tower").product.region = "제주".into();
    });
}

#[test]
fn an_item_has_just_the_units_that_the_party_needs() {
    assert_rejects("inn on 2027-08-14 needs 1 units", |trip| {
        trip.place("inn").skus[0].guests = 3
    });
}

#[test]
fn the_units_are_free() {
    assert_rejects("inn on 2027-08-14 has 1 free, and 2 are needed", |trip| {
        trip.place("inn").skus[0].unsold = 1;
    });
}

#[test]
fn the_price_is_the_catalogs() {
    assert_rejects("inn on 2027-08-14 costs ₩9,000, not ₩10,000", |trip| {
        trip.place("inn").skus[0].price = 9_000;
    });
}

#[test]
fn the_youngest_is_old_enough_and_a_child_of_unstated_age_is_six() {
    let with_child = |trip: &mut Trip, ages: &[u32]| {
        trip.conditions.adults = 1;
        trip.conditions.children = 1;
        trip.conditions.child_ages = ages.to_vec();
        trip.place("tower").product.min_age = 7;
    };
    let expected = "tower on 2027-08-14 is for ages 7 and up";
    assert_allows(|trip| with_child(trip, &[7]));
    assert_rejects(expected, |trip| with_child(trip, &[6]));
    assert_rejects(expected, |trip| with_child(trip, &[]));
}

#[test]
fn nothing_excluded_is_planned() {
    assert_rejects(
        "soup on 2027-08-15 is raw_fish, which is excluded",
        |trip| {
            trip.conditions.exclude = vec!["raw_fish".into()];
            trip.place("soup").concepts.push("raw_fish");
        },
    );
}

#[test]
fn a_lodging_has_no_time() {
    assert_rejects("inn on 2027-08-14 is a lodging with a time", |trip| {
        trip.move_to("inn", "21:00")
    });
}

#[test]
fn a_visit_has_a_start_and_an_end() {
    assert_rejects("tower on 2027-08-14 has no start or end", |trip| {
        trip.item("tower").end = None
    });
}

#[test]
fn a_visit_takes_as_long_as_the_catalog_says() {
    assert_rejects("tower on 2027-08-14 takes 90 minutes", |trip| {
        trip.place("tower").product.duration_min = Some(90);
    });
}

#[test]
fn a_showing_begins_when_its_sku_does() {
    assert_allows(|trip| trip.place("concert").skus[0].start = NaiveTime::from_hms_opt(10, 0, 0));
    assert_rejects("concert on 2027-08-15 does not begin at 10:00", |trip| {
        trip.place("concert").skus[0].start = NaiveTime::from_hms_opt(10, 30, 0);
    });
}

#[test]
fn a_visit_lies_within_one_opening() {
    let expected = "tower on 2027-08-14 is not open from 10:00 to 11:00";
    assert_allows(|trip| trip.place("tower").hours = hours(r#"{"sat": [["10:00", "11:00"]]}"#));
    for closed in [
        r#"{"sat": [["10:01", "18:00"]]}"#,
        r#"{"sat": [["09:00", "10:30"], ["10:40", "18:00"]]}"#,
        r#"{"sun": [["09:00", "18:00"]]}"#,
    ] {
        assert_rejects(expected, |trip| trip.place("tower").hours = hours(closed));
    }
}

#[test]
fn nothing_stands_before_the_arrival_and_what_no_longer_fits_is_not_missed() {
    assert_allows(|trip| trip.conditions.arrive = Some("09:30".into()));
    assert_rejects("tower is too soon after the arrival", |trip| {
        trip.conditions.arrive = Some("09:30".into());
        trip.conditions.arrive_at = Some(Gateway::Airport);
    });
    assert_allows(|trip| {
        trip.conditions.arrive = Some("16:00".into());
        trip.remove("tower");
        trip.remove("noodles");
    });
}

#[test]
fn the_last_visit_leaves_time_to_reach_the_station() {
    assert_allows(|trip| trip.conditions.depart = Some("13:45".into()));
    assert_rejects("soup leaves too little time before the departure", |trip| {
        trip.conditions.depart = Some("13:44".into())
    });
}

#[test]
fn a_party_with_its_own_lodging_is_booked_none() {
    assert_rejects("2027-08-14 has 1 lodgings", |trip| {
        trip.conditions.own_lodging = true
    });
}

#[test]
fn a_journey_on_foot_takes_longer() {
    let expected = "on 2027-08-15, soup cannot be reached in time from concert";
    assert_rejects(expected, |trip| {
        trip.conditions.transport = Some(Transport::Walk);
        trip.place("soup").product.lat = Some(35.05);
    });
}

#[test]
fn a_wish_for_one_day_is_not_met_on_another() {
    let wish_on = |day| {
        let wish = "soup".into();
        move |trip: &mut Trip| trip.conditions.day_wishes = vec![DayWish { day, wish }]
    };
    assert_allows(wish_on(2));
    assert_rejects("day 1 has no soup", wish_on(1));
}

#[test]
fn a_night_view_must_be_after_sunset() {
    let view_at = |start| {
        move |trip: &mut Trip| {
            trip.conditions.include = vec!["night_view".into()];
            trip.move_to("tower", start);
        }
    };
    assert_allows(view_at("20:00"));
    assert_rejects("it has no night_view", view_at("15:00"));
}

#[test]
fn rain_low_effort_and_the_shop_each_rule_a_place_out() {
    assert_rejects("tower on 2027-08-14 is outdoors", |trip| {
        trip.conditions.indoors = true;
        trip.place("tower").facts.indoors = Some(false);
    });
    assert_rejects("tower on 2027-08-14 takes too much effort", |trip| {
        trip.conditions.low_effort = true;
        trip.place("tower").facts.effort = Effort::Medium;
    });
    assert_rejects("tower on 2027-08-14 may not be planned", |trip| {
        trip.place("tower").facts.plannable = Plannable::No
    });
}

#[test]
fn one_place_under_two_ids_is_visited_twice() {
    assert_rejects("Tower (east gate) is in it twice", |trip| {
        trip.add(0, "Tower (east gate)", Activity, Some("15:00"))
    });
}
