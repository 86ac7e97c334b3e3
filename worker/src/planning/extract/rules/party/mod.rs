//! Who is going: adults, children and their ages.
//!
//! A request may count the adults, count everybody, or only name who comes along. The first of
//! those that it does decides.

mod children;
mod company;
mod totals;

use self::{
    children::Children,
    company::{Company, couples},
    totals::{is_of_everybody, total},
};
use super::ages;
use crate::planning::extract::{
    Request,
    grammar::{Found, matches},
    text::{Mentions, Text},
};

const SENIOR_AGE: i64 = 65;

const ADULTS: [&str; 3] = [
    r"{adult}(?:[은는만이:]|\s|총|남자|여자|남성|여성)*(?<n>{n})(?! (?:{child}(?<=[a-z])))(?: (?:명|분|인|사람)|(?<![한두세네석])|(?![가-힣]))",
    r"(?<n>{n}) (?:명의)? (?:(?=[a-z]){adult}|(?<=[의명\s]){adult}(?! {n})|parents|grandparents|dads|m[ou]ms)",
    r"(?:어른|성인)[은는] [^.;0-9]{2,20}?(?:(?:까지|해서|포함) (?<n>{n})|\s(?<n1>둘|셋|넷)(?=이|입))",
];
const PARENTS: &str = r"(?<!엄마\s|아빠\s)(?:엄마|아빠|부모님?|할머니|할아버지|조부모님?)들? (?<n>[1-9](?![0-9])|둘|셋|넷|두(?= 명)|세(?= 명))(?!이서|이(?!랑| {child})| 다)(?: 명)?";
const FRIENDS: &str = concat!(
    r"{group} (?<n>{n})(?: (?:명|분))?(?: \([^)]*\))?[을를]? (?:과|와|이랑|하고|랑|데리고|모시고)",
    r"|(?<![가-힣])[나저](?:랑|와|하고) (?:(?![여남]자)[가-힣]{2} )?{group} (?<n3>{n}) 명?(?![가-힣]*이서| 명?(?:이서|해서))",
    r"|(?:with|and|plus|\+) (?:my)? (?<n1>{n}) {group}|(?<n2>{n}) {group} and (?:i|me)(?![a-z])",
);

const DROPPING_OUT: &str = "명[이은]? (?:[가-힣]+ )?(?:못 [가간와온]|빠[져졌])";

/// What a request counts.
struct Counts {
    /// The adults.
    stated: Option<i64>,
    /// Everybody, perhaps.
    total: Option<i64>,
    /// The total is plainly of everybody.
    is_firm: bool,
}

impl Counts {
    fn adults(&self, text: &Text, children: &Children, company: &Company) -> Option<i64> {
        let says = |pattern| text.says_anywhere(pattern);
        let others = self.total.map(|total| total - children.count);
        if let Some(stated) = self.stated {
            let has_lost_one = children.count == 0 && says(DROPPING_OUT);
            let corrects_it =
                |others: &i64| (*others > stated || has_lost_one) && says("{correction}");
            return others.filter(corrects_it).or(self.stated);
        }
        if company.is_alone && company.at_least() <= 1 && !self.is_firm {
            return Some(1);
        }

        let named = company.adults(children);
        let covers_the_named =
            |others| others >= company.at_least() || company.stays_home || self.is_firm;
        match others {
            // In "교사 2명, 아동 8명" the count is not of everybody.
            Some(..=0) if children.is_counted && named.is_none() => self.total,
            Some(others @ 1..) if covers_the_named(others) => Some(others),
            _ if self.total == Some(1) && company.at_least() <= 1 => Some(1),
            _ => named,
        }
    }
}

