//! The version that the engine keeps beside each document.

/// Twice the row's version, plus one if the document has a vector.
///
/// So a newer row outranks an older one, and the same row with its vector outranks it without.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DocumentVersion(pub i64);

impl DocumentVersion {
    /// Stands for a document that is not in the index. Every row is newer.
    pub const MISSING: Self = Self(0);

    /// The version of the row that the document was made from.
    pub fn of_row(self) -> i64 {
        self.0 / 2
    }

    pub fn has_vector(self) -> bool {
        self.0 % 2 == 1
    }
}
