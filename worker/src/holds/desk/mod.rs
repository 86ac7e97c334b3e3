//! Taking a hold, and changing one that is live.
//!
//! Once the stock is loaded, only a deposit needs a database connection.

mod changes;
mod refusal;
mod request;
mod usher;

use std::sync::Arc;

use chrono::Utc;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use utoipa::ToSchema;
use waypost_shared::{holds::Hold, ids::HoldId, past::Measure};

pub use self::{
    changes::{Authority, Changes},
    request::{HoldRequest, Wanted},
};
use self::{
    refusal::refusal,
    usher::{Seating, Usher},
};
use super::{
    gate::{Gate, Guarded, Obstacle, ObstacleKind, Take, TakeReply, TakeRequest},
    halls::{Halls, Promise},
    keeper::Keeper,
    record::Record,
    view::View,
};
use crate::platform::{Code, Error, Platform, Result, together::Together};

/// How often seats are chosen again when other buyers get to them first.
const SEATING_TRIES: u32 = 20;
/// How many holds one script takes.
const LARGEST_BATCH: usize = 64;

#[derive(Clone)]
pub struct Desk {
    platform: Platform,
    keeper: Keeper,
    view: View,
    halls: Halls,
    takes: Together<(), Box<RawValue>, Guarded<TakeReply>>,
}

#[derive(Serialize, ToSchema)]
pub struct Taken {
    #[serde(flatten)]
    pub hold: Hold,
    /// Needed to release, extend or confirm the hold.
    pub token: String,
}

impl Desk {
    pub fn new(platform: &Platform, keeper: &Keeper, view: &View, halls: &Halls) -> Self {
        let takes = Together::new(
            LARGEST_BATCH,
            Arc::new(platform.clone()),
            |platform, (), takes| async move {
                let request = TakeRequest {
                    takes,
                    default_limit: platform.settings.holds.limit_per_holder,
                };
                Gate::connect(&platform.redis).await?.take(&request).await
            },
        );
        Self {
            platform: platform.clone(),
            keeper: keeper.clone(),
            view: view.clone(),
            halls: halls.clone(),
            takes,
        }
    }

    pub async fn take(
        &self,
        request: &HoldRequest,
        idempotency_key: Option<&str>,
    ) -> Result<Taken> {
        let life_ms = request::life_ms(request.ttl_secs, &self.platform.settings.holds)?;
        let mut hold = request.to_record(idempotency_key, &self.platform.settings.holds)?;
        // The items whose seats are chosen here, and not by the buyer.
        let mut unseated = Vec::new();
        let mut promises: Vec<Promise> = Vec::new();

        for lost_races in 0..SEATING_TRIES {
            let mut obstacles = match self.ask_gate(&hold, life_ms).await? {
                TakeReply::Held(held) => {
                    promises.into_iter().for_each(Promise::fulfil);
                    metrics::counter!("waypost_holds_taken_total").increment(1);
                    for item in &held.items {
                        let figures = &self.platform.figures;
                        figures.count(&item.sku_id, Measure::Held, item.quantity.into());
                    }
                    return Ok(taken(*held));
                }
                TakeReply::Replay(id) => return self.replayed(id, &hold).await.map(taken),
                TakeReply::JournalFull => {
                    let message = "a million changes to holds are waiting for PostgreSQL";
                    return Err(Error::new(Code::JournalFull, message));
                }
                TakeReply::NegativeTotal => return Err(request::negative_total()),
                TakeReply::Refused(obstacles) => obstacles,
            };
            promises.clear();

            // Seats that the buyer named are never swapped for others.
            obstacles.retain(|obstacle| {
                let index = hold
                    .items
                    .iter()
                    .position(|it| it.sku_id == obstacle.sku_id);
                if obstacle.kind == ObstacleKind::ChooseSeats {
                    unseated.extend(index);
                    return false;
                }
                let is_ours = index.is_some_and(|index| unseated.contains(&index));
                !(is_ours && obstacle.kind == ObstacleKind::Taken)
            });
            if !obstacles.is_empty() {
                return Err(self.refuse(obstacles));
            }

            let mut usher = Usher {
                halls: &self.halls,
                items: &mut hold.items,
                wanted: &request.items,
                lost_races,
            };
            promises = match usher.seat(&unseated).await? {
                Seating::Seated(promises) => promises,
                Seating::Short(obstacle) => return Err(self.refuse(vec![obstacle])),
            };
        }
        Err(usher::outrun())
    }

    /// A request counts as one refusal, against the first SKU that stood in its way.
    fn refuse(&self, obstacles: Vec<Obstacle>) -> Error {
        if let Some(first) = obstacles.first() {
            let figures = &self.platform.figures;
            figures.count(&first.sku_id, Measure::Refused, 1);
        }
        refusal(obstacles, &self.platform.settings)
    }

    async fn ask_gate(&self, hold: &Record, life_ms: u64) -> Result<TakeReply> {
        let take = &Take { hold, life_ms };
        self.keeper
            .insist(|| async move { self.takes.ask((), to_raw_value(take)?).await })
            .await
    }

    /// Holds on loaded stock go on while PostgreSQL is down, so only a refusal of its counts.
    pub async fn rehearse(&self) -> Result<()> {
        self.platform.redis.rehearse_write().await?;
        let loading = "EXPLAIN SELECT FROM @sku, @order_seat, @withheld_seat, @purchase, @hold";
        match self.platform.db.rehearse(loading).await {
            Err(error) if error.code() == Code::NotGranted => Err(error),
            _ => Ok(()),
        }
    }

    /// The hold that an earlier request with the same idempotency key took.
    async fn replayed(&self, id: HoldId, asked: &Record) -> Result<Record> {
        let Some(earlier) = self.view.find(id).await? else {
            return Err(Error::outage(format!("hold {id} is not yet recorded")));
        };
        if earlier.request != asked.request {
            let why = "it was already used for a different request";
            return Err(Error::invalid("Idempotency-Key", why).recoded(Code::IdempotencyKeyReused));
        }
        Ok(earlier)
    }
}

fn taken(hold: Record) -> Taken {
    Taken {
        hold: hold.shown(Utc::now()),
        token: hold.token,
    }
}
