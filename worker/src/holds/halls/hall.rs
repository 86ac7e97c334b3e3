//! The picture of one SKU. A SKU of counted stock is a hall with no seats.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use waypost_shared::holds::Sale;

use super::{
    layout::Layout,
    seating::{self, Shortage, Wish},
    snapshot::{Snapshot, Standing},
};
use crate::{
    holds::gate::{LookReply, Mark, Terms, Units},
    platform::Result,
};

/// Longer than the gate takes to answer.
const PROMISE_MS: i64 = 2000;

pub struct Hall {
    sku_id: String,
    pub(super) edition: String,
    pub(super) layout: Arc<Layout>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By Redis's clock, at the last update.
    now: i64,
    cursors: HashMap<String, String>,
    terms_json: String,
    terms: Arc<Terms>,
    sale: Sale,
    units: Option<Units>,
    marks: Vec<Mark>,
    /// Until when each seat is kept from this worker's other buyers, as the gate is asked for it.
    promised: Vec<i64>,
    /// It is dropped by any change.
    snapshot: Option<Arc<Snapshot>>,
}

pub enum Choice {
    Seats(Promise),
    /// There would be seats but for those that other buyers are asking for just now.
    Contested,
    Short(Shortage),
}

/// Chosen seats. They can be chosen again once this is dropped.
pub struct Promise {
    hall: Arc<Hall>,
    seats: Vec<usize>,
}

impl Hall {
    pub(super) fn new(sku_id: &str, edition: &str, layout: Arc<Layout>) -> Self {
        let seats = layout.list.seats.len();
        Self {
            sku_id: sku_id.into(),
            edition: edition.into(),
            layout,
            state: Mutex::new(State {
                marks: vec![Mark::default(); seats],
                promised: vec![0; seats],
                ..State::default()
            }),
        }
    }

    pub(super) fn cursors(&self) -> HashMap<String, String> {
        self.state.lock().cursors.clone()
    }

    pub(super) fn apply(&self, look: LookReply) -> Result<()> {
        let mut state = self.state.lock();
        let is_same = look.marks.is_empty()
            && look.terms == state.terms_json
            && look.sale == state.sale
            && look.units == state.units;
        state
            .snapshot
            .take_if(|it| !is_same || it.has_lapsed(look.now));

        if look.terms != state.terms_json {
            state.terms = Arc::new(serde_json::from_str(&look.terms)?);
            state.terms_json = look.terms;
        }
        for (name, mark) in look.marks {
            if let Some(seat) = self.layout.index_of(&name) {
                state.marks[seat] = mark;
                state.promised[seat] = 0;
            }
        }
        state.now = look.now;
        state.cursors = look.cursors;
        state.sale = look.sale;
        state.units = look.units;
        Ok(())
    }

    /// The same one for as long as nothing changes.
    pub fn snapshot(&self) -> Arc<Snapshot> {
        let state = &mut *self.state.lock();
        let draw = || {
            let standing = Standing {
                sku_id: &self.sku_id,
                terms: &state.terms,
                sale: state.sale,
                units: state.units,
                marks: &state.marks,
                now: state.now,
            };
            Arc::new(Snapshot::new(standing, &self.layout))
        };
        state.snapshot.get_or_insert_with(draw).clone()
    }

    /// Whether the SKU draws on any of this one's seats.
    pub fn shares_with(&self, sku_id: &str) -> bool {
        self.state.lock().terms.peers.iter().any(|it| it == sku_id)
    }

    pub fn size(&self) -> usize {
        self.layout.list.seats.len()
    }

    pub fn has_seats_of(&self, other: &Self) -> bool {
        self.layout.digest == other.layout.digest
    }

    /// The best seats that are free and not among `avoided`.
    pub fn choose(self: &Arc<Self>, wish: Wish, avoided: &[&str]) -> Choice {
        let avoided = avoided.iter().filter_map(|it| self.layout.index_of(it));
        let mut avoided: Vec<_> = avoided.collect();
        avoided.sort_unstable();

        let State {
            now,
            marks,
            promised,
            ..
        } = &mut *self.state.lock();
        let now = *now;
        let is_free =
            |seat: usize| marks[seat].is_free_at(now) && avoided.binary_search(&seat).is_err();
        let is_open = |seat: usize| is_free(seat) && promised[seat] < now;

        match seating::choose(&self.layout, is_open, wish) {
            Ok(seats) => {
                for seat in &seats {
                    promised[*seat] = now + PROMISE_MS;
                }
                let hall = self.clone();
                Choice::Seats(Promise { hall, seats })
            }
            Err(shortage) if promised.iter().all(|until| *until < now) => Choice::Short(shortage),
            Err(_) => match seating::choose(&self.layout, is_free, wish) {
                Ok(_) => Choice::Contested,
                Err(shortage) => Choice::Short(shortage),
            },
        }
    }
}

impl Promise {
    pub fn names(&self) -> impl Iterator<Item = String> {
        let names = &self.hall.layout.list.seats;
        self.seats.iter().map(|seat| names[*seat].clone())
    }

    /// The seats are held, so they stay out of the choice until the picture shows it.
    pub fn fulfil(mut self) {
        self.seats.clear();
    }
}

impl Drop for Promise {
    fn drop(&mut self) {
        let mut state = self.hall.state.lock();
        for seat in &self.seats {
            state.promised[*seat] = 0;
        }
    }
}
