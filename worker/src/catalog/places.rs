//! Korea's provinces and cities, their other spellings, and their best-known districts and
//! landmarks.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;

/// A province or a city: one line of `data/places.txt`.
pub struct Region {
    /// The short Korean name, such as `부산`.
    pub name: &'static str,
    /// The English name first.
    pub spellings: Vec<&'static str>,
    /// Each landmark's spellings, the Korean name first.
    pub landmarks: Vec<Vec<&'static str>>,
    /// Its name is also an everyday word.
    pub ambiguous: bool,
}

impl Region {
    /// Reads `name | spellings | landmarks`.
    fn parse(line: &'static str) -> Self {
        let mut fields = line.split('|').map(str::trim);
        let name = fields.next().unwrap_or_default();
        let spellings = fields.next().unwrap_or_default();
        let landmarks = fields.next().unwrap_or_default();
        Self {
            name: name.trim_start_matches('?'),
            ambiguous: name.starts_with('?'),
            spellings: spellings.split_whitespace().collect(),
            landmarks: landmarks
                .split_whitespace()
                .map(|landmark| landmark.split('=').collect())
                .collect(),
        }
    }

    fn is_spelled(&self, spelling: &str) -> bool {
        spelling == self.name
            || spelling.strip_suffix(['시', '군']) == Some(self.name)
            || self
                .spellings
                .iter()
                .any(|known| known.eq_ignore_ascii_case(spelling))
    }

    /// A province has a long name in 도 that starts as its short one does: 충청북도 for 충북.
    fn is_province(&self) -> bool {
        let Some(first_syllable) = self.name.chars().next() else {
            return false;
        };
        self.spellings
            .iter()
            .any(|name| name.starts_with(first_syllable) && name.ends_with('도'))
    }

    fn is_metropolis(&self) -> bool {
        self.spellings.iter().any(|name| name.ends_with("광역시"))
    }

    /// Whether `city`, written after this region in an address, is a region inside it. A metropolis
    /// is in no province, so the 광주시 of 경기도 is only its namesake.
    fn may_contain(&self, city: &Region) -> bool {
        self.is_province() && city.name != self.name && !city.is_metropolis()
    }
}

/// Every listed region, in the order of the file.
pub fn regions() -> &'static [Region] {
    static REGIONS: LazyLock<Vec<Region>> = LazyLock::new(|| {
        include_str!("data/places.txt")
            .lines()
            .filter(|line| !line.starts_with('#'))
            .map(Region::parse)
            .collect()
    });
    &REGIONS
}

/// The region with this name or spelling.
pub fn region(spelling: &str) -> Option<&'static Region> {
    let spelling = spelling.trim();
    regions().iter().find(|region| region.is_spelled(spelling))
}

/// `부산광역시` and `Busan` as `부산`. A name that is not listed stays as it is.
pub fn usual_name(spelling: &str) -> &str {
    region(spelling).map_or(spelling.trim(), |region| region.name)
}

/// The Korean name of a listed region or landmark, by any of its spellings.
pub fn korean_name(spelling: &str) -> Option<&'static str> {
    let mut landmarks = regions().iter().flat_map(|region| &region.landmarks);
    let landmark = landmarks.find(|spellings| spellings.contains(&spelling));
    landmark
        .map(|spellings| spellings[0])
        .or_else(|| Some(region(spelling)?.name))
}

/// Every way that plain SQL may have written this region.
pub fn spellings(name: &str) -> Vec<String> {
    let mut spellings = Vec::new();
    if let Some(region) = region(name) {
        spellings.extend(region.spellings.iter().copied().map(String::from));
    }
    for ending in ["", "시", "군"] {
        spellings.push(format!("{name}{ending}"));
    }
    spellings
}

/// Where an address is.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Location<'a> {
    /// The region's usual name.
    pub region: &'static str,
    /// Empty if the address names none.
    pub district: &'a str,
}

/// The region and district that an address begins with. A listed city wins over its province, as
/// travellers name it.
pub fn locate(address: &str) -> Option<Location<'_>> {
    if let Some(whole) = region(address) {
        return Some(Location {
            region: whole.name,
            district: "",
        });
    }

    let (outer, rest) = split_region(address)?;
    let district = leading_district(rest);
    if let Some(city) = region(district)
        && outer.may_contain(city)
    {
        let after_city = &rest.trim_start()[district.len()..];
        return Some(Location {
            region: city.name,
            district: leading_district(after_city),
        });
    }
    Some(Location {
        region: outer.name,
        district,
    })
}

