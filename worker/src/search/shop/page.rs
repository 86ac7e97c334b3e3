//! One page of the products that a clause matches, in the order that was asked for.

use serde::Deserialize;
use serde_json::{Value, json};
use waypost_shared::search::{Category, Facet, Facets, Hit, Hits};

use super::{
    clauses::{with_appeal, worth},
    cursor::Cursor,
    request::{Order, Request},
};
use crate::{
    catalog::Position,
    platform::Result,
    search::{Search, document::Point, filter::MOST_DAYS},
};

const MOST_FACETS: usize = 50;

/// Which products are hits, and what puts one ahead of another by relevance.
#[derive(Default)]
pub struct Selection {
    pub filters: Vec<Value>,
    pub scores: Vec<Value>,
    /// What distances are measured from.
    pub centre: Option<Position>,
}

#[derive(Deserialize)]
struct Source {
    id: String,
    name: String,
    category: Category,
    region: String,
    district: String,
    /// A JSON object.
    attributes: Option<String>,
    position: Option<Point>,
    offers: Vec<i64>,
}

impl Search {
    pub(super) async fn page(&self, request: &Request, selection: Selection) -> Result<Hits> {
        let centre = selection.centre;
        let mut body = ordered(request, selection);
        body["size"] = (request.limit + 1).into();
        body["track_total_hits"] = true.into();
        body["_source"] = json!([
            "id",
            "name",
            "category",
            "region",
            "district",
            "attributes",
            "position",
            "offers"
        ]);
        if let Some(cursor) = &request.after {
            body["search_after"] = json!([cursor.score, cursor.id]);
        }
        if self.layout().await?.is_current() {
            for field in ["category", "district"] {
                body["aggs"][field] = json!({ "terms": { "field": field, "size": MOST_FACETS } });
            }
        }

        let reply = self
            .engine
            .search_in_full(&self.engine.alias, &body)
            .await?;
        let found = reply["hits"]["hits"]
            .as_array()
            .map_or(&[][..], Vec::as_slice);
        let (shown, later) = found.split_at(found.len().min(request.limit));
        let hits = shown.iter().map(|found| hit(found, request, centre));
        let last = shown.last().filter(|_| !later.is_empty());
        Ok(Hits {
            hits: hits.collect::<Result<_>>()?,
            next: last.and_then(Cursor::at).map(|cursor| cursor.encode()),
            total: reply["hits"]["total"]["value"].as_u64().unwrap_or(0),
            facets: Facets {
                category: facets(&reply["aggregations"]["category"]),
                district: facets(&reply["aggregations"]["district"]),
            },
            ..Hits::default()
        })
    }
}

/// The query and its sort. Equals go by id.
fn ordered(request: &Request, selection: Selection) -> Value {
    let Selection {
        filters, scores, ..
    } = selection;
    let scored = |scores| json!({ "bool": { "filter": filters, "should": scores } });
    match request.order {
        Order::Relevance => {
            json!({ "query": with_appeal(scored(scores)), "sort": ["_score", "id"] })
        }
        Order::Exactly => json!({ "query": scored(scores), "sort": ["_score", "id"] }),
        // Each date scores one less than the day before, and a product takes its best score.
        Order::Date => {
            let days = request
                .filter
                .by_day()
                .into_iter()
                .zip((1..=MOST_DAYS).rev());
            let days = Vec::from_iter(days.map(|(day, score)| worth(score as f64, day)));
            let query = json!({ "bool": { "filter": filters, "must": { "dis_max": { "queries": days } } } });
            json!({ "query": query, "sort": ["_score", "id"] })
        }
        Order::Price => {
            let by_price = request.stretch.by_lowest_price();
            json!({ "query": scored(Vec::new()), "sort": [by_price, "id"] })
        }
    }
}

fn hit(found: &Value, request: &Request, centre: Option<Position>) -> Result<Hit> {
    let product = Source::deserialize(&found["_source"])?;
    let offers = || request.stretch.among(&product.offers);
    let next_date = offers().map(|(date, _)| date).min();
    let distance_km = centre
        .zip(product.position)
        .map(|(from, to)| from.km_to(to.into()));
    // The table's constraint lets in only what can be read.
    let attributes = product.attributes.as_deref().map(serde_json::from_str);
    Ok(Hit {
        score: found["_score"].as_f64().unwrap_or(0.0),
        date: next_date.filter(|_| request.order == Order::Date),
        next_date,
        lowest_price: offers().map(|(_, price)| price).min(),
        distance_m: distance_km.map(|km| (km * 1000.0).round() as u32),
        attributes: attributes.and_then(Result::ok).unwrap_or_default(),
        product_id: product.id,
        name: product.name,
        category: product.category,
        region: product.region,
        district: product.district,
    })
}

fn facets(counted: &Value) -> Vec<Facet> {
    let buckets = counted["buckets"].as_array().into_iter().flatten();
    let facet = |bucket: &Value| {
        Some(Facet {
            value: bucket["key"].as_str().filter(|it| !it.is_empty())?.into(),
            count: bucket["doc_count"].as_u64()?,
        })
    };
    buckets.filter_map(facet).collect()
}
