//! Korea's provinces and cities, their other spellings, and their best-known districts and landmarks.

use std::sync::LazyLock;

use regex::Regex;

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
        let lines = include_str!("data/places.txt")
            .lines()
            .filter(|line| !line.starts_with('#'));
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
        landmarks: field()
            .split_whitespace()
            .map(|landmark| landmark.split('=').collect())
            .collect(),
    }
}

pub fn region(spelling: &str) -> Option<&'static Region> {
    let spelling = spelling.trim();
    regions().iter().find(|region| {
        spelling.strip_suffix(['시', '군']) == Some(region.name)
            || spelling == region.name
            || region
                .spellings
                .iter()
                .any(|other| other.eq_ignore_ascii_case(spelling))
    })
}

/// `부산광역시` and `Busan` as `부산`. A name that is not listed stays as it is.
pub fn usual_name(spelling: &str) -> &str {
    region(spelling).map_or(spelling.trim(), |region| region.name)
}

/// Every way that plain SQL may have written this region.
pub fn spellings(name: &str) -> Vec<String> {
    let known = region(name)
        .into_iter()
        .flat_map(|region| &region.spellings)
        .map(|spelling| (*spelling).into());
    known
        .chain(["", "시", "군"].map(|ending| format!("{name}{ending}")))
        .collect()
}

/// The region and district that an address begins with. A listed city wins over its province, as travellers name it.
pub fn locate(address: &str) -> Option<(&'static str, &str)> {
    static DISTRICT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"^\s*(?:([가-힣]{1,4}[시군구])(?:\s|$)|([가-힣]{2,4}?[시군구])[가-힣]+[읍면동로길])",
        )
        .expect("tested")
    });
    if let Some(whole) = region(address) {
        return Some((whole.name, ""));
    }
    let word = address.split_whitespace().next()?;
    let unspaced = || {
        word.char_indices()
            .rev()
            .map(|(at, _)| &word[..at])
            .filter(|start| start.ends_with(['도', '시']))
            .find(|start| region(start).is_some())
    };
    let first = if region(word).is_some() {
        word
    } else {
        unspaced()?
    };
    let (province, rest) = (region(first)?, &address.trim_start()[first.len()..]);
    let district = |text| {
        DISTRICT
            .captures(text)
            .map_or("", |found| found.extract::<1>().1[0])
    };
    let is_province = |region: &Region| {
        region
            .spellings
            .iter()
            .any(|name| name.starts_with(&region.name[..3]) && name.ends_with('도'))
    };
    let is_metropolis =
        |region: &Region| region.spellings.iter().any(|name| name.ends_with("광역시"));
    match region(district(rest))
        .filter(|city| is_province(province) && city.name != province.name && !is_metropolis(city))
    {
        Some(city) => Some((
            city.name,
            district(&rest.trim_start()[district(rest).len()..]),
        )),
        None => Some((province.name, district(rest))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_gives_its_region_and_district() {
        for (address, region, district) in [
            ("부산광역시 해운대구 구남로 1", "부산", "해운대구"),
            ("Busan", "부산", ""),
            ("강원특별자치도 강릉시 경포로 1", "강릉", ""),
            ("경상남도 창원시 성산구 중앙대로 1", "창원", "성산구"),
            ("경기도 광주시 행정타운로 1", "경기", "광주시"),
            ("제주특별자치도 서귀포시 중문로 1", "제주", "서귀포시"),
            ("경기도연천군전곡읍선사로1", "경기", "연천군"),
        ] {
            assert_eq!(locate(address), Some((region, district)));
        }
        assert_eq!(locate("부산진구 중앙대로 1"), None);
    }
}
