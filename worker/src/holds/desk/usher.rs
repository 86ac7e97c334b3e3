//! Gives seats to the items of a hold that asked only for a quantity.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use waypost_shared::holds::HeldItem;

use super::Wanted;
use crate::{
    holds::{
        gate::{Obstacle, ObstacleKind},
        halls::{Choice, Hall, Halls, Promise, Shortage, Wish},
    },
    platform::{Code, Error, Result},
};

/// How long to wait for the outcome of other buyers' requests for the last seats.
const PATIENCE: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(5);

pub enum Seating {
    /// The promises keep this worker's other buyers off the seats while the gate is asked.
    Seated(Vec<Promise>),
    Short(Obstacle),
}

/// One choice of seats for one hold.
pub struct Usher<'a> {
    pub halls: &'a Halls,
    pub items: &'a mut [HeldItem],
    /// What the buyer asked for, in the order of `items`.
    pub wanted: &'a [Wanted],
    pub lost_races: u32,
}

impl Usher<'_> {
    /// Chooses anew for the items with these indices.
    pub async fn seat(&mut self, unseated: &[usize]) -> Result<Seating> {
        let mut halls = Vec::new();
        for &index in unseated {
            self.items[index].seats.clear();
            halls.push((index, self.halls.fresh(&self.items[index].sku_id).await?));
        }
        // A price that has only some of another's seats must not find them gone to that other.
        halls.sort_by_key(|(_, hall)| hall.size());

        let mut promises = Vec::new();
        for (index, hall) in &halls {
            let index = *index;
            if !self.items[index].seats.is_empty() {
                continue;
            }
            let party = self.party(index, hall, &halls);
            if party.len() > 1
                && let Choice::Seats(promise) = self.choose(hall, &party)
            {
                promises.push(promise);
                continue;
            }
            match self.seat_alone(index, hall.clone()).await? {
                Ok(promise) => promises.push(promise),
                Err(shortage) => return Ok(Seating::Short(self.obstacle(index, shortage))),
            }
        }
        Ok(Seating::Seated(promises))
    }

    /// This item and the others that are prices of the same seats, as an adult's and a child's are.
    fn party(&self, index: usize, hall: &Hall, halls: &[(usize, Arc<Hall>)]) -> Vec<usize> {
        let mut party = vec![index];
        for (other, its_hall) in halls {
            let item = &self.items[*other];
            if item.seats.is_empty()
                && hall.shares_with(&item.sku_id)
                && hall.has_seats_of(its_hall)
            {
                party.push(*other);
            }
        }
        party
    }

    async fn seat_alone(
        &mut self,
        index: usize,
        mut hall: Arc<Hall>,
    ) -> Result<Result<Promise, Shortage>> {
        let began = Instant::now();
        loop {
            match self.choose(&hall, &[index]) {
                Choice::Seats(promise) => return Ok(Ok(promise)),
                Choice::Short(shortage) => return Ok(Err(shortage)),
                Choice::Contested if began.elapsed() > PATIENCE => return Err(outrun()),
                Choice::Contested => tokio::time::sleep(PAUSE).await,
            }
            hall = self.halls.fresh(&self.items[index].sku_id).await?;
        }
    }

    /// Finds one block for all of the party's items, and shares it out among them.
    fn choose(&mut self, hall: &Arc<Hall>, party: &[usize]) -> Choice {
        let wish = Wish {
            count: party
                .iter()
                .map(|it| self.items[*it].quantity as usize)
                .sum(),
            together: party
                .iter()
                .any(|it| self.wanted[*it].together != Some(false)),
            lost_races: self.lost_races,
        };
        let peers = self.items.iter().filter(|it| hall.shares_with(&it.sku_id));
        let avoided = peers.flat_map(|item| &item.seats).map(String::as_str);

        let choice = hall.choose(wish, &Vec::from_iter(avoided));
        if let Choice::Seats(promise) = &choice {
            let mut names = promise.names();
            for index in party {
                let item = &mut self.items[*index];
                item.seats = names.by_ref().take(item.quantity as usize).collect();
            }
        }
        choice
    }

    fn obstacle(&self, index: usize, shortage: Shortage) -> Obstacle {
        let (kind, free) = match shortage {
            Shortage::TooFew { free } => (ObstacleKind::Taken, free),
            Shortage::Scattered { free } => (ObstacleKind::NotTogether, free),
        };
        Obstacle {
            kind,
            sku_id: self.items[index].sku_id.clone(),
            free: Some(free as u32),
            ..Obstacle::default()
        }
    }
}

pub fn outrun() -> Error {
    let message = "other buyers keep taking the chosen seats first";
    Error::new(Code::Overloaded, message)
}
