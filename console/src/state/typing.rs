//! Text that arrives where keys were expected. None of it is lost, and none of it acts.

use chrono::TimeDelta;
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use waypost_shared::Instant;

use super::{Mode, State, Step, View, prompt::is_a_subcommand};
use crate::report::Tone;

/// Digits with a longer pause between them were meant as separate keys.
const LONGEST_PAUSE: TimeDelta = TimeDelta::seconds(3);
/// Nobody types so many characters in one instant.
const SHORTEST_PASTE: usize = 8;

/// What a number is a number of, and the words that only begin as those do.
const UNITS: &str = "월일박명인살세시만주년/";
const NO_UNITS: [&str; 24] = [
    "월요", "월말", "월초", "일요", "일본", "일정", "일주", "일단", "일행", "일출", "박물", "명동",
    "명소", "명절", "인천", "인사", "인원", "세종", "시장", "시내", "시부", "시원", "주말", "만약",
];

/// The digits that were pressed last. They have switched views, but may be the start of `7월에`.
#[derive(Default)]
pub struct Digits {
    pressed: String,
    at: Instant,
}

impl Digits {
    pub fn add(&mut self, key: char, now: Instant) {
        if now - self.at > LONGEST_PAUSE || self.pressed.ends_with('/') {
            self.pressed.clear();
        }
        self.pressed.push(key);
        self.at = now;
    }

    /// A slash after digits opens the filter, and may be that of `8/13`.
    pub fn add_slash(&mut self, now: Instant) {
        match self.pressed.is_empty() || now - self.at > LONGEST_PAUSE {
            true => self.pressed.clear(),
            false => self.pressed.push('/'),
        }
    }

    pub fn forget(&mut self) {
        self.pressed.clear();
    }
}

/// Whether a text goes on from a number. `None` while its next letter may still decide.
fn continues_a_number(text: &str) -> Option<bool> {
    let mut letters = text.chars();
    let is_a_unit = UNITS.contains(letters.next()?);
    if is_a_unit && letters.next().is_none() {
        return None;
    }
    Some(is_a_unit && !NO_UNITS.iter().any(|word| text.starts_with(word)))
}

pub fn is_a_syllable(c: char) -> bool {
    ('가'..='힣').contains(&c)
}

/// The text of keys that a terminal without bracketed paste has delivered at once, and whether
/// Enter ended it.
pub fn pasted(keys: &[KeyEvent]) -> Option<(String, bool)> {
    let letter = |key: &KeyEvent| match key.code {
        KeyCode::Char(c) if (key.modifiers - KeyModifiers::SHIFT).is_empty() => Some(c),
        KeyCode::Enter => Some('\n'),
        KeyCode::Char('j') if key.modifiers == KeyModifiers::CONTROL => Some('\n'),
        _ => None,
    };
    let text: String = keys.iter().map(letter).collect::<Option<_>>()?;
    let first_line = Vec::from_iter(text.chars().take_while(|c| *c != '\n'));

    // A script's keys, or a key that repeats over a slow line, come at once too.
    let opens_a_prompt = match first_line[..] {
        [':' | '/' | '6', ..] | [_, ':', ..] => true,
        [_, '/', next, ..] => !next.is_ascii_digit(),
        _ => false,
    };
    let is_repeated = first_line.iter().all(|c| "jk +-".contains(*c));
    let is_text = first_line.len() >= SHORTEST_PASTE && !opens_a_prompt && !is_repeated;
    is_text.then(|| (text.trim_end().into(), text.ends_with('\n')))
}

fn is_a_sentence(text: &str) -> bool {
    let words = Vec::from_iter(text.split_whitespace());
    let is_a_measure = |word: &&str| {
        let unit = word.trim_start_matches(|c: char| c.is_ascii_digit());
        unit.len() < word.len() && unit.starts_with(|c| UNITS.contains(c))
    };
    let has_a_date = words.iter().any(is_a_measure) && text.contains(is_a_syllable);
    words.len() > 2 - usize::from(has_a_date) && !is_a_subcommand(words[0])
}

impl State {
    /// Pasted text goes where text is being typed. Otherwise a sentence goes to Plans, and
    /// anything else to the prompt.
    pub(super) fn paste(&mut self, text: &str) {
        let text = text.trim();
        self.digits.forget();
        match &self.mode {
            Mode::Confirm(dialog) if matches!(dialog.step, Step::YesOrNo) => self.refuse_paste(),
            Mode::Menu { .. } => self.refuse_paste(),
            Mode::Filter | Mode::Confirm(_) => self.input.paste(text),
            Mode::Command(_) => {
                self.command_line.paste(text);
                self.complete();
            }
            Mode::Browse | Mode::Quitting => {
                self.mode = Mode::Browse;
                if self.view != View::Index && !self.screen().is_typing() && is_a_sentence(text) {
                    self.switch(View::Plans);
                }
                if self.is_reading || !self.screen_mut().paste(text) {
                    self.command_line.set(text);
                    self.complete();
                }
            }
        }
    }

    fn refuse_paste(&mut self) {
        let why = "A paste is never taken for keys. Close this with Esc, and paste again.";
        self.context.say(Tone::Warning, why);
    }

    /// Starts a request for a trip with what was typed outside its box.
    pub(super) fn start_sentence(&mut self, text: &str) {
        self.switch(View::Plans);
        self.views.plans.trip().set(text);
        self.restore_digits(false);
    }

    /// Puts the digits before the sentence, once it shows that they belong there.
    pub(super) fn restore_digits(&mut self, is_ended: bool) {
        if self.digits.pressed.is_empty() {
            return;
        }
        let trip = self.views.plans.trip();
        let Some(belongs) = continues_a_number(trip.typed()).or(is_ended.then_some(true)) else {
            return;
        };
        if belongs && !trip.typed().is_empty() {
            trip.set(&format!("{}{}", self.digits.pressed, trip.typed()));
        }
        self.digits.forget();
    }

    /// Moves `8/13 ` out of the filter, which its slash has opened.
    pub(super) fn rescue_date(&mut self) {
        let typed = self.input.typed();
        let after_day = typed.trim_start_matches(|c: char| c.is_ascii_digit());
        let is_a_date = self.digits.pressed.ends_with('/')
            && (1..=2).contains(&(typed.len() - after_day.len()))
            && after_day.starts_with(|c| c == ' ' || c == '~' || is_a_syllable(c));
        if is_a_date {
            let text = format!("{}{typed}", std::mem::take(&mut self.digits.pressed));
            self.mode = Mode::Browse;
            self.start_sentence(&text);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_unit_goes_on_from_a_number() {
        let verdicts = ["월", "월에", "박3", "월요", "부", "8월"].map(continues_a_number);
        let [yes, no] = [true, false].map(Some);
        assert_eq!(verdicts, [None, yes, yes, no, no, no]);
    }

    #[test]
    fn a_burst_of_text_is_a_paste_and_a_burst_of_keys_is_not() {
        let is_pasted = |text: &str| {
            let keys = Vec::from_iter(text.chars().map(|c| KeyEvent::from(KeyCode::Char(c))));
            pasted(&keys).is_some()
        };
        for text in ["quiet trip", "5ry-q-0001", "8/13 부산 1박"] {
            assert!(is_pasted(text), "{text}");
        }
        for keys in ["5r", "jjjjjjjjjjjj", ":holder someone", "3/some-buyer"] {
            assert!(!is_pasted(keys), "{keys}");
        }
    }
}
