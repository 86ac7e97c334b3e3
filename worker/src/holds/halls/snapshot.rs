//! A SKU's stock at one moment, in each form that callers ask for.
//!
//! Doc comments on the types with a `ToSchema` derive are published in the OpenAPI document.

use std::sync::{Arc, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde::Serialize;
use utoipa::ToSchema;
use waypost_shared::{
    Instant,
    holds::{Availability, Sale, Seat, SeatState},
    sales::{SeatNames, SeatStates, Stock},
};

use super::layout::Layout;
use crate::{
    holds::gate::{Mark, NEVER, Terms, Units},
    platform::{redis::instant, sha256},
};

pub struct Snapshot {
    /// Without its seats.
    pub summary: Availability,
    layout: Arc<Layout>,
    marks: Vec<Mark>,
    now: i64,
    whole: OnceLock<Rendered>,
    compact: OnceLock<Rendered>,
}

/// What a snapshot is made of.
pub(super) struct Standing<'a> {
    pub sku_id: &'a str,
    pub terms: &'a Terms,
    pub sale: Sale,
    pub units: Option<Units>,
    pub marks: &'a [Mark],
    pub now: i64,
}

/// JSON that is written once for all who ask.
#[derive(Clone)]
pub struct Rendered {
    pub json: Bytes,
    /// The same on every worker for the same JSON.
    pub digest: String,
}

/// The state of every seat, in a form that is cheap to poll.
#[derive(Serialize, ToSchema)]
pub struct SeatMap<'a> {
    sku_id: &'a str,
    sale: Sale,
    free: u32,
    /// When this changes, read the SKU's layout again.
    layout: &'a str,
    /// Base64 of two bits for each seat of the layout, starting from each byte's highest bits: 0 is
    /// free, 1 is held, 2 is sold and 3 is withheld.
    states: String,
}

/// The names that a seat map's states belong to.
#[derive(Serialize, ToSchema)]
pub struct SeatLayout<'a> {
    layout: &'a str,
    /// In the catalog's order.
    seats: &'a [String],
    /// The seats after which an aisle runs.
    aisles: &'a [String],
}

/// Its number is its code in a [`SeatMap`].
#[derive(Clone, Copy)]
enum Use {
    Free = 0,
    Held = 1,
    Sold = 2,
    Withheld = 3,
}

impl Use {
    fn of(mark: Mark, now: i64) -> Self {
        match mark {
            Mark::SOLD => Self::Sold,
            Mark::WITHHELD => Self::Withheld,
            _ if mark.is_free_at(now) => Self::Free,
            _ => Self::Held,
        }
    }
}

impl Snapshot {
    pub(super) fn new(standing: Standing, layout: &Arc<Layout>) -> Self {
        let Standing {
            terms,
            sale,
            marks,
            now,
            ..
        } = standing;
        let mut seats = [0; 4];
        let mut next_release = NEVER;
        for mark in marks {
            let used = Use::of(*mark, now);
            seats[used as usize] += 1;
            if let Use::Held = used {
                next_release = next_release.min(mark.0);
            }
        }
        let units = standing.units.unwrap_or(Units {
            sold: seats[Use::Sold as usize],
            held: seats[Use::Held as usize],
            left: seats[Use::Free as usize],
            next_release: Some(next_release),
        });

        let summary = Availability {
            sku_id: standing.sku_id.into(),
            date: terms.date,
            start: terms.start.clone(),
            valid_until: terms.valid_until,
            grade: terms.grade.clone(),
            section: terms.section.clone(),
            price: terms.price,
            capacity: terms.capacity,
            off_sale: sale != Sale::Open,
            sale,
            sale_from: terms.opens.map(instant),
            sale_until: Some(instant(terms.closes)),
            free: if sale == Sale::Open { units.left } else { 0 },
            left: units.left,
            held: units.held,
            sold: units.sold,
            withheld: seats[Use::Withheld as usize],
            shared_with: terms.peers.clone(),
            next_release: units.next_release.and_then(lapses_at),
            seats: Vec::new(),
        };
        Self {
            summary,
            layout: layout.clone(),
            marks: marks.to_vec(),
            now,
            whole: OnceLock::new(),
            compact: OnceLock::new(),
        }
    }

    /// Whether one of its holds has ended by the clock alone.
    pub(super) fn has_lapsed(&self, now: i64) -> bool {
        self.summary
            .next_release
            .is_some_and(|at| at < instant(now))
    }

    pub fn availability(&self) -> Availability {
        let seats = (0..self.marks.len()).map(|index| self.seat_at(index));
        Availability {
            seats: seats.collect(),
            ..self.summary.clone()
        }
    }

