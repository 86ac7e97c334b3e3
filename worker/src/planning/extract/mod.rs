//! Reads a trip request in Korean or English. It is pure: a grammar over the word lists in `data/`.
//!
//! Promise: nothing is dropped silently. What was defaulted is in `assumed`, and what no rule read
//! is in `unread`. A clause that was read only in part, and so perhaps wrongly, is in `unsure`.
//!
//! Each of [`rules::ALL`] looks for its own words in the text, sets its conditions, and takes those
//! words out. A new kind of wish is a file in `rules/`, its word lists, and a line in that list.

mod follow_up;
mod form;
mod grammar;
mod rules;
mod text;
mod things;
mod words;

use std::{ops::Range, sync::Arc};

use chrono::NaiveDate;
use waypost_shared::plan::{Conditions, Language};

pub use self::follow_up::{Amendment, Verdict, read_follow_up};
use self::{
    rules::{Budget, Marker, RegionMention},
    text::{Mentions, Text},
    things::Thing,
};
use super::{atlas::Atlas, wording::language_of};

pub const DEFAULT_DAYS: u32 = 3;
pub const DEFAULT_ADULTS: u32 = 2;

/// The catalog's own regions, each with one of its districts. It is sorted.
pub type Districts = [(String, String)];

/// What the grammar is told of the catalog.
#[derive(Clone, Default)]
pub struct Known {
    districts: Arc<Districts>,
    /// That of the request's [`destination`].
    pub(super) atlas: Arc<Atlas>,
}

impl Known {
    pub fn new(districts: Arc<Districts>) -> Self {
        Self {
            districts,
            atlas: Arc::default(),
        }
    }

    /// Those that are on sale.
    pub fn regions(&self) -> Vec<&str> {
        let mut regions = Vec::from_iter(self.districts.iter().map(|(region, _)| region.as_str()));
        regions.dedup();
        regions
    }
}

#[derive(Debug, Default)]
pub struct Reading {
    pub conditions: Conditions,
    pub assumed: Vec<String>,
    pub unread: Vec<String>,
    pub unsure: Vec<String>,
    /// Parts of the request that cannot all be true.
    pub contradiction: Option<Vec<String>>,
    /// A date that is in no calendar, as it was written.
    pub impossible_date: Option<String>,
    pub language: Language,
}

impl Reading {
    /// What a request that says nothing would mean.
    fn of_silence(language: Language) -> Self {
        Self {
            conditions: Conditions {
                days: DEFAULT_DAYS,
                adults: DEFAULT_ADULTS,
                ..Conditions::default()
            },
            assumed: ["start_date", "days", "adults", "pace"]
                .map(String::from)
                .into(),
            language,
            ..Self::default()
        }
    }

    fn assume(&mut self, condition: &str) {
        if !self.is_assumed(condition) {
            self.assumed.push(condition.into());
        }
    }

    fn state(&mut self, condition: &str) {
        self.assumed.retain(|assumed| assumed != condition);
    }

    fn is_assumed(&self, condition: &str) -> bool {
        self.assumed.iter().any(|assumed| assumed == condition)
    }
}

/// A request while it is being read: its text, and what each rule leaves for those after it.
struct Request<'a> {
    text: Text,
    today: NaiveDate,
    known: &'a Known,
    /// It starts with the defaults, or in a follow-up with the earlier conditions.
    reading: Reading,
    is_follow_up: bool,
    regions: Vec<RegionMention>,
    /// The places, dishes and concepts that it names, in its order.
    things: Vec<Thing>,
    /// Its mentions of single days of the trip.
    markers: Vec<Marker>,
    /// Where it speaks of the way there, and of the way home.
    outward: Vec<Range<usize>>,
    homeward: Vec<Range<usize>>,
    budget: Option<Budget>,
}

impl<'a> Request<'a> {
    fn new(text: &str, today: NaiveDate, known: &'a Known) -> Self {
        let text = Text::new(text);
        Self {
            reading: Reading::of_silence(language_of(&text.whole)),
            text,
            today,
            known,
            is_follow_up: false,
            regions: Vec::new(),
            things: Vec::new(),
            markers: Vec::new(),
            outward: Vec::new(),
            homeward: Vec::new(),
            budget: None,
        }
    }

    fn conditions(&mut self) -> &mut Conditions {
        &mut self.reading.conditions
    }

    /// The one value that the mentions come to. If they cannot all be true, that is noted.
    fn agreed<T: PartialEq>(&mut self, mentions: Mentions<T>) -> Option<T> {
        self.text.settle(mentions).unwrap_or_else(|parts| {
            self.reading.contradiction = Some(parts);
            None
        })
    }

