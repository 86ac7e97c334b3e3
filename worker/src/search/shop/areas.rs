//! Where a place is. The catalog has no map, so a name stands for its district, or for where the
//! products that bear it gather.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use waypost_shared::search::Category;

use super::clauses::{Clauses, at_least, worth};
use crate::{
    catalog::{Position, places},
    platform::Result,
    search::{
        Filter, Search,
        document::Point,
        reading::{forms, plain},
        terms,
    },
};

const USUAL_RADIUS: u32 = 2500;
/// If nothing is inside an area, it is looked for this many times as far away.
const WIDENING: u32 = 3;
/// Closeness counts half at this distance.
const PIVOT: &str = "1200m";

const MOST_NAMESAKES: usize = 60;
const GATHERED_KM: f64 = 1.5;
/// So many shops that bear a name in one spot make it a place, unless they are one chain. One sight
/// does too.
const FEWEST_SHOPS: usize = 3;

const KEPT_FOR: Duration = Duration::from_secs(10);
const MOST_KEPT: usize = 2000;

#[derive(Debug, Clone, Default)]
pub struct Area {
    pub name: String,
    district: Option<String>,
    pub centre: Option<Position>,
    /// In metres.
    radius: Option<u32>,
}

impl Area {
    pub fn around(centre: Position) -> Self {
        Self {
            centre: Some(centre),
            ..Self::default()
        }
    }

    /// A product that has no position is inside if its text names the place.
    pub fn clause(&self, clauses: &Clauses, is_widened: bool) -> Value {
        let radius = match self.radius.unwrap_or(USUAL_RADIUS) {
            own if is_widened => own.max(USUAL_RADIUS) * WIDENING,
            own => own,
        };
        let mut ways = Vec::from_iter(self.within(radius));
        ways.extend(
            self.district
                .iter()
                .map(|it| json!({ "term": { "district": it } })),
        );

        let forms = forms(&self.name).into_iter();
        let named = at_least(
            1,
            forms.map(|form| clauses.phrase("body", &terms::of_word(&form))),
        );
        ways.push(match self.centre {
            Some(_) => {
                json!({ "bool": { "filter": [named, { "term": { "has_position": false } }] } })
            }
            None if self.district.is_some() => at_least(1, []),
            None => named,
        });
        at_least(1, ways)
    }

    pub fn within(&self, metres: u32) -> Option<Value> {
        let centre = Point::from(self.centre?);
        Some(json!({ "geo_distance": { "distance": format!("{metres}m"), "position": centre } }))
    }

    pub fn closeness(&self, points: f64) -> Option<Value> {
        let Position { lat, lng } = self.centre?;
        let feature =
            json!({ "field": "position", "origin": [lng, lat], "pivot": PIVOT, "boost": points });
        Some(json!({ "distance_feature": feature }))
    }
}

/// What was lately found for each name, so that a busy search box asks once.
#[derive(Clone, Default)]
pub struct KnownAreas(Arc<Mutex<HashMap<Asked, Answered>>>);

type Answered = (Instant, Option<Area>);

#[derive(PartialEq, Eq, Hash)]
struct Asked {
    name: String,
    region: Option<String>,
    is_marked: bool,
}

#[derive(Deserialize)]
struct Namesake {
    name: String,
    category: Category,
    district: String,
    position: Option<Point>,
}

/// `35.158,129.160`.
pub fn position_in(text: &str) -> Option<Position> {
    let (lat, lng) = text.split_once(',')?;
    let position = Position::of(lat.trim().parse().ok(), lng.trim().parse().ok())?;
    (position.lat.abs() <= 90.0 && position.lng.abs() <= 180.0).then_some(position)
}

impl Search {
    /// A name that `is_marked` as a place is taken for one on less evidence.
    pub(super) async fn area(
        &self,
        name: &str,
        region: Option<&str>,
        is_marked: bool,
    ) -> Result<Option<Area>> {
        if let Some(place) = self.vocabulary.place(name) {
            let is_mapped = self.layout().await?.is_current();
            let area = match position_in(&place.near).filter(|_| is_mapped) {
                Some(centre) => Some(Area {
                    name: name.into(),
                    ..Area::around(centre)
                }),
                None => {
                    self.area_in_catalog(&plain(&place.near), region, true)
                        .await?
                }
            };
            return Ok(area.map(|area| Area {
                radius: place.radius,
                ..area
            }));
        }
        self.area_in_catalog(name, region, is_marked).await
    }

