//! Keeps products and SKUs true to two SELECTs on a database of the shop's own.
//!
//! Promise: the catalog converges on the source, a row that would not change is not written, and
//! nothing that is sold is taken away.
//!
//! A change only ever names a product. The `listener` puts the products that the log names in a
//! `queue`, and the `comparer` those that it finds to differ. The `refresher` reads each of them
//! again and stores it. It is the only one to change a stored product, so an older reading can never
//! overwrite a newer. All three run in one worker at a time, under the `keeper`'s lease.

mod cells;
mod checks;
mod commands;
mod comparer;
mod comparison;
mod edit;
mod examiner;
mod keeper;
mod ledger;
mod listener;
mod pace;
mod preview;
mod queue;
mod reader;
mod refresher;
mod shape;
mod shift;
mod sighting;
mod source;
mod status;
mod store;
mod trace;
mod watch;

use std::sync::Arc;

pub use self::{commands::release, keeper::Keeper, source::Source};
use crate::platform::{Platform, Result, postgres::Db, settings::Settings};

/// The catalog sources. Status also shows those that only other workers have in their settings.
#[derive(Clone)]
pub struct Mirrors {
    db: Db,
    settings: Arc<Settings>,
    sources: Vec<Arc<Source>>,
}

impl Mirrors {
    /// Checks the sources' settings. Nothing connects yet.
    pub fn new(platform: &Platform) -> Result<Self> {
        let settings = &platform.settings;
        let names = settings.catalog.sources.keys();
        let sources = names.map(|name| Source::configured(name, settings));
        Ok(Self {
            db: platform.db.clone(),
            settings: settings.clone(),
            sources: sources.collect::<Result<_>>()?,
        })
    }

    /// Those in this worker's settings.
    pub fn all(&self) -> &[Arc<Source>] {
        &self.sources
    }
}
