//! The explain stage: why there are too few plans, and the nearest change that works.
//!
//! It loosens one condition at a time and plans again. The first that then gives all the plans is
//! the one that blocks them, so every suggestion has been tried.

use chrono::Days;
use waypost_shared::{
    Won,
    plan::{Conditions, DayWish, Plan, Refusal, RefusalCode},
    text::won,
};

use super::{
    attempt::{Attempt, Outcome},
    compose::Brief,
    recorder::Recorder,
    retrieve::{Question, Unfit},
    stock::Stock,
    trip::Trip,
    window::Window,
    wording::{Phrase, Voice},
};
use crate::platform::Result;

/// More than any plan costs. The composer still looks for cheap plans, as it would not with none.
const BOUNDLESS_BUDGET: Won = Won::MAX / 256;
/// A suggested budget is a multiple of this.
const BUDGET_STEP: Won = 10_000;
const MOST_BUDGETS_TRIED: usize = 7;
const MOST_CONDITIONS_TRIED: usize = 8;
/// How far other dates are looked for, each way.
const NEARBY: Days = Days::new(30);
const A_DAY: Days = Days::new(1);

pub struct Explainer<'a> {
    /// The attempt that gave too few plans.
    pub failed: Attempt<'a>,
    pub outcome: &'a Outcome,
    pub stock: &'a Stock,
}

/// A condition that could be given up.
#[derive(Clone)]
enum Suspect {
    Must(String),
    Exclusion(String),
    /// By the product's id.
    Pin(String),
    Indoors,
    LowEffort,
    Times,
    Avoided,
}

impl Suspect {
    fn all_in(trip: &Trip) -> Vec<Self> {
        let conditions = &trip.conditions;
        let is_indoors = (1..=conditions.days).any(|day| trip.is_indoors_on(day));
        let has_times = conditions.arrive.is_some() || conditions.depart.is_some();
        let switches = [
            (!conditions.avoided.is_empty(), Self::Avoided),
            (is_indoors, Self::Indoors),
            (conditions.low_effort, Self::LowEffort),
            (has_times, Self::Times),
        ];

        let mut all = Vec::from_iter(trip.musts().cloned().map(Self::Must));
        all.extend(conditions.pinned.iter().cloned().map(Self::Pin));
        all.extend(conditions.exclude.iter().cloned().map(Self::Exclusion));
        all.extend(
            switches
                .into_iter()
                .filter(|(is_on, _)| *is_on)
                .map(|(_, it)| it),
        );
        all
    }

    fn give_up(&self, conditions: &mut Conditions) {
        match self {
            Self::Must(wish) => {
                conditions.include.retain(|it| it != wish);
                conditions.day_wishes.retain(|it| it.wish != *wish);
            }
            Self::Exclusion(wish) => conditions.exclude.retain(|it| it != wish),
            Self::Pin(id) => conditions.pinned.retain(|it| it != id),
            Self::Indoors => {
                conditions.indoors = false;
                conditions
                    .day_wishes
                    .retain(|it| it.wish != DayWish::INDOORS);
            }
            Self::LowEffort => conditions.low_effort = false,
            Self::Times => {
                conditions.arrive = None;
                conditions.depart = None;
            }
            Self::Avoided => conditions.avoided.clear(),
        }
    }

    fn code(&self) -> RefusalCode {
        match self {
            Self::Must(_) | Self::Pin(_) => RefusalCode::MustUnavailable,
            Self::Exclusion(_) => RefusalCode::TooMuchExcluded,
            Self::Indoors | Self::LowEffort => RefusalCode::TooManyConditions,
            Self::Times => RefusalCode::NoTime,
            Self::Avoided => RefusalCode::NoAlternative,
        }
    }
}

