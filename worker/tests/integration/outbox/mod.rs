//! The relay, watched by an independent consumer.

mod faults;
mod logs;
mod messages;
mod operating;
mod partial;
mod tables;

use rig::{Received, Shop};

/// An insert of Debezium's five columns. `rows` selects the aggregate type, key and payload.
fn insert(table: &str, rows: &str) -> String {
    format!(
        "INSERT INTO {table} (id, aggregatetype, aggregateid, type, payload)
         SELECT gen_random_uuid(), aggregate_type, key, 'Tested', payload::jsonb
         FROM ({rows}) AS event (aggregate_type, key, payload)"
    )
}

/// Writes an event to the shop's own outbox for each row that `rows` selects, as for [`insert`].
async fn emit_all(shop: &Shop, rows: &str) {
    shop.sql(&insert("outbox", rows)).await;
}

/// Writes one event. `payload` is SQL.
async fn emit(shop: &Shop, aggregate_type: &str, key: &str, payload: &str) {
    let row = format!("SELECT '{aggregate_type}', '{key}', {payload}");
    emit_all(shop, &row).await;
}

/// Writes an event for each number from `first` to `last`, with that number as its payload.
async fn emit_numbered(shop: &Shop, aggregate_type: &str, key: &str, first: u32, last: u32) {
    let rows = format!(
        "SELECT '{aggregate_type}', '{key}', n::text
         FROM generate_series({first}, {last}) AS n"
    );
    emit_all(shop, &rows).await;
}

/// Each message as `key=payload`.
fn values(messages: &[Received]) -> Vec<String> {
    let show = |message: &Received| {
        let payload = message.value.clone().unwrap_or_default();
        format!("{}={payload}", message.key)
    };
    messages.iter().map(show).collect()
}
