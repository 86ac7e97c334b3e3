//! One measure over time, as bars with a scale.

use ratatui::{
    Frame,
    layout::Rect,
    style::{Style, Stylize},
    text::{Line, Span},
    widgets::Paragraph,
};
use waypost_shared::{
    Instant,
    past::{Measure, Past},
    text::grouped,
};

use super::bar;
use crate::{report::past::readings, state::Context};

const EIGHTHS: [&str; 9] = [" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"];
const SCALE_WIDTH: u16 = 7;
/// A title, one row of bars and the times.
pub const LEAST_HEIGHT: u16 = 3;
const COLUMNS_TO_A_TIME: usize = 12;

pub struct Graph<'a> {
    pub past: &'a Past,
    pub measure: Measure,
    /// The time to mark and to give the reading of. Otherwise it is the latest.
    pub cursor: Option<Instant>,
}

impl Graph<'_> {
    pub fn draw(&self, frame: &mut Frame, area: Rect, context: &Context) {
        if area.height < LEAST_HEIGHT || area.width <= SCALE_WIDTH + 1 {
            return;
        }
        let width = usize::from(area.width - SCALE_WIDTH - 1);
        let readings = readings(self.past, self.measure, width);
        let top = round_up(readings.iter().flatten().copied().max().unwrap_or(0));
        let marked = self.cursor.map(|at| self.column_of(at, width));

        // The latest reading is of one minute, however much time a column stands for.
        let minutes = (self.seconds() / 60).max(1) as usize;
        let reading = match marked {
            Some(column) => readings[column],
            None => self::readings(self.past, self.measure, minutes)[minutes - 1],
        };
        let reading = reading.map_or("?".into(), |value| grouped(value as i64));
        let when = self.cursor.map_or("now".into(), |at| context.minute(at));
        let mut lines = vec![Line::from(vec![
            self.measure.title().bold(),
            format!("  {reading}").into(),
            format!(" {when}").dim(),
        ])];

        let rows = u64::from(area.height - 2);
        for row in (0..rows).rev() {
            let level = match row + 1 {
                upper if upper == rows => Some(top),
                upper if upper * 2 == rows && top.is_multiple_of(2) => Some(top / 2),
                _ => None,
            };
            let label = level.map_or("│".into(), |level| format!("{}┤", brief(level)));
            let mut spans = vec![format!("{label:>0$}", SCALE_WIDTH.into()).dim()];
            for (column, reading) in readings.iter().enumerate() {
                let eighths = (reading.unwrap_or(0) * rows * 8).div_ceil(top);
                spans.push(match eighths.saturating_sub(row * 8).min(8) as usize {
                    0 if marked == Some(column) => "┊".into(),
                    filled if marked == Some(column) => EIGHTHS[filled].bold(),
                    0 if row == 0 && reading.is_some() => "_".dim(),
                    filled => Span::styled(EIGHTHS[filled], self.style()),
                });
            }
            lines.push(spans.into());
        }
        lines.push(self.times(width, context).dim().into());
        frame.render_widget(Paragraph::new(lines), area);
    }

    fn style(&self) -> Style {
        match self.measure {
            Measure::Sold => bar::SOLD,
            Measure::Held | Measure::LiveHolds => bar::HELD,
            Measure::Events => bar::FREE,
            _ => Style::new().red(),
        }
    }

    fn seconds(&self) -> i64 {
        self.past.values(self.measure).len() as i64 * i64::from(self.past.step_secs)
    }

    fn column_of(&self, at: Instant, width: usize) -> usize {
        let into = (at - self.past.from).num_seconds().max(0);
        ((into * width as i64 / self.seconds().max(1)) as usize).min(width - 1)
    }

    /// Each time stands at its own column, after a tick.
    fn times(&self, width: usize, context: &Context) -> String {
        let mut axis = format!("{:>1$}", "0└", usize::from(SCALE_WIDTH));
        for column in (0..width).step_by(COLUMNS_TO_A_TIME) {
            let room = (width - column).min(COLUMNS_TO_A_TIME);
            let into = chrono::TimeDelta::seconds(self.seconds() * column as i64 / width as i64);
            let time = format!("┴{}", context.minute(self.past.from + into));
            let time = if time.chars().count() <= room {
                &time
            } else {
                ""
            };
            axis += &format!("{time:─<room$}");
        }
        axis
    }
}

/// The lowest round number that is no less, and at least 2.
fn round_up(most: u64) -> u64 {
    let power = 10_u64.pow(most.max(1).ilog10());
    let round = [1, 2, 4, 6, 8, 10].map(|digit| digit * power);
    let enough = round.into_iter().find(|round| *round >= most.max(2));
    enough.unwrap_or(most)
}

fn brief(level: u64) -> String {
    match level {
        ..10_000 => grouped(level as i64),
        10_000..10_000_000 => format!("{}k", level / 1000),
        _ => format!("{}M", level / 1_000_000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scale_ends_at_a_round_number_above_every_bar() {
        assert_eq!(
            [0, 2, 7, 100, 101, 999].map(round_up),
            [2, 2, 8, 100, 200, 1000]
        );
    }
}
