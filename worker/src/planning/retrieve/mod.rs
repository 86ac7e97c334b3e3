//! The retrieve stage: gathers candidates, and keeps those that fit the party and have stock.
//!
//! Search finds what is like the request, and goes deeper until enough of that has stock. The atlas
//! adds what is well known, what was named, and the restaurants and lodgings near those.

mod leads;
mod query;
mod unfit;

use std::collections::{HashMap, HashSet};

use futures_util::future::try_join_all;
use waypost_shared::{plan::Candidate, search::Category};

use self::leads::Lead;
pub use self::{
    query::query_text,
    unfit::{Unfit, unfit},
};
use super::{meaning::Meaning, place::Place, stock::Stock, trip::Trip, window::Window};
use crate::{
    catalog::{dishes, sale::Moment},
    platform::Result,
    search::{Filter, Search},
};

/// No search goes further down its ranking than this.
const DEEPEST: usize = 1000;
/// How much deeper each search goes than the one that found too little.
const DEEPENING: usize = 4;
/// How many products are looked at for each must and each taste.
const PER_WISH: usize = 16;
const LOCAL_RESTAURANTS: usize = 40;

/// What candidates are wanted for.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub trip: &'a Trip,
    pub text: &'a str,
    pub vector: Option<&'a [f32]>,
    pub starts: Window,
    /// Only what is on sale then may be planned with.
    pub now: Moment,
    /// Products that are candidates however they rank, as those of a plan that is being revised.
    pub kept: &'a [String],
}

impl Question<'_> {
    fn dates(&self) -> Window {
        self.starts.covered_by(self.trip.conditions.days)
    }

    fn filter(&self) -> Filter {
        let dates = self.dates();
        Filter {
            region: self.trip.conditions.region.clone(),
            dates: Some((dates.first, dates.last)),
            ..Filter::default()
        }
    }
}

/// How many candidates to look for.
#[derive(Debug, Clone, Copy, PartialEq)]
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
    /// Those that may not, each with the reason.
    pub unfit: Vec<(Place, Unfit)>,
    /// All that were looked at, for the trace.
    pub candidates: Vec<Candidate>,
    /// Whether a deeper search could find more.
    pub has_more: bool,
}

impl Retrieved {
    fn ids(&self) -> HashSet<String> {
        let ids = self.candidates.iter().map(|found| found.product_id.clone());
        ids.collect()
    }

    /// Adds another search's products. One that is here already keeps its rank.
    fn merge(&mut self, other: Self) {
        let known = self.ids();
        let is_new = |place: &Place| !known.contains(&place.product.id);
        self.places.extend(other.places.into_iter().filter(is_new));
        let unfit = other.unfit.into_iter();
        self.unfit.extend(unfit.filter(|(place, _)| is_new(place)));
        let candidates = other.candidates.into_iter();
        self.candidates
            .extend(candidates.filter(|found| !known.contains(&found.product_id)));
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
        let trip = question.trip;
        let categories = Category::ALL.iter();
        let categories = categories.map(|it| self.in_category(question, *it, breadth));
        let wishes = trip.wishes().map(|it| self.for_wish(question, it, breadth));
        let (categories, wishes, local, cheapest) = tokio::try_join!(
            try_join_all(Vec::from_iter(categories)),
            try_join_all(Vec::from_iter(wishes)),
            self.local_restaurants(question),
            self.cheapest(question),
        )?;

        // The categories come first, so a product's relevance is by its rank there if it has one.
        let mut all = Retrieved::default();
        for found in categories {
            all.merge(found);
        }
        let mut leads = leads::from_atlas(trip, question.kept, breadth);
        leads.extend(wishes.into_iter().flatten().chain(local).chain(cheapest));
        self.follow(leads, question, &mut all).await?;

        let nearby = leads::near_outings(trip, &all.places, question.kept, breadth);
        self.follow(nearby, question, &mut all).await?;
        Ok(all)
    }

    /// Adds the leads that are new.
    async fn follow(
        &self,
        mut leads: Vec<Lead>,
        question: Question<'_>,
        all: &mut Retrieved,
    ) -> Result<()> {
        let mut seen = all.ids();
        leads.retain(|lead| seen.insert(lead.id.clone()));
        all.merge(self.sift(leads, question).await?);
        Ok(())
    }

