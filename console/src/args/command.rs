//! Turns what was typed into the command that a worker is sent.

use waypost_shared::{
    command::Command,
    orders::Unwanted,
    payments::{PaymentFilter, Scope},
    plan::FollowUp,
    queues::LetterFilter,
    search::SearchQuery,
};

use super::{LetterArgs, Limit, Paging, PaymentArgs, SearchArgs, SeatArgs, Task};

impl From<LetterArgs> for LetterFilter {
    fn from(args: LetterArgs) -> Self {
        Self {
            queue: args.queue,
            ids: args.ids,
            cause: args.cause,
            key: args.key,
            since: args.since,
            until: args.until,
        }
    }
}

impl From<PaymentArgs> for PaymentFilter {
    fn from(args: PaymentArgs) -> Self {
        Self {
            scope: match (args.owed, args.refunds) {
                (true, _) => Scope::Owed,
                (false, true) => Scope::Refunds,
                (false, false) => Scope::All,
            },
            outcome: args.outcome,
            sku_id: args.sku,
            since: args.since,
            until: args.until,
            text: args.text.unwrap_or_default(),
        }
    }
}

impl From<SearchArgs> for SearchQuery {
    fn from(args: SearchArgs) -> Self {
        Self {
            q: args.text.join(" "),
            category: args.category,
            tag: args.tag,
            region: args.region,
            district: args.district,
            near: args.near,
            radius: args.radius,
            from: args.from,
            to: args.to,
            min_price: args.min_price,
            max_price: args.max_price,
            sort: args.sort,
            ranking: args.ranking,
            limit: args.limit,
            cursor: args.cursor,
        }
    }
}

impl Task {
    /// The command to send, or `None` for a task that is not one question to a worker.
    pub fn command(self) -> Option<Command> {
        Some(match self {
            Self::Status | Self::Locks | Self::Queues | Self::Index => Command::Status,
            Self::Activity(Limit { limit }) => Command::Activity { limit },
            Self::Pause { job } => Command::Pause { job },
            Self::Resume { job } => Command::Resume { job },
            Self::Unlock { lock } => Command::ReleaseLock { lock },
            Self::Past { sku_id, minutes } => Command::Past { sku_id, minutes },
            Self::Events {
                filter,
                until,
                limit,
            } => Command::Events {
                filter: filter.unwrap_or_default(),
                until,
                limit: limit.limit,
            },
            Self::Find { text, catalog } => Command::Find {
                text: text.join(" "),
                customers: !catalog,
            },

            Self::Holds {
                filter,
                offset,
                limit,
            } => Command::Holds {
                filter: filter.unwrap_or_default(),
                offset,
                limit: limit.limit,
            },
            Self::Seats { sku_id } => Command::Availability { sku_id },
            Self::Trace { id, seat } => Command::Trace { id, seat },
            Self::Release { hold_id } => Command::ReleaseHold { hold_id },
            Self::ReleaseHolder { holder } => Command::ReleaseHolder { holder },
            Self::Extend { hold_id, ttl_secs } => Command::ExtendHold { hold_id, ttl_secs },
            Self::CancelOrder { order_no } => Command::CancelOrder { order_no },
            Self::CancelItems {
                order_no,
                sku_id,
                seats,
                quantity,
            } => Command::CancelItems {
                order_no,
                items: vec![Unwanted {
                    sku_id,
                    seats: quantity.is_none().then_some(seats),
                    quantity,
                }],
            },
            Self::Order { order_no } => Command::Order { order_no },
            Self::Holder { holder, paging } => Command::Holder {
                holder,
                limit: paging.limit,
                cursor: paging.cursor,
            },
            Self::Refunds(Paging { limit, cursor }) => Command::Refunds { limit, cursor },
            Self::Refunded { ids } => Command::MarkRefunded { ids },
            Self::Payments { csv: true, .. } => return None,
            Self::Payments { filter, paging, .. } => Command::Payments {
                filter: filter.into(),
                limit: paging.limit,
                cursor: paging.cursor,
            },
            Self::PaymentTotals { filter, by } => Command::PaymentTotals {
                filter: filter.into(),
                by,
            },
            Self::CheckHolds => Command::CheckHolds,

            Self::Sales => Command::Sales,
            Self::Hall { sku_id } => Command::Hall { sku_id },
            Self::SeatNames { sku_id } => Command::SeatNames { sku_id },
            Self::Occupant { sku_id, seat } => Command::Occupant { sku_id, seat },
            Self::TopHolders { sku_id } => Command::TopHolders { sku_id },
            Self::Showing { sku_id } => Command::Showing { sku_id },
            Self::StopSale { id } => Command::StopSale { id },
            Self::ResumeSale { id } => Command::ResumeSale { id },
            Self::CancelShow { sku_id } => Command::CancelShow { sku_id },
            Self::Withhold(SeatArgs { sku_id, seats }) => Command::Withhold { sku_id, seats },
            Self::PutBack(SeatArgs { sku_id, seats }) => Command::PutBack { sku_id, seats },

            Self::Letters { filter, limit } => Command::DeadLetters {
                filter: filter.into(),
                limit: limit.limit,
            },
            Self::Letter { queue, id } => Command::DeadLetter { queue, id },
            Self::Retry(filter) => Command::Retry {
                filter: filter.into(),
            },
            Self::Discard(filter) => Command::Discard {
                filter: filter.into(),
            },
            Self::Replay { source, from, to } => Command::Replay { source, from, to },

            Self::CompareSource {
                source,
                allow_removals,
                ..
            } => Command::CompareSource {
                source,
                allow_removals,
            },

            Self::Reindex { .. } => Command::Reindex,
            Self::Rebuilds(Limit { limit }) => Command::Rebuilds { limit },
            Self::WatchRebuild => Command::Rebuilds { limit: 1 },
            Self::CancelRebuild => Command::CancelRebuild,
            Self::Rollback => Command::Rollback,
            Self::Restore { snapshot, .. } => Command::Restore { snapshot },
            Self::ReindexProduct { product_id } => Command::ReindexProduct { product_id },
            Self::Compare { product } => Command::CompareProduct {
                product_id: product.join(" "),
            },
            Self::Audit { repair } => Command::Audit { repair },

            Self::Search(args) => Command::Search { query: args.into() },
            Self::Suggest { prefix } => Command::Suggest { prefix },

            Self::Plan(sentence) => Command::Plan {
                text: sentence.joined(),
                today: sentence.today,
            },
            Self::Revise(args) => Command::Revise {
                id: args.id,
                follow_up: FollowUp {
                    plan: args.number,
                    text: args.text.join(" "),
                    swap: args.swap,
                    pin: args.pin,
                    drop: args.drop,
                    today: args.today,
                },
            },
            Self::Understand(sentence) => Command::Understand {
                text: sentence.joined(),
                today: sentence.today,
            },
            Self::Plans(Limit { limit }) => Command::Plans { limit },
            Self::ShowPlan { id } => Command::PlanRun { id },
            Self::Why { id, product } => Command::Why {
                id,
                product: product.join(" "),
            },
            Self::Recheck { id } => Command::Recheck { id },
            Self::HoldPlan { id, number, holder } => Command::HoldPlan { id, number, holder },

            Self::Acl { .. }
            | Self::Completions { .. }
            | Self::Manual { .. }
            | Self::ExportPlan { .. }
            | Self::SaveCase { .. }
            | Self::RunCases { .. } => return None,
        })
    }
}
