//! The shop's search box: paged results and autocomplete.
//!
//! A text is tried as it is, then corrected, and then with less demanded of a product. The first try
//! that finds anything gives every page.

mod areas;
mod clauses;
mod correction;
mod cursor;
mod page;
mod request;
mod suggest;

use serde_json::{Value, json};
use waypost_shared::search::{Hits, Ranking, SearchQuery};

pub use self::areas::KnownAreas;
use self::{
    areas::{Area, position_in},
    clauses::{Clauses, Demand, Question, at_least, worth},
    page::Selection,
    request::{Order, Request},
};
use super::{
    Filter, Search,
    reading::{Reading, plain, spots},
};
use crate::platform::{Error, Result};

/// How far down the ranking by vectors goes when it is the only one.
const DEPTH: usize = 200;
/// Beside words: how many of the nearest vectors get points, and how many each.
const NEAREST: [(usize, f64); 3] = [(5, 1.0), (15, 1.0), (40, 1.0)];
/// What a product at the very spot of `near` gains over one far away.
const NEARNESS: f64 = 10.0;

const OLD_INDEX: &str = "the index is of an earlier format, until `waypost reindex` or the next \
                         scheduled rebuild replaces it";

/// A request, and what every try of it shares.
struct Errand {
    request: Request,
    /// The filters as clauses.
    filters: Vec<Value>,
    near: Option<Area>,
    /// The ids of the products whose vectors are nearest, if those are used.
    nearest: Vec<String>,
    notes: Vec<String>,
}

impl Search {
    /// One page of the products that match a query.
    pub async fn search(&self, query: &SearchQuery) -> Result<Hits> {
        let request = Request::check(query, self.platform.settings.today())?;
        let mut errand = self.errand(request).await?;
        let has_vectors = self.add_nearest(&mut errand).await?;

        let mut hits = if errand.request.text.is_empty() {
            self.page(&errand.request, errand.selection()).await?
        } else if errand.request.ranking == Ranking::Vectors && has_vectors {
            self.by_vectors(&errand).await?
        } else {
            self.by_words(&errand).await?
        };
        let notes = Vec::from_iter(hits.note.take().into_iter().chain(errand.notes));
        hits.note = (!notes.is_empty()).then(|| notes.join("; "));
        Ok(hits)
    }

    async fn errand(&self, request: Request) -> Result<Errand> {
        // A missing alias must read as an outage, and not as the engine's 404.
        let is_current = self.layout().await?.is_current();
        match (&request.near, request.order) {
            _ if is_current => {}
            (Some(_), _) => return Err(Error::invalid("near", OLD_INDEX)),
            (_, Order::Price) => return Err(Error::invalid("sort", OLD_INDEX)),
            _ => {}
        }

        // When sorting by date, the clause of each day already asks for the prices.
        let filter = Filter {
            prices: request
                .filter
                .prices
                .filter(|_| request.order != Order::Date),
            ..request.filter.clone()
        };
        let mut filters = filter.clauses();
        if filter.prices.is_some() && filter.dates.is_none() {
            filters.push(request.stretch.clause(is_current));
        }
        let mut near = None;
        if let Some((place, radius)) = &request.near {
            let area = match position_in(place) {
                Some(position) => Some(Area::around(position)),
                None => {
                    self.area(&plain(place), filter.region.as_deref(), true)
                        .await?
                }
            };
            let why = "expected a position such as 35.158,129.160, or a place that products are \
                       named after; for a whole district use `district`";
            let within = area.as_ref().and_then(|area| area.within(*radius));
            filters.push(within.ok_or_else(|| Error::invalid("near", why))?);
            near = area;
        }
        Ok(Errand {
            request,
            filters,
            near,
            nearest: Vec::new(),
            notes: Vec::from_iter((!is_current).then(|| OLD_INDEX.into())),
        })
    }

    /// Returns whether vectors could be had.
    async fn add_nearest(&self, errand: &mut Errand) -> Result<bool> {
        let request = &errand.request;
        let depth = match (request.ranking, request.order) {
            _ if request.text.is_empty() => return Ok(false),
            (Ranking::Vectors, _) => DEPTH,
            (Ranking::Hybrid, Order::Relevance) => NEAREST[NEAREST.len() - 1].0,
            _ => return Ok(false),
        };
        match self.query_vector(&request.text).await? {
            Ok(vector) => {
                let nearest = self.rank_by_vector(Some(&vector), &errand.filters, depth);
                errand.nearest = nearest.await?.into_iter().map(|it| it.id).collect();
                Ok(true)
            }
            Err(why) => {
                errand.notes.push(format!("ranked by words alone: {why}"));
                Ok(false)
            }
        }
    }

