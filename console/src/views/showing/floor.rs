//! A showing's seats in rows and blocks, going by their names.

use std::collections::{HashMap, HashSet};

use waypost_shared::{
    sales::{Hall, SeatNames},
    seats::Place,
};

/// A row with more seats than this goes on in the next line.
const LONGEST_ROW: usize = 100;
const WRAPPED_ROW: usize = 50;
/// A longer gap in a row's numbers is drawn as this one.
const LONGEST_GAP: u32 = 12;
/// Blocks are named only if they have this many rows on average.
const LEAST_ROWS_TO_A_BLOCK: usize = 2;

#[derive(Default)]
pub struct Floor {
    pub rows: Vec<Row>,
    /// Of the longest row.
    pub width: usize,
}

pub struct Row {
    /// It is on the first row of each block, if the blocks are named.
    pub heading: Option<String>,
    pub label: String,
    /// An aisle, or a number that no seat has, is `None`.
    pub places: Vec<Option<Seat>>,
}

/// One of the hall's maps, and a place in it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Seat {
    pub map: u16,
    pub index: u32,
    pub number: Option<u32>,
}

/// A row while its seats are being gathered.
struct Gathered {
    block: String,
    label: String,
    /// Each with whether an aisle follows it.
    seats: Vec<(Seat, bool)>,
}

impl Floor {
    /// `names` has a layout for each of the hall's maps, in their order.
    pub fn new(hall: &Hall, names: &[&SeatNames]) -> Self {
        let mut gathered = gather(hall, names);
        let mut blocks: HashMap<String, usize> = HashMap::new();
        for row in &gathered {
            let next = blocks.len();
            blocks.entry(row.block.clone()).or_insert(next);
        }
        gathered.sort_by_key(|row| blocks[&row.block]);
        let has_headings =
            blocks.len() > 1 && gathered.len() >= blocks.len() * LEAST_ROWS_TO_A_BLOCK;

        let mut rows = Vec::new();
        for block in gathered.chunk_by_mut(|a, b| a.block == b.block) {
            let numbers = block
                .iter()
                .flat_map(|row| &row.seats)
                .filter_map(|(it, _)| it.number);
            let lowest = numbers.min().unwrap_or(0);
            let mut heading = has_headings.then(|| block[0].block.clone());
            for row in block {
                let label = match has_headings || blocks.len() == 1 {
                    true => row.label.clone(),
                    false => format!("{} {}", row.block, row.label),
                };
                let places = spread(&mut row.seats, lowest);
                let length = if places.len() > LONGEST_ROW {
                    WRAPPED_ROW
                } else {
                    LONGEST_ROW
                };
                rows.extend(places.chunks(length).map(|places| Row {
                    heading: heading.take(),
                    label: label.clone(),
                    places: places.to_vec(),
                }));
            }
        }
        Self {
            width: rows.iter().map(|row| row.places.len()).max().unwrap_or(0),
            rows,
        }
    }

    /// The seat at this place, or else the nearest in its row.
    pub fn nearest(&self, row: usize, column: usize) -> Option<(usize, Seat)> {
        let places = self.rows.get(row)?.places.iter().enumerate();
        let seats = places.filter_map(|(column, place)| Some((column, (*place)?)));
        seats.min_by_key(|(at, _)| at.abs_diff(column))
    }
}

