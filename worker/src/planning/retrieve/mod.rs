//! The retrieve stage: finds candidates in each category, and searches deeper until enough of them
//! have stock.

mod query;
mod unfit;

use std::collections::{HashMap, HashSet};

use futures_util::future::try_join_all;
use waypost_shared::{
    plan::{Candidate, Conditions},
    search::Category,
};

use self::unfit::Unfit;
pub use self::{query::query_text, unfit::unfit};
use super::{place::Place, stock::Stock, window::Window};
use crate::{
    catalog::concepts,
    catalog::sale::Moment,
    platform::Result,
    search::{Filter, Ranked, Search},
};

/// No search goes further down its ranking than this.
const DEEPEST: usize = 1000;
/// How much deeper each search goes than the one that found too little.
const DEEPENING: usize = 4;
/// How many products are looked at for each must and each taste.
const PER_WISH: usize = 12;

/// What candidates are wanted for.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub conditions: &'a Conditions,
    pub text: &'a str,
    pub vector: Option<&'a [f32]>,
    pub starts: Window,
    /// Only what is on sale then may be planned with.
    pub now: Moment,
}

impl Question<'_> {
    fn dates(&self) -> Window {
        self.starts.covered_by(self.conditions.days)
    }

    fn filter(&self) -> Filter {
        let dates = self.dates();
        Filter {
            region: self.conditions.region.clone(),
            dates: Some((dates.first, dates.last)),
            ..Filter::default()
        }
    }
}

/// How many candidates to look for.
#[derive(Debug, Clone, Copy)]
pub enum Breadth {
    Usual,
    /// For when the usual number did not give three plans.
    Wide,
}

impl Breadth {
    fn times(self, usual: usize) -> usize {
        match self {
            Self::Usual => usual,
            Self::Wide => usual * 5,
        }
    }
}

#[derive(Default)]
pub struct Retrieved {
    /// Those that may be planned with.
    pub places: Vec<Place>,
    /// All that were looked at, for the trace.
    pub candidates: Vec<Candidate>,
    /// Whether a deeper search could find more.
    pub has_more: bool,
}

impl Retrieved {
    /// Adds another search's products. One that is here already keeps its rank.
    fn merge(&mut self, mut other: Self) {
        let known: HashSet<_> = self
            .candidates
            .iter()
            .map(|found| &found.product_id)
            .collect();
        other
            .places
            .retain(|place| !known.contains(&place.product.id));
        other
            .candidates
            .retain(|found| !known.contains(&found.product_id));

        self.places.append(&mut other.places);
        self.candidates.append(&mut other.candidates);
        self.has_more |= other.has_more;
    }
}

pub struct Retriever {
    search: Search,
    stock: Stock,
}

impl Retriever {
    pub fn new(search: &Search, stock: &Stock) -> Self {
        Self {
            search: search.clone(),
            stock: stock.clone(),
        }
    }

    /// The text's vector, or why the search must do without one.
    pub async fn embed(&self, text: &str) -> Result<Result<Vec<f32>, String>> {
        self.search.query_vector(text).await
    }

    pub async fn retrieve(&self, question: Question<'_>, breadth: Breadth) -> Result<Retrieved> {
        let conditions = question.conditions;
        let mut categories = Vec::new();
        for &category in Category::ALL {
            categories.push(self.in_category(question, category, breadth));
        }
        let mut wishes = Vec::new();
        for wish in conditions.include.iter().chain(&conditions.tastes) {
            wishes.push(self.for_wish(question, wish, breadth));
        }
        let (categories, wishes, cheapest) = tokio::try_join!(
            try_join_all(categories),
            try_join_all(wishes),
            self.cheapest(question),
        )?;

        // The categories come first, so a product's relevance is by its rank there if it has one.
        let mut all = Retrieved::default();
        for found in categories.into_iter().chain(wishes).chain([cheapest]) {
            all.merge(found);
        }
        Ok(all)
    }

