//! Named dishes, their other spellings, and the regions that are known for them.

use std::sync::LazyLock;

use super::names::letters;

/// One line of `data/dishes.txt`.
#[derive(Debug, PartialEq)]
pub struct Dish {
    pub name: &'static str,
    /// The name first. A space is written `_`.
    pub spellings: Vec<&'static str>,
    pub homes: Vec<&'static str>,
}

impl Dish {
    /// Reads `name and spellings | homes`.
    fn parse(line: &'static str) -> Self {
        let (spellings, homes) = line.split_once('|').unwrap_or((line, ""));
        let spellings: Vec<_> = spellings.split_whitespace().collect();
        Self {
            name: spellings[0],
            spellings,
            homes: homes.split_whitespace().collect(),
        }
    }

    /// Whether a text, given as its [`letters`], names it.
    pub fn is_in(&self, letters: &str) -> bool {
        self.spellings.iter().any(|name| letters.contains(name))
    }

    /// Its first spelling in Latin letters.
    pub fn english(&self) -> Option<String> {
        let latin = self.spellings.iter().find(|name| name.is_ascii())?;
        Some(latin.replace('_', " "))
    }
}

/// A dish comes before any other whose name is part of its own.
pub fn all() -> &'static [Dish] {
    static DISHES: LazyLock<Vec<Dish>> = LazyLock::new(|| {
        let lines = include_str!("data/dishes.txt").lines();
        let listed = lines.filter(|line| !line.starts_with('#'));
        listed.map(Dish::parse).collect()
    });
    &DISHES
}

/// The dish with this name or spelling.
pub fn named(spelling: &str) -> Option<&'static Dish> {
    let spelling = letters(spelling);
    let is_spelled = |dish: &&Dish| {
        dish.spellings
            .iter()
            .any(|it| it.replace('_', "") == spelling)
    };
    all().iter().find(is_spelled)
}

/// The dish that a text, given as its [`letters`], names first.
pub fn first_in(letters: &str) -> Option<&'static Dish> {
    let place_of = |dish: &Dish| {
        dish.spellings
            .iter()
            .filter_map(|it| letters.find(it))
            .min()
    };
    let found = all()
        .iter()
        .filter_map(|dish| Some((place_of(dish)?, dish)));
    found.min_by_key(|(place, _)| *place).map(|(_, dish)| dish)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dish_is_found_under_any_spelling_and_the_fuller_name_wins() {
        assert_eq!(named("Dwaeji Gukbap").unwrap().name, "돼지국밥");
        assert_eq!(first_in("할매돼지국밥과수육").unwrap().name, "돼지국밥");
        assert!(named("꼼장어").unwrap().is_in("짚불곰장어"));
    }
}
