//! Payments and refunds: their list, their totals, and their export.

use chrono::FixedOffset;
use serde_json::{Value, json};
use waypost_shared::{
    Instant,
    command::Command,
    payments::{PaymentFilter, PaymentLine, PaymentPage, Total, Totals},
    spreadsheet::Sheet,
    text::{grouped, won},
    topic::Topic,
};

use super::{Page, Row, Tone, orders::say_if_more};

pub const LARGEST_PAGE: u32 = 500;
const MOST_EXPORTED: usize = 200_000;
const CSV_COLUMNS: [&str; 12] = [
    "at",
    "outcome",
    "amount",
    "state",
    "refund_id",
    "refunded_at",
    "order_no",
    "payment_ref",
    "payer",
    "showing",
    "sku_id",
    "hold_id",
];

/// Where the money stands.
pub fn state(line: &PaymentLine) -> (Tone, &'static str) {
    match (line.refund_id, line.refunded_at) {
        (None, _) => (Tone::Plain, "paid"),
        _ if line.is_owed() => (Tone::Warning, "owed"),
        (Some(_), Some(_)) => (Tone::Quiet, "refunded"),
        (Some(_), None) => (Tone::Quiet, "none due"),
    }
}

pub fn list(page: &mut Page, found: &PaymentPage) {
    let row = |line: &PaymentLine| {
        let (tone, state) = state(line);
        let cells = [
            page.time(line.at),
            line.outcome.clone(),
            won(line.amount),
            state.into(),
            line.refund_id.map(|id| id.to_string()).unwrap_or_default(),
            line.order_no.clone(),
            line.payment_ref.clone(),
            line.payer.clone().unwrap_or_default(),
            line.showing.clone().unwrap_or_default(),
        ];
        let id = line.payment_ref.clone();
        Row::new(cells).toned(tone).about(Topic::Payment { id })
    };
    let rows = Vec::from_iter(found.payments.iter().map(row));
    let header = "AT|OUTCOME|AMOUNT|STATE|REFUND|ORDER|PAYMENT|PAYER|SHOWING";
    page.table(header, rows, "None match.");
    say_if_more(page, &found.next);
}

pub fn totals(page: &mut Page, totals: &Totals) {
    let row = |total: &Total| {
        let mut cells = vec![total.label.clone()];
        for sum in [total.confirmed, total.refunds, total.owed] {
            cells.extend([grouped(sum.count as i64), won(sum.amount)]);
        }
        Row::new(cells)
    };
    let rows = totals.groups.iter().chain([&totals.all]).map(row);
    page.table(
        "GROUP|ORDERS|PAID|REFUNDS|TO REFUND|OWED|STILL OWED",
        rows,
        "",
    );
}

/// All the lines of a filter, gathered page by page.
#[derive(Default)]
pub struct Export {
    filter: PaymentFilter,
    pub lines: Vec<PaymentLine>,
    cursor: Option<String>,
    is_whole: bool,
}

impl Export {
    pub fn new(filter: PaymentFilter) -> Self {
        Self {
            filter,
            ..Self::default()
        }
    }

    /// What to ask for next, unless it has everything.
    pub fn next_page(&self) -> Option<Command> {
        (!self.is_whole).then(|| Command::Payments {
            filter: self.filter.clone(),
            limit: LARGEST_PAGE,
            cursor: self.cursor.clone(),
        })
    }

    pub fn add(&mut self, page: PaymentPage) -> Result<(), String> {
        self.lines.extend(page.payments);
        self.is_whole = page.next.is_none();
        self.cursor = page.next;
        if !self.is_whole && self.lines.len() >= MOST_EXPORTED {
            let most = grouped(MOST_EXPORTED as i64);
            return Err(format!(
                "an export has at most {most} lines; choose a shorter time"
            ));
        }
        Ok(())
    }

    pub fn csv(&self, zone: FixedOffset) -> Vec<u8> {
        let time = |at: Instant| at.with_timezone(&zone).format("%F %T").to_string();
        let cells = |line: &PaymentLine| {
            [
                json!(time(line.at)),
                json!(line.outcome),
                json!(line.amount),
                json!(state(line).1),
                json!(line.refund_id),
                json!(line.refunded_at.map(time)),
                json!(line.order_no),
                json!(line.payment_ref),
                json!(line.payer),
                json!(line.showing),
                json!(line.sku_id),
                json!(line.hold_id),
            ]
        };
        let write = |file: &mut Vec<u8>| {
            let mut sheet = Sheet::new(file)?;
            sheet.row(&CSV_COLUMNS.map(Value::from))?;
            for line in &self.lines {
                sheet.row(&cells(line))?;
            }
            sheet.finish()
        };
        let mut file = Vec::new();
        write(&mut file).expect("writing to memory does not fail");
        file
    }
}