/// A seat that several prices share is there once.
fn gather(hall: &Hall, names: &[&SeatNames]) -> Vec<Gathered> {
    let grades = &hall.selling.showing.grades;
    let mut rows: Vec<Gathered> = Vec::new();
    let mut row_indices = HashMap::new();
    let mut taken: HashMap<(&str, &str), &String> = HashMap::new();

    for (map, (states, names)) in hall.maps.iter().zip(names).enumerate() {
        let grade = grades.iter().find(|it| it.sku_id == states.sku_id);
        let peers = grade.map_or(&[][..], |grade| &grade.shared_with);
        let mut section = grade
            .and_then(|it| it.section.as_deref())
            .unwrap_or_default();
        // Without sections, two halls may have seats of the same names.
        let is_anothers = |name: &String| {
            taken
                .get(&(section, name))
                .is_some_and(|sku| !peers.contains(sku))
        };
        if names.seats.iter().any(is_anothers) {
            section = &states.sku_id;
        }

        let aisles: HashSet<&String> = names.aisles.iter().collect();
        for (index, name) in names.seats.iter().enumerate() {
            if taken.insert((section, name), &states.sku_id).is_some() {
                continue;
            }
            let place = Place::of(name);
            let row = if place.number.is_some() {
                place.row
            } else {
                ("", "")
            };
            let row = *row_indices.entry((section, row)).or_insert_with(|| {
                rows.push(named(section, row));
                rows.len() - 1
            });
            let seat = Seat {
                map: map as u16,
                index: index as u32,
                number: place.number,
            };
            rows[row].seats.push((seat, aisles.contains(name)));
        }
    }
    rows
}

/// `1층 B구역 3열` is row `3열` of block `1층 B구역`.
fn named(section: &str, (before, after): (&str, &str)) -> Gathered {
    let is_a_separator = |c: char| " -_/,.(".contains(c);
    let name = match before.trim_matches(is_a_separator) {
        "" => after.trim_start_matches(['번', ' ']),
        before => before
            .trim_end_matches("Seat")
            .trim_end_matches(is_a_separator),
    };
    let (block, label) = name.rsplit_once([' ', '-']).unwrap_or(("", name));
    Gathered {
        block: match block.contains(section) {
            true => block.into(),
            false => format!("{section} {block}").trim().into(),
        },
        label: label.into(),
        seats: Vec::new(),
    }
}

/// Puts each seat where its number says, with room for the aisles.
fn spread(seats: &mut [(Seat, bool)], lowest: u32) -> Vec<Option<Seat>> {
    seats.sort_by_key(|(seat, _)| seat.number);
    let mut places = Vec::new();
    let mut expected = None;
    for (seat, has_aisle_after) in seats.iter() {
        let number = seat.number.unwrap_or(0);
        let gap = match (expected, number.saturating_sub(expected.unwrap_or(lowest))) {
            // Some halls number on from row to row.
            (None, gap) if gap > LONGEST_GAP || gap as usize >= seats.len() => 0,
            (_, gap) => gap.min(LONGEST_GAP),
        };
        places.extend((0..gap).map(|_| None));
        places.push(Some(*seat));
        places.extend(has_aisle_after.then_some(None));
        expected = Some(number.saturating_add(1));
    }
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(numbers: &[u32], aisle_after: u32, lowest: u32) -> String {
        let seat = |number: &u32| Seat {
            map: 0,
            index: 0,
            number: Some(*number),
        };
        let mut seats = Vec::from_iter(numbers.iter().map(|it| (seat(it), *it == aisle_after)));
        let places = spread(&mut seats, lowest).into_iter();
        places
            .map(|place| if place.is_some() { 'o' } else { ' ' })
            .collect()
    }

    #[test]
    fn aisles_and_missing_numbers_leave_room_and_a_row_that_numbers_on_does_not() {
        assert_eq!(drawn(&[2, 1, 3, 6], 2, 1), "oo o  o");
        assert_eq!(drawn(&[2, 3, 4], 0, 1), " ooo");
        assert_eq!(drawn(&[4, 5, 6], 0, 1), "ooo");
    }

    #[test]
    fn a_row_is_named_apart_from_its_block() {
        for (section, seat, block, label) in [
            ("1층", "1층 B구역 3열 12번", "1층 B구역", "3열"),
            ("R", "C-7", "R", "C"),
            ("", "Row 7, Seat 1", "Row", "7"),
            ("", "5호차 12A", "5호차", "12"),
        ] {
            let row = named(section, Place::of(seat).row);
            assert_eq!((&*row.block, &*row.label), (block, label));
        }
    }
}
