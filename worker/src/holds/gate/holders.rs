//! Reads what each holder has, from the sums that the scripts keep.

use redis::AsyncCommands;
use waypost_shared::ids::HoldId;

use super::{Gate, keys::Page};
use crate::platform::Result;

/// How a holder has units of a SKU.
#[derive(Clone, Copy)]
pub enum Holding {
    Held,
    Bought,
}

impl Holding {
    fn hash(self, sku: &str) -> String {
        match self {
            Self::Held => format!("claimed:{sku}"),
            Self::Bought => format!("bought:{sku}"),
        }
    }
}

/// A sum may have a version after it.
fn units(sum: &str) -> u64 {
    let number = sum.split(':').next().unwrap_or_default();
    number.parse().unwrap_or(0)
}

impl Gate {
    /// Holders of a SKU, each with their units. A scan starts at cursor 0.
    pub async fn scan_holders(
        &self,
        holding: Holding,
        sku: &str,
        cursor: u64,
    ) -> Result<Page<(String, u64)>> {
        let Page { items, next } = self.scan("HSCAN", &holding.hash(sku), cursor).await?;
        // The totals stand under names that are blank, as no holder's is.
        let sums = items.chunks(2).filter(|pair| !pair[0].trim().is_empty());
        Ok(Page {
            items: sums.map(|it| (it[0].clone(), units(&it[1]))).collect(),
            next,
        })
    }

    /// What each of these holders has of these SKUs together.
    pub async fn sums(
        &self,
        holding: Holding,
        skus: &[String],
        holders: &[String],
    ) -> Result<Vec<u64>> {
        if holders.is_empty() {
            return Ok(Vec::new());
        }
        let mut reads = redis::pipe();
        for sku in skus {
            let key = self.key(&holding.hash(sku));
            reads.cmd("HMGET").arg(key).arg(holders);
        }
        let by_sku: Vec<Vec<Option<String>>> = reads.query_async(&mut self.link()).await?;
        let sum_of = |holder: usize| {
            let sums = by_sku.iter().filter_map(|sums| sums[holder].as_deref());
            sums.map(units).sum()
        };
        Ok((0..holders.len()).map(sum_of).collect())
    }

    /// The hold that has the seat under any of these SKUs.
    pub async fn hold_of_seat(&self, skus: &[String], seat: &str) -> Result<Option<HoldId>> {
        for sku in skus {
            let key = self.key(&format!("seat:{}:{sku}:{seat}", sku.len()));
            let id: Option<String> = self.link().get(key).await?;
            if let Some(id) = id {
                return Ok(id.parse().ok());
            }
        }
        Ok(None)
    }
}
