//! The relay, watched by an independent consumer.

mod faults;
mod operating;

use rig::{Received, Shop};

/// An insert of Debezium's five columns. `rows` selects the aggregate type, the key and the payload.
fn insert(table: &str, rows: &str) -> String {
    format!(
        "INSERT INTO {table} (id, aggregatetype, aggregateid, type, payload) SELECT gen_random_uuid(), a, b, 'Tested', c::jsonb FROM ({rows}) AS r(a, b, c)"
    )
}

async fn emit(shop: &Shop, aggregate_type: &str, key: &str, payload: &str) {
    shop.sql(&insert(
        "outbox",
        &format!("SELECT '{aggregate_type}', '{key}', {payload}"),
    ))
    .await;
}

fn values(messages: &[Received]) -> Vec<String> {
    messages
        .iter()
        .map(|message| {
            format!(
                "{}={}",
                message.key,
                message.value.clone().unwrap_or_default()
            )
        })
        .collect()
}
