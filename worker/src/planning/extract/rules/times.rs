//! When the party arrives and when it leaves: `금요일 저녁 7시 도착`, `we fly out at 9:10 pm`.

use std::ops::Range;

use waypost_shared::plan::Gateway;

use crate::{
    catalog::Minute,
    planning::extract::{
        Request,
        grammar::{Found, meaning},
        text::{READ, Text},
        things::Sort,
    },
};

const CLOCK: &str = concat!(
    r"(?:(?<day_part>{day_part}) )?(?:(?<![0-9:/.])(?<hour>[0-9]{1,2})|(?<=[전후침낮녁밤벽]\s)(?<hour1>{count}))",
    r"(?: 시(?![간작장내외즌설리])(?: (?:(?<half>반)|(?<minute>[0-9]{1,2})(?: 분|(?![0-9]| [박명일인살]))|(?<minute3>[이삼사오]?십오?|오) 분))?",
    r"|[:.](?<minute1>[0-5][0-9])(?= [ap]\.?m)|:(?<minute2>[0-5][0-9])(?![0-9])|(?= [ap]\.?m(?![a-z]))|(?= o'clock))",
    r"(?: (?<half_day>[ap])\.?m(?![a-z])\.?| o'clock)?(?: (?:in the|at) (?<day_part1>{day_part}))?(?: (?:쯤|경|정각|sharp))?",
);
/// A part of the day with no clock time.
const VAGUE: &str = r"(?:늦은|이른|late|early)? (?<day_part>{day_part})(?: (?:늦게|일찍|늦은|이른|쯤|때))?(?=[a-z]*(?![a-z]))";

/// A party that gave only when it leaves home is taken to arrive this much later.
const JOURNEY_MINUTES: i32 = 180;
const LATEST_ARRIVAL: Minute = Minute::at(23, 30);

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Arriving,
    /// From home, or for home.
    Leaving,
}

struct Time {
    span: Range<usize>,
    /// The words about it, up to its neighbours.
    context: Range<usize>,
    way: Way,
    at: Minute,
    /// It was a part of the day, or could be in either half of it.
    is_a_guess: bool,
}

pub fn read(request: &mut Request) {
    let times = times(&request.text);
    let is_elsewhere = |time: &Time| is_elsewhere(request, time);
    let arrivals = || times.iter().filter(|it| it.way == Way::Arriving);
    let arrival = arrivals()
        .filter(|it| !is_elsewhere(it))
        .min_by_key(|it| it.is_a_guess)
        .or(arrivals().find(|it| !is_homeward(&request.text, it)));

    let leavings = times.iter().filter(|it| it.way == Way::Leaving);
    let (homeward, outward): (Vec<_>, Vec<_>) =
        leavings.partition(|it| goes_home(request, it, arrival));
    let departure = homeward
        .iter()
        .find(|it| !is_elsewhere(it))
        .or(homeward.first());

    if let Some(time) = arrival.or(outward.first().copied()) {
        let is_from_home = time.way == Way::Leaving;
        let at = time.at + if is_from_home { JOURNEY_MINUTES } else { 0 };
        request.conditions().arrive = Some(at.min(LATEST_ARRIVAL).into());
        request.conditions().arrive_at = gateway(&request.text, time);
        note_guess(request, "arrive", time.is_a_guess || is_from_home);
        request
            .outward
            .push(time.context.start..request.text.clause(&time.span).end);
    }
    if let Some(time) = departure {
        request.conditions().depart = Some(time.at.into());
        request.conditions().depart_from = gateway(&request.text, time);
        note_guess(request, "depart", time.is_a_guess);
        // In "down on Saturday and back on Sunday at five" only the second half goes home.
        let before = time.context.start..time.span.start;
        let turn = request.text.find_as_written(before, r"\sand\s").pop();
        let from = turn.map_or(time.context.start, |it| it.span.end);
        let is_english = request.text.whole[time.context.clone()].is_ascii();
        request.homeward.push(
            from..if is_english {
                time.context.end
            } else {
                time.span.end
            },
        );
    }
    for time in &times {
        take(request, time);
    }
}

fn note_guess(request: &mut Request, condition: &str, is_a_guess: bool) {
    if is_a_guess {
        request.reading.assume(condition);
    } else {
        request.reading.state(condition);
    }
}

