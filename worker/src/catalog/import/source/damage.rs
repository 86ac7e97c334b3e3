//! What a spreadsheet leaves in a cell in place of its value. It stays there when saved as CSV.

use serde_json::Value;

use crate::catalog::import::{mapping::Layout, values::pattern};

/// Stands for a workbook's formula that has never been worked out.
pub const NO_RESULT: &str = "#NO_RESULT!";
pub const SAVE_IDS_AS_TEXT: &str = "format the column as text, enter the ids again from their source, \
                                    and save the file";

/// Why a row of a table cannot be trusted. A column that is not read may hold anything.
pub fn find(layout: &Layout, number: u32, cells: &[Value]) -> Option<String> {
    cells.iter().enumerate().find_map(|(column, cell)| {
        let text = cell.as_str()?.trim();
        let why = if is_an_error(text) && layout.uses(column) {
            match text {
                NO_RESULT => "is a formula with no stored result; open the file in a \
                              spreadsheet and save it"
                    .into(),
                _ => format!("holds the error {text}; mend its formula"),
            }
        } else if is_rounded(text) && layout.id_columns().any(|it| it == column) {
            format!("is {text}, an id that a spreadsheet has rounded; {SAVE_IDS_AS_TEXT}")
        } else {
            return None;
        };
        Some(blame(&layout.header, number, column, &why))
    })
}

/// Such as `column 상품명: cell C4 holds …`.
pub fn blame(header: &[String], number: u32, column: usize, why: &str) -> String {
    let name = header.get(column).map_or("", |name| name.trim());
    format!("column {name}: cell {}{number} {why}", letters_of(column))
}

fn letters_of(column: usize) -> String {
    let last = char::from(b'A' + (column % 26) as u8);
    match column / 26 {
        0 => last.into(),
        more => format!("{}{last}", letters_of(more - 1)),
    }
}

fn is_an_error(text: &str) -> bool {
    let error = pattern!(
        r"^#(N/A|NAME\?|GETTING_DATA|(REF|VALUE|DIV/0|NUM|NULL|SPILL|CALC|FIELD|BLOCKED|CONNECT|BUSY|UNKNOWN|ERROR|NO_RESULT)!)$"
    );
    text.starts_with('#') && error.is_match(text)
}

fn is_rounded(text: &str) -> bool {
    text.contains('+') && pattern!(r"^[0-9]([.,][0-9]*)?[Ee]\+[0-9]+$").is_match(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_are_lettered_as_a_spreadsheet_does() {
        assert_eq!(
            [0, 25, 26, 701, 702].map(letters_of),
            ["A", "Z", "AA", "ZZ", "AAA"]
        );
    }

    #[test]
    fn a_hashtag_is_no_error_and_a_code_with_an_e_is_not_rounded() {
        assert!(is_an_error("#DIV/0!") && !is_an_error("#부산맛집!"));
        assert!(is_rounded("8.80123E+12") && is_rounded("1E+15") && !is_rounded("8E12"));
    }
}
