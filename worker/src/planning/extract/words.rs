//! Single words: their stems, which of them say nothing, and which were left unread.

use std::{collections::HashSet, ops::Range, sync::LazyLock};

use unicode_normalization::UnicodeNormalization;

use super::{
    grammar::{list, matches},
    text::{READ, SET_ASIDE, THING, Text},
};

/// The words of a text that begins at this offset of the request.
pub fn words(text: &str, offset: usize) -> impl DoubleEndedIterator<Item = (Range<usize>, &str)> {
    let words = text.split(|c: char| !c.is_alphanumeric() || is_lone_letter(c));
    words.filter(|word| !word.is_empty()).map(move |word| {
        let start = offset + (word.as_ptr() as usize - text.as_ptr() as usize);
        (start..start + word.len(), word)
    })
}

/// Such as ㅋ or ㅠ.
fn is_lone_letter(c: char) -> bool {
    ('ㄱ'..='ㅣ').contains(&c)
}

/// A word without the particle that follows it.
pub fn stem(word: &str) -> &str {
    // The last syllable of 오이 or 포도 is no particle.
    let is_left_whole =
        |stem: &&str| stem.chars().count() > 1 || word.ends_with(['은', '는', '을', '를']);
    let mut stems = list("particles").filter_map(|particle| word.strip_suffix(particle));
    stems
        .find(|stem| !stem.is_empty() && is_left_whole(stem))
        .unwrap_or(word)
}

/// Whether a word is a slip of one letter (two, in a long Latin name) from a name that begins as it
/// does.
pub fn is_slip_for(word: &str, name: &str) -> bool {
    let [word, name] = [word, name].map(|text| text.to_lowercase().nfd().collect::<String>());
    let most = 1 + usize::from(name.is_ascii() && name.len() > 7);
    word.chars().count() >= 4
        && word.chars().next() == name.chars().next()
        && strsim::osa_distance(&word, &name) <= most
}

/// Whether a word carries no condition: a particle, a politeness, or a verb of going and asking in
/// any ending.
pub fn is_filler(word: &str) -> bool {
    static FILLERS: LazyLock<HashSet<&str>> = LazyLock::new(|| list("filler").collect());
    static ENDINGS: LazyLock<String> = LazyLock::new(|| list("ending_syllables").collect());

    if word.is_ascii() {
        return FILLERS.contains(word);
    }
    let shortest_stem = word.trim_end_matches(|c| ENDINGS.contains(c)).len();
    let mut cuts = word.char_indices().map(|(at, _)| at).chain([word.len()]);
    shortest_stem == 0 || cuts.any(|at| at >= shortest_stem && FILLERS.contains(&word[..at]))
}

/// How many words of this part are unread and say something.
pub fn telling_words(text: &Text, part: Range<usize>) -> usize {
    let rest = text.rest.get(part).unwrap_or_default();
    words(rest, 0).filter(|(_, word)| !is_filler(word)).count()
}

/// The words that say something and that no rule read.
fn unread_words(text: &Text) -> Vec<Range<usize>> {
    let mut unread = Vec::new();
    for (span, _) in words(&text.whole, 0) {
        let rest = &text.rest[span.clone()];
        if rest.contains(SET_ASIDE) {
            unread.push(span.clone());
        } else {
            // One syllable that is left of a word says nothing by itself.
            let is_a_scrap = |left: &str| left.len() < span.len() && left.chars().count() == 1;
            let left =
                words(rest, span.start).filter(|(_, left)| !is_filler(left) && !is_a_scrap(left));
            unread.extend(left.map(|(span, _)| span));
        }
    }
    unread
}

/// The sentences of a long request in which something was read and something else was not. The
/// rest may have changed the meaning of what was read.
pub fn partly_read(text: &Text) -> Vec<String> {
    if text.is_short() {
        return Vec::new();
    }
    let mut sentences = Vec::from_iter(unread_words(text).iter().map(|it| text.sentence(it)));
    sentences.dedup();
    sentences.retain(|it| text.rest[it.clone()].contains([READ, THING]));
    let quote = |sentence| text.quote(sentence).trim_end_matches(';').to_owned();
    sentences.into_iter().map(quote).collect()
}

/// What no rule read, quoted from the request. A quote runs on until something that was read, or
/// the end of its sentence.
pub fn leftovers(text: &Text) -> Vec<String> {
    let mut quotes: Vec<Range<usize>> = Vec::new();
    for span in unread_words(text) {
        match quotes.last_mut() {
            Some(last)
                if text.sentence(last).end >= span.end
                    && !text.rest[last.end..span.start].contains([READ, THING, ',']) =>
            {
                last.end = span.end
            }
            _ => quotes.push(span),
        }
    }
    let is_courtesy =
        |span: &Range<usize>| matches("^{courtesy}[가-힣]*$", &text.whole[span.clone()]);
    let quotes = quotes.into_iter().filter(|span| !is_courtesy(span));
    quotes.map(|span| text.quote(span)).collect()
}
