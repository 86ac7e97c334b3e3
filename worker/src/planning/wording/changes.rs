//! How a revised plan differs from its original.

use waypost_shared::plan::{Change, ChangeKind, Conditions, Item, Plan};

use super::{Phrase, Voice};

/// A plan with the conditions that it was made for.
pub type Version<'a> = (&'a Plan, &'a Conditions);

pub fn changes(before: Version, after: Version, voice: Voice) -> Vec<Change> {
    let (old, old_conditions) = before;
    let (new, new_conditions) = after;
    let mut changes = Vec::new();
    let mut note = |kind, item: Option<&Item>, text| {
        changes.push(Change {
            kind,
            product_id: item.map(|item| item.product_id.clone()),
            text,
        })
    };

    if dates(old) != dates(new) {
        let text = voice.say(Phrase::ChangedDates, &[&dates(old), &dates(new)]);
        note(ChangeKind::Trip, None, text);
    }
    let (was, is) = (old_conditions.party(), new_conditions.party());
    if was != is {
        note(
            ChangeKind::Trip,
            None,
            voice.say(Phrase::ChangedParty, &[&was, &is]),
        );
    }

    let old_items = numbered(old);
    let new_items = numbered(new);
    for entry @ (day, item) in &old_items {
        if counterpart(entry, &new_items).is_none() {
            let text = voice.say(Phrase::Removed, &[day, &timed(item)]);
            note(ChangeKind::Removed, Some(item), text);
        }
    }
    for entry @ (day, item) in &new_items {
        let when = |day: &usize, item: &Item| {
            voice.say(
                Phrase::DayAndTime,
                &[day, &item.start.as_deref().unwrap_or_default()],
            )
        };
        match counterpart(entry, &old_items) {
            None => note(
                ChangeKind::Added,
                Some(item),
                voice.say(Phrase::Added, &[day, &timed(item)]),
            ),
            Some((old_day, old_item)) if old_day != day || old_item.start != item.start => {
                let text = voice.say(
                    Phrase::Moved,
                    &[&item.name, &when(old_day, old_item), &when(day, item)],
                );
                note(ChangeKind::Moved, Some(item), text);
            }
            Some(_) => {}
        }
    }

    for id in new_conditions
        .pinned
        .iter()
        .filter(|id| !old_conditions.pinned.contains(id))
    {
        if let Some(item) = new.items().find(|item| item.product_id == *id) {
            note(
                ChangeKind::Pinned,
                Some(item),
                voice.say(Phrase::Pinned, &[&item.name]),
            );
        }
    }
    if old.total != new.total {
        let text = voice.say(
            Phrase::ChangedTotal,
            &[&voice.money(old.total), &voice.money(new.total)],
        );
        note(ChangeKind::Total, None, text);
    }
    changes
}

fn dates(plan: &Plan) -> String {
    match &plan.days[..] {
        [first, .., last] => format!("{}~{}", first.date, last.date),
        [only] => only.date.to_string(),
        [] => String::new(),
    }
}

/// Each item with its day, counted from 1.
fn numbered(plan: &Plan) -> Vec<(usize, &Item)> {
    let days = (1..).zip(&plan.days);
    days.flat_map(|(number, day)| day.items.iter().map(move |item| (number, item)))
        .collect()
}

/// The same product in the other plan. A lodging is the same only on the same night.
fn counterpart<'l, 'p>(
    (day, item): &(usize, &Item),
    others: &'l [(usize, &'p Item)],
) -> Option<&'l (usize, &'p Item)> {
    others.iter().find(|(other_day, other)| {
        other.product_id == item.product_id && (item.start.is_some() || other_day == day)
    })
}

fn timed(item: &Item) -> String {
    match &item.start {
        Some(start) => format!("{start} {}", item.name),
        None => item.name.clone(),
    }
}
