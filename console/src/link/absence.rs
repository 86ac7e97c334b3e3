//! Finds out why no worker can be heard from.

use redis::cmd;
use waypost_shared::{
    command::{Lane, Permission},
    keys,
    status::{Problem, Summary},
};

use super::{Latest, Link, LinkError};

/// Other namespaces are looked for among about this many thousand keys.
const SCAN_PAGES: usize = 20;
const MOST_NAMESPACES_NAMED: usize = 8;

impl Link {
    /// `latest` must name no live worker.
    pub async fn why_no_worker(&self, latest: &Latest) -> LinkError {
        if let Err(error) = self.rehearse_write().await {
            return error;
        }
        if latest.summary.is_none() {
            return LinkError::unknown_namespace(&self.namespace, &self.namespaces().await);
        }
        LinkError::NoWorker(format!(
            "no worker is running in namespace {}; start one with `waypost-worker run`",
            self.namespace
        ))
    }

    /// Adds to a stream that does not exist. That writes nothing, and a full Redis refuses it.
    async fn rehearse_write(&self) -> Result<(), LinkError> {
        let stream = keys::commands(&self.namespace, Permission::View, Lane::General);
        let mut add = cmd("XADD");
        add.arg(format!("{stream}:none"))
            .arg(&["NOMKSTREAM", "*", "request", ""]);
        self.with(|mut redis| async move { add.exec_async(&mut redis).await })
            .await
    }

    /// Some of the namespaces that have a summary. A user who may not scan finds none.
    async fn namespaces(&self) -> Vec<String> {
        let mut found = Vec::new();
        let mut cursor = 0;
        for _ in 0..SCAN_PAGES {
            let mut scan = cmd("SCAN");
            scan.arg(cursor)
                .arg(&["MATCH", "*:summary", "COUNT", "1000"]);
            let page = self.with(|mut redis| async move { scan.query_async(&mut redis).await });
            let (next, keys): (u64, Vec<String>) = page.await.unwrap_or_default();
            let names = keys.iter().filter_map(|key| key.strip_suffix(":summary"));
            found.extend(names.map(String::from));
            cursor = next;
            if cursor == 0 {
                break;
            }
        }
        found.sort();
        found.truncate(MOST_NAMESPACES_NAMED);
        found
    }

    /// A full Redis takes no command, but workers still leave their summary in it.
    pub(super) async fn status_while_full(&self, refusal: LinkError) -> Result<Summary, LinkError> {
        let latest = self.latest().await?;
        let Some(mut summary) = latest.summary else {
            return Err(refusal);
        };
        // The workers may not have noticed yet.
        if !summary
            .problems
            .iter()
            .any(|problem| problem.what.contains("is full"))
        {
            let problem = Problem {
                critical: true,
                what: refusal.to_string(),
                since: None,
                advice: "Raise its maxmemory, or free some of its memory.".into(),
                about: None,
            };
            summary.problems.insert(0, problem);
        }
        Ok(summary)
    }
}
