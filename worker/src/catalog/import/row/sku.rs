//! The SKUs that a row describes: one in its own columns, or many in a list under `skus`.

use std::{collections::HashSet, ops::RangeInclusive};

use chrono::NaiveDate;
use serde_json::{Map, Value};

use super::{
    MISSING, Row,
    cell::{label, list, within},
};
use crate::catalog::{
    Minute,
    import::{
        mapping::{Field, Layout, Mappings},
        values::{self, Edge, Read},
    },
    record::NewSku,
};

const PRICES: RangeInclusive<i64> = 0..=1_000_000_000;
const GUESTS: RangeInclusive<i64> = 1..=1000;
const CAPACITIES: RangeInclusive<i64> = 0..=i32::MAX as i64;
pub const HOLDER_LIMITS: RangeInclusive<i64> = 1..=i32::MAX as i64;
/// From the first day of a pass to its last.
const PASS_DAYS: RangeInclusive<i64> = 0..=366;

/// Whose id a column that is called just `id` holds.
#[derive(Clone, Copy)]
pub enum PlainId {
    OfProduct,
    OfSku,
}

/// In a table of products and SKUs, a product without stock leaves these cells empty.
pub fn is_filled_in(row: &Row) -> bool {
    const TELLING: [Field; 5] = [
        Field::SkuId,
        Field::Date,
        Field::Price,
        Field::Capacity,
        Field::Seats,
    ];
    TELLING.iter().any(|field| !row.raw(*field).is_empty())
}

/// The SKU in the row's own columns.
pub fn read(row: &Row, product_id: String, plain_id: PlainId) -> Read<NewSku> {
    let (date, time_in_date) =
        row.required_or_kept(Field::Date, values::date, Default::default())?;
    let start = row.optional(Field::Start, values::time)?.or(time_in_date);
    let seats = row.optional(Field::Seats, seats)?;
    let capacity = capacity(row, seats.as_deref())?;

    let id_field = match plain_id {
        PlainId::OfSku if !row.layout.has(Field::SkuId) => Field::Id,
        _ => Field::SkuId,
    };
    let grade = row.optional(Field::Grade, label)?;
    let section = row.optional(Field::Section, label)?;
    let id = match row.optional(id_field, label)? {
        Some(id) => id,
        None if row.layout.keeps(Field::Date) || row.layout.keeps(Field::ProductId) => {
            return Err(row.blame(id_field, MISSING));
        }
        None => made_up_id(row, &product_id, date, start)?,
    };

    let price = row.required_or_kept(Field::Price, within(PRICES, values::price), 0)?;
    let guests = row.optional(Field::Guests, within(GUESTS, values::whole))?;
    let holder_limit = row.optional(Field::HolderLimit, within(HOLDER_LIMITS, values::whole))?;
    let aisles = row.optional(Field::Aisles, |text| aisles(text, seats.as_deref()))?;

    let zone = row.layout.zone;
    let instant = |edge| move |text: &str| values::instant(text, edge, zone);
    let sale_from = row.optional(Field::SaleFrom, instant(Edge::Start))?;
    let sale_until = row.optional(Field::SaleUntil, instant(Edge::End))?;
    if sale_from.is_some() && sale_until.is_some() && sale_until <= sale_from {
        return Err(row.blame(Field::SaleUntil, "is not after the sale's opening"));
    }
    let valid_until = row.optional(Field::ValidUntil, |text| {
        last_day(text, Some(date).filter(|_| !row.layout.keeps(Field::Date)))
    })?;
    Ok(NewSku {
        id,
        product_id,
        date,
        start,
        price,
        guests: guests.unwrap_or(1),
        capacity,
        seats,
        holder_limit,
        grade,
        section,
        aisles,
        sale_from,
        sale_until,
        valid_until,
    })
}

/// With no `first`, the writer checks it against the stored date.
fn last_day(text: &str, first: Option<NaiveDate>) -> Read<NaiveDate> {
    let (last, _) = values::date(text)?;
    if let Some(first) = first
        && !PASS_DAYS.contains(&(last - first).num_days())
    {
        return Err(format!("is not within a year from the SKU's date, {first}"));
    }
    Ok(last)
}

/// A row that gives no seats may keep stored ones, so its aisles cannot be checked.
fn aisles(text: &str, seats: Option<&[String]>) -> Read<Vec<String>> {
    let aisles = list(text)?;
    if let Some(seats) = seats {
        let seats: HashSet<_> = seats.iter().collect();
        if let Some(stray) = aisles.iter().find(|seat| !seats.contains(seat)) {
            return Err(format!("names {stray:?}, which is not among the seats"));
        }
    }
    Ok(aisles)
}

/// Adds the SKUs that the row lists under `skus`. Each is read as a row with its keys for a header.
pub fn add_nested(
    row: &Row,
    product_id: &str,
    mappings: &Mappings,
    skus: &mut Vec<NewSku>,
) -> Read<()> {
    let Some(records) = row.optional(Field::Skus, records)? else {
        return Ok(());
    };
    // A layout is costly to work out, and one SKU nearly always has the keys of the one before.
    let mut last_layout: Option<Layout> = None;
    for (index, record) in records.into_iter().enumerate() {
        let (keys, cells): (Vec<_>, Vec<_>) = record.into_iter().unzip();
        let layout = match &mut last_layout {
            Some(layout) if layout.header == keys => layout,
            stale => stale.insert(mappings.layout(keys)?),
        };
        let nested = Row {
            layout,
            cells: &cells,
        };
        match read(&nested, product_id.to_owned(), PlainId::OfSku) {
            Ok(sku) => skus.push(sku),
            // `column price` becomes `column skus[2].price`.
            Err(why) => return Err(why.replacen("column ", &format!("column skus[{index}]."), 1)),
        }
    }
    Ok(())
}

fn records(text: &str) -> Read<Vec<Map<String, Value>>> {
    serde_json::from_str(text).map_err(|_| "is not a list of SKUs".into())
}

fn seats(text: &str) -> Read<Vec<String>> {
    let seats = list(text)?;
    let mut seen = HashSet::new();
    for seat in &seats {
        label(seat).map_err(|why| format!("has a seat whose name {why}"))?;
        if !seen.insert(seat) {
            return Err(format!("names seat {seat:?} twice"));
        }
    }
    Ok(seats)
}

/// The stated capacity or the number of seats. A row that gives both must have them agree.
fn capacity(row: &Row, seats: Option<&[String]>) -> Read<i64> {
    let stated = row.optional(Field::Capacity, within(CAPACITIES, values::whole))?;
    let seat_count = seats.map(|seats| seats.len() as i64);
    if let Some(stated) = stated
        && let Some(seat_count) = seat_count
        && stated != seat_count
    {
        return Err(row.blame(Field::Capacity, "is not the number of seats"));
    }
    stated
        .or(seat_count)
        .or(row.layout.keeps(Field::Capacity).then_some(0))
        .ok_or_else(|| row.blame(Field::Capacity, "is missing; give capacity or seats"))
}

/// The product's id, the date and any start, as in `17-20270814-1930`.
fn made_up_id(row: &Row, product_id: &str, date: NaiveDate, start: Option<Minute>) -> Read<String> {
    let day = date.format("%Y%m%d");
    let time = match start {
        Some(start) => format!("-{start}").replace(':', ""),
        None => String::new(),
    };
    label(&format!("{product_id}-{day}{time}")).map_err(|_| {
        let why = "is missing, and the product's id is too long to make one";
        row.blame(Field::SkuId, why)
    })
}
