//! Puts tokens together into the hours of each weekday.

use super::{Days, Span, tokens::Token};
use crate::catalog::{
    Hours, Minute,
    hours::{DAY, Weekday},
};

/// What a text has said so far.
pub struct Week {
    /// From Monday.
    days: [Day; 7],
    /// A day off stays one whatever hours it is given, before or after.
    days_off: Days,
    /// The days that the next span or break is for.
    current: Days,
    /// `current` was named and has had no span yet. Its first replaces what an earlier, wider group
    /// gave those days.
    awaits_span: bool,
}

#[derive(Default)]
struct Day {
    open: Vec<Span>,
    breaks: Vec<Span>,
}

impl Week {
    /// `None` if the tokens do not fit together.
    pub fn from_tokens(mut tokens: &[Token]) -> Option<Self> {
        let mut week = Self {
            days: Default::default(),
            days_off: Days::NONE,
            current: Days::ALL,
            awaits_span: false,
        };
        while !tokens.is_empty() {
            tokens = week.take_phrase(tokens)?;
        }
        if week.awaits_span {
            return None;
        }
        Some(week)
    }

    /// Applies the phrase that the tokens begin with, and returns those after it. The longer
    /// phrases must be tried first.
    fn take_phrase<'t>(&mut self, tokens: &'t [Token]) -> Option<&'t [Token]> {
        match tokens {
            [Token::Days(days), Token::Closed, rest @ ..]
            | [Token::Closed, Token::Days(days), rest @ ..] => {
                self.days_off.add(*days);
                Some(rest)
            }
            [Token::Break, Token::Span(span), rest @ ..] => {
                self.add_break(*span);
                Some(rest)
            }
            // Between two spans, the word belongs to the second.
            [Token::Span(span), Token::Break, rest @ ..]
                if !matches!(rest, [Token::Span(_), ..]) =>
            {
                self.add_break(*span);
                Some(rest)
            }
            // Days in a bracket after their hours would be taken for the days of what follows.
            [Token::Span(_), Token::Days(_), Token::Stop, ..] => None,
            [Token::Days(days), rest @ ..] => {
                self.current = *days;
                self.awaits_span = true;
                Some(rest)
            }
            [Token::Span(span), rest @ ..] => {
                self.add_opening(*span);
                Some(rest)
            }
            [Token::Stop, rest @ ..] => Some(rest),
            [Token::Break | Token::Closed, ..] | [] => None,
        }
    }

    fn add_opening(&mut self, span: Span) {
        for weekday in self.current.iter() {
            let day = &mut self.days[weekday as usize];
            if self.awaits_span {
                *day = Day::default();
            }
            day.open.push(span);
        }
        self.awaits_span = false;
    }

    fn add_break(&mut self, span: Span) {
        for weekday in self.current.iter() {
            self.days[weekday as usize].breaks.push(span);
        }
    }

    /// `None` if a day's openings overlap, or if no day is open.
    pub fn into_hours(self) -> Option<Hours> {
        let mut hours = Hours::default();
        for (&weekday, day) in Weekday::ALL.iter().zip(self.days) {
            if self.days_off.contains(weekday) || day.open.is_empty() {
                continue;
            }
            let spans = day.open_between_breaks()?;
            hours
                .0
                .insert(weekday, spans.iter().map(on_the_clock).collect());
        }
        let is_ever_open = hours.0.values().any(|spans| !spans.is_empty());
        is_ever_open.then_some(hours)
    }
}

impl Day {
    /// `None` if two openings overlap, which means that the text was misread.
    fn open_between_breaks(self) -> Option<Vec<Span>> {
        let mut spans = self.open;
        spans.sort_unstable();
        if spans.windows(2).any(|pair| pair[1].opens < pair[0].closes) {
            return None;
        }
        for pause in self.breaks {
            spans = without(&spans, pause);
        }
        Some(spans)
    }
}

fn without(spans: &[Span], pause: Span) -> Vec<Span> {
    let mut remaining = Vec::new();
    for span in spans {
        let before = Span {
            opens: span.opens,
            closes: span.closes.min(pause.opens),
        };
        let after = Span {
            opens: span.opens.max(pause.closes),
            closes: span.closes,
        };
        for part in [before, after] {
            // Hours have no way to say that an opening begins on the next day.
            if part.opens < part.closes && part.opens < DAY {
                remaining.push(part);
            }
        }
    }
    remaining
}

/// As [`Hours`] keeps a span: a closing time on the next day is counted from that day's midnight.
fn on_the_clock(span: &Span) -> (Minute, Minute) {
    let closes = if span.closes > DAY {
        span.closes - DAY
    } else {
        span.closes
    };
    (Minute(span.opens), Minute(closes))
}
