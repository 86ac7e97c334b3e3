//! The explain stage: why there are not three plans, and the nearest change that works.
//!
//! It loosens one condition at a time and plans again. The first that then gives three plans is the
//! one that blocks them, so every suggestion has been tried.

use chrono::{Days, NaiveDate};
use waypost_shared::{
    Won,
    plan::{Conditions, Plan, Refusal, RefusalCode},
    text::won,
};

use super::{
    PLANS, attempt::Attempt, recorder::Recorder, retrieve::Question, stock::Stock, window::Window,
    wording::Phrase,
};
use crate::platform::Result;

/// More than any plan costs. The composer still looks for cheap plans, as it would not with none.
const BOUNDLESS_BUDGET: Won = Won::MAX / 256;
/// A suggested budget is a multiple of this.
const BUDGET_STEP: Won = 10_000;
const MOST_BUDGETS_TRIED: usize = 7;
const MOST_WISHES_TRIED: usize = 6;
/// How far other dates are looked for, each way.
const NEARBY: Days = Days::new(30);
const A_DAY: Days = Days::new(1);

pub struct Explainer<'a> {
    /// The attempt that gave too few plans.
    pub failed: Attempt<'a>,
    pub plans_made: usize,
    pub stock: &'a Stock,
    pub today: NaiveDate,
}

impl Explainer<'_> {
    pub async fn explain(&self) -> Result<Refusal> {
        if let Some(refusal) = self.blame_budget().await? {
            return Ok(refusal);
        }
        if let Some(refusal) = self.blame_one_wish().await? {
            return Ok(refusal);
        }
        if let Some(refusal) = self.blame_all_wishes().await? {
            return Ok(refusal);
        }
        self.blame_dates().await
    }

    async fn blame_budget(&self) -> Result<Option<Refusal>> {
        let Some(budget) = self.asked().budget else {
            return Ok(None);
        };
        let Some(plans) = self.with_budget(BOUNDLESS_BUDGET).await? else {
            return Ok(None);
        };
        let dearest = plans.iter().map(|plan| plan.total).max().unwrap_or(0);
        let enough = self.least_budget(budget, dearest).await?;

        let language = self.failed.language;
        let suggestion = enough.map(|enough| language.say(Phrase::RaiseBudget, &[&won(enough)]));
        Ok(Some(self.refuse(
            RefusalCode::OverBudget,
            won(budget),
            suggestion,
        )))
    }

    /// Halves the gap between a budget that fails and one that works. The answer is the least that
    /// was seen to give three plans.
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

    async fn blame_one_wish(&self) -> Result<Option<Refusal>> {
        let asked = self.asked();
        let mut suspects = Vec::new();
        suspects.extend(
            asked
                .include
                .iter()
                .map(|wish| (wish, RefusalCode::MustUnavailable)),
        );
        suspects.extend(
            asked
                .exclude
                .iter()
                .map(|wish| (wish, RefusalCode::TooMuchExcluded)),
        );
        suspects.truncate(MOST_WISHES_TRIED);

        for (wish, code) in suspects {
            let mut loosened = asked.clone();
            loosened.include.retain(|other| other != wish);
            loosened.exclude.retain(|other| other != wish);
            if self.with_conditions(&loosened).await?.is_some() {
                return Ok(Some(self.advise_dropping(code, std::slice::from_ref(wish))));
            }
        }
        Ok(None)
    }

    async fn blame_all_wishes(&self) -> Result<Option<Refusal>> {
        let mut bare = self.asked().clone();
        let mut wishes = std::mem::take(&mut bare.include);
        wishes.append(&mut bare.exclude);
        wishes.extend(bare.budget.take().map(won));

        // A single wish has been tried already.
        if wishes.len() < 2 || self.with_conditions(&bare).await?.is_none() {
            return Ok(None);
        }
        Ok(Some(
            self.advise_dropping(RefusalCode::TooManyConditions, &wishes),
        ))
    }

    async fn blame_dates(&self) -> Result<Refusal> {
        let question = self.failed.question;
        let starts = question.starts;

        let mut windows = Vec::new();
        if let Some(later) = self
            .stock
            .first_date(self.asked(), starts.last + A_DAY, question.now)
            .await?
        {
            windows.push(Window::starting(later, NEARBY));
        }
        let earlier = Window {
            first: (starts.first - NEARBY).max(self.today + A_DAY),
            last: starts.first - A_DAY,
        };
        if !earlier.is_empty() {
            windows.push(earlier);
        }

        let mut suggestions = Vec::new();
        for starts in windows {
            if let Some(plans) = self.three_plans(Question { starts, ..question }).await?
                && let Some(start) = plans[0].start()
            {
                suggestions.push(self.failed.language.say(Phrase::OtherDate, &[&start]));
            }
        }
        let party = self.asked().party().to_string();
        Ok(self.refuse(RefusalCode::NoStock, party, suggestions))
    }

    fn asked(&self) -> &Conditions {
        self.failed.question.conditions
    }

    async fn with_budget(&self, budget: Won) -> Result<Option<Vec<Plan>>> {
        let conditions = Conditions {
            budget: Some(budget),
            ..self.asked().clone()
        };
        self.with_conditions(&conditions).await
    }

    async fn with_conditions(&self, conditions: &Conditions) -> Result<Option<Vec<Plan>>> {
        self.three_plans(Question {
            conditions,
            ..self.failed.question
        })
        .await
    }

    async fn three_plans(&self, question: Question<'_>) -> Result<Option<Vec<Plan>>> {
        let attempt = Attempt {
            question,
            ..self.failed
        };
        let plans = attempt.run(&mut Recorder::unwatched()).await?;
        Ok((plans.len() == PLANS).then_some(plans))
    }

    fn advise_dropping(&self, code: RefusalCode, wishes: &[String]) -> Refusal {
        let language = self.failed.language;
        let names = language.names(wishes);
        let suggestion = language.say(Phrase::DropCondition, &[&names]);
        self.refuse(code, names, [suggestion])
    }

    /// Each of these reasons names what is to blame, and how many plans there were.
    fn refuse(
        &self,
        code: RefusalCode,
        blamed: String,
        suggestions: impl IntoIterator<Item = String>,
    ) -> Refusal {
        self.failed
            .language
            .refuse(code, &[&blamed, &self.plans_made], suggestions)
    }
}
