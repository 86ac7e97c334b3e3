//! How many children are going, from their counts, their ages and the words for them.

use std::{collections::BTreeMap, ops::Range};

use super::company::Company;
use crate::planning::extract::{
    grammar::{matches, squeezed},
    text::{Mentions, READ, Text},
};

const ADULT_AGE: i64 = 19;
const CHILDREN: [&str; 4] = [
    concat!(
        r"(?=[가-힣])(?!(?<=엄마\s아빠\s|아빠\s엄마\s){child} [셋넷]){child}들?[은는이가만:]? (?<n>{n})(?!(?<=열)[이을감])(?![가-힣]*[곳번끼]| [분시]|이서|우|계|요일| 다(?![가-힣]))",
        r"(?!(?<=둘|셋|넷)(?:이(?![랑고에요야구었])|만 [가갑갈다]))(?:(?<![한두세네석])|(?= 명))(?: (?:명|인))?",
    ),
    r"(?:(?<=명,\s)|(?<=명과\s))학생 (?<n>{n}) 명",
    r"(?<!we\s)(?<!us\s)(?<n>{n}) (?:명의|little|young|small|teenage)? (?:(?=[a-z])|(?<=의\s)){child}",
    r"(?<twins>쌍둥이(?! {companion})(?: {child})?|(?<![삼사])(?<![삼사]\s)남매(?!가|끼리)|twins?(?![a-z]| (?:room|bed|sister|brother)))",
];
const OTHER_COUNT: &str = r"^이? (?:아니고|아니라|말고|아니),?[\s\x02]*(?<n>{n})(?: 명)?";

#[derive(Default)]
pub struct Children {
    pub count: i64,
    pub ages: Vec<u32>,
    /// Sons and daughters who are adults.
    pub grown: i64,
    /// By a number or by their ages.
    pub is_counted: bool,
    pub comes_along: bool,
    pub is_a_guess: bool,
    /// A count such as the 둘 of "저랑 7살 아들 둘", which may be of everybody.
    bare_count: Option<i64>,
}

impl Children {
    pub fn read(text: &mut Text, ages: &Mentions<i64>, is_childless: bool) -> Self {
        let young = ages.iter().filter(|(_, age)| *age < ADULT_AGE);
        let mut children = Self {
            ages: young.map(|(_, age)| *age as u32).collect(),
            ..Self::default()
        };
        // Adults are siblings too.
        if !text.is_short()
            && children.ages.is_empty()
            && !text.says_anywhere("{young_child}|초등|딩")
        {
            text.take("남매|쌍둥이(?= (?:자매|형제))");
        }
        let counted = children.read_counts(text);
        let unnumbered = children.read_mentions(text, ages);

        children.count = counted.max(children.ages.len() as i64);
        if is_childless && children.ages.is_empty() {
            children.count = 0;
        }
        children.is_counted = children.count > 0;
        if !children.is_counted && !is_childless {
            children.count = unnumbered;
            children.is_a_guess =
                unnumbered > 1 || unnumbered == 1 && !(children.comes_along && text.is_short());
        }
        children
    }

    /// The counts of one sentence add up, and another sentence says them again.
    fn read_counts(&mut self, text: &mut Text) -> i64 {
        let mut by_sentence = BTreeMap::<usize, i64>::new();
        for pattern in CHILDREN {
            let counts = text.read(pattern, |found| {
                Some((found.number("n").unwrap_or(2), found.has("twins")))
            });
            for (span, (mut count, are_twins)) in counts {
                // In "애는 둘 아니고 하나" the count that follows stands.
                if let Some(other) = text.take_at(span.end, OTHER_COUNT) {
                    count = other.number("n").unwrap_or(count);
                }
                if text.says(span.clone(), "(?:둘|셋|넷|다섯)$") {
                    self.bare_count = Some(count);
                }
                if are_twins
                    && let [age] = self.ages[..]
                    && !text.says(span.clone(), "남매")
                {
                    self.ages.push(age);
                }
                let sum = by_sentence.entry(text.sentence(&span).start).or_default();
                *sum = if are_twins {
                    count.max(*sum)
                } else {
                    *sum + count
                };
            }
        }
        by_sentence.into_values().max().unwrap_or(0)
    }

    /// How many children the words for them suggest.
    fn read_mentions(&mut self, text: &mut Text, ages: &Mentions<i64>) -> i64 {
        let mut mentioned = Vec::new();
        for found in text.find("{child}들?") {
            let span = found.span.clone();
            let is_beside = |age: &Range<usize>| {
                text.says(span.end..age.start, r"^[,\s(]*$") && age.start >= span.end
                    || age.end <= span.start && text.says(age.end..span.start, "^ (?:된|먹은)? $")
            };
            let comes_along = text.says_after(&span, r"^(?: \([^)]*\))?[을를도]? {along_after}")
                || text.says_before(&span, "{along_before} $");
            // "The boys" are friends, and "forty screaming kids" somebody else's.
            let are_others = ages.is_empty()
                && found.text.is_ascii()
                && (text.says_before(&span, "the $") && text.says(span.clone(), "boys|girls")
                    || !text.is_short()
                        && !text.says_before(&span, "(?:my|our|the|with|with a) (?:little )?$"));
            if are_others || text.says_after(&span, "^[^,]{0,40}{stays_home}") {
                continue;
            } else if ages
                .iter()
                .any(|(at, age)| *age >= ADULT_AGE && is_beside(at))
            {
                self.grown = 1;
            } else if comes_along || text.is_short() || text.says(span.clone(), "^{young_child}") {
                self.comes_along |= comes_along || text.is_short();
                mentioned.push(squeezed(&found.text));
            } else if self.ages.is_empty() {
                continue;
            }
            text.mark(span, READ);
        }

        let is_plural =
            |word: &String| word.ends_with(['들', 's']) && word != "아들" || word == "children";
        let kinds = ["딸|daughter|girl", "아들|son|boy"].into_iter();
        let kinds = kinds.filter(|kind| mentioned.iter().any(|word| matches(kind, word)));
        if mentioned.iter().any(is_plural) {
            return 2;
        }
        kinds.count().max(mentioned.len().min(1)) as i64
    }

    /// The bare count, if it is one more than the ages given and so counts the adults too.
    pub fn total_in_disguise(&mut self, company: &Company) -> Option<i64> {
        let aged = self.ages.len() as i64;
        let total = self
            .bare_count
            .filter(|count| aged > 0 && *count == aged + company.at_least())?;
        if !company.names_the_writer && company.couples == 0 {
            return None;
        }
        self.count = aged;
        Some(total)
    }

    /// Brings the children in line with the counts of the adults and of everybody.
    pub fn reconcile(&mut self, adults: Option<i64>, total: Option<i64>, company: &Company) {
        if self.is_counted {
            return;
        }
        let are_adults_counted = adults.is_some();
        let adults = adults.or((company.couples + company.others > 0).then(|| company.at_least()));
        match (adults, total) {
            (Some(adults), Some(total))
                if total > adults
                    && (self.comes_along || are_adults_counted && company.at_least() <= 1) =>
            {
                self.count = total - adults;
                self.is_a_guess = false;
            }
            // Everybody is accounted for without them.
            (_, Some(_)) if !self.comes_along => self.count = 0,
            _ => {}
        }
    }
}
