//! What the columns of a source's two queries are, and how a row of each is read.

use chrono_tz::Tz;
use serde_json::{Map, Value};

use super::{Source, cells};
use crate::{
    catalog::{
        import::{Field, Fields, Read, check_attribute},
        record::{NewProduct, NewSku},
        table::{IfOmitted, Table},
    },
    feeds::{Cell, Column, Database, Query},
    platform::{Code, Error, Result},
};

/// One of the fields in each list must be a column.
const PRODUCT_NEEDS: &[&[Field]] = &[
    &[Field::Id],
    &[Field::Category],
    &[Field::Name],
    &[Field::Region, Field::Address],
];
const SKU_NEEDS: &[&[Field]] = &[
    &[Field::ProductId],
    &[Field::Date],
    &[Field::Price],
    &[Field::Capacity, Field::Seats],
];

/// These may come of other columns, so they are the source's even if it has none of their name.
const DERIVED: [&str; 4] = ["district", "attributes", "start", "seats"];

const LONGEST_QUOTE: usize = 500;

pub struct Shape {
    pub products: Selection,
    pub skus: Option<Selection>,
}

/// One of the two queries.
pub struct Selection {
    pub query: Query,
    /// The table's columns that the source decides. The others keep what is stored.
    pub owned: Vec<&'static str>,
    /// The field in each column, if it has one.
    roles: Vec<Option<Field>>,
    fields: Fields,
    /// The place of the column with the product's id.
    key: usize,
    zone: Tz,
}

impl Shape {
    /// Asks the server. It fails if a query cannot be run, or lacks a column that is needed.
    pub async fn of(source: &Source, database: &Database) -> Result<Self> {
        let describe = async |setting: &str, select: &str, table| {
            let blamed = |why| Error::fault(format!("{}: {why}", source.setting(setting)));
            let query = match database.describe(select).await {
                Err(error) if error.code() == Code::Fault => Err(blamed(error.to_string())),
                described => described,
            };
            Selection::new(query?, table, source.zone).map_err(blamed)
        };
        let products = describe("products", &source.products, Table::Product).await?;
        let skus = match &source.options.skus {
            Some(select) => Some(describe("skus", select, Table::Sku).await?),
            None => None,
        };
        Ok(Self { products, skus })
    }

    pub fn has_columns_of(&self, other: &Self) -> bool {
        let columns = |shape: &Self| shape.skus.as_ref().map(|it| it.query.columns.clone());
        self.products.query.columns == other.products.query.columns
            && columns(self) == columns(other)
    }
}

impl Selection {
    fn new(query: Query, table: Table, zone: Tz) -> Read<Self> {
        let names = Vec::from_iter(query.columns.iter().map(|it| it.name.to_lowercase()));
        for (place, name) in names.iter().enumerate() {
            if names[..place].contains(name) {
                return Err(format!(
                    "it has two columns named {name}; rename one with AS"
                ));
            }
        }
        let roles = Vec::from_iter(names.iter().map(|name| role(name, table)));
        let needs = match table {
            Table::Product => PRODUCT_NEEDS,
            Table::Sku => SKU_NEEDS,
        };
        let place = |field: &Field| roles.iter().position(|role| *role == Some(*field));
        let mut places = Vec::new();
        for need in needs {
            places.push(need.iter().find_map(place).ok_or_else(|| {
                let wanted = Vec::from_iter(need.iter().map(|it| it.as_str())).join(" or ");
                let names = names.join(", ");
                format!("it has no column named {wanted}; name one so with AS. It has: {names}")
            })?);
        }

        let owned = table.columns().into_iter().filter(|column| {
            column.if_omitted == IfOmitted::Never
                || DERIVED.contains(&column.name)
                || roles
                    .iter()
                    .flatten()
                    .any(|role| role.as_str() == table.field_of(column.name))
        });
        Ok(Self {
            owned: owned.map(|column| column.name).collect(),
            fields: Fields::new(&roles, zone)?,
            key: places[0],
            query,
            roles,
            zone,
        })
    }

