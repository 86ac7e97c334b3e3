//! The parts of a query that may name a place.

use std::sync::LazyLock;

use regex::Regex;

use super::{Reading, Vocabulary};
use crate::{catalog::places, search::terms};

/// A possible place, and the query without it.
#[derive(Debug, PartialEq)]
pub struct Spot {
    pub name: String,
    pub rest: String,
    /// A word such as 근처 says that it is one.
    pub is_marked: bool,
}

/// The likeliest first. `text` is [`super::plain`].
pub fn spots(text: &str, vocabulary: &Vocabulary) -> Vec<Spot> {
    static MARKED: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            r"^(?<name>.{2,}?) ?(?:근처|주변|인근|부근|근방|일대|쪽|앞|옆|에 ?있는|에서 가까운)(?:에서|에|의)?(?: |$|(?<glued>[가-힣]{2}))",
            r"(?:^| )(?:near|around|in|at|by|close to|next to) (?:the )?(?<name>.+)$",
        ]
        .map(|pattern| Regex::new(pattern).expect("tested"))
    });

    let mut spots = Vec::new();
    for found in MARKED.iter().filter_map(|pattern| pattern.captures(text)) {
        let all = found.get_match();
        let end = found.name("glued").map_or(all.end(), |it| it.start());
        let name = found["name"].trim();
        let rest = format!("{} {}", &text[..all.start()], &text[end..]);
        // In "부산 서면 근처" the words before the last are part of the rest.
        let last_word = name
            .rsplit_once(' ')
            .map(|(before, last)| (last, format!("{before} {rest}")));
        for (name, rest) in [(name, rest)].into_iter().chain(last_word) {
            let name = name.into();
            spots.push(Spot {
                name,
                rest,
                is_marked: true,
            });
        }
    }

    let reading = Reading::of(text, vocabulary);
    if reading.parts() > 1 || vocabulary.place(text).is_some() {
        let words = reading.words.iter().filter(|word| !word.is_a_thing);
        for word in words
            .filter(|word| places::region(&word.text).is_none())
            .take(2)
        {
            spots.push(Spot {
                name: word.text.clone(),
                rest: text.replacen(&word.text, " ", 1),
                is_marked: false,
            });
        }
    }
    spots
}

/// The ways in which products there may bear a place's name, the fullest first.
pub fn forms(name: &str) -> Vec<String> {
    #[rustfmt::skip]
    const ENDINGS: [&str; 11] = [
        "해수욕장", "터미널", "시장", "해변", "공원", "동", "역", "읍", "면", "구", "군",
    ];

    let korean = in_korean(name);
    let mut forms = vec![terms::key(&korean), terms::key(terms::stem(&korean))];
    let shorter = forms
        .iter()
        .find_map(|form| ENDINGS.iter().find_map(|it| form.strip_suffix(it)));
    forms.extend(shorter.map(String::from));
    forms.retain(|form| form.chars().count() > 1);
    forms.dedup();
    forms
}

/// `haeundae station` as 해운대역. A word that is not listed stays.
fn in_korean(name: &str) -> String {
    let translated = name.split(' ').map(|word| match word {
        "station" => "역",
        "beach" | "area" | "district" | "dong" | "gu" | "market" => "",
        _ if word.is_ascii() => places::korean_name(word).unwrap_or(word),
        _ => word,
    });
    translated.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_is_told_from_the_rest_with_or_without_a_space() {
        for (text, name, rest) in [
            ("서면맛집", "서면", "맛집"),
            ("남포동 근처 숙소", "남포동", "숙소"),
            ("남포동근처숙소", "남포동", "숙소"),
            ("cafes in gwangalli", "gwangalli", "cafes"),
            ("대연동돼지국밥", "대연동", "돼지국밥"),
        ] {
            let first = spots(text, &Vocabulary::default()).remove(0);
            assert_eq!((&*first.name, first.rest.trim()), (name, rest));
        }
        assert_eq!(spots("해운대", &Vocabulary::default()), []);
    }

    #[test]
    fn a_name_is_also_tried_without_its_ending() {
        assert_eq!(forms("haeundae station"), ["해운대역", "해운대"]);
        assert_eq!(forms("서면"), ["서면"]);
    }
}
