//! The shop's search box: paged results and autocomplete.

mod cursor;
mod request;
mod suggest;

use chrono::{Days, NaiveDate};
use serde_json::{Value, json};
use waypost_shared::search::{Hit, Hits, Ranking, SearchQuery};

use self::{
    cursor::Cursor,
    request::{Order, Request},
};
use super::{
    Filter, Ranked, Search,
    filter::MOST_DAYS,
    matching::{Enough, words_clause},
};
use crate::platform::Result;

/// How far down each ranking a search by relevance goes.
const DEPTH: usize = 200;

/// The products after the cursor. If there is a next page, they are more than one page holds.
struct Found {
    products: Vec<Ranked>,
    /// Why the ranking had to do without vectors.
    note: Option<String>,
}

impl Search {
    /// One page of the products that match a query.
    pub async fn search(&self, query: &SearchQuery) -> Result<Hits> {
        let request = Request::check(query, self.platform.settings.today())?;
        // A missing alias must read as an outage, and not as the engine's 404.
        self.layout().await?;

        let found = match request.order {
            Order::Relevance(ranking) => self.by_relevance(&request, ranking).await?,
            Order::Date { .. } => self.by_date(&request).await?,
            Order::Id => self.by_id(&request).await?,
        };
        Ok(page(found, &request))
    }

    async fn by_relevance(&self, request: &Request, ranking: Ranking) -> Result<Found> {
        let mut vector = None;
        let mut note = None;
        if ranking != Ranking::Words {
            match self.query_vector(&request.text).await? {
                Ok(embedded) => vector = Some(embedded),
                Err(why) => note = Some(format!("ranked by words alone: {why}")),
            }
        }
        let uses_words = ranking != Ranking::Vectors || vector.is_none();
        let text = uses_words.then_some(request.text.as_str());

        // The engine knows nothing of fused scores, so each page ranks from the top again.
        let mut products = self
            .rank(text, vector.as_deref(), &request.filter, DEPTH, false)
            .await?;
        if let Some(cursor) = &request.after {
            products.retain(|product| cursor.is_before(product));
        }
        Ok(Found { products, note })
    }

    /// Each date scores one less than the day before, and a product takes its best score.
    /// [`date_of_score`] reads the date back.
    async fn by_date(&self, request: &Request) -> Result<Found> {
        let scores = (1..=MOST_DAYS).rev();
        let mut days = Vec::new();
        for (day, score) in request.filter.by_day().into_iter().zip(scores) {
            days.push(json!({ "constant_score": { "filter": day, "boost": score } }));
        }
        // The clause of each day already asks for the prices.
        let filter = Filter {
            prices: None,
            ..request.filter.clone()
        };
        let scoring = json!({ "dis_max": { "queries": days } });
        self.list(request, &filter, scoring).await
    }

    /// Every product scores the same, which leaves the order to the ids.
    async fn by_id(&self, request: &Request) -> Result<Found> {
        let scoring = json!({ "match_all": {} });
        self.list(request, &request.filter, scoring).await
    }

    /// Lists products by `scoring` and then by id. The request's words only filter.
    async fn list(&self, request: &Request, filter: &Filter, scoring: Value) -> Result<Found> {
        let mut filters = filter.clauses();
        if !request.text.is_empty() {
            filters.push(words_clause(&request.text, Enough::MostOfQuery));
        }
        let mut body = json!({
            "query": { "bool": { "filter": filters, "must": scoring } },
            "sort": ["_score", "id"],
        });
        if let Some(cursor) = &request.after {
            body["search_after"] = json!([cursor.score, cursor.id]);
        }

        let mut products = Vec::new();
        for hit in self.fetch(body, request.limit + 1).await? {
            products.push(Ranked {
                score: hit.engine_score,
                ..hit.product
            });
        }
        Ok(Found {
            products,
            note: None,
        })
    }
}

fn page(found: Found, request: &Request) -> Hits {
    let Found { mut products, note } = found;
    let mut next = None;
    if products.len() > request.limit {
        products.truncate(request.limit);
        next = products.last().map(|last| Cursor::at(last).encode());
    }
    let hits = products
        .into_iter()
        .map(|product| hit(product, request.order))
        .collect();
    Hits { hits, next, note }
}

fn hit(product: Ranked, order: Order) -> Hit {
    let date = match order {
        Order::Date { first } => Some(date_of_score(first, product.score)),
        Order::Relevance(_) | Order::Id => None,
    };
    // The table's constraint lets in only what can be read.
    let attributes = product.attributes.as_deref().map(serde_json::from_str);
    Hit {
        product_id: product.id,
        name: product.name,
        category: product.category,
        score: product.score,
        region: product.region,
        district: product.district,
        date,
        attributes: attributes.and_then(Result::ok).unwrap_or_default(),
    }
}

fn date_of_score(first: NaiveDate, score: f64) -> NaiveDate {
    first + Days::new(MOST_DAYS.saturating_sub(score as u64))
}