    pub fn seat(&self, name: &str) -> Option<Seat> {
        self.layout.index_of(name).map(|index| self.seat_at(index))
    }

    fn seat_at(&self, index: usize) -> Seat {
        let mark = self.marks[index];
        let (state, held_until) = match Use::of(mark, self.now) {
            Use::Free => (SeatState::Free, None),
            Use::Held => (SeatState::Held, lapses_at(mark.0)),
            Use::Sold => (SeatState::Sold, None),
            Use::Withheld => (SeatState::Held, None),
        };
        Seat {
            seat: self.layout.list.seats[index].clone(),
            state,
            held_until,
            withheld: mark == Mark::WITHHELD,
        }
    }

    /// [`Self::availability`] as JSON.
    pub fn whole(&self) -> Rendered {
        let render = || Rendered::of(&self.availability());
        self.whole.get_or_init(render).clone()
    }

    /// Its part of a showing's stock: all that the `earlier` SKUs of the showing do not cover.
    pub fn stock_besides(&self, earlier: &[Arc<Self>]) -> Stock {
        let own = &self.summary;
        let is_a_peer = |other: &&Arc<Self>| own.shared_with.contains(&other.summary.sku_id);
        let peers = Vec::from_iter(earlier.iter().filter(is_a_peer));
        if peers.is_empty() || self.marks.is_empty() {
            let covered = peers.iter().map(|peer| peer.summary.left).max();
            return Stock {
                sold: own.sold.into(),
                held: own.held.into(),
                free: own.left.saturating_sub(covered.unwrap_or(0)).into(),
                withheld: own.withheld.into(),
            };
        }

        let mut stock = Stock::default();
        if peers
            .iter()
            .any(|it| it.layout.digest == self.layout.digest)
        {
            return stock;
        }
        for (name, mark) in self.layout.list.seats.iter().zip(&self.marks) {
            match Use::of(*mark, self.now) {
                _ if peers.iter().any(|it| it.layout.index_of(name).is_some()) => {}
                Use::Free => stock.free += 1,
                Use::Held => stock.held += 1,
                Use::Sold => stock.sold += 1,
                Use::Withheld => stock.withheld += 1,
            }
        }
        stock
    }

    /// `None` for counted stock.
    pub fn states(&self) -> Option<SeatStates> {
        (!self.marks.is_empty()).then(|| SeatStates {
            sku_id: self.summary.sku_id.clone(),
            layout: self.layout.digest.clone(),
            states: self.packed_states(),
        })
    }

    /// `None` for counted stock.
    pub fn names(&self) -> Option<SeatNames> {
        (!self.marks.is_empty()).then(|| SeatNames {
            layout: self.layout.digest.clone(),
            seats: self.layout.list.seats.clone(),
            aisles: self.layout.list.aisles.clone(),
        })
    }

    fn packed_states(&self) -> String {
        let byte = |four: &[Mark]| {
            let codes = four.iter().map(|mark| Use::of(*mark, self.now) as u8);
            codes
                .zip([6, 4, 2, 0])
                .map(|(code, shift)| code << shift)
                .sum()
        };
        let states: Vec<u8> = self.marks.chunks(4).map(byte).collect();
        BASE64_STANDARD.encode(states)
    }

    /// A [`SeatMap`] as JSON.
    pub fn compact(&self) -> Rendered {
        let render = || {
            Rendered::of(&SeatMap {
                sku_id: &self.summary.sku_id,
                sale: self.summary.sale,
                free: self.summary.free,
                layout: &self.layout.digest,
                states: self.packed_states(),
            })
        };
        self.compact.get_or_init(render).clone()
    }

    /// A [`SeatLayout`] as JSON.
    pub fn layout(&self) -> Rendered {
        let layout = &*self.layout;
        let render = || {
            Rendered::of(&SeatLayout {
                layout: &layout.digest,
                seats: &layout.list.seats,
                aisles: &layout.list.aisles,
            })
        };
        layout.rendered.get_or_init(render).clone()
    }
}

impl Rendered {
    fn of(value: &impl Serialize) -> Self {
        let json = serde_json::to_vec(value).expect("these have only text for keys");
        Self {
            digest: hex::encode(&sha256(&json)[..12]),
            json: json.into(),
        }
    }
}

/// `None` for a claim that is pinned, and so does not lapse.
fn lapses_at(deadline: i64) -> Option<Instant> {
    (deadline < NEVER).then(|| instant(deadline))
}
