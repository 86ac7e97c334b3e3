//! The rules that a plan can break, each with the sentence that support and hosted models read.

use chrono::NaiveDate;
use thiserror::Error;
use waypost_shared::{Won, search::Category, text::won};

use crate::catalog::Minute;

#[derive(Debug, PartialEq, Error)]
pub enum Violation {
    #[error("it has {days} days, not {asked}")]
    WrongLength { days: usize, asked: u32 },
    /// `number` counts from 1.
    #[error("day {number} is on {date}")]
    WrongDate { number: usize, date: NaiveDate },
    #[error("its items cost {}, not {}", won(*.actual), won(*.stated))]
    WrongTotal { actual: Won, stated: Won },
    #[error("{} is over the budget", won(*.0))]
    OverBudget(Won),
    #[error("it has no {0}")]
    MustUnmet(String),
    #[error("day {0} has no {1}")]
    DayWishUnmet(u32, String),
    #[error("{0} is too soon after the arrival")]
    BeforeArrival(String),
    #[error("{0} leaves too little time before the departure")]
    AfterDeparture(String),
    #[error("{0} is in it twice")]
    VisitedTwice(String),
    #[error("it shares {0} products with another plan")]
    TooAlike(usize),

    #[error("{date} has {count} lodgings")]
    Lodgings { date: NaiveDate, count: usize },
    #[error("{date} has {count} activities, where 1 to {most} fit the pace")]
    Outings {
        date: NaiveDate,
        count: usize,
        most: usize,
    },
    #[error("{0} has no lunch")]
    NoLunch(NaiveDate),
    #[error("{0} has no dinner")]
    NoDinner(NaiveDate),
    #[error("on {date}, {to} cannot be reached in time from {from}")]
    OutOfReach {
        date: NaiveDate,
        from: String,
        to: String,
    },

    #[error("{name} on {date} {fault}")]
    Item {
        name: String,
        date: NaiveDate,
        fault: ItemFault,
    },
}

/// What is wrong with one line of a plan. Each reads on from the line's name and date.
#[derive(Debug, PartialEq, Error)]
pub enum ItemFault {
    #[error("is not on sale")]
    NotOnSale,
    #[error("is {0}")]
    OtherCategory(Category),
    #[error("is in {0}")]
    OtherRegion(String),
    #[error("needs {0} units")]
    WrongUnits(u32),
    #[error("has {free} free, and {needed} are needed")]
    TooFewFree { free: i32, needed: u32 },
    #[error("costs {}, not {}", won(*.actual), won(*.stated))]
    WrongPrice { actual: Won, stated: Won },
    #[error("is for ages {0} and up")]
    MinimumAge(i32),
    #[error("is {0}, which is excluded")]
    Excluded(String),
    #[error("may not be planned")]
    Barred,
    #[error("is outdoors")]
    Outdoors,
    #[error("takes too much effort")]
    TooHard,
    #[error("is a lodging with a time")]
    TimedLodging,
    #[error("has no start or end")]
    Untimed,
    #[error("takes {0} minutes")]
    WrongDuration(i32),
    #[error("does not begin at {0}")]
    WrongStart(Minute),
    #[error("is not open from {start} to {end}")]
    Closed { start: Minute, end: Minute },
}

pub fn sentences(violations: &[Violation]) -> Vec<String> {
    violations.iter().map(Violation::to_string).collect()
}
