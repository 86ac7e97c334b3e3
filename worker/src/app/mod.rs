//! Start-up: the command line, the wiring of jobs to tasks, supervision and shutdown. It may use everything.

mod cli;
mod doctor;
mod files;
mod run;
mod supervisor;
mod tasks;
mod traffic;

use std::{io::IsTerminal, process::ExitCode};

use clap::{CommandFactory, Parser};
use tracing_subscriber::EnvFilter;
use waypost_shared::text::{grouped, harmless};

pub use self::cli::Cli;
use self::cli::Command;
use crate::{
    catalog::{self, SeedSize},
    http, outbox,
    platform::{
        Error, Kind, Result,
        postgres::Db,
        schema,
        settings::{LogFormat, Settings},
    },
};

const REFUSED: u8 = 3;

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let result = tokio::runtime::Runtime::new()
        .map_err(|error| Error::fault(error.to_string()))
        .and_then(|runtime| {
            let result = runtime.block_on(execute(cli));
            // A blocking call into a dead server must not hold up the exit.
            runtime.shutdown_background();
            result
        });
    result.unwrap_or_else(|error| {
        eprintln!("error: {}", harmless(&error.to_string()));
        ExitCode::from(match error.kind() {
            Kind::Invalid => 2,
            Kind::Refused => REFUSED,
            _ => 1,
        })
    })
}

async fn execute(cli: Cli) -> Result<ExitCode> {
    let settings = || {
        let settings = Settings::load(cli.config.as_deref(), &cli.overrides())?;
        start_logging(settings.log_format);
        Ok::<_, Error>(settings)
    };
    match &cli.command {
        Command::Migrate => {
            let settings = settings()?;
            schema::migrate(&Db::own(&settings)?, &settings).await?;
            println!(
                "Schema {} is at version {}.",
                settings.namespace,
                schema::latest()
            );
        }
        Command::Seed {
            regions,
            scale,
            days,
        } => {
            let settings = settings()?;
            let size = SeedSize {
                regions: regions.clone(),
                scale: *scale,
                days: *days,
            };
            let (products, skus) =
                catalog::seed(&migrated(&settings).await?, settings.today(), &size).await?;
            println!(
                "Added {} fictional products and {} SKUs.",
                grouped(products as i64),
                grouped(skus as i64)
            );
        }
        Command::Import(options) => {
            return files::import(&migrated(&settings()?).await?, options).await;
        }
        Command::Export { file } => {
            files::export(&migrated(&settings()?).await?, file.as_deref()).await?
        }
        Command::Stock {
            template,
            from,
            to,
            dry_run,
        } => {
            let (products, skus) = catalog::fill(
                &migrated(&settings()?).await?,
                template,
                *from,
                *to,
                *dry_run,
            )
            .await?;
            let verb = if *dry_run { "Would add" } else { "Added" };
            println!(
                "{verb} {} generated SKUs to {} products.",
                grouped(skus),
                grouped(products)
            );
        }
        Command::Run { .. } => run::run(settings()?).await?,
        Command::Doctor => return doctor::examine(settings()?).await,
        Command::Check => {
            tasks::Jobs::new(settings()?)?;
            println!("The settings are sound.");
        }
        Command::Completions { shell } => clap_complete::generate(
            *shell,
            &mut Cli::command(),
            "waypost-worker",
            &mut std::io::stdout(),
        ),
        Command::Manual { folder } => clap_mangen::generate_to(Cli::command(), folder)
            .map_err(|error| Error::fault(format!("{}: {error}", folder.display())))?,
        Command::Traffic => traffic::simulate(&settings()?).await?,
        Command::OutboxSql { table, grant } => {
            print!("{}", outbox::setup_sql(table, grant.as_deref())?)
        }
        Command::Openapi => println!("{}", http::openapi().to_pretty_json()?),
    }
    Ok(ExitCode::SUCCESS)
}

async fn migrated(settings: &Settings) -> Result<Db> {
    let db = Db::own(settings)?;
    schema::check(&db, settings).await.map(|()| db)
}

fn start_logging(format: LogFormat) {
    let filter = EnvFilter::try_from_env("WAYPOST_LOG")
        .unwrap_or_else(|_| EnvFilter::new("warn,waypost_worker=info"));
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_target(false);
    match format {
        LogFormat::Text => logs.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => logs.json().init(),
    }
}
