//! Sends documents in bulk, and sorts what failed into the passing and the bad.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use serde::Deserialize;
use serde_json::json;

use super::{indices::write_alias, letters::Rejection, targets::Target, vectors::Vectors};
use crate::{
    platform::{Code, Dependency, Error, Result},
    search::{Document, Engine, Entry},
};

/// A request is sent once it has this many bytes.
const REQUEST_BYTES: usize = 4 << 20;
const LARGEST_DOCUMENT: usize = 4 << 20;
/// The engine refuses a whole request for one longer id.
const LONGEST_ID: usize = 512;
/// Twice as much must still fit in the engine's 63 bits.
const HIGHEST_VERSION: i64 = 1 << 61;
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

/// The entries of a write that the index did not take.
#[derive(Default)]
pub struct Untaken {
    /// Those that are themselves bad.
    pub rejections: Vec<Rejection>,
    /// The ids of those whose version, or a higher one, it has already.
    pub conflicts: Vec<String>,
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
    #[serde(alias = "delete")]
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
    Conflict,
    IndexMissing,
    /// The document itself is at fault.
    Bad,
    /// The engine is at fault, and may take the document later.
    Resend,
}

impl Answer {
    fn verdict(&self) -> Verdict {
        match self.status {
            200..300 => Verdict::Written,
            409 => Verdict::Conflict,
            404 => Verdict::IndexMissing,
            400 if self.error.kind != "index_closed_exception" => Verdict::Bad,
            _ => Verdict::Resend,
        }
    }

    /// The outage that this answer is, if the engine goes on giving it.
    fn outage(&self, index: &str) -> Error {
        let code = match self.error.kind.as_str() {
            "cluster_block_exception" => Code::IndexBlocked,
            "security_exception" => Code::NotGranted,
            _ => Code::Unavailable,
        };
        let why = self.reason();
        let message = format!("the search engine is not taking writes to {index}: {why}");
        Error::new(code, message).at(Dependency::Search)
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
        if !(1..=LONGEST_ID).contains(&bytes) {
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

    /// Writes the entries to one index.
    pub async fn write(
        &self,
        target: &Target,
        entries: &[Entry],
        vectors: &Vectors,
        searchable: Searchable,
    ) -> Result<Untaken> {
        let mut untaken = Untaken::default();
        let mut batch = Vec::new();
        let mut bytes = 0;
        for entry in entries {
            let vector = vectors.get(&entry.id).map(Vec::as_slice);
            if !(0..HIGHEST_VERSION).contains(&entry.version) {
                let detail = format!("its version in product_version is {}", entry.version);
                untaken
                    .rejections
                    .push(Rejection::new(entry, "bad_version", detail));
                continue;
            }
            let lines = Document::bulk_lines(entry, &target.layout, vector)?;
            let document = Encoded { entry, lines };
            if let Some(rejection) = document.rejection() {
                untaken.rejections.push(rejection);
                continue;
            }
            bytes += document.lines.len();
            batch.push(document);
            if bytes >= REQUEST_BYTES {
                let full = std::mem::take(&mut batch);
                self.send(&target.name, full, searchable, &mut untaken)
                    .await?;
                bytes = 0;
            }
        }
        if !batch.is_empty() {
            self.send(&target.name, batch, searchable, &mut untaken)
                .await?;
        }
        Ok(untaken)
    }

    /// Fails unless the index takes writes. Deleting an id that no product can have leaves nothing.
    pub async fn prove_writable(&self, index: &str) -> Result<()> {
        let path = format!("{}/_bulk", write_alias(index));
        let line = json!({ "delete": { "_id": "\u{1}probe" } });
        let reply = self
            .engine
            .bulk(&path, format!("{line}\n").into_bytes())
            .await?;
        let reply: Reply = serde_json::from_slice(&reply)?;
        let refusal = reply
            .items
            .iter()
            .find(|item| !item.index.error.kind.is_empty());
        match refusal {
            None => Ok(()),
            Some(item) if item.index.verdict() == Verdict::IndexMissing => Err(missing(index)),
            Some(item) => Err(item.index.outage(index)),
        }
    }

    /// Sends one request, and then again whatever the engine was too busy for.
    async fn send(
        &self,
        index: &str,
        mut batch: Vec<Encoded<'_>>,
        searchable: Searchable,
        untaken: &mut Untaken,
    ) -> Result<()> {
        let mut waits = RESENDS.build();
        loop {
            let reply = self.post(index, &batch, searchable).await?;
            let mut unwritten = Vec::new();
            let mut outage = None;
            for (document, Item { index: answer }) in batch.into_iter().zip(reply.items) {
                match answer.verdict() {
                    Verdict::Written => {}
                    Verdict::Conflict => untaken.conflicts.push(document.entry.id.clone()),
                    Verdict::IndexMissing => return Err(missing(index)),
                    Verdict::Bad => {
                        let cause = &answer.error.kind;
                        let rejection = Rejection::new(document.entry, cause, answer.reason());
                        untaken.rejections.push(rejection);
                    }
                    Verdict::Resend => {
                        outage = Some(answer.outage(index));
                        unwritten.push(document);
                    }
                }
            }
            let Some(outage) = outage else {
                return Ok(());
            };

            // A block does not lift within these few waits.
            let Some(wait) = waits.next().filter(|_| outage.code() != Code::IndexBlocked) else {
                return Err(outage);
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
        let reply: Reply = serde_json::from_slice(&reply)?;
        if reply.items.len() != batch.len() {
            let message = "the search engine did not answer for each document of a bulk request";
            return Err(Error::outage(message).at(Dependency::Search));
        }
        Ok(reply)
    }
}

fn missing(index: &str) -> Error {
    let alias = write_alias(index);
    let message = format!("index {index} or its alias {alias} is missing");
    Error::new(Code::IndexMissing, message)
}

#[cfg(test)]
mod tests {

    use super::*;

    fn verdict(status: u16, kind: &str) -> Verdict {
        let answer = json!({ "status": status, "error": { "type": kind, "reason": null } });
        Answer::deserialize(answer).unwrap().verdict()
    }

    #[test]
    fn only_a_fault_of_the_document_parks_it() {
        assert_eq!(verdict(400, "document_parsing_exception"), Verdict::Bad);
        assert_eq!(verdict(400, "index_closed_exception"), Verdict::Resend);
        assert_eq!(
            verdict(409, "version_conflict_engine_exception"),
            Verdict::Conflict
        );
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
                attributes: None,
                stated: Default::default(),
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
