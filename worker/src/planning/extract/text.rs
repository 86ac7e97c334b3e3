//! A request's text: its sentences and clauses, and which of it has been read.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;

use super::{
    form,
    grammar::{Found, compiled, matches},
};

/// Stands in the text for a place, a dish or a concept, so that cues can look for one beside them.
pub const THING: char = '\u{1}';
/// Stands for anything else that has been read.
pub const READ: char = '\u{2}';
/// Stands for words that no later rule may read, and that are quoted as unread.
pub const SET_ASIDE: char = '\u{3}';

/// A request of up to this many characters has no room for small talk.
const SHORT: usize = 110;

/// Values, each with where it was said.
pub type Mentions<T> = Vec<(Range<usize>, T)>;

/// The three texts have the same bytes at the same offsets, but for their case and their marks.
#[derive(Clone)]
pub struct Text {
    /// In lower case.
    pub whole: String,
    /// With the writer's capitals.
    pub cased: String,
    /// What a rule takes is marked, byte for byte, so that no later rule reads it again.
    pub rest: String,
    sentence_ends: Vec<usize>,
    clause_ends: Vec<usize>,
}

impl Text {
    pub fn new(request: &str) -> Self {
        let cased = plain(request);
        let whole = cased.to_ascii_lowercase();
        let ends_of = |pattern| {
            let found = Found::all(&compiled(pattern), &whole, 0);
            Vec::from_iter(found.into_iter().map(|it| it.span.end))
        };
        let sentence_ends = ends_of("{sentence_end}");
        let mut clause_ends = [ends_of("{clause_end}"), sentence_ends.clone()].concat();
        clause_ends.sort_unstable();
        Self {
            rest: whole.clone(),
            whole,
            cased,
            sentence_ends,
            clause_ends,
        }
    }

    pub fn is_short(&self) -> bool {
        self.whole.chars().count() <= SHORT
    }

    pub fn sentence(&self, span: &Range<usize>) -> Range<usize> {
        self.part_around(span, &self.sentence_ends)
    }

    pub fn clause(&self, span: &Range<usize>) -> Range<usize> {
        self.part_around(span, &self.clause_ends)
    }

    /// The sentence that goes on from this place, which at the end of one is the next.
    pub fn sentence_at(&self, at: usize) -> Range<usize> {
        self.sentence(&(at..at))
    }

    /// The same for a clause.
    pub fn clause_at(&self, at: usize) -> Range<usize> {
        self.clause(&(at..at))
    }

    pub fn line(&self, span: &Range<usize>) -> Range<usize> {
        let start = self.whole[..span.start].rfind(';').map_or(0, |at| at + 1);
        let length = self.whole[span.end..].find(';');
        start..length.map_or(self.whole.len(), |length| span.end + length)
    }

    fn part_around(&self, span: &Range<usize>, ends: &[usize]) -> Range<usize> {
        let start = ends.iter().rfind(|end| **end <= span.start);
        let end = ends
            .iter()
            .find(|end| **end >= span.end.max(span.start + 1));
        start.map_or(0, |at| *at)..end.map_or(self.whole.len(), |at| *at)
    }

    /// Whether the pattern is in this part, as it was written. A range that runs backwards is empty.
    pub fn says(&self, part: Range<usize>, pattern: &'static str) -> bool {
        matches(pattern, self.whole.get(part).unwrap_or_default())
    }

    pub fn says_anywhere(&self, pattern: &'static str) -> bool {
        matches(pattern, &self.whole)
    }

    /// Whether the pattern is in what follows the span in its sentence.
    pub fn says_after(&self, span: &Range<usize>, pattern: &'static str) -> bool {
        self.says(span.end..self.sentence(span).end, pattern)
    }

    /// Whether the pattern is in what leads up to the span in its sentence.
    pub fn says_before(&self, span: &Range<usize>, pattern: &'static str) -> bool {
        self.says(self.sentence(span).start..span.start, pattern)
    }

