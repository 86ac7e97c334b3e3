//! Reads each queued product from the source's primary, and stores it.

use std::{collections::HashSet, time::Duration};

use sqlx::postgres::PgDatabaseError;
use waypost_shared::catalog::{Part, Repairs};

use super::{
    edit::{Edit, ProductEdit, edits},
    queue::{Lane, Ticket},
    reader::{Portion, Reader, Server},
    shift::Shift,
    sighting::{Flaw, Letter},
};
use crate::{
    catalog::table::Table,
    platform::{Code, Error, Result, postgres::column},
};

/// An edit waits behind one batch, so this bounds the wait.
const BATCH: usize = 256;
/// Other workers queue products too, and second looks fall due.
const POLL: Duration = Duration::from_millis(200);

pub struct Refresher<'a> {
    shift: &'a Shift,
    reader: Reader,
    /// Shrinks when PostgreSQL refuses a batch, until the product at fault stands alone.
    batch: usize,
}

impl<'a> Refresher<'a> {
    pub fn new(shift: &'a Shift) -> Self {
        Self {
            shift,
            reader: Reader::new(&shift.source, Server::Primary),
            batch: BATCH,
        }
    }

    /// Returns only if the lease is lost.
    pub async fn run(mut self) -> Result<()> {
        loop {
            let outcome = self.step().await;
            self.shift.judge(Part::Reading, outcome).await?;
        }
    }

    async fn step(&mut self) -> Result<()> {
        // With nothing queued, this is what shows that the source is down or a column is gone.
        self.reader.shape().await?;
        let mut tickets = self.shift.queue.next(self.batch).await?;
        if tickets.is_empty() {
            let _ = tokio::time::timeout(POLL, self.shift.has_queued.notified()).await;
            return Ok(());
        }

        let ids = column(&tickets, |ticket| ticket.product_id.clone());
        let mut portion = self.reader.read_some(&ids).await?;
        tickets.truncate(portion.asked);
        self.add_former_parents(&mut portion).await?;

        match (self.store(&tickets, &portion).await, &tickets[..]) {
            (Err(error), [ticket]) if error.code() == Code::Fault => {
                self.park(ticket, &error).await?;
            }
            (Err(error), _) if error.code() == Code::Fault => {
                self.batch = tickets.len() / 2;
                return Ok(());
            }
            (stored, _) => stored?,
        }
        self.batch = (self.batch * 2).min(BATCH);
        let first_looks = tickets.iter().filter(|it| it.lane != Lane::SecondLook);
        self.shift.count_read(first_looks.count());
        Ok(())
    }

    /// A SKU that is stored under another product has moved only if that one no longer gives it.
    async fn add_former_parents(&self, portion: &mut Portion) -> Result<()> {
        let skus = portion.sightings.iter().flat_map(|sighting| &sighting.skus);
        let skus = Vec::from_iter(skus.map(|sku| sku.id.as_str()));
        let mut parents = self.shift.store.parents_of(&skus).await?;
        let mut seen: HashSet<_> = portion.sightings.iter().map(|it| it.id.clone()).collect();
        parents.retain(|id| !seen.contains(id));

        while !parents.is_empty() {
            let more = self.reader.read_some(&parents).await?;
            parents.drain(..more.asked);
            let unseen = more
                .sightings
                .into_iter()
                .filter(|it| seen.insert(it.id.clone()));
            portion.sightings.extend(unseen);
        }
        Ok(())
    }

    async fn store(&self, tickets: &[Ticket], portion: &Portion) -> Result<()> {
        let shift = self.shift;
        let stored = shift.store.load(&portion.shape, &portion.sightings).await?;
        let claim = shift.store.claim();
        let edits = edits(&portion.sightings, &stored, &claim);

        let mut fenced = shift.tenure.begin().await?;
        shift
            .store
            .write(&mut fenced, &portion.shape, &edits)
            .await?;
        shift.queue.settle(&mut fenced, tickets).await?;
        let repairs = repairs(tickets, &edits);
        if !repairs.examples.is_empty() {
            shift.ledger.add_repairs(&mut fenced, repairs).await?;
        }
        fenced.commit().await
    }

    async fn park(&self, ticket: &Ticket, error: &Error) -> Result<()> {
        let shift = self.shift;
        let id = ticket.product_id.as_str();
        let why = match error.cause().and_then(seat_sold_twice) {
            Some(detail) => format!(
                "whose SKUs would share a seat that each has sold; cancel one order, \
                 or give each SKU its own section. {detail}"
            ),
            None => format!("which cannot be stored: {error}"),
        };
        let letter = Letter::new(id, Table::Product, id, Flaw::Refused, &why);

        let mut fenced = shift.tenure.begin().await?;
        shift
            .store
            .replace_letters(&mut fenced, &[id], &[&letter])
            .await?;
        shift
            .queue
            .settle(&mut fenced, std::slice::from_ref(ticket))
            .await?;
        fenced.commit().await
    }
}

/// PostgreSQL's words for the showing and the seat, if that is why it refused.
fn seat_sold_twice(error: &sqlx::Error) -> Option<&str> {
    let refusal: &PgDatabaseError = error.as_database_error()?.try_downcast_ref()?;
    let is_of_seat = refusal.constraint() == Some("uk_showing_seat");
    is_of_seat.then(|| refusal.detail().unwrap_or_default())
}

/// The edits that only a comparison asked for.
fn repairs(tickets: &[Ticket], edits: &[Edit]) -> Repairs {
    let found = tickets.iter().filter(|ticket| ticket.lane == Lane::Repair);
    let found: HashSet<_> = found.map(|ticket| ticket.product_id.as_str()).collect();

    let mut repairs = Repairs::default();
    for edit in edits {
        if edit.changes_catalog() && found.contains(edit.id) {
            match edit.product {
                ProductEdit::Add(_) => repairs.added += 1,
                ProductEdit::Change(_) | ProductEdit::None => repairs.changed += 1,
                ProductEdit::Remove => repairs.removed += 1,
            }
            repairs.examples.push(edit.id.into());
        }
    }
    repairs
}