pub fn read(request: &mut Request) {
    let text = &mut request.text;
    let is_childless = !text.take("{no_children}").is_empty();
    text.take(r"[0-9]0 대(?![인중])(?: (?:초|중|후)반)?|in (?:their|our|my) [0-9]0s|(?:late|early|both) [0-9]0s");
    let ages = ages::read(text);
    let grown = text
        .take(r"(?:성인|다 큰|대학생|adult|grown(?:-up)?) (?:딸|아들|자녀|daughter|son)(?![a-z])");

    let stated = stated_adults(text);
    let mut children = Children::read(text, &ages, is_childless);
    let friends = text.read(FRIENDS, |found| found.number("n"));
    let couples = couples(text);
    let mut company = Company::read(text, &ages, couples);
    company.others +=
        grown.len() as i64 + children.grown + friends.iter().map(|(_, count)| count).sum::<i64>();
    let total = total(text, &company);
    let is_firm = total
        .as_ref()
        .is_some_and(|total| is_of_everybody(text, total));
    let total = total
        .map(|(_, count)| count)
        .or(children.total_in_disguise(&company));

    let stated = request.agreed(stated);
    if request.text.is_short() || children.comes_along || request.text.says_anywhere("{child}") {
        children.reconcile(stated, total, &company);
    }
    let counts = Counts {
        stated,
        total,
        is_firm,
    };
    let adults = counts.adults(&request.text, &children, &company);

    let is_with_parents = company.has_parents
        && adults.is_some()
        && ages.iter().all(|(_, age)| !(45..SENIOR_AGE).contains(age));
    request.conditions().seniors |=
        is_with_parents || ages.iter().any(|(_, age)| *age >= SENIOR_AGE);
    if let Some(adults) = adults {
        request.conditions().adults = adults as u32;
        // Among small talk, whoever is named may not be coming.
        match stated.or(total).is_some() || company.is_alone || request.text.is_short() {
            true => request.reading.state("adults"),
            false => request.reading.assume("adults"),
        }
    }
    // A follow-up that speaks of the children does not count them again.
    let is_news = !request.is_follow_up
        || is_childless
        || children.is_counted
        || request.reading.conditions.children == 0;
    if is_news && (children.count > 0 || is_childless) {
        request.conditions().children = children.count as u32;
        request.conditions().child_ages = children.ages;
        if children.is_a_guess {
            request.reading.assume("children");
        }
    }
}

fn stated_adults(text: &mut Text) -> Mentions<i64> {
    let count = |found: &Found| found.number("n");
    let mut stated = Vec::from_iter(
        ADULTS
            .into_iter()
            .flat_map(|pattern| text.read(pattern, count)),
    );
    // Each of two families may count its own.
    if let [(first, one), (second, other)] = &stated[..]
        && text.says(
            first.end..second.start,
            "^[^.;]*(?:집|네)[이은는가]? $|^[^.;]*(?:집[이은]|네[는가])",
        )
    {
        stated = vec![(second.clone(), one + other)];
    }
    stated.extend(text.read(
        "(?:어른|성인)[은는] [저나내] (?:하나|혼자|뿐)|only adult",
        |_| Some(1),
    ));
    if stated.is_empty() && matches("{child}|[0-9] [살세]", &text.whole) {
        let parents = text.read(PARENTS, count);
        let all = parents.iter().map(|(_, count)| count).sum();
        stated.extend(parents.first().map(|(span, _)| (span.clone(), all)));
    }
    text.take("(?:모두|전원|다|all) {adult}");
    stated
}

#[cfg(test)]
mod tests {
    use crate::planning::extract::tests::{conditions, reading};

    #[test]
    fn the_party_is_counted_however_it_is_told() {
        for (words, adults, ages) in [
            ("저랑 7살 아들 둘이에요", 1, &[7][..]),
            ("저희 부부와 10살, 7살 딸 둘", 2, &[10, 7]),
            ("시부모님, 저희 부부, 여동생 부부", 6, &[]),
            ("부부하고 아들(22) 해서 셋", 3, &[]),
            ("어른 둘에 6살 쌍둥이", 2, &[6, 6]),
            ("Me, my wife and our daughters (16 and 13)", 2, &[16, 13]),
            ("Two colleagues and I", 3, &[]),
        ] {
            let conditions = conditions(words);
            assert_eq!(
                (conditions.adults, &conditions.child_ages[..]),
                (adults, ages),
                "{words}"
            );
            assert_eq!(conditions.children as usize, ages.len(), "{words}");
        }
    }

    #[test]
    fn those_who_are_only_spoken_of_or_stay_at_home_are_not_counted() {
        let some_of_them = reading("총 4명이구요 한 명이 늦게 일어나요").conditions;
        assert_eq!(some_of_them.adults, 4);
        let left_behind = reading("애들은 친정에 맡기고 부부만").conditions;
        assert_eq!((left_behind.adults, left_behind.children), (2, 0));
    }
}