/// Every time that is said to be of an arrival or a departure.
fn times(text: &Text) -> Vec<Time> {
    let mut found = text.find(CLOCK);
    let clocks = Vec::from_iter(found.iter().map(|it| text.clause(&it.span)));
    found.extend(text.find(VAGUE).into_iter().filter(|vague| {
        let clause = text.clause(&vague.span);
        let is_of_a_journey = match vague.text.is_ascii() {
            true => text.says(
                clause.start..vague.span.start,
                r"(?:{arriving}|{leaving})(?: [a-z0-9/\x02]+){0,5} $",
            ),
            false => text.says(
                vague.span.end..clause.end,
                r"^(?:에나?)? (?:[가-힣]{2,4}(?:에|에서)?\s)?(?:같이 )?(?:{arriving}|{leaving}|{vehicle})",
            ),
        };
        is_of_a_journey && !clocks.contains(&clause)
    }));
    found.sort_by_key(|it| it.span.start);

    let mut times = Vec::new();
    for (index, time) in found.iter().enumerate() {
        let sentence = text.sentence(&time.span);
        let previous = index.checked_sub(1).map_or(0, |at| found[at].span.end);
        let next = found
            .get(index + 1)
            .map_or(sentence.end, |it| it.span.start);
        let clause = text.clause(&time.span);
        let context = clause.start.max(previous)..clause.end.min(next);
        let wider = sentence.start.max(previous)..sentence.end.min(next);

        let way = way(text, &time.span, &context)
            .or_else(|| way(text, &time.span, &(wider.start..context.end)));
        if let Some(way) = way
            && let Some((at, is_a_guess)) = minute(time, way)
        {
            times.push(Time {
                span: time.span.clone(),
                context,
                way,
                at,
                is_a_guess,
            });
        }
    }
    times
}

/// Korean has its verb after the time, and English before it.
fn way(text: &Text, span: &Range<usize>, context: &Range<usize>) -> Option<Way> {
    const VERB: &str = "(?<arriving>{arriving})|{leaving}";
    let way_of = |verb: &Found| {
        if verb.has("arriving") {
            Way::Arriving
        } else {
            Way::Leaving
        }
    };
    let before = text
        .find_as_written(context.start..span.start, VERB)
        .last()
        .map(way_of);
    let after = text
        .find_as_written(span.end..context.end, VERB)
        .first()
        .map(way_of);
    let is_english = text.whole[span.clone()].is_ascii() && text.whole[context.clone()].is_ascii();
    // In "도착은 9시이고" the verb has come already.
    let said = match is_english || text.says_after(span, "^ (?:이고|이구|고\\s|이며)") {
        true => before.or(after),
        false => after.or(before),
    };
    said.or(text
        .says(context.clone(), "{vehicle}")
        .then_some(Way::Leaving))
}

fn minute(found: &Found, way: Way) -> Option<(Minute, bool)> {
    let part = found
        .get("day_part")
        .and_then(|word| meaning("day_part", word));
    let Some(hour) = found.number("hour") else {
        let (arrives, leaves) = part?.split_once('/')?;
        let hour = if way == Way::Arriving {
            arrives
        } else {
            leaves
        };
        return Some((Minute::at(hour.parse().ok()?, 0), true));
    };
    let minutes = found
        .number("minute")
        .unwrap_or(if found.has("half") { 30 } else { 0 });
    let usual_hour = part.and_then(|hours| hours.split_once('/')?.0.parse::<i64>().ok());

    let is_written_in_full =
        found.get("hour")?.starts_with('0') || found.text.contains(':') && hour > 6;
    let (is_afternoon, is_a_guess) = match (found.get("half_day"), usual_hour) {
        (Some(half), _) => (half == "p", false),
        // 낮 11시 is in the morning, and 밤 12시 as good as the day's end.
        (None, Some(12)) => (hour < 10 || hour == 12, false),
        (None, Some(usual)) if usual > 17 && hour == 12 => return Some((LATEST_ARRIVAL, false)),
        (None, Some(usual)) => (usual > 12 || hour == 12 && usual > 6, false),
        (None, None) if hour > 12 || is_written_in_full => (hour >= 12, false),
        (None, None) => {
            let last_afternoon_hour = if way == Way::Arriving { 6 } else { 9 };
            (
                hour <= last_afternoon_hour || hour == 12,
                (6..=10).contains(&hour),
            )
        }
    };
    let hour = if hour > 12 {
        hour
    } else {
        hour % 12 + 12 * i64::from(is_afternoon)
    };
    (hour < 24 && minutes < 60).then(|| (Minute::at(hour as i32, minutes as i32), is_a_guess))
}

/// Whether it is at a place that is not the destination. An airport may be outside its city.
fn is_elsewhere(request: &Request, time: &Time) -> bool {
    let destination = request.reading.conditions.region.as_ref();
    let mut mentions = request
        .regions
        .iter()
        .filter(|it| time.context.contains(&it.span.start));
    let is_by_air = request.text.says(time.context.clone(), "{by_air}");
    !is_by_air
        && mentions.clone().all(|it| Some(&it.region) != destination)
        && mentions.next().is_some()
}

