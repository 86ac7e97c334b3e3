//! Decides whose fault it is when Kafka does not take an event.

use std::{collections::BTreeSet, time::Duration};

use rdkafka::error::RDKafkaErrorCode as KafkaCode;

use crate::outbox::event::{Event, Flaw};

/// How long the events of a topic that cannot be had are left out before it is tried again.
pub const TOPIC_RETRY: Duration = Duration::from_secs(3);
/// The same for a topic that was silent while others were acknowledged. Each try costs those
/// others the wait for an answer.
const SILENT_TOPIC_RETRY: Duration = Duration::from_secs(20);

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The event itself is at fault.
    Park(Flaw),
    /// Some event of the batch is at fault, and smaller windows will show which.
    Narrow,
    /// The topic is at fault, and the other topics can go on.
    SkipTopic,
    Outage,
}

/// `is_alone` says that the refusal can be of no other event.
pub fn on_refusal(code: KafkaCode, is_alone: bool) -> Verdict {
    let flaw = match code {
        KafkaCode::MessageSizeTooLarge | KafkaCode::MessageBatchTooLarge => Flaw::TooLarge,
        KafkaCode::InvalidRecord | KafkaCode::InvalidTimestamp => Flaw::InvalidRecord,
        KafkaCode::TopicAuthorizationFailed
        | KafkaCode::UnknownTopic
        | KafkaCode::UnknownTopicOrPartition
        | KafkaCode::InvalidTopic => return Verdict::SkipTopic,
        _ => return Verdict::Outage,
    };
    if is_alone {
        Verdict::Park(flaw)
    } else {
        Verdict::Narrow
    }
}

/// Which aggregate types to leave out after a silence, and for how long.
pub struct Silence<'a> {
    pub aggregate_types: BTreeSet<&'a str>,
    pub retry_in: Duration,
}

pub fn on_silence<'a>(events: &[&'a Event], acknowledged: &[bool]) -> Silence<'a> {
    let mut heard = BTreeSet::new();
    let mut silent = BTreeSet::new();
    for (event, is_acknowledged) in events.iter().zip(acknowledged) {
        let side = if *is_acknowledged {
            &mut heard
        } else {
            &mut silent
        };
        side.insert(event.aggregate_type.as_str());
    }
    // With every topic silent it is the cluster that is down, and that is soon tried again.
    let is_whole_cluster = heard.is_subset(&silent);
    Silence {
        aggregate_types: silent,
        retry_in: if is_whole_cluster {
            TOPIC_RETRY
        } else {
            SILENT_TOPIC_RETRY
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_is_parked_only_once_it_stands_alone() {
        let code = KafkaCode::MessageSizeTooLarge;
        assert_eq!(on_refusal(code, false), Verdict::Narrow);
        assert_eq!(on_refusal(code, true), Verdict::Park(Flaw::TooLarge));
    }

    #[test]
    fn trouble_with_a_topic_or_the_cluster_never_counts_against_an_event() {
        assert_eq!(
            on_refusal(KafkaCode::TopicAuthorizationFailed, true),
            Verdict::SkipTopic
        );
        assert_eq!(
            on_refusal(KafkaCode::NotEnoughReplicas, true),
            Verdict::Outage
        );
    }

    #[test]
    fn one_silent_topic_is_left_out_for_longer_than_a_silent_cluster() {
        let events = [
            Event::example(1, "order"),
            Event::example(2, "coupon"),
            Event::example(3, "order"),
        ];

        let one_topic = on_silence(&events.each_ref(), &[true, false, true]);
        assert_eq!(one_topic.aggregate_types, ["coupon"].into());
        assert_eq!(one_topic.retry_in, SILENT_TOPIC_RETRY);

        let cluster = on_silence(&events.each_ref(), &[true, false, false]);
        assert_eq!(cluster.aggregate_types, ["coupon", "order"].into());
        assert_eq!(cluster.retry_in, TOPIC_RETRY);
    }
}