/// The region and district that a row's columns point to. A stated region wins over the address, but
/// if it is a province, a listed city inside it wins in turn.
pub fn pinpoint(
    stated: Option<&str>,
    district: &str,
    address: &str,
) -> Option<(&'static str, String)> {
    let located = |text: &str| {
        let text = with_listed_name(text);
        locate(&text).map(|found| (found.region, found.district.to_owned()))
    };
    let Some(stated) = stated else {
        return located(address);
    };
    let alone = located(stated)?;
    if !region(alone.0).is_some_and(Region::is_province) {
        return Some(alone);
    }

    let listed = with_listed_name(address);
    let is_in_it = split_region(&listed).is_some_and(|(outer, _)| outer.name == alone.0);
    let in_full = match is_in_it || address.starts_with(stated) {
        true => address.to_owned(),
        false => format!("{stated} {address}"),
    };
    // A city may be written without its 시.
    let fuller = [
        format!("{stated} {district}"),
        format!("{stated} {district}시"),
        in_full,
    ];
    let mut cities = fuller.iter().filter_map(|text| located(text));
    Some(
        cities
            .find(|(region, _)| *region != alone.0)
            .unwrap_or(alone),
    )
}

/// The address, with a listed name in place of a short official one such as 강원자치도, or of the city
/// that 전남 and 광주 have merged into. Of that city, only what was 광주 is divided into 구.
fn with_listed_name(address: &str) -> Cow<'_, str> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        let merged = "(?:전남 ?광주|광주 ?전남)(?: ?통합)?(?: ?특별시|시)?|광주(?:통합)?특별시";
        let short = "(강원|전북|제주|세종)(?:도|시)? ?(?:특별 ?자치|자치|특자)[도시]";
        Regex::new(&format!(r"^\s*(?:{merged}|{short})")).expect("tested")
    });
    let Some(found) = NAME.captures(address) else {
        return address.into();
    };
    let rest = &address[found[0].len()..];
    let name = match found.get(1) {
        Some(name) => name.as_str(),
        None if leading_district(rest).ends_with('구') => "광주",
        None => "전남",
    };
    format!("{name} {}", rest.trim_start()).into()
}

/// The region that an address begins with, and the rest of the address.
fn split_region(address: &str) -> Option<(&'static Region, &str)> {
    let address = address.trim_start();
    let word = address.split_whitespace().next()?;
    if let Some(found) = region(word) {
        return Some((found, &address[word.len()..]));
    }
    // The address may be written without spaces. The longest start that is a region wins.
    for (length, _) in word.char_indices().rev() {
        let (start, rest) = address.split_at(length);
        if start.ends_with(['도', '시'])
            && let Some(found) = region(start)
        {
            return Some((found, rest));
        }
    }
    None
}

/// The 시, 군 or 구 that the text begins with, or nothing.
fn leading_district(text: &str) -> &str {
    static DISTRICT: LazyLock<Regex> = LazyLock::new(|| {
        let own_word = r"([가-힣]{1,4}[시군구])(?:\s|$)";
        let joined_to_street = r"([가-힣]{2,4}?[시군구])[가-힣]+[읍면동로길]";
        Regex::new(&format!(r"^\s*(?:{own_word}|{joined_to_street})")).expect("tested")
    });
    let Some(found) = DISTRICT.captures(text) else {
        return "";
    };
    let (_, [district]) = found.extract();
    district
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
            assert_eq!(locate(address), Some(Location { region, district }));
        }
        assert_eq!(locate("부산진구 중앙대로 1"), None);
    }

    #[test]
    fn a_city_is_found_in_any_column_and_under_any_name_of_its_province() {
        const MERGED: &str = "전남광주통합특별시";

        for (stated, district, address, region) in [
            (Some("전라남도"), "여수시", "", "여수"),
            (Some("전라남도"), "여수", "", "여수"),
            (Some("전라남도"), "", "전남 여수시 돌산로 1", "여수"),
            (Some("전남"), "", "여수시 돌산로 1", "여수"),
            (Some("전남"), "곡성군", "", "전남"),
            (Some("전남"), "", "강원도 강릉시 경포로 1", "전남"),
            (Some("부산"), "", "경상남도 양산시 중앙로 1", "부산"),
            (Some("경기도"), "광주시", "", "경기"),
            (Some(MERGED), "광산구", "", "광주"),
            (Some(MERGED), "", "전남광주통합특별시 북구 용봉로 1", "광주"),
            (None, "", "전남광주통합특별시 여수시 돌산로 1", "여수"),
            (None, "", "전남광주 여수시 돌산로 1", "여수"),
            (None, "", "전남광주통합특별시 광산구 상무대로 1", "광주"),
            (None, "", "강원자치도 강릉시 경포로 1", "강릉"),
            (None, "", "전북자치도 전주시 완산구 기린대로 1", "전주"),
        ] {
            let found = pinpoint(stated, district, address).map(|(region, _)| region);
            assert_eq!(found, Some(region), "{stated:?} {district} {address}");
        }
    }
}
