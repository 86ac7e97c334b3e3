//! One run of the pipeline: extract, embed, retrieve, compose, validate.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::{Days, NaiveDate, Utc};
use uuid::Uuid;
use waypost_shared::plan::{Conditions, Draft, Plan, PlanReply, PlanRun};

use super::{
    Districts, Planning,
    compose::compose,
    extract::{Reading, extract},
    recorder::Recorder,
    refusal::{self, LONGEST_REQUEST},
    retrieve::{Question, query_text},
    validate::violations,
};
use crate::{
    catalog::places::{spellings, usual_name},
    platform::{Error, Result},
};

/// With no date given, the trip starts within this many days of the first with stock.
const OPEN_WINDOW_DAYS: u64 = 21;
const DISTRICTS_LIFE: Duration = Duration::from_secs(10);

impl Planning {
    /// Compiles the grammar, so that the first request does not wait for it.
    pub fn warm_up(&self) {
        extract(
            "8월 3일부터 부산 2박3일 아이랑, 인당 20만원, 회는 빼고",
            self.platform.settings.today(),
            &[],
        );
    }

    /// Only reads the request. The reply has no plans, and a refusal if the request could not be planned at all.
    pub async fn understand(&self, text: &str, today: Option<NaiveDate>) -> Result<PlanReply> {
        let _turn = self.turn().await?;
        Ok(self
            .read(
                text,
                today.unwrap_or(self.platform.settings.today()),
                &mut Recorder::new(&|_| ()),
            )
            .await?
            .0)
    }

    /// Waits to be one of the runs that may work at once.
    async fn turn(&self) -> Result<impl Sized> {
        let admitted = self
            .admitted
            .try_acquire()
            .map_err(|_| Error::outage("too many plans are waiting; try again shortly"))?;
        Ok((admitted, self.working.acquire().await))
    }

    async fn read(
        &self,
        text: &str,
        today: NaiveDate,
        recorder: &mut Recorder<'_>,
    ) -> Result<(PlanReply, bool)> {
        if !(2000..2190).contains(&chrono::Datelike::year(&today)) {
            return Err(Error::invalid("today", "expected a year from 2000 to 2189"));
        }
        let head: String = text.chars().take(LONGEST_REQUEST).collect();
        let mut districts = self.districts(false).await?;
        let by_grammar = |districts: &Districts| {
            let (head, districts) = (head.clone(), districts.clone());
            tokio::task::spawn_blocking(move || extract(&head, today, &districts))
        };
        let (mut reading, mut notes) = (by_grammar(&districts).await?, Vec::new());
        // A region that was imported a moment ago must not be refused from an old list.
        if districts
            .iter()
            .all(|(region, _)| Some(region) != reading.conditions.region.as_ref())
        {
            districts = self.districts(true).await?;
            reading = by_grammar(&districts).await?;
        }
        let mut regions: Vec<_> = districts
            .iter()
            .map(|(region, _)| region.as_str())
            .collect();
        regions.dedup();
        if let Some(model) = self
            .extractor
            .as_ref()
            .filter(|_| head == text && !text.trim().is_empty())
        {
            match self
                .extract_with(model, text, today, &regions, reading.korean, recorder)
                .await
            {
                Ok(theirs) => reading = theirs,
                Err(why) => notes.push(format!(
                    "the built-in extractor stood in for {}: {why}",
                    model.model
                )),
            }
        }
        let refusal = refusal::of_request(text, &reading, today, &regions);
        let Reading {
            conditions,
            assumed,
            unread,
            korean,
            ..
        } = reading;
        Ok((
            PlanReply {
                conditions,
                assumed,
                unread,
                refusal,
                notes,
                ..PlanReply::default()
            },
            korean,
        ))
    }

    async fn districts(&self, fresh: bool) -> Result<Districts> {
        let mut cached = self.districts.lock().await;
        if let Some((_, districts)) = cached
            .as_ref()
            .filter(|(at, _)| !fresh && at.elapsed() < DISTRICTS_LIFE)
        {
            return Ok(districts.clone());
        }
        let db = &self.platform.db;
        let rows = db.rows::<(String, String)>("SELECT normalize(region), normalize(district) FROM (SELECT DISTINCT region, district FROM @product LIMIT 2000) AS d");
        let mut districts: Vec<(String, _)> = rows
            .fetch_all(&db.pool)
            .await?
            .into_iter()
            .map(|(region, district)| (usual_name(&region).into(), district))
            .collect();
        districts.sort();
        Ok(cached
            .insert((Instant::now(), Arc::new(districts)))
            .1
            .clone())
    }

    /// Plans, and stores the run under `id`. `progress` is told the name of each stage as it begins.
    pub async fn plan(
        &self,
        id: Uuid,
        actor: &str,
        text: &str,
        today: Option<NaiveDate>,
        progress: &(dyn Fn(&str) + Sync),
    ) -> Result<PlanReply> {
        let _turn = self.turn().await?;
        let today = today.unwrap_or(self.platform.settings.today());
        let mut recorder = Recorder::new(progress);
        recorder.begin("extract", "builtin");
        let (mut reply, korean) = self.read(text, today, &mut recorder).await?;
        reply.id = id;
        if reply.refusal.is_none() {
            self.fill(&mut reply, today, korean, &mut recorder).await?;
        }
        recorder.end();
        let outcome = reply
            .refusal
            .as_ref()
            .map_or("planned".into(), |refusal| refusal.code.clone());
        metrics::counter!("waypost_plans_total", "outcome" => outcome).increment(1);
        let text = text.chars().take(LONGEST_REQUEST).collect();
        let run = PlanRun {
            at: Utc::now(),
            actor: actor.into(),
            text,
            reply,
            trace: recorder.trace,
        };
        self.store(&run).await?;
        Ok(run.reply)
    }

