//! Orders, what one holder has, and the refunds that are owed.

use waypost_shared::{
    holds::HoldPage,
    orders::{Holdings, Order, OrderState, Refund, RefundPage},
    text::{counted, listed, won},
    topic::Topic,
};

use super::{Page, Row, Tone};
use crate::args::quoted;

pub fn order(page: &mut Page, order: &Order) {
    let state = state(order.state);
    page.say(
        Tone::Heading,
        format!("Order {} is {state}.", order.order_no),
    );
    page.say(
        Tone::Plain,
        format!(
            "{} paid {} for {} at {}, as payment {}.",
            order.payer,
            won(order.total),
            order.holder,
            page.time(order.created_at),
            order.payment_ref
        ),
    );
    if !order.adjustments.is_empty() {
        page.say(
            Tone::Plain,
            format!("That includes {}.", listed(&order.adjustments)),
        );
    }

    page.heading("What stands");
    let items = order.items.iter().map(|item| {
        let when = item.when().map(|when| when.to_string());
        Row::new([
            item.to_string(),
            when.unwrap_or_default(),
            won(item.unit_price),
        ])
    });
    page.table("ITEM|WHEN|EACH", items, "Nothing.");

    if !order.cancellations.is_empty() {
        page.heading(format!(
            "Cancelled, for {} in all",
            won(order.refund_amount)
        ));
        let rows = Vec::from_iter(order.cancellations.iter().map(|refund| {
            let paid_back = match refund.refunded_at {
                _ if refund.amount == 0 => String::new(),
                Some(at) => page.time(at),
                None => "owed".into(),
            };
            Row::new([
                refund.id.to_string(),
                page.time(refund.at),
                listed(refund.items.as_deref().unwrap_or_default()),
                won(refund.amount),
                paid_back,
                refund.note.clone(),
            ])
        }));
        page.table("REFUND|AT|ITEMS|AMOUNT|PAID BACK|NOTE", rows, "");
    }
}

pub fn holdings(page: &mut Page, holdings: &Holdings) {
    let holds = HoldPage {
        total: holdings.holds.len() as u64,
        holds: holdings.holds.clone(),
        ..HoldPage::default()
    };
    super::holds::list(page, &holds, 0);

    page.heading("Orders, newest first");
    let rows = Vec::from_iter(holdings.orders.orders.iter().map(|order| {
        Row::new([
            order.order_no.clone(),
            page.time(order.created_at),
            state(order.state).into(),
            listed(&order.items),
            won(order.total),
            won(order.refund_amount),
        ])
        .about(Topic::Order {
            id: order.order_no.clone(),
        })
    }));
    page.table("ORDER|AT|STATE|ITEMS|PAID|REFUND", rows, "No orders.");
    say_if_more(page, &holdings.orders.next);
}

pub fn refunds(page: &mut Page, owed: &RefundPage) {
    let count = counted(owed.count, "refund");
    page.heading(format!("Owed: {count}, {} in all", won(owed.amount)));
    let row = |refund: &Refund| {
        Row::new([
            refund.id.to_string(),
            page.time(refund.at),
            won(refund.amount),
            refund.reason.clone(),
            refund.payment_ref.clone(),
            refund.order_no.clone(),
            refund.payer.clone().unwrap_or_default(),
        ])
        .about(Topic::Payment {
            id: refund.payment_ref.clone(),
        })
    };
    let rows = Vec::from_iter(owed.refunds.iter().map(row));
    page.table("REFUND|AT|AMOUNT|REASON|PAYMENT|ORDER|PAYER", rows, "");
    say_if_more(page, &owed.next);
}

fn state(state: OrderState) -> &'static str {
    match state {
        OrderState::PartlyCancelled => "partly cancelled",
        other => other.as_str(),
    }
}

pub fn say_if_more(page: &mut Page, next: &Option<String>) {
    if let Some(cursor) = next {
        page.say(
            Tone::Quiet,
            format!("For more, add --cursor {}", quoted(cursor)),
        );
    }
}