    /// The matches in what is unread.
    pub fn find(&self, pattern: &'static str) -> Vec<Found> {
        self.find_in(0..self.rest.len(), pattern)
    }

    pub fn find_in(&self, part: Range<usize>, pattern: &'static str) -> Vec<Found> {
        let text = self.rest.get(part.clone()).unwrap_or_default();
        Found::all(&compiled(pattern), text, part.start)
    }

    /// The matches in this part as it was written, read or not.
    pub fn find_as_written(&self, part: Range<usize>, pattern: &'static str) -> Vec<Found> {
        let text = self.whole.get(part.clone()).unwrap_or_default();
        Found::all(&compiled(pattern), text, part.start)
    }

    pub fn take(&mut self, pattern: &'static str) -> Vec<Found> {
        let found = self.find(pattern);
        found.iter().for_each(|it| self.mark(it.span.clone(), READ));
        found
    }

    /// Takes only the matches that have a meaning.
    pub fn read<T>(
        &mut self,
        pattern: &'static str,
        meaning: impl Fn(&Found) -> Option<T>,
    ) -> Mentions<T> {
        let mention = |found: Found| Some((found.span.clone(), meaning(&found)?));
        let read: Mentions<T> = self.find(pattern).into_iter().filter_map(mention).collect();
        read.iter()
            .for_each(|(span, _)| self.mark(span.clone(), READ));
        read
    }

    /// Takes a match of a pattern that begins with `^`, at this place.
    pub fn take_at(&mut self, at: usize, pattern: &'static str) -> Option<Found> {
        let line = self.line(&(at..at));
        let found = self.find_in(at..line.end, pattern).into_iter().next();
        let found = found.filter(|found| !found.text.trim().is_empty())?;
        self.mark(found.span.clone(), READ);
        Some(found)
    }

    /// Takes a match of a pattern that ends with `$`, just before this place.
    pub fn take_before(&mut self, at: usize, pattern: &'static str) -> bool {
        let line = self.line(&(at..at));
        let found = self.find_in(line.start..at, pattern).into_iter().next();
        found.map(|found| self.mark(found.span, READ)).is_some()
    }

    /// A span that begins or ends inside a mark is whole in `rest`, but may not be in `whole`.
    pub fn mark(&mut self, span: Range<usize>, mark: char) {
        let span =
            self.whole.floor_char_boundary(span.start)..self.whole.ceil_char_boundary(span.end);
        self.rest
            .replace_range(span.clone(), &mark.to_string().repeat(span.len()));
    }

    /// Has words that were taken quoted as unread after all.
    pub fn set_aside(&mut self, span: Range<usize>) {
        self.mark(span, SET_ASIDE);
    }

    pub fn quote(&self, span: Range<usize>) -> String {
        self.cased[span].trim().to_owned()
    }

    /// Whether the mention is taken back, as in `강릉 말고` or `not Friday`.
    pub fn rejects(&mut self, span: &Range<usize>) -> bool {
        const AFTER: &str = concat!(
            r"^ (?:부터|으로|에서|출발|[은는이가로에거건것])* ",
            r"(?:이미|벌써|저번에|작년에|지난번에|전에|\x02+에)? {rejected_after}[가-힣]?",
        );
        self.take_at(span.end, AFTER).is_some()
            || self.take_before(span.start, r"{rejected_before} (?:on|in|for)? $")
    }

    /// Whether the writer tells of having been at this place.
    pub fn has_been_to(&self, span: &Range<usize>) -> bool {
        self.says_after(span, r"^[은는도]?[가-힣\s]{0,10}{been_there}")
    }

    /// Whether it tells of what the writer meant to do at first.
    pub fn is_abandoned(&self, span: &Range<usize>) -> bool {
        let clause = self.clause(span);
        self.says(span.end..clause.end, "{abandoned_after}")
            || self.says(clause.start..span.start, "{abandoned_before}")
    }

