//! What stands between a person and a change: a question that names all it will touch, and for
//! harm that cannot be undone, a word to type. The screen and the command line share it.

use chrono::TimeDelta;
use serde::de::DeserializeOwned;
use serde_json::Value;
use waypost_shared::{
    command::Command,
    holds::Hold,
    index::IndexStatus,
    orders::{Holdings, Order, Stakes},
    queues::{DeadLetter, DeadLetters},
    status::Summary,
    text::{counted, listed, won},
};

pub const MOST_LETTERS_NAMED: u32 = 1000;

#[derive(Debug, Clone, Default)]
pub struct Question {
    pub headline: String,
    /// A line for each thing.
    pub touches: Vec<String>,
}

impl Question {
    pub fn new(headline: impl Into<String>) -> Self {
        Self {
            headline: headline.into(),
            touches: Vec::new(),
        }
    }

    pub fn touching(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        self.touches.extend(lines);
        self
    }
}

/// The query that says what a command would touch, if its question needs that.
pub fn preview(command: &Command) -> Option<Command> {
    Some(match command.clone() {
        Command::Retry { filter } | Command::Discard { filter } => Command::DeadLetters {
            filter,
            limit: MOST_LETTERS_NAMED,
        },
        Command::CancelShow { sku_id } => Command::Stakes { sku_id },
        Command::CancelOrder { order_no } => Command::Order { order_no },
        Command::ReleaseHolder { holder } => Command::Holder {
            holder,
            limit: 1,
            cursor: None,
        },
        Command::ReleaseHold { hold_id } => Command::Holds {
            filter: hold_id.to_string(),
            offset: 0,
            limit: 1,
        },
        Command::Rollback | Command::Restore { .. } | Command::CancelRebuild => Command::Status,
        _ => return None,
    })
}

/// What to ask before a command that is costly or cannot be undone, given the reply to its
/// [`preview`].
pub fn question(command: &Command, preview: &Value) -> Option<Question> {
    fn read<T: DeserializeOwned>(preview: &Value) -> Option<T> {
        T::deserialize(preview).ok()
    }
    let index = || read::<Summary>(preview).unwrap_or_default().index;

    Some(match command {
        Command::Reindex => Question::new("Rebuild the search index now?"),
        Command::CancelRebuild => {
            let running = index().rebuild.filter(|run| !run.phase.is_over());
            let named = running.map(|run| format!("rebuild {}, of {}", run.id, run.index));
            Question::new("Cancel the running rebuild?").touching(named)
        }
        Command::Rollback => Question::new("Move search back to the previous index?")
            .touching(index_in(&index(), "live", "from"))
            .touching(index_in(&index(), "previous", "to")),
        Command::Restore { snapshot } => {
            let headline = format!("Replace the live index with one restored from {snapshot}?");
            Question::new(headline).touching(index_in(&index(), "live", "it replaces"))
        }
        Command::Retry { .. } => of_letters("Retry", "", read(preview).unwrap_or_default()),
        Command::Discard { .. } => {
            of_letters("Delete", " for good", read(preview).unwrap_or_default())
        }
        Command::Replay { source, .. } => Question::new(format!(
            "Send events of {source} again? Consumers will see them twice."
        )),
        Command::CompareSource {
            source,
            allow_removals: true,
        } => Question::new(format!(
            "Take off sale all that the last comparison found missing from {source}?"
        )),
        Command::ReleaseHold { hold_id } => {
            let holds: Vec<Hold> = read(&preview["holds"]).unwrap_or_default();
            let headline = format!("Release hold {hold_id}? The customer loses its items.");
            Question::new(headline).touching(holds.iter().map(hold_in_words))
        }
        Command::ReleaseHolder { holder } => {
            let holds = read::<Holdings>(preview).map_or(Vec::new(), |it| it.holds);
            let items = holds.iter().flat_map(|hold| &hold.items);
            let units = counted(items.map(|it| u64::from(it.quantity)).sum(), "unit");
            let count = counted(holds.len() as u64, "live hold");
            let headline =
                format!("Release all that {holder} holds? That is {count}, with {units}.");
            Question::new(headline).touching(holds.iter().map(hold_in_words))
        }
        Command::ReleaseLock { lock } => Question::new(format!("Take {lock} away from its owner?")),
        Command::CancelOrder { order_no } => {
            let named = read::<Order>(preview).map(|order| {
                let paid = won(order.total - order.refund_amount);
                format!("{}: {}, {paid}", order.holder, listed(&order.items))
            });
            let headline = format!("Cancel order {order_no} and put its stock back on sale?");
            Question::new(headline).touching(named)
        }
        Command::CancelItems { order_no, items } => {
            let each = items.iter().map(|item| match &item.seats {
                Some(seats) => format!("{} {}", item.sku_id, seats.join(", ")),
                None => format!("{} ×{}", item.sku_id, item.quantity.unwrap_or(0)),
            });
            let items = listed(&Vec::from_iter(each));
            Question::new(format!("Cancel {items} of order {order_no}?"))
        }
        Command::CancelShow { sku_id } => Question::new(match read::<Stakes>(preview) {
            Some(stakes) => format!("Cancel {}? It has {stakes}.", stakes.showing),
            None => format!("Cancel the showing of {sku_id}?"),
        }),
        _ => return None,
    })
}

