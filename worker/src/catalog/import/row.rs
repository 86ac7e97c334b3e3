//! One row of a file, checked and turned into a product, SKUs, or both.

use std::{borrow::Cow, collections::HashSet, ops::RangeInclusive};

use chrono::NaiveDate;
use serde_json::Value;
use waypost_shared::{Won, search::Category};

use super::{
    mapping::{self, Field, Layout, Mappings, Piece},
    opening,
    values::{self, Read},
};
use crate::{
    catalog::{Hours, Minute, places, spreadsheet},
    platform::{nfc, sha256},
};

/// How TourAPI says that it has no position.
const NOWHERE: (f64, f64) = (19.694_427_48, 117.992_566_25);

#[derive(Debug, Clone, PartialEq)]
pub struct NewProduct {
    pub id: String,
    pub category: Category,
    pub name: String,
    pub description: String,
    pub region: String,
    pub district: String,
    pub position: Option<(f64, f64)>,
    pub tags: Vec<String>,
    pub duration_min: Option<i64>,
    pub min_age: i64,
    pub hours: Option<Hours>,
}

#[derive(Debug)]
pub struct NewSku {
    pub id: String,
    pub product_id: String,
    pub date: NaiveDate,
    pub start: Option<Minute>,
    pub price: Won,
    pub guests: i64,
    pub capacity: i64,
    pub seats: Option<Vec<String>>,
    pub holder_limit: Option<i64>,
}

/// What was kept as unknown rather than rejected.
#[derive(Debug, Default, Clone, Copy)]
pub struct Doubts {
    pub hours_read: u64,
    pub hours_unread: u64,
    pub placeholder_positions: u64,
    pub left_out: u64,
}

pub struct Row<'a> {
    pub layout: &'a Layout<'a>,
    pub cells: &'a [Value],
}

fn cell_text(cell: &Value) -> Cow<'_, str> {
    match cell {
        Value::Null => "".into(),
        Value::String(text) if text.is_ascii() && !text.contains('\r') => {
            spreadsheet::unguarded(text.trim()).into()
        }
        Value::String(text) => {
            let text = text
                .trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}'));
            nfc(spreadsheet::unguarded(text))
                .replace("\r\n", "\n")
                .replace('\r', "\n")
                .replace('\u{a0}', " ")
                .into()
        }
        Value::Number(number) if number.is_f64() => {
            number.as_f64().unwrap_or_default().to_string().into()
        }
        other => other.to_string().into(),
    }
}

fn within(range: RangeInclusive<i64>, read: fn(&str) -> Read<i64>) -> impl Fn(&str) -> Read<i64> {
    move |text| {
        let number = read(text)?;
        range.contains(&number).then_some(number).ok_or_else(|| {
            format!(
                "is out of range; expected {} to {}",
                range.start(),
                range.end()
            )
        })
    }
}

fn label(text: &str) -> Read<String> {
    let fits = !text.is_empty() && text.chars().count() <= 200 && !text.contains(char::is_control);
    fits.then(|| text.into())
        .ok_or_else(|| "must be 1 to 200 characters, none of them a control character".into())
}

fn list(text: &str) -> Read<Vec<String>> {
    let items = match serde_json::from_str::<Vec<Value>>(text) {
        Ok(items) if items.iter().any(|item| item.is_array() || item.is_object()) => {
            return Err("is not a list of texts".into());
        }
        Ok(items) => items
            .iter()
            .map(|item| cell_text(item).into_owned())
            .collect(),
        Err(_) => text
            .split([',', ';', '|', '\n'])
            .map(|item| item.trim().to_owned())
            .collect::<Vec<_>>(),
    };
    if items.iter().any(|item| item.contains('\0')) {
        return Err("holds a NUL character".into());
    }
    Ok(items.into_iter().filter(|item| !item.is_empty()).collect())
}

