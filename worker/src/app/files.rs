//! What `import` and `export` show and write.

use std::{io::BufWriter, path::Path, process::ExitCode, time::Duration};

use indicatif::{ProgressBar, ProgressStyle};
use waypost_shared::text::harmless;

use super::REFUSED;
use crate::{
    catalog::{self, ImportOptions},
    platform::{Error, Result, postgres::Db},
};

const REJECTIONS_SHOWN: usize = 50;

pub async fn import(db: &Db, options: &ImportOptions) -> Result<ExitCode> {
    let style = ProgressStyle::with_template("{msg:8} [{bar:40}] {percent}% {elapsed}")
        .expect("a fixed template");
    let progress = ProgressBar::new(0).with_style(style.progress_chars("=> "));
    progress.enable_steady_tick(Duration::from_millis(200));
    let imported = catalog::import(db, options, &progress).await;
    progress.finish_and_clear();
    let imported = imported?;

    imported
        .rejections
        .iter()
        .take(REJECTIONS_SHOWN)
        .for_each(|rejection| eprintln!("{}", harmless(rejection)));
    imported
        .notes
        .iter()
        .for_each(|note| println!("{}", harmless(note)));
    let rejected = imported.rejections.len();
    let opening = match imported.written {
        true => "",
        false if options.dry_run => "Dry run, nothing written. ",
        false => "Nothing was imported. The good rows would give: ",
    };
    println!(
        "{opening}Products: {}. SKUs: {}. Rows rejected: {rejected}.",
        imported.products, imported.skus
    );
    match &options.rejects {
        _ if rejected == 0 => return Ok(ExitCode::SUCCESS),
        Some(path) => println!("The rejected rows are in {}.", path.display()),
        None => println!(
            "Mend the rejected rows, or add --rejects FILE to import the others and list them all there."
        ),
    }
    Ok(REFUSED.into())
}

/// The file appears whole or not at all.
pub async fn export(db: &Db, path: Option<&Path>) -> Result<()> {
    let Some(path) = path else {
        return catalog::export(db, BufWriter::new(std::io::stdout()), false)
            .await
            .map(drop);
    };
    let as_csv = match &*path
        .extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
    {
        "csv" => true,
        "jsonl" | "ndjson" => false,
        _ => {
            return Err(Error::invalid(
                "FILE",
                "its name must end in .jsonl or .csv",
            ));
        }
    };
    let failed = |error: &dyn std::fmt::Display| {
        Error::fault(format!("cannot write {}: {error}", path.display()))
    };
    let readable = std::os::unix::fs::PermissionsExt::from_mode(0o666);
    let draft = tempfile::Builder::new()
        .permissions(readable)
        .tempfile_in(path.parent().unwrap_or(path))
        .map_err(|error| failed(&error))?;
    let (products, skus) = catalog::export(db, BufWriter::new(draft.as_file()), as_csv).await?;
    draft.persist(path).map_err(|error| failed(&error))?;
    println!(
        "Wrote {products} products and {skus} SKUs to {}.",
        path.display()
    );
    Ok(())
}
