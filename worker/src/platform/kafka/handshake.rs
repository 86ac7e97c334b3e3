//! Learns why TLS or a password fails. A request itself only times out, as if nobody were there.

use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::{
    ClientConfig, ClientContext,
    config::RDKafkaLogLevel,
    consumer::{BaseConsumer, Consumer, ConsumerContext},
    error::{KafkaError, RDKafkaErrorCode},
};

const PATIENCE: Duration = Duration::from_secs(1);

/// Keeps the latest refusal.
#[derive(Default)]
struct Witness(Mutex<Option<String>>);

impl ClientContext for Witness {
    fn log(&self, _: RDKafkaLogLevel, _: &str, _: &str) {}

    fn error(&self, error: KafkaError, reason: &str) {
        use RDKafkaErrorCode::{Authentication, SSL};
        if let Some(SSL | Authentication) = error.rdkafka_error_code() {
            *self.0.lock() = Some(reason.into());
        }
    }
}

impl ConsumerContext for Witness {}

/// What a new client is told as it connects, if that is about a certificate or a password.
pub async fn refusal(config: &ClientConfig) -> Option<String> {
    config.get("security.protocol")?;
    let client: BaseConsumer<Witness> = config.create_with_context(Witness::default()).ok()?;
    let listening = tokio::task::spawn_blocking(move || {
        let _ = client.fetch_metadata(None, PATIENCE);
        while client.poll(PATIENCE / 10).is_some() && client.context().0.lock().is_none() {}
        client.context().0.lock().take()
    });
    listening.await.ok()?
}
