//! Audits the commands that change something, and makes each act once.
//!
//! A request's id commits together with its change, so a resend finds the first receipt.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::Semaphore;
use uuid::Uuid;
use waypost_shared::command::{Command, Receipt, Request};

use super::actions::Actions;
use crate::platform::{
    Code, Error, Platform, Result, label,
    postgres::{Db, Limits, Tx},
};

/// A change holds one connection while it uses another, so a crowd could take the whole pool.
const MOST_AT_ONCE: usize = 3;

#[derive(Clone)]
pub struct Changes {
    db: Db,
    actions: Actions,
    turns: Arc<Semaphore>,
}

/// A change's line in the audit, before its outcome is known.
struct Line {
    id: Uuid,
    actor: String,
    action: String,
    reason: Option<String>,
}

impl Line {
    fn new(request: &Request, command: &Command) -> Result<Self> {
        let actor = label("actor", &request.actor)?;
        let reason = match request.reason.as_deref() {
            Some(reason) if !reason.trim().is_empty() => Some(label("reason", reason)?),
            _ if command.needs_reason() => {
                return Err(Error::invalid(
                    "reason",
                    "this action needs one, for the audit",
                ));
            }
            _ => None,
        };
        Ok(Self {
            id: request.id,
            actor,
            action: describe(command),
            reason,
        })
    }

    /// Who asked and why, for a hold's history.
    fn note(&self) -> String {
        let reason = self.reason.as_deref().unwrap_or("no reason given");
        format!("by {}: {reason}", self.actor)
    }
}

impl Changes {
    pub fn new(platform: &Platform, actions: Actions) -> Self {
        Self {
            db: platform.db.clone(),
            actions,
            turns: Arc::new(Semaphore::new(MOST_AT_ONCE)),
        }
    }

    pub async fn make(&self, request: &Request, command: &Command) -> Result<Value> {
        let line = Line::new(request, command)?;
        let turn = self.turns.acquire().await;

        // A scan is harmless to repeat and may take minutes, so no transaction waits for it.
        let scanned = if self.is_recorded(line.id).await? {
            None
        } else {
            self.actions.scan(command).await?
        };

        let mut tx = self.db.begin_under(Limits::COMMAND).await?;
        if !self.claim(&mut tx, &line).await? {
            return self.repeat(&mut tx, line.id, command).await;
        }
        let mut receipt = match scanned {
            Some(receipt) => receipt,
            None => {
                self.actions
                    .act(&mut tx, request, command, &line.note())
                    .await?
            }
        };
        self.record(&mut tx, line.id, &receipt).await?;
        tx.commit().await?;
        drop(turn);
        Box::pin(self.actions.sales.see_through(command, &mut receipt)).await;
        tracing::info!(
            actor = line.actor,
            action = line.action,
            "{}",
            receipt.message
        );
        Ok(json!(receipt))
    }

    async fn is_recorded(&self, id: Uuid) -> Result<bool> {
        let recorded = self
            .db
            .value("SELECT EXISTS (SELECT FROM @audit WHERE id = $1)");
        Ok(recorded.bind(id).fetch_one(&self.db.pool).await?)
    }

    /// False for a resend. One that arrives while the first is at work waits here for its end.
    async fn claim(&self, tx: &mut Tx, line: &Line) -> Result<bool> {
        let inserted = self
            .db
            .query(
                "INSERT INTO @audit (id, actor, action, reason)
                 VALUES ($1, $2, $3, $4)
                 ON CONFLICT DO NOTHING",
            )
            .bind(line.id)
            .bind(&line.actor)
            .bind(&line.action)
            .bind(&line.reason)
            .execute(&mut **tx)
            .await?;
        Ok(inserted.rows_affected() == 1)
    }

    /// Anyone can read a request's id in the audit, so a hold's token is never stored there.
    async fn record(&self, tx: &mut Tx, id: Uuid, receipt: &Receipt) -> Result<()> {
        let stored = Receipt {
            token: None,
            ..receipt.clone()
        };
        self.db
            .query("UPDATE @audit SET receipt = $2 WHERE id = $1")
            .bind(id)
            .bind(json!(stored))
            .execute(&mut **tx)
            .await?;
        Ok(())
    }

    /// The answer to a resend: the first receipt, unless that is useless without its token.
    async fn repeat(&self, tx: &mut Tx, id: Uuid, command: &Command) -> Result<Value> {
        let first: Value = self
            .db
            .value("SELECT receipt FROM @audit WHERE id = $1")
            .bind(id)
            .fetch_one(&mut **tx)
            .await?;
        if let Command::HoldPlan { .. } = command
            && let Some(hold) = first["id"].as_str()
        {
            let message = format!("hold {hold} was taken, but the reply with its token was lost");
            return Err(Error::new(Code::TokenLost, message));
        }
        Ok(first)
    }
}

/// The command's name and whatever it was given, such as `retry cause=too_large`.
fn describe(command: &Command) -> String {
    let mut words = Vec::new();
    add_words(&json!(command), &mut words);
    words.join(" ")
}

fn add_words(object: &Value, words: &mut Vec<String>) {
    for (field, value) in object.as_object().into_iter().flatten() {
        match value {
            Value::Null => {}
            Value::Array(items) if items.is_empty() => {}
            Value::Object(_) => add_words(value, words),
            Value::String(name) if field == "name" => words.push(name.replace('_', " ")),
            Value::String(text) => words.push(format!("{field}={text}")),
            other => words.push(format!("{field}={other}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use waypost_shared::queues::LetterFilter;

    use super::*;

    #[test]
    fn the_audit_names_a_command_and_only_what_it_was_given() {
        let filter = LetterFilter {
            cause: Some("too_large".into()),
            ..LetterFilter::default()
        };
        assert_eq!(
            describe(&Command::Retry { filter }),
            "retry cause=too_large"
        );
        assert_eq!(describe(&Command::CancelRebuild), "cancel rebuild");
    }
}
