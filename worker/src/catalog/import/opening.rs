//! Opening hours written as free text. One word that is not understood makes them unknown, never a guess.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::values::{folded, pattern};
use crate::catalog::{Hours, Minute, hours::Weekday};

const EVERY_DAY: u8 = 0x7f;
const DAY: i32 = 1440;
const TIME: &str = r"(?:(?:[ap]\.?m\.?|오전|오후|익일|새벽)\s*)?[0-9]{1,2}\s*(?:[:;]\s*[0-9]{2}|시(?:\s*[0-9]{1,2}\s*분)?)(?:\s?[ap]\.?m\b\.?)?";
const WEEKDAY: &str =
    r"(?:[월화수목금토일](?:요일)?|(?:mon|tue|wed|thu|fri|sat|sun)(?:s|rs|nes|ur)?(?:day)?)";
/// Words that do not change when the door is open. A day that is closed only some weeks counts as always closed.
const ASIDE: &str = r"(?:라스트\s*오더|last\s*order|l\.o\.?|마지막\s*주문|(?:주문|입장)\s*마감)|(?:재료|제품|빵)\s*소진\s*시?\s*(?:조기\s*)?(?:마감|영업\s*종료)?|연중\s*무휴|예약제(?:로\s*운영됨?)?|[0-9]부제?|[0-9][0-9,\s]*번?째\s*주?|[첫둘셋넷]째\s*주?|매주|매월|격주|정기|공휴일|익일|영업\s*시간|영업|운영|런치|디너|점심|저녁|\bi\b|[\s,.:/*(|│ㅣᅵ·&-]";

#[derive(Clone, Copy, PartialEq)]
enum Token {
    /// One bit for each weekday, from Monday.
    Days(u8),
    Span(i32, i32),
    Break,
    Closed,
    /// The end of a line or a bracket.
    Stop,
}

fn minute(text: &str) -> Option<i32> {
    let mut numbers = pattern!("[0-9]+")
        .find_iter(text)
        .filter_map(|number| number.as_str().parse::<i32>().ok());
    let (hour, minute) = (numbers.next()?, numbers.next().unwrap_or(0));
    let hour = match hour {
        ..12 if text.contains('p') || text.contains("오후") => hour + 12,
        12 if text.contains('a') || text.contains("오전") => 0,
        _ => hour,
    };
    (hour <= 30 && minute < 60).then_some(hour * 60 + minute)
}

fn weekday(text: &str) -> Option<usize> {
    Weekday::ALL
        .iter()
        .zip("월화수목금토일".chars())
        .position(|(en, ko)| text.starts_with(en.as_str()) || text.starts_with(ko))
}

/// `Some(None)` is a piece that says nothing.
fn token(found: &Captures) -> Option<Option<Token>> {
    let part = |name| found.name(name).map(|part| part.as_str());
    let token = if let Some((opens, closes)) = part("opens").zip(part("closes")) {
        let is_morning = closes.starts_with('0') || closes.contains(['a', '전', '익', '새']);
        let (opens, closes) = (minute(opens).filter(|opens| *opens < DAY)?, minute(closes)?);
        // "10:00-6:00" is more likely an evening without its "pm" than twenty hours.
        let closes = if closes <= opens {
            Some(closes + DAY).filter(|_| {
                closes + 720 <= opens
                    || is_morning && closes + DAY - opens <= 1320
                    || closes == opens
            })?
        } else {
            closes
        };
        Token::Span(opens, closes.min(opens + DAY))
    } else if let Some(first) = part("first") {
        let (first, last) = (weekday(first)?, weekday(part("last").unwrap_or(first))?);
        Token::Days(
            (0..=(last + 7 - first) % 7).fold(0, |days, step| days | 1 << ((first + step) % 7)),
        )
    } else {
        let words = [
            ("all", Token::Span(0, DAY)),
            ("daily", Token::Days(EVERY_DAY)),
            ("week", Token::Days(0x1f)),
            ("weekend", Token::Days(0x60)),
            ("break", Token::Break),
            ("closed", Token::Closed),
            ("stop", Token::Stop),
        ];
        return Some(
            words
                .iter()
                .find(|(name, _)| part(name).is_some())
                .map(|(_, token)| *token),
        );
    };
    Some(Some(token))
}