    /// The mentions that stand, in order: none that is taken back, and one that was abandoned only
    /// if nothing took its place.
    pub fn standing<T>(&mut self, mut mentions: Mentions<T>) -> Mentions<T> {
        mentions.sort_by_key(|(span, _)| span.start);
        mentions.retain(|(span, _)| !self.rejects(span));
        if mentions.iter().any(|(span, _)| !self.is_abandoned(span)) {
            mentions.retain(|(span, _)| !self.is_abandoned(span));
        }
        mentions
    }

    /// The one value that the mentions come to, which is the last. `Err` if those of a short text
    /// differ, and the later is no correction of the earlier.
    pub fn settle<T: PartialEq>(
        &mut self,
        mentions: Mentions<T>,
    ) -> Result<Option<T>, Vec<String>> {
        let mut mentions = self.standing(mentions);
        let Some((last_span, last)) = mentions.pop() else {
            return Ok(None);
        };
        mentions.retain(|(_, value)| *value != last);
        let Some((first_span, _)) = mentions.first() else {
            return Ok(Some(last));
        };

        let since = first_span.end..self.sentence(&last_span).end;
        let corrections = self.find_in(since, "{correction}[가-힣]*");
        if corrections.is_empty() && self.is_short() {
            let spans = mentions
                .into_iter()
                .map(|(span, _)| span)
                .chain([last_span]);
            return Err(spans.map(|span| self.quote(span)).collect());
        }
        for correction in corrections {
            self.mark(correction.span, READ);
        }
        // In a long text, either of them may be about something else.
        if !self.is_short() {
            mentions
                .into_iter()
                .for_each(|(span, _)| self.set_aside(span));
        }
        Ok(Some(last))
    }
}

/// The request with one form of each character, single spaces, and `;` between its lines.
fn plain(request: &str) -> String {
    /// How far the full-width forms of ASCII are from ASCII itself.
    const FULL_WIDTH_OFFSET: u32 = 0xfee0;

    let plain_char = |c: char| match c {
        '’' | '‘' => '\'',
        '〜' | '∼' => '~',
        '–' | '—' => '-',
        '！'..='～' => char::from_u32(c as u32 - FULL_WIDTH_OFFSET).unwrap_or(c),
        // These only say how the character before them is drawn.
        '\u{200b}'..='\u{200d}' | '\u{fe0f}' | '\u{feff}' => ' ',
        '👉' | '➡' => '→',
        c if c.is_control() || c.is_whitespace() => ' ',
        c => c,
    };
    let bullet = compiled(r"^{bullet} ");
    let mut lines = Vec::new();
    for line in request.split(['\n', '\r']) {
        let line: String = line.nfc().map(plain_char).collect();
        let line = Vec::from_iter(line.split_whitespace()).join(" ");
        lines.push(bullet.replace(&line, "").into_owned());
    }
    lines.retain(|line| !line.is_empty());
    form::mark_labels(&mut lines);
    lines.join(";")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(request: &str, part: fn(&Text, &Range<usize>) -> Range<usize>) -> Vec<String> {
        let text = Text::new(request);
        let mut parts = Vec::from_iter(
            text.whole
                .char_indices()
                .map(|(at, _)| part(&text, &(at..at))),
        );
        parts.dedup();
        parts.into_iter().map(|span| text.quote(span)).collect()
    }

    #[test]
    fn a_sentence_may_end_without_a_full_stop_and_a_date_does_not_end_one() {
        assert_eq!(
            parts("8.13 가요 회는 필요 없어요ㅎㅎ 둘이서", Text::sentence),
            ["8.13 가요", "회는 필요 없어요ㅎㅎ", "둘이서"]
        );
    }

    #[test]
    fn a_clause_ends_at_a_connective_but_not_inside_a_wish() {
        assert_eq!(
            parts("멀어서 싫고 바다는 보고 싶다", Text::clause),
            ["멀어서", "싫고", "바다는 보고 싶다"]
        );
    }
}
