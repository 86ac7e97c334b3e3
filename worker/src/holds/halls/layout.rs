//! A SKU's seats, arranged in rows. It is pure.

use std::{
    collections::{HashMap, HashSet},
    sync::OnceLock,
};

use waypost_shared::seats::Place;

use super::Rendered;
use crate::holds::gate::SeatList;

/// Elsewhere a seat is its index in `list.seats`.
pub struct Layout {
    /// The same for any SKUs with the same seats and aisles.
    pub digest: String,
    pub list: SeatList,
    /// In the catalog's order.
    pub rows: Vec<Row>,
    pub rendered: OnceLock<Rendered>,
    indices: HashMap<String, usize>,
}

pub struct Row {
    /// The sum of its lowest and its highest number.
    pub twice_middle: i64,
    pub benches: Vec<Bench>,
}

/// Seats side by side, from one aisle or end of a row to the next.
pub struct Bench {
    pub first_number: i64,
    pub seats: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Numbered {
    number: i64,
    seat: usize,
}

impl Layout {
    pub fn new(digest: String, list: SeatList) -> Self {
        let mut rows: Vec<Vec<Numbered>> = Vec::new();
        let mut row_indices = HashMap::new();
        for (seat, name) in list.seats.iter().enumerate() {
            let place = Place::of(name);
            let row = *row_indices.entry(place.row).or_insert_with(|| {
                rows.push(Vec::new());
                rows.len() - 1
            });
            let number = place.number.unwrap_or(0).into();
            rows[row].push(Numbered { number, seat });
        }

        let indices: HashMap<_, _> = list.seats.iter().cloned().zip(0..).collect();
        let aisles = list.aisles.iter().filter_map(|name| indices.get(name));
        let aisles: HashSet<usize> = aisles.copied().collect();
        Self {
            digest,
            rows: rows.into_iter().map(|row| Row::new(row, &aisles)).collect(),
            list,
            rendered: OnceLock::new(),
            indices,
        }
    }

    pub fn index_of(&self, name: &str) -> Option<usize> {
        self.indices.get(name).copied()
    }
}

impl Row {
    fn new(mut seats: Vec<Numbered>, aisles: &HashSet<usize>) -> Self {
        seats.sort();
        // A gap in the numbers is an aisle too.
        let benches = seats.chunk_by(|left, right| {
            left.number + 1 == right.number && !aisles.contains(&left.seat)
        });
        let bench = |seats: &[Numbered]| Bench {
            first_number: seats[0].number,
            seats: seats.iter().map(|it| it.seat).collect(),
        };
        Self {
            twice_middle: seats[0].number + seats[seats.len() - 1].number,
            benches: benches.map(bench).collect(),
        }
    }
}
