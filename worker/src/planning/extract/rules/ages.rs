//! How old the travellers are: `5살`, `18개월`, `초3`, `aged 9 and 6`.

use crate::planning::extract::{
    grammar::{Found, number},
    text::{Mentions, Text},
    words::words,
};

const MONTHS: &str = r"(?<n>(?<![0-9])[0-9]+|[이삼]?십[일이삼사오육칠팔구]?) (?:개월(?! (?:동안|간|만에|째|전|뒤|후|버[팀텼]|해서|했))|[\s-]*months?(?:[\s-]*old|(?=\))))|돌 ?쟁이(?![^.;]{0,8}개월)(?: \(? [01] [살세] \)?)?";
/// Each has a `list` of ages.
const LISTS: [&str; 10] = [
    r"(?:나이|youngest is)[는:]? (?<list>[0-9]{1,2}(?: [,/] [0-9]{1,2})*)(?![0-9]| [살세])",
    r"(?:(?<=both\s)|(?<=올해\s))(?<list>[2-9][0-9])(?![0-9s]| [명년월일대])",
    r"(?<=[들딸애이][은는이가]\s)(?<list>열[하둘셋넷다여일아][가-힣]?)(?=이[고에라]|입니)",
    r"(?<=[a-z],\s)(?<list>[2-9][0-9](?: and [2-9][0-9])?)(?=, [a-z])|(?<=s\sof\s)(?<list1>[5-9][0-9] and [5-9][0-9])",
    concat!(
        r"(?:만 )?(?<list>(?:(?<![0-9])[0-9]{1,2}~)?(?:(?<![0-9가-힣])(?<![가-힣]\s)[0-9]{1,2}[,·/] |(?<=[,·/]\s)[0-9]{1,2}[,·/] ",
        r"|(?<=[은는이]\s)(?<!아이\s)[0-9]{1,2}[,·/] )*(?:(?<![가-힣]){count}|(?<![0-9])[0-9]+|{count}(?=살))) ",
        r"(?:살(?![고면려펴짝]|아(?![들이기]))|(?<=[0-9])세(?!대)|(?<=[0-9]\s)세(?![가-힣]| 명))(?: 짜리)?",
    ),
    r"(?<list>(?:{n}-?, (?=[0-9a-z]+-? (?:and|&) {n}))?(?:{n}-? (?:and|&) )?{n})[\s-]*(?:(?:years?|yrs?)[\s-]*olds?|y/?o(?![a-z]))",
    r"(?<![a-z])age[ds]? (?<list>{n}(?: (?:,|and|&|, and|-) {n}(?! (?:{adult}|{people})))*)",
    r"(?:(?<=kid)|(?<=child)|(?<=son)|(?<=daughter)|(?<=she)|(?<=he)|(?<=who)|(?<=just)|(?<=i)|(?<=they)|(?<=we)(?= (?:are|'re) [0-9]{2}(?! of)))(?:'s|'m|'re| is| are| am| turned| turns) (?:now )?(?<list>(?:[0-9]{1,2}|(?<=who\sis\s){count})(?:, [0-9]{1,2})*(?: and [0-9]{1,2})?)(?![0-9]| (?:{adult}|{people}))",
    r"\( (?:둘 다|모두|both|all)? (?<list>[0-9]{1,2}(?: (?:,|and|&|/) [0-9]{1,2})*) [fm]? \)",
    concat!(
        r"(?:(?<=kids)|(?<=children)|(?<=sons)|(?<=daughters)|(?<=boys)|(?<=girls)|(?<=teens)|(?<=teenagers)|(?<=twins))[,:]? ",
        r"(?:are)? (?<list>(?:[0-9]{1,2}, )*[0-9]{1,2},? (?:and|&) [0-9]{1,2})(?![0-9]| (?:{adult}|{people}))",
    ),
];
/// An age in a bracket that lists several, each after its person: `(아빠 76, 엄마 72)`.
const AFTER_A_PERSON: &str = r"(?<=[빠마지니님가저생]\s)(?<list>[3-9][0-9])(?= (?:[,)]|[가-힣]+가 [3-9]|[입임]니|이[고에]))|(?<=,\sis\s)(?<list1>[3-9][0-9])(?![0-9])";
const IN_WORDS: &str = r"(?<decade>{decade}) (?<n>{count})?(?! (?:명|다|대|듯|김|내|번))(?: 살)?";
const GRADE: &str = r"(?<![가-힣])(?<school>{school})(?:등학교|학교|등)? (?<n>[1-6])(?: 학년|(?![0-9]| [명박일인]))(?! (?:담임|교사|선생|때))";

/// Takes every age, in the order of the text. One that is said again later is given once.
pub fn read(text: &mut Text) -> Mentions<i64> {
    let mut lists = text.read(MONTHS, |found| {
        Some(vec![found.number("n").unwrap_or(12) / 12])
    });
    // Months are an age only if there is somebody whose age they could be.
    let is_nobodys = !text.is_short() && !text.says_anywhere("{child}|돌|month[\\s-]*old");
    lists.retain(|(span, _)| {
        let is_no_age = is_nobodys || text.says_before(span, "(?:임신|할부|입사|[뱃배] ?속에) $");
        if is_no_age {
            text.set_aside(span.clone());
        }
        !is_no_age
    });
    lists.extend(text.read(IN_WORDS, |found| {
        Some(vec![
            found.value("decade")? + found.number("n").unwrap_or(0),
        ])
    }));
    let listed = |found: &Found| {
        let numbers = words(found.get("list")?, 0).filter_map(|(_, word)| number(word));
        Some(Vec::from_iter(numbers))
    };
    for pattern in LISTS.into_iter().chain([AFTER_A_PERSON]) {
        lists.extend(text.read(pattern, listed));
    }

    // A school year counts only for a child whose age is not given too.
    let grades = text.read(GRADE, |found| {
        Some(vec![found.value("school")? + found.number("n")?])
    });
    let is_a_childs = |ages: &Vec<i64>| ages.iter().any(|age| *age < 20);
    for (span, grade) in grades {
        let is_given = lists.iter().any(|(_, ages)| {
            is_a_childs(ages) && ages.iter().any(|age| (age - grade[0]).abs() <= 3)
        });
        if !is_given || text.is_short() && !text.says_after(&span, r"^[가-힣\s]{0,4}\(") {
            lists.push((span, grade));
        }
    }
    lists.retain(|(span, _)| {
        !text.says_before(span, "(?:of|like) an? $")
            && !text.says_after(span, "^ (?:된|먹은)? {pet}")
            && !text.says_after(
                span,
                "^(?!이고)[가-힣\\s]{0,6}[은는] (?:[가-힣]+ )?{stays_home}",
            )
    });
    lists.sort_by_key(|(span, _)| span.start);

    let mut ages: Mentions<i64> = Vec::new();
    for (span, list) in lists {
        let line = text.sentence(&span);
        for age in list {
            if !ages
                .iter()
                .any(|(earlier, same)| *same == age && earlier.start < line.start)
            {
                ages.push((span.clone(), age));
            }
        }
    }
    ages
}
