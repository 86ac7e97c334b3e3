//! The things that a request names: sights, areas, dishes and concepts. What is wished of each is
//! for the rules to say.

mod catalog;
mod concepts;
mod english;
mod listed;

use std::ops::Range;

pub use self::{
    catalog::Letters,
    concepts::{is_said as is_a_concepts_word, misspelt},
};
use super::{Request, text::THING};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Sort {
    Concept,
    Dish,
    Area,
    /// A place by its own name, be it a restaurant.
    Sight,
    /// A lodging by its own name.
    Lodging,
    /// A kind of lodging.
    Roof,
    /// Anything else, such as an ingredient.
    Word,
}

#[derive(Debug, Clone)]
pub struct Thing {
    pub span: Range<usize>,
    /// As it goes into the conditions.
    pub name: String,
    pub sort: Sort,
    /// The region that a landmark is in.
    pub region: Option<String>,
    /// The very dish that was said, if `name` is its concept.
    pub dish: Option<String>,
}

impl Request<'_> {
    /// Takes a thing out of the text, and returns it for more to be said of it.
    pub fn note(&mut self, span: Range<usize>, name: &str, sort: Sort) -> &mut Thing {
        self.text.mark(span.clone(), THING);
        let at = self.things.partition_point(|it| it.span.start < span.start);
        let thing = Thing {
            span,
            name: name.into(),
            sort,
            region: None,
            dish: None,
        };
        self.things.insert(at, thing);
        &mut self.things[at]
    }
}

/// Names are found before numbers, since many hold what looks like a number, a date or a wish. Of
/// two that overlap, the one that is looked for first wins.
pub fn find_names(request: &mut Request) {
    catalog::whole_names(request);
    listed::dishes(request);
    english::names(request);
    listed::sights(request);
    listed::landmarks(request);
    catalog::areas(request);
    listed::words(request);
    concepts::clear_ones(request);
    listed::join_areas_to_sights(request);
}

/// A part of a name, a word of one syllable or one inside another can be told only once its
/// neighbours are read.
pub fn find_the_rest(request: &mut Request) {
    catalog::parts_of_names(request);
    concepts::all(request);
}
