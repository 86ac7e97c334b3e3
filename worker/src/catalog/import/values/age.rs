//! Age limits.

use super::{Read, folded, number_in, pattern, whole};

const MONTHS_IN_A_YEAR: u32 = 12;

/// How a limit in words begins, and the age that it stands for.
const AGE_WORDS: [(&str, i64); 12] = [
    ("전체", 0),
    ("전연령", 0),
    ("제한없", 0),
    ("연령제한없", 0),
    ("누구나", 0),
    ("all", 0),
    ("초", 7),
    ("취학", 7),
    ("중학", 13),
    ("중고", 13),
    ("고등", 16),
    ("성인", 19),
];

/// The youngest age that is let in. Months are rounded up, and a school stands for the age of its
/// first year.
pub fn age(text: &str) -> Read<i64> {
    let text = folded(text).replace(' ', "");
    if let Some(age) = in_figures(&text).or_else(|| in_words(&text)) {
        return Ok(age);
    }
    whole(&text).map_err(|_| "is not an age, such as 8 or 8세 이상".into())
}

/// As in `만7세이상`, `30개월부터` or `8+`.
fn in_figures(text: &str) -> Option<i64> {
    let form = pattern!(concat!(
        r"^(?:만)?(?<count>[0-9]{1,3})(?:(?<months>개월)|세|살)(?:$|이상|부터|~|\+)",
        r"|^(?<bare>[0-9]{1,3})\+?$",
    ));
    let parts = form.captures(text)?;
    let count: u32 = number_in(&parts, "count").or_else(|| number_in(&parts, "bare"))?;
    let years = match parts.name("months") {
        Some(_) => count.div_ceil(MONTHS_IN_A_YEAR),
        None => count,
    };
    Some(years.into())
}

fn in_words(text: &str) -> Option<i64> {
    let (_, age) = AGE_WORDS.iter().find(|(word, _)| text.starts_with(word))?;
    // These make it an upper limit, or name some other year of the school.
    let means_another_age = pattern!("이하|미만|취학전|학년").is_match(text);
    (!means_another_age).then_some(*age)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_age_is_read_in_years_months_or_words() {
        assert_eq!(age("만 7세 이상"), Ok(7));
        assert_eq!(age("30개월 이상"), Ok(3));
        assert_eq!(age("전체 관람가"), Ok(0));
        assert_eq!(age("초등학생 이상"), Ok(7));
    }

    #[test]
    fn an_upper_limit_is_not_a_youngest_age() {
        assert!(age("7세 이하").is_err());
        assert!(age("초등학생 이하").is_err());
    }
}
