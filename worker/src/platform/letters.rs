//! Dead letters: items that are themselves bad, parked until someone retries or discards them.

use sqlx::{FromRow, postgres::PgRow};
use waypost_shared::{
    Instant,
    ids::JobName,
    queues::{Cause, DeadLetter, LetterFilter},
};

use super::{
    Result,
    postgres::{Db, Limits},
};

/// A [`LetterFilter`] as SQL. [`Queue::fetch`] binds the values.
const MATCHES: &str = "
    (cardinality($1::text[]) = 0 OR id = ANY ($1))
    AND ($2::text IS NULL OR cause = $2)
    AND ($3::text IS NULL OR key = $3)
    AND parked_at >= coalesce($4::timestamptz, '-infinity')
    AND parked_at < coalesce($5::timestamptz, 'infinity')";

/// Where one job parks its items. The job gives the SQL that is its own.
pub struct Queue {
    pub name: JobName,
    pub db: Db,
    pub table: String,
    /// Selects `address` (the row's ctid), `id`, `key`, `family`, `cause`, `detail`, `parked_at`
    /// and `payload`.
    pub letters: String,
    /// Selects `family`, `key` and `held_back`.
    pub held_back: String,
    /// Runs as rows leave `table` to be tried again. It can read them as `taken`.
    pub on_retry: String,
    /// The same, for rows that are discarded.
    pub on_discard: String,
}

/// Whether a listing carries the letters' payloads, which may be large.
#[derive(Clone, Copy)]
pub enum Payloads {
    Included,
    LeftOut,
}

#[derive(FromRow)]
struct LetterRow {
    id: String,
    key: String,
    family: String,
    cause: String,
    detail: String,
    parked_at: Instant,
    held_back: i64,
    payload: Option<String>,
}

impl Queue {
    /// How many letters match for each cause, the commonest first.
    pub async fn causes(&self, filter: &LetterFilter) -> Result<Vec<Cause>> {
        let letters = &self.letters;
        let sql = format!(
            "SELECT cause, count(*)
             FROM ({letters}) AS letter
             WHERE {MATCHES}
             GROUP BY cause
             ORDER BY count(*) DESC"
        );
        let rows: Vec<(String, i64)> = self.fetch(&sql, filter, Limits::BRIEF).await?;
        let causes = rows.into_iter().map(|(cause, count)| Cause {
            queue: self.name.to_string(),
            cause,
            count: count as u64,
        });
        Ok(causes.collect())
    }

    /// The letters that match, newest first.
    pub async fn list(
        &self,
        filter: &LetterFilter,
        limit: u32,
        payloads: Payloads,
    ) -> Result<Vec<DeadLetter>> {
        let letters = &self.letters;
        let held_back = &self.held_back;
        let payload = match payloads {
            Payloads::Included => "payload",
            Payloads::LeftOut => "NULL::text",
        };
        let sql = format!(
            "SELECT id, key, family, cause, detail, parked_at,
                    coalesce(held_back, 0) AS held_back,
                    {payload} AS payload
             FROM ({letters}) AS letter
             LEFT JOIN ({held_back}) AS behind USING (family, key)
             WHERE {MATCHES}
             ORDER BY parked_at DESC, id
             LIMIT {limit}"
        );
        let rows: Vec<LetterRow> = self.fetch(&sql, filter, Limits::BRIEF).await?;
        let letters = rows.into_iter().map(|row| DeadLetter {
            queue: self.name.to_string(),
            id: row.id,
            key: row.key,
            family: row.family,
            cause: row.cause,
            detail: row.detail,
            parked_at: row.parked_at,
            held_back: row.held_back as u64,
            payload: row.payload,
            ..DeadLetter::default()
        });
        Ok(letters.collect())
    }

    /// Returns how many letters will be tried again.
    pub async fn retry(&self, filter: &LetterFilter) -> Result<u64> {
        self.take(filter, &self.on_retry).await
    }

    /// Returns how many letters were discarded.
    pub async fn discard(&self, filter: &LetterFilter) -> Result<u64> {
        self.take(filter, &self.on_discard).await
    }

    async fn take(&self, filter: &LetterFilter, then: &str) -> Result<u64> {
        let table = &self.table;
        let letters = &self.letters;
        // `done` is counted because a SELECT in a WITH runs only if something reads it.
        let sql = format!(
            "WITH taken AS (
                 DELETE FROM {table}
                 WHERE ctid = ANY (ARRAY(SELECT address FROM ({letters}) AS letter WHERE {MATCHES}))
                 RETURNING *
             ),
             done AS ({then})
             SELECT count(*), (SELECT count(*) FROM done) FROM taken"
        );
        let counts: Vec<(i64, i64)> = self.fetch(&sql, filter, Limits::BACKLOG).await?;
        Ok(counts.first().map_or(0, |(taken, _done)| *taken as u64))
    }

    async fn fetch<T>(&self, sql: &str, filter: &LetterFilter, limits: Limits) -> Result<Vec<T>>
    where
        T: for<'r> FromRow<'r, PgRow> + Send + Unpin,
    {
        let mut tx = self.db.begin_under(limits).await?;
        let rows = self
            .db
            .rows(sql)
            .bind(&filter.ids)
            .bind(&filter.cause)
            .bind(&filter.key)
            .bind(filter.since)
            .bind(filter.until)
            .fetch_all(&mut *tx)
            .await?;
        tx.commit().await?;
        Ok(rows)
    }
}
