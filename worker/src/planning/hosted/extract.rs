//! Conditions read by a model.

use std::{num::NonZeroU16, time::Duration};

use chrono::{Datelike, NaiveDate};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;
use waypost_shared::plan::{Conditions, DayWish, Gateway, Language, Pace, Transport};

use super::schema::{boolean, integer, list, object, one_of, or_null, string};
use crate::{
    catalog::{Minute, concepts, places::usual_name},
    models::{Chat, Prompt},
    planning::{
        extract::{DEFAULT_ADULTS, DEFAULT_DAYS, Reading},
        recorder::{Recorder, Stage},
        window::Window,
    },
    platform::{Result, nfc, settings::Settings},
};

const USUAL_MODEL: &str = "claude-haiku-5-5";
/// A model's lists are cut to this many entries, and each text to this many characters.
const MOST_ENTRIES: usize = 32;
const MOST_CHARACTERS: usize = 200;

pub struct HostedExtractor {
    pub chat: Chat,
    time_limit: Duration,
}

impl HostedExtractor {
    /// `None` if the settings choose the grammar.
    pub fn new(settings: &Settings) -> Result<Option<Self>> {
        let planning = &settings.planning;
        let chat = Chat::new(
            &settings.providers,
            "planning.extractor",
            &planning.extractor,
            USUAL_MODEL,
        )?;
        Ok(chat.map(|chat| Self {
            chat,
            // The composer needs most of the run's time.
            time_limit: Duration::from_secs(planning.model_secs) / 4,
        }))
    }

    pub fn model(&self) -> &str {
        &self.chat.model
    }

    /// The model's reading, or why the grammar's must do.
    pub async fn read(
        &self,
        text: &str,
        today: NaiveDate,
        regions: &[&str],
        language: Language,
        recorder: &mut Recorder<'_>,
    ) -> Result<Reading, String> {
        let concepts: Vec<_> = concepts::all()
            .iter()
            .map(|concept| &concept.name)
            .collect();
        let data = json!({
            "today": today.format("%F, %A").to_string(),
            "regions_on_sale": regions,
            "concepts": concepts,
            "request": text,
        });
        let prompt = Prompt {
            instructions: include_str!("../data/extract.prompt"),
            data: &data,
            schema: &Answer::schema(),
        };

        recorder.begin(Stage::Extract, self.model());
        let asked = self
            .chat
            .ask::<Answer>(&prompt, Instant::now() + self.time_limit)
            .await;
        let (answer, tokens) = asked.map_err(|error| error.to_string())?;
        recorder.spent(tokens);
        answer?.into_reading(language)
    }
}

#[derive(Deserialize)]
struct Answer {
    region: Option<String>,
    area: Option<String>,
    earliest_start: Option<NaiveDate>,
    latest_start: Option<NaiveDate>,
    days: Option<NonZeroU16>,
    adults: Option<u16>,
    children: Option<u16>,
    child_ages: Vec<u8>,
    pace: Option<String>,
    budget: Option<u32>,
    include: Vec<String>,
    exclude: Vec<String>,
    tastes: Vec<String>,
    contradiction: Vec<String>,
    unread: Vec<String>,
    #[serde(flatten)]
    details: Details,
}

/// The conditions that most requests lack.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    day_wishes: Vec<DayWish>,
    budget_per_head: bool,
    cheapest_first: bool,
    arrive: Option<Minute>,
    arrive_at: Option<Gateway>,
    depart: Option<Minute>,
    depart_from: Option<Gateway>,
    transport: Option<Transport>,
    own_lodging: bool,
    lodging_area: Option<String>,
    low_effort: bool,
    indoors: bool,
    seniors: bool,
    allergy: bool,
}

impl Details {
    fn into_conditions(self) -> Conditions {
        let tidy_wish = |wanted: DayWish| DayWish {
            wish: tidy(&wanted.wish).to_lowercase(),
            ..wanted
        };
        let day_wishes = self.day_wishes.into_iter().take(MOST_ENTRIES);
        Conditions {
            day_wishes: day_wishes
                .map(tidy_wish)
                .filter(|it| !it.wish.is_empty())
                .collect(),
            budget_per_head: self.budget_per_head,
            cheapest_first: self.cheapest_first,
            arrive: self.arrive.map(String::from),
            arrive_at: self.arrive_at,
            depart: self.depart.map(String::from),
            depart_from: self.depart_from,
            transport: self.transport,
            own_lodging: self.own_lodging,
            lodging_area: self.lodging_area.as_deref().map(tidy),
            low_effort: self.low_effort,
            indoors: self.indoors,
            seniors: self.seniors,
            allergy: self.allergy,
            ..Conditions::default()
        }
    }
}

