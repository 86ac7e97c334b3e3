//! Watches dead letters that have been retried, to say whether they fail again.

use chrono::TimeDelta;
use waypost_shared::{
    Instant,
    command::Command,
    queues::{DeadLetter, DeadLetters, LetterFilter},
    text::counted,
};

use super::{Context, Feed};
use crate::{friction::MOST_LETTERS_NAMED, report::Tone};

/// Most letters that are still bad are back within this.
const USUAL_WAIT: TimeDelta = TimeDelta::seconds(4);
const LONGEST_WAIT: TimeDelta = TimeDelta::seconds(60);

pub struct RetryWatch {
    retried: Vec<DeadLetter>,
    since: Instant,
    parked: Feed<DeadLetters>,
    /// How many have been said to have failed again, once anything has been said.
    told: Option<usize>,
}

impl RetryWatch {
    pub fn new(retried: Vec<DeadLetter>, since: Instant) -> Self {
        Self {
            retried,
            since,
            parked: Feed::default(),
            told: None,
        }
    }

    /// Returns whether there is no more to watch for.
    pub fn look(&mut self, context: &mut Context) -> bool {
        let filter = LetterFilter {
            ids: self.retried.iter().map(|it| it.id.clone()).collect(),
            ..LetterFilter::default()
        };
        let limit = MOST_LETTERS_NAMED;
        let has_news = self
            .parked
            .watch(context, Command::DeadLetters { filter, limit }, 1);
        let waited = context.now() - self.since;
        let Some(parked) = self.parked.data().filter(|_| has_news) else {
            return waited > LONGEST_WAIT;
        };

        let is_back = |letter: &&DeadLetter| {
            let mut earlier = self.retried.iter();
            earlier.any(|it| {
                it.id == letter.id && it.queue == letter.queue && it.parked_at < letter.parked_at
            })
        };
        let back = Vec::from_iter(parked.letters.iter().filter(is_back));
        let retried = counted(self.retried.len() as u64, "dead letter");
        match back.first() {
            _ if self.told >= Some(back.len()) => {}
            Some(first) => {
                let share = match back.len() < self.retried.len() {
                    true => format!("{} of {retried}", back.len()),
                    false => retried,
                };
                let message = format!("{share} failed again: {}: {}", first.cause, first.detail);
                context.say(Tone::Bad, message);
                self.told = Some(back.len());
            }
            None if waited > USUAL_WAIT && parked.total == 0 => {
                context.say(
                    Tone::Good,
                    format!("Retried {retried}, and none has come back."),
                );
                self.told = Some(0);
            }
            None => {}
        }
        back.len() == self.retried.len() || waited > LONGEST_WAIT
    }
}