fn tokens(text: &str) -> Option<Vec<Token>> {
    let piece = pattern!(&format!(
        r"^(?:(?:오픈\s*)?(?<opens>{TIME})\s*(?:[-~–—∼?:]|to|부터|/\s*마감)\s*(?<closes>{TIME})(?:\s*까지)?|(?<all>24\s*(?:시간|hours))|(?<daily>매일|daily|every\s*day)|(?<week>평일|주중|weekdays)|(?<weekend>주말|weekends?)|(?<break>브레이크(?:\s*타임)?|break(?:\s*time)?|휴[게식]\s*시간|준비\s*시간)|(?<closed>휴[무관]일?|closed)|(?<stop>[\n)])|(?<lone>{TIME})|{ASIDE}|(?<first>{WEEKDAY})(?:\s*[-~–]\s*(?<last>{WEEKDAY}))?)"
    ));
    let mut tokens = Vec::new();
    for line in text.split_inclusive('\n') {
        let (mut rest, has_last_order) =
            (line, pattern!(r"오더|order|l\.o|주문|입장").is_match(line));
        while !rest.is_empty() {
            let found = piece
                .captures(rest)
                .filter(|found| has_last_order || found.name("lone").is_none())?;
            match (token(&found)?, tokens.last_mut()) {
                (Some(Token::Days(more)), Some(Token::Days(days))) => *days |= more,
                (token, _) => tokens.extend(token),
            }
            rest = &rest[found.get_match().end()..];
        }
    }
    Some(tokens)
}

