//! The text that a request is searched by.

use waypost_shared::plan::Conditions;

use crate::planning::wording::Language;

const WITH_CHILDREN: &str = "어린이 가족";

/// What to search for. Exclusions are left out, since a model would move towards them, not away.
pub fn query_text(conditions: &Conditions, unread: &[String]) -> String {
    let mut words: Vec<&str> = Vec::new();
    words.extend(conditions.area.as_deref());

    // The catalog is written in Korean, whatever the request's language.
    let wishes = conditions.include.iter().chain(&conditions.tastes);
    words.extend(wishes.map(|wish| Language::Korean.name(wish)));

    if conditions.children > 0 {
        words.push(WITH_CHILDREN);
    }
    for part in unread {
        if !conditions
            .exclude
            .iter()
            .any(|excluded| part.contains(excluded))
        {
            words.push(part);
        }
    }

    if words.is_empty() {
        words.extend(conditions.region.as_deref());
    }
    words.join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn in_busan() -> Conditions {
        Conditions {
            region: Some("부산".into()),
            ..Conditions::default()
        }
    }

    #[test]
    fn what_is_excluded_is_never_searched_for() {
        let conditions = Conditions {
            area: Some("해운대".into()),
            exclude: vec!["오이".into()],
            ..in_busan()
        };
        let unread = ["오이 알레르기".into(), "노을".into()];
        assert_eq!(query_text(&conditions, &unread), "해운대, 노을");
    }

    #[test]
    fn a_request_with_no_wishes_is_searched_by_its_region() {
        assert_eq!(query_text(&in_busan(), &[]), "부산");
    }
}
