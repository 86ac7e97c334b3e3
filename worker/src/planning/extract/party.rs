//! Who is going: adults, children and their ages.

use super::{
    Reading,
    grammar::{Found, Text, matches, number, squeezed},
};

const ADULT_AGE: i64 = 19;

pub fn read(text: &mut Text, reading: &mut Reading) {
    let childless = !text.take("{no_children}").is_empty();
    text.take(r"[0-9]0 대(?![인중])|in (?:their|our|my) [0-9]0s");
    // 부모님 already counts as two, and the writer may be going as well.
    if matches("부모님 두 분 (?:[과와,]|이랑|하고|모시)", &text.rest) {
        text.take("두 분");
    }
    text.take(r"{n} 명[이은]? (?:더 )?(?:늘|줄|빠[져지졌])[가-힣]*");
    let mut ages = ages(text);
    let grades = text.read(
        r"(?<![가-힣])(?<school>[초중고])(?:등학교|학교|등)? (?<n>[1-6])(?: 학년|(?![0-9]| [명박일인]))",
        |found| {
            Some(
                found.number("n")?
                    + [("초", 6), ("중", 12), ("고", 15)]
                        .iter()
                        .find(|(school, _)| found.get("school") == Some(school))?
                        .1,
            )
        },
    );
    if ages.is_empty() {
        ages.extend(grades.iter().map(|(_, age)| age));
    }
    let grown = text.read(
        r"(?:성인|다 큰|대학생|adult|grown(?:-up)?) (?:딸|아들|자녀|daughter|son)(?![a-z])",
        |_| Some((String::new(), 1)),
    );
    let count = |found: &Found| found.number("n");
    let mut stated = text.read(
        r"{adult}[은는만이:]* (?<n>{n})(?! (?:{child}(?<=[a-z])))(?: (?:명|분|인|사람)|(?<![한두세네석])|(?![가-힣]))",
        count,
    );
    stated.extend(text.read(
        r"(?<n>{n}) (?:명의)? (?:{adult}|parents|grandparents)",
        count,
    ));
    if stated.is_empty() && matches("{child}", &text.rest) {
        let parents = text.read(
            r"(?:엄마|아빠|부모님?|할머니|할아버지|조부모님?)들? (?<n>[1-9](?![0-9])|둘|셋|넷|두(?= 명)|세(?= 명))(?!이서|이(?!랑))(?: 명)?",
            count,
        );
        stated.extend(
            parents
                .first()
                .map(|(span, _)| (span.clone(), parents.iter().map(|(_, count)| count).sum())),
        );
    }
    let stated = reading.agreed(text.settle(stated));

    let mut counted = text.read(r"(?=[가-힣]){child}들?[은는만:]? (?<n>{n})(?![가-힣]*[곳번끼]|이서|우|계|요일)(?!(?<=둘|셋|넷)(?:이(?![랑고에요야])|만 [가갑갈다]))(?: (?:명|인))?", count);
    counted.extend(text.read(r"(?<n>{n}) (?:명의|little|young|small)? {child}", count));
    // In "애는 둘 아니고 하나" the count that follows stands.
    for (span, count) in &mut counted {
        if let Some(other) = text.take_at(
            span.end,
            r"^이? (?:아니고|아니라|말고|아니),?[\s\x02]*(?<n>{n})(?: 명)?",
        ) {
            *count = other.number("n").unwrap_or(*count);
        }
    }
    counted.extend(text.read(
        r"쌍둥이(?: {child})?|남매|twins?(?![a-z]| (?:room|bed))",
        |_| Some(2),
    ));
    let mentioned: Vec<_> = text
        .take("{child}들?")
        .into_iter()
        .map(|found| squeezed(&found.text))
        .collect();

    let friends = text
        .read(r"{group} (?<n>{n})(?: 명)? (?:과|와|이랑|하고|랑)|(?:with|and|plus) (?:my)? (?<n1>{n}) {group}", count);
    text.take(if matches("[저나] 둘 다", &text.whole) {
        "(?<=둘) 다"
    } else {
        "둘 다"
    });
    let mut totals = text.read(
        r"(?:party|group|family|table) of (?<n>{n})|인원[은:]? (?<n1>{n})(?: 명)?",
        count,
    );
    totals.extend(text.read(r"(?<n>{n}) (?:{people}|friends|colleagues)(?![a-z])", count));
    totals.extend(text.read(
        r"(?<n>둘|셋|넷|다섯|여섯|일곱|여덟|아홉)(?!째| 번)(?:이서|이|서)?|(?<![a-z])(?:for|we're|we are|us) (?<n1>{n})",
        count,
    ));
    totals.extend(text.read("{alone}", |_| Some(1)));
    totals.retain(|(span, _)| !text.rejects(span));
    let couples = text.read(
        "(?:(?<n>{n}) )?{couple}(?: (?<n1>{n}) (?:쌍|팀))?",
        |found| Some(2 * count(found).unwrap_or(1)),
    );
    let mut companions = text.read("(?<companion>{companion})(?!들)", |found| {
        Some((squeezed(&found.text), found.value("companion")?))
    });
    companions.sort_by(|a, b| a.1.cmp(&b.1));
    companions.dedup_by(|a, b| a.1 == b.1);
    let is_parent = |name: &str| matches("^{parent}$", name);
    if companions.iter().any(|(_, (_, count))| *count == 2) {
        companions.retain(|(_, (name, _))| !is_parent(name));
    }
    // "엄마 아빠 12살 아들" lists the family, and the writer is one of them.
    let lists_family = !companions.is_empty()
        && companions.iter().any(|(_, (name, _))| is_parent(name))
        && !matches(
            "모시|친정|(?<![a-z])(?:my|i|me)(?![a-z])|(?<![가-힣])[저나](?![가-힣])|[저나][랑와]",
            &text.whole,
        );
    companions.extend(grown);
    let speaks_alone = matches(
        r"(?<![a-z])(?:me (?:and|\+|&|with|plus)|and (?:i|me))(?![a-z])|저랑|나랑",
        &text.whole,
    );

    let child_ages: Vec<_> = ages
        .iter()
        .filter(|age| **age < ADULT_AGE)
        .map(|age| *age as u32)
        .collect();
    let is_plural =
        |word: &String| word.ends_with(['들', 's']) && word != "아들" || word == "children";
    let kinds = ["딸|daughter|girl", "아들|son|boy"]
        .iter()
        .filter(|kind| mentioned.iter().any(|word| matches(kind, word)))
        .count();
    let unnumbered = if mentioned.iter().any(is_plural) {
        2
    } else {
        kinds.max(mentioned.len().min(1)) as i64
    };
    let numbered = counted
        .iter()
        .map(|(_, count)| count)
        .sum::<i64>()
        .max(child_ages.len() as i64);
    let grown_children = numbered == 0 && !ages.is_empty();
    let mut children = if numbered > 0 || childless || grown_children {
        numbered
    } else {
        unnumbered
    };

    // The largest count is the whole party: in "친구 둘 포함 세 명" the others are parts of it.
    let corrected = matches("{correction}", &text.whole);
    let total = totals
        .iter()
        .max_by_key(|(span, count)| if corrected { span.start as i64 } else { *count })
        .map(|(_, count)| *count);
    let others = companions
        .iter()
        .map(|(_, (_, count))| count)
        .chain(friends.iter().map(|(_, count)| count))
        .sum::<i64>();
    // In "for my parents, just the two of them" the writer stays at home.
    let stays_home = matches(
        "(?<![a-z])of them(?![a-z])|두 분(?:만|이서|끼리)",
        &text.whole,
    );
    let adults = match (stated, total, couples.first()) {
        (Some(_), Some(total), _) if corrected && total > children => total - children,
        (Some(adults), Some(total), _) if children == 0 && total > adults => {
            children = total - adults;
            adults
        }
        (Some(adults), ..) => adults,
        (None, Some(total), _) if total > children && (total - children > others || stays_home) => {
            total - children
        }
        (None, Some(1), _) if others == 0 => 1,
        (None, _, Some((_, couples))) => couples + others,
        (None, Some(total), _) if total > children && friends.is_empty() => total - children,
        _ if lists_family && (children > 0 || companions.len() > 2) => others,
        _ if others > 0 || speaks_alone || grown_children && !mentioned.is_empty() => {
            1 + others + i64::from(grown_children && !mentioned.is_empty())
        }
        _ => {
            reading.assume("adults");
            super::DEFAULT_ADULTS.into()
        }
    };
    if numbered == 0 && children > 1 && stated.zip(total).is_none() {
        reading.assume("children");
    }
    let conditions = &mut reading.conditions;
    (
        conditions.adults,
        conditions.children,
        conditions.child_ages,
    ) = (adults as u32, children as u32, child_ages);
}