    /// The column with the product's id.
    pub fn key(&self) -> &Column {
        &self.query.columns[self.key]
    }

    pub fn product_id(&self, row: &[Cell]) -> Option<String> {
        row[self.key].clone().into_id()
    }

    /// The id that a row of SKUs gives itself.
    pub fn sku_id(&self, row: &[Cell]) -> Option<String> {
        let place = |field| self.roles.iter().position(|role| *role == Some(field));
        row[place(Field::SkuId).or(place(Field::Id))?]
            .clone()
            .into_id()
    }

    /// The columns that hold no field.
    pub fn others(&self) -> impl Iterator<Item = &str> {
        let columns = self.query.columns.iter().zip(&self.roles);
        columns.filter_map(|(column, role)| role.is_none().then_some(column.name.as_str()))
    }

    pub fn product(&self, row: &[Cell]) -> Read<NewProduct> {
        let mut product = self.fields.product(&self.field_values(row)?)?;
        // An id that was tidied could not be asked for again.
        if Some(&product.id) != self.product_id(row).as_ref() {
            let why = "is empty, has spaces around it, or is not in Unicode's composed form";
            return Err(self.blame(row, self.key, why));
        }

        let mut bytes = product
            .attributes
            .values()
            .map(|it| it.to_string().len())
            .sum();
        for (place, column) in self.query.columns.iter().enumerate() {
            // The catalog has no column for an address, which a shop will still want back.
            if !matches!(self.roles[place], None | Some(Field::Address)) {
                continue;
            }
            let blame = |why: String| self.blame(row, place, &why);
            let value = cells::attribute(&row[place], column.kind, self.zone).map_err(blame)?;
            if let Some(value) = value {
                check_attribute(&value, &mut bytes).map_err(blame)?;
                product.attributes.insert(column.name.clone(), value);
            }
        }
        Ok(product)
    }

    pub fn sku(&self, row: &[Cell], product_id: &str) -> Read<NewSku> {
        self.fields.sku(&self.field_values(row)?, product_id)
    }

    fn field_values(&self, row: &[Cell]) -> Read<Vec<Value>> {
        let value = |(place, role): (usize, &Option<Field>)| match role {
            Some(field) => cells::field(&row[place], self.query.columns[place].kind, *field)
                .map_err(|why| self.blame(row, place, &why)),
            None => Ok(Value::Null),
        };
        self.roles.iter().enumerate().map(value).collect()
    }

    fn blame(&self, row: &[Cell], place: usize, why: &str) -> String {
        let value: String = quote(&row[place])
            .unwrap_or_default()
            .chars()
            .take(80)
            .collect();
        format!("column {}: {value:?} {why}", self.query.columns[place].name)
    }

    /// The row as JSON, with long values cut short.
    pub fn payload(&self, row: &[Cell]) -> String {
        let names = self.query.columns.iter().map(|column| column.name.clone());
        let values = row.iter().map(|cell| Value::from(quote(cell)));
        Value::Object(Map::from_iter(names.zip(values))).to_string()
    }
}

fn quote(cell: &Cell) -> Option<String> {
    Some(
        cell.clone()
            .into_id()?
            .chars()
            .take(LONGEST_QUOTE)
            .collect(),
    )
}

/// Only a field's own name gives it, so that a column such as `title` or `city` is an attribute.
fn role(column: &str, table: Table) -> Option<Field> {
    let field = match (table, column.parse().ok()?) {
        (Table::Product, Field::HolderLimit) => Field::ProductHolderLimit,
        (_, field) => field,
    };
    let is_of_sku = field == Field::ProductId || field >= Field::SkuId;
    let fits = match table {
        Table::Product => !is_of_sku && field != Field::Skus,
        Table::Sku => is_of_sku || field == Field::Id,
    };
    fits.then_some(field)
}
