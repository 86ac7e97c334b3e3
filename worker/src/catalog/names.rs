//! Names and positions compared: whether two records are of one place.

use std::borrow::Cow;

use super::places::regions;

/// The length of a degree of latitude.
const KM_PER_DEGREE: f64 = 111.2;

/// Two records of one name are of one place within this distance.
const SAME_NAME_KM: f64 = 1.0;
/// If one name only holds the other, they must be this near.
const LIKE_NAME_KM: f64 = 0.1;

/// A point on the map, in degrees.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Position {
    pub lat: f64,
    pub lng: f64,
}

impl Position {
    pub fn of(lat: Option<f64>, lng: Option<f64>) -> Option<Self> {
        Some(Self {
            lat: lat?,
            lng: lng?,
        })
    }

    /// In a straight line. A region is small enough to be taken as flat.
    pub fn km_to(self, other: Self) -> f64 {
        let north = self.lat - other.lat;
        let east = (self.lng - other.lng) * self.lat.to_radians().cos();
        (north * north + east * east).sqrt() * KM_PER_DEGREE
    }

    /// The middle of the points, which a few strays do not move.
    pub fn median(points: &[Self]) -> Option<Self> {
        let middle = |degrees: fn(&Self) -> f64| {
            let mut all: Vec<_> = points.iter().map(degrees).collect();
            all.sort_by(f64::total_cmp);
            all.get(all.len() / 2).copied()
        };
        Self::of(middle(|point| point.lat), middle(|point| point.lng))
    }
}

/// `장산 (국가지질공원)` as `장산`. A name that is all in brackets stays.
pub fn without_brackets(name: &str) -> Cow<'_, str> {
    match name.split_once('(') {
        Some((before, rest)) if !before.trim().is_empty() => {
            let after = rest.split_once(')').map_or("", |(_, after)| after);
            format!("{before}{after}").trim().to_owned().into()
        }
        _ => name.trim().into(),
    }
}

/// Only the letters and digits, in lower case.
pub fn letters(text: &str) -> String {
    let letters = text.chars().filter(|c| c.is_alphanumeric());
    letters.flat_map(char::to_lowercase).collect()
}

/// A name as it is compared: its [`letters`], without brackets or a region as its first word.
pub fn key(name: &str) -> String {
    let name = without_brackets(name);
    let is_region = |word: &str| regions().iter().any(|region| region.name == word);
    match name.split_once(' ') {
        // "부산 타워" must not become "타워".
        Some((first, rest)) if is_region(first) && rest.chars().count() > 3 => letters(rest),
        _ => letters(&name),
    }
}

/// Whether two products with these [`key`]s, this far apart, are one place under two ids.
pub fn is_one_place(one: &str, other: &str, km: f64) -> bool {
    if one == other {
        return km <= SAME_NAME_KM;
    }
    // A number tells two products of one shop apart: 객실 1 and 객실 12.
    let extends = |long: &str, short: &str| {
        let more = long.strip_prefix(short).or(long.strip_suffix(short));
        more.is_some_and(|more| !more.contains(|c: char| c.is_ascii_digit()))
    };
    km <= LIKE_NAME_KM && (extends(one, other) || extends(other, one))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_leaves_out_spaces_brackets_and_a_leading_region() {
        assert_eq!(key("여수 한들 벽화마을 (돌산)"), "한들벽화마을");
        assert_eq!(key("여수 타워"), "여수타워");
        assert_eq!(key("(주) Cafe 1"), "주cafe1");
    }

    #[test]
    fn a_branch_across_town_is_another_place_and_a_longer_name_next_door_is_not() {
        assert!(is_one_place("한들국밥", "한들국밥", 0.3));
        assert!(!is_one_place("한들국밥", "한들국밥", 5.0));
        assert!(is_one_place("한들국밥", "한들국밥본점", 0.02));
        assert!(!is_one_place("식당1", "식당12", 0.0));
    }
}
