//! Sends documents in bulk, and sorts what failed into the passing and the bad.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use serde::Deserialize;

use super::{indices::write_alias, letters::Rejection, targets::Target, vectors::Vectors};
use crate::{
    platform::{Code, Error, Result},
    search::{Document, Engine, Entry},
};

/// A request is sent once it has this many bytes.
const REQUEST_BYTES: usize = 4 << 20;
const LARGEST_DOCUMENT: usize = 4 << 20;
/// The engine refuses a whole request for one longer id.
const LONGEST_ID: usize = 512;
/// The characters of the engine's reason that are kept.
const LONGEST_REASON: usize = 500;

const RESENDS: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(50))
    .with_max_times(5);

/// When the documents of a write can be found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Searchable {
    OnReturn,
    Later,
}

#[derive(Clone)]
pub struct Bulk {
    engine: Engine,
}

/// An entry with its two lines of a request.
struct Encoded<'a> {
    entry: &'a Entry,
    lines: Vec<u8>,
}

#[derive(Deserialize)]
struct Reply {
    items: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    index: Answer,
}

/// What the engine said of one document.
#[derive(Deserialize)]
struct Answer {
    status: u16,
    #[serde(default)]
    error: Complaint,
}

#[derive(Default, Deserialize)]
struct Complaint {
    #[serde(default, rename = "type")]
    kind: String,
    reason: Option<String>,
}

#[derive(Debug, PartialEq, Eq)]
enum Verdict {
    Written,
    IndexMissing,
    /// The document itself is at fault.
    Bad,
    /// The engine is at fault, and may take the document later.
    Resend,
}

impl Answer {
    fn verdict(&self) -> Verdict {
        match self.status {
            // A conflict means that this version or a newer one is there already.
            200..300 | 409 => Verdict::Written,
            404 => Verdict::IndexMissing,
            400 if self.error.kind != "index_closed_exception" => Verdict::Bad,
            _ => Verdict::Resend,
        }
    }

    fn reason(&self) -> String {
        let reason = self.error.reason.as_deref().unwrap_or_default();
        reason.chars().take(LONGEST_REASON).collect()
    }
}

impl Encoded<'_> {
    /// Why the document must not be sent at all, if it must not.
    fn rejection(&self) -> Option<Rejection> {
        let bytes = self.lines.len();
        if bytes > LARGEST_DOCUMENT {
            let detail = format!("its document is {bytes} bytes, and the limit is 4 MiB");
            return Some(Rejection::new(self.entry, "too_large", detail));
        }
        let bytes = self.entry.id.len();
        if bytes > LONGEST_ID {
            let detail = format!("its id is {bytes} bytes, and the engine takes {LONGEST_ID}");
            return Some(Rejection::new(self.entry, "id_too_long", detail));
        }
        None
    }
}

impl Bulk {
    pub fn new(engine: &Engine) -> Self {
        Self {
            engine: engine.clone(),
        }
    }

    /// Writes the entries to one index, and returns those that are themselves bad.
    pub async fn write(
        &self,
        target: &Target,
        entries: &[Entry],
        vectors: &Vectors,
        searchable: Searchable,
    ) -> Result<Vec<Rejection>> {
        let mut rejections = Vec::new();
        let mut batch = Vec::new();
        let mut bytes = 0;
        for entry in entries {
            let vector = vectors.get(&entry.id).map(Vec::as_slice);
            let lines = Document::bulk_lines(entry, &target.layout, vector)?;
            let document = Encoded { entry, lines };
            if let Some(rejection) = document.rejection() {
                rejections.push(rejection);
                continue;
            }
            bytes += document.lines.len();
            batch.push(document);
            if bytes >= REQUEST_BYTES {
                let full = std::mem::take(&mut batch);
                rejections.extend(self.send(&target.name, full, searchable).await?);
                bytes = 0;
            }
        }
        if !batch.is_empty() {
            rejections.extend(self.send(&target.name, batch, searchable).await?);
        }
        Ok(rejections)
    }

    /// Sends one request, and then again whatever the engine was too busy for.
    async fn send(
        &self,
        index: &str,
        mut batch: Vec<Encoded<'_>>,
        searchable: Searchable,
    ) -> Result<Vec<Rejection>> {
        let mut rejections = Vec::new();
        let mut waits = RESENDS.build();
        loop {
            let reply = self.post(index, &batch, searchable).await?;
            let mut unwritten = Vec::new();
            let mut why = String::new();
            for (document, Item { index: answer }) in batch.into_iter().zip(reply.items) {
                match answer.verdict() {
                    Verdict::Written => {}
                    Verdict::IndexMissing => return Err(missing(index)),
                    Verdict::Bad => {
                        let cause = &answer.error.kind;
                        rejections.push(Rejection::new(document.entry, cause, answer.reason()));
                    }
                    Verdict::Resend => {
                        why = answer.reason();
                        unwritten.push(document);
                    }
                }
            }
            if unwritten.is_empty() {
                return Ok(rejections);
            }

            let Some(wait) = waits.next() else {
                let message = format!("the search engine is not taking writes to {index}: {why}");
                return Err(Error::outage(message));
            };
            tokio::time::sleep(wait).await;
            batch = unwritten;
        }
    }

    async fn post(
        &self,
        index: &str,
        batch: &[Encoded<'_>],
        searchable: Searchable,
    ) -> Result<Reply> {
        let alias = write_alias(index);
        let refresh = searchable == Searchable::OnReturn;
        let path = format!(
            "{alias}/_bulk?require_alias=true&refresh={refresh}\
             &filter_path=items.*.status,items.*.error"
        );
        let lines: Vec<&[u8]> = batch.iter().map(|document| &document.lines[..]).collect();
        let reply = self.engine.bulk(&path, lines.concat()).await?;
        Ok(serde_json::from_slice(&reply)?)
    }
}

fn missing(index: &str) -> Error {
    let alias = write_alias(index);
    let message = format!("index {index} or its alias {alias} is missing");
    Error::new(Code::IndexMissing, message)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn verdict(status: u16, kind: &str) -> Verdict {
        let answer = json!({ "status": status, "error": { "type": kind, "reason": null } });
        Answer::deserialize(answer).unwrap().verdict()
    }

    #[test]
    fn a_version_conflict_counts_as_written() {
        assert_eq!(
            verdict(409, "version_conflict_engine_exception"),
            Verdict::Written
        );
    }

    #[test]
    fn only_a_fault_of_the_document_parks_it() {
        assert_eq!(verdict(400, "document_parsing_exception"), Verdict::Bad);
        assert_eq!(verdict(400, "index_closed_exception"), Verdict::Resend);
        assert_eq!(
            verdict(429, "es_rejected_execution_exception"),
            Verdict::Resend
        );
        assert_eq!(verdict(403, "cluster_block_exception"), Verdict::Resend);
        assert_eq!(
            verdict(404, "index_not_found_exception"),
            Verdict::IndexMissing
        );
    }

    #[test]
    fn an_id_that_would_fail_the_whole_request_is_never_sent() {
        let is_rejected = |bytes| {
            let entry = Entry {
                id: "x".repeat(bytes),
                version: 1,
                product: None,
                offers: Vec::new(),
            };
            let document = Encoded {
                entry: &entry,
                lines: Vec::new(),
            };
            document.rejection().is_some()
        };
        assert!(!is_rejected(LONGEST_ID));
        assert!(is_rejected(LONGEST_ID + 1));
    }
}
