//! The seat map: the state of every seat, a cursor, and a zoom.

use std::{cell::Cell, ops::Range};

use base64::prelude::{BASE64_STANDARD, Engine};
use crossterm::event::KeyCode;
use ratatui::{
    buffer::Buffer,
    layout::Rect,
    style::{Style, Stylize},
    text::{Line, Span},
};
use waypost_shared::{
    sales::{Hall, SeatNames},
    text::{grouped, harmless},
};

use super::{
    floor::{Floor, Seat},
    zoom::{Flow, SCALES, Strip},
};
use crate::{
    report::fit,
    widgets::{bar, motion, scrolled},
};

/// Its number is its code in a map.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Use {
    Free = 0,
    Held = 1,
    Sold = 2,
    Withheld = 3,
}

impl Use {
    const ALL: [Self; 4] = [Self::Free, Self::Held, Self::Sold, Self::Withheld];

    pub fn word(self) -> &'static str {
        ["free", "held", "sold", "withheld"][self as usize]
    }

    fn look(self) -> (&'static str, Style) {
        match self {
            Self::Free => ("·", bar::FREE),
            Self::Held => ("o", bar::HELD),
            Self::Sold => ("■", bar::SOLD),
            Self::Withheld => ("w", bar::WITHHELD),
        }
    }
}

/// How many seats of a cell are in each [`Use`].
type Tally = [u64; 4];

/// The seat under the cursor.
pub struct Pointed<'a> {
    pub sku_id: &'a str,
    pub name: &'a str,
    pub used: Use,
}

pub struct SeatMap {
    floor: Floor,
    /// For each of the hall's maps.
    skus: Vec<String>,
    names: Vec<SeatNames>,
    states: Vec<Vec<u8>>,

    row: usize,
    column: usize,
    /// A place in [`SCALES`]. Without one, the whole floor is fitted in.
    zoom: Option<usize>,
    /// As last drawn: its size, its first strip and its first cell.
    size: Cell<(usize, usize)>,
    top: Cell<usize>,
    left: Cell<usize>,
}

impl SeatMap {
    /// `None` if the hall has no seats, or has a layout that is not among these.
    pub fn new(hall: &Hall, layouts: &[SeatNames]) -> Option<Self> {
        let names = hall
            .maps
            .iter()
            .map(|map| layouts.iter().find(|it| it.layout == map.layout));
        let names: Vec<_> = names.collect::<Option<_>>()?;
        let mut map = Self {
            floor: Floor::new(hall, &names),
            skus: hall.maps.iter().map(|map| map.sku_id.clone()).collect(),
            names: names.into_iter().cloned().collect(),
            states: Vec::new(),
            row: 0,
            column: 0,
            zoom: None,
            size: Cell::new((80, 20)),
            top: Cell::new(0),
            left: Cell::new(0),
        };
        map.update(hall);
        map.move_to(0, 0);
        (!map.floor.rows.is_empty()).then_some(map)
    }

    /// Returns false, and takes nothing, if the hall's seats are others by now.
    pub fn update(&mut self, hall: &Hall) -> bool {
        let known = self.skus.iter().zip(self.names.iter().map(|it| &it.layout));
        if !known.eq(hall.maps.iter().map(|map| (&map.sku_id, &map.layout))) {
            return false;
        }
        let states = hall
            .maps
            .iter()
            .map(|map| BASE64_STANDARD.decode(&map.states));
        self.states = states.map(Result::unwrap_or_default).collect();
        true
    }

    fn use_of(&self, seat: Seat) -> Use {
        let index = seat.index as usize;
        let byte = self.states[usize::from(seat.map)]
            .get(index / 4)
            .unwrap_or(&0);
        Use::ALL[usize::from(byte >> (6 - 2 * (index % 4)) & 3)]
    }

    fn name_of(&self, seat: Seat) -> &str {
        &self.names[usize::from(seat.map)].seats[seat.index as usize]
    }

