//! Import's checks, for rows that come from no file.

use std::sync::LazyLock;

use chrono_tz::Tz;
use serde_json::Value;

use super::{
    mapping::{Field, Layout, Mappings},
    row::{Doubts, Row},
    values::Read,
};
use crate::catalog::record::{NewProduct, NewSku};

/// Reads rows in which each cell holds a known field, or none.
pub struct Fields(Layout<'static>);

impl Fields {
    /// It fails if a field is given twice.
    pub fn new(fields: &[Option<Field>], zone: Tz) -> Read<Self> {
        static USUAL_NAMES: LazyLock<Mappings> = LazyLock::new(|| Mappings::usual(Tz::UTC));
        let name = |field: &Option<Field>| field.map_or("", Field::as_str).to_owned();
        let mut layout = USUAL_NAMES.layout(fields.iter().map(name).collect())?;
        layout.zone = zone;
        Ok(Self(layout))
    }

    pub fn product(&self, cells: &[Value]) -> Read<NewProduct> {
        self.row(cells).product(&mut Doubts::default())
    }

    pub fn sku(&self, cells: &[Value], product_id: &str) -> Read<NewSku> {
        self.row(cells).sku_of(product_id.into())
    }

    fn row<'a>(&'a self, cells: &'a [Value]) -> Row<'a> {
        Row {
            layout: &self.0,
            cells,
        }
    }
}
