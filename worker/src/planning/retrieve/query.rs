//! The text that a request is searched by.

use waypost_shared::plan::{Conditions, Language};

use crate::planning::wording::Voice;

/// What any visitor looks for. The region's name is left out, as it would favour what is named
/// after the region.
const SIGHTSEEING: &str = "명소, 해변, 전망대, 시장, 마을, 박물관";
const UNDER_A_ROOF: &str = "실내, 박물관, 미술관, 수족관, 온천";
const WITH_CHILDREN: &str = "어린이 가족";

/// What to search for. Exclusions are left out, since a model would move towards them, not away.
pub fn query_text(conditions: &Conditions) -> String {
    let mut words: Vec<String> = conditions.area.iter().cloned().collect();

    // The catalog is written in Korean, whatever the request's language.
    let wishes = conditions.include.iter().chain(&conditions.tastes);
    words.extend(wishes.map(|wish| Voice(Language::Korean).name(wish)));

    if conditions.children > 0 {
        words.push(WITH_CHILDREN.into());
    }
    words.push(
        if conditions.indoors {
            UNDER_A_ROOF
        } else {
            SIGHTSEEING
        }
        .into(),
    );
    words.join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_the_region_nor_what_is_excluded_is_searched_for() {
        let conditions = Conditions {
            region: Some("부산".into()),
            area: Some("해운대".into()),
            exclude: vec!["오이".into()],
            ..Conditions::default()
        };
        assert_eq!(query_text(&conditions), format!("해운대, {SIGHTSEEING}"));
    }
}
