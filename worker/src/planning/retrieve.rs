//! Finds candidates in each category, and widens the search until enough of them have stock.

use std::collections::HashMap;

use chrono::{Days, NaiveDate};
use futures_util::future::try_join_all;
use waypost_shared::{
    plan::{Candidate, Conditions, Plan},
    search::Category,
};

use super::{
    Planning,
    stock::{Place, youngest},
};
use crate::{
    catalog::{concepts, places},
    platform::Result,
    search::{Filter, Ranked},
};

const DEEPEST: usize = 1000;
const PER_WISH: usize = 12;

pub struct Question<'a> {
    pub conditions: &'a Conditions,
    pub text: &'a str,
    pub vector: Option<&'a [f32]>,
    /// The first and last possible start.
    pub window: [NaiveDate; 2],
    /// Plans that a model wrote, to be kept if they still hold and made up to three.
    pub drafted: &'a [Plan],
}

#[derive(Default)]
pub struct Retrieved {
    pub places: Vec<Place>,
    pub candidates: Vec<Candidate>,
    /// Whether a deeper search could find more.
    pub more: bool,
}

/// What to search for. Exclusions are left out, since the model would move towards them and not away.
pub fn query_text(conditions: &Conditions, unread: &[String]) -> String {
    let label =
        |wish: &String| concepts::named(wish).map_or(wish.clone(), |concept| concept.ko.clone());
    let mut words: Vec<_> = conditions
        .area
        .iter()
        .cloned()
        .chain(
            conditions
                .include
                .iter()
                .chain(&conditions.tastes)
                .map(label),
        )
        .collect();
    words.extend((conditions.children > 0).then(|| "어린이 가족".into()));
    words.extend(
        unread
            .iter()
            .filter(|part| {
                !conditions
                    .exclude
                    .iter()
                    .any(|excluded| part.contains(excluded))
            })
            .cloned(),
    );
    if words.is_empty() {
        conditions.region.clone().unwrap_or_default()
    } else {
        words.join(", ")
    }
}

/// Why a product cannot be in any plan for these conditions.
pub fn unfit(place: &Place, conditions: &Conditions) -> Option<String> {
    let (product, party) = (&place.product, conditions.party());

    if let Some(excluded) = conditions
        .exclude
        .iter()
        .find(|excluded| place.has(excluded))
    {
        Some(format!("excluded: {excluded}"))
    } else if Some(places::usual_name(&product.region)) != conditions.region.as_deref() {
        Some(format!("it is in {}", product.region))
    } else if product.min_age as u32 > youngest(conditions) {
        Some(format!("its minimum age is {}", product.min_age))
    } else if product.lat.is_none() {
        Some("it has no position".into())
    } else if product.opening_hours().is_err() {
        Some("its hours cannot be read".into())
    } else if !place.skus.iter().any(|sku| sku.has_room_for(party)) {
        Some(format!("no stock for {party} on these dates"))
    } else {
        None
    }
}

/// Enough for three plans that share little.
fn minimum(category: Category, days: u32) -> usize {
    match category {
        Category::Lodging if days == 1 => 0,
        Category::Lodging => 10,
        Category::Food => 8 * days as usize + 8,
        Category::Activity => 8 * days as usize + 12,
        Category::Performance => 5,
    }
}

