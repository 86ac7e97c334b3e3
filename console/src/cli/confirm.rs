//! Asks the user before a command that can do harm.

use std::io::{self, IsTerminal};

use serde_json::Value;
use waypost_shared::{command::Command, text::harmless};

use super::exit::{Status, Stop};
use crate::{
    friction::{preview, question, typed_name},
    link::Link,
};

/// ㅛ is the y key in Hangul mode.
const YES: [&str; 3] = ["y", "yes", "ㅛ"];

/// Succeeds if the user agrees to the command, or if it is not one to ask about.
pub async fn confirm(link: &Link, command: &Command) -> Result<(), Stop> {
    let touched = match preview(command) {
        Some(query) => link.ask(&query, None, drop).await?,
        None => Value::Null,
    };
    let Some(asked) = question(command, &touched) else {
        return Ok(());
    };
    let question = harmless(&asked.headline);
    if !io::stdin().is_terminal() {
        let message = format!("{question} There is no terminal to ask on, so add --yes");
        return Err(Stop::usage(message));
    }

    for line in &asked.touches {
        eprintln!("  {}", harmless(line));
    }
    let is_agreed = match typed_name(command) {
        Some(name) => name.is_typed(&prompt(&format!("{question} Type `{name}` to go on:"))),
        None => is_yes(&prompt(&format!("{question} [y/N]"))),
    };
    if !is_agreed {
        return Err(Stop::new(Status::Refused, "declined", "nothing was done"));
    }
    Ok(())
}

/// The line that the user types. It is empty, which declines, if none can be read.
fn prompt(question: &str) -> String {
    eprint!("{question} ");
    let line = io::stdin().lines().next();
    line.and_then(Result::ok).unwrap_or_default()
}

fn is_yes(answer: &str) -> bool {
    YES.contains(&answer.trim().to_lowercase().as_str())
}
