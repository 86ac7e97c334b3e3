//! A request for a hold, and the checks that it must pass before the gate sees it.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;
use uuid::Uuid;
use waypost_shared::{
    Won,
    holds::{Adjustment, HeldItem, HoldState},
    ids::HoldId,
};

use crate::{
    holds::record::Record,
    platform::{Error, Origin, Result, label, settings, sha256},
};

const MOST_UNITS: u32 = 1000;
const MOST_ADJUSTMENTS: usize = 20;
/// Redis's scripts keep fourteen digits.
const LARGEST_ADJUSTMENT: Won = 1_000_000_000_000;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct HoldRequest {
    pub holder: String,
    pub items: Vec<Wanted>,
    pub ttl_secs: Option<u32>,
    // Left out when empty, since the stored hash of a request is that of its JSON.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub adjustments: Vec<Adjustment>,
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

impl HoldRequest {
    /// A new hold, without the times and prices that the gate gives it.
    pub(super) fn to_record(
        &self,
        idempotency_key: Option<&str>,
        limits: &settings::Holds,
    ) -> Result<Record> {
        let items = self.held_items(limits.max_items)?;
        let holder = label("holder", &self.holder)?;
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
            request: key.is_some().then(|| digest(&json!(self).to_string())),
            // The holder is part of it, so that one buyer's key cannot fetch another's token.
            key: key.map(|key| digest(&format!("{holder}\n{key}"))),
            adjustments: checked(&self.adjustments)?,
            awaits_deposit: None,
            pin: None,
            moves: Vec::new(),
            origin: Origin::current(),
            holder,
            items,
        })
    }

    fn held_items(&self, most: usize) -> Result<Vec<HeldItem>> {
        let count = self.items.len();
        if !(1..=most).contains(&count) {
            return Err(Error::invalid(
                "items",
                format!("expected 1 to {most} items, not {count}"),
            ));
        }
        Wanted::to_items(&self.items)
    }
}

impl Wanted {
    /// Checks a request's `items`.
    pub(in crate::holds) fn to_items(all: &[Self]) -> Result<Vec<HeldItem>> {
        let mut items: Vec<HeldItem> = Vec::new();
        for (index, wanted) in all.iter().enumerate() {
            let field = |name: &str| format!("items[{index}].{name}");
            let item = wanted.to_item(field)?;
            if items.iter().any(|earlier| earlier.sku_id == item.sku_id) {
                return Err(Error::invalid(
                    &field("sku_id"),
                    "each SKU may be named only once",
                ));
            }
            items.push(item);
        }
        Ok(items)
    }

    /// `field` gives the path of one of its fields, for errors.
    fn to_item(&self, field: impl Fn(&str) -> String) -> Result<HeldItem> {
        let mut seats = Vec::new();
        if let Some(named) = &self.seats {
            let path = field("seats");
            for seat in named {
                seats.push(label(&path, seat)?);
            }
        }

        let (counted_by, quantity) = match (&self.seats, self.quantity) {
            (Some(_), None) => ("seats", seats.len() as u32),
            (None, Some(quantity)) => ("quantity", quantity),
            _ => {
                return Err(Error::invalid(
                    &field("quantity"),
                    "give either seats or quantity",
                ));
            }
        };
        if !(1..=MOST_UNITS).contains(&quantity) {
            let why = format!("expected 1 to {MOST_UNITS}, not {quantity}");
            return Err(Error::invalid(&field(counted_by), why));
        }
        let distinct: HashSet<_> = seats.iter().collect();
        if distinct.len() < seats.len() {
            return Err(Error::invalid(&field("seats"), "a seat is named twice"));
        }

        Ok(HeldItem {
            sku_id: label(&field("sku_id"), &self.sku_id)?,
            quantity,
            seats,
            ..HeldItem::default()
        })
    }
}

/// The adjustments as they are stored.
pub(super) fn checked(adjustments: &[Adjustment]) -> Result<Vec<Adjustment>> {
    if adjustments.len() > MOST_ADJUSTMENTS {
        let why = format!("expected at most {MOST_ADJUSTMENTS} lines");
        return Err(Error::invalid("adjustments", why));
    }
    let check = |(index, line): (usize, &Adjustment)| {
        if !(-LARGEST_ADJUSTMENT..=LARGEST_ADJUSTMENT).contains(&line.amount) {
            let field = format!("adjustments[{index}].amount");
            return Err(Error::invalid(
                &field,
                "expected at most a trillion won either way",
            ));
        }
        Ok(Adjustment {
            label: label(&format!("adjustments[{index}].label"), &line.label)?,
            amount: line.amount,
        })
    };
    adjustments.iter().enumerate().map(check).collect()
}

pub(super) fn negative_total() -> Error {
    let why = "they would make the total negative; a discount may be as large as the price at most";
    Error::invalid("adjustments", why)
}

/// How long from now a hold is to last.
pub(super) fn life_ms(ttl_secs: Option<u32>, limits: &settings::Holds) -> Result<u64> {
    let ttl = ttl_secs.unwrap_or(limits.ttl_secs);
    let cap = limits.max_life_secs;
    if !(1..=cap).contains(&ttl) {
        return Err(Error::invalid(
            "ttl_secs",
            format!("{ttl} is out of range; expected 1 to {cap}"),
        ));
    }
    Ok(u64::from(ttl) * 1000)
}

/// The first 128 bits of SHA-256, in hex. These are stored, so the form must not change.
fn digest(text: &str) -> String {
    let hash = sha256(text);
    let first_half = Uuid::from_slice(&hash[..16]).unwrap_or_default();
    first_half.simple().to_string()
}
