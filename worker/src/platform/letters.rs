//! Dead letters: items that are themselves bad, parked until someone retries or discards them.

use sqlx::{Arguments, postgres::PgArguments};
use waypost_shared::queues::{Cause, DeadLetter, LetterFilter};

use super::{Error, Result, postgres::Db};

const MATCHES: &str =
    "(cardinality($1::text[]) = 0 OR id = ANY ($1)) AND ($2::text IS NULL OR cause = $2)
    AND ($3::text IS NULL OR key = $3) AND parked_at >= coalesce($4::timestamptz, '-infinity')
    AND parked_at < coalesce($5::timestamptz, 'infinity')";

/// Where one job parks its items. The job gives the SQL that is its own.
pub struct Queue {
    pub name: String,
    pub db: Db,
    pub table: String,
    /// Selects `address` (the row's ctid), `id`, `key`, `family`, `cause`, `detail`, `parked_at` and `payload`.
    pub letters: String,
    /// Selects `family`, `key` and `held_back`.
    pub held_back: String,
    /// Statements that run as rows leave `table`, which they can read as `taken`.
    pub on_retry: String,
    pub on_discard: String,
}

impl Queue {
    pub async fn causes(&self, filter: &LetterFilter) -> Result<Vec<Cause>> {
        let sql = format!(
            "SELECT cause, count(*) FROM ({}) AS l WHERE {MATCHES} GROUP BY 1 ORDER BY 2 DESC",
            self.letters
        );
        let rows: Vec<(String, i64)> = self.fetch(&sql, filter).await?;
        Ok(rows
            .into_iter()
            .map(|(cause, count)| Cause {
                queue: self.name.clone(),
                cause,
                count: count as u64,
            })
            .collect())
    }

    /// Newest first.
    pub async fn list(
        &self,
        filter: &LetterFilter,
        limit: u32,
        payloads: bool,
    ) -> Result<Vec<DeadLetter>> {
        let Self {
            letters, held_back, ..
        } = self;
        let sql = format!(
            "SELECT id, key, cause, detail, parked_at, coalesce(held_back, 0), CASE WHEN {payloads} THEN payload END
             FROM ({letters}) AS l LEFT JOIN ({held_back}) AS h USING (family, key)
             WHERE {MATCHES} ORDER BY parked_at DESC, id LIMIT {limit}"
        );
        let rows = self.fetch::<(_, _, _, _, _, i64, _)>(&sql, filter).await?;
        let letters =
            rows.into_iter()
                .map(
                    |(id, key, cause, detail, parked_at, held_back, payload)| DeadLetter {
                        queue: self.name.clone(),
                        held_back: held_back as u64,
                        id,
                        key,
                        cause,
                        detail,
                        parked_at,
                        payload,
                    },
                );
        Ok(letters.collect())
    }

    pub async fn retry(&self, filter: &LetterFilter) -> Result<u64> {
        self.take(filter, &self.on_retry).await
    }

    pub async fn discard(&self, filter: &LetterFilter) -> Result<u64> {
        self.take(filter, &self.on_discard).await
    }

    async fn take(&self, filter: &LetterFilter, then: &str) -> Result<u64> {
        let Self { table, letters, .. } = self;
        let sql = format!(
            "WITH taken AS (
                 DELETE FROM {table} WHERE ctid = ANY (ARRAY(SELECT address FROM ({letters}) AS l WHERE {MATCHES}))
                 RETURNING *
             ), done AS ({then})
             SELECT count(*) + 0 * (SELECT count(*) FROM done) FROM taken"
        );
        let counts: Vec<(i64,)> = self.fetch(&sql, filter).await?;
        Ok(counts.iter().map(|(count,)| *count as u64).sum())
    }

    async fn fetch<T>(&self, sql: &str, filter: &LetterFilter) -> Result<Vec<T>>
    where
        T: for<'r> sqlx::FromRow<'r, sqlx::postgres::PgRow> + Send + Unpin,
    {
        let mut values = PgArguments::default();
        let bound = [
            values.add(&filter.ids),
            values.add(&filter.cause),
            values.add(&filter.key),
            values.add(filter.since),
            values.add(filter.until),
        ];
        bound
            .into_iter()
            .collect::<Result<(), _>>()
            .map_err(|error| Error::invalid("filter", error))?;
        Ok(sqlx::query_as_with(self.db.sql(sql), values)
            .persistent(false)
            .fetch_all(&self.db.pool)
            .await?)
    }
}