/// The command, kept from letters that are parked after its preview.
pub fn as_previewed(mut command: Command, letters: &[DeadLetter]) -> Command {
    if let Command::Retry { filter } | Command::Discard { filter } = &mut command
        && let Some(newest) = letters.iter().map(|letter| letter.parked_at).max()
    {
        filter.until = Some(newest + TimeDelta::microseconds(1));
    }
    command
}

pub fn hold_in_words(hold: &Hold) -> String {
    let items = listed(&hold.items);
    format!(
        "{}: {items}, {} ({})",
        hold.holder,
        won(hold.total),
        hold.hold_id
    )
}

fn of_letters(verb: &str, ending: &str, found: DeadLetters) -> Question {
    let line = |letter: &DeadLetter| {
        let mut line = format!(
            "key {} in {}, {} ({})",
            letter.key, letter.queue, letter.cause, letter.id
        );
        if letter.held_back > 0 {
            line += &format!(", before {}", counted(letter.held_back, "waiting event"));
        }
        line
    };
    let unnamed = found.total.saturating_sub(found.letters.len() as u64);
    Question::new(format!(
        "{verb} {}{ending}?",
        counted(found.total, "dead letter")
    ))
    .touching(found.letters.iter().map(line))
    .touching((unnamed > 0).then(|| format!("and {unnamed} older ones")))
}

fn index_in(status: &IndexStatus, state: &str, lead: &str) -> Option<String> {
    let index = status.indices.iter().find(|index| index.state == state)?;
    Some(format!("{lead} {} ({})", index.name, index.model))
}

/// The word that must be typed, and the same in Korean for a keyboard in Hangul mode.
#[derive(Debug, Clone, Copy)]
pub struct Name(&'static str, &'static str);

impl Name {
    pub fn is_typed(self, text: &str) -> bool {
        [self.0, self.1].contains(&text.trim())
    }
}

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}` or `{}", self.0, self.1)
    }
}

pub fn typed_name(command: &Command) -> Option<Name> {
    Some(match command {
        Command::ReleaseHold { .. }
        | Command::ReleaseHolder { .. }
        | Command::ReleaseLock { .. } => Name("release", "해제"),
        Command::Discard { .. } => Name("discard", "폐기"),
        Command::Rollback => Name("rollback", "롤백"),
        Command::Restore { .. } => Name("restore", "복원"),
        Command::CancelOrder { .. } | Command::CancelItems { .. } | Command::CancelShow { .. } => {
            Name("cancel", "취소")
        }
        _ => return None,
    })
}
