//! A must or an exclusion that names nothing known keeps the request's own word: `고수는 빼고`.

use std::ops::Range;

use super::cues::{Cue, Cues, Reach, Wish};
use crate::planning::extract::{
    Request,
    grammar::matches,
    text::{THING, Text},
    things::{Sort, misspelt},
    words::{is_filler, stem, words},
};

const LONGEST_WORD: usize = 10;
/// A neighbourhood that neither the lists nor the catalog know, as the centre of the trip.
const UNKNOWN_CENTRE: &str =
    "(?<![가-힣])(?:[가-힣]{1,3}[동읍면리]|[가-힣]{2,3}(?= (?:쪽|근처|일대)))(?={around_after})";

pub fn read(request: &mut Request) {
    let cues = Cues::of(&mut request.text);
    for cue in &cues.0 {
        let text = &request.text;
        let is_english = text.whole[cue.span.clone()].is_ascii();
        let spans = match cue.reach {
            Reach::Label => under_label(text, cue),
            _ if !names_a_thing(text, cue) => continue,
            Reach::Forward | Reach::Either if is_english => Vec::from_iter(after(text, cue)),
            _ => before(text, cue),
        };
        for span in spans {
            let word = request.text.whole[span.clone()].to_owned();
            if let Some(concept) = misspelt(&word) {
                request.note(span, concept, Sort::Concept);
            } else if is_believable(request, &span, cue)
                && !is_about_a_known_thing(&request.text, &span, &cues)
            {
                request.note(span, &word, Sort::Word);
            }
        }
    }

    for found in request.text.find(UNKNOWN_CENTRE) {
        if noun(found.span.clone(), &found.text).is_some() && !matches("^{no_place}$", &found.text)
        {
            request.note(found.span, &found.text, Sort::Area);
        }
    }
}

/// Whether a thing earlier in the sentence still waits for its cue, as in `밀면 한 그릇은 필수`.
fn is_about_a_known_thing(text: &Text, span: &Range<usize>, cues: &Cues) -> bool {
    let lead = text.sentence(span).start..span.start;
    let Some(at) = text.rest[lead.clone()].rfind(THING) else {
        return false;
    };
    let between = lead.start + at + 1..span.start;
    let is_listed = text.says(between.clone(), "^ {joins} $");
    let is_conceded =
        text.says(between.clone(), "(?:지만|는데) ,? $") && text.says_after(span, "^[은는] [못안]");
    !text.is_short() && !is_listed && (is_conceded || cues.within(between).next().is_none())
}

/// Among small talk, most words before a cue are no place and no food.
fn is_believable(request: &Request, span: &Range<usize>, cue: &Cue) -> bool {
    let text = &request.text;
    let word = &text.whole[span.clone()];
    let is_in_the_catalog = word.chars().count() > 2 && !request.known.atlas.like(word).is_empty();
    if text.is_short() || word.is_ascii() || cue.reach == Reach::Label || is_in_the_catalog {
        return true;
    }
    if text.says_after(span, "^는 [게건것거]") {
        return false;
    }
    let is_a_topic = text.says_after(span, "^(?:[은는을를도만과와]|이?랑|하고)");
    let is_said_of_things = text.says(
        span.end..text.clause(&cue.span).end,
        "^[가-힣]? (?:{allergy}|필수|[못안] [먹드])|먹[어고을]|드[셔시]|가 ?보고",
    );
    word.chars().count() > 1 && (is_said_of_things || is_a_topic)
        || text.says_after(span, "^ {allergy}")
}

/// Whether the cue is of a kind that is said of a place or a food.
fn names_a_thing(text: &Text, cue: &Cue) -> bool {
    let from_the_cue = cue.span.start..text.clause(&cue.span).end;
    match cue.wish {
        Wish::Exclude => text.says(cue.span.clone(), "{refuses_a_thing}"),
        Wish::Must | Wish::Insisted => text.says(from_the_cue, "{wants_a_thing}"),
        Wish::Taste => text.says(text.clause(&cue.span), "{would_try}"),
        Wish::Allowed => false,
    }
}

/// The span of a word's stem, if it could be the name of something.
fn noun(span: Range<usize>, word: &str) -> Option<Range<usize>> {
    let name = stem(word);
    let is_no_noun = is_filler(name)
        || is_filler(word)
        || name.chars().count() > LONGEST_WORD
        || name.starts_with(|c: char| c.is_ascii_digit())
        || matches(
            "^(?:{no_thing}|{count}|{companion}|{child}|{lodging})들?$",
            name,
        )
        || matches("{verb_ending}$", word);
    (!is_no_noun).then_some(span.start..span.start + name.len())
}

