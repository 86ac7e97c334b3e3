//! How far each plan travels, beside a nearest-neighbour route through the same timetable.
//!
//! The baseline starts at the plan's first stop, and has the same kinds of stop at the same times.
//! For each it goes to the nearest of the planner's own candidates that it has not visited and
//! that is open and in stock then. Like a plan, it keeps its lodging while that has room.
//!
//! It does not heed the budget, the wishes, the ranking, the time to get there, or the other two
//! plans. All of those can only send a plan further, so the baseline is a hard one.

use std::collections::HashSet;

use chrono::NaiveDate;
use rig::Shop;
use sqlx::FromRow;
use waypost_shared::{
    plan::{Item, Plan, PlanReply, PlanTrace},
    search::Category,
};

const KM_PER_DEGREE: f64 = 111.2;

/// Summed over plans.
#[derive(Default)]
pub struct Travel {
    pub days: usize,
    pub planned_km: f64,
    pub nearest_neighbour_km: f64,
}

/// As the catalog has it, and not as the reply says.
#[derive(FromRow)]
struct Place {
    id: String,
    lat: f64,
    lng: f64,
}

/// One stop of a plan's timetable.
struct Slot {
    is_lodging: bool,
    planned: Place,
    /// The candidates that could fill it.
    choices: Vec<Place>,
}

impl Travel {
    /// Adds each plan of a reply, and the baseline's route for it.
    pub async fn add(&mut self, shop: &Shop, reply: &PlanReply) {
        let candidates = candidates(shop, reply).await;
        for plan in &reply.plans {
            let slots = slots(shop, plan, &candidates, reply.conditions.party()).await;
            let planned: Vec<_> = slots.iter().map(|slot| &slot.planned).collect();
            self.days += plan.days.len();
            self.planned_km += length_km(&planned);
            self.nearest_neighbour_km += length_km(&nearest_neighbour(&slots));
        }
    }
}

fn nearest_neighbour(slots: &[Slot]) -> Vec<&Place> {
    let mut route: Vec<&Place> = Vec::new();
    let mut visited = HashSet::new();
    let mut lodging: Option<&Place> = None;
    for slot in slots {
        let same_lodging = lodging.filter(|lodging| slot.offers(lodging));
        let next = match (route.last(), same_lodging) {
            (None, _) => &slot.planned,
            (Some(_), Some(lodging)) => lodging,
            // With every choice visited, it goes where the plan does, so as to have as many stops.
            (Some(here), None) => slot.nearest(here, &visited).unwrap_or(&slot.planned),
        };
        if slot.is_lodging {
            lodging = Some(next);
        } else {
            visited.insert(next.id.as_str());
        }
        route.push(next);
    }
    route
}

/// In straight lines from stop to stop, lodgings included.
fn length_km(route: &[&Place]) -> f64 {
    route.windows(2).map(|leg| leg[0].km_to(leg[1])).sum()
}

impl Slot {
    fn offers(&self, place: &Place) -> bool {
        self.choices.iter().any(|choice| choice.id == place.id)
    }

    fn nearest(&self, here: &Place, visited: &HashSet<&str>) -> Option<&Place> {
        self.choices
            .iter()
            .filter(|choice| !visited.contains(choice.id.as_str()))
            .min_by(|one, other| here.km_to(one).total_cmp(&here.km_to(other)))
    }
}

impl Place {
    /// Within a region, the earth is flat enough.
    fn km_to(&self, other: &Self) -> f64 {
        let north = other.lat - self.lat;
        let east = (other.lng - self.lng) * self.lat.to_radians().cos();
        KM_PER_DEGREE * north.hypot(east)
    }
}

/// The ids of the products that the composer had to choose from.
async fn candidates(shop: &Shop, reply: &PlanReply) -> Vec<String> {
    let mut run = shop.ask(&["show-plan", &reply.id.to_string()]).await;
    let trace: PlanTrace = serde_json::from_value(run["trace"].take()).unwrap();
    trace
        .candidates
        .into_iter()
        .filter(|candidate| candidate.dropped.is_none())
        .map(|candidate| candidate.product_id)
        .collect()
}

async fn slots(shop: &Shop, plan: &Plan, candidates: &[String], party: u32) -> Vec<Slot> {
    let mut slots = Vec::new();
    for day in &plan.days {
        for item in &day.items {
            slots.push(Slot {
                is_lodging: item.category == Category::Lodging,
                planned: place(shop, &item.product_id).await,
                choices: choices(shop, candidates, party, day.date, item).await,
            });
        }
    }
    slots
}

async fn place(shop: &Shop, id: &str) -> Place {
    sqlx::query_as("SELECT id, lat, lng FROM product WHERE id = $1")
        .bind(id)
        .fetch_one(&shop.db)
        .await
        .unwrap()
}

async fn choices(
    shop: &Shop,
    candidates: &[String],
    party: u32,
    date: NaiveDate,
    item: &Item,
) -> Vec<Place> {
    sqlx::query_as(include_str!("choices.sql"))
        .bind(candidates)
        .bind(item.category.as_str())
        .bind(i64::from(party))
        .bind(date)
        .bind(&item.start)
        .bind(&item.end)
        .fetch_all(&shop.db)
        .await
        .unwrap()
}
