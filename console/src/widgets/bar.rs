//! A showing's stock as a bar.

use ratatui::{style::Style, text::Span};
use waypost_shared::sales::Stock;

pub const SOLD: Style = Style::new().cyan();
pub const HELD: Style = Style::new().magenta();
pub const FREE: Style = Style::new().green();
pub const WITHHELD: Style = Style::new().dim();

const PARTS: [(&str, Style); 4] = [("█", SOLD), ("▒", HELD), ("·", FREE), ("w", WITHHELD)];

pub fn bar(stock: Stock, width: usize) -> Vec<Span<'static>> {
    let lengths = lengths([stock.sold, stock.held, stock.free, stock.withheld], width);
    let parts = PARTS.into_iter().zip(lengths);
    let spans = parts.map(|((symbol, style), length)| Span::styled(symbol.repeat(length), style));
    spans.collect()
}

/// Whatever there is any of gets a cell, so that a show with seats left never looks sold out.
fn lengths(units: [u64; 4], width: usize) -> [usize; 4] {
    let all = units.iter().sum::<u64>().max(1);
    let mut lengths = units.map(|part| (part * width as u64).div_ceil(all) as usize);
    while lengths.iter().sum::<usize>() > width
        && let Some(longest) = lengths.iter_mut().max()
    {
        *longest -= 1;
    }
    lengths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_free_seat_of_a_stadium_is_seen() {
        assert_eq!(lengths([49_998, 1, 1, 0], 20), [18, 1, 1, 0]);
        assert_eq!(lengths([0; 4], 20), [0; 4]);
    }
}
