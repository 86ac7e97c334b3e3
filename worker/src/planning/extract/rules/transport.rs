//! How the party gets about once it is there: `차 없이 대중교통으로`, `we'll rent a car`.

use std::ops::Range;

use waypost_shared::plan::Transport;

use crate::planning::extract::{
    Request,
    text::{READ, Text},
};

const WAYS: [(&str, Transport); 3] = [
    ("{by_transit}[가-힣]*", Transport::Transit),
    ("{by_car}[가-힣]*", Transport::Car),
    ("{on_foot}[가-힣]*", Transport::Walk),
];
const DENIED_BEFORE: &str = "{not_by_it_before}(?: [a-z]+){0,2} $";

pub fn read(request: &mut Request) {
    let text = &mut request.text;
    let mut stated = Vec::new();
    let mut has_no_car = !text.take("뚜벅이[가-힣]*").is_empty();
    for (pattern, way) in WAYS {
        for found in text.find(pattern) {
            let span = found.span;
            let clause = text.clause(&span);
            if text.says(clause.clone(), r"있으[신세][가-힣]*\?") {
                continue;
            }
            let denial = text
                .find_in(
                    span.start..clause.end,
                    r"^[가-힣]*(?:\s있는\s[가-힣]+|\s[가-힣]+[도나]|\s둘\s다|\s거의)? {not_by_it}[가-힣]*",
                )
                .into_iter()
                .next();
            if denial.is_some() || text.says(clause.start..span.start, DENIED_BEFORE) {
                // Who leaves the lorry at home may still bring a car.
                has_no_car |= way == Transport::Car && !text.says(span.clone(), "^트럭");
                text.mark(
                    span.start..denial.map_or(span.end, |it| it.span.end.max(span.end)),
                    READ,
                );
                text.take_before(span.start, DENIED_BEFORE);
            } else if way == Transport::Car && is_own_car(text, &span)
                || !text.says(clause.clone(), "{between_cities}")
                || text.says(text.sentence(&span), "{getting_about}")
            {
                text.mark(span.clone(), READ);
                stated.push((span, way));
            }
        }
    }

    // Of several ways, a day is timed for the one that it mostly takes: nobody walks everywhere who
    // also rides, and a car that is there gets used.
    has_no_car |= stated
        .iter()
        .any(|(span, way)| *way == Transport::Car && text.is_abandoned(span));
    let mut stated = text.standing(stated);
    stated.retain(|(span, way)| !(has_no_car && *way == Transport::Car && is_own_car(text, span)));
    let weight = |(span, way): &&(Range<usize>, Transport)| {
        let is_the_only_way = text.says(span.clone(), "만|전부|오로지|only|everywhere")
            || text.says_before(span, "(?:just|only)(?: [a-z]+)? $|전부 $");
        let is_used = text.says(text.clause(span), "{getting_about}");
        let likelihood = match way {
            Transport::Car if is_own_car(text, span) => 3,
            Transport::Transit => 2,
            Transport::Car => 1,
            Transport::Walk => 0,
        };
        (is_the_only_way, is_used, likelihood)
    };
    let way = stated.iter().max_by_key(weight).map(|(_, way)| *way);
    for (span, other) in stated {
        if Some(other) != way && !text.is_short() {
            text.set_aside(span);
        }
    }
    let way = way.or(has_no_car.then_some(Transport::Transit));
    if way.is_some() {
        request.conditions().transport = way;
    }
}

fn is_own_car(text: &Text, span: &Range<usize>) -> bool {
    !text.says(span.clone(), "택시|taxi|cab|uber")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::planning::extract::tests::{conditions, reading};

    #[test]
    fn each_way_is_read_and_one_that_is_denied_is_not() {
        for (words, way) in [
            ("차 없이 대중교통으로", Transport::Transit),
            ("렌트는 안 하고 지하철 탈게요", Transport::Transit),
            ("차 없어요", Transport::Transit),
            ("자차로 다녀요", Transport::Car),
            ("버스도 안 타고 걸어서만", Transport::Walk),
            ("No car, public transport only", Transport::Transit),
            ("We'll take taxis", Transport::Car),
        ] {
            assert_eq!(conditions(words).transport, Some(way), "{words}");
        }
    }

    #[test]
    fn the_way_to_the_city_is_not_the_way_about_it() {
        assert_eq!(reading("고속버스 타고 내려가요").conditions.transport, None);
    }
}
