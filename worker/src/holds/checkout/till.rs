//! Queues payments for the books, so that those which wait at the same moment commit together.
//!
//! One whose SKU stays locked leaves the queue until that SKU is free.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::OnceCell;

use super::{
    books::{Booked, Books},
    ledger::{Attempt, Verdict},
    shelves::Shelves,
};
use crate::{
    holds::gate::{Gate, SellRequest},
    platform::{Platform, Result, postgres::violated, redis::Redis, together::Together},
};

const LARGEST_BATCH: usize = 200;
/// How long a payment goes on waiting for SKUs.
const PATIENCE: Duration = Duration::from_secs(3);

/// The constraints by which another worker's transaction can get in first. The next try sees it.
const RACED_BY: [&str; 5] = [
    "payment_pkey",
    "orders_pkey",
    "orders_payment_ref_key",
    "uk_showing_seat",
    "sold_within_section",
];

#[derive(Clone)]
pub struct Till {
    redis: Redis,
    shelves: Shelves,
    queue: Together<(), Attempt, Result<Receipt>>,
}

#[derive(Clone)]
struct Clerk {
    books: Books,
    shelves: Shelves,
}

pub struct Receipt {
    pub verdict: Verdict,
    news: Arc<News>,
}

/// The sales of one batch. The gate hears of them all at once, or it would count those that it had
/// not heard of as both sold and held.
#[derive(Default)]
struct News {
    sales: SellRequest,
    telling: OnceCell<Result<()>>,
}

impl Till {
    pub fn new(platform: &Platform, books: &Books) -> Self {
        let shelves = Shelves::new(platform);
        let clerk = Clerk {
            books: books.clone(),
            shelves: shelves.clone(),
        };
        Self {
            redis: platform.redis.clone(),
            shelves,
            queue: Together::new(LARGEST_BATCH, clerk, |clerk, (), attempts| async move {
                Ok(clerk.settle(&attempts).await)
            }),
        }
    }

    /// After an error the commit is in doubt.
    pub async fn settle(&self, attempt: &Attempt) -> Result<Receipt> {
        let began = Instant::now();
        loop {
            let receipt = self.queue.ask((), attempt.clone()).await??;
            match &receipt.verdict {
                Verdict::Blocked(sku) if began.elapsed() < PATIENCE => {
                    self.shelves.wait_for(sku).await?;
                }
                _ => return Ok(receipt),
            }
        }
    }

    /// Tells the gate of the sale. It is not done in the queue, which a silent Redis would stop.
    pub async fn announce(&self, receipt: &Receipt) -> Result<()> {
        let news = &receipt.news;
        let tell = async || {
            Gate::connect(&self.redis).await?.sell(&news.sales).await?;
            Ok(())
        };
        news.telling.get_or_init(tell).await.clone()
    }
}

impl Clerk {
    /// A batch that PostgreSQL refuses is halved until the payment at fault fails alone.
    async fn settle(&self, attempts: &[Attempt]) -> Vec<Result<Receipt>> {
        let mut receipts = Vec::new();
        let mut parts = vec![attempts];
        while let Some(part) = parts.pop() {
            match self.book(part).await {
                Ok(Booked { verdicts, sales }) => {
                    let telling = OnceCell::new();
                    let news = Arc::new(News { sales, telling });
                    receipts.extend(verdicts.into_iter().map(|verdict| {
                        let news = news.clone();
                        Ok(Receipt { verdict, news })
                    }));
                }
                Err(error) if error.is_passing() => {
                    receipts.resize_with(attempts.len(), || Err(error.clone()));
                    break;
                }
                Err(_) if part.len() > 1 => {
                    let (first, second) = part.split_at(part.len() / 2);
                    parts.extend([second, first]);
                }
                Err(error) => match error.cause().and_then(violated) {
                    Some(constraint) if RACED_BY.contains(&constraint) => {
                        receipts.push(Ok(Receipt {
                            verdict: Verdict::RivalAtWork,
                            news: Arc::default(),
                        }));
                    }
                    _ => receipts.push(Err(error)),
                },
            }
        }
        receipts
    }

    async fn book(&self, attempts: &[Attempt]) -> Result<Booked> {
        let holds = attempts.iter().filter_map(|attempt| attempt.hold.as_ref());
        let skus: BTreeSet<_> = holds.flat_map(|hold| hold.sku_ids()).collect();
        let (tx, ledger) = self.shelves.open(&Vec::from_iter(skus)).await?;
        self.books.settle(tx, ledger, attempts).await
    }
}
