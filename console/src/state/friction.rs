//! What stands between a key and a change: nothing, yes or no, a reason, or a typed name and a reason.

use serde::Deserialize;
use serde_json::Value;
use waypost_shared::{command::Command, orders::Stakes};

use super::{Effect, Mode, Prompt, Purpose, State};
use crate::report::Tone;

/// What to ask before a command that is costly or cannot be undone. `count` is how many dead letters it touches.
pub fn question(command: &Command, count: Option<u64>) -> Option<String> {
    let count = count.map_or("these".into(), |count| count.to_string());
    Some(match command {
        Command::Reindex => "Rebuild the search index now?".into(),
        Command::CancelRebuild => "Cancel the running rebuild?".into(),
        Command::Rollback => "Move search back to the previous index?".into(),
        Command::Restore { snapshot } => {
            format!("Replace the live index with one restored from {snapshot}?")
        }
        Command::Retry { .. } => format!("Retry {count} dead letters?"),
        Command::Discard { .. } => format!("Delete {count} dead letters for good?"),
        Command::Replay { source, .. } => {
            format!("Send events of {source} again? Consumers will see them twice.")
        }
        Command::CompareSource {
            source,
            allow_removals: true,
        } => format!("Take off sale all that the last comparison found missing from {source}?"),
        Command::ReleaseHold { hold_id } => {
            format!("Release hold {hold_id}? The customer loses its items.")
        }
        Command::ReleaseLock { lock } => format!("Take {lock} away from its owner?"),
        Command::CancelOrder { order_no } => {
            format!("Cancel order {order_no} and put its stock back on sale?")
        }
        Command::CancelItems { order_no, items } => {
            let each = items.iter().map(|item| match &item.seats {
                Some(seats) => format!("{} {}", item.sku_id, seats.join(", ")),
                None => format!("{} ×{}", item.sku_id, item.quantity.unwrap_or(0)),
            });
            format!(
                "Cancel {} of order {order_no}?",
                Vec::from_iter(each).join(", ")
            )
        }
        Command::CancelShow { sku_id } => format!("Cancel the showing of {sku_id}?"),
        _ => return None,
    })
}

/// The query that says how much a command would touch, if its question needs that.
pub fn preview(command: &Command) -> Option<Command> {
    match command {
        Command::Retry { filter } | Command::Discard { filter } => Some(Command::DeadLetters {
            filter: filter.clone(),
            limit: 0,
        }),
        Command::CancelShow { sku_id } => Some(Command::Stakes {
            sku_id: sku_id.clone(),
        }),
        _ => None,
    }
}

/// As [`question`], given the reply to the command's [`preview`], which is null if it has none.
pub fn informed_question(command: &Command, preview: &Value) -> Option<String> {
    match Stakes::deserialize(preview) {
        Ok(stakes) => Some(format!("Cancel {}? It has {stakes}.", stakes.showing)),
        Err(_) => question(command, preview["total"].as_u64()),
    }
}

/// The word that must be typed before harm that cannot be undone, and the same in Korean for a keyboard in Hangul mode.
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
        Command::ReleaseHold { .. } | Command::ReleaseLock { .. } => Name("release", "해제"),
        Command::Discard { .. } => Name("discard", "폐기"),
        Command::Rollback => Name("rollback", "롤백"),
        Command::Restore { .. } => Name("restore", "복원"),
        Command::CancelOrder { .. } | Command::CancelItems { .. } | Command::CancelShow { .. } => {
            Name("cancel", "취소")
        }
        _ => return None,
    })
}

pub(super) fn send(commands: Vec<Command>, reason: Option<&str>) -> Vec<Effect> {
    commands
        .into_iter()
        .map(|command| Effect::Ask {
            purpose: Purpose::Show,
            command,
            reason: reason.map(String::from),
        })
        .collect()
}

impl State {
    /// Sends one command, or the same for each marked row, with as much friction first as its harm calls for.
    pub(super) fn attempt(&mut self, commands: Vec<Command>) -> Vec<Effect> {
        match &commands[..] {
            [first, ..] if !self.may(first) => {
                self.toast = Some((
                    Tone::Bad,
                    format!("That needs the {} permission.", first.permission()),
                ));
                Vec::new()
            }
            [command] => match preview(command) {
                Some(query) => vec![Effect::Ask {
                    purpose: Purpose::Count(Box::new(command.clone())),
                    command: query,
                    reason: None,
                }],
                None => self.confirm(commands, &Value::Null),
            },
            _ => self.confirm(commands, &Value::Null),
        }
    }

    pub(super) fn confirm(&mut self, commands: Vec<Command>, preview: &Value) -> Vec<Effect> {
        let Some(first) = commands.first() else {
            return Vec::new();
        };
        let also = (commands.len() > 1)
            .then(|| format!("This is for all {} marked rows.", commands.len()));
        let question = [informed_question(first, preview), also]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" ");
        match (typed_name(first), first.needs_reason()) {
            (Some(name), _) => self.prompt(
                Prompt::Name {
                    question,
                    name,
                    commands,
                },
                "",
            ),
            (None, true) => self.prompt(Prompt::Reason { question, commands }, ""),
            _ if question.is_empty() => return send(commands, None),
            _ => self.mode = Mode::Confirm { question, commands },
        }
        Vec::new()
    }
}
