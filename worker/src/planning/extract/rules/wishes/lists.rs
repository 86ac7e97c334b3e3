//! The musts, exclusions and tastes of one text, and how they join the earlier conditions.

use waypost_shared::{plan::Conditions, search::Category};

use crate::{
    catalog::concepts,
    planning::extract::things::{Sort, Thing, is_a_concepts_word},
};

/// What the request's own verdicts come to. A follow-up's replace the earlier ones.
#[derive(Default)]
pub struct Lists {
    pub musts: Vec<String>,
    pub exclusions: Vec<String>,
    pub tastes: Vec<String>,
    pub allowed: Vec<String>,
}

impl Lists {
    pub fn like(&mut self, thing: &Thing) {
        self.tastes.push(thing.name.clone());
        self.tastes.extend(thing.dish.clone());
    }

    /// Takes back an opposite verdict on the thing, and returns whether there was one.
    pub fn forget(&mut self, name: &str, is_refused: bool) -> bool {
        let opposite = if is_refused {
            &mut self.musts
        } else {
            &mut self.exclusions
        };
        let before = opposite.len();
        opposite.retain(|it| it != name);
        opposite.len() < before
    }

    /// A must that is excluded too, by itself or by its wider concept.
    pub fn clash(&self) -> Option<Vec<String>> {
        self.musts.iter().find_map(|must| {
            let wider = concepts::named(must).and_then(|concept| concept.within.as_ref());
            let excluded = self
                .exclusions
                .iter()
                .find(|it| *it == must || Some(*it) == wider)?;
            Some(vec![must.clone(), excluded.clone()])
        })
    }

    pub fn apply(mut self, conditions: &mut Conditions, is_follow_up: bool) {
        // A follow-up asks for a change, so what it would like it must get.
        if is_follow_up {
            self.musts.append(&mut self.tastes);
        }
        let refused = self.exclusions.clone();
        self.exclusions
            .retain(|name| !is_covered_by(name, &refused));
        let is_wanted = |name: &String| self.musts.contains(name) || self.allowed.contains(name);
        let is_given_up =
            |name: &String| self.exclusions.contains(name) || self.allowed.contains(name);
        conditions.exclude.retain(|it| !is_wanted(it));
        conditions.include.retain(|it| !is_given_up(it));
        if is_follow_up {
            conditions.day_wishes.retain(|it| !is_given_up(&it.wish));
        }

        let add = |list: &mut Vec<String>, names: Vec<String>| {
            for name in names {
                if !list.contains(&name) {
                    list.push(name);
                }
            }
        };
        add(&mut conditions.include, self.musts);
        add(&mut conditions.exclude, self.exclusions);
        add(&mut conditions.tastes, self.tastes);

        let Conditions {
            include,
            exclude,
            tastes,
            day_wishes,
            ..
        } = conditions;
        let is_of_a_day = |name: &String| day_wishes.iter().any(|it| it.wish == *name);
        include.retain(|it| !is_of_a_day(it));
        tastes.retain(|it| !include.contains(it) && !exclude.contains(it) && !is_of_a_day(it));
    }
}

/// Somebody who cannot eat one dish of raw fish, or one kind of pork, is unlikely to want another.
pub fn refused_name(thing: &Thing) -> String {
    let of_dish = match thing.sort {
        Sort::Dish if is_a_concepts_word(&thing.name) => {
            concepts::recognise(Category::Food, &thing.name)
        }
        _ => Vec::new(),
    };
    let is_only_a_meat = thing.name.ends_with("돼지");
    let wide = of_dish
        .into_iter()
        .find(|it| *it == "raw_fish" || is_only_a_meat);
    wide.unwrap_or(&thing.name).into()
}

/// Whether it is a dish whose whole concept is refused too, as 치킨 is beside 닭.
fn is_covered_by(name: &str, refused: &[String]) -> bool {
    let mut wider = concepts::recognise(Category::Food, name).into_iter();
    !name.is_ascii()
        && is_a_concepts_word(name)
        && wider.any(|it| refused.iter().any(|other| other == it))
}
