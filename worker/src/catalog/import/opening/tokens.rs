//! Cuts free text into the days, spans of time and marker words that opening hours are made of.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Days, Span};
use crate::catalog::{
    hours::{DAY, HOUR, Weekday},
    import::values::pattern,
};

/// A night's hours may be counted on past midnight, as in `18:00-26:00`.
const LATEST_HOUR: i32 = 30;
/// An opening up to this long may run past midnight whatever its closing time looks like.
const LONGEST_PLAIN_NIGHT: i32 = 12 * HOUR;
/// One up to this long may do so if its closing time is clearly in the morning.
const LONGEST_MARKED_NIGHT: i32 = 22 * HOUR;

const TIME: &str = concat!(
    r"(?:(?:[ap]\.?m\.?|오전|오후|익일|새벽)\s*)?",
    r"[0-9]{1,2}\s*(?:[:;]\s*[0-9]{2}|시(?:\s*[0-9]{1,2}\s*분)?)",
    r"(?:\s?[ap]\.?m\b\.?)?",
);
const BETWEEN_TIMES: &str = r"(?:[-~–—∼?:]|to|부터|/\s*마감)";
const WEEKDAY: &str = concat!(
    r"(?:[월화수목금토일](?:요일)?",
    r"|(?:mon|tue|wed|thu|fri|sat|sun)(?:s|rs|nes|ur)?(?:day)?)",
);
/// Words that do not change when the door is open.
const ASIDE: &str = concat!(
    // Last orders, and closing early when sold out.
    r"(?:라스트\s*오더|last\s*order|l\.o\.?|마지막\s*주문|(?:주문|입장)\s*마감)",
    r"|(?:재료|제품|빵)\s*소진\s*시?\s*(?:조기\s*)?(?:마감|영업\s*종료)?",
    // Open all year, by reservation, in sittings.
    r"|연중\s*무휴|예약제(?:로\s*운영됨?)?|[0-9]부제?",
    // Which weeks. A day that is closed only some weeks counts as always closed.
    r"|[0-9][0-9,\s]*번?째\s*주?|[첫둘셋넷]째\s*주?|매주|매월|격주|정기",
    // Labels.
    r"|공휴일|익일|영업\s*시간|영업|운영|런치|디너|점심|저녁",
    // Punctuation, and letters that are typed for a bar.
    r"|\bi\b|[\s,.:/*(|│ㅣᅵ·&-]",
);

/// Matches the piece that a text begins with. The first alternative that matches wins, so a span
/// comes before a lone time, and the weekdays of one syllable come after every longer word.
static PIECE: LazyLock<Regex> = LazyLock::new(|| {
    let alternatives = [
        &format!(r"(?:오픈\s*)?(?<opens>{TIME})\s*{BETWEEN_TIMES}\s*(?<closes>{TIME})(?:\s*까지)?"),
        r"(?<all_day>24\s*(?:시간|hours))",
        r"(?<daily>매일|daily|every\s*day)",
        r"(?<weekdays>평일|주중|weekdays)",
        r"(?<weekend>주말|weekends?)",
        r"(?<break>브레이크(?:\s*타임)?|break(?:\s*time)?|휴[게식]\s*시간|준비\s*시간)",
        r"(?<closed>휴[무관]일?|closed)",
        r"(?<stop>[\n)])",
        &format!(r"(?<lone_time>{TIME})"),
        ASIDE,
        &format!(r"(?<first_day>{WEEKDAY})(?:\s*[-~–]\s*(?<last_day>{WEEKDAY}))?"),
    ];
    Regex::new(&format!("^(?:{})", alternatives.join("|"))).expect("tested")
});

/// The groups of [`PIECE`] that always mean the same.
const WORDS: [(&str, Token); 7] = [
    ("all_day", Token::Span(Span::ALL_DAY)),
    ("daily", Token::Days(Days::ALL)),
    ("weekdays", Token::Days(Days::MONDAY_TO_FRIDAY)),
    ("weekend", Token::Days(Days::WEEKEND)),
    ("break", Token::Break),
    ("closed", Token::Closed),
    ("stop", Token::Stop),
];

