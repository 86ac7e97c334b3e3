//! Taking, releasing and extending a hold. None of it needs a database connection once the stock is loaded.

use std::collections::HashSet;

use chrono::Utc;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;
use uuid::Uuid;
use waypost_shared::{
    holds::{HeldItem, Hold, HoldState, SeatState},
    ids::HoldId,
};

use super::{
    Holds,
    gate::{self, Obstacle},
    record::{Record, unknown_hold, wrong_token},
    seating,
};
use crate::platform::{Code, Error, Result, label, sha256};

const MOST_UNITS: u32 = 1000;
const SEATING_TRIES: usize = 12;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct HoldRequest {
    pub holder: String,
    pub items: Vec<Wanted>,
    pub ttl_secs: Option<u32>,
}

/// Named seats, or a quantity. A quantity of a seated SKU asks for the best seats side by side.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Wanted {
    pub sku_id: String,
    pub seats: Option<Vec<String>>,
    pub quantity: Option<u32>,
    /// `false` accepts scattered seats when there are none side by side.
    pub together: Option<bool>,
}

#[derive(Serialize, ToSchema)]
pub struct Taken {
    #[serde(flatten)]
    pub hold: Hold,
    /// Needed to release, extend or confirm the hold.
    pub token: String,
}

/// Who may change a hold.
pub enum Authority<'a> {
    Token(&'a str),
    /// The note, of who and why, goes into the hold's history.
    Operator(&'a str),
}

impl Holds {
    pub async fn take(
        &self,
        request: &HoldRequest,
        idempotency_key: Option<&str>,
    ) -> Result<Taken> {
        let life_ms = self.life_ms(request.ttl_secs)?;
        let mut record = self.new_record(request, idempotency_key)?;
        let mut chosen = HashSet::new();
        for attempt in 0..SEATING_TRIES {
            let today = self.platform.settings.today().to_string();
            let arguments = (
                serde_json::to_string(&record)?,
                life_ms,
                today,
                self.settings().limit_per_holder,
            );
            let answer = self.ask(&gate::TAKE, &arguments).await?;
            let held = match answer.status.as_str() {
                "ok" => answer.json()?,
                "journal_full" => {
                    return Err(Error::outage(
                        "a million changes to holds are waiting for PostgreSQL; see `waypost status`",
                    ));
                }
                "replay" => self.replayed(&answer.body, &record).await?,
                _ => {
                    let ours_to_choose = |obstacle: &Obstacle| {
                        obstacle.code == "choose_seats"
                            || obstacle.code == "taken" && chosen.contains(&obstacle.sku_id)
                    };
                    let (choices, others): (Vec<_>, Vec<_>) = answer
                        .json::<Vec<_>>()?
                        .into_iter()
                        .partition(ours_to_choose);
                    if !others.is_empty() {
                        return Err(refusal(others));
                    }
                    for (item, wanted) in record.items.iter_mut().zip(&request.items) {
                        if choices.iter().any(|choice| choice.sku_id == item.sku_id) {
                            item.seats = self
                                .choose_seats(item, wanted.together != Some(false), attempt)
                                .await?;
                            chosen.insert(item.sku_id.clone());
                        }
                    }
                    continue;
                }
            };
            metrics::counter!("waypost_holds_taken_total").increment(1);
            return Ok(Taken {
                hold: held.shown(Utc::now()),
                token: held.token,
            });
        }
        Err(Error::outage(
            "other buyers keep taking the chosen seats first; try again",
        ))
    }

    fn life_ms(&self, ttl_secs: Option<u32>) -> Result<u64> {
        let (ttl, cap) = (
            ttl_secs.unwrap_or(self.settings().ttl_secs),
            self.settings().max_life_secs,
        );
        if !(1..=cap).contains(&ttl) {
            return Err(Error::invalid(
                "ttl_secs",
                format!("{ttl} is out of range; expected 1 to {cap}"),
            ));
        }
        Ok(u64::from(ttl) * 1000)
    }

    fn new_record(&self, request: &HoldRequest, idempotency_key: Option<&str>) -> Result<Record> {
        let most = self.settings().max_items;
        if !(1..=most).contains(&request.items.len()) {
            return Err(Error::invalid(
                "items",
                format!("expected 1 to {most} items, not {}", request.items.len()),
            ));
        }
        let mut items: Vec<HeldItem> = Vec::new();
        for (index, wanted) in request.items.iter().enumerate() {
            let item = held_item(wanted)
                .map_err(|(field, why)| Error::invalid(&format!("items[{index}].{field}"), why))?;
            if items.iter().any(|earlier| earlier.sku_id == item.sku_id) {
                return Err(Error::invalid(
                    &format!("items[{index}].sku_id"),
                    "each SKU may be named only once",
                ));
            }
            items.push(item);
        }
        let holder = label("holder", &request.holder)?;
        let hash = |text: String| {
            Uuid::from_slice(&sha256(text)[..16])
                .unwrap_or_default()
                .simple()
                .to_string()
        };
        let key = idempotency_key
            .map(|key| label("Idempotency-Key", key))
            .transpose()?;
        Ok(Record {
            id: HoldId(Uuid::now_v7()),
            token: Uuid::new_v4().simple().to_string(),
            state: HoldState::Held,
            revision: 0,
            created: 0,
            deadline: 0,
            request: key.is_some().then(|| hash(json!(request).to_string())),
            key: key.map(|key| hash(format!("{holder}\n{key}"))),
            pin: None,
            holder,
            items,
        })
    }

    async fn replayed(&self, id: &str, request: &Record) -> Result<Record> {
        let id = id.parse().map_err(Error::fault)?;
        let earlier = self
            .find(id)
            .await?
            .ok_or_else(|| Error::outage(format!("hold {id} is not yet recorded")))?;
        if earlier.request != request.request {
            let error = Error::invalid(
                "Idempotency-Key",
                "it was already used for a different request",
            );
            return Err(error.recoded(Code::IdempotencyKeyReused));
        }
        Ok(earlier)
    }

    /// Rivals would all choose the same block, so each lost race widens the choice.
    async fn choose_seats(
        &self,
        item: &HeldItem,
        together: bool,
        attempt: usize,
    ) -> Result<Vec<String>> {
        let (seats, count) = (
            self.availability(&item.sku_id).await?.seats,
            item.quantity as usize,
        );
        let mut blocks = seating::blocks(&seats, count);
        if !blocks.is_empty() {
            return Ok(blocks.swap_remove(fastrand::usize(..blocks.len().min(1 << (2 * attempt)))));
        }
        let free: Vec<_> = seats
            .into_iter()
            .filter(|seat| seat.state == SeatState::Free)
            .map(|seat| seat.seat)
            .collect();
        if free.len() >= count && !together {
            return Ok(free[..count].to_vec());
        }
        let code = if free.len() < count {
            "taken"
        } else {
            "not_together"
        }
        .into();
        let free = Some(free.len() as u32);
        Err(refusal(vec![Obstacle {
            code,
            sku_id: item.sku_id.clone(),
            seats: Vec::new(),
            free,
            limit: None,
        }]))
    }

    /// Releasing a hold that is already released or expired changes nothing, and is no error.
    pub async fn release(&self, id: HoldId, authority: Authority<'_>) -> Result<Hold> {
        self.change(id, authority, 0).await
    }

    /// Moves the deadline to `ttl_secs` from now, never earlier than it is and never past the cap on a hold's life.
    pub async fn extend(
        &self,
        id: HoldId,
        authority: Authority<'_>,
        ttl_secs: Option<u32>,
    ) -> Result<Hold> {
        let hold = self.change(id, authority, self.life_ms(ttl_secs)?).await?;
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

    async fn change(&self, id: HoldId, authority: Authority<'_>, life_ms: u64) -> Result<Hold> {
        let (token, note) = match authority {
            Authority::Token("") => return Err(wrong_token()),
            Authority::Token(token) => (token, ""),
            Authority::Operator(note) => ("", note),
        };
        let cap_ms = u64::from(self.settings().max_life_secs) * 1000;
        let answer = self
            .ask(
                &gate::CHANGE,
                &(id.to_string(), token, note, life_ms, cap_ms),
            )
            .await?;
        let record: Record = match answer.status.as_str() {
            "ok" => answer.json()?,
            "wrong_token" => return Err(wrong_token()),
            _ => {
                let record = self.stored(id).await?.ok_or_else(|| unknown_hold(id))?;
                if !token.is_empty() {
                    record.check_token(token)?;
                }
                if record.state == HoldState::Held {
                    self.restore(&mut self.platform.redis.link().await?, &[record])
                        .await?;
                    return Err(Error::outage(format!(
                        "Redis had lost hold {id}; it is back, so try again"
                    )));
                }
                record
            }
        };
        match record.state {
            HoldState::Confirmed => {
                Err(Error::new(Code::AlreadySold, format!("hold {id} is sold")))
            }
            _ if record.pin.is_some() => Err(Error::new(
                Code::BeingPaid,
                format!("hold {id} is being paid for"),
            )),
            _ => Ok(record.shown(Utc::now())),
        }
    }
}

/// The error is the field and what is wrong with it.
fn held_item(wanted: &Wanted) -> Result<HeldItem, (&'static str, String)> {
    let checked = |field, text| {
        label("text", text).map_err(|error| (field, error.to_string().replace("text: ", "")))
    };
    let seats = wanted
        .seats
        .iter()
        .flatten()
        .map(|seat| checked("seats", seat))
        .collect::<Result<Vec<_>, _>>()?;
    let (field, quantity) = match (&wanted.seats, wanted.quantity) {
        (Some(_), None) => ("seats", seats.len() as u32),
        (None, Some(quantity)) => ("quantity", quantity),
        _ => return Err(("quantity", "give either seats or quantity".into())),
    };
    if !(1..=MOST_UNITS).contains(&quantity) {
        return Err((field, format!("expected 1 to {MOST_UNITS}, not {quantity}")));
    }
    if seats.iter().collect::<HashSet<_>>().len() < seats.len() {
        return Err(("seats", "a seat is named twice".into()));
    }
    Ok(HeldItem {
        sku_id: checked("sku_id", &wanted.sku_id)?,
        quantity,
        seats,
        unit_price: 0,
    })
}

/// A mistake in the request is reported ahead of what is merely taken.
fn refusal(mut obstacles: Vec<Obstacle>) -> Error {
    let codes = [
        Code::UnknownSeat,
        Code::DatePassed,
        Code::HolderLimit,
        Code::NotTogether,
    ];
    let present = |code: &Code| {
        obstacles
            .iter()
            .any(|obstacle| obstacle.code == code.as_str())
    };
    let typed = codes.into_iter().find(present).unwrap_or(Code::Taken);
    let code = typed.as_str();
    obstacles.retain(|obstacle| obstacle.code == code);
    let reasons = obstacles.iter().map(
        |Obstacle {
             sku_id,
             seats,
             free,
             limit,
             ..
         }| {
            let (seats, free) = (seats.join(", "), free.unwrap_or(0));
            match code {
                "unknown_seat" => format!("seats: {sku_id} has no seat {seats}"),
                "date_passed" => format!("the date of {sku_id} has passed"),
                "holder_limit" => format!(
                    "one holder may have {} of {sku_id}, so {free} more",
                    limit.unwrap_or(0)
                ),
                "not_together" => {
                    format!("{sku_id} has {free} seats free, but not enough side by side")
                }
                _ if seats.is_empty() => format!("{sku_id} has only {free} free"),
                _ => format!("{sku_id}: {seats} taken"),
            }
        },
    );
    metrics::counter!("waypost_holds_refused_total", "code" => code).increment(1);
    Error::new(typed, reasons.collect::<Vec<_>>().join("; ")).with(json!({ "items": obstacles }))
}