    async fn area_in_catalog(
        &self,
        name: &str,
        region: Option<&str>,
        is_marked: bool,
    ) -> Result<Option<Area>> {
        let asked = Asked {
            name: name.into(),
            region: region.map(String::from),
            is_marked,
        };
        if let Some((at, area)) = self.areas.0.lock().get(&asked)
            && at.elapsed() < KEPT_FOR
        {
            return Ok(area.clone());
        }
        let area = self.look_for(&asked).await?;
        let mut known = self.areas.0.lock();
        if known.len() >= MOST_KEPT {
            known.clear();
        }
        known.insert(asked, (Instant::now(), area.clone()));
        Ok(area)
    }

    async fn look_for(&self, asked: &Asked) -> Result<Option<Area>> {
        let forms = forms(&asked.name);
        let Some(fullest) = forms.first().filter(|it| places::region(it).is_none()) else {
            return Ok(None);
        };
        let layout = self.layout().await?;
        let clauses = Clauses(&layout);
        let filter = Filter {
            region: asked.region.clone(),
            ..Filter::default()
        };
        let find = async |clause: Value, most| {
            let body = json!({ "query": { "bool": { "filter": filter.clauses(), "must": clause } }, "sort": ["_score", "id"] });
            let fields = ["name", "category", "district", "position"];
            self.fetch::<Namesake>(body, most, &fields).await
        };

        let districts = ["", "구", "군", "시"].map(|ending| format!("{fullest}{ending}"));
        let mentions = forms.iter().flat_map(|form| {
            let in_text = terms::of_sound(form).unwrap_or_else(|| terms::of_word(form));
            let in_name = clauses.in_name(form).map(|it| worth(2.0, it));
            in_name
                .into_iter()
                .chain([worth(1.0, clauses.phrase("body", &in_text))])
        });
        let (in_district, namesakes) = tokio::try_join!(
            find(json!({ "terms": { "district": districts } }), 1),
            find(at_least(1, mentions), MOST_NAMESAKES),
        )?;

        let district = in_district.into_iter().next().map(|it| it.district);
        let is_a_place = asked.is_marked
            || places::korean_name(fullest).is_some()
            || fullest.ends_with(['동', '역', '읍']);
        let centre = match &district {
            // 해운대 has a heart, and 해운대구 only a border.
            Some(district) if district == fullest => None,
            _ => gathering(&namesakes, &forms, is_a_place),
        };
        let is_known_by_words = is_a_place && !layout.is_current() && !namesakes.is_empty();
        let area = Area {
            name: fullest.clone(),
            // Only so near the heart of a district is what lies beyond its border still there.
            radius: district.as_ref().map(|_| USUAL_RADIUS / 5),
            district,
            centre,
        };
        Ok((area.district.is_some() || centre.is_some() || is_known_by_words).then_some(area))
    }
}

/// The middle of the spot where the namesakes gather, if they do.
fn gathering(namesakes: &[Namesake], forms: &[String], is_a_place: bool) -> Option<Position> {
    // A name says more than a description, and the fullest form more than a shorter one.
    let weight = |it: &Namesake| match forms
        .iter()
        .position(|form| terms::key(&it.name).contains(form))
    {
        Some(0) => 4.0,
        Some(_) => 2.0,
        None => 0.5,
    };
    let placed = namesakes
        .iter()
        .filter_map(|it| Some((it, Position::from(it.position?), weight(it))));
    let placed = Vec::from_iter(placed);
    let around = |centre: Position| {
        placed
            .iter()
            .filter(move |(_, at, _)| at.km_to(centre) <= GATHERED_KM)
    };
    let mass = |centre: Position| around(centre).map(|(.., weight)| weight).sum::<f64>();
    let positions = placed.iter().map(|(_, at, _)| *at);
    let densest = positions.max_by(|a, b| mass(*a).total_cmp(&mass(*b)))?;

    let heaviest = around(densest)
        .map(|(.., weight)| *weight)
        .fold(0.0, f64::max);
    let telling = Vec::from_iter(around(densest).filter(|(.., weight)| *weight >= heaviest / 2.0));
    let is_most = mass(densest) * 2.0 > placed.iter().map(|(.., weight)| weight).sum();
    let has_a_sight = telling
        .iter()
        .any(|(it, ..)| it.category == Category::Activity);
    let families = HashSet::<_>::from_iter(telling.iter().map(|(it, ..)| terms::family(&it.name)));
    let is_evident = is_most && heaviest > 1.0 && (has_a_sight || families.len() >= FEWEST_SHOPS);
    let positions = Vec::from_iter(telling.iter().map(|(_, at, _)| *at));
    Position::median(&positions).filter(|_| is_a_place || is_evident)
}
