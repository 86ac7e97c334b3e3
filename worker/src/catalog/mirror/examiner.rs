//! Sets a portion of a source's products beside the catalog's, for a comparison.

use std::sync::Arc;

use super::{
    edit::{Stored, edits},
    reader::{Reader, Server},
    shape::Shape,
    shift::Shift,
    sighting::Sighting,
};
use crate::platform::{Code, Result, postgres::column};

pub struct Examiner {
    shift: Arc<Shift>,
    pub reader: Reader,
    is_first_copy: bool,
}

impl Examiner {
    pub fn new(shift: &Arc<Shift>, server: Server, is_first_copy: bool) -> Self {
        Self {
            shift: shift.clone(),
            reader: Reader::new(&shift.source, server),
            is_first_copy,
        }
    }

    /// Queues the products that differ. A first copy stores those that are new at once.
    pub async fn examine(&self, mut ids: &[String]) -> Result<()> {
        while !ids.is_empty() {
            let portion = self.reader.read_some(ids).await?;
            ids = &ids[portion.asked..];
            let mut sightings = portion.sightings;
            if self.is_first_copy {
                sightings = self.copy_new(&portion.shape, sightings).await?;
            }
            if !sightings.is_empty() {
                self.queue_differing(&portion.shape, &sightings).await?;
            }
            self.shift.count_read(portion.asked);
        }
        Ok(())
    }

    /// Returns the products that it did not store.
    async fn copy_new(&self, shape: &Shape, mut others: Vec<Sighting>) -> Result<Vec<Sighting>> {
        let store = &self.shift.store;
        let ids = column(&others, |sighting| sighting.id.as_str());
        let known = store.known_among(&ids).await?;
        let new = Vec::from_iter(others.extract_if(.., |it| !known.contains(&it.id)));

        let nothing = Stored::default();
        let claim = store.claim();
        let mut fenced = self.shift.tenure.begin().await?;
        let written = store
            .write(&mut fenced, shape, &edits(&new, &nothing, &claim))
            .await;
        match written {
            Ok(()) => fenced.commit().await?,
            // Some id is taken, and the refresher will find out by whom.
            Err(error) if error.code() == Code::Fault => others.extend(new),
            Err(error) => return Err(error),
        }
        Ok(others)
    }

    async fn queue_differing(&self, shape: &Shape, sightings: &[Sighting]) -> Result<()> {
        let shift = &self.shift;
        let stored = shift.store.load(shape, sightings).await?;
        let claim = shift.store.claim();
        let edits = edits(sightings, &stored, &claim);
        if edits.is_empty() {
            return Ok(());
        }
        let found = column(&edits, |edit| (edit.id, edit.removals));
        let mut fenced = shift.tenure.begin().await?;
        shift.queue.add_found(&mut fenced, &found).await?;
        fenced.commit().await?;
        shift.has_queued.notify_one();
        Ok(())
    }
}
