//! What is known of a place beyond its text: its kind, and whom and when it suits.
//!
//! A fact that the shop states stands. Any other is its kind's, from `data/kinds.toml`, and the
//! kind is recognised in the name and tags.

use std::sync::LazyLock;

use chrono::{Datelike, NaiveDate};
use regex::Regex;
use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use waypost_shared::{named_enum, search::Category};

use super::{names::without_brackets, patterns};

named_enum! {
    /// How much walking, climbing or exercise a visit takes.
    #[derive(Default)]
    Effort {
        #[default]
        Low = "low",
        Medium = "medium",
        High = "high",
    }
}

named_enum! {
    Season {
        Spring = "spring",
        Summer = "summer",
        Autumn = "autumn",
        Winter = "winter",
    }
}

named_enum! {
    TimeOfDay {
        Morning = "morning",
        Afternoon = "afternoon",
        /// After dinner, and after dark.
        Evening = "evening",
    }
}

named_enum! {
    Audience {
        Children = "children",
        Families = "families",
        Seniors = "seniors",
        Couples = "couples",
        Friends = "friends",
        Solo = "solo",
    }
}

impl Season {
    pub fn of(date: NaiveDate) -> Self {
        match date.month() {
            3..=5 => Self::Spring,
            6..=8 => Self::Summer,
            9..=11 => Self::Autumn,
            _ => Self::Winter,
        }
    }
}

/// The facts as the columns of `product` hold them. `None` is not stated.
#[derive(Debug, Clone, Default, PartialEq, FromRow, Serialize, Deserialize)]
pub struct Stated {
    /// On any scale. Higher is better known.
    pub popularity: Option<f64>,
    pub plannable: Option<bool>,
    pub place_kind: Option<String>,
    pub indoors: Option<bool>,
    pub effort: Option<String>,
    pub seasons: Option<Vec<String>>,
    pub times_of_day: Option<Vec<String>>,
    pub suits: Option<Vec<String>>,
}

/// One entry of `data/kinds.toml`, which explains the fields.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Kind {
    #[serde(rename = "id")]
    pub name: String,
    pub ko: String,
    pub en: String,
    category: Category,
    #[serde(default, deserialize_with = "patterns::optional")]
    named: Option<Regex>,
    #[serde(default, deserialize_with = "patterns::optional")]
    tagged: Option<Regex>,
    #[serde(default, deserialize_with = "patterns::optional")]
    described: Option<Regex>,
    pub minutes: Option<i64>,
    pub draw: f64,
    #[serde(default)]
    pub on_request: bool,
    indoors: Option<bool>,
    #[serde(default)]
    effort: Effort,
    #[serde(default)]
    pub seasons: Vec<Season>,
    #[serde(default)]
    pub evening: bool,
    #[serde(default)]
    pub suits: Vec<Audience>,
    #[serde(default)]
    pub shut_on_mondays: bool,
    #[serde(default)]
    pub concepts: Vec<String>,
}

impl Kind {
    pub fn all() -> &'static [Self] {
        #[derive(Deserialize)]
        struct File {
            kind: Vec<Kind>,
        }
        static FILE: LazyLock<File> =
            LazyLock::new(|| toml::from_str(include_str!("data/kinds.toml")).expect("tested"));
        &FILE.kind
    }

    /// By its id, or by what a Korean reader is shown.
    pub fn named(name: &str) -> Option<&'static Self> {
        let mut all = Self::all().iter();
        all.find(|kind| kind.name == name || kind.ko == name)
    }

    /// Whether a name says what kind of sight it is, as that of a market or a temple does.
    pub fn is_said_by(name: &str) -> bool {
        let sights = Self::all()
            .iter()
            .filter(|kind| kind.category == Category::Activity);
        sights
            .filter_map(|kind| kind.named.as_ref())
            .any(|words| words.is_match(name))
    }

    /// Its place in [`Self::all`].
    pub fn index(&self) -> usize {
        let mut all = Self::all().iter();
        all.position(|kind| kind.name == self.name).unwrap_or(0)
    }

    /// A name says more than a tag, and a tag more than a description.
    fn recognise(text: &Text) -> &'static Self {
        let of_category = || {
            let all = Self::all().iter();
            all.filter(|kind| kind.category == text.category)
        };
        let has = |pattern: &Option<Regex>, text: &str| {
            pattern.as_ref().is_some_and(|words| words.is_match(text))
        };

        // A Korean name ends in what the place is: a 사찰 박물관 is a museum.
        let name = without_brackets(text.name);
        let ends = of_category().filter_map(|kind| {
            let last = kind.named.as_ref()?.find_iter(&name).last()?;
            Some((last.end(), kind))
        });
        let by_name = ends.min_by_key(|(end, _)| std::cmp::Reverse(*end));

        let tags = text.tags.join(", ");
        by_name
            .map(|(_, kind)| kind)
            .or_else(|| of_category().find(|kind| has(&kind.tagged, &tags)))
            .or_else(|| of_category().find(|kind| has(&kind.described, text.description)))
            .or_else(|| of_category().next_back())
            .expect("each category has a kind")
    }
}

