//! Splits what is typed at the `:` prompt into arguments.

/// Quotes keep a name with spaces together. Unlike a shell's, one counts only at the start of a word
/// and with a partner, so that a sentence may have an apostrophe.
pub fn words(line: &str) -> Vec<&str> {
    let mut words = Vec::new();
    let mut rest = line.trim_start();
    while !rest.is_empty() {
        let in_quotes = |quote| rest.strip_prefix(quote)?.split_once(quote);
        let (word, after) = in_quotes('"')
            .or_else(|| in_quotes('\''))
            .or_else(|| rest.split_once(char::is_whitespace))
            .unwrap_or((rest, ""));
        words.push(word);
        rest = after.trim_start();
    }
    words
}

/// The text as one of [`words`].
pub fn quoted(text: &str) -> String {
    match text.contains(char::is_whitespace) || text.starts_with(['"', '\'']) {
        true if text.contains('"') => format!("'{text}'"),
        true => format!("\"{text}\""),
        false => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_join_words_and_an_apostrophe_is_text() {
        assert_eq!(
            words(r#" withhold 'A열 1번'  "A열 2번" "#),
            ["withhold", "A열 1번", "A열 2번"]
        );
        assert_eq!(
            words("plan a kid's trip 'in"),
            ["plan", "a", "kid's", "trip", "'in"]
        );
    }
}