    async fn by_vectors(&self, errand: &Errand) -> Result<Hits> {
        let mut selection = errand.selection();
        selection.filters.push(among(&errand.nearest));
        let ranked = errand.nearest.chunks(1).zip((1..=DEPTH).rev());
        selection.scores = ranked
            .map(|(id, score)| worth(score as f64, among(id)))
            .collect();
        self.page(&errand.request, selection).await
    }

    async fn by_words(&self, errand: &Errand) -> Result<Hits> {
        let text = &errand.request.text;
        let question = self.understand(text, errand).await?;
        let hits = self
            .answer(&question, Demand::Everything, errand, &errand.nearest, None)
            .await?;
        if hits.total > 0 {
            return Ok(hits);
        }

        let unknown = self.unknown_words(text).await?;
        for corrected in self.corrections(text, &unknown).await? {
            let question = self.understand(&corrected, errand).await?;
            let hits = self
                .answer(&question, Demand::Everything, errand, &[], None)
                .await?;
            if hits.total > 0 {
                let corrected = Some(corrected);
                return Ok(Hits { corrected, ..hits });
            }
        }

        // Vectors always have a nearest, so they add products only for a text of real words.
        let reading = &question.reading;
        let is_real = reading.parts() > 1 && unknown.len() * 2 < reading.parts();
        let alike = is_real.then(|| among(errand.nearest.iter().take(NEAREST[1].0)));
        let has_things = reading.has_a_known_word() || !reading.things.is_empty();
        let anywhere = Question {
            text: text.clone(),
            reading: Reading::of(&plain(text), &self.vocabulary),
            area: None,
        };
        let tries = [
            has_things.then_some((&question, Demand::Things, None)),
            Some((&anywhere, Demand::Half, alike)),
        ];
        for (question, demand, alike) in tries.into_iter().flatten() {
            let hits = self
                .answer(question, demand, errand, &errand.nearest, alike)
                .await?;
            if hits.total > 0 {
                let note = Some("nothing matches all of it, so these match in part".into());
                return Ok(Hits { note, ..hits });
            }
        }
        let note = Some("nothing matches".into());
        Ok(Hits { note, ..hits })
    }

    async fn understand(&self, text: &str, errand: &Errand) -> Result<Question> {
        let words = plain(text);
        let region = errand.request.filter.region.as_deref();
        let mut found = (words.clone(), None);
        for spot in spots(&words, &self.vocabulary) {
            if let Some(area) = self.area(&spot.name, region, spot.is_marked).await? {
                found = (plain(&spot.rest), Some(area));
                break;
            }
        }
        Ok(Question {
            text: text.into(),
            reading: Reading::of(&found.0, &self.vocabulary),
            area: found.1,
        })
    }

    /// `nearest` only reorders the hits, and `alike` adds to them.
    async fn answer(
        &self,
        question: &Question,
        demand: Demand,
        errand: &Errand,
        nearest: &[String],
        alike: Option<Value>,
    ) -> Result<Hits> {
        let layout = self.layout().await?;
        let clauses = Clauses(&layout);
        let mut selection = errand.selection();
        let matching = alike
            .into_iter()
            .chain([clauses.matching(question, demand)]);
        selection.filters.push(at_least(1, matching));
        selection.scores.extend(clauses.scoring(question));
        for (count, points) in NEAREST {
            selection
                .scores
                .push(worth(points, among(nearest.iter().take(count))));
        }
        let area = question.area.as_ref();
        selection.centre = selection.centre.or(area.and_then(|area| area.centre));
        Ok(Hits {
            area: area.map(|area| area.name.clone()),
            ..self.page(&errand.request, selection).await?
        })
    }
}

impl Errand {
    /// All that pass the filters, the nearest first.
    fn selection(&self) -> Selection {
        let near = self.near.as_ref();
        Selection {
            filters: self.filters.clone(),
            scores: Vec::from_iter(near.and_then(|near| near.closeness(NEARNESS))),
            centre: near.and_then(|near| near.centre),
        }
    }
}

fn among<'a>(ids: impl IntoIterator<Item = &'a String>) -> Value {
    json!({ "terms": { "id": Vec::from_iter(ids) } })
}
