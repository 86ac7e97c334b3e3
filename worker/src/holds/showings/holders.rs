//! Who has a seat, and who has the most of a showing.
//!
//! Redis keeps each holder's sum, but in no order. So all of them are gone through now and then to
//! pick the leaders, and only the leaders' sums are read for each answer.

use std::{
    cmp::Reverse,
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use uuid::Uuid;
use waypost_shared::{
    holds::SeatState,
    ids::HoldId,
    sales::{Occupant, Share, TopHolders},
};

use crate::{
    holds::{
        gate::{Gate, Holding},
        halls::Halls,
        view::View,
    },
    platform::{
        Code, Error, Platform, Result, label,
        postgres::{Db, column},
        redis::Redis,
        together::Together,
    },
};

const LEADERS: usize = 20;
/// The leaders stand this long for each holder that was gone through, so that picking them takes
/// the same small share of Redis's time in a hall of any size.
const STANDING_PER_HOLDER: Duration = Duration::from_millis(1);

#[derive(Clone)]
pub struct Holders {
    db: Db,
    redis: Redis,
    halls: Halls,
    view: View,
    /// By the SKUs of a showing.
    picks: Together<Vec<String>, (), Leaders>,
}

#[derive(Clone)]
struct Picker {
    redis: Redis,
    standing: Arc<Mutex<HashMap<Vec<String>, Leaders>>>,
}

#[derive(Clone)]
struct Leaders {
    names: Vec<String>,
    picked_at: waypost_shared::Instant,
    stand_until: Instant,
}

impl Holders {
    pub fn new(platform: &Platform, halls: &Halls, view: &View) -> Self {
        let picker = Picker {
            redis: platform.redis.clone(),
            standing: Arc::default(),
        };
        Self {
            db: platform.db.clone(),
            redis: platform.redis.clone(),
            halls: halls.clone(),
            view: view.clone(),
            picks: Together::new(usize::MAX, picker, |picker, skus, waiting| async move {
                Ok(vec![picker.leaders(skus).await?; waiting.len()])
            }),
        }
    }

    /// `skus` are all of one showing.
    pub async fn top(&self, skus: &[String]) -> Result<TopHolders> {
        // This loads whatever Redis lacks of them.
        for sku in skus {
            self.halls.recent(sku, Duration::from_secs(1)).await?;
        }
        let leaders = self.picks.ask(skus.to_vec(), ()).await?;
        let gate = Gate::connect(&self.redis).await?;
        let held = gate.sums(Holding::Held, skus, &leaders.names).await?;
        let bought = gate.sums(Holding::Bought, skus, &leaders.names).await?;

        let shares = leaders.names.into_iter().zip(held).zip(bought);
        let mut holders = Vec::from_iter(shares.map(|((holder, held), bought)| Share {
            holder,
            held,
            bought,
        }));
        holders.retain(|share| share.units() > 0);
        holders.sort_by_key(|share| Reverse(share.units()));
        Ok(TopHolders {
            holders,
            picked_at: leaders.picked_at,
        })
    }

    /// Who has the seat, under any of its prices.
    pub async fn of_seat(&self, sku_id: &str, name: &str) -> Result<Occupant> {
        let sku_id = label("sku_id", sku_id)?;
        let name = label("seat", name)?;
        let hall = self.halls.fresh(&sku_id).await?.snapshot();
        let Some(seat) = hall.seat(&name) else {
            let message = format!("{sku_id} has no seat {name:?}");
            return Err(Error::new(Code::UnknownSeat, message));
        };
        let mut skus = hall.summary.shared_with.clone();
        skus.push(sku_id);
        if seat.state == SeatState::Sold {
            return self.buyer(&skus, &name).await;
        }

        let gate = Gate::connect(&self.redis).await?;
        let Some(id) = gate.hold_of_seat(&skus, &name).await? else {
            return Ok(Occupant::default());
        };
        Ok(Occupant {
            holder: self.view.find(id).await?.map(|hold| hold.holder),
            hold_id: Some(id),
            held_until: seat.held_until,
            order_no: None,
        })
    }

    async fn buyer(&self, skus: &[String], seat: &str) -> Result<Occupant> {
        let order: Option<(String, String, Uuid)> = self
            .db
            .rows(
                "SELECT order_no, holder, hold_id
                 FROM @order_seat JOIN @orders USING (order_no)
                 WHERE sku_id = ANY ($1) AND seat = $2",
            )
            .bind(skus)
            .bind(seat)
            .fetch_optional(&self.db.pool)
            .await?;
        let occupant = order.map(|(order_no, holder, hold_id)| Occupant {
            holder: Some(holder),
            hold_id: Some(HoldId(hold_id)),
            held_until: None,
            order_no: Some(order_no),
        });
        Ok(occupant.unwrap_or_default())
    }
}

impl Picker {
    async fn leaders(&self, skus: Vec<String>) -> Result<Leaders> {
        {
            let mut standing = self.standing.lock();
            standing.retain(|_, leaders| leaders.stand_until > Instant::now());
            if let Some(leaders) = standing.get(&skus) {
                return Ok(leaders.clone());
            }
        }

        let gate = Gate::connect(&self.redis).await?;
        let picked_at = gate.now().await?;
        let mut units = HashMap::<String, u64>::new();
        for sku in &skus {
            for holding in [Holding::Held, Holding::Bought] {
                let mut next = Some(0);
                while let Some(cursor) = next {
                    let page = gate.scan_holders(holding, sku, cursor).await?;
                    next = page.next;
                    for (holder, sum) in page.items {
                        *units.entry(holder).or_default() += sum;
                    }
                }
            }
        }

        let stand_until = Instant::now() + STANDING_PER_HOLDER * units.len() as u32;
        let mut ranked = Vec::from_iter(units.into_iter().map(|(name, sum)| (Reverse(sum), name)));
        if ranked.len() > LEADERS {
            ranked.select_nth_unstable(LEADERS);
            ranked.truncate(LEADERS);
        }
        ranked.sort_unstable();
        let leaders = Leaders {
            names: column(&ranked, |(_, name)| name.clone()),
            picked_at,
            stand_until,
        };
        self.standing.lock().insert(skus, leaders.clone());
        Ok(leaders)
    }
}