pub fn read(text: &str) -> Option<Hours> {
    let tokens = tokens(&folded(text)).filter(|_| text.len() < 2000)?;
    let (mut open, mut breaks) = <([Vec<(i32, i32)>; 7], [Vec<(i32, i32)>; 7])>::default();
    // `fresh` means that the next span replaces what an earlier, wider group gave these days.
    let (mut days, mut fresh, mut closed, mut rest) = (EVERY_DAY, false, 0u8, &tokens[..]);
    let chosen = |days: u8| (0..7).filter(move |day| days & 1 << day != 0);
    loop {
        use Token::{Break, Closed, Days, Span, Stop};
        rest = match *rest {
            [] if fresh => return None,
            [] => break,
            [Days(off), Closed, ..] | [Closed, Days(off), ..] => {
                closed |= off;
                &rest[2..]
            }
            [Break, Span(from, to), ..] => {
                chosen(days).for_each(|day| breaks[day].push((from, to)));
                &rest[2..]
            }
            [Span(from, to), Break, ..] if !matches!(rest.get(2), Some(Span(..))) => {
                chosen(days).for_each(|day| breaks[day].push((from, to)));
                &rest[2..]
            }
            // Days in a bracket after their hours would be taken for the days of what follows.
            [Span(..), Days(_), Stop, ..] => return None,
            [Days(group), ..] => {
                (days, fresh) = (group, true);
                &rest[1..]
            }
            [Span(opens, closes), ..] => {
                for day in chosen(days) {
                    if fresh {
                        (open[day], breaks[day]) = Default::default();
                    }
                    open[day].push((opens, closes));
                }
                fresh = false;
                &rest[1..]
            }
            [Stop, ..] => &rest[1..],
            [Break | Closed, ..] => return None,
        };
    }

    let mut hours = Hours::default();
    for (day, spans) in open
        .iter_mut()
        .enumerate()
        .filter(|(day, spans)| closed & 1 << day == 0 && !spans.is_empty())
    {
        spans.sort_unstable();
        if spans.windows(2).any(|pair| pair[1].0 < pair[0].1) {
            return None;
        }
        for &(from, to) in &breaks[day] {
            let around = |&(opens, closes): &(i32, i32)| {
                [(opens, closes.min(from)), (opens.max(to), closes)]
            };
            *spans = spans
                .iter()
                .flat_map(around)
                .filter(|(opens, closes)| opens < closes && *opens < DAY)
                .collect();
        }
        let clock = |&(opens, closes): &(i32, i32)| {
            (
                Minute(opens),
                Minute(if closes > DAY { closes - DAY } else { closes }),
            )
        };
        hours
            .0
            .insert(Weekday::ALL[day], spans.iter().map(clock).collect());
    }
    hours
        .0
        .values()
        .any(|spans| !spans.is_empty())
        .then_some(hours)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on(day: Weekday, text: &str) -> Option<String> {
        let spans = read(text)?.0.remove(&day).unwrap_or_default();
        Some(
            spans
                .iter()
                .map(|(opens, closes)| format!("{opens}-{closes}"))
                .collect::<Vec<_>>()
                .join(" "),
        )
    }

    #[test]
    fn days_breaks_and_last_orders_are_told_apart() {
        let text = "월-금 : 10:40~21:10\n(15:10-16:40 브레이크 타임)\n(14:10, 20:10 라스트 오더)\n토, 일요일 18:00~02:00(익일)\n*화요일 정기 휴무";
        let expected =
            ["10:40-15:10 16:40-21:10", "", "18:00-02:00"].map(|spans| Some(spans.into()));
        assert_eq!(
            [Weekday::Mon, Weekday::Tue, Weekday::Sun].map(|day| on(day, text)),
            expected
        );
        for text in [
            "오픈 09:00 / 마감 18:00",
            "am 9:00 ~ pm 6:00",
            "9:00a.m. ~ 18:00p.m.",
            "매일 오전 9시~오후 6시",
            "Mon-Fri 9:00-18:00",
        ] {
            assert_eq!(
                on(Weekday::Mon, text).as_deref(),
                Some("09:00-18:00"),
                "{text}"
            );
        }
    }

    #[test]
    fn what_is_not_clear_is_unknown() {
        for text in [
            "",
            "전화 문의",
            "13:00 / 19:00",
            "11:00-소진 시",
            "10:00-9:00",
            "9시~6시",
            "09:00-18:00(평일) 10:00-14:00(주말)",
            "하절기 09:00-19:00",
            "09:00-18:00\n10:00-20:00",
            "09:00-18:00 휴업중",
        ] {
            assert_eq!(read(text), None, "{text}");
        }
    }

    #[test]
    fn any_day_with_a_break_is_read_back_and_no_jumble_gives_impossible_hours() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..500 {
            let [a, b, c, d] = [0, 1, 2, 3]
                .map(|quarter| Minute(quarter * 360 + random.i32(..360).rem_euclid(360)));
            let dash = random.choice(["-", "~", " ~ ", "–"]).unwrap();
            let forms = [
                format!("{a}{dash}{b} / {c}{dash}{d}"),
                format!("{a}{dash}{d}\n({b}{dash}{c} 브레이크타임)"),
                format!("매일 {a}{dash}{d} break time {b}{dash}{c}"),
            ];
            for text in forms {
                assert_eq!(
                    on(Weekday::Wed, &text),
                    Some(format!("{a}-{b} {c}-{d}")),
                    "{text}"
                );
            }
            let pieces = [
                "월",
                "-",
                "금",
                "휴무",
                "\n",
                "(",
                ")",
                "29:59",
                "00:00",
                "12:30",
                "~",
                "브레이크",
                "24시간",
                "pm",
                " ",
            ];
            let jumble: String = (0..random.usize(..12))
                .map(|_| random.choice(pieces).unwrap())
                .collect();
            let stored = read(&jumble).map(|hours| serde_json::to_string(&hours).unwrap());
            assert!(
                stored.is_none_or(|json| serde_json::from_str::<Hours>(&json).is_ok()),
                "{jumble}"
            );
        }
    }
}
