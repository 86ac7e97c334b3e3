//! Stored runs, and what support asks of them: why this product, can it still be booked, hold it.

use chrono::Days;
use sqlx::types::Json;
use uuid::Uuid;
use waypost_shared::{
    Instant,
    plan::{Finding, Plan, PlanEntry, PlanRun},
};

use super::{Planning, retrieve::unfit, stock::Place, validate::violations};
use crate::{
    holds::{HoldRequest, Taken, Wanted},
    platform::{Code, Error, Result, label, task::Step},
};

impl Planning {
    pub(super) async fn store(&self, run: &PlanRun) -> Result<()> {
        let db = &self.platform.db;
        let store = db.query(
            "INSERT INTO @plan_run VALUES ($1, $2, $3, $4, $5, $6::json) ON CONFLICT DO NOTHING",
        );
        let store = store
            .bind(run.reply.id)
            .bind(run.at)
            .bind(&run.actor)
            .bind(run.text.replace('\0', " "));
        store
            .bind(Json(&run.reply))
            .bind(serde_json::to_string(&run.trace)?)
            .execute(&db.pool)
            .await?;
        Ok(())
    }

    /// Newest first.
    pub async fn history(&self, limit: u32) -> Result<Vec<PlanEntry>> {
        let rows = self.platform.db.rows::<(Uuid, Instant, String, String, i32, Option<String>)>(
            "SELECT id, at, actor, text, jsonb_array_length(reply -> 'plans'), reply #>> '{refusal,code}' FROM @plan_run ORDER BY at DESC LIMIT $1",
        );
        let rows = rows
            .bind(i64::from(limit.min(500)))
            .fetch_all(&self.platform.db.pool)
            .await?
            .into_iter();
        Ok(rows
            .map(|(id, at, actor, text, plans, refusal)| PlanEntry {
                id,
                at,
                actor,
                text,
                plans: plans as u32,
                refusal,
            })
            .collect())
    }

    pub async fn stored(&self, id: Uuid) -> Result<PlanRun> {
        let row = self
            .platform
            .db
            .rows("SELECT at, actor, text, reply, trace FROM @plan_run WHERE id = $1")
            .bind(id);
        let missing = || {
            Error::new(
                Code::UnknownPlan,
                format!("there is no plan run {id}; old ones are removed"),
            )
        };
        let (at, actor, text, Json(reply), Json(trace)) = row
            .fetch_optional(&self.platform.db.pool)
            .await?
            .ok_or_else(missing)?;
        Ok(PlanRun {
            at,
            actor,
            text,
            reply,
            trace,
        })
    }

    /// One step of the task that removes old runs.
    pub async fn forget_old(&self) -> Result<Step> {
        let forget = self
            .platform
            .db
            .query("DELETE FROM @plan_run WHERE at < now() - make_interval(days => $1)");
        forget
            .bind(self.platform.settings.retention.plans_days as i32)
            .execute(&self.platform.db.pool)
            .await?;
        Ok(Step::idle_ms(3_600_000))
    }

    /// These products as they are now, on the run's dates.
    async fn places_now(&self, run: &PlanRun, ids: &[String]) -> Result<Vec<Place>> {
        let conditions = &run.reply.conditions;
        let [first, last] = conditions
            .start_date
            .map(|start| [start; 2])
            .or(conditions.start_between)
            .unwrap_or([self.platform.settings.today(); 2]);
        self.places(
            ids,
            first,
            last + Days::new(conditions.days.saturating_sub(1).into()),
        )
        .await
    }