    pub fn pointed(&self) -> Option<Pointed<'_>> {
        let (_, seat) = self.floor.nearest(self.row, self.column)?;
        Some(Pointed {
            sku_id: &self.skus[usize::from(seat.map)],
            name: self.name_of(seat),
            used: self.use_of(seat),
        })
    }

    fn move_to(&mut self, row: usize, column: usize) {
        if let Some((column, _)) = self.floor.nearest(row, column) {
            self.row = row;
            self.column = column;
        }
    }

    /// Puts the cursor on the seat of this name, or else on the first that has the text in its
    /// name. One of this SKU comes before any other.
    pub fn go_to(&mut self, sku_id: &str, text: &str) -> bool {
        let lowercase = text.to_lowercase();
        let mut found = Vec::new();
        for (row, line) in self.floor.rows.iter().enumerate() {
            for (column, seat) in line.places.iter().enumerate() {
                if let Some(seat) = *seat
                    && let name = self.name_of(seat).to_lowercase()
                    && name.contains(&lowercase)
                {
                    let is_of_another = self.skus[usize::from(seat.map)] != sku_id;
                    found.push((name != lowercase, is_of_another, row, column));
                }
            }
        }
        let best = found.into_iter().min();
        best.map(|(.., row, column)| self.move_to(row, column))
            .is_some()
    }

    fn fitting(&self) -> usize {
        let (width, height) = self.size.get();
        Flow::fitting(&self.floor, width, height)
    }

    fn level(&self) -> usize {
        self.zoom.unwrap_or_else(|| self.fitting())
    }

    fn flow(&self) -> Flow {
        let (width, height) = self.size.get();
        Flow::new(&self.floor, SCALES[self.level()], width, height)
    }

    pub fn can_zoom_in(&self) -> bool {
        self.level() > 0
    }

    pub fn can_zoom_out(&self) -> bool {
        self.zoom.is_some()
    }

    /// From far off, one step leads to single seats.
    pub fn zoom_in(&mut self) {
        let single = SCALES.iter().rposition(|scale| scale.shows_each_seat());
        self.zoom = Some(self.level().saturating_sub(1).min(single.unwrap_or(0)));
    }

    pub fn zoom_out(&mut self) {
        let level = self.level();
        let is_single = SCALES.get(level + 1).is_some_and(|it| it.shows_each_seat());
        self.zoom = Some(level + 1).filter(|level| is_single && *level < self.fitting());
    }

    /// Returns false for a key that does not move the cursor.
    pub fn travel(&mut self, key: KeyCode) -> bool {
        let flow = self.flow();
        let across = flow.scale.across;
        let places = &self.floor.rows[self.row].places;
        let is_a_seat = |column: &usize| places[*column].is_some();
        let cell_start = self.column / across * across;
        let a_column = flow.height as isize;
        // Past a row's end, the cursor goes on in the column of rows beside it.
        let (strips, column) = match key {
            KeyCode::Left => match (0..cell_start).rfind(is_a_seat) {
                Some(column) => (0, column),
                None if flow.columns > 1 => (-a_column, usize::MAX),
                None => return true,
            },
            KeyCode::Right => match (cell_start + across..places.len()).find(is_a_seat) {
                Some(column) => (0, column),
                None if flow.columns > 1 => (a_column, 0),
                None => return true,
            },
            _ => match motion(key, flow.height) {
                Some(strips) => (strips, self.column),
                None => return false,
            },
        };

        let from = flow.strip_of(self.row);
        let is_sideways = matches!(key, KeyCode::Left | KeyCode::Right);
        let last = flow.strips.len() - 1;
        let aim = from.checked_add_signed(strips).filter(|aim| *aim <= last);
        let row = match (aim.unwrap_or(if strips < 0 { 0 } else { last }), strips) {
            (_, 0) => self.row,
            _ if is_sideways && aim.is_none() => return true,
            (aim, _) => match &flow.strips[aim] {
                Strip::Rows(rows) => rows.start,
                Strip::Heading(row) if strips == -1 => row.saturating_sub(1),
                Strip::Heading(row) => *row,
            },
        };
        self.move_to(row, column);
        true
    }

    fn tally(&self, rows: Range<usize>, columns: Range<usize>) -> Tally {
        let mut tally = Tally::default();
        for row in &self.floor.rows[rows] {
            for seat in row
                .places
                .iter()
                .take(columns.end)
                .skip(columns.start)
                .flatten()
            {
                tally[self.use_of(*seat) as usize] += 1;
            }
        }
        tally
    }

    pub fn draw(&self, buffer: &mut Buffer, area: Rect, has_focus: bool) {
        self.size.set((area.width.into(), area.height.into()));
        if area.is_empty() {
            return;
        }
        let flow = self.flow();
        let scale = flow.scale;
        let cursor_strip = flow.strip_of(self.row);
        let cursor_cell = self.column / scale.across;

        // One column scrolls by lines, and several by whole columns.
        let unit = if flow.columns > 1 { flow.height } else { 1 };
        let at = cursor_strip / unit;
        let seen = flow.columns * flow.height / unit;
        let top = scrolled(
            self.top.get() / unit,
            at..at + 1,
            seen,
            flow.strips.len().div_ceil(unit),
        );
        self.top.set(top * unit);
        let all_cells = self.floor.width.div_ceil(scale.across);
        let left = scrolled(
            self.left.get(),
            cursor_cell..cursor_cell + 1,
            flow.cells,
            all_cells,
        );
        self.left.set(left);

        let shown = &flow.strips[top * unit..];
        for (place, strips) in shown.chunks(flow.height).take(flow.columns).enumerate() {
            let mut lines = Vec::new();
            if scale.shows_each_seat() {
                lines.push(self.ruler(&flow, strips));
            }
            lines.extend(
                strips
                    .iter()
                    .map(|strip| self.line(&flow, strip, has_focus)),
            );
            let x = area.x + (place * flow.column_width) as u16;
            let width = (flow.column_width as u16 - 1).min(area.right().saturating_sub(x));
            for (y, line) in (area.y..area.bottom()).zip(lines) {
                buffer.set_line(x, y, &line, width);
            }
        }
    }

    /// The numbers of the cursor's row if it is in this column, and otherwise of the longest row.
    fn ruler(&self, flow: &Flow, strips: &[Strip]) -> Line<'static> {
        let rows = strips.iter().filter_map(|strip| match strip {
            Strip::Rows(rows) => Some(rows.start),
            Strip::Heading(_) => None,
        });
        let row = rows.max_by_key(|row| (*row == self.row, self.floor.rows[*row].places.len()));
        let places = row.map_or(&[][..], |row| &self.floor.rows[row].places);

        let mut ruler = " ".repeat(flow.gutter);
        let seen = places.iter().skip(self.left.get()).take(flow.cells);
        for (cell, place) in seen.enumerate().filter(|_| flow.scale != SCALES[0]) {
            let x = flow.gutter + cell * flow.scale.cell_width;
            let is_clear = ruler.len() < x || ruler.trim().is_empty();
            if let Some(number) = place.and_then(|seat| seat.number)
                && is_clear
                && (number % 5 == 0 || ruler.trim().is_empty())
            {
                ruler = format!("{ruler:x$}{number}");
            }
        }
        ruler.dim().into()
    }

    fn line(&self, flow: &Flow, strip: &Strip, has_focus: bool) -> Line<'static> {
        let rows = match strip {
            Strip::Rows(rows) => rows,
            Strip::Heading(row) => {
                let heading = self.floor.rows[*row].heading.as_deref().unwrap_or_default();
                return harmless(heading).bold().into();
            }
        };
        let scale = flow.scale;
        let first = &self.floor.rows[rows.start];
        let mut line = Line::default();
        if flow.gutter > 0 {
            let label = fit(&harmless(&first.label), flow.gutter - 1);
            line.push_span(format!("{label} ").dim());
        }
        for cell in self.left.get()..self.left.get() + flow.cells {
            let columns = cell * scale.across..(cell + 1) * scale.across;
            let is_pointed = rows.contains(&self.row) && columns.contains(&self.column);
            let (symbol, style) = look(self.tally(rows.clone(), columns));
            let style = match is_pointed {
                true if has_focus => style.reversed().bold(),
                true => style.underlined(),
                false => style,
            };
            line.push_span(Span::styled(symbol, style));
            let number = first.places.get(cell).and_then(|place| (*place)?.number);
            match (scale.cell_width, number) {
                (1, _) => {}
                (4, Some(number)) => {
                    line.push_span(Span::styled(format!("{:<3}", number % 1000), style))
                }
                (width, _) => line.push_span(&"   "[..width - 1]),
            }
        }
        line
    }

    /// What the symbols mean at the present scale.
    pub fn legend(&self) -> Line<'static> {
        let flow = self.flow();
        if flow.scale.shows_each_seat() {
            let entry = |used: Use| {
                let (symbol, style) = used.look();
                [
                    Span::styled(symbol, style),
                    format!(" {}  ", used.word()).dim(),
                ]
            };
            return Use::ALL.into_iter().flat_map(entry).collect();
        }
        let Strip::Rows(rows) = &flow.strips[flow.strip_of(self.row)] else {
            return Line::default();
        };
        let start = self.column / flow.scale.across * flow.scale.across;
        let tally = self.tally(rows.clone(), start..start + flow.scale.across);
        let [free, held, sold, _] = tally.map(|count| grouped(count as i64));
        let words = format!("Here {sold} sold, {held} held, {free} free. · is free, █ full");
        words.dim().into()
    }
}

/// A cell of several seats is shaded by the share that is taken, in the colour of most of those.
fn look(tally: Tally) -> (&'static str, Style) {
    let [free, held, sold, withheld] = tally;
    let taken = held + sold + withheld;
    let most = [Use::Withheld, Use::Sold, Use::Held].into_iter();
    let most = most
        .max_by_key(|used| tally[*used as usize])
        .unwrap_or(Use::Sold);
    match (free, taken) {
        (0, 0) => (" ", Style::new()),
        (_, 0) => Use::Free.look(),
        (0, 1) => most.look(),
        (0, _) => ("█", most.look().1),
        _ => (
            ["░", "▒", "▓"][(taken * 3 / (free + taken)) as usize],
            most.look().1,
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_looks_free_or_full_only_if_all_its_seats_are() {
        let cells = [
            [30, 0, 0, 0],
            [29, 1, 0, 0],
            [15, 5, 10, 0],
            [1, 0, 29, 0],
            [0, 1, 29, 0],
        ];
        assert_eq!(cells.map(|tally| look(tally).0), ["·", "░", "▒", "▓", "█"]);
    }
}
