//! Which of a shop's columns holds each part of an event, and where its message goes.

use std::sync::Arc;

use crate::platform::{Error, Result, kafka::is_legal_topic, settings};

/// The second is Debezium's spelling.
const PLACEHOLDERS: [&str; 2] = ["{aggregatetype}", "${routedByValue}"];
const DEFAULT_PREFIX: &str = "outbox.event.";

#[derive(Clone)]
pub struct Mapping {
    pub id: String,
    /// `None` where all events have one topic, and no column was named.
    pub aggregate_type: Option<String>,
    pub aggregate_id: String,
    pub kind: String,
    /// Whether the table may lack the column for the type, as it may unless the settings name one.
    pub is_kind_optional: bool,
    pub payload: String,
    pub headers: Vec<Header>,
    /// Has the first of [`PLACEHOLDERS`] wherever the aggregate type goes.
    topic: String,
}

#[derive(Clone)]
pub struct Header {
    pub name: String,
    pub column: Arc<str>,
}

impl Mapping {
    /// Debezium's columns.
    pub fn usual(topic_prefix: &str) -> Self {
        Self {
            id: "id".into(),
            aggregate_type: Some("aggregatetype".into()),
            aggregate_id: "aggregateid".into(),
            kind: "type".into(),
            is_kind_optional: true,
            payload: "payload".into(),
            headers: Vec::new(),
            topic: format!("{topic_prefix}{}", PLACEHOLDERS[0]),
        }
    }

    /// `setting` is the name of the source's table of settings.
    pub fn configured(setting: &str, source: &settings::Source) -> Result<Self> {
        let wrong = |field: &str, why: &str| Error::setting(&format!("{setting}.{field}"), why);
        let mut mapping = Self::usual(source.topic_prefix.as_deref().unwrap_or(DEFAULT_PREFIX));
        let mut topic_field = "topic_prefix";
        if let Some(topic) = &source.topic {
            if source.topic_prefix.is_some() {
                return Err(wrong("topic", "give either this or topic_prefix"));
            }
            mapping.topic = topic.replace(PLACEHOLDERS[1], PLACEHOLDERS[0]);
            topic_field = "topic";
        }
        if !is_legal_topic(&mapping.topic_of("x")) {
            let why = "use only letters, digits, dots, _ and -, and in a topic {aggregatetype}";
            return Err(wrong(topic_field, why));
        }

        let named = source.columns.clone();
        let routes_by_type = mapping.routes_by_type();
        mapping.id = named.id.unwrap_or(mapping.id);
        mapping.aggregate_type = named
            .aggregatetype
            .or(mapping.aggregate_type.filter(|_| routes_by_type));
        mapping.aggregate_id = named.aggregateid.unwrap_or(mapping.aggregate_id);
        mapping.is_kind_optional = named.r#type.is_none();
        mapping.kind = named.r#type.unwrap_or(mapping.kind);
        mapping.payload = named.payload.unwrap_or(mapping.payload);
        for (name, column) in &source.headers {
            mapping.headers.push(Header {
                name: name.clone(),
                column: column.as_str().into(),
            });
        }

        if let Some(odd) = mapping.columns().find(|column| !is_plain(column)) {
            let why =
                format!("{odd:?} is not a column's name, of letters, digits, spaces, _, - and $");
            return Err(wrong("columns", &why));
        }
        if mapping
            .headers
            .iter()
            .any(|it| it.name.is_empty() || it.name.contains(char::is_control))
        {
            return Err(wrong(
                "headers",
                "a header's name is empty or has a control character",
            ));
        }
        Ok(mapping)
    }

    /// Every column that it names. One may come more than once.
    pub fn columns(&self) -> impl Iterator<Item = &str> {
        let parts = [&self.id, &self.aggregate_id, &self.kind, &self.payload];
        let parts = parts
            .into_iter()
            .chain(&self.aggregate_type)
            .map(String::as_str);
        parts.chain(self.headers.iter().map(|header| &*header.column))
    }

    pub fn routes_by_type(&self) -> bool {
        self.topic.contains(PLACEHOLDERS[0])
    }

    pub fn topic_of(&self, aggregate_type: &str) -> String {
        self.topic.replace(PLACEHOLDERS[0], aggregate_type)
    }

    /// The same messages, from a table with Debezium's columns.
    pub fn with_usual_columns(&self) -> Self {
        Self {
            headers: self.headers.clone(),
            topic: self.topic.clone(),
            ..Self::usual("")
        }
    }
}

fn is_plain(column: &str) -> bool {
    let is_legal = |c: char| c.is_alphanumeric() || " _-$".contains(c);
    !column.is_empty() && column.chars().all(is_legal)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mapping(settings: &str) -> Result<Mapping> {
        Mapping::configured("source", &toml::from_str(settings).unwrap())
    }

    #[test]
    fn a_topic_is_a_prefix_or_a_template_in_either_spelling() {
        for (settings, topic) in [
            ("", "outbox.event.order"),
            ("topic_prefix = ''", "order"),
            ("topic = 'shop.{aggregatetype}.v1'", "shop.order.v1"),
            ("topic = '${routedByValue}.events'", "order.events"),
            ("topic = 'everything'", "everything"),
        ] {
            assert_eq!(mapping(settings).unwrap().topic_of("order"), topic);
        }
        assert_eq!(
            mapping("topic = 'everything'").unwrap().aggregate_type,
            None
        );
    }

    #[test]
    fn what_could_not_work_or_could_carry_sql_is_refused() {
        for settings in [
            "topic = 'a.{type}'",
            "topic = 'a'\ntopic_prefix = 'b'",
            "columns = { id = 'a\"b' }",
            "headers = { trace = '{outbox}' }",
            "headers = { '' = 'a' }",
        ] {
            assert!(mapping(settings).is_err(), "{settings}");
        }
    }
}
