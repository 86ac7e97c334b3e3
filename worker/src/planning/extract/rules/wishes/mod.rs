//! Musts, exclusions, tastes, wishes for one day, and the area of the trip.

mod area;
mod groups;
mod lists;

use waypost_shared::plan::DayWish;

use self::{
    area::{is_for_the_whole_trip, is_the_area},
    groups::{groups, is_a_remark, only_says_where, only_says_why, reach, verdict},
    lists::{Lists, refused_name},
};
use super::cues::{Cue, Cues, Wish};
use crate::planning::extract::{
    Request,
    text::READ,
    things::{Sort, Thing},
    words::telling_words,
};

pub fn read(request: &mut Request) {
    let cues = Cues::of(&mut request.text);
    let groups = groups(&request.text, std::mem::take(&mut request.things), &cues);
    let mut lists = Lists::default();
    let mut unspoken_for = Vec::new();
    let mut used_days = Vec::new();

    let mut overruled_until = 0;
    let mut last_wish = None;
    for (index, group) in groups.iter().enumerate() {
        // In "태종대는 산책으로 갈 거니까 빼고" the walk is only part of the reason.
        if group.span.start < overruled_until || is_a_remark(&request.text, group) {
            request.text.set_aside(group.span.clone());
            continue;
        }
        if let [only] = &group.things[..]
            && is_the_area(only, &request.text)
            && (request.day_of(&only.span).is_none()
                || request.reading.conditions.days == 1
                || is_for_the_whole_trip(only, &request.text))
        {
            request.conditions().area = Some(only.name.clone());
            continue;
        }
        let limit = reach(&request.text, &groups[index..], &cues);
        let previous = index.checked_sub(1).map_or(0, |at| groups[at].span.end);
        let wish = verdict(&mut request.text, group, previous..limit, &cues);
        // "더베이101도요" says the same of one thing more.
        let wish =
            wish.or(last_wish.filter(|_| request.text.says_after(&group.span, "^도요? [.!]?$")));
        last_wish = wish;
        overruled_until = if wish.is_some() { limit } else { 0 };

        for thing in &group.things {
            let day = request
                .day_of(&thing.span)
                .filter(|_| request.reading.conditions.days > 1);
            if !request.text.is_short() && wish >= Some(Wish::Must) {
                // Among small talk, the last word on a thing stands, and is quoted if it is a change.
                if lists.forget(&thing.name, wish == Some(Wish::Exclude)) {
                    request.text.set_aside(thing.span.clone());
                }
            }
            match (wish, day) {
                (Some(Wish::Exclude), _)
                    if only_says_where(thing, group, &request.text)
                        || only_says_why(thing, &request.text) =>
                {
                    request.text.set_aside(thing.span.clone())
                }
                (Some(Wish::Exclude), _) => lists.exclusions.push(refused_name(thing)),
                (Some(Wish::Allowed), _) => {
                    lists.allowed.push(thing.name.clone());
                    if request
                        .text
                        .says(group.span.end..limit, "좋아[해하합함]|love|welcome")
                    {
                        lists.like(thing);
                    }
                }
                (_, Some(day)) if thing.sort != Sort::Roof => {
                    request.wish_on(day, &thing.name);
                    used_days.push(day);
                }
                (Some(Wish::Must | Wish::Insisted), _)
                    if !only_says_where(thing, group, &request.text) =>
                {
                    lists.musts.push(thing.name.clone());
                    lists.tastes.extend(thing.dish.clone());
                }
                (Some(_), _) => lists.like(thing),
                (None, _) => unspoken_for.push(thing.clone()),
            }
        }
    }

    settle_the_rest(request, unspoken_for, &mut lists, &cues);
    quote_idle_markers(request, &used_days);
    if let Some(clash) = lists.clash() {
        request.reading.contradiction.get_or_insert(clash);
    }
    let is_follow_up = request.is_follow_up;
    lists.apply(request.conditions(), is_follow_up);
}

impl Request<'_> {
    pub fn wish_on(&mut self, day: u32, wish: &str) {
        let wish = DayWish {
            day,
            wish: wish.into(),
        };
        if !self.conditions().day_wishes.contains(&wish) {
            self.conditions().day_wishes.push(wish);
        }
    }
}

