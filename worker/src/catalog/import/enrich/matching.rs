//! Which product a row is of, by its name and how far away it is.

use sqlx::FromRow;
use waypost_shared::search::Category;

use crate::catalog::{
    Position,
    facts::{Facts, Stated, Text},
    import::{row::Addition, values::pattern},
    names::{is_one_place, key},
};

/// Two maps may mark a mountain or an island this far apart.
const SAME_NAME_KM: f64 = 3.0;
const LIKE_NAME_KM: f64 = 0.8;
/// A degree of latitude is longer than this many kilometres everywhere.
const LEAST_KM_PER_DEGREE: f64 = 110.0;
/// The share of their pairs of letters that two spellings of one name have in common.
const LEAST_SIMILARITY: f64 = 0.6;
/// Of two equally good names, the nearer wins if the other is this many times as far away.
const CLEARLY_FURTHER: f64 = 2.0;
/// Distances below this say nothing, as positions are not that exact.
const LEAST_TELLING_KM: f64 = 0.1;
const RIVALS_NAMED: usize = 4;

/// A product that has a position.
#[derive(FromRow)]
pub struct Known {
    pub id: String,
    pub name: String,
    #[sqlx(try_from = "String")]
    pub category: Category,
    pub lat: f64,
    pub lng: f64,
    pub source: Option<String>,
}

impl Known {
    fn position(&self) -> Position {
        Position {
            lat: self.lat,
            lng: self.lng,
        }
    }
}

pub enum Match<'a> {
    /// One place, which may be in the catalog under several ids.
    Place(Vec<&'a Known>),
    /// The products that it could be, in words.
    Ambiguous(Vec<String>),
    None,
}

/// How alike two names are, from the least to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    /// They are spelled much alike.
    Similar,
    /// One holds the other.
    Within,
    /// One only adds a word such as "beach" to the other.
    Shortened,
    Same,
}

struct Candidate<'a> {
    product: &'a Known,
    key: &'a str,
    likeness: Likeness,
    km: f64,
}

pub struct Matcher {
    /// From south to north, each with the key of its name.
    products: Vec<(Known, String)>,
}

impl Matcher {
    pub fn new(mut products: Vec<Known>) -> Self {
        products.sort_by(|a, b| a.lat.total_cmp(&b.lat));
        let with_key = |product: Known| {
            let key = key(&product.name);
            (product, key)
        };
        Self {
            products: products.into_iter().map(with_key).collect(),
        }
    }

    /// Each name in the row, and what it is of.
    pub fn find<'r>(&self, row: &'r Addition) -> Vec<(&'r str, Match<'_>)> {
        // A comma or a 과 may be part of one name.
        let whole = self.candidates(&row.name, row);
        if whole.iter().any(|found| found.likeness == Likeness::Same) {
            return vec![(&row.name, decide(whole))];
        }
        let of_name = |name| (name, decide(self.candidates(name, row)));
        names_in(&row.name).into_iter().map(of_name).collect()
    }

    fn candidates(&self, name: &str, row: &Addition) -> Vec<Candidate<'_>> {
        let Some(at) = row.position else {
            return Vec::new();
        };
        let reach = SAME_NAME_KM / LEAST_KM_PER_DEGREE;
        let south = self
            .products
            .partition_point(|(it, _)| it.lat < at.lat - reach);
        let north = self
            .products
            .partition_point(|(it, _)| it.lat < at.lat + reach);

        let wanted = key(name);
        let mut candidates = Vec::new();
        for (product, key) in &self.products[south..north] {
            let km = at.km_to(product.position());
            if km > SAME_NAME_KM || row.category.is_some_and(|it| it != product.category) {
                continue;
            }
            let is_near_enough = |likeness| likeness >= Likeness::Shortened || km <= LIKE_NAME_KM;
            if let Some(likeness) = likeness(&wanted, key)
                && is_near_enough(likeness)
                && (likeness >= Likeness::Shortened || !is_another_kind(name, product))
            {
                candidates.push(Candidate {
                    product,
                    key,
                    likeness,
                    km,
                });
            }
        }
        candidates
    }
}

/// The places that one cell names, as in `한들공원, 한들타워` or `한들포와 미들포`.
pub fn names_in(cell: &str) -> Vec<&str> {
    let names = pattern!(r"[,/&·]|[와과] | 및 | and ")
        .split(cell)
        .map(str::trim);
    names.filter(|name| !name.is_empty()).collect()
}

