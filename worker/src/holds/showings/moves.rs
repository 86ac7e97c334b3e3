//! The task that tells buyers when their showing has moved, whatever moved it.
//!
//! Each item has the time that its buyer was last told of. An event is written together with the
//! item's new time, so each buyer gets one however often, and by however many workers, this is run.

use std::collections::{BTreeSet, HashMap};

use chrono::Utc;
use sqlx::types::Json;
use waypost_shared::{holds::When, text::counted};

use super::buyers::{Buyers, in_batches, unless_being_bought};
use crate::{
    holds::{
        desk::Changes,
        history::{Change, History},
        orders::{self, StoredOrder},
        record::{Happening, Move},
    },
    platform::{
        Platform, Result, audit,
        postgres::{Db, column},
        task::{Pulse, Step, Task},
    },
};

const SHOWINGS_AT_ONCE: usize = 10;

#[derive(Clone)]
pub struct Mover {
    db: Db,
    buyers: Buyers,
    changes: Changes,
    history: History,
}

impl Task for Mover {
    async fn step(&mut self, pulse: &Pulse) -> Result<Step> {
        let db = &self.db;
        let moves: Vec<(i64, String)> = db
            .rows("SELECT seq, sku_id FROM @sku_move ORDER BY seq LIMIT 1000")
            .fetch_all(&db.pool)
            .await?;
        if moves.is_empty() {
            return Ok(Step::idle_ms(200));
        }
        let (seqs, skus): (Vec<_>, BTreeSet<_>) = moves.into_iter().unzip();

        // The grades of a showing are taken together, so that a buyer hears of them in one event.
        let showings = self.buyers.showings_among(&Vec::from_iter(skus)).await?;
        let mut untold = Vec::new();
        let mut failure = None;
        for some in showings.chunks(SHOWINGS_AT_ONCE) {
            let skus = some.concat();
            let told = self.tell_buyers(&skus, pulse).await;
            if !matches!(told, Ok(true)) {
                untold.extend(skus);
            }
            failure = failure.or(told.err());
        }

        // What is unfinished goes to the back, so that it keeps no other move waiting.
        db.query(
            "WITH done AS (DELETE FROM @sku_move WHERE seq = ANY ($1) RETURNING sku_id)
             INSERT INTO @sku_move (sku_id) SELECT DISTINCT sku_id FROM done WHERE sku_id = ANY ($2)",
        )
        .bind(seqs)
        .bind(&untold)
        .execute(&db.pool)
        .await?;
        match failure {
            Some(error) => Err(error),
            None if untold.is_empty() => Ok(Step::Busy),
            None => Ok(Step::idle_ms(200)),
        }
    }
}

impl Mover {
    pub fn new(platform: &Platform, buyers: &Buyers, changes: &Changes, history: &History) -> Self {
        Self {
            db: platform.db.clone(),
            buyers: buyers.clone(),
            changes: changes.clone(),
            history: history.clone(),
        }
    }

    /// False if a hold has yet to be told, as one that is being paid for cannot be.
    async fn tell_buyers(&self, skus: &[String], pulse: &Pulse) -> Result<bool> {
        // Holds come first, since one may become an order meanwhile.
        for id in self.buyers.holds_from_before(skus).await? {
            pulse.beat("moving holds");
            unless_being_bought(self.changes.follow_move(id, skus).await)?;
        }
        // Redis could still lose a change, which only the row shows that it has not.
        let is_done = !self.buyers.has_untold_hold(skus).await?;

        let numbers = self.buyers.orders(skus).await?;
        in_batches(&numbers, |some| {
            pulse.beat("moving orders");
            self.move_orders(some, skus)
        })
        .await?;
        Ok(is_done)
    }

    async fn move_orders(&self, numbers: &[String], skus: &[String]) -> Result<()> {
        let mut tx = self.db.begin().await?;
        let numbers = column(numbers, String::as_str);
        let mut orders = orders::lock(&self.db, &mut tx, &numbers).await?;
        // Read under the locks, so that a slow worker cannot move an order back.
        let times: Vec<(String, Json<When>)> = self
            .db
            .rows(
                "SELECT id, json_build_object(
                     'date', date, 'start', to_char(start, 'HH24:MI'), 'valid_until', valid_until
                 )
                 FROM @sku WHERE id = ANY ($1)",
            )
            .bind(skus)
            .fetch_all(&mut *tx)
            .await?;
        let times = HashMap::from_iter(times.into_iter().map(|(sku, when)| (sku, when.0)));
        orders.retain_mut(|order| retime(order, &times));

        self.db
            .query(
                "UPDATE @hold AS hold SET items = moved.items
                 FROM unnest($1::uuid[], $2::jsonb[]) AS moved (id, items)
                 WHERE hold.id = moved.id",
            )
            .bind(column(&orders, |order| order.hold.id.0))
            .bind(column(&orders, |order| Json(&order.hold.items)))
            .execute(&mut *tx)
            .await?;
        let changes = column(&orders, |order| {
            Change::of(Happening::Moved, &order.hold, Utc::now()).with_payment(&order.payment, None)
        });
        self.history.record(&mut tx, &changes).await?;
        if let Some(first) = orders.first() {
            let count = counted(orders.len() as u64, "order");
            let outcome = format!("told {count} of a move, such as {}", first.hold.moves[0]);
            audit::note(&self.db, &mut *tx, "move showing", &outcome).await?;
        }
        Ok(tx.commit().await?)
    }
}

/// Gives the standing items their new times, and returns whether any had another.
fn retime(order: &mut StoredOrder, times: &HashMap<String, When>) -> bool {
    let standing = order.standing();
    let hold = &mut order.hold;
    for item in &mut hold.items {
        if let Some(to) = times.get(&item.sku_id)
            && item.when().as_ref() != Some(to)
            && standing.iter().any(|it| it.sku_id == item.sku_id)
        {
            hold.moves.push(Move {
                sku_id: item.sku_id.clone(),
                from: item.when(),
                to: to.clone(),
            });
            item.date = Some(to.date);
            item.start.clone_from(&to.start);
            item.valid_until = to.valid_until;
        }
    }
    !hold.moves.is_empty()
}
