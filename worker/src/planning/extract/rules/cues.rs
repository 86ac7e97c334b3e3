//! The words that say what is wished of a thing, and how far each reaches.
//!
//! A Korean cue follows its thing, perhaps after the reasons for it. An English one usually leads
//! its thing, within one clause.

use std::ops::Range;

use crate::planning::extract::{
    grammar::matches,
    text::{READ, THING, Text},
    words::telling_words,
};

/// Of two cues in one clause, the greater decides.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wish {
    Taste,
    Must,
    Exclude,
    /// A must that is said with a negative, as in `빼먹으면 안 돼요`.
    Insisted,
    /// A double negative or an "is fine", which asks for nothing.
    Allowed,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Back,
    Forward,
    /// Back in Korean, and forward in English.
    Either,
    /// Over the rest of its line, as in `필수: …`.
    Label,
}

#[derive(Clone)]
pub struct Cue {
    pub span: Range<usize>,
    pub wish: Wish,
    pub reach: Reach,
}

/// Where two of these overlap, the earlier has the words.
const CUES: [(&str, Wish, Reach); 9] = [
    ("{must_despite_denial}", Wish::Insisted, Reach::Back),
    ("{taste_after}[가-힣]*", Wish::Allowed, Reach::Back),
    ("{must_after}[가-힣]*", Wish::Insisted, Reach::Back),
    ("{must_before}", Wish::Insisted, Reach::Forward),
    ("{taste_before}", Wish::Allowed, Reach::Forward),
    ("{taste_despite_denial}", Wish::Taste, Reach::Either),
    ("{exclude_after}[가-힣]*", Wish::Exclude, Reach::Back),
    (
        "{exclude_before}(?: {of_no_weight})*",
        Wish::Exclude,
        Reach::Forward,
    ),
    (
        "(?<must>{must_either})[가-힣]*|{taste_either}[가-힣]*",
        Wish::Taste,
        Reach::Either,
    ),
];

/// Words before a colon, a short line or a question above a list, or the start of a form's line.
const LABEL: &str = concat!(
    r"(?<![^;.!?])(?:[^;:.!?\x01]{1,32}:(?![0-9])|[가-힣]{1,4} →",
    r"|[^;:.!?\x01\x02]{1,20}\??(?=;\x01)|[^;:.!?\x01]{1,20}[것거곳](?=;\x01))",
    r"|(?<![^;])(?:[^;:.!?\x01]{1,12}[것곳] →?|빼 주세요|제외)(?= \x01)|{cleft}",
);
const LABELS: [(&str, Wish); 4] = [
    ("{heading_insists}", Wish::Must),
    ("{heading_refuses}", Wish::Exclude),
    ("{heading_requires}", Wish::Must),
    ("{heading_likes}", Wish::Taste),
];

/// A cue before its thing reaches over this many words that say something.
const MOST_WORDS_BETWEEN: usize = 3;

pub struct Cues(pub Vec<Cue>);

impl Cues {
    /// Finds the cues, and leaves the text as it is.
    pub fn of(text: &mut Text) -> Self {
        let unread = text.rest.clone();
        let mut cues = Vec::new();
        for found in text.find(LABEL) {
            let span = found.span;
            let is_a_sentence = text.says(span.clone(), "(?<!주세)[요다] $");
            let said = LABELS
                .into_iter()
                .find(|(words, _)| text.says(span.clone(), words));
            if let Some((_, wish)) = said.filter(|_| !is_a_sentence) {
                text.mark(span.clone(), READ);
                cues.push(Cue {
                    span,
                    wish,
                    reach: Reach::Label,
                });
            }
        }
        for (pattern, wish, reach) in CUES {
            cues.extend(text.take(pattern).into_iter().map(|found| Cue {
                wish: if found.has("must") { Wish::Must } else { wish },
                span: found.span,
                reach,
            }));
        }
        text.rest = unread;
        cues.sort_by_key(|cue| cue.span.start);
        Self(cues)
    }

    pub fn within(&self, part: Range<usize>) -> impl DoubleEndedIterator<Item = &Cue> {
        self.0
            .iter()
            .filter(move |cue| part.contains(&cue.span.start))
    }

