//! Amounts of money: `90만원 이하`, `인당 20`, `80k per head`.

use std::ops::Range;

use waypost_shared::Won;

use crate::planning::extract::{
    Request,
    grammar::{Found, value},
    text::{Mentions, Text},
};

/// No exchange rate is known, and a price for one night or meal is not the trip's budget.
const NO_BUDGETS: [&str; 3] = [
    r"[$€£¥] [0-9][0-9,.]*k?|[0-9][0-9,.]* (?:달러|불(?![가-힣])|엔(?![가-힣])|usd|dollars?|bucks|euros?|yen)",
    r"(?:1박|한 끼|끼니)(?:에|당) [0-9][0-9,.]* 만 원?|[0-9][0-9,.]* k? (?:won)? (?:per|a) (?:night|meal)",
    r"[0-9일이삼]* (?:만 보|만 걸음|k steps)",
];
const MILLIONS: &str = r"(?<![a-z])(?<!thx\s|thanks\s)(?<half>half )?(?:an? |(?<n>{count}) )(?<more>and a half )?million(?: (?:won|krw))?";
const IN_KOREAN: &str = concat!(
    // Of a range, only the upper end counts.
    r"(?:(?<![0-9/.월])[0-9]+ 만? 원? [~-] )?(?<amount>",
    r"(?<![0-9])[0-9][0-9,.]*(?:[백천]\s?[0-9]*)*\s?[만억](?!\s?[0-9]+\s?세)(?:\s?[0-9]+천)?",
    r"|(?:(?<![가-힣])|(?<=인당|예산))(?:[일이삼사오육칠팔구]?[천백십])+[일이삼사오육칠팔구]?\s?만",
    r"|(?<![온인포춘순])(?:[일이삼사오육칠팔구]?[천백십])+[일이삼사오육칠팔구]?\s?만(?=\s?원)",
    r"|[일이삼사오육칠팔구]?만\s?[일이삼사오육칠팔구0-9]?천(?=\s?원)",
    r"|(?:[일이삼사오육칠팔구]?만|(?<![0-9])[0-9]+\s?천|[일이삼사오육칠팔구]?천)(?=\s?원(?![해하합]))",
    r")(?: 원)?",
);
const WITH_A_UNIT: &str = concat!(
    r"(?:₩|krw)? (?<amount>(?<![0-9])[0-9]+(?:,[0-9]{3})*(?:\.[0-9]+)?) ",
    r"(?:(?<scale>k|thousand|million|mil|(?<![0-9]{2})m)(?![a-z]| steps) (?:won|krw|원)?|won|krw|원)",
);
const IN_FIGURES: &str =
    r"(?:(?:₩|krw) )?(?<amount>(?<![0-9])(?:[0-9]{1,3}(?:,[0-9]{3})+|[0-9]{3,}000)(?![0-9]))";
/// In talk of a budget, a small bare number counts in ten thousands.
const IN_TEN_THOUSANDS: &str = concat!(
    r"(?:(?<=인당)|(?<=1인)|(?<=명당)|(?<=두당)|(?<=예산)|(?<=경비)|(?<=각자)|(?<=합쳐)|(?<=해서)|(?<=총))",
    r"[은는서:]? (?:총)? (?<amount>[0-9]{2,4})(?![0-9]| [박일명인분월살세대시/.:])",
    r"|(?<![0-9])(?<amount1>[0-9]{2,4})(?= (?:이내|이하|안쪽|안에|안으로|내로|선에))",
);
const IN_WORDS_ALONE: &str = r"(?<![가-힣])(?<amount>[이삼사오]?백(?:[이삼사오육칠팔구]?십)?|[이삼사오육칠팔구]십)(?= (?:정도|안|이내|이하|선|까지|쯤|생각|$))";
const AT_THE_END: &str =
    r"(?<=[가-힣]\s)(?<amount>[4-9][05]|[1-9][0-9][05])(?= (?:$|[,.]|정도|까지|으로|예산|말고))";

/// In a long text, a smaller amount is the price of something.
const LEAST_AMONG_TALK: Won = 20_000;

#[derive(PartialEq)]
pub struct Budget {
    won: Won,
    per_head: bool,
    per_day: bool,
}

pub fn read(request: &mut Request) {
    let text = &mut request.text;
    let is_lifted = !text.take("{no_budget}").is_empty();
    for pattern in NO_BUDGETS {
        for found in text.find(pattern) {
            text.set_aside(found.span);
        }
    }

    let mut budgets = Vec::new();
    for (span, won) in amounts(text) {
        let is_of_something_else = text
            .says(text.clause(&span).start..span.start, "{not_the_budget}")
            || won < LEAST_AMONG_TALK && !text.is_short();
        match is_of_something_else {
            true => text.set_aside(span),
            false => budgets.push(with_its_basis(text, span, won)),
        }
    }
    // "인당 20만원, 총 80만원" says one thing twice.
    if budgets.iter().any(|(_, it)| it.per_head) && budgets.iter().any(|(_, it)| !it.per_head) {
        let highest = budgets.iter().map(|(_, it)| it.won).max().unwrap_or(0);
        let is_a_share =
            |it: &Budget| it.per_head && it.won < highest && highest % it.won.max(1) == 0;
        budgets.retain(|(_, it)| !is_a_share(it));
    }
    // In "인당 20 하려다 25로" the second is for each too.
    if let [(first, Budget { per_head: true, .. }), (second, later)] = &mut budgets[..]
        && (text.is_abandoned(first) || text.says(first.end..second.start, "{correction}"))
        && !text.says(text.clause(second), "{in_all}")
    {
        later.per_head = true;
    }

    request.budget = request.agreed(budgets);
    if is_lifted {
        request.conditions().budget = None;
    }
}

