//! When the sun sets in Korea.

use chrono::{Datelike, NaiveDate};

use crate::catalog::Minute;

/// On the first of each month, in the middle of the country. The coasts differ by a quarter of an
/// hour at most.
const SUNSETS: [Minute; 12] = [
    Minute::at(17, 25),
    Minute::at(17, 55),
    Minute::at(18, 25),
    Minute::at(18, 52),
    Minute::at(19, 17),
    Minute::at(19, 42),
    Minute::at(19, 52),
    Minute::at(19, 36),
    Minute::at(18, 58),
    Minute::at(18, 14),
    Minute::at(17, 34),
    Minute::at(17, 16),
];

pub fn sunset(date: NaiveDate) -> Minute {
    let month = date.month0() as usize;
    let first = SUNSETS[month];
    let next = SUNSETS[(month + 1) % SUNSETS.len()];
    first + (next - first) * date.day0() as i32 / 31
}
