//! Rows that a stray quote has swallowed.
//!
//! A quote that opens one cell, and an inch mark some rows below, make one cell of all between them.
//! That can be sound CSV with the right number of cells, so only what the cell holds gives it away.

use csv::StringRecord;

/// What a cell looks like. The rows of one table mostly agree in it, column by column.
#[derive(PartialEq)]
enum Shape {
    Empty,
    /// As what follows a comma in a sentence is.
    Indented,
    Number,
    /// Latin letters, digits and signs, with no space.
    Code,
    Words,
}

impl Shape {
    fn of(cell: &str) -> Self {
        let cell = cell.trim_end();
        if cell.is_empty() {
            Self::Empty
        } else if cell.starts_with(' ') {
            Self::Indented
        } else if cell.parse::<f64>().is_ok() {
            Self::Number
        } else if cell.is_ascii() && !cell.contains(' ') {
            Self::Code
        } else {
            Self::Words
        }
    }
}

/// The first column whose cell has a line that is really another row.
pub fn swallowing_column(record: &StringRecord, width: usize, delimiter: char) -> Option<usize> {
    if !record.as_slice().contains(['\n', '\r']) {
        return None;
    }
    let cells = Vec::from_iter(record);
    (0..cells.len()).find(|column| {
        let rows = unquoted(&cells, *column, delimiter);
        let Some((first, later)) = rows.split_first() else {
            return false;
        };
        later
            .iter()
            .any(|row| are_alike(first, row, *column, width))
    })
}

/// The rows that there would be if this cell's quotes were only text.
fn unquoted<'a>(cells: &[&'a str], column: usize, delimiter: char) -> Vec<Vec<&'a str>> {
    let lines = cells[column]
        .split(['\n', '\r'])
        .filter(|it| !it.is_empty());
    let mut rows = Vec::from_iter(lines.map(|line| Vec::from_iter(line.split(delimiter))));
    if let [first, .., last] = &mut rows[..] {
        first.splice(..0, cells[..column].iter().copied());
        last.extend(&cells[column + 1..]);
    }
    rows
}

/// A row may have left off its last cells, if enough stand before the quote to judge it by.
fn are_alike(one: &[&str], other: &[&str], quoted: usize, width: usize) -> bool {
    let fewest = if quoted >= 3 { quoted + 1 } else { width };
    if one.len().min(other.len()) < fewest {
        return false;
    }
    let pairs = one.iter().zip(other).take(width).enumerate();
    let agreements = Vec::from_iter(
        pairs
            .filter(|(column, _)| *column != quoted)
            .map(|(_, (a, b))| Shape::of(a) == Shape::of(b)),
    );
    let agreeing = agreements.iter().filter(|agrees| **agrees).count();
    agreements.first() == Some(&true) && agreeing * 3 >= agreements.len() * 2
}

#[cfg(test)]
mod tests {
    use super::*;

    fn column_in(text: &str, width: usize) -> Option<usize> {
        let mut reader = csv::ReaderBuilder::new();
        let reader = reader.has_headers(false).from_reader(text.as_bytes());
        swallowing_column(&reader.into_records().next()?.unwrap(), width, ',')
    }

    #[test]
    fn rows_between_two_stray_quotes_are_noticed_in_any_column() {
        for (text, width, column) in [
            (
                "a1,food,국밥,\"바다,부산\na2,food,피자,12\" 한 판,부산",
                5,
                3,
            ),
            (
                "a1,food,국밥,\"바다\r\na2,food,밀면,\r\na3,food,피자,12\"",
                4,
                3,
            ),
            ("\"국밥,food,부산\n피자 12\",food,서울", 3, 0),
            ("17,\"바다\n18,피자 12\"", 2, 1),
        ] {
            assert_eq!(column_in(text, width), Some(column), "{text}");
        }
    }

    #[test]
    fn a_description_of_several_lines_with_commas_is_left_alone() {
        for (text, width) in [
            ("a1,\"메뉴\n국밥,수육\"", 2),
            ("food,국밥집,부산,\"메뉴\n국밥, 수육, 순대, 만두\"", 4),
            ("17,food,국밥집,\"국밥 9,000원\n수육 25,000원\",부산", 5),
        ] {
            assert_eq!(column_in(text, width), None, "{text}");
        }
    }
}
