//! A product's region and district, from whichever of them and an address a row gives.

use std::borrow::Cow;

use super::{MISSING, Row, cell::label};
use crate::catalog::{
    import::{mapping::Field, values::Read},
    places,
};

/// In characters. With its region, a longer one might not fit in PostgreSQL's index.
const LONGEST_DISTRICT: usize = 400;

/// What a row says of where its product is.
pub struct Written<'a> {
    region: Option<String>,
    district: Cow<'a, str>,
    pub address: Cow<'a, str>,
}

impl<'a> Written<'a> {
    pub fn of(row: &'a Row) -> Read<Self> {
        Ok(Self {
            region: row.optional(Field::Region, label)?,
            address: row.text(Field::Address)?,
            district: row.text(Field::District)?,
        })
    }

    /// The region and the district. A listed region gets its usual name, and any other that the row
    /// states is kept as written.
    pub fn place(&self, row: &Row) -> Read<(String, String)> {
        let found = places::pinpoint(self.region.as_deref(), &self.district, &self.address);
        let (region, district) = match (found, &self.region) {
            (Some((region, district)), _) => (region.into(), district),
            (None, Some(stated)) => (stated.clone(), String::new()),
            (None, None) if row.layout.keeps(Field::Region) => Default::default(),
            (None, None) => return Err(self.why_there_is_none(row)),
        };
        let district = self.district_given(&district);
        if district.chars().count() > LONGEST_DISTRICT {
            let why = format!("is longer than {LONGEST_DISTRICT} characters");
            return Err(row.blame(Field::District, &why));
        }
        Ok((region, district.into()))
    }

    /// The two as release 0.1 read them, if it could. Ids have been made from that reading.
    pub fn for_an_id(&self) -> Option<(&str, &str)> {
        let stated = self.region.as_deref();
        let location = places::locate(stated.unwrap_or(&self.address));
        let region = location.map(|it| it.region).or(stated)?;
        Some((
            region,
            self.district_given(location.map_or("", |it| it.district)),
        ))
    }

    /// From its own column, or else as it was found beside the region, or else from the address.
    fn district_given<'s>(&'s self, found: &'s str) -> &'s str {
        match (&*self.district, found) {
            ("", "") => places::locate(&self.address).map_or("", |it| it.district),
            ("", found) => found,
            (stated, _) => stated,
        }
    }

    fn why_there_is_none(&self, row: &Row) -> String {
        if !self.address.is_empty() {
            let why = "does not begin with a province or city; add one, or a region column";
            return row.blame(Field::Address, why);
        }
        match row.layout.has(Field::Region) || !row.layout.has(Field::Address) {
            true => row.blame(Field::Region, MISSING),
            false => row.blame(Field::Address, MISSING),
        }
    }
}