impl Planning {
    /// `breadth` multiplies every category's minimum.
    pub(super) async fn retrieve(
        &self,
        question: &Question<'_>,
        breadth: usize,
    ) -> Result<Retrieved> {
        let conditions = question.conditions;
        let dates = (
            question.window[0],
            question.window[1] + Days::new(u64::from(conditions.days) - 1),
        );
        let filter = &Filter {
            region: conditions.region.clone(),
            dates: Some(dates),
            ..Filter::default()
        };
        let category = |category: Category| async move {
            let wanted = minimum(category, conditions.days) * breadth;
            let (filter, mut depth) = (
                Filter {
                    category: Some(category),
                    ..filter.clone()
                },
                (wanted * 3 / 2).min(DEEPEST),
            );
            while depth > 0 {
                let ranked = self
                    .search
                    .rank(Some(question.text), question.vector, &filter, depth, true)
                    .await?;
                let more = ranked.len() >= depth && depth < DEEPEST;
                let found = self.stocked(ranked, conditions, dates).await?;
                if found.places.len() >= wanted || !more {
                    return Ok(Retrieved { more, ..found });
                }
                depth = (depth * 4).min(DEEPEST);
            }
            Ok::<_, crate::platform::Error>(Retrieved::default())
        };
        let wish = |wish: &String| {
            let concept = concepts::named(wish).map(|concept| concept.name.clone());
            let (text, filter) = (
                if concept.is_some() {
                    question.text.into()
                } else {
                    wish.clone()
                },
                Filter {
                    concept,
                    ..filter.clone()
                },
            );
            async move {
                let ranked = self
                    .search
                    .rank(
                        Some(&text),
                        None,
                        &filter,
                        PER_WISH * breadth,
                        filter.concept.is_some(),
                    )
                    .await?;
                self.stocked(ranked, conditions, dates).await
            }
        };
        let (categories, wishes, cheap) = tokio::try_join!(
            try_join_all(Category::ALL.iter().copied().map(category)),
            try_join_all(
                conditions
                    .include
                    .iter()
                    .chain(&conditions.tastes)
                    .map(wish)
            ),
            self.cheapest(conditions, dates),
        )?;

        let mut all = Retrieved::default();
        for found in categories.into_iter().chain(wishes).chain([cheap]) {
            let known: std::collections::HashSet<_> = all
                .candidates
                .iter()
                .map(|candidate| candidate.product_id.clone())
                .collect();
            all.places.extend(
                found
                    .places
                    .into_iter()
                    .filter(|place| !known.contains(&place.product.id)),
            );
            all.candidates.extend(
                found
                    .candidates
                    .into_iter()
                    .filter(|candidate| !known.contains(&candidate.product_id)),
            );
            all.more |= found.more;
        }
        Ok(all)
    }

    /// With a budget, the cheapest products must be candidates however they rank.
    async fn cheapest(
        &self,
        conditions: &Conditions,
        dates: (NaiveDate, NaiveDate),
    ) -> Result<Retrieved> {
        if conditions.budget.is_none() {
            return Ok(Retrieved::default());
        }
        let db = &self.platform.db;
        let cheap = db.value::<sqlx::types::Json<Ranked>>(
            "SELECT jsonb_build_object('id', id, 'name', name, 'category', category, 'region', region, 'district', district) FROM (
                 SELECT p.*, row_number() OVER (PARTITION BY category ORDER BY cost, id) AS place FROM @product AS p, LATERAL (
                     SELECT min(price * ceil($4::numeric / guests)) AS cost FROM @sku
                     WHERE product_id = p.id AND date BETWEEN $2 AND $3 AND (capacity - sold)::bigint * guests >= $4) AS s
                 WHERE region = ANY ($1) AND cost IS NOT NULL
             ) AS ranked WHERE place <= $5 ORDER BY place",
        );
        let cheap = cheap
            .bind(places::spellings(
                conditions.region.as_deref().unwrap_or_default(),
            ))
            .bind(dates.0)
            .bind(dates.1)
            .bind(i64::from(conditions.party()));
        let cheap = cheap
            .bind(i64::from(conditions.days) * 6 + 4)
            .fetch_all(&db.pool)
            .await?;
        let mut found = self
            .stocked(
                cheap.into_iter().map(|hit| hit.0).collect(),
                conditions,
                dates,
            )
            .await?;
        found
            .places
            .iter_mut()
            .for_each(|place| place.relevance = 0.0);
        Ok(found)
    }

    async fn stocked(
        &self,
        ranked: Vec<Ranked>,
        conditions: &Conditions,
        dates: (NaiveDate, NaiveDate),
    ) -> Result<Retrieved> {
        let ids: Vec<_> = ranked.iter().map(|hit| hit.id.clone()).collect();
        let mut places: HashMap<_, _> = self
            .places(&ids, dates.0, dates.1)
            .await?
            .into_iter()
            .map(|place| (place.product.id.clone(), place))
            .collect();
        let mut found = Retrieved::default();
        for (rank, hit) in (1..).zip(ranked) {
            let place = places.remove(&hit.id);
            let dropped = place
                .as_ref()
                .map_or(Some("it has left the catalog".into()), |place| {
                    unfit(place, conditions)
                });
            found
                .places
                .extend(place.filter(|_| dropped.is_none()).map(|place| Place {
                    relevance: 8.0 / (7.0 + f64::from(rank)),
                    ..place
                }));
            let Ranked {
                id: product_id,
                name,
                category,
                word_rank: bm25_rank,
                vector_rank,
                ..
            } = hit;
            found.candidates.push(Candidate {
                product_id,
                name,
                category,
                bm25_rank,
                vector_rank,
                fused_rank: rank,
                dropped,
            });
        }
        Ok(found)
    }
}
