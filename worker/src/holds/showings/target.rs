//! What an operator's id names: a whole product, or a SKU's showing.

use sqlx::FromRow;

use crate::{
    holds::stock::unknown_sku,
    platform::{Code, Error, Result, label, postgres::Db},
};

/// The ids of all SKUs in the showing of the SKU `named`, as an array.
pub const SKUS_OF_SHOWING: &str = "
    ARRAY(
        SELECT id FROM @sku
        WHERE (product_id, date) = (named.product_id, named.date)
          AND start IS NOT DISTINCT FROM named.start
        ORDER BY id
    )";

#[derive(FromRow)]
pub struct Target {
    pub product_id: String,
    /// The SKU that was named, unless it was the product.
    pub sku_id: Option<String>,
    /// Such as `달빛 (2027-08-14 19:30)`.
    pub title: String,
    /// All of the showing's, or all of the product's.
    pub sku_ids: Vec<String>,
    pub is_cancelled: bool,
}

impl Target {
    /// A product and a SKU may have the same id, and `product:` or `sku:` then says which is meant.
    pub async fn find(db: &Db, id: &str) -> Result<Self> {
        let id = label("id", id.trim())?;
        let found = (product(db, &id).await?, showing(db, &id).await?);
        let found = match (found, id.split_once(':')) {
            ((Some(_), Some(_)), _) => {
                let why =
                    format!("{id:?} is both a product and a SKU; write product:{id} or sku:{id}");
                return Err(Error::invalid("id", why));
            }
            ((None, None), Some(("product", id))) => product(db, id).await?,
            ((None, None), Some(("sku", id))) => showing(db, id).await?,
            ((product, showing), _) => product.or(showing),
        };
        found.ok_or_else(|| {
            Error::new(
                Code::UnknownId,
                format!("there is no product or SKU {id:?}"),
            )
        })
    }

    pub async fn showing_of(db: &Db, sku_id: &str) -> Result<Self> {
        let sku_id = label("sku_id", sku_id.trim())?;
        match showing(db, &sku_id).await? {
            Some(showing) => Ok(showing),
            None => Err(no_showing(db, &sku_id).await?),
        }
    }
}

async fn product(db: &Db, id: &str) -> Result<Option<Target>> {
    let target = db.rows(
        "SELECT id AS product_id, NULL::text AS sku_id, name || ' (every showing)' AS title,
                ARRAY(SELECT id FROM @sku WHERE product_id = $1) AS sku_ids, false AS is_cancelled
         FROM @product
         WHERE id = $1",
    );
    Ok(target.bind(id).fetch_optional(&db.pool).await?)
}

async fn showing(db: &Db, sku_id: &str) -> Result<Option<Target>> {
    let target = db.rows(&format!(
        "SELECT product_id, named.id AS sku_id, cancelled AS is_cancelled,
                @showing_title(name, date, start) AS title, {SKUS_OF_SHOWING} AS sku_ids
         FROM @sku AS named JOIN @product AS product ON product.id = product_id
         WHERE named.id = $1"
    ));
    Ok(target.bind(sku_id).fetch_optional(&db.pool).await?)
}

/// The error for an id that is no SKU's. It may be a product's, given by mistake.
pub async fn no_showing(db: &Db, id: &str) -> Result<Error> {
    let example = db.value("SELECT max(id) FROM @sku WHERE product_id = $1");
    let example: Option<String> = example.bind(id).fetch_one(&db.pool).await?;
    Ok(match example {
        Some(sku) => {
            let message =
                format!("{id:?} is a product; name one of the showing's SKUs, such as {sku}");
            Error::new(Code::UnknownSku, message)
        }
        None => unknown_sku(id),
    })
}
