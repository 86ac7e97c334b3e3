//! A source's parked events, as dead letters.

use crate::platform::letters::Queue;

use super::Source;

impl Source {
    /// Retrying removes the mark, and the relay reads the event again. Discarding deletes the event too.
    pub fn dead_letters(&self) -> Queue {
        Queue {
            name: self.job(),
            db: self.db.clone(),
            table: self.table.fill("{parked}"),
            letters: self.table.fill(
                "SELECT p.ctid AS address, coalesce(o.id::text, p.seq::text) AS id, p.aggregateid AS key, cause, detail,
                        parked_at, o.payload::text AS payload, p.aggregatetype AS family
                 FROM {parked} AS p LEFT JOIN {outbox} AS o USING (seq)",
            ),
            held_back: self.table.fill(
                "SELECT aggregatetype::text AS family, aggregateid::text AS key, count(*) - 1 AS held_back
                 FROM (SELECT * FROM {outbox} ORDER BY seq LIMIT 100000) AS head GROUP BY 1, 2",
            ),
            on_retry: "SELECT".into(),
            on_discard: self.table.fill("DELETE FROM {outbox} WHERE seq IN (SELECT seq FROM taken) RETURNING seq"),
        }
    }
}
