//! `waypost` with a subcommand: one question, its answer, and an exit status.
//!
//! Answers go to standard output, and prompts, progress and errors to standard error.

mod comparison;
mod config;
mod confirm;
mod exit;
mod output;
mod payments;
mod plan_files;
mod rebuild;

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
};

use clap::{CommandFactory, FromArgMatches, parser::ValueSource};
use serde_json::{Value, json};
use waypost_shared::{
    command::{Command, Permission},
    keys,
    status::Summary,
    text::harmless,
};

use self::{
    exit::{Status, Stop},
    output::{PIPE_WIDTH, blank_page, print, print_page, print_report},
};
use crate::{
    args::{Cli, Options, Task, View},
    link::Link,
    report::{Page, index_state, status},
    terminal,
};

/// The whole program.
#[tokio::main(flavor = "current_thread")]
pub async fn main() -> ExitCode {
    let Cli {
        options,
        view,
        task,
    } = parse_arguments();
    let ending = match task {
        Some(task) => run(&options, task).await,
        None => open_console(&options, view).await,
    };
    match ending {
        Ok(status) => status.into(),
        Err(stop) => {
            eprintln!("error: {}", harmless(&stop.message));
            if options.json {
                print(json!({ "error": { "code": stop.code, "message": stop.message } }));
            }
            stop.status.into()
        }
    }
}

/// Parses in two steps, since only the matches tell a flag from an environment variable.
fn parse_arguments() -> Cli {
    let matches = Cli::command().get_matches();
    let mut cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let is_flag = |name| matches.value_source(name) == Some(ValueSource::CommandLine);
    // A flag that says where to connect outranks a context from the environment.
    if is_flag("redis_url") && !is_flag("context") {
        cli.options.context = None;
    }
    cli.options.namespace_is_flag = is_flag("namespace");
    cli.options.redis_url_is_flag = is_flag("redis_url");
    cli
}

async fn open_console(options: &Options, view: View) -> Result<Status, Stop> {
    let link = config::link(options)?;
    if !io::stdout().is_terminal() {
        return Err(Stop::usage(
            "the console needs a terminal; try `waypost status`",
        ));
    }
    terminal::run(link, view)
        .await
        .map_err(|error| Stop::new(Status::Failed, "terminal", format!("terminal: {error}")))?;
    Ok(Status::Done)
}

/// The first three tasks need no Redis, and so must work without a setting for it.
async fn run(options: &Options, task: Task) -> Result<Status, Stop> {
    match task {
        Task::Completions { shell } => {
            clap_complete::generate(shell, &mut Cli::command(), "waypost", &mut io::stdout());
        }
        Task::Manual { folder } => {
            clap_mangen::generate_to(Cli::command(), &folder)
                .map_err(|error| Stop::bad_file(&folder, error))?;
        }
        Task::Acl { permission } => print_acl(options, permission)?,
        task => return run_linked(&config::link(options)?, options, task).await,
    }
    Ok(Status::Done)
}

fn print_acl(options: &Options, permission: Permission) -> Result<(), Stop> {
    let namespace = config::place(options)?.namespace;
    let rules = keys::acl_rules(&namespace, permission).join(" ");
    let command = format!("ACL SETUSER {namespace}-{permission} on >PASSWORD {rules}");
    if options.json {
        print(json!({ "command": command }));
    } else {
        print(command);
    }
    Ok(())
}

async fn run_linked(link: &Link, options: &Options, task: Task) -> Result<Status, Stop> {
    match task {
        Task::SaveCase { file, sentence } => plan_files::save_case(link, &file, &sentence).await,
        Task::RunCases { file, today } => {
            plan_files::run_cases(link, &file, today, options.json).await
        }
        Task::ExportPlan { id, number, format } => {
            plan_files::export_plan(link, id, number, format, options.json).await
        }
        Task::Payments {
            filter, csv: true, ..
        } => payments::print_csv(link, filter.into()).await,
        Task::Locks => show_part(link, options, StatusPart::Locks).await,
        Task::Queues => show_part(link, options, StatusPart::Queues).await,
        Task::Index => show_part(link, options, StatusPart::Index).await,
        task => ask(link, options, task).await,
    }
}

/// Sends the task's one command, once the user has agreed to it, and shows the answer.
async fn ask(link: &Link, options: &Options, task: Task) -> Result<Status, Stop> {
    let watches_rebuild = matches!(
        task,
        Task::Reindex { wait: true } | Task::Restore { wait: true, .. } | Task::WatchRebuild
    );
    let watches_comparison = matches!(task, Task::CompareSource { wait: true, .. });
    let Some(command) = task.command() else {
        return Ok(Status::Done);
    };
    // This comes first, so that nobody confirms a command that then cannot be sent.
    if command.needs_reason() && options.reason.is_none() {
        return Err(Stop::usage("this needs --reason, for the audit"));
    }
    if !options.yes {
        confirm::confirm(link, &command).await?;
    }

    let reply = link.ask(&command, options.reason.as_deref(), drop).await?;
    if watches_rebuild {
        return rebuild::watch(link, options, &reply).await;
    }
    if watches_comparison && let Command::CompareSource { source, .. } = &command {
        return comparison::watch(link, options, source, &reply).await;
    }
    if options.json {
        print(&reply);
    } else {
        print_report(link, &command, &reply).await?;
    }
    Ok(status_of(&command, &reply))
}

/// A sentence that gives no plan is answered like any other, but a script must be able to tell.
fn status_of(command: &Command, reply: &Value) -> Status {
    let is_sentence = matches!(
        command,
        Command::Plan { .. } | Command::Revise { .. } | Command::Understand { .. }
    );
    if is_sentence && !reply["refusal"].is_null() && reply["plans"][0].is_null() {
        return Status::Refused;
    }
    Status::Done
}

/// A part of the status that has a subcommand of its own.
#[derive(Clone, Copy)]
enum StatusPart {
    Locks,
    Queues,
    Index,
}

impl StatusPart {
    /// The fields of the summary that `--json` prints.
    fn fields(self) -> &'static [&'static str] {
        match self {
            Self::Locks => &["locks"],
            Self::Queues => &["queues", "sources", "catalog_sources"],
            Self::Index => &["index"],
        }
    }

    fn write(self, page: &mut Page, summary: &Summary) {
        match self {
            Self::Locks => status::locks(page, summary),
            Self::Queues => status::queues(page, summary),
            Self::Index => index_state(page, &summary.index),
        }
    }
}

/// A worker measures the status anew, since the stored summary may predate the last command.
async fn show_part(link: &Link, options: &Options, part: StatusPart) -> Result<Status, Stop> {
    let reply = link.ask(&Command::Status, None, drop).await?;
    if options.json {
        let mut fields = json!({});
        for field in part.fields() {
            fields[field] = reply[field].clone();
        }
        print(fields);
    } else {
        let mut page = blank_page(link, PIPE_WIDTH).await?;
        part.write(&mut page, &serde_json::from_value(reply)?);
        print_page(&page);
    }
    Ok(Status::Done)
}
