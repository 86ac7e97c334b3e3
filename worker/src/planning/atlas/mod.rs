//! A region's products by name, position and popularity: enough to know what a request's names
//! mean, and what is near what. It is pure, and `shelf` reads it from PostgreSQL.

mod area;
mod shelf;

use std::{
    collections::{HashMap, HashSet},
    sync::OnceLock,
};

use sqlx::FromRow;
use waypost_shared::search::Category;

pub use self::{area::Area, shelf::Shelf};
use crate::{
    catalog::{Position, names::key},
    search::{romanised, sound},
};

/// The place in the order of popularity at which fame is half that of the first.
const HALF_FAME_RANK: f64 = 8.0;
/// The share of their pairs of letters that two forms of one name have in common.
const LEAST_SIMILARITY: f64 = 0.66;

/// A product as the atlas is given it.
#[derive(Debug, Clone, FromRow)]
pub struct Listing {
    pub id: String,
    pub name: String,
    #[sqlx(try_from = "String")]
    pub category: Category,
    pub district: String,
    pub lat: Option<f64>,
    pub lng: Option<f64>,
    pub popularity: Option<f64>,
}

#[derive(Debug)]
pub struct Entry {
    pub id: String,
    pub name: String,
    /// The name as it is compared.
    pub key: String,
    pub category: Category,
    pub district: String,
    pub position: Option<Position>,
    /// From 0 to 1, by its place among the popular products of its category.
    pub fame: f64,
}

impl Entry {
    pub fn is_outing(&self) -> bool {
        matches!(self.category, Category::Activity | Category::Performance)
    }
}

#[derive(Default)]
pub struct Atlas {
    pub region: String,
    /// The better known first.
    entries: Vec<Entry>,
    fame: HashMap<String, f64>,
    neighbourhoods: OnceLock<HashSet<String>>,
    sounds: OnceLock<Vec<String>>,
}

impl Atlas {
    pub fn new(region: &str, mut listings: Vec<Listing>) -> Self {
        let popularity = |listing: &Listing| listing.popularity.unwrap_or(0.0);
        listings.sort_by(|a, b| {
            popularity(b)
                .total_cmp(&popularity(a))
                .then(a.id.cmp(&b.id))
        });

        // For each category: how many have been seen, and the last one's popularity and fame.
        let mut seen = HashMap::<Category, (f64, f64, f64)>::new();
        let mut entries = Vec::new();
        for listing in listings {
            let popularity = popularity(&listing);
            let (count, last, fame) = seen.entry(listing.category).or_default();
            if popularity != *last {
                *last = popularity;
                *fame = if popularity > 0.0 {
                    HALF_FAME_RANK / (HALF_FAME_RANK + *count)
                } else {
                    0.0
                };
            }
            *count += 1.0;
            entries.push(Entry {
                key: key(&listing.name),
                position: Position::of(listing.lat, listing.lng),
                fame: *fame,
                id: listing.id,
                name: listing.name,
                category: listing.category,
                district: listing.district,
            });
        }

        let known = entries.iter().filter(|entry| entry.fame > 0.0);
        Self {
            region: region.into(),
            fame: known.map(|entry| (entry.id.clone(), entry.fame)).collect(),
            entries,
            ..Self::default()
        }
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// Its name without brackets, or the region before it.
    pub fn short_name(&self, entry: &Entry) -> String {
        let name = crate::catalog::names::without_brackets(&entry.name);
        let prefix = format!("{} ", self.region);
        name.strip_prefix(&prefix).unwrap_or(&name).into()
    }

    pub fn fame(&self, id: &str) -> f64 {
        self.fame.get(id).copied().unwrap_or(0.0)
    }

    /// The products that have this very name.
    pub fn called(&self, name: &str) -> Vec<&Entry> {
        let wanted = key(name);
        let entries = self.entries.iter();
        entries.filter(|entry| entry.key == wanted).collect()
    }

    /// The products that a part or another form of a name may mean. If some are outings, only those.
    pub fn like(&self, name: &str) -> Vec<&Entry> {
        let wanted = key(name);
        let length = wanted.chars().count();
        if length < 2 {
            return Vec::new();
        }
        // A beach goes by either word.
        let twin = match wanted.strip_suffix("해변") {
            Some(name) => format!("{name}해수욕장"),
            None => wanted.replace("해수욕장", "해변"),
        };
        let mut found: Vec<_> = self.with_part(&wanted).collect();
        if !found.iter().any(|entry| entry.is_outing()) && twin != wanted {
            found.extend(self.with_part(&twin));
        }
        if found.iter().any(|entry| entry.is_outing()) {
            found.retain(|entry| entry.is_outing());
            return found;
        }
        // A short word is like too many names.
        if length > 3 {
            let outings = self.entries.iter().filter(|entry| entry.is_outing());
            let forms: Vec<_> = outings.filter(|it| is_form_of(&wanted, &it.key)).collect();
            if !forms.is_empty() {
                return forms;
            }
        }
        found
    }

    fn with_part<'s>(&'s self, part: &str) -> impl Iterator<Item = &'s Entry> {
        let entries = self.entries.iter();
        entries.filter(move |entry| entry.key.contains(part))
    }

    /// The best known product whose name, in Latin letters, has these sounds in this order.
    pub fn sounding_like(&self, parts: &[String]) -> Option<&Entry> {
        let sounds = self.sounds.get_or_init(|| {
            let keys = self.entries.iter().map(|entry| sound_of(&entry.key));
            keys.collect()
        });
        let has_all = |mut rest: &str| {
            parts
                .iter()
                .all(|part| match rest.split_once(part.as_str()) {
                    Some((_, after)) => {
                        rest = after;
                        true
                    }
                    None => false,
                })
        };
        let entries = self.entries.iter().zip(sounds);
        let matching = entries.filter(|(entry, sound)| entry.is_outing() && has_all(sound));
        let shortest = matching.min_by_key(|(entry, sound)| (entry.fame == 0.0, sound.len()));
        shortest.map(|(entry, _)| entry)
    }

    /// Up to `count` products of a category, the nearest first.
    pub fn nearest(&self, category: Category, to: Position, count: usize) -> Vec<&Entry> {
        let of_category = self.entries.iter().filter(|it| it.category == category);
        let mut all: Vec<_> = of_category
            .filter_map(|entry| Some((to.km_to(entry.position?), entry)))
            .collect();
        let nearer = |a: &(f64, &Entry), b: &(f64, &Entry)| {
            a.0.total_cmp(&b.0).then_with(|| a.1.id.cmp(&b.1.id))
        };
        if all.len() > count {
            all.select_nth_unstable_by(count, nearer);
            all.truncate(count);
        }
        all.sort_by(nearer);
        all.into_iter().map(|(_, entry)| entry).collect()
    }

    /// The middle of the products that have this word in their names.
    pub fn middle_of_namesakes(&self, word: &str) -> Option<Position> {
        middle_of(self.with_part(word))
    }

    /// The middle of the region's products.
    pub fn centre(&self) -> Option<Position> {
        middle_of(self.entries.iter())
    }
}

