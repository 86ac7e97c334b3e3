//! Districts and neighbourhoods, found from where the products that bear their names are.

use std::collections::{HashMap, HashSet};

use waypost_shared::search::Category;

use super::{Atlas, Entry, middle_of, sound_of};
use crate::catalog::{Position, names::key};

/// How far a neighbourhood reaches from its middle.
const REACH_KM: f64 = 1.5;
/// A word names a neighbourhood if this many names begin with it, and most of those are together.
const LEAST_NAMESAKES: usize = 3;
const TOGETHER_KM: f64 = 2.5;

/// Endings that a place's name may have or lack.
const ENDINGS: [&str; 12] = [
    "시티", "단지", "구", "군", "시", "동", "읍", "면", "리", "역", "도", "산",
];

#[derive(Debug, Clone)]
pub struct Area {
    /// What products there are named after.
    word: String,
    /// Set if the area is a whole district.
    district: Option<String>,
    pub centre: Position,
}

impl Area {
    pub fn contains(&self, district: &str, position: Position) -> bool {
        match &self.district {
            Some(own) if !district.is_empty() => own == district,
            _ => self.centre.km_to(position) <= REACH_KM,
        }
    }

    /// Whether a product is named after it, wherever that product is.
    pub fn is_in_name(&self, key: &str) -> bool {
        key.contains(&self.word)
    }

    /// How far outside it a place is.
    pub fn km_outside(&self, district: &str, position: Position) -> f64 {
        if self.contains(district, position) {
            return 0.0;
        }
        (self.centre.km_to(position) - REACH_KM).max(1.0)
    }
}

impl Atlas {
    /// The district of this name, or else the surroundings of the products that bear it.
    pub fn area(&self, name: &str) -> Option<Area> {
        let whole = key(name);
        let district = self.district(&whole);
        let in_district = |entry: &&Entry| district.is_none_or(|it| it == entry.district);

        let called = self.called(name);
        let forms = [Some(whole.as_str()), without_ending(&whole)];
        let by_name = forms.into_iter().flatten().find_map(|word| {
            let namesakes = self.with_part(word).filter(in_district);
            Some((word, middle_of(namesakes)?))
        });
        let (word, centre) = match by_name {
            Some((word, _)) if !called.is_empty() => (word, middle_of(called.into_iter())?),
            Some(found) => found,
            None if district.is_some() => {
                (&*whole, middle_of(self.entries.iter().filter(in_district))?)
            }
            None => (&*whole, middle_of(self.like(name).into_iter())?),
        };
        Some(Area {
            word: word.into(),
            district: district.map(String::from),
            centre,
        })
    }

    /// Whether a word is the name of a district or of a neighbourhood, and not of one place.
    pub fn is_area(&self, name: &str) -> bool {
        let whole = key(name);
        let neighbourhoods = self.neighbourhoods.get_or_init(|| self.neighbourhoods());
        let forms = [Some(whole.as_str()), without_ending(&whole)];
        forms
            .into_iter()
            .flatten()
            .any(|it| neighbourhoods.contains(it))
    }

    /// The district or neighbourhood whose name has this sound.
    pub fn area_sounding_like(&self, sound: &str) -> Option<String> {
        let neighbourhoods = self.neighbourhoods.get_or_init(|| self.neighbourhoods());
        let names = neighbourhoods.iter().filter(|name| sound_of(name) == sound);
        names.min().cloned()
    }

    /// `해운대` means 해운대구, and `동` does not mean 동구.
    fn district(&self, word: &str) -> Option<&str> {
        let mut districts = self.entries.iter().map(|entry| entry.district.as_str());
        districts.find(|name| *name == word || without_ending(name) == Some(word))
    }

    fn neighbourhoods(&self) -> HashSet<String> {
        let mut words = HashSet::new();
        let mut namesakes = HashMap::<&str, Vec<Position>>::new();
        for entry in &self.entries {
            if !entry.district.is_empty() && !words.contains(&entry.district) {
                words.insert(entry.district.clone());
                words.extend(without_ending(&entry.district).map(String::from));
            }
            // Restaurants share too many words that are no place.
            let Some(position) = entry.position.filter(|_| entry.category != Category::Food) else {
                continue;
            };
            let ends = entry.key.char_indices().map(|(at, _)| at);
            for end in ends.skip(2).take(3).filter(|_| !entry.key.is_ascii()) {
                namesakes
                    .entry(&entry.key[..end])
                    .or_default()
                    .push(position);
            }
        }

        namesakes
            .retain(|_, positions| positions.len() >= LEAST_NAMESAKES && are_together(positions));
        words.extend(namesakes.into_keys().map(String::from));
        words
    }
}

fn are_together(positions: &[Position]) -> bool {
    let Some(middle) = Position::median(positions) else {
        return false;
    };
    let near = positions
        .iter()
        .filter(|it| middle.km_to(**it) <= TOGETHER_KM);
    4 * near.count() >= 3 * positions.len()
}

fn without_ending(name: &str) -> Option<&str> {
    let stem = ENDINGS
        .iter()
        .find_map(|ending| name.strip_suffix(ending))?;
    (stem.chars().count() > 1).then_some(stem)
}

#[cfg(test)]
mod tests {
    use super::super::tests::atlas;

    #[test]
    fn a_district_reaches_to_its_border_and_a_neighbourhood_a_short_walk() {
        let atlas = atlas(&[
            ("한들공원", "가람구", 0.0, 0.0),
            ("한들시장", "가람구", 0.5, 0.0),
            ("한들타워", "가람구", 1.0, 0.0),
            ("먼 박물관", "가람구", 9.0, 0.0),
            ("옆 미술관", "누리구", 1.5, 0.0),
        ]);
        let inside = |name| {
            let area = atlas.area(name).unwrap();
            let entries = atlas.entries().iter();
            entries
                .filter(|it| area.contains(&it.district, it.position.unwrap()))
                .count()
        };
        assert_eq!(inside("가람"), 4);
        assert_eq!(inside("한들동"), 4);
        assert!(atlas.is_area("한들동") && atlas.is_area("가람") && !atlas.is_area("박물관"));
        assert!(atlas.area("없는곳").is_none());
    }
}
