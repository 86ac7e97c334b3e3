//! Chooses the best seats side by side.

use waypost_shared::holds::{Seat, SeatState};

/// Even after many lost races, the choice is among this many of the best blocks.
const WIDEST_CHOICE: usize = 64;

#[derive(Clone, Copy)]
pub struct Wish {
    pub count: usize,
    /// If not, scattered seats will do when there is no block.
    pub together: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Shortage {
    TooFew {
        free: usize,
    },
    /// Enough are free, but not side by side.
    Scattered {
        free: usize,
    },
}

/// A seat with its number in the row.
struct Numbered<'a> {
    number: i64,
    seat: &'a Seat,
}

/// What makes one block better than another, the weightiest first. Lower is better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// How many single seats it leaves, which are hard to sell.
    stranded: usize,
    /// The row's place in the catalog.
    row: usize,
    /// In half seats.
    off_centre: i64,
}

/// The names of the seats to ask for.
pub fn choose(hall: &[Seat], wish: Wish, lost_races: u32) -> Result<Vec<String>, Shortage> {
    let rows = rows(hall);
    let blocks = blocks(&rows, wish.count);
    if !blocks.is_empty() {
        // Rivals would all choose the same block, so each lost race widens the choice.
        let choice = 4_usize.saturating_pow(lost_races).min(WIDEST_CHOICE);
        let block = blocks[fastrand::usize(..blocks.len().min(choice))];
        return Ok(block.iter().map(|place| place.seat.seat.clone()).collect());
    }

    let free: Vec<_> = hall
        .iter()
        .filter(|seat| seat.state == SeatState::Free)
        .collect();
    if free.len() < wish.count {
        return Err(Shortage::TooFew { free: free.len() });
    }
    if wish.together {
        return Err(Shortage::Scattered { free: free.len() });
    }
    Ok(free[..wish.count]
        .iter()
        .map(|seat| seat.seat.clone())
        .collect())
}

/// The rows in the catalog's order, each with its seats by number.
fn rows(hall: &[Seat]) -> Vec<Vec<Numbered<'_>>> {
    let mut names = Vec::new();
    let mut rows = Vec::new();
    for seat in hall {
        let (name, number) = seat.place();
        // A catalog usually lists a row's seats together, so the search starts from the end.
        let index = names
            .iter()
            .rposition(|known| *known == name)
            .unwrap_or_else(|| {
                names.push(name);
                rows.push(Vec::new());
                rows.len() - 1
            });
        let number = number.unwrap_or(0).into();
        rows[index].push(Numbered { number, seat });
    }
    for row in &mut rows {
        row.sort_by_key(|place| place.number);
    }
    rows
}

/// Every block of `count` free neighbours, best first.
fn blocks<'a>(rows: &'a [Vec<Numbered<'a>>], count: usize) -> Vec<&'a [Numbered<'a>]> {
    let mut ranked = Vec::new();
    for (row, places) in rows.iter().enumerate() {
        // A gap in the numbers is an aisle.
        let runs = places.chunk_by(|left, right| {
            left.number + 1 == right.number && left.seat.state == right.seat.state
        });
        for run in runs.filter(|run| run[0].seat.state == SeatState::Free) {
            for (before, block) in run.windows(count).enumerate() {
                let after = run.len() - before - count;
                let rank = Rank {
                    stranded: usize::from(before == 1) + usize::from(after == 1),
                    row,
                    off_centre: (twice_middle(block) - twice_middle(places)).abs(),
                };
                ranked.push((rank, block));
            }
        }
    }
    ranked.sort_by(|(a, _), (b, _)| a.cmp(b));
    ranked.into_iter().map(|(_, block)| block).collect()
}

fn twice_middle(places: &[Numbered]) -> i64 {
    places[0].number + places[places.len() - 1].number
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One string for each row: `.` is free, `x` is sold and a space is an aisle.
    fn hall(rows: &[&str]) -> Vec<Seat> {
        let mut seats = Vec::new();
        for (row, marks) in ('A'..).zip(rows) {
            for (number, mark) in (1..).zip(marks.chars()) {
                let state = match mark {
                    '.' => SeatState::Free,
                    'x' => SeatState::Sold,
                    _ => continue,
                };
                seats.push(Seat {
                    seat: format!("{row}-{number}"),
                    state,
                    held_until: None,
                });
            }
        }
        seats
    }

    fn best(rows: &[&str], count: usize) -> Result<String, Shortage> {
        let wish = Wish {
            count,
            together: true,
        };
        choose(&hall(rows), wish, 0).map(|seats| seats.join(" "))
    }

    #[test]
    fn the_middle_of_the_front_row_is_best() {
        assert_eq!(best(&["........", "........"], 2).unwrap(), "A-4 A-5");
    }

    #[test]
    fn no_single_seat_is_stranded_if_that_can_be_helped() {
        assert_eq!(best(&["...."], 2).unwrap(), "A-1 A-2");
        assert_eq!(best(&["x...x", "..xxx"], 2).unwrap(), "B-1 B-2");
        assert_eq!(best(&["x...x"], 2).unwrap(), "A-2 A-3");
    }

    #[test]
    fn a_block_crosses_neither_an_aisle_nor_a_row_end() {
        assert_eq!(
            best(&[".. ..", "..x.."], 3),
            Err(Shortage::Scattered { free: 8 })
        );
    }

    #[test]
    fn scattered_seats_are_given_only_to_those_who_accept_them() {
        let hall = hall(&[".x.x."]);
        let apart = |count| {
            choose(
                &hall,
                Wish {
                    count,
                    together: false,
                },
                0,
            )
        };
        assert_eq!(apart(2).unwrap(), ["A-1", "A-3"]);
        assert_eq!(apart(4), Err(Shortage::TooFew { free: 3 }));
    }
}
