//! Korean places as English names them: `Gukje Market`, `Songdo cable car`.

use std::{collections::HashMap, ops::Range, sync::LazyLock};

use super::{Sort, listed::LANDMARKS};
use crate::{
    catalog::places,
    planning::{
        atlas::{Entry, sound_of},
        extract::{
            Request,
            grammar::{Found, compiled, matches, meaning},
            words::{is_filler, words},
        },
    },
};

/// A shorter sound is inside too many names.
const LEAST_SOUND: usize = 5;

/// One word of a name.
enum Part {
    /// An English word for what the place is, in Korean.
    Translated(&'static str),
    /// A Korean name that is listed.
    Listed(&'static str),
    /// The same, in a spelling that is not.
    Sounded(&'static str),
    /// A name that is not listed, in Latin letters.
    Spelled(String),
}

pub fn names(request: &mut Request) {
    const CAPITALISED: &str =
        r"(?<![A-Za-z'])[A-Z][A-Za-z0-9-]+(?:\s(?:[A-Z][A-Za-z0-9-]+|{place_word}))*";
    const IN_LOWER_CASE: &str = r"(?<![A-Za-z'])(?:[a-z]{5,}\s){1,2}{place_word}";
    let runs =
        [CAPITALISED, IN_LOWER_CASE].map(|it| Found::all(&compiled(it), &request.text.cased, 0));
    let runs = runs.concat();
    for run in runs {
        // The run may begin with a word that is capitalised for starting its sentence.
        let lower = run.text.to_ascii_lowercase();
        let words = Vec::from_iter(words(&lower, run.span.start));
        for (first, word) in &words {
            let span = first.start..run.span.end;
            let is_unread = request.text.rest[span.clone()] == request.text.whole[span.clone()];
            let is_a_cue = matches("^(?:{exclude_before}|{must_either}|{taste_either})$", word);
            if is_unread && !is_filler(word) && !is_a_cue && note(request, span) {
                break;
            }
        }
    }
}

/// Returns whether the words are a name.
fn note(request: &mut Request, span: Range<usize>) -> bool {
    let said = request.text.whole[span.clone()].to_owned();
    let parts = parts(&said);
    let atlas = &request.known.atlas;
    let is_spelled = |part: &Part| matches!(part, Part::Spelled(_));

    let name = match &parts[..] {
        // The lists read a lone region, landmark or kind of place.
        [] | [Part::Listed(_) | Part::Translated(_)] => return false,
        [Part::Spelled(word)] if word.len() < LEAST_SOUND || matches("^{no_name}$", word) => {
            return false;
        }
        _ if parts.iter().any(is_spelled) => {
            let sounds = Vec::from_iter(parts.iter().map(|part| sound_of(part.text())));
            if let [Part::Spelled(_)] = &parts[..]
                && let Some(area) = atlas.area_sounding_like(&sounds[0])
            {
                request.note(span, &area, Sort::Area);
                return true;
            }
            // "Temple" may be in the Korean word already, as in Beomeosa Temple.
            let all_but_last =
                &sounds[..sounds.len() - usize::from(!parts.last().is_some_and(is_spelled))];
            let found = atlas
                .sounding_like(&sounds)
                .or_else(|| atlas.sounding_like(all_but_last));
            // One word in the middle of a name is more likely to be chance.
            let is_sure =
                |entry: &&Entry| sounds.len() > 1 || sound_of(&entry.key).starts_with(&sounds[0]);
            match found.filter(is_sure) {
                Some(entry) => atlas.short_name(entry),
                None if !request.text.cased[span.clone()].starts_with(char::is_uppercase) => {
                    return false;
                }
                None if is_spelled(&parts[0])
                    && matches!(parts.last(), Some(Part::Translated(_))) =>
                {
                    request.text.quote(span.clone())
                }
                None => return false,
            }
        }
        [Part::Translated(_), ..]
            if !request.text.cased[span.clone()].starts_with(char::is_uppercase) =>
        {
            return false;
        }
        _ => joined(&parts),
    };
    let region = parts.iter().find_map(|part| match part {
        Part::Listed(name) | Part::Sounded(name) => {
            places::region(name).or(LANDMARKS.get(*name).map(|it| it.region))
        }
        _ => None,
    });
    request.note(span, &name, Sort::Sight).region = region.map(|region| region.name.into());
    true
}

fn parts(said: &str) -> Vec<Part> {
    let words = Vec::from_iter(words(said, 0).map(|(_, word)| word));
    let mut parts = Vec::new();
    let mut rest = &words[..];
    while let [word, after @ ..] = rest {
        rest = after;
        if let Some(pair) = after
            .first()
            .and_then(|next| meaning("place_word", &format!("{word}{next}")))
        {
            parts.push(Part::Translated(pair));
            rest = &after[1..];
        } else if let Some(korean) = meaning("place_word", word) {
            parts.push(Part::Translated(korean));
        } else if let Some(landmark) = LANDMARKS.get(*word) {
            parts.push(Part::Listed(landmark.spellings[0]));
        } else if let Some(landmark) = landmark_sounding_like(word) {
            parts.push(Part::Sounded(landmark));
        } else if let Some(region) = places::region(word) {
            parts.push(Part::Listed(region.name));
        } else if !matches("^(?:dong|gu|do|si|gil)$", word) {
            parts.push(Part::Spelled((*word).into()));
        }
    }
    parts
}

fn landmark_sounding_like(word: &str) -> Option<&'static str> {
    static BY_SOUND: LazyLock<HashMap<String, &'static str>> = LazyLock::new(|| {
        let names = LANDMARKS.values().map(|landmark| landmark.spellings[0]);
        names.map(|name| (sound_of(name), name)).collect()
    });
    let sound = sound_of(word);
    BY_SOUND
        .get(&sound)
        .copied()
        .filter(|_| sound.len() > LEAST_SOUND)
}

/// A word that the name has already is not said again: 국제시장 and 시장 make 국제시장.
fn joined(parts: &[Part]) -> String {
    let mut name = String::new();
    for part in parts {
        if !name.ends_with(part.text()) {
            name += part.text();
        }
    }
    name
}

impl Part {
    fn text(&self) -> &str {
        match self {
            Self::Translated(word) | Self::Listed(word) | Self::Sounded(word) => word,
            Self::Spelled(word) => word,
        }
    }
}
