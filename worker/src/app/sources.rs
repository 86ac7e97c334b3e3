//! The commands for outbox sources and catalog sources.

use std::{process::ExitCode, sync::Arc};

use waypost_shared::text::{counted, harmless};

use super::{REFUSED, cli::Place};
use crate::{
    catalog::mirror,
    feeds::Start,
    outbox,
    platform::{Result, settings::Settings},
};

const REJECTIONS_SHOWN: usize = 50;

/// A name that only a catalog source has is taken to mean that one.
pub fn print_outbox_sql(settings: &Settings, name: &str, role: Option<&str>) -> Result<()> {
    if !settings.outbox.sources.contains_key(name) && settings.catalog.sources.contains_key(name) {
        return print_catalog_sql(settings, name, role);
    }
    print!("{}", outbox::source_sql(settings, name, role)?);
    Ok(())
}

pub fn print_catalog_sql(settings: &Settings, name: &str, role: Option<&str>) -> Result<()> {
    let source = mirror::Source::configured(name, settings)?;
    print!("{}", source.setup_sql(role));
    Ok(())
}

/// The products go to standard output, and all else to standard error. Any rejected row makes the
/// exit status a refusal.
pub async fn preview(source: &Arc<mirror::Source>, show: usize, check: usize) -> Result<ExitCode> {
    let preview = source.preview(show, check).await?;
    for product in &preview.shown {
        println!("{}", harmless(&product.to_string()));
    }
    for rejection in preview.rejections.iter().take(REJECTIONS_SHOWN) {
        eprintln!("rejected {}", harmless(rejection));
    }
    for warning in &preview.warnings {
        eprintln!("{warning}");
    }
    eprintln!(
        "Dry run, nothing written. Of the first rows, {} and {} would be stored, and {} parked.",
        counted(preview.products, "product"),
        counted(preview.skus, "SKU"),
        counted(preview.rejections.len() as u64, "row"),
    );

    Ok(if preview.warnings.iter().any(|it| it.finding.is_err()) {
        ExitCode::FAILURE
    } else if preview.rejections.is_empty() {
        ExitCode::SUCCESS
    } else {
        REFUSED.into()
    })
}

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