fn is_homeward(text: &Text, time: &Time) -> bool {
    text.says(
        text.sentence(&time.span).start..time.context.end,
        "{going_home}",
    )
}

fn goes_home(request: &Request, time: &Time, arrival: Option<&Time>) -> bool {
    let text = &request.text;
    if let Some(arrival) = arrival {
        return arrival.span.start < time.span.start || is_homeward(text, time);
    }
    let destination = request.reading.conditions.region.as_ref();
    let mut mentions = request
        .regions
        .iter()
        .filter(|it| time.context.contains(&it.span.start));
    let leaves_the_destination = mentions.any(|it| {
        Some(&it.region) == destination
            && text.says_after(&it.span, "^(?:에서|[을를])? (?:[^;]{0,12}출발|떠|뜨|뜹)")
    });
    let is_on_the_last_day = request
        .markers
        .iter()
        .any(|it| it.day != Some(1) && time.context.contains(&it.span.start));
    let follows_a_date =
        text.says(0..time.context.start, "{weekday}|[0-9] [일/박]|{month}") || request.is_follow_up;

    is_homeward(text, time)
        || is_on_the_last_day
        || !is_elsewhere(request, time)
            && (leaves_the_destination || follows_a_date)
            && time.at >= Minute::at(12, 0)
}

fn gateway(text: &Text, time: &Time) -> Option<Gateway> {
    let parts = [time.context.clone(), text.sentence(&time.span)];
    parts.into_iter().find_map(|part| {
        let by_air = text
            .says(part.clone(), "{by_air}")
            .then_some(Gateway::Airport);
        by_air.or(text.says(part, "{by_rail}").then_some(Gateway::Station))
    })
}

/// Takes the time with its verb and its vehicle. The station is no place that was wished for.
fn take(request: &mut Request, time: &Time) {
    let text = &mut request.text;
    text.mark(time.span.clone(), READ);
    for word in text.find_in(
        time.context.clone(),
        "(?:{arriving}|{leaving}|{vehicle}|{by_air}|{by_rail})[가-힣]*",
    ) {
        text.mark(word.span, READ);
    }
    request.things.retain(|thing| {
        let is_the_gateway = thing.sort == Sort::Area
            && time.context.contains(&thing.span.start)
            && text.says(
                thing.span.start..time.context.end,
                "^[가-힣a-z]* (?:역|공항|터미널|항|station|airport)",
            );
        if is_the_gateway {
            text.mark(thing.span.clone(), READ);
        }
        !is_the_gateway
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::planning::extract::tests::{conditions, reading};

    fn times(words: &str) -> [String; 2] {
        let conditions = conditions(words);
        [conditions.arrive, conditions.depart].map(Option::unwrap_or_default)
    }

    #[test]
    fn the_arrival_and_the_departure_are_told_apart() {
        for (words, expected) in [
            (
                "금요일 저녁 7시 부산 도착, 일요일 오후 3시 KTX",
                ["19:00", "15:00"],
            ),
            ("서울역 06:30 출발 → 부산역 09:10 도착", ["09:10", ""]),
            ("마지막 날 4시 반 비행기", ["", "16:30"]),
            ("We land at 7:40 am and fly out at 9pm", ["07:40", "21:00"]),
            (
                "Arriving Friday 7pm, leaving Sunday on the 3pm train",
                ["19:00", "15:00"],
            ),
        ] {
            assert_eq!(times(words), expected, "{words}");
        }
    }

    #[test]
    fn a_part_of_the_day_and_a_start_from_home_are_marked_as_assumed() {
        for (words, arrive) in [
            ("8/13 밤 도착", "21:00"),
            ("아침 8시에 서울에서 출발", "11:00"),
        ] {
            let reading = reading(words);
            assert_eq!(reading.conditions.arrive.as_deref(), Some(arrive));
            assert!(reading.is_assumed("arrive"));
        }
    }

    #[test]
    fn the_day_of_a_train_is_not_that_of_the_wishes_after_it() {
        let conditions = conditions("금요일 저녁 7시 도착, 일요일 오후 3시 KTX, 밀면 꼭");
        assert_eq!(conditions.include, ["밀면"]);
    }

    #[test]
    fn a_flight_is_from_an_airport_and_a_time_of_nothing_is_quoted() {
        assert_eq!(
            conditions("오후 3시 비행기로 돌아와요").depart_from,
            Some(Gateway::Airport)
        );
        assert_eq!(reading("10시에 자요").unread, ["10시에"]);
    }
}
