//! Decides whether a new index is fit to go live.

use std::time::{Duration, Instant};

use waypost_shared::index::Rebuild;

use super::{Runs, runs::Run};
use crate::{
    indexing::{
        indices::{Documents, Indices},
        targets::{Target, Targets},
    },
    platform::{Error, Result, crash},
};

/// A run may park this many products, or one in a hundred if that is more.
const MOST_PARKED: u64 = 5;
/// How far the new index's share of products with a vector may fall below the live one's.
const COVERAGE_SLACK: f64 = 0.01;
/// How long to wait for the next vector before giving up.
const VECTOR_PATIENCE: Duration = Duration::from_secs(300);
const VECTOR_POLL: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Verifier {
    targets: Targets,
    indices: Indices,
    runs: Runs,
}

impl Verifier {
    pub fn new(targets: &Targets, indices: &Indices, runs: &Runs) -> Self {
        Self {
            targets: targets.clone(),
            indices: indices.clone(),
            runs: runs.clone(),
        }
    }

    /// Returns once the index has all its documents, and about as many vectors as the live one.
    pub async fn verify(&self, run: &Run) -> Result<()> {
        crash::point("rebuild:before-verify");
        let target = self.targets.loaded(&run.index_name).await?;
        self.indices.open_for_search(&target.name).await?;
        self.indices.refresh(&target.name).await?;

        let counts = self.runs.latest(1).await?.pop().unwrap_or_default();
        let found = self.indices.count(&target.name, Documents::All).await?;
        check_whole(found, &counts)?;

        let needed = self.needed_coverage(&target).await?;
        self.await_coverage(&target.name, needed).await
    }

    /// Nothing is needed if the new index is to have no vectors, or the live one has none.
    async fn needed_coverage(&self, target: &Target) -> Result<f64> {
        let live = self.targets.live().await?;
        if target.layout.model.is_none()
            || self.indices.layout(&live.name).await?.is_none()
            || self
                .indices
                .count(&live.name, Documents::WithVectors)
                .await?
                == 0
        {
            return Ok(0.0);
        }
        Ok(self.coverage(&live.name).await? - COVERAGE_SLACK)
    }

    async fn await_coverage(&self, index: &str, needed: f64) -> Result<()> {
        let mut best = 0.0;
        let mut improved_at = Instant::now();
        loop {
            let coverage = self.coverage(index).await?;
            if coverage >= needed {
                return Ok(());
            }
            if coverage > best {
                best = coverage;
                improved_at = Instant::now();
            } else if improved_at.elapsed() > VECTOR_PATIENCE {
                return Err(Error::fault(format!(
                    "{:.0}% of the new index has vectors, where the live one has {:.0}%; \
                     is the embedder down?",
                    coverage * 100.0,
                    needed * 100.0
                )));
            }
            tokio::time::sleep(VECTOR_POLL).await;
        }
    }

    /// The share of an index's products that have a vector.
    async fn coverage(&self, index: &str) -> Result<f64> {
        let products = self.indices.count(index, Documents::Products).await?;
        if products == 0 {
            return Ok(1.0);
        }
        let with_vectors = self.indices.count(index, Documents::WithVectors).await?;
        Ok(with_vectors as f64 / products as f64)
    }
}

/// Deleted products leave tombstones, so a whole index never holds fewer than were exported.
fn check_whole(found: u64, run: &Rebuild) -> Result<()> {
    let wanted = run.expected.max(run.exported);
    let parked = run.parked;
    let lacks_some = found + parked < wanted;
    let parked_too_many = parked > (wanted / 100).max(MOST_PARKED);
    let lacks_all = found == 0 && wanted > 0;
    if lacks_some || parked_too_many || lacks_all {
        return Err(Error::fault(format!(
            "the new index is short: {found} documents of {wanted}, with {parked} parked"
        )));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_whole(found: u64, parked: u64, expected: u64) -> bool {
        let run = Rebuild {
            parked,
            expected,
            ..Rebuild::default()
        };
        check_whole(found, &run).is_ok()
    }

    #[test]
    fn every_product_must_be_found_or_parked() {
        assert!(is_whole(100, 0, 100));
        assert!(is_whole(103, 0, 100));
        assert!(is_whole(99, 1, 100));
        assert!(!is_whole(99, 0, 100));
    }

    #[test]
    fn five_or_one_in_a_hundred_may_be_parked() {
        assert!(is_whole(95, 5, 100));
        assert!(!is_whole(94, 6, 100));
        assert!(is_whole(9900, 100, 10_000));
        assert!(!is_whole(9899, 101, 10_000));
    }

    #[test]
    fn an_empty_index_goes_live_only_for_an_empty_catalog() {
        assert!(is_whole(0, 0, 0));
        assert!(!is_whole(0, 3, 3));
    }
}
