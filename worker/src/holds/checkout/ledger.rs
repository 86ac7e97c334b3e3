//! Decides a batch of payments, one after another, from what their transaction has locked. It is
//! pure.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;
use waypost_shared::{
    holds::{HeldItem, HoldState, When},
    ids::HoldId,
};

use super::payment::{Items, Payment, RefundReason, refund_reason};
use crate::{
    holds::{ids::AttemptId, record::Record, recoveries::Recoveries},
    platform::Origin,
};

/// One request's try at settling a payment.
#[derive(Clone)]
pub struct Attempt {
    pub id: AttemptId,
    /// What the payment says that it is for, which may be no hold at all.
    pub hold_id: String,
    /// The hold's row as it was when the attempt began.
    pub hold: Option<Record>,
    pub payment: Payment,
    pub origin: Origin,
    pub items: Items,
    /// The count from before the gate was asked for `items`.
    pub recoveries: Recoveries,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Verdict {
    Sell,
    Refund(RefundReason),
    /// Somebody else has locked this SKU's row.
    Blocked(String),
    /// Another attempt has the same hold or payment, or a recovery came between.
    RivalAtWork,
    /// The sweeper has lifted the attempt's pin, so its items may have gone to somebody else.
    Void,
}

/// A SKU under its lock.
#[derive(Default, Deserialize)]
pub struct Shelf {
    capacity: i64,
    sold: i64,
    is_seated: bool,
    /// It is withdrawn, or its showing is cancelled.
    is_gone: bool,
    peers: Vec<String>,
    /// Within it, a seat's name means one seat.
    pub place: String,
    #[serde(flatten)]
    pub when: When,
}

/// A hold under its lock.
pub struct LockedHold {
    pub hold: Record,
    pub voided: Vec<AttemptId>,
}

#[derive(Default)]
pub struct Ledger {
    pub shelves: HashMap<String, Shelf>,
    /// The SKUs that exist and could not be locked.
    pub busy: HashSet<String>,
    pub holds: HashMap<HoldId, LockedHold>,
    pub recoveries: Recoveries,
    /// The payments and the order numbers that are used.
    pub payments: HashSet<String>,
    pub orders: HashSet<String>,
    /// By SKU and name, of the seats that the batch wants.
    pub unsold_seats: HashSet<(String, String)>,
    /// By place and name.
    pub seats_of_batch: HashSet<(String, String)>,
}

impl Ledger {
    /// Judges the attempt, and enters its outcome for those that follow.
    pub fn enter(&mut self, attempt: &Attempt) -> Verdict {
        let verdict = self.judge(attempt);
        let payment = &attempt.payment;
        if let Verdict::Sell | Verdict::Refund(_) = verdict {
            self.payments.insert(payment.payment_ref.to_string());
        }
        if let (Verdict::Sell, Some(hold)) = (&verdict, &attempt.hold) {
            self.orders.insert(payment.order_no.to_string());
            self.take_stock(hold);
        }
        verdict
    }

    /// The first SKU that the hold needs and that somebody else has locked.
    pub fn blocker(&self, hold: &Record) -> Option<&String> {
        let mut needed = hold.items.iter().flat_map(|item| {
            let counted = self.shelves.get(&item.sku_id).filter(|it| !it.is_seated);
            counted
                .into_iter()
                .flat_map(|it| &it.peers)
                .chain([&item.sku_id])
        });
        needed.find_map(|sku| self.busy.get(sku))
    }

    fn judge(&self, attempt: &Attempt) -> Verdict {
        let payment = &attempt.payment;
        if self.payments.contains(payment.payment_ref.as_str()) {
            return Verdict::RivalAtWork;
        }
        let Some(seen) = &attempt.hold else {
            return Verdict::Refund(RefundReason::UnknownHold);
        };
        if let Some(sku) = self.blocker(seen) {
            return Verdict::Blocked(sku.clone());
        }
        let Some(LockedHold { hold, voided }) = self.holds.get(&seen.id) else {
            return Verdict::RivalAtWork;
        };
        if voided.contains(&attempt.id) {
            return Verdict::Void;
        }
        if self.recoveries != attempt.recoveries {
            return Verdict::RivalAtWork;
        }

        match refund_reason(hold, attempt.items, payment) {
            Some(reason) => Verdict::Refund(reason),
            None if self.orders.contains(payment.order_no.as_str()) => {
                Verdict::Refund(RefundReason::Duplicate)
            }
            None if self.has_stock(&hold.items) => Verdict::Sell,
            None => Verdict::Refund(RefundReason::SoldOut),
        }
    }

