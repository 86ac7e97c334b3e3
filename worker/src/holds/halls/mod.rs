//! This worker's picture of each SKU that it is asked about, with the state of every seat.
//!
//! Redis lists which seats have changed, so bringing a picture up to date costs the same in a hall
//! of any size. A picture only says which seats to ask for. The gate decides who gets them.

mod hall;
mod layout;
mod seating;
mod snapshot;

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use self::layout::Layout;
pub use self::{
    hall::{Choice, Hall, Promise},
    seating::{Shortage, Wish},
    snapshot::{Rendered, SeatLayout, SeatMap, Snapshot},
};
use super::{gate::LookRequest, keeper::Keeper};
use crate::platform::{Result, together::Together};

/// How many seats one script reads.
const SEATS_AT_ONCE: usize = 250;
const KEPT_UNUSED_FOR: Duration = Duration::from_secs(600);
const MOST_KEPT: usize = 2000;

#[derive(Clone)]
pub struct Halls {
    shelf: Shelf,
    updates: Together<String, (), Arc<Hall>>,
}

#[derive(Clone)]
struct Shelf {
    keeper: Keeper,
    halls: Arc<Mutex<HashMap<String, Kept>>>,
}

struct Kept {
    hall: Arc<Hall>,
    updated_at: Instant,
}

impl Halls {
    pub fn new(keeper: &Keeper) -> Self {
        let shelf = Shelf {
            keeper: keeper.clone(),
            halls: Arc::default(),
        };
        let updates = Together::new(
            usize::MAX,
            shelf.clone(),
            |shelf, sku, waiting| async move { Ok(vec![shelf.update(sku).await?; waiting.len()]) },
        );
        Self { shelf, updates }
    }

    /// The picture, with every change that was made before this call.
    pub async fn fresh(&self, sku_id: &str) -> Result<Arc<Hall>> {
        self.updates.ask(sku_id.into(), ()).await
    }

    /// The picture as it was at most `age` ago.
    pub async fn recent(&self, sku_id: &str, age: Duration) -> Result<Arc<Hall>> {
        if let Some(kept) = self.shelf.halls.lock().get(sku_id)
            && kept.updated_at.elapsed() < age
        {
            return Ok(kept.hall.clone());
        }
        self.fresh(sku_id).await
    }
}

impl Shelf {
    /// Only one update of a SKU runs at a time.
    async fn update(&self, sku_id: String) -> Result<Arc<Hall>> {
        let began = Instant::now();
        let mut hall = self.halls.lock().get(&sku_id).map(|kept| kept.hall.clone());
        loop {
            let cursors = hall.as_ref().map(|it| it.cursors()).unwrap_or_default();
            let request = &LookRequest {
                sku_id: &sku_id,
                edition: hall.as_ref().map_or("", |it| &it.edition),
                cursors: &cursors,
                most: SEATS_AT_ONCE,
            };
            let asking = self
                .keeper
                .ask(|gate| async move { gate.look(request).await });
            let look = asking.await?;

            // A new edition is drawn apart, so that nobody sees it until it is whole.
            let current = match hall.filter(|hall| hall.edition == look.edition) {
                Some(hall) => hall,
                None => {
                    let layout = self.layout(&sku_id, &look.layout).await?;
                    Arc::new(Hall::new(&sku_id, &look.edition, layout))
                }
            };
            let is_whole = look.marks.len() < SEATS_AT_ONCE;
            current.apply(look)?;
            if is_whole {
                self.keep(sku_id, &current, began);
                return Ok(current);
            }
            hall = Some(current);
        }
    }

    async fn layout(&self, sku_id: &str, digest: &str) -> Result<Arc<Layout>> {
        let known = self.halls.lock().values().find_map(|kept| {
            let layout = &kept.hall.layout;
            (layout.digest == digest).then(|| layout.clone())
        });
        if let Some(layout) = known {
            return Ok(layout);
        }
        let asking = self
            .keeper
            .ask(|gate| async move { gate.seat_list(sku_id, digest).await });
        Ok(Arc::new(Layout::new(digest.into(), asking.await?)))
    }

    fn keep(&self, sku_id: String, hall: &Arc<Hall>, updated_at: Instant) {
        let mut halls = self.halls.lock();
        let hall = hall.clone();
        if halls.insert(sku_id, Kept { hall, updated_at }).is_some() {
            return;
        }
        let oldest = halls.values().map(|kept| kept.updated_at).min();
        let too_many = oldest.filter(|_| halls.len() > MOST_KEPT);
        halls.retain(|_, kept| {
            kept.updated_at.elapsed() < KEPT_UNUSED_FOR && Some(kept.updated_at) != too_many
        });
    }
}