    async fn fill(
        &self,
        reply: &mut PlanReply,
        today: NaiveDate,
        korean: bool,
        recorder: &mut Recorder<'_>,
    ) -> Result<()> {
        let (conditions, tomorrow) = (&reply.conditions, today + Days::new(1));
        let window = match (conditions.start_date, conditions.start_between) {
            (Some(start), _) => [start; 2],
            (None, Some([first, last])) => [
                first.max(tomorrow).min(last),
                last.min(first.max(tomorrow) + Days::new(92)),
            ],
            (None, None) => {
                let first = self
                    .first_stock(conditions, tomorrow)
                    .await?
                    .unwrap_or(tomorrow);
                [first, first + Days::new(OPEN_WINDOW_DAYS)]
            }
        };
        let text = query_text(conditions, &reply.unread);
        recorder.trace.query.clone_from(&text);
        recorder.begin("embed", self.platform.settings.embedder.provider.as_str());
        let vector = self
            .search
            .query_vector(&text)
            .await?
            .map_err(|why| reply.notes.push(format!("ranked by words alone: {why}")))
            .ok();

        let question = Question {
            conditions,
            text: &text,
            vector: vector.as_deref(),
            window,
            drafted: &[],
        };
        reply.plans = self.attempt(&question, korean, recorder).await?;
        // A model is asked only for dates that are known to work. It takes a while, so stock is then read afresh.
        if let (Some(model), [first, _, _]) = (&self.composer, &reply.plans[..]) {
            let start = first.days[0].date;
            let dated = Conditions {
                start_date: Some(start),
                ..conditions.clone()
            };
            let places = self
                .retrieve(
                    &Question {
                        window: [start; 2],
                        ..question
                    },
                    1,
                )
                .await?
                .places;
            let (drafted, trouble) = self
                .compose_with(model, &dated, &places, korean, recorder)
                .await;
            reply.notes.extend(
                trouble.map(|why| {
                    format!("the built-in composer stood in for {}: {why}", model.model)
                }),
            );
            reply.plans = self
                .attempt(
                    &Question {
                        window: [start; 2],
                        drafted: &drafted,
                        ..question
                    },
                    korean,
                    recorder,
                )
                .await?;
            if reply.plans.len() < 3 {
                reply.plans = self.attempt(&question, korean, recorder).await?;
            }
        }
        if reply.plans.len() < 3 {
            recorder.begin("explain", "builtin");
            reply.refusal = Some(
                self.explain(&question, reply.plans.len(), today, korean)
                    .await?,
            );
            let behind = self
                .platform
                .db
                .value::<bool>("SELECT EXISTS (SELECT FROM @index_backlog)")
                .fetch_one(&self.platform.db.pool);
            reply.notes.extend(
                behind.await?.then(|| {
                    "some catalog changes are not searchable yet; try again shortly".into()
                }),
            );
        }
        reply.conditions.start_date = reply
            .plans
            .first()
            .map(|plan| plan.days[0].date)
            .or(reply.conditions.start_date);
        Ok(())
    }

    /// The first date from `from` on which the region has anything on sale.
    pub(super) async fn first_stock(
        &self,
        conditions: &Conditions,
        from: NaiveDate,
    ) -> Result<Option<NaiveDate>> {
        let first = self.platform.db.value(
            "SELECT min((SELECT min(date) FROM @sku WHERE product_id = p.id AND date >= $2))
             FROM (SELECT id FROM @product WHERE region = ANY ($1) AND category = 'food' LIMIT 200) AS p",
        );
        Ok(first
            .bind(spellings(conditions.region.as_deref().unwrap_or_default()))
            .bind(from)
            .fetch_one(&self.platform.db.pool)
            .await?)
    }

    /// The valid plans for these conditions, looking wider if the first candidates do not give three.
    pub(super) async fn attempt(
        &self,
        question: &Question<'_>,
        korean: bool,
        recorder: &mut Recorder<'_>,
    ) -> Result<Vec<Plan>> {
        let mut plans = Vec::new();
        for (round, breadth) in [(1, 1), (2, 5)] {
            recorder.begin("retrieve", "search");
            let found = self.retrieve(question, breadth).await?;
            recorder.begin("compose", "builtin");
            let (mut conditions, window, places) =
                (question.conditions.clone(), question.window, found.places);
            let (asked, mut drafted) = (conditions.clone(), question.drafted.to_vec());
            conditions.start_date = Some(window[0]);
            drafted.retain(|plan| violations(plan, &conditions, &places, &[]).is_empty());
            let (drafts, places) = tokio::task::spawn_blocking(move || {
                (compose(&asked, &places, window, &drafted, korean), places)
            })
            .await?;

            recorder.begin("validate", "builtin");
            conditions.start_date = drafts
                .first()
                .and_then(|plan| plan.days.first())
                .map(|day| day.date);
            plans.clear();
            for draft in drafts {
                let violations = violations(&draft, &conditions, &places, &plans);
                let is_valid = violations.is_empty();
                if !question.drafted.contains(&draft) {
                    recorder.trace.drafts.push(Draft {
                        composer: draft.composer.clone(),
                        round,
                        violations,
                    });
                }
                plans.extend(is_valid.then_some(draft));
            }
            recorder.trace.candidates = found.candidates;
            if plans.len() == 3 || !found.more {
                break;
            }
        }
        Ok(plans)
    }
}
