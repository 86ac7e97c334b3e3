//! Requests that are filled-in forms. However a form marks its labels, they end up with a colon.

use super::grammar::compiled;

/// A mark is the form's own if this many lines have it after their first words.
const LEAST_FIELDS: usize = 3;

const HEADING: &str = r"^[\[<【] (?<label>[^\]>】0-9]{1,16}?) [\]>】]";
const DECORATED: &str = r"^[✨🚫⭐★♥❤]+ (?<label>[가-힣\s]{2,14}?) [✨🚫⭐★♥❤]+";
const CROSSED_OUT: &str = r"^[❌🚫🙅](?![^:]{0,12}:)(?!\s*(?:금지|제외|싫|안 ))";
const HOUSE: &str = r"^[🏠🏡🏨🛏](?![^:]{0,12}:)(?!\s*(?:숙|호텔|잠))";
const FIELDS: [&str; 5] = [
    r"^(?<label>[^0-9:,.?]{1,16}?) (?:\.{3,}|[▶►>])",
    r"^(?<label>[^0-9:,.?/]{1,16}?)\s-(?=\s)",
    r"^(?<label>[^0-9:,.?/]{1,12}?) /",
    r"^(?<label>[^:,.?]{1,20}?)\?(?=\s\S)",
    r"^(?<label>[^0-9:,.?]{1,12}?) [=|)]",
];

pub fn mark_labels(lines: &mut Vec<String>) {
    // An answer may stand on the line below its question.
    lines.dedup_by(|line, question| {
        let answer = ["→", "A.", "A:"]
            .iter()
            .find_map(|it| line.strip_prefix(it));
        if let Some(answer) = answer {
            *question = format!("{}:{answer}", question.trim_end_matches(['?', ':']));
        }
        answer.is_some()
    });

    let is_the_forms = |pattern: &&'static str| {
        let field = compiled(pattern);
        let is_a_field = |line: &&String| field.is_match(line).unwrap_or(false);
        lines.iter().filter(is_a_field).count() >= LEAST_FIELDS
    };
    let patterns = Vec::from_iter(
        FIELDS
            .into_iter()
            .filter(is_the_forms)
            .chain([HEADING, DECORATED]),
    );
    for pattern in patterns {
        let field = compiled(pattern);
        for line in lines.iter_mut() {
            *line = field.replace(line, "$label:").into_owned();
        }
    }
    for (pictures, label) in [(CROSSED_OUT, "제외:"), (HOUSE, "숙소:")] {
        let picture = compiled(pictures);
        for line in lines.iter_mut() {
            *line = picture.replace(line, label).into_owned();
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::planning::extract::tests::conditions;

    #[test]
    fn a_form_reads_the_same_however_it_marks_its_labels() {
        let form = |mark: &str| format!("인원{mark}3명\n필수 방문{mark}미리내사\n제외{mark}등산");
        let plain = conditions(&form(": "));
        assert_eq!(
            (&*plain.include[0], &*plain.exclude[0]),
            ("미리내사", "hiking")
        );
        for mark in [" - ", " / ", "/", "? "] {
            assert_eq!(conditions(&form(mark)), plain, "{mark}");
        }
        assert_eq!(conditions("3명\n[필수]\n- 미리내사\n[제외]\n- 등산"), plain);
    }
}
