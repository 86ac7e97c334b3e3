//! What `import` and `export` show and write.

use std::{
    fs::Permissions,
    io::{self, BufWriter},
    os::unix::fs::PermissionsExt,
    path::Path,
    process::ExitCode,
    time::Duration,
};

use indicatif::{ProgressBar, ProgressStyle};
use tempfile::NamedTempFile;
use waypost_shared::text::harmless;

use super::REFUSED;
use crate::{
    catalog::{self, ImportOptions},
    platform::{Error, Result, postgres::Db},
};

const REJECTIONS_SHOWN: usize = 50;

/// Imports the files and reports on them. Any rejected row makes the exit status a refusal.
pub async fn import(db: &Db, options: &ImportOptions, zone: chrono_tz::Tz) -> Result<ExitCode> {
    if options.enrich {
        return enrich(db, options, zone).await;
    }
    let progress = progress_bar();
    let imported = catalog::import(db, options, zone, &progress).await;
    // The bar must be gone before anything is printed, an error included.
    progress.finish_and_clear();
    let imported = imported?;

    for rejection in imported.rejections.iter().take(REJECTIONS_SHOWN) {
        eprintln!("{}", harmless(rejection));
    }
    for note in &imported.notes {
        println!("{}", harmless(note));
    }

    let opening = if imported.written {
        ""
    } else if options.dry_run {
        "Dry run, nothing written. "
    } else {
        "Nothing was imported. The good rows would give: "
    };
    let products = &imported.products;
    let skus = &imported.skus;
    let rejected = imported.rejections.len();
    println!("{opening}Products: {products}. SKUs: {skus}. Rows rejected: {rejected}.");

    if rejected == 0 {
        return Ok(ExitCode::SUCCESS);
    }
    advise_on_rejections(options.rejects.as_deref());
    Ok(REFUSED.into())
}

async fn enrich(db: &Db, options: &ImportOptions, zone: chrono_tz::Tz) -> Result<ExitCode> {
    let progress = progress_bar();
    let enriched = catalog::enrich(db, options, zone, &progress).await;
    progress.finish_and_clear();
    let enriched = enriched?;

    for rejection in enriched.rejections.iter().take(REJECTIONS_SHOWN) {
        eprintln!("{}", harmless(rejection));
    }
    for note in &enriched.notes {
        println!("{}", harmless(note));
    }
    for doubt in &enriched.ambiguous {
        println!("Ambiguous, so left out: {}.", harmless(doubt));
    }
    if !enriched.unmatched.is_empty() {
        let names = harmless(&Vec::from_iter(enriched.unmatched.iter().cloned()).join(", "));
        println!("No product nearby has a name like: {names}.");
    }

    let opening = if enriched.written {
        ""
    } else if options.dry_run {
        "Dry run, nothing written. "
    } else {
        "Nothing was enriched; mend the rejected rows. The good rows would give: "
    };
    println!(
        "{opening}Rows: {} of {} matched. Names: {} ambiguous, {} unmatched. \
         Products: {} changed. Rows rejected: {}.",
        enriched.matched,
        enriched.rows,
        enriched.ambiguous.len(),
        enriched.unmatched.len(),
        enriched.changed,
        enriched.rejections.len()
    );
    if enriched.rejections.is_empty() {
        return Ok(ExitCode::SUCCESS);
    }
    Ok(REFUSED.into())
}

fn progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{msg:8} [{bar:40}] {percent}% {elapsed}")
        .expect("a fixed template")
        .progress_chars("=> ");
    let progress = ProgressBar::new(0).with_style(style);
    progress.enable_steady_tick(Duration::from_millis(200));
    progress
}

fn advise_on_rejections(rejects_file: Option<&Path>) {
    match rejects_file {
        Some(path) => println!("The rejected rows are in {}.", path.display()),
        None => println!(
            "Mend the rejected rows, \
             or add --rejects FILE to import the others and list them all there."
        ),
    }
}

/// Writes the catalog to standard output, or to a file, which appears whole or not at all.
pub async fn export(db: &Db, path: Option<&Path>) -> Result<ExitCode> {
    let Some(path) = path else {
        let as_csv = false;
        let exported = catalog::export(db, BufWriter::new(io::stdout()), as_csv).await?;
        return Ok(warn(&exported.warnings));
    };
    let as_csv = is_csv(path)?;
    let name = path.display();
    let failed = |error: io::Error| Error::fault_in(format!("cannot write {name}"), error);

    let draft = draft_beside(path).map_err(failed)?;
    let exported = catalog::export(db, BufWriter::new(draft.as_file()), as_csv).await?;
    draft.persist(path).map_err(|error| {
        // The error still owns the draft, which is deleted only when that part is dropped.
        let message = format!("cannot write {name}: {error}");
        Error::fault(message).caused_by(error.error)
    })?;
    let products = exported.products;
    let skus = exported.skus;
    println!("Wrote {products} products and {skus} SKUs to {name}.");
    Ok(warn(&exported.warnings))
}

/// A product that would not import again makes the exit status a refusal.
fn warn(warnings: &[String]) -> ExitCode {
    for warning in warnings {
        eprintln!("{}", harmless(warning));
    }
    if warnings.is_empty() {
        ExitCode::SUCCESS
    } else {
        REFUSED.into()
    }
}

/// Whether the file's name asks for CSV, as opposed to JSON Lines.
fn is_csv(path: &Path) -> Result<bool> {
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    match extension.to_lowercase().as_str() {
        "csv" => Ok(true),
        "jsonl" | "ndjson" => Ok(false),
        _ => Err(Error::invalid(
            "FILE",
            "its name must end in .jsonl or .csv",
        )),
    }
}

/// The draft is in the same folder, since a rename cannot cross file systems.
fn draft_beside(path: &Path) -> io::Result<NamedTempFile> {
    // A temporary file would be its owner's alone. This leaves the choice to the umask.
    let as_any_new_file = Permissions::from_mode(0o666);
    tempfile::Builder::new()
        .permissions(as_any_new_file)
        .tempfile_in(path.parent().unwrap_or(path))
}