fn ages(text: &mut Text) -> Vec<i64> {
    let mut ages: Vec<_> = text.read(
        r"(?<n>[0-9]+) (?:개월|[\s-]*months?[\s-]*old)|돌 ?쟁이(?: \(? [01] [살세] \)?)?",
        |found| Some(vec![found.number("n").unwrap_or(12) / 12]),
    );
    for pattern in [
        r"(?:만 )?(?<list>(?:(?<![0-9가-힣])(?<![가-힣]\s)[0-9]{1,2}[,·/] |(?<=[,·/]\s)[0-9]{1,2}[,·/] |(?<=[은는이]\s)(?<!아이\s)[0-9]{1,2}[,·/] )*{n}) (?:살|(?<=[0-9])세|(?<=[0-9]\s)세(?![가-힣]| 명))(?: 짜리)?",
        r"(?<list>(?:{n}-?, (?=[0-9a-z]+-? (?:and|&) {n}))?(?:{n}-? (?:and|&) )?{n})[\s-]*(?:(?:years?|yrs?)[\s-]*olds?|y/?o(?![a-z]))",
        r"(?<![a-z])age[ds]? (?<list>{n}(?: (?:,|and|&|, and) {n}(?! (?:{adult}|{people})))*)",
        r"(?<![a-z])(?:kid|child|son|daughter|she|he|who)(?:'s| is) (?<list>[0-9]{1,2})(?![0-9])",
        r"\( (?<list>[0-9]{1,2}(?: (?:,|and|&) [0-9]{1,2})*) \)",
        r"(?:(?<=kids)|(?<=children)|(?<=sons)|(?<=daughters)|(?<=boys)|(?<=girls)|(?<=teens)|(?<=twins))[,:]? (?:are)? (?<list>(?:[0-9]{1,2}, )*[0-9]{1,2},? (?:and|&) [0-9]{1,2})(?![0-9]| (?:{adult}|{people}))",
    ] {
        let listed = |found: &Found| {
            Some(
                found
                    .get("list")?
                    .split(|c: char| !c.is_alphanumeric())
                    .filter(|word| !word.is_empty())
                    .filter_map(number)
                    .collect(),
            )
        };
        ages.extend(text.read(pattern, listed));
    }
    ages.sort_by_key(|(span, _)| span.start);
    ages.into_iter().flat_map(|(_, ages)| ages).collect()
}
