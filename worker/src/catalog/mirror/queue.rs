//! The products that must be read from a source again.

use chrono::TimeDelta;
use sqlx::FromRow;
use waypost_shared::{Instant, catalog::Removals};

use super::sighting::is_fit;
use crate::platform::{
    Result,
    lease::Fenced,
    postgres::{Db, Limits, column},
};

/// A commit is in the log before it shows in its tables: for a moment, or for as long as the server
/// waits for a replica. So a product is read again this long after the log has named it.
const SECOND_LOOKS: [TimeDelta; 2] = [TimeDelta::seconds(1), TimeDelta::seconds(15)];

/// Why a product is queued. The earlier lanes are served first.
#[derive(Debug, Clone, Copy, PartialEq, sqlx::Type)]
#[repr(i16)]
pub enum Lane {
    Edit = 0,
    /// One of many that one change named, which must not hold up a price.
    FanOut = 1,
    /// A comparison found it to differ.
    Repair = 2,
    SecondLook = 3,
    /// The first copy may yet store what it read before the change. It is served once that is over.
    AfterCopy = 4,
    /// A comparison would take it off sale, and has yet to see how much else. It is not served.
    Held = 5,
}

#[derive(Clone)]
pub struct Queue {
    db: Db,
    source: String,
}

/// A queued product, as it was before it was read.
#[derive(FromRow)]
pub struct Ticket {
    pub product_id: String,
    pub lane: Lane,
    mark: i64,
    logged_at: Option<Instant>,
    taken_at: Instant,
    is_copied: bool,
}

/// Sorts the rows, since statements that lock them in one order cannot deadlock.
const ON_CONFLICT: &str = r#"
    ORDER BY id COLLATE "C"
    ON CONFLICT (source, product_id) DO UPDATE
    SET lane = least(queued.lane, excluded.lane),
        due_at = least(queued.due_at, now()),
        logged_at = coalesce(excluded.logged_at, queued.logged_at),
        products_off = excluded.products_off,
        skus_off = excluded.skus_off,
        mark = queued.mark + 1"#;

impl Queue {
    pub fn new(db: &Db, source: &str) -> Self {
        Self {
            db: db.clone(),
            source: source.into(),
        }
    }

    /// Queues products that the log has named.
    pub async fn add(&self, fenced: &mut Fenced, ids: &[String], lane: Lane) -> Result<()> {
        let ids = Vec::from_iter(ids.iter().map(String::as_str).filter(|id| is_fit(id)));
        if ids.is_empty() {
            return Ok(());
        }
        self.db
            .query(&format!(
                "INSERT INTO @catalog_change AS queued (source, product_id, lane, logged_at)
                 SELECT $1, id, $3, now() FROM (SELECT DISTINCT unnest($2::text[])) AS named (id)
                 {ON_CONFLICT}"
            ))
            .bind(&self.source)
            .bind(ids)
            .bind(lane)
            .execute(fenced.connection())
            .await?;
        Ok(())
    }

    /// Queues products that a comparison has found to differ.
    pub async fn add_found(&self, fenced: &mut Fenced, found: &[(&str, Removals)]) -> Result<()> {
        self.db
            .query(&format!(
                "INSERT INTO @catalog_change AS queued (source, product_id, lane, products_off, skus_off)
                 SELECT $1, id, CASE WHEN products + skus > 0 THEN $6 ELSE $5 END, products, skus
                 FROM unnest($2::text[], $3::bigint[], $4::bigint[]) AS found (id, products, skus)
                 {ON_CONFLICT}"
            ))
            .bind(&self.source)
            .bind(column(found, |(id, _)| *id))
            .bind(column(found, |(_, off)| off.products as i64))
            .bind(column(found, |(_, off)| off.skus as i64))
            .bind(Lane::Repair)
            .bind(Lane::Held)
            .execute(fenced.connection())
            .await?;
        Ok(())
    }

    /// The SQL that queues the products of the dead letters in `taken`.
    pub fn retrying_sql() -> String {
        format!(
            "INSERT INTO @catalog_change AS queued (source, product_id, lane)
             SELECT source, id, {} FROM (SELECT DISTINCT source, product_id AS id FROM taken) AS again
             {ON_CONFLICT}
             RETURNING 1",
            Lane::FanOut as i16
        )
    }

    /// The next products to read. They stay queued until they are settled.
    pub async fn next(&self, limit: usize) -> Result<Vec<Ticket>> {
        let tickets = self
            .db
            .rows(
                "SELECT queued.*, is_copied, now() AS taken_at
                 FROM @catalog_source, LATERAL (
                     SELECT product_id, lane, mark, logged_at
                     FROM @catalog_change
                     WHERE source = $1
                       AND lane <= CASE WHEN is_copied THEN $3 ELSE $2 END
                       AND due_at <= now()
                     ORDER BY lane, due_at
                     LIMIT $4
                 ) AS queued
                 WHERE source = $1",
            )
            .bind(&self.source)
            .bind(Lane::SecondLook)
            .bind(Lane::AfterCopy)
            .bind(limit as i64);
        Ok(tickets.fetch_all(&self.db.pool).await?)
    }