    /// What is said after a group of things, up to `limit`. It takes the cues that say so.
    pub fn after(&self, text: &mut Text, group: &Range<usize>, limit: usize) -> Option<Wish> {
        let mut verdict: Option<Wish> = None;
        let mut is_firm = false;
        let is_a_subject = text.says_after(group, "^ (?:is|are|would)(?![a-z])");
        let is_a_topic = text.says_after(group, "^[은는]");
        let mut clause = group.end..text.clause(group).end.min(limit);
        loop {
            let looks_back = |cue: &&Cue| {
                let is_english = text.whole[cue.span.clone()].is_ascii();
                cue.reach == Reach::Back
                    || cue.reach == Reach::Either && (!is_english || is_a_subject)
            };
            let cues = Vec::from_iter(self.within(clause.clone()).filter(looks_back));
            // In "안 가도 되니 빼주세요" the last word stands.
            let is_a_last_refusal = |cue: &&&Cue| {
                cue.wish == Wish::Exclude && text.says(cue.span.clone(), "^(?:빼 ?주|빼고|제외)")
            };
            let strongest = cues.iter().max_by_key(|cue| cue.wish);
            if let Some(strongest) = cues.last().filter(is_a_last_refusal).or(strongest)
                && !(is_firm && verdict.is_some())
                && !(verdict == Some(Wish::Exclude) && text.says(strongest.span.clone(), "^괜찮"))
            {
                verdict = Some(strongest.wish);
                is_firm = strongest.wish == Wish::Insisted
                    || strongest.wish == Wish::Must
                    || strongest.wish == Wish::Exclude
                        && text.says(strongest.span.clone(), "{firm_refusal}");
                cues.iter()
                    .for_each(|cue| text.mark(cue.span.clone(), READ));
            }

            // "좋아하는데" may be overturned by what follows, and "못 먹어서" only explained by it.
            let ending = text.clause(&(clause.start..clause.end));
            is_firm &= !text.says(ending.clone(), "(?:{concession}|야 (?:해|돼)서) ,?$");
            let goes_on = text.says(ending.clone(), "{reason_or_concession} ,?$")
                || text.says(ending.end..limit, "^ (?:so|but|and we)(?![a-z])")
                || verdict.is_none() && (is_a_topic || text.says(ending, r"(?:[,()/:→]|고) $"));
            if !goes_on || clause.end >= limit {
                return verdict;
            }
            clause = clause.end..text.clause_at(clause.end).end.min(limit);
        }
    }

    /// A firm cue further on in the line that has no thing of its own, as in `거긴 빼주세요`.
    pub fn orphan(&self, text: &mut Text, group: &Range<usize>) -> Option<Wish> {
        let sentence = text.sentence(group);
        let next_sentence = text.sentence_at(sentence.end);
        let reach = group.end..next_sentence.end.min(text.line(group).end);
        let is_an_orphan = |cue: &&Cue| {
            let clause = text.clause(&cue.span);
            let lead = clause.start.max(group.end)..cue.span.start;
            let has_no_subject = text.says(
                lead,
                r"^(?:{pointing_back}|{adverb}|this|that|so|and|[,\s])*$",
            );
            cue.reach != Reach::Label
                && has_no_subject
                && text.says(
                    cue.span.clone(),
                    "{firm_refusal}|{adverb_of_must}|안 [가갈]|넣[어지]|must|has to|leave",
                )
                && !text.rest[cue.span.clone()].contains(READ)
                && !text.rest[group.end..clause.end.max(group.end)].contains(THING)
        };
        let first = self.within(reach).find(is_an_orphan)?.span.clone();
        let limit = text.clause(&first).end;
        self.after(text, &(first.start..first.start), limit)
    }

    /// What is said before a group of things, since `limit`. It takes the cues that say so.
    pub fn before(&self, text: &mut Text, group: &Range<usize>, limit: usize) -> Option<Wish> {
        let start = text.clause(group).start.max(limit);
        let leads = |cue: &&Cue| {
            let is_english = text.whole[cue.span.clone()].is_ascii();
            let most = if is_english { MOST_WORDS_BETWEEN } else { 0 };
            let is_unread = !text.rest[cue.span.clone()].contains(READ);
            let can_lead = cue.reach == Reach::Forward
                || cue.reach == Reach::Either
                    && (is_english || text.says(cue.span.clone(), "^{adverb_of_must}$"));
            can_lead && is_unread && telling_words(text, cue.span.end..group.start) <= most
        };
        let cues = Vec::from_iter(self.within(start..group.start).filter(leads));
        let wish = cues.iter().map(|cue| cue.wish).max();
        cues.iter()
            .for_each(|cue| text.mark(cue.span.clone(), READ));
        wish
    }

    /// The label that a thing stands under: on its own line, or alone on a line above a list.
    pub fn label(&self, text: &mut Text, group: &Range<usize>) -> Option<Wish> {
        let label = self
            .within(0..group.start)
            .rfind(|cue| cue.reach == Reach::Label)?;
        let line = text.line(&label.span);
        // The list goes on for as long as its lines begin with things.
        let listed = text.rest.get(line.end..group.start).unwrap_or_default();
        let is_a_new_sentence = text.says_after(group, "(?:좋아[해합]|궁금[해합])[요니]");
        let heads_a_list = text.says(label.span.end..line.end, "^ $")
            && !is_a_new_sentence
            && (telling_words(text, line.end..group.start) == 0
                || matches(r"^(?:;\x01[^;]*)*;$", listed));
        let is_on_its_line = group.start < line.end.min(text.sentence_at(label.span.end).end);
        if !heads_a_list && !is_on_its_line {
            return None;
        }
        text.mark(label.span.clone(), READ);
        Some(label.wish)
    }
}
