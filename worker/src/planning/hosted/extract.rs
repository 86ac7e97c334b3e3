//! Conditions read by a model.

use chrono::{Datelike, NaiveDate};
use serde::Deserialize;
use serde_json::json;
use tokio::time::Instant;
use waypost_shared::plan::{Conditions, Pace};

use super::{list, maybe, object, of};
use crate::{
    catalog::{concepts, places::usual_name},
    models::{Chat, Prompt},
    planning::{
        Planning,
        extract::{DEFAULT_ADULTS, DEFAULT_DAYS, Reading},
        recorder::Recorder,
    },
    platform::nfc,
};

#[derive(Deserialize)]
struct Answer {
    region: Option<String>,
    area: Option<String>,
    earliest_start: Option<NaiveDate>,
    latest_start: Option<NaiveDate>,
    days: Option<std::num::NonZeroU16>,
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
}

fn tidy(text: &str) -> String {
    nfc(text.trim())
        .chars()
        .filter(|c| !c.is_control())
        .take(200)
        .collect()
}

impl Answer {
    fn reading(self, korean: bool) -> Result<Reading, String> {
        let pace = self
            .pace
            .map(|pace| pace.to_lowercase().parse::<Pace>())
            .transpose()?;
        let window = self
            .earliest_start
            .or(self.latest_start)
            .zip(self.latest_start.or(self.earliest_start));
        if window
            .is_some_and(|(first, last)| first > last || first.year() < 1900 || last.year() > 2189)
        {
            return Err("its dates are out of order or range".into());
        }
        let stated = [
            ("start_date", window.is_some()),
            ("days", self.days.is_some()),
            ("adults", self.adults.is_some()),
            ("pace", pace.is_some()),
        ];
        let words = |all: Vec<String>| {
            all.iter()
                .take(32)
                .map(|word| tidy(word).to_lowercase())
                .filter(|word| !word.is_empty())
                .collect::<Vec<_>>()
        };
        let conditions = Conditions {
            region: self.region.map(|region| usual_name(&tidy(&region)).into()),
            area: self.area.as_deref().map(tidy),
            start_date: window
                .filter(|(first, last)| first == last)
                .map(|(first, _)| first),
            start_between: window
                .filter(|(first, last)| first < last)
                .map(<[_; 2]>::from),
            days: self.days.map_or(DEFAULT_DAYS, |days| days.get().into()),
            adults: self.adults.map_or(DEFAULT_ADULTS, u32::from),
            children: u32::from(self.children.unwrap_or(0)).max(self.child_ages.len() as u32),
            child_ages: self.child_ages.into_iter().map(u32::from).collect(),
            pace: pace.unwrap_or_default(),
            budget: self.budget.map(i64::from),
            include: words(self.include),
            exclude: words(self.exclude),
            tastes: words(self.tastes),
        };
        Ok(Reading {
            assumed: stated
                .iter()
                .filter(|(_, stated)| !stated)
                .map(|(name, _)| (*name).into())
                .collect(),
            unread: words(self.unread),
            contradiction: Some(words(self.contradiction)).filter(|parts| !parts.is_empty()),
            impossible_date: None,
            conditions,
            korean,
        })
    }
}

impl Planning {
    /// The model's reading, or why the grammar's must do.
    pub(in crate::planning) async fn extract_with(
        &self,
        model: &Chat,
        text: &str,
        today: NaiveDate,
        regions: &[&str],
        korean: bool,
        recorder: &mut Recorder<'_>,
    ) -> Result<Reading, String> {
        let texts = || list(of("string"));
        let schema = object(json!({
            "region": maybe("string"), "area": maybe("string"), "earliest_start": maybe("string"), "latest_start": maybe("string"),
            "days": maybe("integer"), "adults": maybe("integer"), "children": maybe("integer"), "child_ages": list(of("integer")),
            "pace": {"anyOf": [{"type": "string", "enum": Pace::ALL}, of("null")]}, "budget": maybe("integer"),
            "include": texts(), "exclude": texts(), "tastes": texts(), "contradiction": texts(), "unread": texts(),
        }));
        let concepts: Vec<_> = concepts::all()
            .iter()
            .map(|concept| &concept.name)
            .collect();
        let data = json!({"today": today.format("%F, %A").to_string(), "regions_on_sale": regions, "concepts": concepts, "request": text});
        let prompt = Prompt {
            instructions: include_str!("../data/extract.prompt"),
            data: &data,
            schema: &schema,
        };
        recorder.begin("extract", &model.model);
        // The composer needs most of the run's time.
        let asked = model
            .ask::<Answer>(&prompt, Instant::now() + self.model_time() / 4)
            .await;
        let (answer, tokens) = asked.map_err(|error| error.to_string())?;
        recorder.spent(tokens);
        answer?.reading(korean)
    }
}
