//! The embedding models that have been asked for, and how far each is from being usable.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{Embedder, ModelSpec};
use crate::platform::{Code, Error, Result};

const RETRY_AFTER: Duration = Duration::from_secs(15);
const UNLOAD_AFTER: Duration = Duration::from_secs(3600);

#[derive(Clone, Default)]
pub struct Shelf(Arc<Mutex<HashMap<ModelSpec, Slot>>>);

struct Slot {
    state: State,
    asked_at: Instant,
}

enum State {
    Wanted,
    Failed { error: Error, at: Instant },
    Ready(Embedder),
}

impl Shelf {
    /// The model if it is loaded. Asking is what makes it wanted.
    pub fn get(&self, spec: &ModelSpec) -> Result<Embedder> {
        let now = Instant::now();
        let mut slots = self.0.lock();
        let slot = slots.entry(spec.clone()).or_insert(Slot {
            state: State::Wanted,
            asked_at: now,
        });
        slot.asked_at = now;
        match &slot.state {
            State::Ready(model) => Ok(model.clone()),
            State::Failed { error, .. } => Err(error.clone()),
            State::Wanted => Err(Error::new(
                Code::ModelLoading,
                "the embedding model is still loading",
            )),
        }
    }

    /// A model that is wanted, or whose last failure is long enough ago.
    pub fn next_to_load(&self) -> Option<ModelSpec> {
        let slots = self.0.lock();
        let (spec, _) = slots.iter().find(|(_, slot)| match slot.state {
            State::Wanted => true,
            State::Failed { at, .. } => at.elapsed() > RETRY_AFTER,
            State::Ready(_) => false,
        })?;
        Some(spec.clone())
    }

    pub fn put(&self, spec: ModelSpec, loaded: Result<Embedder>) {
        let now = Instant::now();
        let state = match loaded {
            Ok(model) => State::Ready(model),
            Err(error) => State::Failed { error, at: now },
        };
        self.0.lock().insert(
            spec,
            Slot {
                state,
                asked_at: now,
            },
        );
    }

    /// Why some model is not loaded, if one has failed.
    pub fn failure(&self) -> Option<Error> {
        self.0.lock().values().find_map(|slot| match &slot.state {
            State::Failed { error, .. } => Some(error.clone()),
            _ => None,
        })
    }

    /// Frees the models of older indices once nobody asks for them. The configured one stays.
    pub fn unload_unused(&self, configured: Option<&ModelSpec>) {
        let mut slots = self.0.lock();
        slots.retain(|spec, slot| {
            Some(spec) == configured || slot.asked_at.elapsed() < UNLOAD_AFTER
        });
    }
}