fn seats(text: &str) -> Read<Vec<String>> {
    let (seats, mut seen) = (list(text)?, HashSet::new());
    for seat in &seats {
        label(seat).map_err(|why| format!("has a seat whose name {why}"))?;
        if !seen.insert(seat) {
            return Err(format!("names seat {seat:?} twice"));
        }
    }
    Ok(seats)
}

impl Layout<'_> {
    /// Whether rows describe products, and whether they describe SKUs.
    pub fn kinds(&self) -> (bool, bool) {
        let skus = self.has(Field::Date)
            && [Field::Price, Field::Capacity, Field::Seats]
                .iter()
                .any(|field| self.has(*field));
        (
            self.has(Field::Name) && self.has(Field::Category) || !skus,
            skus,
        )
    }

    /// The first thing that a table must have and this one does not.
    pub fn lacks(&self) -> Option<String> {
        let (products, skus) = self.kinds();
        let needs: [(bool, &[Field]); 6] = [
            (products, &[Field::Name]),
            (products, &[Field::Category]),
            (products, &[Field::Region, Field::Address]),
            (!products, &[Field::ProductId]),
            (skus, &[Field::Price]),
            (skus, &[Field::Capacity, Field::Seats]),
        ];
        let (_, fields) = needs
            .iter()
            .find(|(needed, fields)| *needed && !fields.iter().any(|field| self.has(*field)))?;
        let names: Vec<_> = fields.iter().map(|field| field.as_str()).collect();
        Some(format!(
            "no column holds the {}; name one so, or use --mapping",
            names.join(" or ")
        ))
    }
}

