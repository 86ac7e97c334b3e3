//! What a shopper's words ask for: needs, kinds of place, and words to be found as they are. It is
//! pure.

mod spots;
mod vocabulary;
mod wishes;

use waypost_shared::search::Category;

pub use self::{
    spots::{forms, spots},
    vocabulary::Vocabulary,
    wishes::Wish,
};
use super::terms;
use crate::catalog::{concepts, dishes, places};

/// Later ones are left out, which keeps a query within the engine's limit on clauses.
const MOST_WORDS: usize = 8;
const MOST_WISHES: usize = 4;

#[derive(Debug, Default)]
pub struct Reading {
    pub needs: Vec<&'static Wish>,
    pub things: Vec<&'static Wish>,
    pub words: Vec<Word>,
}

#[derive(Debug)]
pub struct Word {
    pub text: String,
    /// Words, and terms of concepts, that are as good as it.
    pub meant: Vec<String>,
    /// It is a dish, or something else that is known to be looked for.
    pub is_a_thing: bool,
}

/// Lower-case words with one space between them.
pub fn plain(text: &str) -> String {
    let text = terms::folded(text);
    let words = text.split(|c: char| !c.is_alphanumeric());
    Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ")
}

impl Reading {
    /// `text` is [`plain`].
    pub fn of(text: &str, vocabulary: &Vocabulary) -> Self {
        let mut reading = Self::default();
        let mut rest = reading.take_known_phrases(text, vocabulary);

        let all = wishes::all();
        for need in &all.needs {
            while let Some(span) = need.as_need(&rest) {
                rest.replace_range(span, "  ");
                reading.needs.push(need);
            }
        }
        for thing in &all.things {
            while let Some(span) = thing.as_thing(&rest) {
                rest.replace_range(span, "  ");
                reading.things.push(thing);
            }
        }
        for word in terms::words(&rest) {
            if !word.is_empty() && !all.filler.is_match(&word) && !terms::is_stop_word(&word) {
                reading.add_word(&word, vocabulary);
            }
        }

        for wishes in [&mut reading.needs, &mut reading.things] {
            wishes.dedup_by(|one, other| std::ptr::eq(*one, *other));
            wishes.truncate(MOST_WISHES);
        }
        reading.words.truncate(MOST_WORDS);
        if !reading.needs.is_empty() || reading.things.len() > 1 || reading.has_a_known_word() {
            reading.things.retain(|thing| !thing.is_vague);
        }
        reading
    }

    /// Takes the shop's own words and the listed phrases of two words, which no wish may cut up.
    fn take_known_phrases(&mut self, text: &str, vocabulary: &Vocabulary) -> String {
        let words = Vec::from_iter(text.split_whitespace());
        let mut rest = Vec::new();
        let mut ahead = &words[..];
        while let Some(first) = ahead.first() {
            let is_known = |length: &usize| {
                let phrase = ahead[..*length].join("_");
                let is_listed = terms::meanings(&phrase)
                    .iter()
                    .any(|it| terms::is_korean(it));
                vocabulary.knows(&phrase) || *length > 1 && is_listed
            };
            let length = (1..=ahead.len().min(3)).rev().find(is_known);
            match length {
                Some(length) => self
                    .words
                    .push(Word::of(&ahead[..length].join(" "), vocabulary)),
                None => rest.push(*first),
            }
            ahead = &ahead[length.unwrap_or(1)..];
        }
        rest.join(" ")
    }

    /// `대연동돼지국밥집` is a place and a dish.
    fn add_word(&mut self, word: &str, vocabulary: &Vocabulary) {
        let head = word.strip_suffix('집').unwrap_or(terms::stem(word));
        let ending = dishes::all()
            .iter()
            .flat_map(|dish| &dish.spellings)
            .find_map(|dish| {
                let before = word.strip_suffix(dish).or(head.strip_suffix(dish))?;
                (terms::is_korean(dish) && before.chars().count() != 1).then_some((before, *dish))
            });
        let (before, last) = ending.unwrap_or(("", word));
        let parts = [before, last].into_iter().filter(|part| !part.is_empty());
        self.words
            .extend(parts.map(|part| Word::of(part, vocabulary)));
    }

    pub fn parts(&self) -> usize {
        self.needs.len() + self.things.len() + self.words.len()
    }

    pub fn has_a_known_word(&self) -> bool {
        self.words.iter().any(|word| word.is_a_thing)
    }

    /// That of the most particular thing. Among needs, a bed outranks a meal and a meal an outing.
    pub fn category(&self) -> Option<Category> {
        let is_all_vague = self.needs.iter().all(|need| need.is_vague);
        let telling = self
            .needs
            .iter()
            .filter(|need| is_all_vague || !need.is_vague);
        match self.things.first() {
            Some(thing) => thing.category,
            None if self.has_a_known_word() => None,
            None => telling.filter_map(|need| need.category).min(),
        }
    }
}

impl Word {
    fn of(text: &str, vocabulary: &Vocabulary) -> Self {
        let mut meant = Vec::new();
        for said in [text, terms::stem(text)] {
            meant.extend_from_slice(vocabulary.synonyms(said));
            let listed = terms::meanings(&said.replace(' ', "_")).iter();
            meant.extend(listed.filter(|it| is_no_wider(said, it)).cloned());
        }
        meant.sort();
        meant.dedup();
        let is_a_place = places::korean_name(text).is_some() || vocabulary.place(text).is_some();
        Self {
            is_a_thing: !meant.is_empty() && !is_a_place,
            text: text.into(),
            meant,
        }
    }

    /// Whether any list has it, so that it is a word even if no product has it.
    pub fn is_listed(text: &str, vocabulary: &Vocabulary) -> bool {
        let is_a_thing = |thing: &Wish| thing.as_thing(text) == Some(0..text.len());
        !terms::meanings(text).is_empty()
            || places::korean_name(text).is_some()
            || vocabulary.knows(text)
            || wishes::all().things.iter().any(is_a_thing)
    }
}

/// 삼겹살 is pork, but not all pork will do for it. An English word has only its concept to go by.
fn is_no_wider(said: &str, meant: &str) -> bool {
    match meant.strip_prefix('#').and_then(concepts::named) {
        Some(concept) => concept.ko == said || said.is_ascii() && dishes::named(said).is_none(),
        None => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Reading {
        Reading::of(&plain(text), &Vocabulary::default())
    }

    fn words(text: &str) -> Vec<String> {
        read(text).words.into_iter().map(|word| word.text).collect()
    }

    #[test]
    fn a_need_has_its_own_category_unless_a_thing_is_named() {
        assert_eq!(
            read("비 오는 날 갈 곳").category(),
            Some(Category::Activity)
        );
        assert_eq!(read("해장할 데").category(), Some(Category::Food));
        assert_eq!(read("바다 보이는 호텔").category(), Some(Category::Lodging));
        assert_eq!(words("아이랑 가기 좋은 곳"), [""; 0]);
    }

    #[test]
    fn a_kind_of_place_is_not_cut_out_of_the_middle_of_a_name() {
        assert_eq!(words("온천장 숙박"), ["온천장"]);
        assert_eq!(words("Sparta"), ["sparta"]);
        assert_eq!(words("밀면을 먹고 싶어요"), ["밀면"]);
    }
}
