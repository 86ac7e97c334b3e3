//! The area that the days are to be spent in: `영도 위주로`, `all our days around Haeundae`.

use crate::planning::extract::{
    text::Text,
    things::{Sort, Thing},
};

pub fn is_the_area(thing: &Thing, text: &Text) -> bool {
    let span = &thing.span;
    let clause = text.clause(span);
    let is_centred_on = text.says_after(span, "^{around_after}")
        || text.says_before(span, "{around_before} $")
        || text.says(span.end..clause.end, "^[^,]{0,16}{centred}")
        || is_for_the_whole_trip(thing, text);
    // "낮에는 다대포를 한번 가봤으면" is one visit.
    let is_one_visit = text.says(span.end..clause.end, "한 번|가 [보봤]|들[르러]");
    let is_a_district = match thing.sort {
        Sort::Area => true,
        Sort::Sight | Sort::Word => {
            text.says_after(span, "^ (?:근처|주변|인근|일대|쪽|중심|area)|동")
        }
        _ => false,
    };
    is_a_district
        && is_centred_on
        && !is_one_visit
        && !text.says(span.end..clause.end, "{firm_refusal}")
}

pub fn is_for_the_whole_trip(thing: &Thing, text: &Text) -> bool {
    let lead = text.clause(&thing.span).start..thing.span.start;
    text.says(
        lead,
        "{the_whole_trip}(?: (?:to )?[a-z]+ (?:around|in|on|near)| (?:around|in|on|near))? $",
    )
}