impl Answer {
    fn schema() -> Value {
        object(json!({
            "region": or_null(string()),
            "area": or_null(string()),
            "earliest_start": or_null(string()),
            "latest_start": or_null(string()),
            "days": or_null(integer()),
            "adults": or_null(integer()),
            "children": or_null(integer()),
            "child_ages": list(integer()),
            "pace": or_null(one_of(Pace::ALL)),
            "budget": or_null(integer()),
            "include": list(string()),
            "exclude": list(string()),
            "tastes": list(string()),
            "day_wishes": list(object(json!({ "day": integer(), "wish": string() }))),
            "budget_per_head": boolean(),
            "cheapest_first": boolean(),
            "arrive": or_null(string()),
            "arrive_at": or_null(one_of(Gateway::ALL)),
            "depart": or_null(string()),
            "depart_from": or_null(one_of(Gateway::ALL)),
            "transport": or_null(one_of(Transport::ALL)),
            "own_lodging": boolean(),
            "lodging_area": or_null(string()),
            "low_effort": boolean(),
            "indoors": boolean(),
            "seniors": boolean(),
            "allergy": boolean(),
            "contradiction": list(string()),
            "unread": list(string()),
        }))
    }

    /// Either end alone is taken as the only start.
    fn starts(&self) -> Result<Option<Window>, String> {
        let Some(first) = self.earliest_start.or(self.latest_start) else {
            return Ok(None);
        };
        let last = self.latest_start.unwrap_or(first);
        if first > last || first.year() < 1900 || last.year() > 2189 {
            return Err("its dates are out of order or range".into());
        }
        Ok(Some(Window { first, last }))
    }

    fn into_reading(self, language: Language) -> Result<Reading, String> {
        let pace = self
            .pace
            .as_ref()
            .map(|pace| pace.to_lowercase().parse::<Pace>());
        let pace = pace.transpose()?;
        let starts = self.starts()?;

        let mut assumed = Vec::new();
        for (condition, is_stated) in [
            ("start_date", starts.is_some()),
            ("days", self.days.is_some()),
            ("adults", self.adults.is_some()),
            ("pace", pace.is_some()),
        ] {
            if !is_stated {
                assumed.push(condition.into());
            }
        }

        let mut conditions = Conditions {
            region: self.region.map(|region| usual_name(&tidy(&region)).into()),
            area: self.area.as_deref().map(tidy),
            start_date: None,
            start_between: None,
            days: self.days.map_or(DEFAULT_DAYS, |days| days.get().into()),
            adults: self.adults.map_or(DEFAULT_ADULTS, u32::from),
            children: u32::from(self.children.unwrap_or(0)).max(self.child_ages.len() as u32),
            child_ages: self.child_ages.into_iter().map(u32::from).collect(),
            pace: pace.unwrap_or_default(),
            budget: self.budget.map(i64::from),
            include: tidy_list(&self.include),
            exclude: tidy_list(&self.exclude),
            tastes: tidy_list(&self.tastes),
            ..self.details.into_conditions()
        };
        match starts {
            Some(Window { first, last }) if first == last => conditions.start_date = Some(first),
            Some(Window { first, last }) => conditions.start_between = Some([first, last]),
            None => {}
        }

        let contradiction = tidy_list(&self.contradiction);
        Ok(Reading {
            conditions,
            assumed,
            unread: tidy_list(&self.unread),
            unsure: Vec::new(),
            contradiction: (!contradiction.is_empty()).then_some(contradiction),
            impossible_date: None,
            language,
        })
    }
}

fn tidy(text: &str) -> String {
    let text = nfc(text.trim());
    text.chars()
        .filter(|c| !c.is_control())
        .take(MOST_CHARACTERS)
        .collect()
}

fn tidy_list(entries: &[String]) -> Vec<String> {
    entries
        .iter()
        .take(MOST_ENTRIES)
        .map(|entry| tidy(entry).to_lowercase())
        .filter(|entry| !entry.is_empty())
        .collect()
}
