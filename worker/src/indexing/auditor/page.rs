//! Decides, for one range of ids, which documents are wrong and which are only late. It is pure.

use std::collections::HashMap;

use sqlx::FromRow;

use crate::indexing::{documents::Stored, entries::WrongDocument, version::DocumentVersion};

/// What the database knows of one product id.
#[derive(FromRow)]
pub struct Row {
    pub id: String,
    version: i64,
    is_deleted: bool,
    /// Its last change has not been written to the index yet.
    is_waiting: bool,
    is_parked: bool,
}

#[derive(Default)]
pub struct Differences {
    /// Documents that no event will put right.
    pub wrong: Vec<WrongDocument>,
    /// Products that are owed a change or a vector. They do not count as differing, but a repair
    /// writes them, since what they wait for may have been lost.
    pub late: Vec<String>,
}

#[derive(Debug, PartialEq, Eq)]
enum Finding {
    Sound,
    Late,
    Wrong,
}

impl Differences {
    /// `rows` and `documents` must cover the same range of ids.
    pub fn between(rows: Vec<Row>, documents: &[Stored], wants_vectors: bool) -> Self {
        let mut unmatched: HashMap<_, _> = documents
            .iter()
            .map(|document| (document.id.clone(), document.version))
            .collect();

        let mut differences = Self::default();
        for row in rows {
            let version = unmatched
                .remove(&row.id)
                .unwrap_or(DocumentVersion::MISSING);
            match judge(&row, version, wants_vectors) {
                Finding::Sound => {}
                Finding::Late => differences.late.push(row.id),
                Finding::Wrong => differences.wrong.push(WrongDocument {
                    product_id: row.id,
                    version,
                }),
            }
        }
        // What remains are documents of products that the catalog never had.
        for (product_id, version) in unmatched {
            differences.wrong.push(WrongDocument {
                product_id,
                version,
            });
        }
        differences
    }
}

fn judge(row: &Row, document: DocumentVersion, wants_vectors: bool) -> Finding {
    let is_ahead = document.of_row() > row.version;
    let is_behind = document.of_row() < row.version;
    let lacks_vector = wants_vectors && !row.is_deleted && !document.has_vector();
    if is_ahead {
        Finding::Wrong
    } else if row.is_waiting {
        Finding::Late
    } else if row.is_parked {
        Finding::Sound
    } else if is_behind {
        Finding::Wrong
    } else if lacks_vector {
        Finding::Late
    } else {
        Finding::Sound
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLDER: DocumentVersion = DocumentVersion(9);
    const WITHOUT_VECTOR: DocumentVersion = DocumentVersion(10);
    const WITH_VECTOR: DocumentVersion = DocumentVersion(11);
    const NEWER: DocumentVersion = DocumentVersion(12);

    fn row() -> Row {
        Row {
            id: "p1".into(),
            version: 5,
            is_deleted: false,
            is_waiting: false,
            is_parked: false,
        }
    }

    #[test]
    fn an_old_document_is_wrong_unless_its_change_is_waiting_or_parked() {
        let waiting = Row {
            is_waiting: true,
            ..row()
        };
        let parked = Row {
            is_parked: true,
            ..row()
        };
        assert_eq!(judge(&row(), OLDER, true), Finding::Wrong);
        assert_eq!(
            judge(&row(), DocumentVersion::MISSING, true),
            Finding::Wrong
        );
        assert_eq!(judge(&waiting, OLDER, true), Finding::Late);
        assert_eq!(judge(&parked, OLDER, true), Finding::Sound);
    }

    #[test]
    fn a_document_ahead_of_its_row_is_wrong_even_with_a_change_waiting() {
        let waiting = Row {
            is_waiting: true,
            ..row()
        };
        assert_eq!(judge(&waiting, NEWER, true), Finding::Wrong);
    }

    #[test]
    fn a_missing_vector_is_late_only_where_one_is_wanted() {
        let deleted = Row {
            is_deleted: true,
            ..row()
        };
        assert_eq!(judge(&row(), WITHOUT_VECTOR, true), Finding::Late);
        assert_eq!(judge(&row(), WITH_VECTOR, true), Finding::Sound);
        assert_eq!(judge(&row(), WITHOUT_VECTOR, false), Finding::Sound);
        assert_eq!(judge(&deleted, WITHOUT_VECTOR, true), Finding::Sound);
    }

    #[test]
    fn a_document_without_a_row_is_wrong() {
        let documents = ["p1", "stray"].map(|id| Stored {
            id: id.into(),
            version: WITH_VECTOR,
            source: Default::default(),
        });
        let differences = Differences::between(vec![row()], &documents, true);
        let stray = WrongDocument {
            product_id: "stray".into(),
            version: WITH_VECTOR,
        };
        assert_eq!(differences.wrong, [stray]);
        assert!(differences.late.is_empty());
    }
}
