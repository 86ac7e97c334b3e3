//! Single days of the trip: `둘째 날`, `3일차`, `on the last day`.

use std::ops::Range;

use crate::planning::extract::{
    Request,
    text::{Mentions, Text},
};

const ORDINAL_DAY: &str = concat!(
    r"(?<![월달])(?<![월달]\s)(?<!새해\s)(?<!연휴\s)(?<!마지)(?<ordinal>{ordinal}) 날(?!짜|씨)",
    r"|(?<![0-9])(?<n>[0-9]{1,2}) 일 (?:차|째)|(?<second>이튿날|(?:가운데|중간) 날(?=[은엔])|(?<=[,고]\s)다음 날(?=[은엔]| (?:아침|점심|저녁)[은엔]))|(?<last>(?:돌아오는|떠나는|오는) 날(?=[은엔]|에는)(?![은]? [0-9]))|(?<day_count>{day_count})째|(?<first>도착(?:하는|한)? 날(?=[은엔]))|(?<![^;])(?<n2>[1-9]) 일(?= [:-] [^0-9])",
    r"|(?<![a-z])day (?<n1>{n})(?![0-9]| [/:.][0-9])",
    r"|(?<ordinal1>{ordinal}) (?:full)? (?:day|night(?!s)|evening|morning)(?![a-z]| of (?:{month}|{offset} month))",
);

pub struct Marker {
    pub span: Range<usize>,
    /// From 1. `None` is the last.
    pub day: Option<u32>,
}

pub fn read(request: &mut Request) {
    let days = ordinal_days(&mut request.text).into_iter();
    request.markers = days.map(|(span, day)| Marker { span, day }).collect();
}

/// Takes the days that are named by their number. `None` is the last.
pub fn ordinal_days(text: &mut Text) -> Mentions<Option<u32>> {
    text.read(ORDINAL_DAY, |found| {
        let number = found
            .number("n")
            .or(found.value("ordinal"))
            .or(found.value("day_count"))
            .or(found.get("last").map(|_| 0))
            .or(found.get("first").map(|_| 1))
            .or(found.get("second").map(|_| 2))?;
        Some((number > 0).then_some(number as u32))
    })
}

impl Request<'_> {
    /// The day that the words at this span are about, if one is named with them.
    pub fn day_of(&self, span: &Range<usize>) -> Option<u32> {
        let text = &self.text;
        let sentence = text.sentence(span);
        let markers = || self.markers.iter();

        let before =
            markers().filter(|it| sentence.start <= it.span.start && it.span.end <= span.start);
        let before = before.max_by_key(|it| it.span.start).filter(|marker| {
            // "토요일엔 바다 가고, 대게는 꼭" turns to the whole trip.
            let between = marker.span.end..span.start;
            let has_turned = text.says(between.clone(), r"{wish_is_over} [가-힣]+[이가]\s")
                || text.says(between, "{wish_is_over}")
                    && text.says_after(
                        span,
                        "^(?:만?큼?[은는도]| (?:is|are)(?![a-z])|[을를]? 꼭 넣)",
                    );
            // In "일요일 3시 KTX, 밀면 꼭" the day is the train's.
            let mut journeys = self.outward.iter().chain(&self.homeward);
            let is_a_journeys = journeys.any(|it| it.contains(&marker.span.start))
                && text.says(marker.span.end..span.start, ",");
            !has_turned
                && !is_a_journeys
                && !text.says_after(&marker.span, "^ (?:부터|까지|~|출발|to(?![a-z]))")
        });
        // English may name the day last: "Gijang on day two".
        let is_tacked_on = |it: &&Marker| {
            it.span.start >= span.end
                && text.says(
                    span.end..it.span.start,
                    r"^(?: (?:on|for|the|our|my)(?![a-z]))+ $|^[은는]\s$",
                )
        };
        let marker = markers().find(is_tacked_on).or(before)?;
        Some(marker.day.unwrap_or(self.reading.conditions.days))
    }
}

#[cfg(test)]
mod tests {
    use crate::planning::extract::tests::conditions;

    fn day_wishes(words: &str) -> Vec<(u32, String)> {
        let conditions = conditions(words);
        assert_eq!(conditions.children, 0);
        conditions
            .day_wishes
            .into_iter()
            .map(|it| (it.day, it.wish))
            .collect()
    }

    #[test]
    fn a_wish_for_one_day_is_kept_to_it() {
        for words in [
            "둘째 날은 기장",
            "2일차: 기장",
            "8월 13일부터 2박, 토요일엔 기장 가고 싶어요",
            "Gijang on day two",
            "On the second day we'd like to go to Gijang",
        ] {
            assert_eq!(day_wishes(words), [(2, "기장".into())], "{words}");
        }
        assert_eq!(
            day_wishes("3박, 마지막 날 온천"),
            [(4, "hot_spring".into())]
        );
    }

    #[test]
    fn a_new_topic_is_about_the_whole_trip() {
        let conditions = conditions("첫날은 기장 가고 싶고, 밀면은 꼭");
        assert_eq!(conditions.day_wishes.len(), 1);
        assert_eq!(conditions.include, ["밀면"]);
    }
}