    /// The gate has said so, but the catalog may have changed, and Redis may have been wrong.
    fn has_stock(&self, items: &[HeldItem]) -> bool {
        let mut seats_here = HashSet::new();
        items.iter().all(|item| {
            let Some(shelf) = self.shelves.get(&item.sku_id) else {
                return false;
            };
            if shelf.is_gone || shelf.is_seated == item.seats.is_empty() {
                return false;
            }
            let has_room = shelf.sold + i64::from(item.quantity) <= shelf.capacity;
            if !shelf.is_seated {
                return has_room && self.section_has_room(&item.sku_id, shelf, items);
            }
            has_room
                && item.seats.iter().all(|seat| {
                    let in_place = (shelf.place.clone(), seat.clone());
                    self.unsold_seats
                        .contains(&(item.sku_id.clone(), seat.clone()))
                        && !self.seats_of_batch.contains(&in_place)
                        && seats_here.insert(in_place)
                })
        })
    }

    fn section_has_room(&self, sku: &String, shelf: &Shelf, items: &[HeldItem]) -> bool {
        let members = || shelf.peers.iter().chain([sku]);
        let shelves = || members().filter_map(|sku| self.shelves.get(sku));
        let wanted = items
            .iter()
            .filter(|it| members().any(|sku| *sku == it.sku_id));
        let wanted: i64 = wanted.map(|item| i64::from(item.quantity)).sum();
        let sold: i64 = shelves().map(|it| it.sold).sum();
        shelves().any(|it| sold + wanted <= it.capacity)
    }

    fn take_stock(&mut self, hold: &Record) {
        if let Some(locked) = self.holds.get_mut(&hold.id) {
            locked.hold.state = HoldState::Confirmed;
            locked.hold.revision += 1;
        }
        for item in &hold.items {
            if let Some(shelf) = self.shelves.get_mut(&item.sku_id) {
                shelf.sold += i64::from(item.quantity);
                let in_place = |seat: &String| (shelf.place.clone(), seat.clone());
                self.seats_of_batch.extend(item.seats.iter().map(in_place));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use uuid::Uuid;

    use super::*;

    const SOLD_OUT: Verdict = Verdict::Refund(RefundReason::SoldOut);

    /// An adult's and a child's price of one section, with seat A-1 or with room for three.
    fn ledger(is_seated: bool) -> Ledger {
        let mut ledger = Ledger::default();
        for (sku, peer) in [("adult", "child"), ("child", "adult")] {
            let shelf = Shelf {
                capacity: 3,
                is_seated,
                peers: vec![peer.into()],
                ..Shelf::default()
            };
            ledger.shelves.insert(sku.into(), shelf);
            ledger.unsold_seats.insert((sku.into(), "A-1".into()));
        }
        ledger
    }

    /// Pays for a new hold of seat A-1, or of two units.
    fn pay(ledger: &mut Ledger, sku: &str, order_no: &str) -> Verdict {
        let mut hold = Record::example();
        hold.id = HoldId(Uuid::new_v4());
        hold.items[0].sku_id = sku.into();
        if ledger.shelves[sku].is_seated {
            hold.items[0].quantity = 1;
            hold.items[0].seats = vec!["A-1".into()];
        }
        let attempt = Attempt {
            id: AttemptId::generate(),
            hold_id: hold.id.to_string(),
            payment: Payment::new(order_no, &hold.id.to_string(), hold.total(), None).unwrap(),
            origin: Origin::default(),
            hold: Some(hold.clone()),
            items: Items::Pinned,
            recoveries: Recoveries::default(),
        };
        let voided = Vec::new();
        ledger.holds.insert(hold.id, LockedHold { hold, voided });
        ledger.enter(&attempt)
    }

    #[test]
    fn what_one_payment_of_a_batch_buys_is_gone_for_the_next_under_any_price() {
        for is_seated in [true, false] {
            let mut ledger = ledger(is_seated);
            assert_eq!(pay(&mut ledger, "adult", "1"), Verdict::Sell);
            assert_eq!(pay(&mut ledger, "child", "2"), SOLD_OUT);
            assert_eq!(pay(&mut ledger, "adult", "3"), SOLD_OUT);
            let same_order = pay(&mut ledger, "child", "1");
            assert_eq!(same_order, Verdict::Refund(RefundReason::Duplicate));
        }
    }

    #[test]
    fn a_shared_capacity_is_judged_only_with_all_its_skus_locked() {
        let mut ledger = ledger(false);
        ledger.shelves.remove("child");
        ledger.busy.insert("child".into());
        assert_eq!(
            pay(&mut ledger, "adult", "1"),
            Verdict::Blocked("child".into())
        );
    }
}
