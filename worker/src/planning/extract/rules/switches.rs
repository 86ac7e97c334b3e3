//! Conditions that are either on or off: little walking, rain, a cheap trip, seniors, an allergy.

use waypost_shared::plan::{Conditions, DayWish};

use crate::planning::extract::{
    Request,
    text::{READ, THING},
};

struct Switch {
    /// The words that turn it on.
    said: &'static str,
    /// What, from those words to the end of their clause, says the opposite or nothing.
    unless_after: &'static str,
    field: fn(&mut Conditions) -> &mut bool,
    /// What one day wishes for, if the words are about that day alone.
    for_one_day: Option<&'static str>,
}

const SWITCHES: [Switch; 4] = [
    Switch {
        said: r"(?:{walking}[^;.!?\x01\x02]{0,16}?{too_much}|{ailing_part}[^;.!?\x01\x02]{0,8}?{ailing}|{little_walking})[가-힣]*",
        unless_after: "{no_matter}|^(?:유모차|휠체어)[는도]? (?:없(?!으면|이는|인)|안|필요 없)",
        field: |conditions| &mut conditions.low_effort,
        for_one_day: None,
    },
    Switch {
        said: "(?:{indoors}|{rain})[가-힣]*",
        unless_after: "{no_matter}|^[가-힣]* (?:말고|싫|빼|아니|보다)|{in_case}",
        field: |conditions| &mut conditions.indoors,
        for_one_day: Some(DayWish::INDOORS),
    },
    Switch {
        said: "{cheaply}[가-힣]*",
        unless_after: "{no_matter}|^[가-힣]* (?:[가-힣]+ )?(?:말고|싫|필요[는]? 없|찾지 않|않아도|생각[은]? 없|보다)",
        field: |conditions| &mut conditions.cheapest_first,
        for_one_day: None,
    },
    Switch {
        said: "{senior}",
        unless_after: "{stays_home}",
        field: |conditions| &mut conditions.seniors,
        for_one_day: None,
    },
];

pub fn read(request: &mut Request) {
    for switch in &SWITCHES {
        for found in request.text.find(switch.said) {
            let text = &request.text;
            let clause = text.clause(&found.span);
            let is_denied = text.says(found.span.start..clause.end, switch.unless_after)
                || found.text.is_ascii()
                    && text.says(clause.start..found.span.start, "{denied_before} $");
            if is_denied {
                // A follow-up may take a condition back.
                if request.is_follow_up {
                    *(switch.field)(request.conditions()) = false;
                    request.text.mark(found.span.start..clause.end, READ);
                }
                continue;
            }

            // In "향일암은 계단 때문에 빼주세요" the refusal is still needed for the sight.
            let is_a_reason = text.rest[clause.start..found.span.start].contains(THING);
            let first_word = found.text.split(' ').next().unwrap_or_default();
            let length = if is_a_reason && text.says(found.span.clone(), "때문") {
                first_word.len()
            } else {
                found.text.len()
            };
            request
                .text
                .mark(found.span.start..found.span.start + length, READ);
            match switch.for_one_day.zip(request.day_of(&found.span)) {
                Some((wish, day)) if request.reading.conditions.days > 1 => {
                    request.wish_on(day, wish)
                }
                _ => *(switch.field)(request.conditions()) = true,
            }
        }
    }

    let conditions = request.conditions();
    if conditions.indoors {
        conditions
            .day_wishes
            .retain(|it| it.wish != DayWish::INDOORS);
    }

    // The word stays in the text, since it also refuses the thing before it.
    let allergies = request.text.find("{allergy}");
    let text = &request.text;
    let is_real = |span| {
        !text.says_after(span, "^[가-힣]* (?:같은 [건거] )?(?:딱히|따로)? 없")
            && !text.says_before(span, "(?<![a-z])(?:no|not|any)(?: food| known)? $")
    };
    if allergies.iter().any(|it| is_real(&it.span)) {
        request.conditions().allergy = true;
    }
}

#[cfg(test)]
mod tests {
    use crate::planning::extract::tests::{conditions, reading};

    #[test]
    fn little_walking_excludes_no_word() {
        for words in [
            "많이 걷는 건 싫어요",
            "유모차 끌고",
            "무릎이 안 좋아요",
            "a wheelchair",
            "not much walking please",
        ] {
            let conditions = conditions(words);
            assert!(
                conditions.low_effort && conditions.exclude.is_empty(),
                "{words}"
            );
        }
        assert!(!reading("걷는 건 전혀 문제없어요").conditions.low_effort);
    }

    #[test]
    fn rain_keeps_the_trip_or_one_day_indoors() {
        for words in [
            "비 오는 날 당일치기 실내 위주",
            "Rainy day trip, indoors please",
        ] {
            assert!(conditions(words).indoors, "{words}");
        }
        let one_day = conditions("둘째 날은 비 온대서 실내로");
        assert!(!one_day.indoors && one_day.day_wishes[0].wish == "indoors");
        assert!(!reading("비 오면 어쩌죠").conditions.indoors);
    }

    #[test]
    fn a_wish_for_value_puts_the_cheapest_first() {
        for words in [
            "가성비로 싸게",
            "최대한 저렴하게",
            "on a tight budget",
            "as cheap as possible",
        ] {
            assert!(conditions(words).cheapest_first, "{words}");
        }
        assert!(!reading("비싸도 괜찮아요").conditions.cheapest_first);
    }

    #[test]
    fn seniors_and_allergies_are_noticed() {
        assert!(conditions("70대 부모님 모시고").seniors);
        assert!(conditions("with my parents in their seventies").seniors);
        assert!(conditions("땅콩 알레르기 있어요").allergy);
        assert!(!reading("알레르기는 없어요").conditions.allergy);
    }
}
