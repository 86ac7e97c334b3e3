//! Plans drafted by a model, which is told the rules it broke and asked again.

use std::time::Duration;

use chrono::NaiveDate;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;
use waypost_shared::plan::Plan;

use super::{
    schema::{list, object},
    sketch::Sketch,
};
use crate::{
    catalog::{Minute, Position, Sku},
    models::{Chat, Prompt},
    planning::{
        PLANS,
        daylight::sunset,
        place::Place,
        recorder::{Recorder, Stage},
        trip::Trip,
        validate::{Validator, sentences},
    },
    platform::{Result, settings::Settings},
};

const USUAL_MODEL: &str = "claude-sonnet-5-5";
/// How many of a place's offers the model is shown, for each day of the trip.
const OFFERS_PER_DAY: usize = 3;

pub struct HostedComposer {
    pub chat: Chat,
    /// For all rounds together.
    time_limit: Duration,
    rounds: u32,
}

#[derive(Default)]
pub struct Drafts {
    pub accepted: Vec<Plan>,
    /// Why there are not three.
    pub shortfall: Option<String>,
}

#[derive(Deserialize)]
struct Answer {
    plans: Vec<Sketch>,
}

/// What the model's sketches are held to.
struct Brief<'a> {
    trip: &'a Trip,
    start: NaiveDate,
    places: &'a [Place],
}

impl HostedComposer {
    /// `None` if the settings choose the built-in composer.
    pub fn new(settings: &Settings) -> Result<Option<Self>> {
        let planning = &settings.planning;
        let chat = Chat::new(
            &settings.providers,
            "planning.composer",
            &planning.composer,
            USUAL_MODEL,
        )?;
        Ok(chat.map(|chat| Self {
            chat,
            // The extractor has the other quarter.
            time_limit: Duration::from_secs(planning.model_secs) * 3 / 4,
            rounds: 1 + planning.rewrites,
        }))
    }

    pub fn model(&self) -> &str {
        &self.chat.model
    }

    pub async fn compose(
        &self,
        trip: &Trip,
        start: NaiveDate,
        places: &[Place],
        recorder: &mut Recorder<'_>,
    ) -> Drafts {
        let brief = Brief {
            trip,
            start,
            places,
        };
        let schema = object(json!({ "plans": list(Sketch::schema()) }));
        let deadline = Instant::now() + self.time_limit;

        let mut data = brief.as_data();
        let mut accepted = Vec::new();
        let mut rejected = Vec::new();
        for round in 1..=self.rounds {
            // Each round is a fresh turn that repeats what matters, since a vendor may refuse a
            // history whose thinking was left out.
            data["plans_wanted"] = (PLANS - accepted.len()).into();
            data["accepted"] = accepted.iter().map(sku_ids).collect();
            data["rejected"] = std::mem::take(&mut rejected).into();
            let prompt = Prompt {
                instructions: include_str!("../data/compose.prompt"),
                data: &data,
                schema: &schema,
            };

            recorder.begin(Stage::Compose, self.model());
            let (answer, tokens) = match self.chat.ask::<Answer>(&prompt, deadline).await {
                Ok(said) => said,
                Err(error) => {
                    return Drafts {
                        accepted,
                        shortfall: Some(error.to_string()),
                    };
                }
            };
            recorder.spent(tokens);

            let sketches = match answer {
                Ok(answer) => answer.plans,
                Err(why) => {
                    rejected.push(json!({ "draft": null, "violations": [why] }));
                    recorder.drafted(self.model(), round, vec![why]);
                    continue;
                }
            };
            for sketch in sketches.iter().take(PLANS) {
                match brief.judge(sketch, &accepted) {
                    Ok(plan) => {
                        recorder.drafted(self.model(), round, Vec::new());
                        accepted.push(Plan {
                            composer: self.model().into(),
                            ..plan
                        });
                    }
                    Err(violations) => {
                        rejected.push(json!({ "draft": sketch, "violations": violations }));
                        recorder.drafted(self.model(), round, violations);
                    }
                }
                if accepted.len() == PLANS {
                    return Drafts {
                        accepted,
                        shortfall: None,
                    };
                }
            }
        }
        Drafts {
            accepted,
            shortfall: Some("its drafts kept breaking the rules".into()),
        }
    }
}

impl Brief<'_> {
    /// The sketch as a plan that can be shown, or what is wrong with it.
    fn judge(&self, sketch: &Sketch, accepted: &[Plan]) -> Result<Plan, Vec<String>> {
        let plan = sketch.fill(&self.trip.conditions, self.start, self.places);
        let plan = plan.map_err(|why| vec![why])?;
        let violations = Validator::new(self.trip, self.places).violations(&plan, accepted);
        if !violations.is_empty() {
            return Err(sentences(&violations));
        }
        Ok(plan)
    }

    fn as_data(&self) -> Value {
        let places: Vec<_> = self.places.iter().map(|place| self.shown(place)).collect();
        let point = |at: Position| json!({ "lat": at.lat, "lng": at.lng });
        let trip = self.trip;
        json!({
            "conditions": trip.conditions,
            "area_centre": trip.area.as_ref().map(|area| point(area.centre)),
            "lodging_centre": trip.lodging_area.as_ref().map(|area| point(area.centre)),
            "sunset": sunset(self.start),
            "places": places,
        })
    }

    /// Descriptions are left out: the concepts say what they hold, and they are where orders to a
    /// model would hide.
    fn shown(&self, place: &Place) -> Value {
        let conditions = &self.trip.conditions;
        let wishes = self.trip.wishes();
        let meets: Vec<_> = wishes.filter(|it| self.trip.meets(place, it)).collect();

        let offers = place.skus.iter().filter_map(|sku| self.offer(place, sku));
        let offers: Vec<_> = offers
            .take(OFFERS_PER_DAY * conditions.days as usize)
            .collect();

        let product = &place.product;
        json!({
            "name": format!("{:.60}", product.name),
            "category": product.category,
            "lat": product.lat,
            "lng": product.lng,
            "minutes": product.duration(),
            "concepts": place.concepts,
            "kind": place.facts.kind.name,
            "fame": (self.trip.atlas.fame(&product.id) * 100.0).round(),
            "indoors": place.facts.indoors,
            "effort": place.facts.effort,
            "seasons": place.facts.seasons,
            "times_of_day": place.facts.times_of_day,
            "suits": place.facts.suits,
            "named": self.trip.asks_by_name_for(place),
            "meets": meets,
            "offers": offers,
        })
    }

    /// `None` if the party could not use the SKU.
    fn offer(&self, place: &Place, sku: &Sku) -> Option<Value> {
        let party = self.trip.conditions.party();
        let open: Option<Vec<_>> = place.hours.as_ref().map(|hours| {
            let spans = hours.on(sku.date);
            spans
                .map(|span| format!("{}-{}", span.start, span.end))
                .collect()
        });
        let is_closed = open.as_ref().is_some_and(Vec::is_empty) && !place.is_lodging();
        if is_closed || !sku.has_room_for(party) {
            return None;
        }
        Some(json!({
            "sku_id": sku.id,
            "date": sku.date,
            "cost": sku.price * i64::from(sku.units_for(party)),
            "start": sku.start.map(Minute::from),
            "open": open,
        }))
    }
}

fn sku_ids(plan: &Plan) -> Value {
    plan.items().map(|item| item.sku_id.as_str()).collect()
}
