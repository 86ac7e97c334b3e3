//! The rules, one for each kind of condition.

mod ages;
mod asides;
mod budget;
mod calendar;
mod cues;
mod dates;
mod lengths;
mod lodging;
mod markers;
mod own_words;
mod pace;
mod party;
mod region;
mod switches;
mod times;
mod transport;
mod wishes;

pub use self::{
    budget::Budget,
    markers::{Marker, ordinal_days},
    region::RegionMention,
};
use super::{Request, things};

type Rule = fn(&mut Request);

pub const FOR_THE_REGION: [Rule; 3] = [asides::read, things::find_names, region::read];

/// Each rule takes its words out of the text, so the order matters.
pub const ALL: [Rule; 16] = [
    asides::read,
    things::find_names,
    region::read,
    // "둘째 날" and "3시" would be read as a child and a length.
    markers::read,
    times::read,
    // "1인당" would be read as a party of one.
    budget::read,
    dates::read,
    // "숙소는 싫어요" and "걷는 건 싫어요" refuse no thing, and "차 없이" is no "아이 없이".
    lodging::read,
    transport::read,
    switches::read,
    pace::read,
    party::read,
    budget::apply,
    // The wishes get what is left.
    things::find_the_rest,
    own_words::read,
    wishes::read,
];
