//! What a worker might answer about a sale in progress.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use waypost_shared::{command::Command, past::Measure};

use crate::samples::{EARLIER, SHOW, SKU, hold_id};

const SEATS_IN_A_ROW: usize = 20;
const SEATS: usize = 120;

/// `None` for a command that is about something else.
pub fn answer(command: &Command) -> Option<Value> {
    Some(match command {
        Command::Sales => json!({"showings": [hall(SEATS, 30)]}),
        Command::Hall { .. } => hall(SEATS, 30),
        Command::SeatNames { .. } => names(SEATS, |seat| {
            let row = char::from(b'A' + (seat / SEATS_IN_A_ROW) as u8);
            format!("{row}-{}", seat % SEATS_IN_A_ROW + 1)
        }),
        Command::Occupant { .. } => json!({"holder": "회원-7", "order_no": "ORD-7"}),
        Command::TopHolders { .. } => json!({
            "picked_at": EARLIER,
            "holders": [
                {"holder": "회원-7", "held": 0, "bought": 30},
                {"holder": "guest", "held": 2, "bought": 0},
            ],
        }),
        Command::Past { minutes, .. } => past(*minutes as usize),
        Command::Events { .. } => json!({"events": [{
            "source": "main",
            "id": hold_id(50),
            "aggregatetype": "hold",
            "aggregateid": hold_id(1),
            "type": "HoldCreated",
            "written_at": EARLIER,
            "payload": r#"{"holder": "회원-1"}"#,
        }]}),
        Command::Payments { .. } => json!({"payments": [
            payment("wrong_amount", "ORD-8", Some(4)),
            payment("confirmed", "ORD-7", None),
        ]}),
        Command::PaymentTotals { .. } => {
            let one = json!({"count": 1, "amount": 56_000});
            json!({
                "all": {"label": "all", "confirmed": one, "refunds": one, "owed": one},
                "groups": [
                    {"label": "confirmed", "confirmed": one},
                    {"label": "wrong_amount", "refunds": one, "owed": one},
                ],
            })
        }
        _ => return None,
    })
}

/// The first seats are sold, and the six after them are held.
pub fn hall(seats: usize, sold: usize) -> Value {
    const HELD: usize = 6;

    let mut states = vec![0_u8; seats.div_ceil(4)];
    for seat in 0..sold + HELD {
        let state = if seat < sold { 2 } else { 1 };
        states[seat / 4] |= state << (6 - seat % 4 * 2);
    }
    let free = seats - sold - HELD;
    json!({
        "product_id": "가족-뮤지컬",
        "name": SHOW,
        "date": "2027-08-14",
        "start": "19:30",
        "grades": [{
            "sku_id": SKU,
            "date": "2027-08-14",
            "grade": "R",
            "price": 28_000,
            "capacity": seats,
            "free": free,
            "left": free,
            "held": HELD,
            "sold": sold,
            "seats": [],
        }],
        "stock": {"sold": sold, "held": HELD, "free": free},
        "last_minute": {"sold": 12, "held": 14, "refused": 3},
        "sells_out_secs": 450,
        "maps": [{"sku_id": SKU, "layout": "one", "states": BASE64_STANDARD.encode(states)}],
    })
}

pub fn names(seats: usize, name: impl Fn(usize) -> String) -> Value {
    let seats = Vec::from_iter((0..seats).map(name));
    json!([{"layout": "one", "seats": seats, "aisles": []}])
}

/// Every measure rises through the second half of the time, and nobody watched before that.
fn past(minutes: usize) -> Value {
    let steps = minutes * 6;
    let values =
        Vec::from_iter((0..steps).map(|step| step.checked_sub(steps / 2).map(|it| it / 20)));
    let series = Measure::ALL
        .iter()
        .map(|it| (it.to_string(), json!(values)));
    json!({"from": "2027-08-01T02:00:00Z", "step_secs": 10, "series": Value::from_iter(series)})
}

fn payment(outcome: &str, order_no: &str, refund_id: Option<u32>) -> Value {
    json!({
        "at": EARLIER,
        "outcome": outcome,
        "amount": 56_000,
        "payment_ref": format!("pay-{order_no}"),
        "order_no": order_no,
        "hold_id": hold_id(1),
        "payer": "=회원-1",
        "refund_id": refund_id,
        "sku_id": SKU,
        "showing": SHOW,
    })
}
