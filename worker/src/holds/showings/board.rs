//! How showings are selling: all that are busy, or one with its seats.

use std::{cmp::Reverse, collections::HashMap, sync::Arc};

use waypost_shared::{
    holds::Sale,
    sales::{Board, Hall, Pace, SeatNames, Selling, Stock},
};

use super::{Listed, Showings};
use crate::{
    holds::halls::Snapshot,
    platform::{Platform, Result, past::Figures, postgres::Db},
};

/// A showing is on the board for this long after a buyer came for it, and before it opens.
const MINUTES_ON_BOARD: u32 = 60;
const MOST_SKUS: isize = 200;
const MOST_SHOWINGS: usize = 30;

#[derive(Clone)]
pub struct SalesBoard {
    db: Db,
    figures: Figures,
    showings: Showings,
}

impl SalesBoard {
    pub fn new(platform: &Platform, showings: &Showings) -> Self {
        Self {
            db: platform.db.clone(),
            figures: platform.figures.clone(),
            showings: showings.clone(),
        }
    }

    pub async fn board(&self) -> Result<Board> {
        let active = self.figures.active(MINUTES_ON_BOARD, MOST_SKUS).await?;
        let paces = self.figures.paces(&active).await?;
        let paces: HashMap<&String, Pace> = active.iter().zip(paces).collect();
        let pace_of = |listed: &Listed| sum(listed.sku_ids.iter().filter_map(|it| paces.get(it)));

        let mut all = self.listings(&active).await?;
        all.sort_by_cached_key(|listed| {
            let pace = pace_of(listed);
            // One that has yet to open has no place among the active, and so leads the quiet ones.
            let place = active.iter().position(|it| listed.sku_ids.contains(it));
            (Reverse(pace.sold + pace.held + pace.refused), place)
        });

        let mut board = Board {
            more: all.len().saturating_sub(MOST_SHOWINGS) as u64,
            showings: Vec::new(),
        };
        for listed in all.iter().take(MOST_SHOWINGS) {
            let snapshots = self.showings.snapshots(listed).await?;
            board
                .showings
                .push(selling(listed, &snapshots, pace_of(listed)));
        }
        Ok(board)
    }

    /// The showings of these SKUs, and those that open soon. The day's end stands for no start.
    async fn listings(&self, skus: &[String]) -> Result<Vec<Listed>> {
        let condition = "
            NOT s.withdrawn
            AND (product_id, date, coalesce(start, '24:00')) IN (
                SELECT product_id, date, coalesce(start, '24:00') FROM @sku WHERE id = ANY ($1)
                UNION ALL (
                    SELECT product_id, date, coalesce(start, '24:00') FROM @sku
                    WHERE sale_from BETWEEN now() - interval '1 minute' AND now() + make_interval(mins => $2)
                    ORDER BY sale_from
                    LIMIT 40
                )
            )";
        let listed = Listed::select(&self.db, condition)
            .bind(skus)
            .bind(MINUTES_ON_BOARD as i32);
        Ok(listed.fetch_all(&self.db.pool).await?)
    }

    pub async fn hall(&self, sku_id: &str) -> Result<Hall> {
        let listed = self.showings.listing(sku_id).await?;
        let pace = sum(&self.figures.paces(&listed.sku_ids).await?);
        let snapshots = self.showings.snapshots(&listed).await?;
        Ok(Hall {
            selling: selling(&listed, &snapshots, pace),
            maps: snapshots.iter().filter_map(|it| it.states()).collect(),
        })
    }

    /// Each layout of a SKU's showing, once.
    pub async fn seat_names(&self, sku_id: &str) -> Result<Vec<SeatNames>> {
        let listed = self.showings.listing(sku_id).await?;
        let snapshots = self.showings.snapshots(&listed).await?;
        let mut all = Vec::from_iter(snapshots.iter().filter_map(|it| it.names()));
        all.sort_by(|a, b| a.layout.cmp(&b.layout));
        all.dedup_by(|a, b| a.layout == b.layout);
        Ok(all)
    }
}

fn sum<'a>(paces: impl IntoIterator<Item = &'a Pace>) -> Pace {
    paces.into_iter().fold(Pace::default(), |sum, pace| Pace {
        sold: sum.sold + pace.sold,
        held: sum.held + pace.held,
        refused: sum.refused + pace.refused,
    })
}

fn selling(listed: &Listed, snapshots: &[Arc<Snapshot>], last_minute: Pace) -> Selling {
    let mut stock = Stock::default();
    for (index, snapshot) in snapshots.iter().enumerate() {
        stock += snapshot.stock_besides(&snapshots[..index]);
    }
    let is_open = snapshots.iter().any(|it| it.summary.sale == Sale::Open);
    let unsold = stock.free + stock.held;
    Selling {
        showing: listed.with(snapshots),
        stock,
        last_minute,
        sells_out_secs: (unsold * 60)
            .checked_div(last_minute.sold)
            .filter(|_| is_open),
    }
}
