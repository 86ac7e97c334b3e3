//! The products that an id, or part of a name, may mean.

use waypost_shared::topic::{Match, Topic};

use crate::platform::{Result, postgres::Db};

const MOST: i64 = 30;

/// Only the product with this id, if there is one. Otherwise the `favoured` come first, then those
/// of the region, and then the shortest names.
pub async fn products_named(
    db: &Db,
    text: &str,
    favoured: &[String],
    region: Option<&str>,
) -> Result<Vec<Match>> {
    let rows: Vec<(String, String)> = db
        .rows(
            "SELECT id, name || ', ' || trim(region || ' ' || district)
             FROM @product
             WHERE id = $1
                OR strpos(lower(name), lower($1)) > 0 AND NOT EXISTS (SELECT FROM @product WHERE id = $1)
             ORDER BY id = ANY ($2) DESC, region = $3 DESC, length(name), id
             LIMIT $4",
        )
        .bind(text)
        .bind(favoured)
        .bind(region)
        .bind(MOST)
        .fetch_all(&db.pool)
        .await?;
    let named = rows.into_iter().map(|(id, detail)| Match {
        topic: Topic::Product { id },
        detail,
    });
    Ok(named.collect())
}
