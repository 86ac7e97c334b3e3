//! Writes documents in bulk, and sorts what failed into the transient and the bad.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::{
    Indexing,
    letters::Rejection,
    targets::{Target, write_alias},
    vectors::Vectors,
};
use crate::{
    platform::{Code, Error, Result},
    search::{Document, Entry},
};

const REQUEST_BYTES: usize = 4 << 20;
const LARGEST_DOCUMENT: usize = 4 << 20;
/// The engine refuses a whole request for one longer id.
const LONGEST_ID: usize = 512;
const RESENDS: u32 = 5;

#[derive(Deserialize)]
struct Reply {
    items: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    index: Outcome,
}

#[derive(Deserialize)]
struct Outcome {
    status: u16,
    #[serde(default)]
    error: Value,
}

impl Indexing {
    /// Returns the entries that are themselves bad. With `searchable`, the rest can be found once it returns.
    pub(super) async fn write(
        &self,
        target: &Target,
        entries: &[Entry],
        vectors: &Vectors,
        searchable: bool,
    ) -> Result<Vec<Rejection>> {
        let (mut rejections, mut batch, mut bytes) = (Vec::new(), Vec::new(), 0);
        for (index, entry) in entries.iter().enumerate() {
            let lines = Document::bulk_lines(
                entry,
                &target.layout,
                vectors.get(&entry.id).map(Vec::as_slice),
            )?;
            if lines.len() > LARGEST_DOCUMENT {
                rejections.push(Rejection::new(
                    entry,
                    "too_large",
                    format!(
                        "its document is {} bytes, and the limit is 4 MiB",
                        lines.len()
                    ),
                ));
            } else if entry.id.len() > LONGEST_ID {
                rejections.push(Rejection::new(
                    entry,
                    "id_too_long",
                    format!(
                        "its id is {} bytes, and the engine takes 512",
                        entry.id.len()
                    ),
                ));
            } else {
                bytes += lines.len();
                batch.push((entry, lines));
            }
            if bytes >= REQUEST_BYTES || index + 1 == entries.len() {
                rejections.extend(
                    self.send(target, std::mem::take(&mut batch), searchable)
                        .await?,
                );
                bytes = 0;
            }
        }
        Ok(rejections)
    }

    async fn send(
        &self,
        target: &Target,
        mut batch: Vec<(&Entry, Vec<u8>)>,
        refresh: bool,
    ) -> Result<Vec<Rejection>> {
        let alias = write_alias(&target.name);
        let path = format!(
            "{alias}/_bulk?require_alias=true&refresh={refresh}&filter_path=items.*.status,items.*.error"
        );
        let (mut rejections, mut last_error) = (Vec::new(), String::new());
        for resend in 0..=RESENDS {
            if batch.is_empty() {
                return Ok(rejections);
            } else if resend > 0 {
                tokio::time::sleep(Duration::from_millis(25 << resend)).await;
            }
            let body = batch
                .iter()
                .map(|(_, lines)| lines.as_slice())
                .collect::<Vec<_>>()
                .concat();
            let reply: Reply = serde_json::from_slice(&self.engine.bulk(&path, body).await?)?;
            let mut again = Vec::new();
            for (
                sent,
                Item {
                    index: Outcome { status, error },
                },
            ) in batch.into_iter().zip(reply.items)
            {
                let text = |field: &str| {
                    error[field]
                        .as_str()
                        .unwrap_or_default()
                        .chars()
                        .take(500)
                        .collect::<String>()
                };
                match status {
                    // A conflict means that this version or a newer one is there already.
                    200..300 | 409 => {}
                    404 => {
                        let message =
                            format!("index {} or its alias {alias} is missing", target.name);
                        return Err(Error::new(Code::IndexMissing, message));
                    }
                    400 if text("type") != "index_closed_exception" => {
                        rejections.push(Rejection::new(sent.0, &text("type"), text("reason")))
                    }
                    _ => {
                        last_error = text("reason");
                        again.push(sent);
                    }
                }
            }
            batch = again;
        }
        match batch.is_empty() {
            true => Ok(rejections),
            false => Err(Error::outage(format!(
                "the search engine is not taking writes to {}: {last_error}",
                target.name
            ))),
        }
    }
}
