//! Amounts of money: `90만원 이하`, `인당 20`, `80k per head`.

use waypost_shared::{Won, plan::Conditions};

use super::{
    Reading,
    grammar::{Found, Text, value},
};

#[derive(PartialEq)]
pub struct Budget {
    won: Won,
    per_head: bool,
    per_day: bool,
}

impl Budget {
    pub fn total(&self, conditions: &Conditions) -> Won {
        let times = |applies, count: u32| if applies { Won::from(count) } else { 1 };
        self.won
            .saturating_mul(times(self.per_head, conditions.party()))
            .saturating_mul(times(self.per_day, conditions.days))
    }
}

/// Digits and Korean numerals in any mix: `1,100,000`, `사십만`, `1백20만 5천`.
fn amount(text: &str) -> Option<f64> {
    let (mut total, mut group, mut digits) = (0.0, 0.0, String::new());
    for c in text.chars().filter(|c| !matches!(c, ',' | ' ')) {
        let unit = ["십", "백", "천", "만"]
            .iter()
            .position(|unit| unit.starts_with(c))
            .map(|power| 10f64.powi(power as i32 + 1));
        match unit.or((c == '억').then_some(1e8)) {
            Some(unit) if unit < 1e4 => {
                group += std::mem::take(&mut digits).parse().unwrap_or(1.0) * unit
            }
            Some(unit) => {
                let unstated = if group == 0.0 { 1.0 } else { 0.0 };
                total += (std::mem::take(&mut group)
                    + std::mem::take(&mut digits).parse().unwrap_or(unstated))
                    * unit;
            }
            None => {
                digits +=
                    &value("sino", &c.to_string()).map_or(c.to_string(), |digit| digit.to_string())
            }
        }
    }
    Some(
        total
            + group
            + if digits.is_empty() {
                0.0
            } else {
                digits.parse().ok()?
            },
    )
}

fn won(found: &Found) -> Option<Won> {
    let scale = match found.get("scale") {
        Some("k" | "thousand") => 1e3,
        Some(_) => 1e6,
        None => 1.0,
    };
    Some((amount(found.get("amount")?)? * scale).round() as Won)
}

pub fn read(text: &mut Text, reading: &mut Reading) -> Option<Budget> {
    text.take("{no_budget}");
    // No exchange rate is known, and a price for one night or meal is not the trip's budget.
    for pattern in [
        r"[$€£¥] [0-9][0-9,.]*k?|[0-9][0-9,.]* (?:달러|불(?![가-힣])|엔(?![가-힣])|usd|dollars?|bucks|euros?|yen)",
        r"(?:1박|한 끼|끼니)(?:에|당) [0-9][0-9,.]* 만 원?|[0-9][0-9,.]* k? (?:won)? (?:per|a) (?:night|meal)",
    ] {
        reading
            .unread
            .extend(text.take(pattern).into_iter().map(|found| found.text));
    }
    let mut amounts = text.read(
        r"(?<![a-z])(?<half>half )?(?:an? |(?<n>{count}) )(?<more>and a half )?million(?: (?:won|krw))?",
        |found| {
            Some(
                found.number("n").unwrap_or(1) * if found.get("half").is_some() { 500_000 } else { 1_000_000 }
                    + found.get("more").map_or(0, |_| 500_000),
            )
        },
    );
    amounts.extend(text.read(
        r"(?:(?<![0-9/.월])[0-9]+ 만? 원? [~-] )?(?<amount>(?<![0-9])[0-9][0-9,.]*(?:[백천]\s?[0-9]*)*\s?[만억](?!\s?[0-9]+\s?세)(?:\s?[0-9]+천)?|(?<![온인포춘순])(?:[일이삼사오육칠팔구]?[천백십])+[일이삼사오육칠팔구]?\s?만|[일이삼사오육칠팔구]?만\s?[일이삼사오육칠팔구0-9]?천(?=\s?원)|(?:[일이삼사오육칠팔구]?만|(?<![0-9])[0-9]+\s?천|[일이삼사오육칠팔구]?천)(?=\s?원))(?: 원)?", won));
    amounts.extend(text.read(
        r"(?:₩|krw)? (?<amount>(?<![0-9])[0-9]+(?:,[0-9]{3})*(?:\.[0-9]+)?) (?:(?<scale>k|thousand|million|mil|m)(?![a-z]) (?:won|krw|원)?|won|krw|원)",
        won,
    ));
    amounts.extend(text.read(
        r"(?:(?:₩|krw) )?(?<amount>(?<![0-9])(?:[0-9]{1,3}(?:,[0-9]{3})+|[0-9]{3,}000)(?![0-9]))",
        won,
    ));
    // In talk of a budget, a small bare number counts in ten thousands.
    amounts.extend(text.read(
        r"(?:(?<=인당)|(?<=1인)|(?<=명당)|(?<=두당)|(?<=예산)|(?<=경비)|(?<=각자)|(?<=합쳐)|(?<=해서)|(?<=총))[은는서:]? (?:총)? (?<amount>[0-9]{2,4})(?![0-9]| [박일명인분월살세/.])|(?<![0-9])(?<amount1>[0-9]{2,4})(?= (?:이내|이하|안쪽|안에|안으로|내로|선에))|(?<=[가-힣]\s)(?<amount2>[4-9][05]|[1-9][0-9][05])(?= (?:$|[,.]|정도|까지|으로|예산|말고))",
        |found| Some(won(found)? * 10_000),
    ));

    let budgets = amounts.into_iter().map(|(mut span, won)| {
        let (mut per_head, mut per_day) = (false, false);
        while let Some(found) = text.take_at(
            span.end,
            "^ (?:(?<head>{per_head}(?! [가-힣0-9]*(?:여행|실)))|(?<day>per day|a day|/ day)|{at_most})",
        ) {
            per_head |= found.get("head").is_some();
            per_day |= found.get("day").is_some();
            span.end = found.span.end;
        }
        per_day |= text.take_before(
            span.start,
            "(?:하루에|하루당|하루 예산|daily budget|(?<![0-9일레])\\s하루) (?:of|is|[은는:])? $",
        );
        per_head |= text.take_before(span.start, r"{per_head} (?:{budget}|[은는:\s\x02])*$");
        text.take_before(span.start, r"(?:{budget} (?:of|is|[은는이:])? )+\x02*$");
        (span, Budget { won, per_head, per_day })
    });
    let budgets = budgets.collect();
    reading.agreed(text.settle(budgets))
}
