//! What can be done to a hold while it is live.

use std::{collections::HashMap, sync::Arc};

use chrono::Utc;
use waypost_shared::{
    Instant,
    holds::{Adjustment, Hold, HoldState},
    ids::HoldId,
    text::counted,
};

use super::request;
use crate::{
    holds::{
        gate::{ChangeAction, ChangeReply, ChangeRequest, RestoreRequest},
        journal::Flusher,
        keeper::Keeper,
        record::{Record, unknown_hold, wrong_token},
    },
    platform::{
        Code, Error, Origin, Platform, Result, postgres::Db, redis::instant, settings::Settings,
    },
};

#[derive(Clone)]
pub struct Changes {
    db: Db,
    settings: Arc<Settings>,
    keeper: Keeper,
    journal: Flusher,
}

/// Who may change a hold.
#[derive(Clone, Copy)]
pub enum Authority<'a> {
    Token(&'a str),
    /// The note, of who and why, goes into the hold's history.
    Operator(&'a str),
}

impl Changes {
    pub fn new(platform: &Platform, keeper: &Keeper, journal: &Flusher) -> Self {
        Self {
            db: platform.db.clone(),
            settings: platform.settings.clone(),
            keeper: keeper.clone(),
            journal: journal.clone(),
        }
    }

    pub async fn release(&self, id: HoldId, authority: Authority<'_>) -> Result<Hold> {
        let hold = self.change(id, authority, ChangeAction::Release).await?;
        Ok(hold.shown(Utc::now()))
    }

    pub async fn extend(
        &self,
        id: HoldId,
        authority: Authority<'_>,
        ttl_secs: Option<u32>,
    ) -> Result<Hold> {
        let limits = &self.settings.holds;
        let action = ChangeAction::Extend {
            life_ms: request::life_ms(ttl_secs, limits)?,
            cap_ms: u64::from(limits.max_life_secs) * 1000,
        };
        still_live(&self.change(id, authority, action).await?)
    }

    pub async fn adjust(
        &self,
        id: HoldId,
        token: &str,
        adjustments: &[Adjustment],
    ) -> Result<Hold> {
        let action = ChangeAction::Adjust {
            adjustments: &request::checked(adjustments)?,
        };
        still_live(&self.change(id, Authority::Token(token), action).await?)
    }

    pub async fn await_deposit(&self, id: HoldId, token: &str, until: Instant) -> Result<Hold> {
        let limits = &self.settings.holds;
        let action = ChangeAction::AwaitDeposit {
            deadline: until.timestamp_millis(),
            cap_ms: u64::from(limits.max_deposit_secs) * 1000,
            limit: limits.deposits_per_holder,
        };
        let hold = self.change(id, Authority::Token(token), action).await?;
        let shown = still_live(&hold)?;

        // The buyer is about to be told to send money, so Redis alone must not be trusted with it.
        self.journal.flush().await?;
        match Record::stored(&self.db, id).await? {
            Some(row) if row.revision >= hold.revision && row.awaits_deposit.is_some() => Ok(shown),
            _ => Err(Error::outage(format!(
                "the deposit's deadline for hold {id} is not stored yet; send it again"
            ))),
        }
    }

    /// Gives the hold's items of these SKUs the times that Redis now has for them.
    pub async fn follow_move(&self, id: HoldId, skus: &[String]) -> Result<()> {
        let sku_ids = &HashMap::from_iter(skus.iter().map(|sku| (sku.clone(), true)));
        let action = ChangeAction::Move { sku_ids };
        self.change(id, Authority::Operator(""), action).await?;
        Ok(())
    }

    async fn change(
        &self,
        id: HoldId,
        authority: Authority<'_>,
        action: ChangeAction<'_>,
    ) -> Result<Record> {
        let (token, note) = match authority {
            Authority::Token("") => return Err(wrong_token()),
            Authority::Token(token) => (Some(token), ""),
            Authority::Operator(note) => (None, note),
        };
        let change = &ChangeRequest {
            id,
            token,
            note,
            origin: Origin::current(),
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
            ChangeReply::NegativeTotal => return Err(request::negative_total()),
            ChangeReply::AwaitingDeposit => {
                let message =
                    format!("hold {id} awaits a deposit of its total, which is now fixed");
                return Err(Error::new(Code::BeingPaid, message));
            }
            ChangeReply::BadDeadline { latest } => {
                let latest = instant(latest).with_timezone(&self.settings.time_zone);
                let latest = latest.format("%FT%T%:z");
                let why = format!(
                    "expected an instant from now to {latest}, \
                     which is when the show starts or holds.max_deposit_secs runs out"
                );
                return Err(Error::invalid("until", why));
            }
            ChangeReply::TooManyDeposits => {
                let most = counted(self.settings.holds.deposits_per_holder.into(), "hold");
                let message = format!("one holder may have {most} awaiting a deposit");
                return Err(Error::new(Code::DepositLimit, message));
            }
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
        Ok(hold)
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

fn still_live(hold: &Record) -> Result<Hold> {
    let id = hold.id;
    match hold.state {
        HoldState::Held => Ok(hold.shown(Utc::now())),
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