/// A piece of the text that bears on the hours.
#[derive(Clone, Copy)]
pub enum Token {
    Days(Days),
    Span(Span),
    /// Makes the span beside it a break.
    Break,
    /// Makes the days beside it days off.
    Closed,
    /// The end of a line or a bracket.
    Stop,
}

enum Meaning {
    Token(Token),
    /// It does not bear on the hours.
    Aside,
    /// A time without a span, which is harmless only as a last order.
    LoneTime,
    Unclear,
}

/// The tokens of a folded text, or `None` if any of it is not understood.
pub fn tokens(text: &str) -> Option<Vec<Token>> {
    let mut tokens = Vec::new();
    for line in text.split_inclusive('\n') {
        let has_last_order = pattern!(r"오더|order|l\.o|주문|입장").is_match(line);
        let mut rest = line;
        while !rest.is_empty() {
            let piece = PIECE.captures(rest)?;
            match meaning(&piece) {
                Meaning::Token(token) => push(&mut tokens, token),
                Meaning::Aside => {}
                Meaning::LoneTime if has_last_order => {}
                Meaning::LoneTime | Meaning::Unclear => return None,
            }
            rest = &rest[piece.get_match().end()..];
        }
    }
    Some(tokens)
}

/// Days that follow one another, as in `토, 일요일`, become one token.
fn push(tokens: &mut Vec<Token>, token: Token) {
    if let Token::Days(more) = token
        && let Some(Token::Days(days)) = tokens.last_mut()
    {
        days.add(more);
    } else {
        tokens.push(token);
    }
}

fn meaning(piece: &Captures) -> Meaning {
    let group = |name| piece.name(name).map(|found| found.as_str());
    if let Some(opens) = group("opens")
        && let Some(closes) = group("closes")
    {
        return match span(opens, closes) {
            Some(span) => Meaning::Token(Token::Span(span)),
            None => Meaning::Unclear,
        };
    }
    if let Some(first) = group("first_day") {
        let last = group("last_day").unwrap_or(first);
        return match (weekday(first), weekday(last)) {
            (Some(first), Some(last)) => Meaning::Token(Token::Days(Days::between(first, last))),
            _ => Meaning::Unclear,
        };
    }
    for (name, token) in WORDS {
        if group(name).is_some() {
            return Meaning::Token(token);
        }
    }
    match group("lone_time") {
        Some(_) => Meaning::LoneTime,
        None => Meaning::Aside,
    }
}

fn span(opens_text: &str, closes_text: &str) -> Option<Span> {
    let opens = minute(opens_text)?;
    let mut closes = minute(closes_text)?;
    if opens >= DAY {
        return None;
    }
    if closes <= opens {
        closes += DAY;
        if !is_likely_night(closes - opens, closes_text) {
            return None;
        }
    }
    Some(Span {
        opens,
        closes: closes.min(opens + DAY),
    })
}

/// Whether an opening of this length is meant to run past midnight. `10:00-6:00` is more likely an
/// evening without its "pm" than twenty hours.
fn is_likely_night(length: i32, closes_text: &str) -> bool {
    // A leading zero, or a letter of am, 오전, 익일 or 새벽.
    let closes_in_morning =
        closes_text.starts_with('0') || closes_text.contains(['a', '전', '익', '새']);
    let longest = if closes_in_morning {
        LONGEST_MARKED_NIGHT
    } else {
        LONGEST_PLAIN_NIGHT
    };
    length <= longest || length == DAY
}

/// The minutes after midnight of a text that matched [`TIME`].
fn minute(text: &str) -> Option<i32> {
    let mut numbers = pattern!("[0-9]+")
        .find_iter(text)
        .filter_map(|number| number.as_str().parse::<i32>().ok());
    let hour = numbers.next()?;
    let minute = numbers.next().unwrap_or(0);
    let hour = match hour {
        ..12 if text.contains('p') || text.contains("오후") => hour + 12,
        12 if text.contains('a') || text.contains("오전") => 0,
        _ => hour,
    };
    (hour <= LATEST_HOUR && minute < HOUR).then_some(hour * HOUR + minute)
}

fn weekday(text: &str) -> Option<Weekday> {
    for (day, in_korean) in Weekday::ALL.iter().zip("월화수목금토일".chars()) {
        if text.starts_with(day.as_str()) || text.starts_with(in_korean) {
            return Some(*day);
        }
    }
    None
}
