//! The product that a row describes.

use std::{fmt::Write, ops::RangeInclusive};

use waypost_shared::search::Category;

use super::{
    Doubts, MISSING, Row,
    cell::{label, list, within},
    facts,
    place::Written,
    sku::HOLDER_LIMITS,
};
use crate::{
    catalog::{
        Hours, Position,
        facts::{Facts, Stated, Text},
        import::{
            mapping::{self, Field},
            opening,
            values::{self, Read},
        },
        record::NewProduct,
    },
    platform::sha256,
};

const DURATIONS: RangeInclusive<i64> = 1..=1440;
const AGES: RangeInclusive<i64> = 0..=120;

/// How many bytes of a hash go into an id that is made up.
const ID_BYTES: usize = 8;

// How TourAPI says that it has no position, and how many degrees rounding may have moved that.
const NOWHERE_LAT: f64 = 19.694_427_48;
const NOWHERE_LNG: f64 = 117.992_566_25;
const NOWHERE_RADIUS: f64 = 1e-3;

/// Reads the product's fields, and counts in `doubts` those that it keeps as unknown.
pub fn read(row: &Row, doubts: &mut Doubts) -> Read<NewProduct> {
    let category = row.required_or_kept(Field::Category, mapping::category, Category::Activity)?;
    let name = row.required_or_kept(Field::Name, |name| Ok(name.to_owned()), String::new())?;

    let written = Written::of(row)?;
    let (region, district) = written.place(row)?;
    let id = match row.optional(id_field(row), label)? {
        Some(id) => id,
        None if row.layout.amends.is_some() => return Err(row.blame(id_field(row), MISSING)),
        None => {
            let (region, district) = written.for_an_id().unwrap_or((&region, &district));
            let identity = [category.as_str(), &name, region, district, &written.address];
            made_up_id(row, identity)
        }
    };

    let description = row.text(Field::Description)?.into_owned();
    let position = position(row, doubts)?;
    let tags = row.lenient(Field::Tags, doubts, list)?.unwrap_or_default();
    let duration_min = duration(row, doubts)?;
    let min_age = min_age(row, doubts)?;
    let hours = hours(row, doubts)?;
    let attributes = row.optional(Field::Attributes, values::attributes)?;
    let hidden = row.optional(Field::Hidden, values::yes_or_no)?;
    let holder_limit = row.optional(
        Field::ProductHolderLimit,
        within(HOLDER_LIMITS, values::whole),
    )?;
    let facts = facts::read(row, doubts)?;
    let text = Text {
        category,
        name: &name,
        tags: &tags,
        description: &description,
    };
    let duration_min = duration_min.or_else(|| usual_length(row, &text, &facts));
    Ok(NewProduct {
        id,
        category,
        name,
        description,
        region,
        district,
        position,
        tags,
        duration_min,
        min_age: min_age.unwrap_or(0),
        hours,
        attributes: attributes.unwrap_or_default(),
        hidden: hidden.unwrap_or(false),
        holder_limit,
        facts,
    })
}

pub(super) fn duration(row: &Row, doubts: &mut Doubts) -> Read<Option<i64>> {
    row.lenient(
        Field::DurationMin,
        doubts,
        within(DURATIONS, values::minutes),
    )
}

pub(super) fn min_age(row: &Row, doubts: &mut Doubts) -> Read<Option<i64>> {
    row.lenient(Field::MinAge, doubts, within(AGES, values::age))
}

/// The length of a visit to its kind of place, where the mapping asks for that.
fn usual_length(row: &Row, text: &Text, stated: &Stated) -> Option<i64> {
    if !row.layout.mapping.usual_lengths {
        return None;
    }
    Facts::new(text, stated).kind.minutes
}

/// Beside a `product_id` column, a plain `id` is the SKU's.
fn id_field(row: &Row) -> Field {
    if row.layout.has(Field::ProductId) {
        Field::ProductId
    } else {
        Field::Id
    }
}

/// A hash of the mapping's identity columns, or else of `usual_identity`. What goes into it must
/// never change, or a file that is imported again would add its products a second time.
fn made_up_id(row: &Row, usual_identity: [&str; 5]) -> String {
    let columns = &row.layout.identity;
    let identity = if columns.is_empty() {
        usual_identity.join("\0")
    } else {
        let cells: Vec<_> = columns.iter().map(|index| row.cell(*index)).collect();
        cells.join("\0")
    };

    let mut id = String::from("p-");
    for byte in &sha256(identity)[..ID_BYTES] {
        write!(id, "{byte:02x}").expect("a String takes any text");
    }
    id
}

pub(super) fn position(row: &Row, doubts: &mut Doubts) -> Read<Option<Position>> {
    const HALF_MISSING: &str = "is missing; give both lat and lng, or neither";

    let lat = row.lenient(Field::Lat, doubts, values::degrees)?;
    let lng = row.lenient(Field::Lng, doubts, values::degrees)?;
    match (lat, lng) {
        (None, None) => Ok(None),
        (None, Some(_)) => Err(row.blame(Field::Lat, HALF_MISSING)),
        (Some(_), None) => Err(row.blame(Field::Lng, HALF_MISSING)),
        // Before the ranges are checked, since a placeholder such as 999, 999 is outside them.
        (Some(lat), Some(lng)) if is_placeholder(lat, lng) => {
            doubts.placeholder_positions += 1;
            Ok(None)
        }
        (Some(lat), Some(lng)) => {
            check_ranges(row, lat, lng)?;
            Ok(Some(Position { lat, lng }))
        }
    }
}

fn is_placeholder(lat: f64, lng: f64) -> bool {
    let has_zero = lat * lng == 0.0;
    let is_nowhere = (lat - NOWHERE_LAT).hypot(lng - NOWHERE_LNG) < NOWHERE_RADIUS;
    lat == lng || has_zero || is_nowhere
}

fn check_ranges(row: &Row, lat: f64, lng: f64) -> Read<()> {
    if lat.abs() > 90.0 {
        let why = "is not a latitude; expected a number from -90 to 90";
        return Err(row.blame(Field::Lat, why));
    }
    if lng.abs() > 180.0 {
        let why = "is not a longitude; expected a number from -180 to 180";
        return Err(row.blame(Field::Lng, why));
    }
    Ok(())
}

/// Hours in JSON must be right. Hours in free text are kept as unknown when they are not clear.
pub(super) fn hours(row: &Row, doubts: &mut Doubts) -> Read<Option<Hours>> {
    let text = row.raw(Field::Hours);
    let is_json = text.starts_with('{') || text.starts_with("[[");
    if is_json {
        let mut json = serde_json::Deserializer::from_str(&text);
        return serde_path_to_error::deserialize(&mut json)
            .map_err(|error| row.blame(Field::Hours, &format!("is not weekly hours: {error}")));
    }

    let closed_days = row.raw(Field::ClosedDays);
    let hours = opening::read(&text).map(|hours| opening::without_days(hours, &closed_days));
    if hours.is_some() {
        doubts.hours_read += 1;
    } else if !values::is_nothing(&text) {
        doubts.hours_unread += 1;
    }
    Ok(hours)
}