/// Works out the budget, once the party and the length are known.
pub fn apply(request: &mut Request) {
    let Some(budget) = request.budget.take() else {
        return;
    };
    let conditions = request.conditions();
    let times = |applies, count: u32| if applies { Won::from(count) } else { 1 };
    let total = budget
        .won
        .saturating_mul(times(budget.per_head, conditions.party()))
        .saturating_mul(times(budget.per_day, conditions.days));
    conditions.budget = Some(total);
    conditions.budget_per_head = budget.per_head;
}

fn amounts(text: &mut Text) -> Mentions<Won> {
    let mut amounts = text.read(MILLIONS, |found| {
        let each = if found.has("half") {
            500_000
        } else {
            1_000_000
        };
        Some(found.number("n").unwrap_or(1) * each + if found.has("more") { 500_000 } else { 0 })
    });
    for pattern in [IN_KOREAN, WITH_A_UNIT, IN_FIGURES] {
        amounts.extend(text.read(pattern, won));
    }
    let tens_of_thousands = |found: &Found| Some(won(found)? * 10_000);
    amounts.extend(text.read(IN_TEN_THOUSANDS, tens_of_thousands));

    if amounts.is_empty() && text.says_anywhere("예산|경비") {
        amounts.extend(text.read(IN_WORDS_ALONE, tens_of_thousands));
    }

    let talks_of_money = text.is_short() || amounts.is_empty() && text.says_anywhere("예산|경비");
    if talks_of_money {
        amounts.extend(text.read(AT_THE_END, tens_of_thousands));
    }
    amounts.sort_by_key(|(span, _)| span.start);
    amounts
}

/// Takes the words around an amount that say whom and how long it is for.
fn with_its_basis(text: &mut Text, mut span: Range<usize>, won: Won) -> (Range<usize>, Budget) {
    const AFTER: &str = "^ (?:(?<head>{per_head}(?! [가-힣0-9]*(?:여행|실)))|(?<day>per day|a day|/ day)|{at_most})";
    const DAILY: &str =
        r"(?:하루에|하루당|하루 예산|daily budget|(?<![0-9일레])\s하루) (?:of|is|[은는:])? $";

    let mut budget = Budget {
        won,
        per_head: false,
        per_day: false,
    };
    while let Some(found) = text.take_at(span.end, AFTER) {
        budget.per_head |= found.has("head");
        budget.per_day |= found.has("day");
        span.end = found.span.end;
    }
    budget.per_day |= text.take_before(span.start, DAILY);
    if text.take_before(span.start, "(?:한 )?(?:집|가족|가구) 당 $") {
        let all = 0..text.whole.len();
        let counts = text.find_as_written(all, "(?<![가-힣])(?<n>{n}) (?:집|가족|가구)");
        let households = counts.iter().filter_map(|it| it.number("n")).max();
        budget.won = won.saturating_mul(households.unwrap_or(1));
        budget.per_head = false;
    }
    budget.per_head |=
        text.take_before(span.start, r"{per_head} (?:{budget}|of|is|[은는:\s\x02])*$");
    budget.per_head |= text.says_before(&span, "(?<![a-z])each(?: [a-z]+){1,3} $");
    text.take_before(span.start, r"(?:{budget} (?:of|is|[은는이:])? )+\x02*$");
    (span, budget)
}

fn won(found: &Found) -> Option<Won> {
    let scale = match found.get("scale") {
        Some("k" | "thousand") => 1e3,
        Some(_) => 1e6,
        None => 1.0,
    };
    Some((amount(found.get("amount")?)? * scale).round() as Won)
}

/// Digits and Korean numerals in any mix: `1,100,000`, `사십만`, `1백20만 5천`.
fn amount(text: &str) -> Option<f64> {
    let mut total = 0.0;
    // What has been read since the last 만 or 억, and since the last unit of any size.
    let mut group = 0.0;
    let mut digits = String::new();
    for c in text.chars().filter(|c| !matches!(c, ',' | ' ')) {
        let Some(unit) = value("magnitude", &c.to_string()).map(|unit| unit as f64) else {
            let numeral = value("sino", &c.to_string());
            digits += &numeral.map_or(c.to_string(), |digit| digit.to_string());
            continue;
        };
        let count: Option<f64> = std::mem::take(&mut digits).parse().ok();
        if unit < 1e4 {
            group += count.unwrap_or(1.0) * unit;
        } else {
            let unstated = if group == 0.0 { 1.0 } else { 0.0 };
            total += (std::mem::take(&mut group) + count.unwrap_or(unstated)) * unit;
        }
    }
    let ones: f64 = if digits.is_empty() {
        0.0
    } else {
        digits.parse().ok()?
    };
    Some(total + group + ones)
}

#[cfg(test)]
mod tests {
    use crate::planning::extract::tests::{conditions, reading};

    #[test]
    fn a_budget_is_for_the_whole_party_and_trip() {
        for words in [
            "넷이서 인당 20",
            "4명, 인당 20만원씩 총 80만원",
            "팔십만원 이하",
            "4 of us, 200k each",
        ] {
            assert_eq!(conditions(words).budget, Some(800_000), "{words}");
        }
    }

    #[test]
    fn steps_fares_and_dollars_are_no_budget() {
        for words in ["매일 2만보", "기차표가 12만원", "under $500"] {
            let reading = reading(words);
            assert_eq!(reading.conditions.budget, None, "{words}");
            assert!(!reading.unread.is_empty());
        }
    }
}