/// What facts are derived from.
pub struct Text<'a> {
    pub category: Category,
    pub name: &'a str,
    pub tags: &'a [String],
    pub description: &'a str,
}

/// Whether a place may be put in a plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Plannable {
    Yes,
    /// Only for a traveller who names it, as a road bridge or a campsite.
    OnRequest,
    /// The shop has said so.
    No,
}

/// Every fact, stated or derived.
#[derive(Debug, Clone)]
pub struct Facts {
    pub kind: &'static Kind,
    pub plannable: Plannable,
    /// `None` is unknown.
    pub indoors: Option<bool>,
    pub effort: Effort,
    /// Empty is all year.
    pub seasons: Vec<Season>,
    pub times_of_day: Vec<TimeOfDay>,
    /// Empty is anyone.
    pub suits: Vec<Audience>,
}

impl Facts {
    pub fn new(text: &Text, stated: &Stated) -> Self {
        let stated_kind = stated.place_kind.as_deref().and_then(Kind::named);
        let kind = stated_kind.unwrap_or_else(|| Kind::recognise(text));

        let plannable = match stated.plannable {
            Some(true) => Plannable::Yes,
            Some(false) => Plannable::No,
            None if kind.on_request => Plannable::OnRequest,
            None => Plannable::Yes,
        };
        let is_tagged_indoors = text.tags.iter().any(|tag| tag == "실내" || tag == "indoor");
        let effort = stated.effort.as_ref().and_then(|word| word.parse().ok());

        let mut usual_times = vec![TimeOfDay::Morning, TimeOfDay::Afternoon];
        if kind.evening {
            usual_times.push(TimeOfDay::Evening);
        }
        Self {
            kind,
            plannable,
            indoors: stated
                .indoors
                .or(is_tagged_indoors.then_some(true))
                .or(kind.indoors),
            effort: effort.unwrap_or(kind.effort),
            seasons: parsed(&stated.seasons).unwrap_or_else(|| kind.seasons.clone()),
            times_of_day: parsed(&stated.times_of_day).unwrap_or(usual_times),
            suits: parsed(&stated.suits).unwrap_or_else(|| kind.suits.clone()),
        }
    }
}

/// The table's constraints allow no word that does not parse.
fn parsed<T: std::str::FromStr>(words: &Option<Vec<String>>) -> Option<Vec<T>> {
    let words = words.as_ref().filter(|words| !words.is_empty())?;
    Some(words.iter().filter_map(|word| word.parse().ok()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::concepts;

    fn facts(category: Category, name: &str, tag: &str, stated: &Stated) -> Facts {
        let text = Text {
            category,
            name,
            tags: &[tag.into()],
            description: "",
        };
        Facts::new(&text, stated)
    }

    #[test]
    fn a_kind_comes_from_the_end_of_the_name_and_else_from_a_tag() {
        for (category, name, tag, kind) in [
            (Category::Activity, "한들사 성보박물관", "사찰", "museum"),
            (Category::Activity, "은모래해수욕장 (남쪽)", "", "beach"),
            (Category::Activity, "한들사", "사찰", "temple"),
            (Category::Activity, "한들대교", "명소", "road_bridge"),
            (Category::Activity, "한들 구름다리", "명소", "skywalk"),
            (Category::Activity, "한들", "", "sight"),
            (Category::Food, "한들 커피", "", "cafe"),
            (Category::Food, "커피골목 칼국수", "", "restaurant"),
            (Category::Food, "한들포차", "", "bar"),
            (Category::Lodging, "한들 오토캠핑장", "", "campsite"),
        ] {
            let found = facts(category, name, tag, &Stated::default());
            assert_eq!(found.kind.name, kind, "{name}");
        }
    }

    #[test]
    fn what_the_shop_states_wins_over_what_is_derived() {
        let derived = facts(Category::Activity, "한들대교", "", &Stated::default());
        assert_eq!(derived.plannable, Plannable::OnRequest);

        let stated = Stated {
            place_kind: Some("museum".into()),
            effort: Some("high".into()),
            ..Stated::default()
        };
        let own = facts(Category::Activity, "한들대교", "", &stated);
        assert_eq!(own.plannable, Plannable::Yes);
        assert_eq!(own.indoors, Some(true));
        assert_eq!(own.effort, Effort::High);
    }

    #[test]
    fn each_category_ends_in_a_kind_for_the_rest_and_every_concept_exists() {
        for category in Category::ALL {
            let rest = facts(*category, "", "", &Stated::default());
            assert_eq!(rest.plannable, Plannable::Yes);
        }
        for concept in Kind::all().iter().flat_map(|kind| &kind.concepts) {
            assert!(concepts::named(concept).is_some(), "{concept}");
        }
    }
}
