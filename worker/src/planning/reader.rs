//! The extract stage: reads a request by the grammar or by a hosted model, and checks it.

use chrono::{Datelike, NaiveDate};
use waypost_shared::plan::PlanReply;

use super::{
    atlas::Shelf,
    extract::{self, Known, Reading},
    hosted::HostedExtractor,
    recorder::Recorder,
    regions::Regions,
    request,
    wording::{Voice, request_warnings},
};
use crate::platform::{Error, Result};

/// The years that a request may count its dates from.
const YEARS: std::ops::RangeInclusive<i32> = 2000..=2189;

pub struct Reader {
    regions: Regions,
    shelf: Shelf,
    hosted: Option<HostedExtractor>,
}

impl Reader {
    pub fn new(regions: Regions, shelf: &Shelf, hosted: Option<HostedExtractor>) -> Self {
        Self {
            regions,
            shelf: shelf.clone(),
            hosted,
        }
    }

    /// The reply has no plans yet.
    pub async fn read(
        &self,
        text: &str,
        today: NaiveDate,
        recorder: &mut Recorder<'_>,
    ) -> Result<PlanReply> {
        check_year(today)?;

        // The grammar always reads first: it tells the language, and it stands in for the model.
        let head = request::head(text);
        let known = self.known(&head, None).await?;
        let grammar = move || (extract::read(&head, today, &known), known);
        let (mut reading, known) = tokio::task::spawn_blocking(grammar).await?;
        let regions = known.regions();

        let mut notes = Vec::new();
        if let Some(hosted) = &self.hosted
            && request::is_readable(text)
        {
            match hosted
                .read(text, today, &regions, reading.language, recorder)
                .await
            {
                Ok(theirs) => reading = theirs,
                Err(why) => {
                    let model = hosted.model();
                    notes.push(format!(
                        "the built-in extractor stood in for {model}: {why}"
                    ));
                }
            }
        }
        Ok(PlanReply {
            notes,
            ..checked(text, reading, today, &regions)
        })
    }

    /// What the catalog has in `earlier_region`, or else where the text wants to go.
    pub async fn known(&self, text: &str, earlier_region: Option<&str>) -> Result<Known> {
        let mut known = Known::new(self.regions.recent().await?.districts);
        if let Some(region) = earlier_region {
            known.atlas = self.shelf.atlas(region).await?;
            return Ok(known);
        }

        let mut region = self.destination(text, &known).await?;
        let is_on_sale = region
            .as_deref()
            .is_some_and(|it| known.regions().contains(&it));
        if !is_on_sale {
            // A region that was imported a moment ago must not be refused from an old list.
            known = Known::new(self.regions.fresh().await?.districts);
            region = self.destination(text, &known).await?;
        }
        if let Some(region) = region {
            known.atlas = self.shelf.atlas(&region).await?;
        }
        Ok(known)
    }

    async fn destination(&self, text: &str, known: &Known) -> Result<Option<String>> {
        let (text, known) = (text.to_owned(), known.clone());
        Ok(tokio::task::spawn_blocking(move || extract::destination(&text, &known)).await?)
    }
}

pub fn check_year(today: NaiveDate) -> Result<()> {
    if YEARS.contains(&today.year()) {
        return Ok(());
    }
    let expected = format!("expected a year from {} to {}", YEARS.start(), YEARS.end());
    Err(Error::invalid("today", expected))
}

/// A reading as a reply, which has a refusal if the request cannot be planned at all.
pub fn checked(text: &str, reading: Reading, today: NaiveDate, regions: &[&str]) -> PlanReply {
    PlanReply {
        refusal: request::refusal(text, &reading, today, regions),
        warnings: request_warnings(&reading.conditions, Voice(reading.language)),
        language: reading.language,
        conditions: reading.conditions,
        assumed: reading.assumed,
        unread: reading.unread,
        unsure: reading.unsure,
        ..PlanReply::default()
    }
}
