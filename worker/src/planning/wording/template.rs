//! Fills in a sentence, with the particles and plurals that its values need.

use std::fmt::Display;

/// Puts the values in place of `{0}`, `{1}` and so on. It goes through the template once, so braces
/// in a user's words stay as they are.
pub fn fill(template: &str, values: &[&dyn Display]) -> String {
    let mut sentence = String::new();
    for (index, piece) in template.split(['{', '}']).enumerate() {
        let is_in_braces = index % 2 == 1;
        if !is_in_braces {
            sentence.push_str(piece);
            continue;
        }
        let (number, forms) = piece.split_once(':').unwrap_or((piece, ""));
        let value = number.parse().ok().and_then(|at: usize| values.get(at));
        let value = value.map(ToString::to_string).unwrap_or_default();
        sentence += &match forms.split_once('/') {
            None => value,
            Some((one, many)) if one.starts_with(|c: char| c.is_ascii()) => {
                if value == "1" { one } else { many }.into()
            }
            Some((closed, open)) => with_particle(&value, closed, open),
        };
    }
    sentence
}

/// A particle has one form after a consonant and another after a vowel.
fn with_particle(word: &str, after_consonant: &str, after_vowel: &str) -> String {
    /// Unicode numbers syllables so that every this many have no final consonant.
    const FINALS: u32 = 28;

    match word.chars().last() {
        Some(last @ '가'..='힣') if (last as u32 - '가' as u32).is_multiple_of(FINALS) => {
            format!("{word}{after_vowel}")
        }
        Some('가'..='힣') => format!("{word}{after_consonant}"),
        _ => format!("{word}{after_consonant}({after_vowel})"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn braces_in_a_value_are_not_filled_in() {
        assert_eq!(fill("{1} of {0}", &[&"{1}", &2]), "2 of {1}");
    }

    #[test]
    fn a_particle_and_a_plural_follow_their_value() {
        let said = ["밀면", "회", "F1"].map(|word| fill("{0:을/를}", &[&word]));
        assert_eq!(said, ["밀면을", "회를", "F1을(를)"]);
        assert_eq!(fill("{0} {0:day/days}", &[&1]), "1 day");
    }
}
