//! The commands for outbox sources that are read from a log.

use super::cli::Place;
use crate::{
    feeds::Start,
    outbox,
    platform::{Result, settings::Settings},
};

pub async fn set_position(
    settings: &Settings,
    name: &str,
    place: Place,
    existing_rows: bool,
) -> Result<()> {
    let start = match place {
        Place::Now => Start::Now,
        Place::Oldest => Start::Oldest,
    };
    let position = outbox::set_position(settings, name, start, existing_rows).await?;
    let rows = if existing_rows {
        "are sent first"
    } else {
        "are not sent"
    };
    println!("Source {name} goes on from {position}. The rows that are in its table {rows}.");
    Ok(())
}

pub async fn drop_slot(settings: &Settings, name: &str, url: Option<&str>) -> Result<()> {
    match outbox::drop_slot(settings, name, url).await? {
        Some(slot) => println!("Dropped the slot {slot}."),
        None => println!("That database has no slot of source {name}. Give its own with --url."),
    }
    Ok(())
}
