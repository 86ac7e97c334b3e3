//! The commands that change a sale or an order, and how their receipts read.

use std::time::Duration;

use waypost_shared::{
    command::{Command, Receipt, Request},
    orders::{OrderState, Unwanted},
    text::{counted, listed, won},
};

use crate::{
    holds::{Holds, OrderNo},
    platform::{Result, postgres::Tx},
};

/// How long the reply to `cancel-show` waits for the last order to be cancelled.
const CANCELLING_PATIENCE: Duration = Duration::from_secs(20);
const CANCELLING_POLL: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Sales {
    holds: Holds,
}

impl Sales {
    pub fn new(holds: &Holds) -> Self {
        Self {
            holds: holds.clone(),
        }
    }

    /// As [`super::actions::Actions::act`], or `None` for a command that is not about sales.
    pub async fn act(
        &self,
        tx: &mut Tx,
        request: &Request,
        command: &Command,
        note: &str,
    ) -> Result<Option<Receipt>> {
        let switches = self.holds.switches();
        let message = match command {
            Command::StopSale { id } => switches.stop(tx, id).await?,
            Command::ResumeSale { id } => switches.resume(tx, id).await?,
            Command::Withhold { sku_id, seats } => switches.withhold(tx, sku_id, seats).await?,
            Command::PutBack { sku_id, seats } => switches.put_back(tx, sku_id, seats).await?,
            Command::CancelShow { sku_id } => {
                let stakes = self.holds.show_canceller().begin(tx, sku_id, note).await?;
                let message = format!("{} is cancelled: {stakes}.", stakes.showing);
                return Ok(Some(Receipt {
                    count: Some(stakes.orders),
                    ..Receipt::new(message)
                }));
            }

            Command::CancelOrder { order_no } => self.cancel(request, order_no, None, note).await?,
            Command::CancelItems { order_no, items } => {
                self.cancel(request, order_no, Some(items), note).await?
            }
            Command::MarkRefunded { ids } => {
                let marked = self.holds.refunds().mark(ids).await?;
                let count = counted(marked.len() as u64, "refund");
                let amount = won(marked.iter().map(|refund| refund.amount).sum());
                format!("Marked {count} of {amount} as paid back.")
            }
            _ => return Ok(None),
        };
        Ok(Some(Receipt::new(message)))
    }

    async fn cancel(
        &self,
        request: &Request,
        order_no: &str,
        items: Option<&[Unwanted]>,
        note: &str,
    ) -> Result<String> {
        // With the request's id as its name, a resend after a crash cancels nothing more.
        let cancel_ref = request.id.to_string();
        let number = OrderNo::parse(order_no)?;
        let orders = self.holds.orders();
        let cancelled = orders
            .cancel(&number, items, Some(&cancel_ref), note)
            .await?;

        let gone = &cancelled.cancelled_items;
        let outcome = match cancelled.state {
            _ if gone.is_empty() => return Ok(format!("Order {order_no} was already cancelled.")),
            OrderState::Cancelled => "is cancelled, and its stock is back on sale".into(),
            _ => format!("no longer has {}", listed(gone)),
        };
        let refund = won(cancelled.refund_amount);
        Ok(format!(
            "Order {order_no} {outcome}. The refund is {refund}."
        ))
    }

    /// Once a command has been committed, brings it into effect before the operator is answered.
    /// Tasks would do the same, so a failure here only adds to the receipt.
    pub async fn see_through(&self, command: &Command, receipt: &mut Receipt) {
        let switches = self.holds.switches();
        let hastened = match command {
            Command::StopSale { id } | Command::ResumeSale { id } => switches.hasten_sale(id).await,
            Command::Withhold { sku_id, .. } | Command::PutBack { sku_id, .. } => {
                switches.hasten_seats(sku_id).await
            }
            Command::CancelShow { sku_id } => {
                let finishing =
                    tokio::time::timeout(CANCELLING_PATIENCE, self.finish_cancelling(sku_id));
                finishing.await.unwrap_or_else(|_| {
                    let unfinished =
                        " Its orders are still being cancelled; Activity will show the end.";
                    receipt.message.push_str(unfinished);
                    Ok(())
                })
            }
            _ => Ok(()),
        };
        if let Err(error) = hastened {
            let delay = format!(" It is not finished, and the worker keeps trying: {error}");
            receipt.message.push_str(&delay);
        }
    }

    async fn finish_cancelling(&self, sku_id: &str) -> Result<()> {
        while !self
            .holds
            .show_canceller()
            .carry_on(Some(sku_id), |_| ())
            .await?
        {
            tokio::time::sleep(CANCELLING_POLL).await;
        }
        Ok(())
    }
}
