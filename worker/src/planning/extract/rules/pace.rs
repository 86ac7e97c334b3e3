//! How full the days are to be: `느긋하게`, `jam-packed`.

use waypost_shared::plan::Pace;

use crate::planning::extract::{Request, text::Mentions};

/// Each list also holds the denials of the other's words, which must be taken whole.
const PACES: [(&str, Pace); 4] = [
    ("{both_paces}[가-힣]*", Pace::Normal),
    (
        "(?=(?:느긋|여유|느슨|널널)){packed}[가-힣]{0,2}",
        Pace::Packed,
    ),
    (
        r"{relaxed}[가-힣]{0,3}(?:\s(?:있|부리)[가-힣]*)?",
        Pace::Relaxed,
    ),
    ("{packed}[가-힣]{0,2}", Pace::Packed),
];

pub fn read(request: &mut Request) {
    let text = &mut request.text;
    let mut mentions: Mentions<Pace> = Vec::new();
    for (pattern, pace) in PACES {
        mentions.extend(text.read(pattern, |_| Some(pace)));
    }
    // "적당히 여유 있게" is relaxed.
    let normal = text.read("{normal}[가-힣]{0,2}", |_| Some(Pace::Normal));
    if mentions.is_empty() {
        mentions = normal;
    }

    // In a long text, a word such as "busy" or "천천히" may be about anything.
    if !text.is_short() {
        mentions.retain(|(span, _)| {
            let clause = text.clause(span);
            let is_of_the_days = !text.says(span.clone(), "^{loose_pace}")
                || text.says(clause.clone(), "{of_the_days}");
            let is_pace = is_of_the_days && !text.says(clause, "{of_the_reply}");
            if !is_pace {
                text.set_aside(span.clone());
            }
            is_pace
        });
    }
    if let Some(pace) = request.agreed(mentions) {
        request.conditions().pace = pace;
        request.reading.state("pace");
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::planning::extract::tests::conditions;

    #[test]
    fn a_pace_that_is_denied_is_the_other_one() {
        assert_eq!(conditions("빡빡한 건 싫어요").pace, Pace::Relaxed);
        assert_eq!(conditions("여유 없이 알차게").pace, Pace::Packed);
        assert_eq!(
            conditions("not too packed, not too slow").pace,
            Pace::Normal
        );
    }
}