    /// `product` is an id, or part of a name.
    pub async fn why(&self, id: Uuid, product: &str) -> Result<Finding> {
        let (db, run, product) = (
            &self.platform.db,
            self.stored(id).await?,
            label("product", product)?,
        );
        let planned: Vec<_> = run
            .reply
            .plans
            .iter()
            .flat_map(Plan::items)
            .map(|item| item.product_id.as_str())
            .collect();
        let named = db.value("SELECT id FROM @product WHERE id = $1 OR strpos(name, $1) > 0 ORDER BY id = $1 DESC, id = ANY ($2) DESC, region = $3 DESC, id LIMIT 1");
        let named: Vec<String> = named
            .bind(&product)
            .bind(planned)
            .bind(&run.reply.conditions.region)
            .fetch_all(&db.pool)
            .await?;
        let place = self.places_now(&run, &named).await?.pop();
        let place = place.ok_or_else(|| {
            Error::new(
                Code::UnknownProduct,
                format!("no product has the id or name {product:?}"),
            )
        })?;

        let (id, name) = (&place.product.id, &place.product.name);
        let candidate = run
            .trace
            .candidates
            .iter()
            .find(|candidate| candidate.product_id == *id);
        let numbers = (1..)
            .zip(&run.reply.plans)
            .filter(|(_, plan)| plan.items().any(|item| item.product_id == *id));
        let numbers: Vec<_> = numbers
            .map(|(number, _): (u32, _)| number.to_string())
            .collect();
        let verdict = match (
            candidate.map(|candidate| &candidate.dropped),
            unfit(&place, &run.reply.conditions),
        ) {
            _ if !numbers.is_empty() => {
                format!(
                    "{name} is in plan {}: it broke no condition as understood.",
                    numbers.join(" and ")
                )
            }
            (Some(Some(why)), _) => format!("{name} was found, then dropped: {why}."),
            (Some(None), _) => {
                format!(
                    "{name} was a candidate, but others fitted better by route, taste, variety or price."
                )
            }
            (None, Some(why)) => {
                format!("{name} was not a candidate, and as things stand could not be: {why}.")
            }
            (None, None) => {
                format!(
                    "{name} meets the conditions, but the search for {:?} ranked it too low.",
                    run.trace.query
                )
            }
        };
        let rank = |rank: Option<u32>| rank.map_or("none".into(), |rank| rank.to_string());
        let mut details = vec![
            format!(
                "Product {id} is recognised as: {}.",
                if place.concepts.is_empty() {
                    "no concept".into()
                } else {
                    place.concepts.join(", ")
                }
            ),
            format!(
                "The run excluded {:?}, required {:?}, and could not read {:?}.",
                run.reply.conditions.exclude, run.reply.conditions.include, run.reply.unread
            ),
        ];
        details.extend(candidate.map(|c| {
            format!(
                "Ranks: words {}, vector {}, fused {}.",
                rank(c.bm25_rank),
                rank(c.vector_rank),
                c.fused_rank
            )
        }));
        Ok(Finding {
            ok: !numbers.is_empty(),
            verdict,
            details,
        })
    }

    /// Checks a run's plans against today's stock and prices.
    pub async fn recheck(&self, id: Uuid) -> Result<Finding> {
        let run = self.stored(id).await?;
        let (plans, conditions) = (&run.reply.plans, &run.reply.conditions);
        let ids: Vec<_> = plans
            .iter()
            .flat_map(Plan::items)
            .map(|item| item.product_id.clone())
            .collect();
        let (facts, mut details, mut bookable) =
            (self.places_now(&run, &ids).await?, Vec::new(), 0);
        for (number, plan) in (1..).zip(plans) {
            let mut broken = violations(plan, conditions, &facts, &[]);
            broken.extend(
                conditions
                    .start_date
                    .filter(|start| *start < self.platform.settings.today())
                    .map(|start| format!("{start} has passed")),
            );
            bookable += usize::from(broken.is_empty());
            details.extend(
                broken
                    .is_empty()
                    .then(|| format!("Plan {number}: bookable as shown.")),
            );
            details.extend(broken.iter().map(|why| format!("Plan {number}: {why}.")));
        }
        let verdict = format!(
            "{bookable} of {} plans can still be booked as shown.",
            plans.len()
        );
        Ok(Finding {
            ok: bookable == plans.len() && bookable > 0,
            verdict,
            details,
        })
    }

    /// Holds everything in one plan, or nothing, at today's prices. `number` counts from 1.
    pub async fn hold(
        &self,
        id: Uuid,
        number: usize,
        holder: &str,
        ttl_secs: Option<u32>,
        key: Option<&str>,
    ) -> Result<Taken> {
        let plans = self.stored(id).await?.reply.plans;
        let missing = || {
            Error::new(
                Code::UnknownPlan,
                format!("run {id} has {} plans, so no plan {number}", plans.len()),
            )
        };
        let items = plans
            .get(number.wrapping_sub(1))
            .ok_or_else(missing)?
            .items();
        let items = items.map(|item| Wanted {
            sku_id: item.sku_id.clone(),
            seats: None,
            quantity: Some(item.units),
            together: Some(false),
        });
        self.holds
            .take(
                &HoldRequest {
                    holder: holder.into(),
                    items: items.collect(),
                    ttl_secs,
                },
                key,
            )
            .await
    }
}
