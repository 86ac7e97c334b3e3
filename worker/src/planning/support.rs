//! What support asks of a stored run: why this product, can it still be booked, and hold it.

use waypost_shared::{
    plan::{Candidate, Finding, Plan, PlanRun},
    text::{counted, listed},
};

use super::{
    atlas::Shelf,
    place::Place,
    retrieve::unfit,
    stock::Stock,
    trip::Trip,
    validate::{Validator, sentences},
    window::Window,
};
use crate::{
    catalog::{products_named, sale::Moment},
    holds::{HoldRequest, Holds, Taken, Wanted},
    platform::{Code, Error, Result, label, postgres::Db},
};

#[derive(Clone)]
pub struct Support {
    db: Db,
    stock: Stock,
    shelf: Shelf,
    holds: Holds,
}

impl Support {
    pub fn new(db: &Db, stock: &Stock, shelf: &Shelf, holds: &Holds) -> Self {
        Self {
            db: db.clone(),
            stock: stock.clone(),
            shelf: shelf.clone(),
            holds: holds.clone(),
        }
    }

    pub async fn why(&self, run: &PlanRun, product: &str, now: Moment) -> Result<Finding> {
        let product = label("product", product)?;

        // Of several that match, the one meant is most likely in a plan, or else in the region.
        let region = run.reply.conditions.region.as_deref();
        let matches = products_named(&self.db, &product, &planned_products(run), region).await?;
        let Some(id) = matches.first().and_then(|it| it.topic.id()) else {
            let why = format!("no product has the id or name {product:?}");
            return Err(Error::new(Code::UnknownProduct, why));
        };

        let trip = self.shelf.trip(&run.reply.conditions).await?;
        let mut finding = match self.places_now(run, &[id.into()], now).await?.first() {
            Some(place) => account_for(place, run, &trip),
            None => Finding {
                verdict: format!("Product {id} is off sale now, so no plan can have it."),
                details: vec![format!("`waypost trace {id}` says why.")],
                ..Finding::default()
            },
        };
        if matches.len() > 1 {
            finding.matches = matches;
        }
        Ok(finding)
    }

    pub async fn recheck(&self, run: &PlanRun, now: Moment) -> Result<Finding> {
        let places = self.places_now(run, &planned_products(run), now).await?;
        let conditions = &run.reply.conditions;
        let trip = self.shelf.trip(conditions).await?;
        let validator = Validator::new(&trip, &places);

        let mut details = Vec::new();
        let mut bookable = 0;
        for (number, plan) in (1..).zip(&run.reply.plans) {
            let mut faults = sentences(&validator.violations(plan, &[]));
            if let Some(start) = conditions.start_date
                && start < now.date()
            {
                faults.push(format!("{start} has passed"));
            }

            if faults.is_empty() {
                bookable += 1;
                details.push(format!("Plan {number}: bookable as shown."));
            }
            for fault in faults {
                details.push(format!("Plan {number}: {fault}."));
            }
        }

        let all = run.reply.plans.len();
        Ok(Finding {
            ok: bookable > 0 && bookable == all,
            verdict: format!("{bookable} of {all} plans can still be booked as shown."),
            details,
            matches: Vec::new(),
        })
    }

    pub async fn hold(
        &self,
        run: &PlanRun,
        number: usize,
        holder: &str,
        ttl_secs: Option<u32>,
        key: Option<&str>,
    ) -> Result<Taken> {
        let plan = numbered_plan(run, number)?;
        let items = plan.items().map(|item| Wanted {
            sku_id: item.sku_id.clone(),
            seats: None,
            quantity: Some(item.units),
            // A plan promises that the seats are there, and not that they are side by side.
            together: Some(false),
        });
        let request = HoldRequest {
            holder: holder.into(),
            items: items.collect(),
            ttl_secs,
            adjustments: Vec::new(),
        };
        self.holds.take(&request, key).await
    }

