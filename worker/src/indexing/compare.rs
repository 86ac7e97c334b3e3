//! One product's row beside its document, and writing it again.

use serde_json::json;
use waypost_shared::index::{Comparison, Difference};

use super::Indexing;
use crate::{
    platform::{Code, Error, Result, label},
    search::{Document, Method},
};

impl Indexing {
    pub async fn reindex_product(&self, id: &str) -> Result<Comparison> {
        let id = label("product_id", id)?;
        self.outrank(&[(
            id.clone(),
            self.compare(&id).await?.document_version.unwrap_or(0) * 2,
        )])
        .await?;
        self.sync(std::slice::from_ref(&id), false).await?;
        self.compare(&id).await
    }

    /// `product` is an id, or part of a name.
    pub async fn compare_named(&self, product: &str) -> Result<Comparison> {
        let (db, product) = (self.db(), label("product_id", product)?);
        let named = db.rows::<(String, String)>(
            "SELECT id, name FROM @product WHERE strpos(name, $1) > 0
             AND NOT EXISTS (SELECT FROM @product_version WHERE product_id = $1) ORDER BY length(name), id LIMIT 1",
        );
        let Some((id, name)) = named.bind(&product).fetch_optional(&db.pool).await? else {
            return self.compare(&product).await;
        };
        let comparison = self.compare(&id).await?;
        Ok(Comparison {
            verdict: format!("{name} ({id}). {}", comparison.verdict),
            ..comparison
        })
    }

    async fn compare(&self, id: &str) -> Result<Comparison> {
        let (db, id) = (self.db(), label("product_id", id)?);
        let found = self
            .engine
            .call(
                Method::Post,
                &format!("{}/_mget", self.engine.alias),
                &json!({"ids": [id]}),
            )
            .await?;
        let (document, document_version) = (
            &found["docs"][0]["_source"],
            found["docs"][0]["_version"]
                .as_i64()
                .map(|version| version / 2),
        );
        let entry = self.entries(std::slice::from_ref(&id)).await?.pop();
        if entry.is_none() && document.is_null() {
            return Err(Error::new(
                Code::UnknownProduct,
                format!("neither the catalog nor the index has ever had a product {id:?}"),
            ));
        }
        let has_vector = document["has_vector"] == true;
        let expected = entry
            .as_ref()
            .map(|entry| json!(Document::new(entry, has_vector)))
            .unwrap_or_default();
        let differing = expected
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(field, row)| !document.is_null() && document[*field] != **row);
        let differences: Vec<_> = differing
            .map(|(field, row)| Difference {
                field: field.clone(),
                row: row.clone(),
                document: document[field].clone(),
            })
            .collect();
        let (parked, waiting): (Option<String>, bool) = db
            .rows("SELECT (SELECT cause || ': ' || detail FROM @index_dead_letter WHERE product_id = $1), EXISTS (SELECT FROM @index_backlog WHERE product_id = $1)")
            .bind(&id)
            .fetch_one(&db.pool)
            .await?;

        let row_version = entry.as_ref().map(|entry| entry.version);
        let in_step = row_version == document_version && differences.is_empty();
        let verdict = match (&entry, parked) {
            (_, Some(why)) => format!("Parked as a dead letter ({why}). Mend the row, or retry the letter."),
            _ if !in_step && waiting => "Its last change is still on its way to the index; see the queues.".into(),
            _ if document.is_null() => {
                "Missing from the index, with no change on its way. Reindex this product.".into()
            }
            _ if !in_step => {
                "The document differs from the row, with no change on its way. Reindex this product.".into()
            }
            (Some(entry), _) if entry.product.is_none() => {
                "Deleted from the catalog, and so hidden from search.".into()
            }
            (Some(entry), _) if entry.offers.is_empty() => {
                "In step, but it has no SKU, so date and price filters leave it out.".into()
            }
            _ if !has_vector => "In step and found by its words; it has no vector.".into(),
            _ => "In step: the document matches the row.".into(),
        };
        Ok(Comparison {
            verdict,
            in_step,
            row_version,
            document_version,
            has_vector,
            differences,
        })
    }
}