    async fn in_category(
        &self,
        question: Question<'_>,
        category: Category,
        breadth: Breadth,
    ) -> Result<Retrieved> {
        let wanted = breadth.times(enough(category, question.conditions.days));
        if wanted == 0 {
            return Ok(Retrieved::default());
        }
        let filter = Filter {
            category: Some(category),
            ..question.filter()
        };

        // The index does not know what is sold out, so more are asked for than are wanted.
        let mut depth = (wanted * 3 / 2).min(DEEPEST);
        loop {
            let ranked = self
                .search
                .rank(Some(question.text), question.vector, &filter, depth, true)
                .await?;
            let has_more = ranked.len() >= depth && depth < DEEPEST;
            let found = self.sift(ranked, question).await?;
            if found.places.len() >= wanted || !has_more {
                return Ok(Retrieved { has_more, ..found });
            }
            depth = (depth * DEEPENING).min(DEEPEST);
        }
    }

    async fn for_wish(
        &self,
        question: Question<'_>,
        wish: &str,
        breadth: Breadth,
    ) -> Result<Retrieved> {
        let depth = breadth.times(PER_WISH);
        let mut filter = question.filter();
        let ranked = match concepts::named(wish) {
            // Any product of the concept will do, and those nearest the request come first.
            Some(concept) => {
                filter.concept = Some(concept.name.clone());
                self.search
                    .rank(Some(question.text), None, &filter, depth, true)
                    .await?
            }
            None => {
                self.search
                    .rank(Some(wish), None, &filter, depth, false)
                    .await?
            }
        };
        self.sift(ranked, question).await
    }

    /// With a budget, the cheapest products must be candidates however they rank.
    async fn cheapest(&self, question: Question<'_>) -> Result<Retrieved> {
        let conditions = question.conditions;
        if conditions.budget.is_none() {
            return Ok(Retrieved::default());
        }
        // Three plans of two meals a day, and a few to spare.
        let count = conditions.days * 6 + 4;
        let cheapest = self
            .stock
            .cheapest(conditions, question.dates(), count, question.now)
            .await?;

        let mut found = self.sift(cheapest, question).await?;
        for place in &mut found.places {
            place.relevance = 0.0;
        }
        Ok(found)
    }

    /// Reads the ranked products as they are now, and keeps those that fit.
    async fn sift(&self, ranked: Vec<Ranked>, question: Question<'_>) -> Result<Retrieved> {
        let ids: Vec<_> = ranked.iter().map(|hit| hit.id.clone()).collect();
        let places = self
            .stock
            .places(&ids, question.dates(), question.now)
            .await?;
        let mut places: HashMap<_, _> = places
            .into_iter()
            .map(|place| (place.product.id.clone(), place))
            .collect();

        let mut found = Retrieved::default();
        for (rank, hit) in (1..).zip(ranked) {
            let place = places.remove(&hit.id);
            let dropped = match &place {
                Some(place) => unfit(place, question.conditions),
                None => Some(Unfit::Gone),
            };
            if let Some(mut place) = place
                && dropped.is_none()
            {
                place.relevance = relevance(rank);
                found.places.push(place);
            }
            found.candidates.push(Candidate {
                product_id: hit.id,
                name: hit.name,
                category: hit.category,
                bm25_rank: hit.word_rank,
                vector_rank: hit.vector_rank,
                fused_rank: rank,
                dropped: dropped.map(|why| why.to_string()),
            });
        }
        Ok(found)
    }
}

/// How many products of a category make three plans that share little.
fn enough(category: Category, days: u32) -> usize {
    match category {
        Category::Lodging if days == 1 => 0,
        Category::Lodging => 10,
        Category::Food => 8 * days as usize + 8,
        Category::Activity => 8 * days as usize + 12,
        Category::Performance => 5,
    }
}

/// One for the first rank, a half for the ninth, and slowly less from there.
fn relevance(rank: u32) -> f64 {
    8.0 / (7.0 + f64::from(rank))
}
