//! Start-up: the command line, the wiring of jobs to tasks, supervision and shutdown.
//!
//! It may use everything.

mod cli;
mod connections;
mod doctor;
mod files;
mod readiness;
mod roster;
mod run;
mod server;
mod sources;
mod supervisor;
mod systemd;
mod traffic;
mod upkeep;
mod wiring;

use std::{io::IsTerminal, path::Path, process::ExitCode};

use chrono::NaiveDate;
use clap::{CommandFactory, Parser};
use tracing_subscriber::EnvFilter;
use waypost_shared::text::{grouped, harmless};

pub use self::cli::Cli;
use self::{cli::Command, wiring::Worker};
use crate::{
    catalog::{self, SeedSize, mirror},
    http, outbox,
    platform::{
        Error, Kind, Result,
        postgres::Db,
        schema,
        settings::{LogFormat, Settings},
    },
};

const FAILED: u8 = 1;
const WRONG_USE: u8 = 2;
const REFUSED: u8 = 3;

pub fn main() -> ExitCode {
    let error = match execute_in_runtime(&Cli::parse()) {
        Ok(status) => return status,
        Err(error) => error,
    };
    eprintln!("error: {}", harmless(&error.to_string()));
    ExitCode::from(match error.kind() {
        Kind::Invalid => WRONG_USE,
        Kind::Refused => REFUSED,
        _ => FAILED,
    })
}

fn execute_in_runtime(cli: &Cli) -> Result<ExitCode> {
    let runtime =
        tokio::runtime::Runtime::new().map_err(|error| Error::fault_in("cannot start", error))?;
    let result = runtime.block_on(execute(cli));
    // A blocking call into a dead server must not hold up the exit.
    runtime.shutdown_background();
    result
}

async fn execute(cli: &Cli) -> Result<ExitCode> {
    match &cli.command {
        Command::Run { .. } => {
            let read_again = || Settings::load(cli.config.as_deref(), &cli.overrides());
            run::run(configure(cli)?, read_again).await?
        }
        Command::Doctor => return doctor::examine(configure(cli)?).await,
        Command::Check => {
            Worker::new(configure(cli)?)?;
            println!("The settings are sound.");
        }
        Command::Migrate => upkeep::migrate(&configure(cli)?).await?,
        Command::CatchUp { since } => return upkeep::catch_up(configure(cli)?, *since).await,
        Command::Seed {
            regions,
            scale,
            days,
        } => {
            let size = SeedSize {
                regions: regions.clone(),
                scale: *scale,
                days: *days,
            };
            seed(&configure(cli)?, &size).await?;
        }
        Command::Stock {
            template,
            from,
            to,
            dry_run,
        } => {
            stock(&configure(cli)?, template, *from, *to, *dry_run).await?;
        }
        Command::Import(options) => {
            let settings = configure(cli)?;
            let db = migrated(&settings).await?;
            return files::import(&db, options, settings.time_zone).await;
        }
        Command::Export { file } => {
            let db = migrated(&configure(cli)?).await?;
            return files::export(&db, file.as_deref()).await;
        }
        Command::OutboxSql {
            source: Some(name),
            grant,
            ..
        } => {
            sources::print_outbox_sql(&configure(cli)?, name, grant.as_deref())?;
        }
        Command::SourceSql { source, grant } => {
            sources::print_catalog_sql(&configure(cli)?, source, grant.as_deref())?;
        }
        Command::Preview {
            source,
            show,
            check,
        } => {
            let source = mirror::Source::configured(source, &configure(cli)?)?;
            return sources::preview(&source, *show as usize, *check as usize).await;
        }
        Command::ReleaseSource { source, url } => {
            let settings = configure(cli)?;
            let db = migrated(&settings).await?;
            let done = mirror::release(&db, &settings, source, url.as_deref()).await?;
            println!("{done}");
        }
        Command::SetPosition {
            source,
            position,
            existing_rows,
        } => {
            let settings = configure(cli)?;
            migrated(&settings).await?;
            sources::set_position(&settings, source, *position, *existing_rows).await?;
        }
        Command::DropSlot { source, url } => {
            sources::drop_slot(&configure(cli)?, source, url.as_deref()).await?;
        }
        Command::Traffic { on_sale, minutes } => match on_sale {
            Some(seats) => traffic::on_sale(&configure(cli)?, *seats, *minutes).await?,
            None => traffic::shoppers(&configure(cli)?).await?,
        },

        // These need no settings, and must work where there are none.
        Command::Completions { shell } => {
            let mut out = std::io::stdout();
            clap_complete::generate(*shell, &mut Cli::command(), "waypost-worker", &mut out);
        }
        Command::Manual { folder } => clap_mangen::generate_to(Cli::command(), folder)
            .map_err(|error| Error::fault_in(folder.display(), error))?,
        Command::OutboxSql {
            source: None,
            table,
            grant,
        } => {
            print!("{}", outbox::table_sql(table, grant.as_deref())?);
        }
        Command::Openapi => println!("{}", http::openapi().to_pretty_json()?),
    }
    Ok(ExitCode::SUCCESS)
}

/// Loads the settings, and starts logging as they say.
fn configure(cli: &Cli) -> Result<Settings> {
    let settings = Settings::load(cli.config.as_deref(), &cli.overrides())?;
    // PostgreSQL warns of each ROLLBACK that follows a COMMIT whose caller has hung up.
    const USUAL_LOG: &str = "warn,waypost_worker=info,sqlx::postgres::notice=error";
    let filter =
        EnvFilter::try_from_env("WAYPOST_LOG").unwrap_or_else(|_| EnvFilter::new(USUAL_LOG));
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_target(false);
    match settings.log_format {
        LogFormat::Text => logs.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => logs.json().init(),
    }
    Ok(settings)
}

/// The namespace's database, if its schema is this release's.
async fn migrated(settings: &Settings) -> Result<Db> {
    let db = Db::own(settings)?;
    schema::check(&db, settings).await?;
    Ok(db)
}

async fn seed(settings: &Settings, size: &SeedSize) -> Result<()> {
    let db = migrated(settings).await?;
    let (products, skus) = catalog::seed(&db, settings.today(), size).await?;
    let products = grouped(products as i64);
    let skus = grouped(skus as i64);
    println!("Added {products} fictional products and {skus} SKUs.");
    Ok(())
}

async fn stock(
    settings: &Settings,
    template: &Path,
    from: NaiveDate,
    to: NaiveDate,
    dry_run: bool,
) -> Result<()> {
    let db = migrated(settings).await?;
    let (products, skus) = catalog::fill(&db, template, from, to, dry_run).await?;
    let verb = if dry_run { "Would add" } else { "Added" };
    let products = grouped(products);
    let skus = grouped(skus);
    println!("{verb} {skus} generated SKUs to {products} products.");
    Ok(())
}