    /// These products as they are now, on the run's dates.
    async fn places_now(&self, run: &PlanRun, ids: &[String], now: Moment) -> Result<Vec<Place>> {
        let conditions = &run.reply.conditions;
        let starts = Window::asked(conditions).unwrap_or(Window::on(now.date()));
        self.stock
            .places(ids, starts.covered_by(conditions.days), now)
            .await
    }
}

/// `number` counts from 1.
pub fn numbered_plan(run: &PlanRun, number: usize) -> Result<&Plan> {
    let plans = &run.reply.plans;
    number
        .checked_sub(1)
        .and_then(|index| plans.get(index))
        .ok_or_else(|| {
            let count = counted(plans.len() as u64, "plan");
            let why = format!("run {} has {count}, so no plan {number}", run.reply.id);
            Error::new(Code::UnknownPlan, why)
        })
}

fn planned_products(run: &PlanRun) -> Vec<String> {
    let items = run.reply.plans.iter().flat_map(Plan::items);
    items.map(|item| item.product_id.clone()).collect()
}

/// How far a product got in the run.
fn account_for(place: &Place, run: &PlanRun, trip: &Trip) -> Finding {
    let id = &place.product.id;
    let name = &place.product.name;
    let candidate = run
        .trace
        .candidates
        .iter()
        .find(|found| found.product_id == *id);

    let mut in_plans = Vec::new();
    for (index, plan) in run.reply.plans.iter().enumerate() {
        if plan.items().any(|item| item.product_id == *id) {
            in_plans.push((index + 1).to_string());
        }
    }

    let verdict = if !in_plans.is_empty() {
        let numbers = in_plans.join(" and ");
        format!("{name} is in plan {numbers}: it broke no condition as understood.")
    } else if let Some(candidate) = candidate {
        match &candidate.dropped {
            Some(why) => format!("{name} was found, then dropped: {why}."),
            None => format!(
                "{name} was a candidate, but others fitted better \
                 by popularity, route, taste, variety or price."
            ),
        }
    } else if let Some(why) = unfit(place, trip) {
        format!("{name} was not a candidate, and as things stand could not be: {why}.")
    } else {
        let query = &run.trace.query;
        format!("{name} meets the conditions, but the search for {query:?} ranked it too low.")
    };

    Finding {
        ok: !in_plans.is_empty(),
        verdict,
        details: details(place, candidate, run),
        matches: Vec::new(),
    }
}

fn details(place: &Place, candidate: Option<&Candidate>, run: &PlanRun) -> Vec<String> {
    let concepts = match place.concepts.as_slice() {
        [] => "no concept".into(),
        some => some.join(", "),
    };
    let conditions = &run.reply.conditions;
    let mut details = vec![
        format!("Product {} is recognised as: {concepts}.", place.product.id),
        facts_of(place),
        format!(
            "The run excluded {:?}, required {:?}, and could not read {:?}.",
            conditions.exclude, conditions.include, run.reply.unread
        ),
    ];

    if let Some(candidate) = candidate {
        let shown = |rank: Option<u32>| rank.map_or("none".into(), |rank| rank.to_string());
        details.push(format!(
            "Ranks: words {}, vector {}, fused {}.",
            shown(candidate.bm25_rank),
            shown(candidate.vector_rank),
            candidate.fused_rank
        ));
    }
    details
}

/// The facts that the composer went by, under the names of their columns.
fn facts_of(place: &Place) -> String {
    let facts = &place.facts;
    let or_all = |list: String| if list.is_empty() { "all".into() } else { list };
    let indoors = facts.indoors.map_or("unknown".into(), |it| it.to_string());
    format!(
        "Its place_kind is {}; indoors {indoors}; effort {}; seasons {}; times_of_day {}; \
         suits {}; duration_min {}.",
        facts.kind.name,
        facts.effort,
        or_all(listed(&facts.seasons)),
        listed(&facts.times_of_day),
        or_all(listed(&facts.suits)),
        place.product.duration(),
    )
}