    fn read(mut self) -> Reading {
        for rule in rules::ALL {
            rule(&mut self);
        }
        self.reading.unread = words::leftovers(&self.text);
        self.reading.unsure = words::partly_read(&self.text);
        self.reading
    }
}

pub fn read(text: &str, today: NaiveDate, known: &Known) -> Reading {
    Request::new(text, today, known).read()
}

/// As [`read`], knowing only the catalog's districts and none of its names.
pub fn extract(text: &str, today: NaiveDate, districts: &Districts) -> Reading {
    read(text, today, &Known::new(districts.into()))
}

/// The region that the text wants to go to, whose atlas [`read`] should be given.
pub fn destination(text: &str, known: &Known) -> Option<String> {
    let mut request = Request::new(text, NaiveDate::default(), known);
    for rule in rules::FOR_THE_REGION {
        rule(&mut request);
    }
    request.reading.conditions.region
}

/// Compiles most of the grammar, so that the first request does not wait for it.
pub fn warm_up(today: NaiveDate) {
    for text in [
        "8월 3일 금요일 저녁 7시 도착, 부산 2박3일 5살 아이랑 지하철로, 인당 20만원, 숙소는 서면. \
         둘째 날은 바다가 좋겠고 오이랑 회는 빼고 밀면은 꼭",
        "My wife and I are in Busan from Aug 3 to 5. We must see Busan Tower, and no pork please.",
    ] {
        extract(text, today, &[]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::planning::atlas::tests::atlas;

    /// A Monday.
    pub const TODAY: NaiveDate = NaiveDate::from_ymd_opt(2027, 8, 2).unwrap();

    pub fn known() -> Known {
        let districts = ["기장군", "해운대구"].map(|district| ("부산".into(), district.into()));
        Known {
            districts: districts.into(),
            atlas: Arc::new(atlas(&[
                ("한들문화마을", "사하구", 0.0, 9.0),
                ("은모래해상케이블카", "서구", 2.0, 5.0),
                ("미리내사 (부산)", "기장군", 20.0, 7.0),
            ])),
        }
    }

    /// The reading of these words in a request for 부산.
    pub fn reading(words: &str) -> Reading {
        let region = if words.is_ascii() { "Busan" } else { "부산" };
        read(&format!("{region}\n{words}"), TODAY, &known())
    }

    /// The conditions of words that must be read whole.
    #[track_caller]
    pub fn conditions(words: &str) -> Conditions {
        let reading = reading(words);
        assert_eq!(reading.unread, [""; 0], "{words}");
        assert_eq!(reading.contradiction, None, "{words}");
        reading.conditions
    }

    /// Makes a request long, and says nothing.
    const SMALL_TALK: &str = "안녕하세요. 늘 좋은 정보만 얻어가다가 처음으로 글을 올립니다. 휴가 결재가 이제야 나서 \
                              급하게 알아보고 있어요. 두서없는 글이지만 잘 부탁드립니다. \
                              글 쓰는 재주가 없어서 며칠을 망설였습니다. 읽어 주셔서 미리 감사드려요.\n";

    #[test]
    fn a_sentence_that_is_read_only_in_part_is_quoted_whole() {
        let unsure = "예산은 통장을 털어서 90만원입니다";
        let reading = reading(&format!("{SMALL_TALK}어른 셋이에요\n{unsure}"));
        assert_eq!(reading.unsure, [unsure]);
    }

    #[test]
    fn of_two_level_regions_in_a_long_text_the_first_is_assumed() {
        let reading = reading(&format!("{SMALL_TALK}요즘 포항 소식이 궁금하네요"));
        assert_eq!(reading.conditions.region.as_deref(), Some("부산"));
        assert_eq!(reading.contradiction, None);
    }

    #[test]
    fn what_only_looks_like_a_condition_sets_none() {
        let read = |words| reading(&format!("{SMALL_TALK}{words}")).conditions;
        assert_eq!(read("남편이랑 저, 뱃속에 7개월 된 아가랑요").children, 0);
        assert_eq!(read("쌍둥이 자매 둘이 가요").children, 0);
        assert_eq!(read("9월 11일 토 도착, 12일 일 저녁 6시 출발").days, 2);
        assert!(!read("잡았던 숙소는 취소했고 새로 구해주세요").own_lodging);
    }

    #[test]
    fn greetings_bullets_and_emoji_change_nothing_and_are_not_quoted() {
        let untidy = conditions(
            "안녕하세요~ 😊\n1. 8월 20일부터 2박\n2) 어른 셋\n✔ 회는 빼고요ㅠㅠ\n감사합니다!",
        );
        assert_eq!(untidy, conditions("8월 20일부터 2박, 어른 셋, 회는 빼고"));
    }
}
