//! Finds what a text may mean: a showing, a product, a holder, a payer, a hold, an order or a
//! payment.
//!
//! An id that is given whole is found by an index, however old it is. Anything else takes a scan,
//! which for customers goes back a month.

use chrono::{TimeDelta, Utc};
use waypost_shared::topic::{Match, Matches, Topic};

use super::{history::lowest_id_at, journal::Flusher};
use crate::platform::{
    Platform, Result, label,
    postgres::{Db, Limits},
};

const MOST_OF_A_KIND: usize = 30;
const SCANNED: TimeDelta = TimeDelta::days(31);

/// One kind of thing, and where it is looked for.
///
/// Each statement gives an `id` and a `detail`. `$1` is the text, which for a scan is in lower
/// case. `$2` is the earliest time, and `$3` the lowest id of a hold.
struct Register {
    topic: fn(String) -> Topic,
    whole: &'static str,
    part: &'static str,
}

const CATALOG: [Register; 2] = [
    Register {
        topic: |id| Topic::Showing { id },
        whole: "SELECT s.id, @showing_title(name, date, start)
                FROM @sku AS s JOIN @product AS p ON p.id = product_id WHERE s.id = $1",
        part: include_str!("find_showings.sql"),
    },
    Register {
        topic: |id| Topic::Product { id },
        whole: "SELECT id, name FROM @product WHERE id = $1",
        part: "SELECT id, name || ', ' || trim(region || ' ' || district) FROM @product
               WHERE strpos(lower(id), $1) > 0
                  OR strpos(replace(lower(name), ' ', ''), replace($1, ' ', '')) > 0
               ORDER BY length(name), id",
    },
];

const CUSTOMERS: [Register; 5] = [
    Register {
        topic: |id| Topic::Holder { id },
        whole: "SELECT $1, '' WHERE EXISTS (SELECT FROM @orders WHERE holder = $1)
                    OR EXISTS (SELECT FROM @hold WHERE holder = $1 AND state = 'held')",
        part: "SELECT holder, 'live holds: ' || count(*) FILTER (WHERE state = 'held') FROM @hold
               WHERE id >= $3 AND strpos(lower(holder), $1) > 0
               GROUP BY holder ORDER BY length(holder), holder",
    },
    Register {
        topic: |id| Topic::Payer { id },
        // No index has the payers.
        whole: "SELECT '', '' WHERE false",
        part: "SELECT payer, 'payments: ' || count(*) FROM @payment
               WHERE at >= $2 AND strpos(lower(payer), $1) > 0
               GROUP BY payer ORDER BY length(payer), payer",
    },
    Register {
        topic: |id| Topic::Order { id },
        whole: "SELECT order_no, holder FROM @orders WHERE order_no = $1",
        part: "SELECT order_no, holder FROM @orders
               WHERE created_at >= $2 AND strpos(lower(order_no), $1) > 0
               ORDER BY length(order_no), created_at DESC",
    },
    Register {
        topic: |id| Topic::Payment { id },
        whole: "SELECT $1, coalesce(refund_reason, 'confirmed') FROM @payment
                WHERE payment_ref = $1 OR order_no = $1",
        // A payment that became an order is there as that order, if its number matches.
        part: "SELECT payment_ref, concat_ws(', ', order_no, coalesce(refund_reason, 'confirmed'))
               FROM @payment
               WHERE at >= $2 AND CASE WHEN strpos(lower(order_no), $1) > 0
                   THEN refund_reason IS NOT NULL
                   ELSE strpos(lower(payment_ref), $1) > 0
               END
               ORDER BY length(payment_ref), at DESC",
    },
    Register {
        topic: |id| Topic::Hold { id },
        whole: "SELECT id::text, holder || ', ' || state FROM @hold
                WHERE id = CASE WHEN $1 ~ '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$' THEN $1::uuid END",
        // A shorter part is in too many of them by chance.
        part: "SELECT id::text, holder || ', ' || state FROM @hold AS hold
               WHERE $1 ~ '^[-0-9a-f]{6,}$' AND id >= $3 AND strpos(id::text, $1) > 0
               ORDER BY hold.id DESC",
    },
];

#[derive(Clone)]
pub struct Finder {
    db: Db,
    journal: Flusher,
}

impl Finder {
    pub fn new(platform: &Platform, journal: &Flusher) -> Self {
        Self {
            db: platform.db.clone(),
            journal: journal.clone(),
        }
    }

    pub async fn find(&self, text: &str, with_customers: bool) -> Result<Matches> {
        let text = label("text", text.trim())?;
        let mut registers = Vec::from_iter(&CATALOG);
        if with_customers {
            self.journal.flush().await?;
            registers.extend(&CUSTOMERS);
        }

        let mut found = self.look(&registers, |it| it.whole, &text).await?;
        if found.matches.is_empty() {
            let lowercase = text.to_lowercase();
            found = self.look(&registers, |it| it.part, &lowercase).await?;
            let is_whole =
                |it: &Match| it.topic.id().map(str::to_lowercase).as_ref() == Some(&lowercase);
            if found.matches.iter().any(is_whole) {
                found.matches.retain(is_whole);
                found.has_more = false;
            }
        }
        Ok(found)
    }

    async fn look(
        &self,
        registers: &[&Register],
        statement: fn(&Register) -> &'static str,
        text: &str,
    ) -> Result<Matches> {
        let since = Utc::now() - SCANNED;
        let mut found = Matches::default();
        let mut tx = self.db.begin_under(Limits::SLOW).await?;
        for register in registers {
            let rows: Vec<(String, String)> = self
                .db
                .rows(&format!(
                    "{} LIMIT {MOST_OF_A_KIND} + 1",
                    statement(register)
                ))
                .bind(text)
                .bind(since)
                .bind(lowest_id_at(since))
                .fetch_all(&mut *tx)
                .await?;
            found.has_more |= rows.len() > MOST_OF_A_KIND;
            for (id, detail) in rows.into_iter().take(MOST_OF_A_KIND) {
                let topic = (register.topic)(id);
                if !found.matches.iter().any(|it| covers(it, &topic, &detail)) {
                    found.matches.push(Match { topic, detail });
                }
            }
        }
        tx.commit().await?;
        Ok(found)
    }
}

/// Whether an earlier match leads to all that this one would.
fn covers(earlier: &Match, topic: &Topic, detail: &str) -> bool {
    match (&earlier.topic, topic) {
        (Topic::Holder { id: holder }, Topic::Payer { id }) => holder == id,
        (Topic::Order { id: same } | Topic::Payment { id: same }, Topic::Payment { id }) => {
            same == id
        }
        // Only a scan says where a product is, and a show is then there as its showings.
        (Topic::Showing { .. }, Topic::Product { .. }) => {
            let shown = earlier.detail.rsplit_once(" (").map(|(name, _)| name);
            shown == detail.rsplit_once(", ").map(|(name, _)| name)
        }
        _ => false,
    }
}
