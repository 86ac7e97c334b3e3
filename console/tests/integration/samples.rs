//! What a worker might publish and answer, made up so that every view has something in it.

use serde_json::{Value, json};
use waypost_shared::command::Command;

use crate::sale;

/// The time on every clock.
pub const NOW: &str = "2027-08-01T03:00:00Z";
pub const EARLIER: &str = "2027-08-01T02:58:00Z";

pub const SKU: &str = "가족-뮤지컬-0814";
pub const SHOW: &str = "가족 뮤지컬 바다 이야기";

/// The id of the hold with that number.
pub fn hold_id(number: u8) -> String {
    format!("00000000-0000-7000-8000-0000000000{number:02}")
}

/// A hold that has `number` and a half minutes left.
pub fn hold(number: u8, holder: &str) -> Value {
    json!({
        "hold_id": hold_id(number),
        "holder": holder,
        "state": "held",
        "pinned": false,
        "total": 56_000,
        "created_at": EARLIER,
        "expires_at": format!("2027-08-01T03:{number:02}:30Z"),
        "items": [{
            "sku_id": SKU,
            "date": "2027-08-14",
            "start": "19:30",
            "quantity": 2,
            "seats": ["A-5", "A-6"],
            "unit_price": 28_000,
        }],
    })
}

/// The summary of a shop whose Kafka is down in the middle of a rebuild.
pub fn busy_summary() -> Value {
    json!({
        "protocol": 1,
        "at": NOW,
        "environment": "staging",
        "utc_offset_secs": 32_400,
        "holds": {"active": 3},
        "queues": {
            "outbox": 1200,
            "indexing": 4,
            "dead_letters": 1,
            "vectors": 4,
            "rebuild": 0,
            "journal": 0,
            "plans": 0,
        },
        "workers": [{
            "id": "w1",
            "version": "0.1.0",
            "roles": ["http", "relay"],
            "started_at": EARLIER,
            "tasks": [
                health("indexer", "idle", ""),
                health("loader", "stuck", "its current step has not returned"),
                health("outbox:main", "ok", ""),
            ],
        }],
        "dependencies": [
            health("postgres", "ok", ""),
            health("kafka", "failing", "Kafka does not answer"),
        ],
        "problems": [{
            "critical": true,
            "what": "Kafka does not answer",
            "since": EARLIER,
            "advice": "Bring Kafka back.",
            "about": {"kind": "queues"},
        }],
        "locks": [{
            "name": "Full_Indexing_Lock",
            "owner": "w1",
            "since": EARLIER,
            "expires_at": "2027-08-01T03:00:09Z",
            "progress": "rebuild 7: load",
            "waiting": "other rebuilds",
        }],
        "sources": [{
            "name": "main",
            "reachable": true,
            "backlog": 1200,
            "oldest_age_secs": 120.0,
            "in_per_sec": 10.0,
            "holder": "w1",
        }],
        "index": {
            "indices": [{"name": "waypost-products-0", "state": "live", "model": "no vectors"}],
            "rebuild": rebuild(),
        },
    })
}

/// The summary of a worker that has nothing to show.
pub fn idle_summary() -> Value {
    json!({
        "protocol": 1,
        "at": NOW,
        "environment": "staging",
        "workers": [{"id": "w1", "started_at": EARLIER}],
    })
}

/// The answer of the shop in [`busy_summary`].
pub fn busy_answer(command: &Command) -> Value {
    match command {
        Command::Holds { .. } => json!({
            "total": 3,
            "holds": [hold(1, "회원-1"), hold(2, "회원-2"), hold(14, "guest")],
            "names": {SKU: SHOW},
        }),
        Command::DeadLetters { .. } => dead_letters(),
        Command::Rebuilds { .. } => json!([rebuild()]),
        Command::Plans { .. } => json!([{
            "id": uuid::Uuid::max(),
            "at": EARLIER,
            "actor": "support",
            "text": "8월에 부산",
            "plans": 3,
        }]),
        Command::Activity { .. } => json!([{
            "id": "1",
            "at": EARLIER,
            "actor": "on-call",
            "action": "reindex",
            "outcome": "Rebuild 7 has been started.",
        }]),
        Command::Plan { .. } | Command::Revise { .. } => json!({
            "conditions": {"region": "부산", "days": 1, "adults": 2},
            "assumed": ["adults"],
            "plans": [plan(), plan(), plan()],
        }),
        other => sale::answer(other).unwrap_or(json!({"message": "Done."})),
    }
}

/// The answer of the shop in [`idle_summary`], which is an empty list or an empty page.
pub fn idle_answer(command: &Command) -> Value {
    match busy_answer(command) {
        Value::Array(_) => json!([]),
        _ => json!({"total": 0, "holds": []}),
    }
}

fn health(name: &str, state: &str, detail: &str) -> Value {
    json!({"name": name, "state": state, "since": EARLIER, "detail": detail})
}

fn rebuild() -> Value {
    json!({
        "id": 7,
        "phase": "load",
        "requested_by": "schedule",
        "started_at": EARLIER,
        "expected": 900,
        "loaded": 450,
        "seconds_left": 120,
    })
}

pub fn dead_letters() -> Value {
    json!({
        "total": 1,
        "causes": [{"queue": "outbox:main", "cause": "too_large", "count": 1}],
        "letters": [{
            "queue": "outbox:main",
            "id": "e1",
            "key": "주문-9",
            "type": "OrderPaid",
            "cause": "too_large",
            "detail": "refused",
            "parked_at": EARLIER,
            "held_back": 12,
        }],
    })
}

/// One name holds an escape sequence, and the other is too wide for its column.
fn plan() -> Value {
    let items = [
        item("송정 \u{1b}[2J돼지국밥", "food"),
        item("해운대 달맞이 패밀리 리조트 오션뷰 별관", "lodging"),
    ];
    json!({
        "title": "취향 맞춤: 해운대구",
        "reason": "회 제외.",
        "total": 66_000,
        "days": [{"date": "2027-08-14", "items": items}],
    })
}

/// Its place follows from the length of its name, so that two items lie apart.
fn item(name: &str, category: &str) -> Value {
    json!({
        "product_id": format!("{category}-1"),
        "sku_id": format!("{category}-1-0814"),
        "category": category,
        "name": name,
        "start": (category != "lodging").then_some("12:00"),
        "end": (category != "lodging").then_some("13:00"),
        "units": 3,
        "unit_price": 11_000,
        "lat": 35.1 + name.len() as f64 / 2000.0,
        "lng": 129.0 + name.len() as f64 / 800.0,
    })
}