/// A name as [`Atlas::sounding_like`] compares it, whether it is in Hangul or in Latin letters.
pub fn sound_of(word: &str) -> String {
    if word.is_ascii() {
        return sound(word.bytes());
    }
    sound(romanised(&Vec::from_iter(word.chars())))
}

fn middle_of<'e>(entries: impl Iterator<Item = &'e Entry>) -> Option<Position> {
    Position::median(&Vec::from_iter(entries.filter_map(|entry| entry.position)))
}

/// Whether a name is a longer one with a piece left out of its middle, or is spelled much like it.
fn is_form_of(said: &str, name: &str) -> bool {
    let two_letters = "가가".len();
    let is_cut_at = |at: usize| {
        let (start, end) = said.split_at(at);
        let after_start = name.split_once(start).map(|(_, rest)| rest);
        start.len() >= two_letters
            && end.len() >= two_letters
            && after_start.is_some_and(|rest| rest.ends_with(end))
    };
    let is_spelled_alike = || {
        said.chars().next() == name.chars().next()
            && strsim::sorensen_dice(said, name) >= LEAST_SIMILARITY
    };
    said.char_indices().any(|(at, _)| is_cut_at(at)) || is_spelled_alike()
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// Outings, each with its district, how many kilometres east it is, and its popularity.
    pub fn atlas(places: &[(&str, &str, f64, f64)]) -> Atlas {
        let listing = |(name, district, east, popularity): &(&str, &str, f64, f64)| Listing {
            id: (*name).into(),
            name: (*name).into(),
            category: Category::Activity,
            district: (*district).into(),
            lat: Some(35.0),
            lng: Some(129.0 + east / 91.0),
            popularity: Some(*popularity),
        };
        Atlas::new("부산", places.iter().map(listing).collect())
    }

    #[test]
    fn fame_goes_by_rank_whatever_the_scale() {
        let atlas = atlas(&[
            ("a", "", 0.0, 9e9),
            ("b", "", 0.0, 0.2),
            ("c", "", 0.0, 0.2),
            ("d", "", 0.0, 0.0),
        ]);
        assert_eq!(atlas.fame("a"), 1.0);
        assert!(atlas.fame("b") > 0.8 && atlas.fame("b") == atlas.fame("c"));
        assert_eq!(atlas.fame("d"), 0.0);
    }

    #[test]
    fn a_name_is_found_by_a_part_by_a_shorter_form_and_by_its_sound() {
        let atlas = atlas(&[
            ("한들해상케이블카", "", 0.0, 1.0),
            ("미들 공원", "", 0.0, 1.0),
        ]);
        for said in ["케이블카", "한들 케이블카"] {
            assert_eq!(atlas.like(said)[0].name, "한들해상케이블카");
        }
        assert!(atlas.like("한들공원").is_empty());
        let parts = ["Mideul", "공원"].map(|word| sound_of(&word.to_lowercase()));
        assert_eq!(atlas.sounding_like(&parts).unwrap().name, "미들 공원");
    }
}
