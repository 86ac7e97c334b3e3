//! What happened on other trips: `작년에 친구랑 경주 갔을 때`, `last spring`. It sets no condition.

use std::ops::Range;

use crate::planning::extract::{Request, text::Text};

pub fn read(request: &mut Request) {
    let text = &mut request.text;
    for found in text.find("{in_the_past}") {
        let clause = text.clause(&found.span);
        // Korean says the time first. English may say it last, after a name that a wish is about.
        let aside = match found.text.is_ascii() {
            true if text.says_after(&found.span, "{skip_it}") => found.span.clone(),
            true => clause,
            // In "그때 갔던 공원은 꼭" the story ends before the noun that it describes.
            false => {
                let end = end_of_story(text, &found.span);
                let story = text.find_as_written(found.span.end..end, r"던(?=\s)");
                found.span.start..story.first().map_or(end, |it| it.span.end)
            }
        };
        // "작년에 불국사 갔으니 거긴 안 가요" names what it leaves out.
        let is_a_reason = text.says(aside.clone(), "^[^0-9]*(?:서|니|니까) $")
            && text.says(
                aside.end..text.clause_at(aside.end).end,
                "^ {pointing_back}",
            );
        if is_a_reason {
            continue;
        }
        if found.text.is_ascii() || is_in_the_past_tense(&text.whole[aside.clone()]) {
            // In "작년에 다녀왔다고 패스" the wish is no part of the story.
            let wish = text.find_in(aside.clone(), "{skip_it}").into_iter().next();
            text.set_aside(aside.start..wish.map_or(aside.end, |it| it.span.start));
        }
    }
}

/// Only the last verb of a Korean story may be in the past tense, some clauses on.
fn end_of_story(text: &Text, start: &Range<usize>) -> usize {
    let first = text.clause(start).end;
    let sentence = text.sentence(start);
    let mut end = first;
    while !is_in_the_past_tense(&text.whole[start.start..end]) {
        let next = text.clause_at(end);
        if end >= sentence.end
            || text.says(next.clone(), "이번|요번|올해|대신|확정|정했|결정|{skip_it}")
        {
            return first;
        }
        end = next.end;
    }
    end
}

/// Korean marks the past with the final consonant ㅆ, which 있 and 겠 have too.
fn is_in_the_past_tense(text: &str) -> bool {
    const FINALS: u32 = 28;
    const DOUBLE_S: u32 = 20;
    let is_past = |c: char| {
        ('가'..='힣').contains(&c)
            && (c as u32 - '가' as u32) % FINALS == DOUBLE_S
            && !"있겠".contains(c)
    };
    text.chars().any(is_past)
        || ["가봐", "가 봐", "다녀와", "다녀온"]
            .iter()
            .any(|been| text.contains(been))
}

#[cfg(test)]
mod tests {
    use crate::planning::extract::tests::reading;

    #[test]
    fn an_earlier_trip_is_quoted_and_changes_nothing() {
        for story in [
            "작년 여름에 넷이서 경주 3박 갔었어요",
            "We spent 3 nights in Gyeongju last year",
        ] {
            let reading = reading(story);
            assert_eq!(reading.conditions.region.unwrap(), "부산");
            assert_eq!(reading.assumed, ["start_date", "days", "adults", "pace"]);
            assert_eq!(reading.unread, [story]);
        }
    }

    #[test]
    fn a_wish_at_the_end_of_the_story_still_counts() {
        for words in [
            "미리내사는 작년에 다녀왔다고 패스하재요",
            "Did Mirinaesa last year so skip that one",
        ] {
            assert_eq!(reading(words).conditions.exclude, ["미리내사"], "{words}");
        }
    }
}
