//! How a floor is laid out at each scale. Its rows flow in columns, as a newspaper's lines do.

use std::ops::Range;

use unicode_width::UnicodeWidthStr;

use super::floor::Floor;

const LONGEST_LABEL: usize = 10;
const BETWEEN_COLUMNS: usize = 2;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Scale {
    /// Characters to a cell.
    pub cell_width: usize,
    /// Seats and rows to a cell.
    pub across: usize,
    pub down: usize,
}

/// From the closest. At the first, each seat has its number beside it.
pub const SCALES: [Scale; 16] = [
    Scale::close(4),
    Scale::close(2),
    Scale::close(1),
    Scale::far(1, 2),
    Scale::far(2, 2),
    Scale::far(2, 3),
    Scale::far(3, 3),
    Scale::far(3, 4),
    Scale::far(4, 4),
    Scale::far(4, 5),
    Scale::far(5, 6),
    Scale::far(6, 8),
    Scale::far(8, 10),
    Scale::far(10, 16),
    Scale::far(16, 25),
    Scale::far(50, 50),
];

impl Scale {
    const fn close(cell_width: usize) -> Self {
        Self {
            cell_width,
            across: 1,
            down: 1,
        }
    }

    const fn far(across: usize, down: usize) -> Self {
        Self {
            cell_width: 1,
            across,
            down,
        }
    }

    pub fn shows_each_seat(self) -> bool {
        self.across * self.down == 1
    }
}

pub enum Strip {
    /// The heading of this row.
    Heading(usize),
    Rows(Range<usize>),
}

pub struct Flow {
    pub scale: Scale,
    pub strips: Vec<Strip>,
    /// For the rows' labels.
    pub gutter: usize,
    /// The cells of a row that are seen at a time.
    pub cells: usize,
    pub column_width: usize,
    pub columns: usize,
    /// Strips to a column.
    pub height: usize,
    pub shows_everything: bool,
}

impl Flow {
    pub fn new(floor: &Floor, scale: Scale, width: usize, height: usize) -> Self {
        let labels = floor.rows.iter().map(|row| row.label.width());
        let gutter = match labels.max() {
            Some(widest @ 1..) if scale.shows_each_seat() => widest.min(LONGEST_LABEL) + 1,
            _ => 0,
        };
        let all_cells = floor.width.div_ceil(scale.across);
        let cells = all_cells
            .min(width.saturating_sub(gutter) / scale.cell_width)
            .max(1);
        let column_width = gutter + cells * scale.cell_width + BETWEEN_COLUMNS;
        let columns = ((width + BETWEEN_COLUMNS) / column_width).max(1);
        // Where each seat is seen, a line of seat numbers heads each column.
        let height = height.saturating_sub(scale.shows_each_seat().into()).max(1);

        let strips = strips(floor, scale.down);
        Self {
            shows_everything: cells == all_cells && strips.len() <= columns * height,
            scale,
            strips,
            gutter,
            cells,
            column_width,
            columns,
            height,
        }
    }

    /// The place in [`SCALES`] of the closest one at which the whole floor is seen.
    pub fn fitting(floor: &Floor, width: usize, height: usize) -> usize {
        let fits = |scale: &Scale| Self::new(floor, *scale, width, height).shows_everything;
        SCALES.iter().position(fits).unwrap_or(SCALES.len() - 1)
    }

    pub fn strip_of(&self, row: usize) -> usize {
        let has_it = |strip: &Strip| matches!(strip, Strip::Rows(rows) if rows.contains(&row));
        self.strips.iter().position(has_it).unwrap_or(0)
    }
}

fn strips(floor: &Floor, down: usize) -> Vec<Strip> {
    let mut strips = Vec::new();
    for (index, row) in floor.rows.iter().enumerate() {
        if row.heading.is_some() {
            strips.push(Strip::Heading(index));
        }
        match strips.last_mut() {
            Some(Strip::Rows(rows)) if rows.len() < down => rows.end += 1,
            _ => strips.push(Strip::Rows(index..index + 1)),
        }
    }
    strips
}