    /// Says that these have been read and stored. One that was named again meanwhile stays.
    pub async fn settle(&self, fenced: &mut Fenced, tickets: &[Ticket]) -> Result<()> {
        let next = column(tickets, Ticket::next_look);
        self.db
            .query(
                "WITH read AS MATERIALIZED (
                     SELECT product_id, ticket.lane, ticket.due_at, taken_at,
                            queued.mark = ticket.mark AS is_settled
                     FROM unnest($2::text[], $3::bigint[], $4::smallint[], $5::timestamptz[], $6::timestamptz[])
                         AS ticket (product_id, mark, lane, due_at, taken_at)
                     JOIN @catalog_change AS queued USING (product_id)
                     WHERE source = $1 AND queued.product_id = ANY ($2)
                     ORDER BY queued.product_id
                     FOR UPDATE OF queued
                 ), done AS (
                     DELETE FROM @catalog_change
                     WHERE source = $1 AND product_id = ANY (
                         ARRAY(SELECT product_id FROM read WHERE is_settled AND lane IS NULL)
                     )
                 )
                 UPDATE @catalog_change AS queued
                 SET lane = CASE WHEN is_settled THEN read.lane ELSE queued.lane END,
                     due_at = CASE WHEN is_settled THEN read.due_at ELSE taken_at END
                 FROM read
                 WHERE source = $1 AND queued.product_id = read.product_id
                   AND NOT (is_settled AND read.lane IS NULL)",
            )
            .bind(&self.source)
            .bind(column(tickets, |ticket| ticket.product_id.as_str()))
            .bind(column(tickets, |ticket| ticket.mark))
            .bind(column(&next, |next| next.map(|(lane, _)| lane as i16)))
            .bind(column(&next, |next| next.map(|(_, at)| at)))
            .bind(column(tickets, |ticket| ticket.taken_at))
            .execute(fenced.connection())
            .await?;
        Ok(())
    }

    /// What the held products would take off sale.
    pub async fn held(&self) -> Result<Removals> {
        let (products, skus): (i64, i64) = self
            .db
            .rows(
                "SELECT coalesce(sum(products_off), 0)::bigint, coalesce(sum(skus_off), 0)::bigint
                 FROM @catalog_change WHERE source = $1 AND lane = $2",
            )
            .bind(&self.source)
            .bind(Lane::Held)
            .fetch_one(&self.db.pool)
            .await?;
        Ok(Removals {
            products: products as u64,
            skus: skus as u64,
        })
    }

    /// Has the held products repaired.
    pub async fn release_held(&self, fenced: &mut Fenced) -> Result<()> {
        let repair = Lane::Repair as i16;
        let release = format!("UPDATE @catalog_change SET lane = {repair}");
        self.on_held(fenced, &release).await
    }

    pub async fn forget_held(&self, fenced: &mut Fenced) -> Result<()> {
        self.on_held(fenced, "DELETE FROM @catalog_change").await
    }

    async fn on_held(&self, fenced: &mut Fenced, statement: &str) -> Result<()> {
        fenced.tx().limit(Limits::BACKLOG).await?;
        self.db
            .query(&format!("{statement} WHERE source = $1 AND lane = $2"))
            .bind(&self.source)
            .bind(Lane::Held)
            .execute(fenced.connection())
            .await?;
        Ok(())
    }

    pub async fn has_repairs(&self) -> Result<bool> {
        let any = "SELECT EXISTS (SELECT FROM @catalog_change WHERE source = $1 AND lane = $2)";
        let any = self.db.value(any).bind(&self.source).bind(Lane::Repair);
        Ok(any.fetch_one(&self.db.pool).await?)
    }
}

impl Ticket {
    /// In which lane and from when the product must be read once more, if it must.
    fn next_look(&self) -> Option<(Lane, Instant)> {
        let looks = SECOND_LOOKS
            .iter()
            .filter_map(|wait| Some(self.logged_at? + *wait));
        match looks.into_iter().find(|at| *at > self.taken_at) {
            Some(at) => Some((Lane::SecondLook, at)),
            None if !self.is_copied => Some((Lane::AfterCopy, self.taken_at)),
            None => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_product_is_read_until_its_commit_must_have_shown_and_the_first_copy_is_over() {
        let logged_at = Instant::default();
        let after = |secs, is_copied| {
            let ticket = Ticket {
                product_id: String::new(),
                lane: Lane::Edit,
                mark: 0,
                logged_at: Some(logged_at),
                taken_at: logged_at + TimeDelta::seconds(secs),
                is_copied,
            };
            let next = ticket.next_look();
            next.map(|(lane, at)| (lane, (at - logged_at).num_seconds()))
        };
        assert_eq!(after(0, true), Some((Lane::SecondLook, 1)));
        assert_eq!(after(1, true), Some((Lane::SecondLook, 15)));
        assert_eq!(after(15, true), None);
        assert_eq!(after(15, false), Some((Lane::AfterCopy, 15)));
    }
}
