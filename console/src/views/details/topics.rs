//! Which things have details, what is asked for them, and what can be done to them there.

use serde::Deserialize;
use serde_json::Value;
use waypost_shared::{
    command::Command,
    holds::{HeldItem, Trace},
    orders::{Holdings, Order},
    past::OutboxEvent,
    payments::PaymentFilter,
    plan::PlanRun,
    queues::{DeadLetter, INDEXING_QUEUE, LetterFilter},
    sales::Occupant,
    topic::Topic,
};

use super::Details;
use crate::{
    report::past::Facts,
    state::{Action, Context, Deed, View},
};

const ORDERS_OF_A_HOLDER: u32 = 50;

impl Details {
    /// `None` for what a view shows.
    pub fn of_topic(topic: &Topic, context: &Context) -> Option<Self> {
        let trace = |id: &str| Command::Trace {
            id: id.into(),
            seat: None,
        };
        let commands = match topic.clone() {
            Topic::Hold { id } | Topic::Payment { id } | Topic::Event { id } => vec![trace(&id)],
            Topic::Order { id } => vec![trace(&id), Command::Order { order_no: id }],
            Topic::Holder { id } => vec![Command::Holder {
                holder: id,
                limit: ORDERS_OF_A_HOLDER,
                cursor: None,
            }],
            Topic::Product { id } => {
                let way = trace(&format!("product:{id}"));
                match context.may(&way) {
                    true => vec![way],
                    false => vec![Command::CompareProduct { product_id: id }],
                }
            }
            Topic::Letter { queue, id } => vec![Command::DeadLetter { queue, id }],
            _ => return None,
        };
        let title = format!("{} {}", topic.kind(), topic.id()?);
        Some(Self {
            topic: Some(topic.clone()),
            ..Self::of_commands(&title, commands)
        })
    }
}

pub fn actions(topic: &Topic) -> Vec<Action> {
    let change = |key, label, command| Action::new(key, label, Deed::change(command));
    match topic.clone() {
        Topic::Hold { id } => match id.parse() {
            Ok(hold_id) => vec![
                change(
                    'e',
                    "extend",
                    Command::ExtendHold {
                        hold_id,
                        ttl_secs: 900,
                    },
                ),
                change('x', "release", Command::ReleaseHold { hold_id }),
            ],
            Err(_) => Vec::new(),
        },
        Topic::Holder { id } => {
            let payments = PaymentFilter {
                text: id.clone(),
                ..PaymentFilter::default()
            };
            vec![
                change(
                    'x',
                    "release all holds",
                    Command::ReleaseHolder { holder: id.clone() },
                ),
                Action::new('h', "list holds", Deed::List(View::Holds, id.clone())),
                Action::new('m', "payments", Deed::ListPayments(payments)),
                Action::new('e', "events", Deed::List(View::Past, id)),
            ]
        }
        Topic::Order { id } => vec![change(
            'c',
            "cancel order",
            Command::CancelOrder { order_no: id },
        )],
        Topic::Product { id } => {
            let compare = Command::CompareProduct {
                product_id: id.clone(),
            };
            vec![
                Action::new('o', "compare", Deed::Read(compare)),
                change(
                    'e',
                    "index again",
                    Command::ReindexProduct { product_id: id },
                ),
            ]
        }
        Topic::Letter { queue, id } => {
            let filter = LetterFilter {
                queue: Some(queue),
                ids: vec![id],
                ..LetterFilter::default()
            };
            vec![
                change(
                    'r',
                    "retry",
                    Command::Retry {
                        filter: filter.clone(),
                    },
                ),
                change('x', "discard", Command::Discard { filter }),
            ]
        }
        _ => Vec::new(),
    }
}

/// What a reply names that its report has no row for.
pub fn in_reply(command: &Command, reply: &Value) -> Vec<Topic> {
    let topics = match command {
        Command::Trace { .. } => Trace::deserialize(reply).map(|trace| trace.related),
        Command::Order { .. } => Order::deserialize(reply).map(of_order),
        Command::Holder { .. } => Holdings::deserialize(reply).map(of_holder),
        Command::Occupant { .. } => Occupant::deserialize(reply).map(|it| it.topics()),
        Command::DeadLetter { .. } => DeadLetter::deserialize(reply).map(of_letter),
        Command::PlanRun { .. } => PlanRun::deserialize(reply).map(|run| {
            let id = run.reply.id.to_string();
            vec![Topic::PlanRun { id }]
        }),
        _ => Ok(Vec::new()),
    };
    topics.unwrap_or_default()
}

fn of_order(order: Order) -> Vec<Topic> {
    let mut topics = vec![
        Topic::Holder { id: order.holder },
        Topic::Hold {
            id: order.hold_id.to_string(),
        },
        Topic::Payment {
            id: order.payment_ref,
        },
    ];
    topics.extend(order.items.iter().flat_map(HeldItem::topics));
    topics
}

fn of_holder(holdings: Holdings) -> Vec<Topic> {
    let held = holdings.holds.iter().flat_map(|hold| &hold.items);
    let bought = holdings.orders.orders.iter().flat_map(|order| &order.items);
    let skus = held.chain(bought).map(|item| item.sku_id.clone());
    skus.map(|id| Topic::Showing { id }).collect()
}

fn of_letter(letter: DeadLetter) -> Vec<Topic> {
    if letter.queue == INDEXING_QUEUE {
        return vec![Topic::Product { id: letter.key }];
    }
    let event = OutboxEvent {
        source: letter.queue.trim_start_matches("outbox:").into(),
        payload: letter.payload,
        ..OutboxEvent::default()
    };
    Facts::of(&event).topics()
}
