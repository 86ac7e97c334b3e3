//! Plans drafted by a model. It chooses SKUs and times, and nothing else that it writes is ever shown.

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::Instant;
use waypost_shared::{
    plan::{Conditions, Day, Draft, Plan},
    search::Category,
};

use super::{list, maybe, object, of};
use crate::{
    catalog::{Minute, Sku},
    models::{Chat, Prompt},
    planning::{
        Planning, compose::Character, recorder::Recorder, stock::Place, validate::violations,
        wording,
    },
};

const MOST_STOPS: usize = 200;

#[derive(Deserialize)]
struct Answer {
    plans: Vec<Sketch>,
}

#[derive(Deserialize, Serialize)]
struct Sketch {
    stops: Vec<Choice>,
}

#[derive(Deserialize, Serialize)]
struct Choice {
    sku_id: String,
    start: Option<String>,
}

/// Descriptions are left out: the concepts say what they hold, and they are where orders to a model would hide.
fn shown(place: &Place, conditions: &Conditions) -> Value {
    let offer = |sku: &Sku| {
        let span = |(opens, closes)| format!("{}-{}", Minute(opens), Minute(closes));
        let open = place
            .hours
            .as_ref()
            .map(|hours| hours.on(sku.date).map(span).collect::<Vec<_>>());
        let (units, is_closed) = (
            sku.units_for(conditions.party()),
            open.as_ref().is_some_and(Vec::is_empty),
        );
        let usable = sku.has_room_for(conditions.party())
            && (!is_closed || place.product.category == Category::Lodging);
        usable.then(|| json!({"sku_id": sku.id, "date": sku.date, "cost": sku.price * i64::from(units), "start": sku.start.map(Minute::from), "open": open}))
    };
    let (product, wishes) = (
        &place.product,
        conditions.include.iter().chain(&conditions.tastes),
    );
    json!({
        "name": format!("{:.60}", product.name), "category": product.category, "lat": product.lat, "lng": product.lng,
        "minutes": product.duration(), "concepts": place.concepts, "meets": wishes.filter(|wish| place.has(wish)).collect::<Vec<_>>(),
        "offers": place.skus.iter().filter_map(offer).take(3 * conditions.days as usize).collect::<Vec<_>>(),
    })
}

impl Sketch {
    fn plan<'a>(
        &self,
        conditions: &Conditions,
        start: NaiveDate,
        places: &'a [Place],
    ) -> Result<(Plan, Vec<&'a Place>), String> {
        let mut days: Vec<_> = start
            .iter_days()
            .take(conditions.days as usize)
            .map(|date| Day {
                date,
                items: Vec::new(),
            })
            .collect();
        let mut visited = Vec::new();
        for Choice { sku_id, start } in self.stops.iter().take(MOST_STOPS) {
            let found = places
                .iter()
                .find_map(|place| Some((place, place.skus.iter().find(|sku| sku.id == *sku_id)?)));
            let found = found.and_then(|(place, sku)| {
                Some((
                    place,
                    sku,
                    days.iter_mut().find(|day| day.date == sku.date)?,
                ))
            });
            let (place, sku, day) =
                found.ok_or_else(|| format!("there is no offer {:?}", format!("{sku_id:.60}")))?;
            let start = match start.as_deref().map(str::parse::<Minute>) {
                _ if place.product.category == Category::Lodging => 0,
                Some(Ok(start)) => start.0,
                _ => return Err(format!("{} needs a start as HH:MM", place.product.name)),
            };
            day.items.push(place.item(sku, conditions.party(), start));
            visited.push(place);
        }
        days.iter_mut().for_each(|day| {
            day.items
                .sort_by_key(|item| (item.start.is_none(), item.start.clone()))
        });
        let total = days
            .iter()
            .flat_map(|day| &day.items)
            .map(|item| item.unit_price * i64::from(item.units))
            .sum();
        Ok((
            Plan {
                total,
                days,
                ..Plan::default()
            },
            visited,
        ))
    }
}

impl Planning {
    /// The drafts that passed, and why there are not three. `conditions` has its start date.
    pub(in crate::planning) async fn compose_with(
        &self,
        model: &Chat,
        conditions: &Conditions,
        places: &[Place],
        korean: bool,
        recorder: &mut Recorder<'_>,
    ) -> (Vec<Plan>, Option<String>) {
        let stop = object(json!({"sku_id": of("string"), "start": maybe("string")}));
        let schema = object(json!({"plans": list(object(json!({"stops": list(stop)})))}));
        let mut data = json!({"conditions": conditions, "places": places.iter().map(|place| shown(place, conditions)).collect::<Vec<_>>()});
        let (deadline, start) = (
            Instant::now() + self.model_time() * 3 / 4,
            conditions.start_date.unwrap_or_default(),
        );
        let (mut accepted, mut rejected) = (Vec::<Plan>::new(), Vec::new());
        for round in 1..=1 + self.platform.settings.planning.rewrites {
            // Each round is a fresh turn, since a vendor may refuse a history whose thinking was left out.
            data["plans_wanted"] = (3 - accepted.len()).into();
            data["accepted"] = accepted
                .iter()
                .map(|plan| {
                    plan.items()
                        .map(|item| item.sku_id.clone())
                        .collect::<Value>()
                })
                .collect();
            data["rejected"] = std::mem::take(&mut rejected).into();
            recorder.begin("compose", &model.model);
            let prompt = Prompt {
                instructions: include_str!("../data/compose.prompt"),
                data: &data,
                schema: &schema,
            };
            let (answer, tokens) = match model.ask::<Answer>(&prompt, deadline).await {
                Ok(said) => said,
                Err(error) => return (accepted, Some(error.to_string())),
            };
            recorder.spent(tokens);
            let mut note = |sketch: Option<&Sketch>, violations: Vec<String>| {
                rejected.extend(
                    (!violations.is_empty())
                        .then(|| json!({"draft": sketch, "violations": violations})),
                );
                recorder.trace.drafts.push(Draft {
                    composer: model.model.clone(),
                    round,
                    violations,
                });
            };
            let sketches = answer
                .map(|answer| answer.plans)
                .map_err(|why| note(None, vec![why]))
                .unwrap_or_default();
            for sketch in sketches.iter().take(3) {
                let drafted = sketch.plan(conditions, start, places);
                let broken = drafted.as_ref().map_or_else(
                    |why| vec![why.clone()],
                    |(plan, _)| violations(plan, conditions, places, &accepted),
                );
                if let (Ok((plan, visited)), true) = (drafted, broken.is_empty()) {
                    accepted.push(wording::describe(
                        Plan {
                            composer: model.model.clone(),
                            ..plan
                        },
                        Character::Drafted,
                        &visited,
                        conditions,
                        korean,
                    ));
                }
                note(Some(sketch), broken);
                if accepted.len() == 3 {
                    return (accepted, None);
                }
            }
        }
        (accepted, Some("its drafts kept breaking the rules".into()))
    }
}