/// A thing with no cue of its own is a taste if there is no small talk around it, or if its
/// sentence only tells of likings. Otherwise it is quoted. One lone landmark is where the trip goes.
fn settle_the_rest(request: &mut Request, mut things: Vec<Thing>, lists: &mut Lists, cues: &Cues) {
    let conditions = &request.reading.conditions;
    let of_days = conditions.day_wishes.iter().map(|it| &it.wish);
    let said = lists
        .musts
        .iter()
        .chain(&lists.exclusions)
        .chain(&lists.tastes);
    let said = Vec::from_iter(
        said.chain(of_days)
            .chain(&conditions.lodging_area)
            .chain(&conditions.area),
    );
    things.retain(|thing| !said.contains(&&thing.name));

    let region = conditions.region.clone();
    let is_here = |thing: &&Thing| {
        thing.region.is_some() && thing.region == region
            || thing.sort == Sort::Area && thing.region.is_none()
    };
    let landmarks = Vec::from_iter(things.iter().filter(is_here));
    let is_named = request
        .regions
        .iter()
        .any(|it| Some(&it.region) == region.as_ref());
    let area = match landmarks[..] {
        [only]
            if request.text.is_short()
                && (only.sort == Sort::Area || !is_named && !request.is_follow_up) =>
        {
            Some(only.clone())
        }
        _ => None,
    };

    for thing in &things {
        let text = &mut request.text;
        let is_elsewhere =
            thing.sort == Sort::Area && thing.region.is_some() && thing.region != region;
        let is_gateway = text.says(thing.span.clone(), "(?:역|공항|터미널)$")
            && !text.says_after(&thing.span, "^ (?:근처|쪽)");
        let has_been = text.has_been_to(&thing.span);
        let strongest = cues
            .within(text.sentence(&thing.span))
            .map(|cue| cue.wish)
            .max();
        let is_bare = text.is_short()
            || telling_words(text, text.clause(&thing.span)) == 0
            || strongest == Some(Wish::Taste);
        // A refusal that found no thing may be of this one, which must not become a taste then.
        let is_stray =
            |cue: &Cue| cue.wish == Wish::Exclude && !text.rest[cue.span.clone()].contains(READ);
        let is_in_doubt = !text.is_short() && cues.within(text.sentence(&thing.span)).any(is_stray);
        if is_elsewhere
            || is_gateway
            || has_been
            || is_in_doubt
            || !is_bare
            || text.is_abandoned(&thing.span)
        {
            text.set_aside(thing.span.clone());
        } else if area.as_ref().is_some_and(|it| it.span == thing.span) {
            request.conditions().area = Some(thing.name.clone());
        } else {
            lists.like(thing);
        }
    }
}

/// A day that is named with nothing understood of it is quoted, since something was wished of it.
fn quote_idle_markers(request: &mut Request, used_days: &[u32]) {
    for marker in &request.markers {
        let text = &mut request.text;
        let is_used = used_days.contains(&marker.day.unwrap_or(request.reading.conditions.days));
        if !is_used && telling_words(text, marker.span.end..text.clause(&marker.span).end) > 0 {
            text.set_aside(marker.span.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::planning::extract::tests::{conditions, reading};

    #[test]
    fn sights_and_dishes_are_musts_by_their_names() {
        for (words, musts) in [
            (
                "한들문화마을이랑 미리내사는 꼭 가고 싶어요",
                ["한들문화마을", "미리내사"],
            ),
            ("밀면이랑 씨앗호떡 꼭 먹을래요", ["밀면", "씨앗호떡"]),
            ("필수: 한들 문화 마을, 야경", ["한들문화마을", "night_view"]),
            (
                "We must see Handeul Culture Village and Mirinaesa Temple",
                ["한들문화마을", "미리내사"],
            ),
            (
                "Milmyeon and a night view are a must",
                ["밀면", "night_view"],
            ),
        ] {
            assert_eq!(conditions(words).include, musts, "{words}");
        }
    }

    #[test]
    fn an_area_can_be_excluded_and_a_dish_without_its_whole_concept() {
        for (words, exclusion) in [
            ("해운대는 빼고", "해운대"),
            ("skip Haeundae", "해운대"),
            ("밀면은 싫어요", "밀면"),
            ("물회 못 먹어요", "raw_fish"),
        ] {
            let conditions = conditions(words);
            assert_eq!(conditions.exclude, [exclusion], "{words}");
            assert_eq!(conditions.area, None);
        }
    }

    #[test]
    fn a_verdict_is_found_past_its_reasons() {
        for (words, is_must) in [
            ("미리내사는 두 번이나 가봐서 빼주세요", false),
            (
                "미리내사는 시간 없어서 못 갔는데 이번엔 꼭 가겠습니다",
                true,
            ),
            ("미리내사 좋아하는데 멀어서 제외할게요", false),
            ("미리내사는 계단이 많다면서요? 거긴 빼주세요", false),
        ] {
            let conditions = reading(words).conditions;
            let list = if is_must {
                conditions.include
            } else {
                conditions.exclude
            };
            assert_eq!(list, ["미리내사"], "{words}");
        }
    }

    #[test]
    fn a_mere_wish_is_a_taste() {
        let conditions = conditions("미리내사 가보고 싶고 카페 좋아해요");
        assert_eq!(conditions.tastes, ["미리내사", "cafe"]);
        assert!(conditions.include.is_empty());
    }
}
