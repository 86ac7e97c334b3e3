//! Taking, releasing and extending a hold.
//!
//! None of it needs a database connection once the stock is loaded.

mod refusal;
mod request;
mod seating;

use std::collections::HashSet;

use chrono::Utc;
use serde::Serialize;
use utoipa::ToSchema;
use waypost_shared::{
    holds::{HeldItem, Hold, HoldState},
    ids::HoldId,
};

pub use self::request::{HoldRequest, Wanted};
use self::{refusal::refusal, seating::Shortage};
use super::{
    gate::{
        ChangeAction, ChangeReply, ChangeRequest, Obstacle, ObstacleKind, RestoreRequest,
        TakeReply, TakeRequest,
    },
    keeper::Keeper,
    record::{Record, unknown_hold, wrong_token},
    view::View,
};
use crate::platform::{Code, Error, Platform, Result, postgres::Db, redis::Redis, settings};

/// How often seats are chosen again when other buyers get to them first.
const SEATING_TRIES: u32 = 12;

#[derive(Clone)]
pub struct Desk {
    db: Db,
    redis: Redis,
    limits: settings::Holds,
    keeper: Keeper,
    view: View,
}

#[derive(Serialize, ToSchema)]
pub struct Taken {
    #[serde(flatten)]
    pub hold: Hold,
    /// Needed to release, extend or confirm the hold.
    pub token: String,
}