    async fn in_category(
        &self,
        question: Question<'_>,
        category: Category,
        breadth: Breadth,
    ) -> Result<Retrieved> {
        let wanted = breadth.times(enough(category, question.trip));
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
            let mut found = self.sift(leads::ranked(ranked), question).await?;
            if found.places.len() >= wanted || !has_more {
                for (rank, place) in (1..).zip(&mut found.places) {
                    place.relevance = relevance(rank);
                }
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
    ) -> Result<Vec<Lead>> {
        let depth = breadth.times(PER_WISH);
        let mut filter = question.filter();
        let search = &self.search;
        let ranked = match question.trip.meaning(wish) {
            // Any product of the concept will do, and those that are named for it come first.
            Meaning::Concept(concept) => {
                filter.concept = Some(concept.name.clone());
                search
                    .rank(Some(&concept.ko), None, &filter, depth, true)
                    .await?
            }
            Meaning::Dish(dish) => {
                let korean = dish.spellings.iter().filter(|name| !name.is_ascii());
                let text = Vec::from_iter(korean.copied()).join(", ");
                search
                    .rank(Some(&text), None, &filter, 2 * depth, false)
                    .await?
            }
            Meaning::Area(_) => Vec::new(),
            Meaning::Place { .. } | Meaning::Word { .. } => {
                search.rank(Some(wish), None, &filter, depth, false).await?
            }
        };
        Ok(leads::ranked(ranked))
    }

    /// Those that serve what the region is known for.
    async fn local_restaurants(&self, question: Question<'_>) -> Result<Vec<Lead>> {
        let region = question.trip.atlas.region.as_str();
        let local = dishes::all().iter().filter(|it| it.homes.contains(&region));
        let text = Vec::from_iter(local.map(|dish| dish.name)).join(", ");
        if text.is_empty() {
            return Ok(Vec::new());
        }
        let filter = Filter {
            category: Some(Category::Food),
            ..question.filter()
        };
        let ranked = self
            .search
            .rank(Some(&text), None, &filter, LOCAL_RESTAURANTS, false);
        Ok(leads::ranked(ranked.await?))
    }

    /// When money matters, the cheapest products must be candidates however they rank.
    async fn cheapest(&self, question: Question<'_>) -> Result<Vec<Lead>> {
        let conditions = &question.trip.conditions;
        if conditions.budget.is_none() && !conditions.cheapest_first {
            return Ok(Vec::new());
        }
        // Three plans of two meals a day, and a few to spare.
        let count = conditions.days * 6 + 4;
        let cheapest = self
            .stock
            .cheapest(conditions, question.dates(), count, question.now);
        Ok(leads::ranked(cheapest.await?))
    }

    /// Reads the products as they are now, and keeps those that fit.
    async fn sift(&self, leads: Vec<Lead>, question: Question<'_>) -> Result<Retrieved> {
        let mut found = Retrieved::default();
        if leads.is_empty() {
            return Ok(found);
        }
        let ids: Vec<_> = leads.iter().map(|lead| lead.id.clone()).collect();
        let places = self
            .stock
            .places(&ids, question.dates(), question.now)
            .await?;
        let mut places: HashMap<_, _> = places
            .into_iter()
            .map(|place| (place.product.id.clone(), place))
            .collect();

        for lead in leads {
            let Some(place) = places.remove(&lead.id) else {
                found
                    .candidates
                    .push(lead.into_candidate(Some(&Unfit::Gone)));
                continue;
            };
            let dropped = unfit(&place, question.trip);
            found.candidates.push(lead.into_candidate(dropped.as_ref()));
            match dropped {
                Some(why) => found.unfit.push((place, why)),
                None => found.places.push(place),
            }
        }
        Ok(found)
    }
}

/// How many products of a category make three plans that share little.
fn enough(category: Category, trip: &Trip) -> usize {
    let days = trip.conditions.days as usize;
    match category {
        Category::Lodging if trip.nights_to_book() == 0 => 0,
        Category::Lodging => 6,
        Category::Food => 6 * days + 6,
        Category::Activity => 8 * days + 12,
        Category::Performance => 5,
    }
}

/// One for the first rank, a half for the ninth, and slowly less from there.
fn relevance(rank: u32) -> f64 {
    8.0 / (7.0 + f64::from(rank))
}
