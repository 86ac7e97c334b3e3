//! Korea's provinces and cities, their other spellings, and their best-known districts and landmarks.

use std::sync::LazyLock;

pub struct Region {
    pub name: &'static str,
    /// The English name first.
    pub spellings: Vec<&'static str>,
    /// Each landmark's spellings, the Korean name first.
    pub landmarks: Vec<Vec<&'static str>>,
    /// Its name is also an everyday word.
    pub ambiguous: bool,
}

pub fn regions() -> &'static [Region] {
    static REGIONS: LazyLock<Vec<Region>> = LazyLock::new(|| {
        let lines = include_str!("data/places.txt").lines().filter(|line| !line.starts_with('#'));
        lines.map(parse).collect()
    });
    &REGIONS
}

fn parse(line: &'static str) -> Region {
    let mut fields = line.split('|').map(str::trim);
    let mut field = || fields.next().unwrap_or_default();
    let name = field();
    Region {
        name: name.trim_start_matches('?'),
        ambiguous: name.starts_with('?'),
        spellings: field().split_whitespace().collect(),
        landmarks: field().split_whitespace().map(|landmark| landmark.split('=').collect()).collect(),
    }
}

pub fn region(spelling: &str) -> Option<&'static Region> {
    let spelling = spelling.trim();
    regions().iter().find(|region| {
        spelling.strip_suffix(['시', '군']) == Some(region.name)
            || spelling == region.name
            || region.spellings.iter().any(|other| other.eq_ignore_ascii_case(spelling))
    })
}

/// `부산광역시` and `Busan` as `부산`. A name that is not listed stays as it is.
pub fn usual_name(spelling: &str) -> &str {
    region(spelling).map_or(spelling.trim(), |region| region.name)
}
