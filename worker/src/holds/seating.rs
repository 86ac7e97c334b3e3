//! Chooses the best seats side by side.

use waypost_shared::holds::{Seat, SeatState};

/// Every block of `count` free neighbours, best first: those that strand no single seat, then the rows in the
/// catalog's order, then the middle of the row.
pub fn blocks(seats: &[Seat], count: usize) -> Vec<Vec<String>> {
    let mut rows: Vec<(&str, Vec<(u32, &Seat)>)> = Vec::new();
    for seat in seats {
        let (name, number) = seat.place();
        match rows.iter_mut().rev().find(|(row, _)| *row == name) {
            Some((_, row)) => row.push((number.unwrap_or(0), seat)),
            None => rows.push((name, vec![(number.unwrap_or(0), seat)])),
        }
    }
    rows.iter_mut()
        .for_each(|(_, row)| row.sort_by_key(|(number, _)| *number));
    let mut found = Vec::new();
    for (row_number, (_, row)) in rows.iter().enumerate() {
        let twice_middle = i64::from(row[0].0) + i64::from(row[row.len() - 1].0);
        let runs = row.chunk_by(|(a, left), (b, right)| {
            a.checked_add(1) == Some(*b) && left.state == right.state
        });
        for run in runs.filter(|run| run[0].1.state == SeatState::Free) {
            for (before, block) in run.windows(count).enumerate() {
                let stranded =
                    usize::from(before == 1) + usize::from(run.len() - before - count == 1);
                let off_centre =
                    (i64::from(block[0].0) + i64::from(block[count - 1].0) - twice_middle).abs();
                found.push(((stranded, row_number, off_centre), block));
            }
        }
    }
    found.sort_by_key(|(rank, _)| *rank);
    found
        .iter()
        .take(64)
        .map(|(_, block)| block.iter().map(|(_, seat)| seat.seat.clone()).collect())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One string a row: `.` is free, `x` is sold and a space is an aisle.
    fn best(rows: &[&str], count: usize) -> Option<String> {
        let seat = |row: usize, (index, mark): (usize, char)| Seat {
            seat: format!("{}-{}", (b'A' + row as u8) as char, index + 1),
            state: if mark == '.' {
                SeatState::Free
            } else {
                SeatState::Sold
            },
            held_until: None,
        };
        let marks = rows
            .iter()
            .enumerate()
            .flat_map(|(row, marks)| marks.char_indices().map(move |mark| (row, mark)));
        let seats: Vec<_> = marks
            .filter(|(_, mark)| mark.1 != ' ')
            .map(|(row, mark)| seat(row, mark))
            .collect();
        blocks(&seats, count).first().map(|block| block.join(" "))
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
        assert_eq!(best(&[".. ..", "..x.."], 3), None);
    }
}
