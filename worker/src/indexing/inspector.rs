//! Shows one product's row beside its document, and writes it again on request.

use sqlx::FromRow;
use waypost_shared::index::Comparison;

use super::{
    documents::Stored,
    entries::{Entries, WrongDocument},
    version::DocumentVersion,
    writer::Writer,
};
use crate::{
    catalog::products_named,
    platform::{Code, Error, Platform, Result, label, postgres::Db},
    search::{Engine, Entry},
};

#[derive(Clone)]
pub struct Inspector {
    db: Db,
    engine: Engine,
    entries: Entries,
    writer: Writer,
}

/// Where a product's last change is, if it is not in the index.
#[derive(Default, FromRow)]
struct Whereabouts {
    parked_because: Option<String>,
    is_waiting: bool,
}

impl Inspector {
    pub fn new(platform: &Platform, engine: &Engine, writer: &Writer) -> Self {
        Self {
            db: platform.db.clone(),
            engine: engine.clone(),
            entries: Entries::new(platform),
            writer: writer.clone(),
        }
    }

    pub async fn reindex(&self, id: &str) -> Result<Comparison> {
        let id = label("product_id", id)?;
        let before = self.compare(&id).await?;
        let wrong = WrongDocument {
            product_id: id.clone(),
            version: DocumentVersion(before.document_version.unwrap_or(0) * 2),
        };
        self.writer.overwrite(&[wrong], Vec::new()).await?;
        self.compare(&id).await
    }

    /// `product` is an id, or else part of a name. Of several names, the shortest is taken.
    pub async fn compare_named(&self, product: &str) -> Result<Comparison> {
        let product = label("product_id", product)?;
        // A product that has been deleted is still known by its id.
        let by_id = self.compare(&product).await;
        if !by_id
            .as_ref()
            .is_err_and(|error| error.code() == Code::UnknownProduct)
        {
            return by_id;
        }
        let matches = products_named(&self.db, &product, &[], None).await?;
        let Some((id, named)) = matches.first().and_then(|it| Some((it.topic.id()?, it))) else {
            return by_id;
        };
        let mut comparison = self.compare(id).await?;
        comparison.verdict = format!("{} ({id}). {}", named.detail, comparison.verdict);
        if matches.len() > 1 {
            comparison.matches = matches;
        }
        Ok(comparison)
    }

    async fn compare(&self, id: &str) -> Result<Comparison> {
        let document = self.document(id).await?;
        let entry = self.entries.read(&[id.into()]).await?.pop();
        if entry.is_none() && document.is_none() {
            let message =
                format!("neither the catalog nor the index has ever had a product {id:?}");
            return Err(Error::new(Code::UnknownProduct, message));
        }
        let whereabouts = self.whereabouts(id).await?;
        Ok(comparison(entry.as_ref(), document.as_ref(), &whereabouts))
    }

    async fn document(&self, id: &str) -> Result<Option<Stored>> {
        let found = Stored::get(&self.engine, &self.engine.alias, &[id.into()]).await?;
        Ok(found.into_iter().next())
    }

    async fn whereabouts(&self, id: &str) -> Result<Whereabouts> {
        let whereabouts = self
            .db
            .rows(
                "SELECT (SELECT cause || ': ' || detail
                         FROM @index_dead_letter
                         WHERE product_id = $1) AS parked_because,
                        EXISTS (SELECT FROM @index_backlog WHERE product_id = $1) AS is_waiting",
            )
            .bind(id)
            .fetch_one(&self.db.pool)
            .await?;
        Ok(whereabouts)
    }
}

fn comparison(
    entry: Option<&Entry>,
    document: Option<&Stored>,
    whereabouts: &Whereabouts,
) -> Comparison {
    let has_vector = document.is_some_and(Stored::has_vector);
    let differences = match (entry, document) {
        (Some(entry), Some(document)) => document.differences(entry),
        _ => Vec::new(),
    };
    let row_version = entry.map(|entry| entry.version);
    let document_version = document.map(|document| document.version.of_row());
    let in_step = row_version == document_version && differences.is_empty();

    let verdict = match (&whereabouts.parked_because, entry) {
        (Some(why), _) => {
            format!("Parked as a dead letter ({why}). Mend the row, or retry the letter.")
        }
        (None, Some(entry)) if in_step => how_it_is_found(entry, has_vector).into(),
        (None, _) => why_it_differs(whereabouts.is_waiting, document.is_some()).into(),
    };
    Comparison {
        verdict,
        in_step,
        row_version,
        document_version,
        has_vector,
        differences,
        matches: Vec::new(),
    }
}

fn how_it_is_found(entry: &Entry, has_vector: bool) -> &'static str {
    if entry.product.is_none() {
        "Deleted from the catalog or off sale, and so hidden from search."
    } else if entry.offers.is_empty() {
        "In step, but it has no SKU, so date and price filters leave it out."
    } else if !has_vector {
        "In step and found by its words; it has no vector."
    } else {
        "In step: the document matches the row."
    }
}

fn why_it_differs(is_waiting: bool, is_indexed: bool) -> &'static str {
    if is_waiting {
        "Its last change is still on its way to the index; see the queues."
    } else if is_indexed {
        "The document differs from the row, with no change on its way. Reindex this product."
    } else {
        "Missing from the index, with no change on its way. Reindex this product."
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::search::Document;

    fn deleted() -> Entry {
        Entry {
            id: "p1".into(),
            version: 4,
            product: None,
            attributes: None,
            stated: Default::default(),
            offers: Vec::new(),
        }
    }

    #[test]
    fn an_edited_document_differs_although_its_version_is_right() {
        let mut document = Stored {
            id: "p1".into(),
            source: json!(Document::new(&deleted(), false)),
            version: DocumentVersion(8),
        };
        let nowhere = Whereabouts::default();
        assert!(comparison(Some(&deleted()), Some(&document), &nowhere).in_step);

        document.source["deleted"] = false.into();
        let found = comparison(Some(&deleted()), Some(&document), &nowhere);
        assert!(!found.in_step);
        assert_eq!(found.differences[0].field, "deleted");
        assert!(found.verdict.starts_with("The document differs"));
    }

    #[test]
    fn a_missing_document_is_explained_by_a_change_on_its_way() {
        let verdict = |is_waiting| {
            let whereabouts = Whereabouts {
                is_waiting,
                parked_because: None,
            };
            comparison(Some(&deleted()), None, &whereabouts).verdict
        };
        assert!(verdict(true).contains("still on its way"));
        assert!(verdict(false).starts_with("Missing from the index"));
    }
}
