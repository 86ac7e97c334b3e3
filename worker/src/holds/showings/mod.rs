//! A showing is a product's SKUs at one date and time. This reads showings, and carries out what
//! an operator or an edit of the catalog does to one.

mod board;
mod buyers;
mod cancellation;
mod holders;
mod moves;
mod switches;
mod target;

use std::sync::Arc;

use chrono::NaiveDate;
use futures_util::future::try_join_all;
use sqlx::{FromRow, Postgres, postgres::PgArguments, query::QueryAs};
use waypost_shared::holds::Showing;

pub use self::{
    board::SalesBoard, buyers::Buyers, cancellation::ShowCanceller, holders::Holders, moves::Mover,
    switches::Switches,
};
use super::halls::{Halls, Snapshot};
use crate::platform::{Code, Error, Platform, Result, label, postgres::Db, together::Together};

#[derive(Clone)]
pub struct Showings {
    db: Db,
    halls: Halls,
    /// A crowd that asks the same question shares one query.
    listings: Together<Question, (), Vec<Listed>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Question {
    OfSku(String),
    /// With no date, the first that has any from today on.
    OfProduct(String, Option<NaiveDate>),
}

#[derive(Clone, FromRow)]
struct Listed {
    product_id: String,
    name: String,
    holder_limit: Option<i32>,
    date: NaiveDate,
    start: Option<String>,
    sku_ids: Vec<String>,
}

impl Showings {
    pub fn new(platform: &Platform, halls: &Halls) -> Self {
        let listings = Together::new(
            usize::MAX,
            platform.clone(),
            |platform, question, waiting| async move {
                Ok(vec![list(&platform, question).await?; waiting.len()])
            },
        );
        Self {
            db: platform.db.clone(),
            halls: halls.clone(),
            listings,
        }
    }

    pub async fn of_sku(&self, sku_id: &str) -> Result<Showing> {
        let listed = self.listing(sku_id).await?;
        Ok(listed.with(&self.snapshots(&listed).await?))
    }

    /// The SKUs of a SKU's showing.
    pub async fn mates(&self, sku_id: &str) -> Result<Vec<String>> {
        Ok(self.listing(sku_id).await?.sku_ids)
    }

    pub async fn of_product(&self, id: &str, date: Option<NaiveDate>) -> Result<Vec<Showing>> {
        let question = Question::OfProduct(label("id", id)?, date);
        let mut showings = Vec::new();
        for listed in self.listings.ask(question, ()).await? {
            showings.push(listed.with(&self.snapshots(&listed).await?));
        }
        Ok(showings)
    }

    async fn listing(&self, sku_id: &str) -> Result<Listed> {
        let sku_id = label("sku_id", sku_id)?;
        let question = Question::OfSku(sku_id.clone());
        match self.listings.ask(question, ()).await?.pop() {
            Some(listed) => Ok(listed),
            None => Err(target::no_showing(&self.db, &sku_id).await?),
        }
    }

    async fn snapshots(&self, listed: &Listed) -> Result<Vec<Arc<Snapshot>>> {
        let halls = try_join_all(listed.sku_ids.iter().map(|sku| self.halls.fresh(sku))).await?;
        Ok(halls.iter().map(|hall| hall.snapshot()).collect())
    }
}

impl Listed {
    /// The showings of the SKUs `s` that meet the condition.
    fn select(db: &Db, condition: &str) -> QueryAs<'static, Postgres, Self, PgArguments> {
        db.rows(&format!(
            "SELECT p.id AS product_id, p.name, p.holder_limit, date, to_char(start, 'HH24:MI') AS start,
                    array_agg(s.id ORDER BY price DESC, s.id) AS sku_ids
             FROM @sku AS s JOIN @product AS p ON p.id = s.product_id
             WHERE {condition}
             GROUP BY p.id, date, s.start
             ORDER BY date, s.start"
        ))
    }

    fn with(&self, snapshots: &[Arc<Snapshot>]) -> Showing {
        Showing {
            product_id: self.product_id.clone(),
            name: self.name.clone(),
            date: self.date,
            start: self.start.clone(),
            holder_limit: self.holder_limit.map(|limit| limit as u32),
            grades: snapshots.iter().map(|it| it.summary.clone()).collect(),
        }
    }
}

async fn list(platform: &Platform, question: Question) -> Result<Vec<Listed>> {
    let db = &platform.db;
    let select = |condition: &str| Listed::select(db, condition);
    let (id, date) = match question {
        Question::OfProduct(id, date) => (id, date),
        Question::OfSku(sku) => {
            let listed = select(
                "(product_id, date) = (SELECT product_id, date FROM @sku WHERE id = $1)
                 AND start IS NOT DISTINCT FROM (SELECT start FROM @sku WHERE id = $1)
                 AND (s.id = $1 OR NOT s.withdrawn)",
            );
            return Ok(listed.bind(sku).fetch_all(&db.pool).await?);
        }
    };

    let listed = select(
        "product_id = $1 AND NOT s.withdrawn
         AND coalesce($2, (
                 SELECT greatest(min(date), $3) FROM @sku
                 WHERE product_id = $1 AND coalesce(valid_until, date) >= $3 AND NOT withdrawn
             )) BETWEEN date AND coalesce(valid_until, date)",
    );
    let listed = listed.bind(&id).bind(date).bind(platform.settings.today());
    let listed = listed.fetch_all(&db.pool).await?;
    if listed.is_empty() {
        let exists = db.query("SELECT FROM @product WHERE id = $1").bind(&id);
        if exists.fetch_optional(&db.pool).await?.is_none() {
            return Err(Error::new(
                Code::UnknownProduct,
                format!("there is no product {id:?}"),
            ));
        }
    }
    Ok(listed)
}