/// Who may change a hold.
#[derive(Clone, Copy)]
pub enum Authority<'a> {
    Token(&'a str),
    /// The note, of who and why, goes into the hold's history.
    Operator(&'a str),
}

impl Desk {
    pub fn new(platform: &Platform, keeper: &Keeper, view: &View) -> Self {
        Self {
            db: platform.db.clone(),
            redis: platform.redis.clone(),
            limits: platform.settings.holds.clone(),
            keeper: keeper.clone(),
            view: view.clone(),
        }
    }

    pub async fn take(
        &self,
        request: &HoldRequest,
        idempotency_key: Option<&str>,
    ) -> Result<Taken> {
        let life_ms = request::life_ms(request.ttl_secs, &self.limits)?;
        let mut hold = request.to_record(idempotency_key, &self.limits)?;
        // The SKUs whose seats were chosen here, and not by the buyer.
        let mut seated_by_us = HashSet::new();

        for lost_races in 0..SEATING_TRIES {
            let take = &TakeRequest {
                hold: &hold,
                life_ms,
                rules: self.keeper.rules(),
            };
            let obstacles = match self
                .keeper
                .ask(|gate| async move { gate.take(take).await })
                .await?
            {
                TakeReply::Held(held) => {
                    metrics::counter!("waypost_holds_taken_total").increment(1);
                    return Ok(taken(*held));
                }
                TakeReply::Replay(id) => return self.replayed(id, &hold).await.map(taken),
                TakeReply::JournalFull => {
                    let message = "a million changes to holds are waiting for PostgreSQL";
                    return Err(Error::new(Code::JournalFull, message));
                }
                TakeReply::Refused(obstacles) => obstacles,
            };

            let (to_seat, lasting): (Vec<_>, Vec<_>) = obstacles
                .into_iter()
                .partition(|obstacle| other_seats_may_do(obstacle, &seated_by_us));
            if !lasting.is_empty() {
                return Err(refusal(lasting));
            }
            for (item, wanted) in hold.items.iter_mut().zip(&request.items) {
                if to_seat
                    .iter()
                    .any(|obstacle| obstacle.sku_id == item.sku_id)
                {
                    item.seats = self.choose_seats(item, wanted, lost_races).await?;
                    seated_by_us.insert(item.sku_id.clone());
                }
            }
        }
        Err(Error::outage(
            "other buyers keep taking the chosen seats first; try again",
        ))
    }

    /// Holds on loaded stock go on while PostgreSQL is down, so only a refusal of its counts.
    pub async fn rehearse(&self) -> Result<()> {
        self.redis.rehearse_write().await?;
        let loading = "EXPLAIN SELECT FROM @sku, @order_seat, @purchase, @hold";
        match self.db.rehearse(loading).await {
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

    async fn choose_seats(
        &self,
        item: &HeldItem,
        wanted: &Wanted,
        lost_races: u32,
    ) -> Result<Vec<String>> {
        let hall = self.view.availability(&item.sku_id).await?.seats;
        let wish = seating::Wish {
            count: item.quantity as usize,
            together: wanted.together.unwrap_or(true),
        };
        seating::choose(&hall, wish, lost_races).map_err(|shortage| {
            let (kind, free) = match shortage {
                Shortage::TooFew { free } => (ObstacleKind::Taken, free),
                Shortage::Scattered { free } => (ObstacleKind::NotTogether, free),
            };
            refusal(vec![Obstacle {
                kind,
                sku_id: item.sku_id.clone(),
                seats: Vec::new(),
                free: Some(free as u32),
                limit: None,
            }])
        })
    }

    pub async fn release(&self, id: HoldId, authority: Authority<'_>) -> Result<Hold> {
        self.change(id, authority, ChangeAction::Release).await
    }

    pub async fn extend(
        &self,
        id: HoldId,
        authority: Authority<'_>,
        ttl_secs: Option<u32>,
    ) -> Result<Hold> {
        let action = ChangeAction::Extend {
            life_ms: request::life_ms(ttl_secs, &self.limits)?,
            cap_ms: u64::from(self.limits.max_life_secs) * 1000,
        };
        let hold = self.change(id, authority, action).await?;
        match hold.state {
            HoldState::Held => Ok(hold),
            HoldState::Released => Err(Error::new(
                Code::HoldReleased,
                format!("hold {id} was released"),
            )),
            _ => Err(Error::new(
                Code::HoldExpired,
                format!("hold {id} has expired"),
            )),
        }
    }

    async fn change(
        &self,
        id: HoldId,
        authority: Authority<'_>,
        action: ChangeAction,
    ) -> Result<Hold> {
        let (token, note) = match authority {
            Authority::Token("") => return Err(wrong_token()),
            Authority::Token(token) => (Some(token), ""),
            Authority::Operator(note) => (None, note),
        };
        let change = &ChangeRequest {
            id,
            token,
            note,
            action,
        };
        let hold = match self
            .keeper
            .ask(|gate| async move { gate.change(change).await })
            .await?
        {
            ChangeReply::Hold(hold) => *hold,
            ChangeReply::WrongToken => return Err(wrong_token()),
            ChangeReply::Missing => self.long_ended(id, token).await?,
        };

        if hold.state == HoldState::Confirmed {
            return Err(Error::new(Code::AlreadySold, format!("hold {id} is sold")));
        }
        if hold.pin.is_some() {
            return Err(Error::new(
                Code::BeingPaid,
                format!("hold {id} is being paid for"),
            ));
        }
        Ok(hold.shown(Utc::now()))
    }

    /// A hold that Redis does not have, which should mean that it ended a while ago.
    async fn long_ended(&self, id: HoldId, token: Option<&str>) -> Result<Record> {
        let hold = Record::stored(&self.db, id)
            .await?
            .ok_or_else(|| unknown_hold(id))?;
        if let Some(token) = token {
            hold.check_token(token)?;
        }
        if hold.state != HoldState::Held {
            return Ok(hold);
        }

        let gate = self.keeper.gate().await?;
        gate.restore(&RestoreRequest { rows: &[hold] }).await?;
        Err(Error::outage(format!(
            "Redis had lost hold {id}; it is back, so try again"
        )))
    }
}

fn taken(hold: Record) -> Taken {
    Taken {
        hold: hold.shown(Utc::now()),
        token: hold.token,
    }
}

/// Seats that the buyer named are never swapped for others.
fn other_seats_may_do(obstacle: &Obstacle, seated_by_us: &HashSet<String>) -> bool {
    match obstacle.kind {
        ObstacleKind::ChooseSeats => true,
        ObstacleKind::Taken => seated_by_us.contains(&obstacle.sku_id),
        _ => false,
    }
}
