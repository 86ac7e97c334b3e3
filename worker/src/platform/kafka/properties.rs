//! The properties that Kafka's clients are made with, and which of them an operator may set.

use rdkafka::ClientConfig;
use secrecy::ExposeSecret;

use crate::platform::{Error, Result, settings::Settings};

/// What makes delivery ordered and at least once, and places keys as Java does.
///
/// With one request in flight and no gaps allowed, a message that fails stops the producer before
/// any later one can pass it. Messages never time out one by one, for the same reason.
pub const PRODUCER: [(&str, &str); 6] = [
    ("acks", "all"),
    ("enable.idempotence", "true"),
    ("enable.gapless.guarantee", "true"),
    ("max.in.flight.requests.per.connection", "1"),
    ("message.timeout.ms", "0"),
    ("partitioner", "murmur2_random"),
];

pub const CONSUMER: [(&str, &str); 4] = [
    ("enable.auto.commit", "true"),
    ("enable.auto.offset.store", "false"),
    ("auto.offset.reset", "earliest"),
    ("group.protocol", "classic"),
];

/// Other spellings of the above, and properties that would undo them.
const ALSO_FIXED: [&str; 12] = [
    "request.required.acks",
    "max.in.flight",
    "delivery.timeout.ms",
    "retries",
    "message.send.max.retries",
    "transactional.id",
    "delivery.report.only.error",
    "queuing.strategy",
    "group.id",
    "group.instance.id",
    "bootstrap.servers",
    "metadata.broker.list",
];

pub fn wrong_brokers(why: &str) -> Error {
    Error::setting(
        "kafka_brokers",
        format!("{why}; expected host:port,… or `embedded`"),
    )
}

/// What every client starts from: the brokers, and the operator's own properties.
pub fn common_config(brokers: &str, settings: &Settings) -> Result<ClientConfig> {
    if !brokers.split(',').all(is_host_and_port) {
        return Err(wrong_brokers("a broker is not written as host:port"));
    }
    let mut config = ClientConfig::new();
    config
        .set("bootstrap.servers", brokers)
        .set("client.id", "waypost")
        .set("reconnect.backoff.max.ms", "1000")
        .set("allow.auto.create.topics", "false")
        .set("socket.nagle.disable", "true")
        // A connection on which one request goes unanswered for this long is closed.
        .set("socket.timeout.ms", "10000")
        .set("socket.connection.setup.timeout.ms", "5000")
        .set("ssl.ca.location", authorities());

    for (name, value) in &settings.kafka.properties {
        // An environment variable cannot have a dot in its name.
        let name = name.replace('_', ".");
        if is_fixed(&name) {
            let why =
                format!("{name} cannot be set: ordered, at-least-once delivery depends on it");
            return Err(Error::setting("kafka.properties", why));
        }
        config.set(name, value.expose_secret());
    }
    Ok(config)
}

/// The same that the other clients trust. A vendored OpenSSL does not know where the system keeps its
/// own, so librdkafka must be told to look for them.
fn authorities() -> String {
    let chosen = std::env::var("SSL_CERT_FILE").or_else(|_| std::env::var("SSL_CERT_DIR"));
    chosen.unwrap_or_else(|_| "probe".into())
}

fn is_host_and_port(broker: &str) -> bool {
    let Some((host, port)) = broker.rsplit_once(':') else {
        return false;
    };
    !host.contains('/') && port.trim().parse::<u16>().is_ok()
}

fn is_fixed(property: &str) -> bool {
    let property = property.strip_prefix("topic.").unwrap_or(property);
    let mut set_by_us = PRODUCER.iter().chain(&CONSUMER);
    set_by_us.any(|(name, _)| *name == property) || ALSO_FIXED.contains(&property)
}