fn likeness(one: &str, other: &str) -> Option<Likeness> {
    let (short, long) = if one.len() <= other.len() {
        (one, other)
    } else {
        (other, one)
    };
    let says_only_what_it_is = pattern!("^(?:해수욕장|해변|유원지|공원|본관|본점|beach|park)$");
    if short.chars().count() < 2 {
        None
    } else if short == long {
        Some(Likeness::Same)
    } else if long
        .strip_prefix(short)
        .is_some_and(|rest| says_only_what_it_is.is_match(rest))
    {
        Some(Likeness::Shortened)
    } else if long.contains(short) {
        Some(Likeness::Within)
    } else {
        (strsim::sorensen_dice(one, other) >= LEAST_SIMILARITY).then_some(Likeness::Similar)
    }
}

/// Whether both names say what they are, and differ: a village is not the museum in it.
fn is_another_kind(name: &str, product: &Known) -> bool {
    let kind_of = |name| {
        let text = Text {
            category: product.category,
            name,
            tags: &[],
            description: "",
        };
        &Facts::new(&text, &Stated::default()).kind.name
    };
    let unsaid = kind_of("");
    let theirs = kind_of(&product.name);
    theirs != unsaid && theirs != kind_of(name)
}

fn decide(mut candidates: Vec<Candidate<'_>>) -> Match<'_> {
    let Some(best) = candidates.iter().map(|found| found.likeness).max() else {
        return Match::None;
    };
    candidates.retain(|found| found.likeness == best);
    candidates.sort_by(|a, b| a.km.total_cmp(&b.km));

    let nearest = &candidates[0];
    let (twins, others): (Vec<_>, Vec<_>) = candidates.iter().partition(|found| {
        let km = nearest.product.position().km_to(found.product.position());
        found.key == nearest.key && is_one_place(nearest.key, found.key, km)
    });
    let is_rival =
        |found: &&Candidate| found.km < nearest.km.max(LEAST_TELLING_KM) * CLEARLY_FURTHER;
    if !others.iter().any(is_rival) {
        return Match::Place(twins.iter().map(|found| found.product).collect());
    }

    let described = candidates.iter().take(RIVALS_NAMED).map(|found| {
        let Known { id, name, .. } = found.product;
        format!("{name} ({id}, {:.0} m away)", found.km * 1000.0)
    });
    Match::Ambiguous(described.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What a row at the origin is of, among products that are each so many kilometres north.
    fn matched(name: &str, products: &[(&str, f64)]) -> Vec<String> {
        let known = |(name, km): &(&str, f64)| Known {
            id: format!("{name}@{km}"),
            name: (*name).into(),
            category: Category::Activity,
            lat: 35.0 + km / 111.2,
            lng: 129.0,
            source: None,
        };
        let row = Addition {
            name: name.into(),
            position: Position::of(Some(35.0), Some(129.0)),
            category: None,
            description: String::new(),
            tags: Vec::new(),
            duration_min: None,
            min_age: None,
            hours: None,
            facts: Stated::default(),
        };
        let matcher = Matcher::new(products.iter().map(known).collect());
        let said = |(_, found)| match found {
            Match::Place(all) => Vec::from_iter(all.iter().map(|it| it.id.as_str())).join("+"),
            Match::Ambiguous(_) => "ambiguous".into(),
            Match::None => "none".into(),
        };
        matcher.find(&row).into_iter().map(said).collect()
    }

    #[test]
    fn a_better_name_wins_over_a_nearer_product() {
        let products = [("은모래 관광특구", 0.1), ("은모래해수욕장", 0.6)];
        assert_eq!(matched("은모래", &products), ["은모래해수욕장@0.6"]);
    }

    #[test]
    fn a_namesake_far_away_and_a_museum_of_the_place_are_not_the_place() {
        assert_eq!(matched("한들사", &[("한들사", 9.0)]), ["none"]);
        assert_eq!(matched("한들마을", &[("한들마을 박물관", 0.1)]), ["none"]);
    }

    #[test]
    fn two_like_names_at_like_distances_are_ambiguous() {
        let products = [("동쪽 한들공원", 0.3), ("서쪽 한들공원", 0.4)];
        assert_eq!(matched("한들공원", &products), ["ambiguous"]);
    }

    #[test]
    fn one_place_under_two_ids_and_two_places_in_one_cell_are_all_matched() {
        let products = [("한들공원", 0.1), ("한들 공원", 0.2), ("한들타워", 0.2)];
        assert_eq!(
            matched("한들공원, 한들타워", &products),
            ["한들공원@0.1+한들 공원@0.2", "한들타워@0.2"]
        );
    }
}
