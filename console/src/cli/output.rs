//! Writes replies to standard output.

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
};

use serde_json::Value;
use waypost_shared::command::Command;

use super::exit::Stop;
use crate::{link::Link, report::Page};

/// In a pipe, a page is so wide that nothing is cut short.
pub const PIPE_WIDTH: usize = 4000;
/// Plans stand side by side and fill the page, so for them that would be too wide.
const PIPE_WIDTH_OF_PLANS: usize = 100;

/// Prints a line. A closed pipe, as under `head`, is no error.
pub fn print(text: impl Display) {
    let _ = writeln!(io::stdout(), "{text}");
}

pub fn print_page(page: &Page) {
    for line in &page.lines {
        print(line.text());
    }
}

/// Prints a reply for a person to read.
pub async fn print_report(link: &Link, command: &Command, reply: &Value) -> Result<(), Stop> {
    let pipe_width = match command {
        Command::Plan { .. } | Command::Revise { .. } | Command::PlanRun { .. } => {
            PIPE_WIDTH_OF_PLANS
        }
        _ => PIPE_WIDTH,
    };
    let mut page = blank_page(link, pipe_width).await?;
    page.reply(command, reply)?;
    print_page(&page);
    Ok(())
}

/// A page with Redis's clock and the shop's zone, as wide as the terminal if there is one.
pub async fn blank_page(link: &Link, pipe_width: usize) -> Result<Page, Stop> {
    let latest = link.latest().await?;
    let width = terminal_width().unwrap_or(pipe_width);
    let utc_offset_secs = latest.summary.map_or(0, |summary| summary.utc_offset_secs);
    Ok(Page::new(width, latest.now, utc_offset_secs))
}

fn terminal_width() -> Option<usize> {
    if !io::stdout().is_terminal() {
        return None;
    }
    let (columns, _rows) = crossterm::terminal::size().ok()?;
    // A terminal whose size was never set reports 0.
    (columns > 0).then_some(columns.into())
}
