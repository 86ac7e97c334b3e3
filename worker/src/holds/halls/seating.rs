//! Chooses the best seats side by side. It is pure.

use super::layout::{Layout, Row};

/// Even after many lost races, the choice is among this many of the best blocks.
const WIDEST_CHOICE: usize = 256;

#[derive(Clone, Copy)]
pub struct Wish {
    pub count: usize,
    /// If not, scattered seats will do when there is no block.
    pub together: bool,
    /// How often other buyers have got to the chosen seats first.
    pub lost_races: u32,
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

/// Free neighbours. The fields say what makes one block better than another, the weightiest first,
/// and lower is better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Block<'a> {
    /// How many single seats it leaves, which are hard to sell.
    stranded: usize,
    row: usize,
    /// In half seats.
    off_centre: i64,
    first_number: i64,
    seats: &'a [usize],
}

/// The seats to ask for.
pub fn choose(
    layout: &Layout,
    is_free: impl Fn(usize) -> bool,
    wish: Wish,
) -> Result<Vec<usize>, Shortage> {
    // Rivals would all choose the same block, so each lost race widens the choice.
    let choice = 4_usize.saturating_pow(wish.lost_races).min(WIDEST_CHOICE);
    let mut blocks = Vec::new();
    let mut flawless = 0;
    for (index, row) in layout.rows.iter().enumerate() {
        let known = blocks.len();
        add_blocks(&mut blocks, index, row, &is_free, wish.count, choice);
        flawless += blocks[known..].iter().filter(|it| it.stranded == 0).count();
        // Nothing in a later row can be better than these.
        if flawless >= choice {
            break;
        }
    }
    if !blocks.is_empty() {
        let rank = fastrand::usize(..blocks.len().min(choice));
        return Ok(blocks.select_nth_unstable(rank).1.seats.to_vec());
    }

    let all_free = || (0..layout.list.seats.len()).filter(|seat| is_free(*seat));
    let free = all_free().count();
    if free < wish.count {
        return Err(Shortage::TooFew { free });
    }
    if wish.together {
        return Err(Shortage::Scattered { free });
    }
    Ok(all_free().take(wish.count).collect())
}

/// Adds those of the row's blocks that could be among its best `choice`.
fn add_blocks<'a>(
    blocks: &mut Vec<Block<'a>>,
    index: usize,
    row: &'a Row,
    is_free: impl Fn(usize) -> bool,
    count: usize,
    choice: usize,
) {
    for bench in &row.benches {
        let mut number = bench.first_number;
        for run in bench.seats.split(|seat| !is_free(*seat)) {
            let run_number = number;
            number += run.len() as i64 + 1;
            let Some(spare) = run.len().checked_sub(count) else {
                continue;
            };

            let central = (row.twice_middle - count as i64 + 1) / 2 - run_number;
            let central = central.clamp(0, spare as i64) as usize;
            let reach = choice + 2;
            for before in central.saturating_sub(reach)..=spare.min(central + reach) {
                let first_number = run_number + before as i64;
                let twice_middle = 2 * first_number + count as i64 - 1;
                blocks.push(Block {
                    stranded: usize::from(before == 1) + usize::from(spare - before == 1),
                    row: index,
                    off_centre: (twice_middle - row.twice_middle).abs(),
                    first_number,
                    seats: &run[before..before + count],
                });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::holds::gate::SeatList;

    /// One string for each row: `.` is free, `x` is sold, a space is a gap in the numbers, and `,`
    /// is a free seat with an aisle after it.
    fn seated(rows: &[&str], count: usize, together: bool) -> Result<String, Shortage> {
        let mut list = SeatList::default();
        let mut free = Vec::new();
        for (row, marks) in ('A'..).zip(rows) {
            for (number, mark) in (1..).zip(marks.chars()).filter(|(_, mark)| *mark != ' ') {
                let name = format!("{row}-{number}");
                list.aisles.extend((mark == ',').then(|| name.clone()));
                list.seats.push(name);
                free.push(mark != 'x');
            }
        }
        let layout = Layout::new(String::new(), list);
        let wish = Wish {
            count,
            together,
            lost_races: 0,
        };
        let seats = choose(&layout, |seat| free[seat], wish)?;
        let names = seats.into_iter().map(|seat| &*layout.list.seats[seat]);
        Ok(Vec::from_iter(names).join(" "))
    }

    fn best(rows: &[&str], count: usize) -> Result<String, Shortage> {
        seated(rows, count, true)
    }

    #[test]
    fn the_middle_of_the_front_row_is_best() {
        assert_eq!(best(&["........", "........"], 2).unwrap(), "A-4 A-5");
        assert_eq!(best(&[&".".repeat(1000)], 2).unwrap(), "A-500 A-501");
        assert_eq!(best(&["..........xxxxxxxxxxxxxx"], 2).unwrap(), "A-9 A-10");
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
            best(&[".. ..", "..x..", ".,.."], 3),
            Err(Shortage::Scattered { free: 12 })
        );
    }

    #[test]
    fn scattered_seats_are_given_only_to_those_who_accept_them() {
        assert_eq!(seated(&[".x.x."], 2, false).unwrap(), "A-1 A-3");
        assert_eq!(
            seated(&[".x.x."], 4, false),
            Err(Shortage::TooFew { free: 3 })
        );
    }
}
