//! The extract stage: reads a request by the grammar or by a hosted model, and checks it.

use chrono::{Datelike, NaiveDate};
use waypost_shared::plan::PlanReply;

use super::{
    extract::{Reading, extract},
    hosted::HostedExtractor,
    recorder::Recorder,
    regions::{OnSale, Regions},
    request,
    wording::Language,
};
use crate::platform::{Error, Result};

/// The years that a request may count its dates from.
const YEARS: std::ops::RangeInclusive<i32> = 2000..=2189;

pub struct Reader {
    regions: Regions,
    hosted: Option<HostedExtractor>,
}

pub struct Understood {
    /// It has no plans yet.
    pub reply: PlanReply,
    pub language: Language,
}

impl Reader {
    pub fn new(regions: Regions, hosted: Option<HostedExtractor>) -> Self {
        Self { regions, hosted }
    }

    pub async fn read(
        &self,
        text: &str,
        today: NaiveDate,
        recorder: &mut Recorder<'_>,
    ) -> Result<Understood> {
        if !YEARS.contains(&today.year()) {
            let expected = format!("expected a year from {} to {}", YEARS.start(), YEARS.end());
            return Err(Error::invalid("today", expected));
        }

        // The grammar always reads first: it tells the language, and it stands in for the model.
        let mut on_sale = self.regions.recent().await?;
        let mut reading = by_grammar(text, today, &on_sale).await?;
        let region = reading.conditions.region.as_deref();
        if !region.is_some_and(|region| on_sale.regions().contains(&region)) {
            // A region that was imported a moment ago must not be refused from an old list.
            on_sale = self.regions.fresh().await?;
            reading = by_grammar(text, today, &on_sale).await?;
        }
        let regions = on_sale.regions();
        let language = reading.language;

        let mut notes = Vec::new();
        if let Some(hosted) = &self.hosted
            && request::is_readable(text)
        {
            match hosted.read(text, today, &regions, language, recorder).await {
                Ok(theirs) => reading = theirs,
                Err(why) => {
                    let model = hosted.model();
                    notes.push(format!(
                        "the built-in extractor stood in for {model}: {why}"
                    ));
                }
            }
        }

        let reply = PlanReply {
            refusal: request::refusal(text, &reading, today, &regions),
            conditions: reading.conditions,
            assumed: reading.assumed,
            unread: reading.unread,
            notes,
            ..PlanReply::default()
        };
        Ok(Understood { reply, language })
    }
}

async fn by_grammar(text: &str, today: NaiveDate, on_sale: &OnSale) -> Result<Reading> {
    let head = request::head(text);
    let districts = on_sale.districts.clone();
    Ok(tokio::task::spawn_blocking(move || extract(&head, today, &districts)).await?)
}
