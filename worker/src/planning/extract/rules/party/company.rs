//! The adults who are named and not counted: `남편이랑`, `me and my parents`.

use std::collections::BTreeMap;

use super::children::Children;
use crate::planning::extract::{
    grammar::{matches, squeezed},
    text::{Mentions, READ, Text},
};

const COMPANION: &str =
    "(?<![가-힣])(?:외|친정?|사촌|큰|작은|우리|울|[저나]랑)?(?<companion>{companion})(?!들|s)";
const COUPLES: &str = "(?:(?<n>{n}) (?:[a-z]+ )?)?(?:(?<![가-힣])(?<whose>{companion}|처형|[가-힣]{1,3}(?=네))(?:네[는:]?)? )?{couple}(?: (?<n1>{n}) (?:쌍|팀))?";

/// How many couples there are, and whether the writer is in one of them.
pub fn couples(text: &mut Text) -> (i64, bool) {
    let couples = text.read(COUPLES, |found| {
        Some((
            found.get("whose").map(String::from),
            found.number("n").unwrap_or(1),
        ))
    });
    let mut by_owner = BTreeMap::new();
    for (span, (whose, count)) in couples {
        if text.says_after(
            &span,
            "^(?: (?:싸움|천지|룩|티|통장|링|이?라던)|들|s? of(?![a-z]))",
        ) {
            text.set_aside(span);
        } else {
            let most = by_owner.entry(whose).or_insert(count);
            *most = count.max(*most);
        }
    }
    (by_owner.values().sum(), by_owner.contains_key(&None))
}

pub struct Company {
    pub couples: i64,
    pub is_in_a_couple: bool,
    /// Beside the writer and the couples.
    pub others: i64,
    pub has_a_pair: bool,
    pub has_parents: bool,
    /// In "엄마 아빠 12살 아들" the writer is one of those who are listed.
    pub lists_the_writer: bool,
    pub names_the_writer: bool,
    /// The writer says that no other adult comes.
    pub is_alone: bool,
    /// In "for my parents, just the two of them" the writer is not going.
    pub stays_home: bool,
}

impl Company {
    pub fn read(
        text: &mut Text,
        ages: &Mentions<i64>,
        (couples, is_in_a_couple): (i64, bool),
    ) -> Self {
        let mut named = BTreeMap::new();
        let mut spoken_of = BTreeMap::new();
        let mut at_home = Vec::new();
        for found in text.find(COMPANION) {
            let span = found.span.clone();
            let count = found.value("companion").unwrap_or(1);
            let name = match squeezed(found.get("companion").unwrap_or_default()) {
                name if matches("^{spouse}$", &name) => "spouse".into(),
                name if matches("^{mother}$", &name) => "mother".into(),
                name if matches("^{father}$", &name) => "father".into(),
                name => name,
            };
            let comes_along = text.says_after(
                &span,
                r"^(?:님|분)?(?: \([^)]*\)| 두 분)*[을를도]? {along_after}",
            ) && !text.says_before(&span, "(?<![a-z])(?:her|his|their) $")
                || text.says_before(&span, "{along_before} $")
                || text.says_before(&span, "[가-힣)], $") && !text.says_after(&span, "^[가-힣]")
                || ages.iter().any(|(age, _)| {
                    text.says(span.end..age.start, r"^ \($")
                        || age.start >= span.end && text.says(span.end..age.start, "^ $")
                });
            if text.says_after(&span, "^(?:이?랑|하고|[과와]) (?:같이)? (?:갔|왔|다녀왔)")
            {
                continue;
            } else if text.says_after(&span, "^[^,]{0,32}{stays_home}|^인 [저나제]") {
                if !comes_along {
                    at_home.push(name);
                }
            } else if comes_along
                || text.is_short() && !text.says_after(&span, "^[이가은는](?![가-힣])")
            {
                text.mark(span, READ);
                named.insert(name, count);
            } else if name == "spouse" {
                spoken_of.insert(name, count);
            }
        }
        // A spouse who is spoken of comes too, unless the request says who does.
        let is_alone =
            text.says_anywhere("{alone} {going_alone}|on my own|by myself|single (?:dad|m[ou]m)");
        if named.is_empty() && couples == 0 && !is_alone {
            named = spoken_of;
        }
        named.retain(|name, _| !at_home.contains(name));
        if is_in_a_couple {
            named.remove("spouse");
        }

        let has_a_pair = named.values().any(|count| *count == 2);
        let is_a_parent = |name: &String| matches("^{parent}$", name);
        let parents = named.keys().filter(|name| is_a_parent(name)).count();
        if has_a_pair {
            named.retain(|name, _| !is_a_parent(name));
        }
        let says = |pattern| text.says_anywhere(pattern);
        let names_the_writer = says("{the_writer}");
        Self {
            couples,
            is_in_a_couple,
            others: named.values().sum(),
            has_a_pair,
            has_parents: has_a_pair || says("{elder} (?:[을를] )?모시"),
            lists_the_writer: parents > 0
                && !names_the_writer
                && !says("모시|친정|(?<![a-z])my(?![a-z])|{parent}(?:랑|와|하고) (?:단 ?)?둘"),
            is_alone,
            names_the_writer,
            stays_home: says("{writer_stays_home}"),
        }
    }

    pub fn at_least(&self) -> i64 {
        2 * self.couples + self.others + i64::from(!self.is_in_a_couple && !self.lists_the_writer)
    }

    pub fn adults(&self, children: &Children) -> Option<i64> {
        let writer = !self.is_in_a_couple
            && !self.stays_home
            && !(self.lists_the_writer && (children.count > 0 || self.others > 2));
        let is_said =
            self.couples > 0 || self.others > 0 || self.names_the_writer && children.count > 0;
        is_said.then_some(2 * self.couples + self.others + i64::from(writer))
    }
}