/// The nouns that a Korean cue follows: one, or several that are joined by 랑.
fn before(text: &Text, cue: &Cue) -> Vec<Range<usize>> {
    let clause = text.clause(&cue.span).start..cue.span.start;
    let said = &text.rest[clause.clone()];
    let after_things = said.rfind(THING).map(|at| at + 1);
    let from = clause.start + after_things.unwrap_or(0);

    let mut nouns = Vec::new();
    for (span, word) in words(&text.rest[from..clause.end], from).rev() {
        let is_listed = matches("(?:랑|하고|[과와])$", word);
        let is_of_a_person = matches(
            "^(?:{companion}|{child}|[가-힣]*님)들?(?:[이가은는도]|께서)$",
            word,
        );
        let is_partly_read = text.whole[..span.start].ends_with(char::is_alphanumeric);
        let is_an_adverb = matches("^{adverb}$", word);
        match noun(span, word).filter(|_| !is_partly_read && !is_an_adverb) {
            _ if !nouns.is_empty() && !is_listed => break,
            // After a thing that is known, only a new topic is a thing of its own.
            Some(_)
                if after_things.is_some()
                    && !matches("[은는도]$", word)
                    && !is_listed
                    && !text.says(from..clause.end, "^(?:이?랑|하고|[과와,])") =>
            {
                break;
            }
            Some(span)
                if !matches(
                    "(?:가|께서|에서|에|[으]?로)$",
                    &text.whole[span.end..span.start + word.len()],
                ) =>
            {
                nouns.push(span)
            }
            None if is_filler(word) || is_of_a_person || is_an_adverb => {}
            _ => break,
        }
    }
    nouns
}

/// The one word that an English cue leads.
fn after(text: &Text, cue: &Cue) -> Option<Range<usize>> {
    let clause = cue.span.end..text.clause(&cue.span).end;
    if text.rest[clause.clone()].contains(THING) {
        return None;
    }
    let mut telling =
        words(&text.rest[clause.clone()], clause.start).filter(|(_, word)| !is_filler(word));
    let (span, word) = telling.next()?;
    let is_a_name = text.cased[span.clone()].starts_with(char::is_uppercase);
    let is_plain = cue.wish == Wish::Exclude
        && (text.is_short() || text.says(cue.span.clone(), "{allergy}|eat"));
    let is_alone = telling.next().is_none();
    noun(span, word).filter(|_| is_a_name || is_plain && is_alone)
}

/// The entries of `필수: 가, 나` that are a word or two.
fn under_label(text: &Text, cue: &Cue) -> Vec<Range<usize>> {
    let line = cue.span.end..text.sentence_at(cue.span.end).end;
    let entries = text.find_in(
        line,
        r"(?:^|[,/·]) (?<entry>[가-힣a-z0-9]+(?:\s[가-힣a-z0-9]+)?) (?=$|[,/·(;.])",
    );
    let spans = entries.iter().filter_map(|found| found.span_of("entry"));
    let is_a_noun = |span: &Range<usize>| {
        words(&text.rest[span.clone()], span.start).all(|(at, word)| noun(at, word).is_some())
    };
    spans.filter(is_a_noun).collect()
}

#[cfg(test)]
mod tests {
    use crate::planning::extract::tests::{conditions, reading};

    #[test]
    fn a_word_that_no_list_has_is_kept_as_it_is() {
        assert_eq!(
            conditions("선지랑 천엽은 못 먹어요").exclude,
            ["선지", "천엽"]
        );
        assert_eq!(conditions("가람정은 꼭 가야 해요").include, ["가람정"]);
        assert_eq!(conditions("no durian").exclude, ["durian"]);
    }

    #[test]
    fn a_remark_is_quoted_and_not_made_a_thing() {
        for words in ["사람 많은 곳은 싫어요", "사진은 꼭 찍어야 해요"] {
            let reading = reading(words);
            let conditions = reading.conditions;
            assert!(
                conditions.exclude.is_empty() && conditions.include.is_empty(),
                "{words}"
            );
            assert!(!reading.unread.is_empty());
        }
    }
}
