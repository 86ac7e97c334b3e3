//! The format of a part: a CSV file with one line for each product id.

use serde::{Deserialize, Serialize};
use waypost_shared::search::Category;

use super::ids::PartId;
use crate::{
    catalog::{Product, facts::Stated},
    platform::{Error, Result},
    search::Entry,
};

/// A deleted product has only its id and version.
#[derive(Default, Serialize, Deserialize)]
struct Line {
    id: String,
    version: i64,
    category: Option<Category>,
    name: String,
    description: String,
    region: String,
    district: String,
    lat: Option<f64>,
    lng: Option<f64>,
    min_age: i32,
    /// A JSON list.
    tags: String,
    /// A JSON list.
    offers: String,
    /// A JSON object. A part that release 0.1 wrote has no such column.
    attributes: Option<String>,
    /// A JSON object, if any facts are stated.
    stated: Option<String>,
}

impl Line {
    fn new(entry: Entry) -> serde_json::Result<Self> {
        let Some(product) = entry.product else {
            return Ok(Self {
                id: entry.id,
                version: entry.version,
                ..Self::default()
            });
        };
        let stated = Some(&entry.stated).filter(|stated| **stated != Stated::default());
        Ok(Self {
            stated: stated.map(serde_json::to_string).transpose()?,
            id: entry.id,
            version: entry.version,
            category: Some(product.category),
            name: product.name,
            description: product.description,
            region: product.region,
            district: product.district,
            lat: product.lat,
            lng: product.lng,
            min_age: product.min_age,
            tags: serde_json::to_string(&product.tags)?,
            offers: serde_json::to_string(&entry.offers)?,
            attributes: entry.attributes,
        })
    }

    fn into_entry(self) -> serde_json::Result<Entry> {
        let Some(category) = self.category else {
            return Ok(Entry {
                id: self.id,
                version: self.version,
                ..Entry::default()
            });
        };
        let product = Product {
            id: self.id.clone(),
            category,
            name: self.name,
            description: self.description,
            region: self.region,
            district: self.district,
            lat: self.lat,
            lng: self.lng,
            tags: serde_json::from_str(&self.tags)?,
            min_age: self.min_age,
            // The index holds neither of these.
            duration_min: None,
            hours: None,
        };
        Ok(Entry {
            id: self.id,
            version: self.version,
            product: Some(product),
            stated: self
                .stated
                .map_or(Ok(Stated::default()), |it| serde_json::from_str(&it))?,
            attributes: self.attributes,
            offers: serde_json::from_str(&self.offers)?,
        })
    }
}

/// Builds one part in memory.
pub struct PartWriter {
    csv: csv::Writer<Vec<u8>>,
    lines: i32,
}

impl PartWriter {
    pub fn new() -> Self {
        Self {
            csv: csv::Writer::from_writer(Vec::new()),
            lines: 0,
        }
    }

    pub fn add(&mut self, entry: Entry) -> Result<()> {
        self.lines += 1;
        self.csv
            .serialize(Line::new(entry)?)
            .map_err(|error| Error::fault_in("cannot write a part", error))
    }

    pub fn lines(&self) -> i32 {
        self.lines
    }

    pub fn into_bytes(self) -> Result<Vec<u8>> {
        self.csv
            .into_inner()
            .map_err(|error| Error::fault_in("cannot write a part", error.into_error()))
    }
}

/// The entries of a part, each read as it is asked for.
pub fn entries(part: PartId, csv: &[u8]) -> impl Iterator<Item = Result<Entry>> {
    let damaged = format!("part {} is damaged", part.number);
    let lines = csv::Reader::from_reader(csv).into_deserialize::<Line>();
    lines.map(move |line| {
        let line = line.map_err(|error| Error::fault_in(&damaged, error))?;
        line.into_entry()
            .map_err(|error| Error::fault_in(&damaged, error))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{indexing::RebuildId, search::Document};

    const PART: PartId = PartId {
        run: RebuildId(1),
        number: 3,
    };

    fn awkward_entries() -> [Entry; 2] {
        let product = Product {
            id: "p1".into(),
            category: Category::ALL[0],
            name: "바다, \"전망\"".into(),
            description: "첫 줄\r\n둘째 줄".into(),
            region: "부산".into(),
            district: String::new(),
            lat: Some(35.1),
            lng: Some(129.2),
            tags: vec!["a,b".into(), "\"".into()],
            min_age: 7,
            duration_min: None,
            hours: None,
        };
        [
            Entry {
                id: "p1".into(),
                version: 2,
                product: Some(product),
                attributes: Some(r#"{"venue": "a, b"}"#.into()),
                stated: Stated {
                    popularity: Some(7.5),
                    indoors: Some(true),
                    ..Stated::default()
                },
                offers: vec![1, 20],
            },
            Entry {
                id: "p2".into(),
                version: 9,
                ..Entry::default()
            },
        ]
    }

    #[test]
    fn a_part_gives_the_documents_that_the_rows_would() {
        let mut writer = PartWriter::new();
        for entry in awkward_entries() {
            writer.add(entry).unwrap();
        }
        let csv = writer.into_bytes().unwrap();
        let read: Vec<Entry> = entries(PART, &csv).map(Result::unwrap).collect();

        let document = |entry: &Entry| (entry.version, json!(Document::new(entry, false)));
        let read: Vec<_> = read.iter().map(document).collect();
        assert_eq!(read, awkward_entries().each_ref().map(document));
    }

    #[test]
    fn a_damaged_part_is_named_and_is_not_worth_retrying() {
        let error = entries(PART, b"id,version\np1,soon\n")
            .find_map(Result::err)
            .unwrap();
        assert!(error.to_string().starts_with("part 3 is damaged"));
        assert!(!error.is_passing());
    }
}