impl Row<'_> {
    fn raw(&self, field: Field) -> Cow<'_, str> {
        let cell = |at: &usize| self.cells.get(*at).map(cell_text).unwrap_or_default();
        let filled = self
            .layout
            .sources(field)
            .iter()
            .map(|pieces| match &pieces[..] {
                [Piece::Column(at)] => cell(at),
                [Piece::Text(text)] => text.into(),
                _ if pieces
                    .iter()
                    .all(|piece| !matches!(piece, Piece::Column(at) if !cell(at).is_empty())) =>
                {
                    "".into()
                }
                _ => {
                    let texts = pieces.iter().map(|piece| match piece {
                        Piece::Column(at) => cell(at),
                        Piece::Text(text) => text.into(),
                    });
                    texts.collect::<String>().trim().to_owned().into()
                }
            });
        let text = { filled }.find(|text| !text.is_empty()).unwrap_or_default();
        self.layout
            .mapping
            .translate(field, &text)
            .map_or(text, Cow::from)
    }

    fn blame(&self, field: Field, why: &str) -> String {
        let value: String = self.raw(field).chars().take(80).collect();
        format!("column {}: {value:?} {why}", self.layout.column_name(field))
    }

    fn text(&self, field: Field) -> Read<Cow<'_, str>> {
        match self.raw(field) {
            text if text.contains('\0') => Err(self.blame(field, "holds a NUL character")),
            text if text.contains('\u{fffd}') => {
                Err(self
                    .blame(field, "holds bytes that are not text in the file's encoding; retype it, or use --encoding"))
            }
            text => Ok(text),
        }
    }

    fn optional<T>(&self, field: Field, read: impl Fn(&str) -> Read<T>) -> Read<Option<T>> {
        let text = self.text(field)?;
        let is_words = matches!(
            field,
            Field::Id | Field::ProductId | Field::SkuId | Field::Name
        );
        let is_absent = text.is_empty() || !is_words && values::is_nothing(&text);
        (!is_absent)
            .then(|| read(&text).map_err(|why| self.blame(field, &why)))
            .transpose()
    }

    fn required<T>(&self, field: Field, read: impl Fn(&str) -> Read<T>) -> Read<T> {
        self.optional(field, read)?
            .ok_or_else(|| self.blame(field, "is missing, and is required"))
    }

    fn lenient<T>(
        &self,
        field: Field,
        doubts: &mut Doubts,
        read: impl Fn(&str) -> Read<T>,
    ) -> Read<Option<T>> {
        self.optional(field, read).or_else(|why| {
            doubts.left_out += 1;
            if self.layout.mapping.lenient.contains(&field) {
                Ok(None)
            } else {
                Err(why)
            }
        })
    }

    pub fn read(
        &self,
        mappings: &Mappings,
        doubts: &mut Doubts,
    ) -> Read<(Option<NewProduct>, Vec<NewSku>)> {
        let (has_product, has_sku) = self.layout.kinds();
        if !has_product {
            return Ok((
                None,
                vec![self.sku(self.required(Field::ProductId, label)?, true)?],
            ));
        }
        let (product, mut skus) = (self.product(doubts)?, Vec::new());
        let filled = [
            Field::SkuId,
            Field::Date,
            Field::Price,
            Field::Capacity,
            Field::Seats,
        ]
        .iter()
        .any(|field| !self.raw(*field).is_empty());
        if has_sku && filled {
            skus.push(self.sku(product.id.clone(), self.layout.has(Field::ProductId))?);
        }
        let nested = |text: &str| {
            serde_json::from_str::<Vec<serde_json::Map<_, _>>>(text)
                .map_err(|_| "is not a list of SKUs".into())
        };
        let mut layout: Option<Layout> = None;
        for (index, sku) in self
            .optional(Field::Skus, nested)?
            .into_iter()
            .flatten()
            .enumerate()
        {
            let (keys, cells): (Vec<_>, Vec<_>) = sku.into_iter().unzip();
            let layout = match &mut layout {
                Some(layout) if layout.header == keys => layout,
                other => other.insert(mappings.layout(keys)?),
            };
            let sku = Row {
                layout,
                cells: &cells,
            }
            .sku(product.id.clone(), true);
            skus.push(
                sku.map_err(|why| why.replacen("column ", &format!("column skus[{index}]."), 1))?,
            );
        }
        Ok((Some(product), skus))
    }

    fn product(&self, doubts: &mut Doubts) -> Read<NewProduct> {
        let (category, name) = (
            self.required(Field::Category, mapping::category)?,
            self.required(Field::Name, |name| Ok(name.to_owned()))?,
        );
        let (stated, address) = (
            self.optional(Field::Region, label)?,
            self.text(Field::Address)?,
        );
        let located = stated
            .as_deref()
            .and_then(places::locate)
            .or_else(|| places::locate(&address).filter(|_| stated.is_none()));
        let region = located
            .map(|(region, _)| region.to_owned())
            .or(stated.clone())
            .ok_or_else(|| match &*address {
                "" => self.blame(Field::Region, "is missing, and is required"),
                _ => self.blame(
                    Field::Address,
                    "does not begin with a province or city; add one, or a region column",
                ),
            })?;
        let district = match self.text(Field::District)? {
            given if !given.is_empty() => given.into_owned(),
            _ => [located, places::locate(&address)]
                .iter()
                .flatten()
                .map(|(_, district)| *district)
                .find(|district| !district.is_empty())
                .unwrap_or_default()
                .into(),
        };
        let id = self
            .optional(
                if self.layout.has(Field::ProductId) {
                    Field::ProductId
                } else {
                    Field::Id
                },
                label,
            )?
            .unwrap_or_else(|| {
                let identity: Vec<_> = match &self.layout.identity[..] {
                    [] => vec![
                        category.as_str().into(),
                        (&name).into(),
                        (&region).into(),
                        (&district).into(),
                        address.clone(),
                    ],
                    columns => columns
                        .iter()
                        .map(|at| self.cells.get(*at).map(cell_text).unwrap_or_default())
                        .collect(),
                };
                sha256(identity.join("\0"))[..8]
                    .iter()
                    .fold("p-".into(), |id: String, byte| format!("{id}{byte:02x}"))
            });
        Ok(NewProduct {
            description: self.text(Field::Description)?.into_owned(),
            position: self.position(doubts)?,
            tags: self.lenient(Field::Tags, doubts, list)?.unwrap_or_default(),
            duration_min: self.lenient(
                Field::DurationMin,
                doubts,
                within(1..=1440, values::minutes),
            )?,
            min_age: self
                .lenient(Field::MinAge, doubts, within(0..=120, values::age))?
                .unwrap_or(0),
            hours: self.hours(doubts)?,
            id,
            category,
            name,
            region,
            district,
        })
    }

    fn position(&self, doubts: &mut Doubts) -> Read<Option<(f64, f64)>> {
        match (
            self.lenient(Field::Lat, doubts, values::degrees)?,
            self.lenient(Field::Lng, doubts, values::degrees)?,
        ) {
            (None, None) => Ok(None),
            (None, _) => {
                Err(self.blame(Field::Lat, "is missing; give both lat and lng, or neither"))
            }
            (_, None) => {
                Err(self.blame(Field::Lng, "is missing; give both lat and lng, or neither"))
            }
            (Some(lat), Some(lng))
                if lat == lng
                    || lat * lng == 0.0
                    || (lat - NOWHERE.0).hypot(lng - NOWHERE.1) < 1e-3 =>
            {
                doubts.placeholder_positions += 1;
                Ok(None)
            }
            (Some(lat), _) if lat.abs() > 90.0 => Err(self.blame(
                Field::Lat,
                "is not a latitude; expected a number from -90 to 90",
            )),
            (_, Some(lng)) if lng.abs() > 180.0 => Err(self.blame(
                Field::Lng,
                "is not a longitude; expected a number from -180 to 180",
            )),
            (lat, lng) => Ok(lat.zip(lng)),
        }
    }

    fn hours(&self, doubts: &mut Doubts) -> Read<Option<Hours>> {
        let text = self.raw(Field::Hours);
        if text.starts_with('{') || text.starts_with("[[") {
            let hours =
                serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&text));
            return hours.map_err(|error| {
                self.blame(Field::Hours, &format!("is not weekly hours: {error}"))
            });
        }
        let hours = opening::read(&text);
        doubts.hours_read += u64::from(hours.is_some());
        doubts.hours_unread += u64::from(hours.is_none() && !values::is_nothing(&text));
        Ok(hours)
    }

    /// `owns_id` says that a plain `id` column is the SKU's and not the product's.
    fn sku(&self, product_id: String, owns_id: bool) -> Read<NewSku> {
        let (date, clock) = self.required(Field::Date, values::date)?;
        let start = self.optional(Field::Start, values::time)?.or(clock);
        let seats = self.optional(Field::Seats, seats)?;
        let capacity = match (
            self.optional(Field::Capacity, within(0..=i32::MAX.into(), values::whole))?,
            &seats,
        ) {
            (None, None) => {
                return Err(self.blame(Field::Capacity, "is missing; give capacity or seats"));
            }
            (Some(count), Some(seats)) if count != seats.len() as i64 => {
                return Err(self.blame(Field::Capacity, "is not the number of seats"));
            }
            (count, seats) => count.unwrap_or(seats.iter().flatten().count() as i64),
        };
        let id = match self.optional(
            if owns_id && !self.layout.has(Field::SkuId) {
                Field::Id
            } else {
                Field::SkuId
            },
            label,
        )? {
            Some(id) => id,
            None => {
                let time = start
                    .map(|start| format!("-{start}").replace(':', ""))
                    .unwrap_or_default();
                label(&format!("{product_id}-{}{time}", date.format("%Y%m%d"))).map_err(|_| {
                    self.blame(
                        Field::SkuId,
                        "is missing, and the product's id is too long to make one",
                    )
                })?
            }
        };
        Ok(NewSku {
            price: self.required(Field::Price, within(0..=1_000_000_000, values::price))?,
            guests: self
                .optional(Field::Guests, within(1..=1000, values::whole))?
                .unwrap_or(1),
            holder_limit: self.optional(
                Field::HolderLimit,
                within(1..=i32::MAX.into(), values::whole),
            )?,
            id,
            product_id,
            date,
            start,
            capacity,
            seats,
        })
    }
}