impl Explainer<'_> {
    pub async fn explain(&self) -> Result<Refusal> {
        if let Some(refusal) = self.blame_missing_musts().await? {
            return Ok(refusal);
        }
        if let Some(refusal) = self.blame_budget().await? {
            return Ok(refusal);
        }
        let suspects = Suspect::all_in(self.trip());
        for suspect in suspects.iter().take(MOST_CONDITIONS_TRIED) {
            if self.works_with(|it| suspect.give_up(it)).await?.is_some() {
                return Ok(self.advise_dropping(suspect.code(), vec![self.name_of(suspect)]));
            }
        }
        if let Some(refusal) = self.blame_all(&suspects).await? {
            return Ok(refusal);
        }
        self.blame_dates().await
    }

    /// The musts that no candidate meets, each with what is wrong with it.
    async fn blame_missing_musts(&self) -> Result<Option<Refusal>> {
        let trip = self.trip();
        let voice = self.voice();
        let is_met = |must: &String| self.outcome.places.iter().any(|it| trip.meets(it, must));
        let missing = Vec::from_iter(trip.musts().filter(|must| !is_met(must)));
        if missing.is_empty() {
            return Ok(None);
        }

        let give_up = |conditions: &mut Conditions| {
            for must in &missing {
                Suspect::Must((*must).clone()).give_up(conditions);
            }
        };
        let works = self.works_with(give_up).await?.is_some();
        // With nothing on sale on these dates, the musts are not what is wrong.
        if !works && self.outcome.places.is_empty() {
            return Ok(None);
        }
        let reasons = missing.iter().map(|must| self.why_missing(must));
        let suggestion = voice.say(Phrase::DropCondition, &[&voice.names(&missing)]);
        Ok(Some(Refusal {
            code: RefusalCode::MustUnavailable.to_string(),
            reason: Vec::from_iter(reasons).join(" "),
            suggestions: Vec::from_iter(works.then_some(suggestion)),
        }))
    }

    fn why_missing(&self, must: &str) -> String {
        let trip = self.trip();
        let voice = self.voice();
        let name = voice.name(must);
        let mut dropped = self.outcome.unfit.iter();
        match dropped.find(|(place, _)| trip.meets(place, must)) {
            None | Some((_, Unfit::Elsewhere(_))) => voice.say(Phrase::MustNotSold, &[&name]),
            Some((_, Unfit::NoStock { party })) => voice.say(Phrase::MustSoldOut, &[&name, party]),
            Some((_, Unfit::MinimumAge(age))) => voice.say(Phrase::MustTooYoung, &[&name, age]),
            Some((_, Unfit::Excluded(other))) => {
                voice.say(Phrase::MustExcluded, &[&name, &voice.name(other)])
            }
            Some(_) => voice.say(Phrase::MustNotPlannable, &[&name]),
        }
    }

    async fn blame_budget(&self) -> Result<Option<Refusal>> {
        let Some(budget) = self.trip().conditions.budget else {
            return Ok(None);
        };
        let Some(plans) = self.with_budget(BOUNDLESS_BUDGET).await? else {
            return Ok(None);
        };
        let dearest = plans.iter().map(|plan| plan.total).max().unwrap_or(0);
        let enough = self.least_budget(budget, dearest).await?;

        let suggestion = enough.map(|it| self.voice().say(Phrase::RaiseBudget, &[&won(it)]));
        let refusal = self.refuse(RefusalCode::OverBudget, won(budget), suggestion);
        Ok(Some(refusal))
    }

    /// Halves the gap between a budget that fails and one that works. The answer is the least that
    /// was seen to give all the plans.
    async fn least_budget(&self, mut fails: Won, mut works: Won) -> Result<Option<Won>> {
        let mut proven = None;
        for _ in 0..MOST_BUDGETS_TRIED {
            let middle = ((fails + works) / 2 + BUDGET_STEP - 1) / BUDGET_STEP * BUDGET_STEP;
            if proven == Some(middle) {
                break;
            }
            if self.with_budget(middle).await?.is_some() {
                works = middle;
                proven = Some(middle);
            } else {
                fails = middle;
            }
        }
        Ok(proven)
    }

    async fn blame_all(&self, suspects: &[Suspect]) -> Result<Option<Refusal>> {
        let mut names = Vec::from_iter(suspects.iter().map(|it| self.name_of(it)));
        names.extend(self.trip().conditions.budget.map(won));
        let give_up_all = |conditions: &mut Conditions| {
            suspects.iter().for_each(|it| it.give_up(conditions));
            conditions.budget = None;
        };

        // A single condition has been tried already.
        if names.len() < 2 || self.works_with(give_up_all).await?.is_none() {
            return Ok(None);
        }
        Ok(Some(
            self.advise_dropping(RefusalCode::TooManyConditions, names),
        ))
    }

    async fn blame_dates(&self) -> Result<Refusal> {
        let question = self.failed.question;
        let conditions = &self.trip().conditions;
        let starts = question.starts;

        let mut windows = Vec::new();
        let later = self
            .stock
            .first_date(conditions, starts.last + A_DAY, question.now);
        if let Some(later) = later.await? {
            windows.push(Window::starting(later, NEARBY));
        }
        let earlier = Window {
            first: (starts.first - NEARBY).max(question.now.date() + A_DAY),
            last: starts.first - A_DAY,
        };
        if !earlier.is_empty() {
            windows.push(earlier);
        }

        let mut suggestions = Vec::new();
        for starts in windows {
            if let Some(plans) = self.all_plans(Question { starts, ..question }).await?
                && let Some(start) = plans[0].start()
            {
                suggestions.push(self.voice().say(Phrase::OtherDate, &[&start]));
            }
        }
        let party = conditions.party().to_string();
        Ok(self.refuse(RefusalCode::NoStock, party, suggestions))
    }

    fn trip(&self) -> &Trip {
        self.failed.question.trip
    }

    fn voice(&self) -> Voice {
        Voice(self.failed.language)
    }

    fn name_of(&self, suspect: &Suspect) -> String {
        let voice = self.voice();
        match suspect {
            Suspect::Must(wish) | Suspect::Exclusion(wish) => voice.name(wish),
            Suspect::Pin(id) => {
                let mut entries = self.trip().atlas.entries().iter();
                entries
                    .find(|it| it.id == *id)
                    .map_or(id, |it| &it.name)
                    .clone()
            }
            Suspect::Indoors => voice.say(Phrase::NameIndoors, &[]),
            Suspect::LowEffort => voice.say(Phrase::NameLowEffort, &[]),
            Suspect::Times => voice.say(Phrase::NameTimes, &[]),
            Suspect::Avoided => voice.say(Phrase::NameAvoided, &[]),
        }
    }

    async fn with_budget(&self, budget: Won) -> Result<Option<Vec<Plan>>> {
        self.works_with(|it| it.budget = Some(budget)).await
    }

    async fn works_with(&self, change: impl FnOnce(&mut Conditions)) -> Result<Option<Vec<Plan>>> {
        let question = Question {
            trip: &self.trip().with(change),
            ..self.failed.question
        };
        self.all_plans(question).await
    }

    async fn all_plans(&self, question: Question<'_>) -> Result<Option<Vec<Plan>>> {
        let attempt = Attempt {
            question,
            ..self.failed
        };
        let plans = attempt.run(&mut Recorder::unwatched()).await?.plans;
        Ok((plans.len() == attempt.brief.plans_wanted()).then_some(plans))
    }

    fn advise_dropping(&self, code: RefusalCode, names: Vec<String>) -> Refusal {
        let names = names.join(", ");
        let suggestion = self.voice().say(Phrase::DropCondition, &[&names]);
        self.refuse(code, names, [suggestion])
    }

    /// Each of these reasons names what is to blame, and says how far the run got.
    fn refuse(
        &self,
        code: RefusalCode,
        blamed: String,
        suggestions: impl IntoIterator<Item = String>,
    ) -> Refusal {
        let voice = self.voice();
        let shortfall = match (self.failed.brief, self.outcome.plans.len()) {
            (Brief::Revision { .. }, _) => Phrase::NoRevision,
            (_, 0) => Phrase::NoPlan,
            (_, 1) => Phrase::OnePlan,
            _ => Phrase::TwoPlans,
        };
        voice.refuse(code, &[&blamed, &voice.say(shortfall, &[])], suggestions)
    }
}
