//! `waypost` with a subcommand: one question, its answer, and an exit status.

mod config;
mod plan_files;

use std::{
    io::{IsTerminal, Write},
    process::ExitCode,
    time::Duration,
};

use clap::{CommandFactory, FromArgMatches, parser::ValueSource};
use serde_json::{Value, json};
use waypost_shared::{
    command::{Blame, Command},
    index::{Phase, Rebuild},
    keys,
    queues::DeadLetters,
    status::Summary,
    text::harmless,
};

use crate::{
    args::{Cli, Options, Task},
    link::{Link, LinkError},
    report::{Page, index_state, progress_bar, status},
    state::{question, typed_name},
};

const FAILED: u8 = 1;
const USAGE: u8 = 2;
const REFUSED: u8 = 3;
const UNKNOWN: u8 = 4;

/// An exit status, a stable code, and what to tell the user.
struct Exit(u8, String, String);

impl From<LinkError> for Exit {
    fn from(error: LinkError) -> Self {
        let (status, code) = match &error {
            LinkError::Unreachable(_) => (FAILED, "redis_unreachable"),
            LinkError::NoWorker(_) => (FAILED, "no_worker"),
            LinkError::TimedOut(_) => (UNKNOWN, "timed_out"),
            LinkError::Failed(failure) => {
                let status = match failure.blame() {
                    Blame::Refused => REFUSED,
                    Blame::BadRequest => USAGE,
                    Blame::UnknownThing | Blame::Service => FAILED,
                };
                (status, failure.code.as_str())
            }
        };
        Self(status, code.into(), error.to_string())
    }
}

impl From<serde_json::Error> for Exit {
    fn from(error: serde_json::Error) -> Self {
        LinkError::unreadable(error).into()
    }
}

fn bad_setting(message: String) -> Exit {
    Exit(FAILED, "bad_setting".into(), message)
}

/// A closed pipe, as under `head`, is no error.
fn print(text: impl std::fmt::Display) {
    let _ = writeln!(std::io::stdout(), "{text}");
}

#[tokio::main(flavor = "current_thread")]
pub async fn main() -> ExitCode {
    let matches = Cli::command().get_matches();
    let mut cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let is_flag = |name| matches.value_source(name) == Some(ValueSource::CommandLine);
    // A flag that says where to connect outranks a context from the environment.
    if is_flag("redis_url") && !is_flag("context") {
        cli.options.context = None;
    }
    cli.options.namespace_is_flag = is_flag("namespace");
    let json = cli.options.json;
    ExitCode::from(
        run(cli)
            .await
            .unwrap_or_else(|Exit(status, code, message)| {
                eprintln!("error: {}", harmless(&message));
                if json {
                    print(json!({"error": {"code": code, "message": message}}));
                }
                status
            }),
    )
}

async fn run(
    Cli {
        options,
        view,
        task,
    }: Cli,
) -> Result<u8, Exit> {
    match task {
        None => {
            let link = config::link(&options).map_err(bad_setting)?;
            if !std::io::stdout().is_terminal() {
                return Err(Exit(
                    USAGE,
                    "usage".into(),
                    "the console needs a terminal; try `waypost status`".into(),
                ));
            }
            crate::terminal::run(link, view)
                .await
                .map_err(|error| Exit(FAILED, "terminal".into(), format!("terminal: {error}")))?;
        }
        Some(Task::Completions { shell }) => clap_complete::generate(
            shell,
            &mut Cli::command(),
            "waypost",
            &mut std::io::stdout(),
        ),
        Some(Task::Manual { folder }) => clap_mangen::generate_to(Cli::command(), &folder)
            .map_err(|error| {
                Exit(
                    FAILED,
                    "bad_file".into(),
                    format!("{}: {error}", folder.display()),
                )
            })?,
        Some(Task::Acl { permission }) => {
            let (_, namespace, _) = config::place(&options).map_err(bad_setting)?;
            let command = format!(
                "ACL SETUSER {namespace}-{permission} on >PASSWORD {}",
                keys::acl_rules(&namespace, permission).join(" ")
            );
            if options.json {
                print(json!({ "command": command }))
            } else {
                print(command)
            }
        }
        Some(task) => {
            return ask(
                &config::link(&options).map_err(bad_setting)?,
                &options,
                task,
            )
            .await;
        }
    }
    Ok(0)
}

async fn ask(link: &Link, options: &Options, task: Task) -> Result<u8, Exit> {
    match task {
        Task::SaveCase { file, sentence } => {
            return plan_files::save_case(link, &file, &sentence.text.join(" "), sentence.today)
                .await;
        }
        Task::RunCases { file, today } => {
            return plan_files::run_cases(link, &file, today, options.json).await;
        }
        Task::ExportPlan { id, number, format } => {
            return plan_files::export_plan(link, id, number, format, options.json).await;
        }
        Task::Locks => return view(link, options, &["locks"], status::locks).await,
        Task::Queues => return view(link, options, &["queues", "sources"], status::queues).await,
        Task::Index => {
            return view(link, options, &["index"], |page, summary| {
                index_state(page, &summary.index)
            })
            .await;
        }
        _ => {}
    }
    let waits = matches!(
        task,
        Task::Reindex { wait: true } | Task::Restore { wait: true, .. } | Task::WatchRebuild
    );
    let Some(command) = task.command() else {
        return Ok(0);
    };
    if command.needs_reason() && options.reason.is_none() {
        return Err(Exit(
            USAGE,
            "usage".into(),
            "this needs --reason, for the audit".into(),
        ));
    }
    if !options.yes && question(&command, None).is_some() {
        confirm(link, &command).await?;
    }
    let reply = link.ask(&command, options.reason.as_deref(), drop).await?;
    if waits {
        return await_rebuild(
            link,
            options,
            reply["id"]
                .as_str()
                .and_then(|id| id.parse().ok())
                .or(reply[0]["id"].as_i64()),
        )
        .await;
    }
    show(link, options, &command, &reply, &reply).await?;
    let no_plan = matches!(command, Command::Plan { .. } | Command::Understand { .. })
        && !reply["refusal"].is_null()
        && reply["plans"][0].is_null();
    Ok(if no_plan { REFUSED } else { 0 })
}

async fn confirm(link: &Link, command: &Command) -> Result<(), Exit> {
    let mut count = None;
    if let Command::Retry { filter } | Command::Discard { filter } = command {
        let listed = link
            .ask(
                &Command::DeadLetters {
                    filter: filter.clone(),
                    limit: 0,
                },
                None,
                drop,
            )
            .await?;
        count = Some(serde_json::from_value::<DeadLetters>(listed)?.total);
    }
    let question = harmless(&question(command, count).unwrap_or_default());
    if !std::io::stdin().is_terminal() {
        return Err(Exit(
            USAGE,
            "usage".into(),
            format!("{question} There is no terminal to ask on, so add --yes"),
        ));
    }
    let name = typed_name(command);
    eprint!(
        "{question} {} ",
        name.map_or("[y/N]".into(), |name| format!("Type `{name}` to go on:"))
    );
    let answer = std::io::stdin()
        .lines()
        .next()
        .and_then(Result::ok)
        .unwrap_or_default();
    // ㅛ is the y key in Hangul mode.
    name.map_or(
        ["y", "yes", "ㅛ"].contains(&answer.trim().to_lowercase().as_str()),
        |name| name.is_typed(&answer),
    )
    .then_some(())
    .ok_or(Exit(REFUSED, "declined".into(), "nothing was done".into()))
}

async fn show(
    link: &Link,
    options: &Options,
    command: &Command,
    reply: &Value,
    as_json: &Value,
) -> Result<(), Exit> {
    if options.json {
        print(as_json);
        return Ok(());
    }
    // In a pipe nothing is cut short; plans would then be too wide side by side.
    let mut page = page(
        link,
        if matches!(command, Command::Plan { .. } | Command::PlanRun { .. }) {
            100
        } else {
            4000
        },
    )
    .await?;
    page.reply(command, reply)?;
    page.lines.iter().for_each(|line| print(line.text()));
    Ok(())
}

/// A part of the status, measured now.
async fn view(
    link: &Link,
    options: &Options,
    fields: &[&str],
    write: fn(&mut Page, &Summary),
) -> Result<u8, Exit> {
    let (reply, mut page) = (
        link.ask(&Command::Status, None, drop).await?,
        page(link, 4000).await?,
    );
    if options.json {
        print(
            fields
                .iter()
                .map(|field| (*field, reply[*field].clone()))
                .collect::<Value>(),
        );
    } else {
        write(&mut page, &serde_json::from_value(reply)?);
        page.lines.iter().for_each(|line| print(line.text()));
    }
    Ok(0)
}

/// As wide as the terminal, if there is one.
async fn page(link: &Link, otherwise: usize) -> Result<Page, Exit> {
    let (summary, now) = link.latest().await?;
    let size = crossterm::terminal::size()
        .ok()
        .filter(|(columns, _)| std::io::stdout().is_terminal() && *columns > 0);
    Ok(Page::new(
        size.map_or(otherwise, |(columns, _)| columns.into()),
        now,
        summary.map_or(0, |summary| summary.utc_offset_secs),
    ))
}

/// A run outlives its worker, so short silences are waited out.
async fn await_rebuild(link: &Link, options: &Options, id: Option<i64>) -> Result<u8, Exit> {
    let id = id.ok_or(Exit(
        REFUSED,
        "no_rebuild".into(),
        "there has been no rebuild".into(),
    ))?;
    let (command, bar) = (
        Command::Rebuilds { limit: 5 },
        indicatif::ProgressBar::new_spinner(),
    );
    let (mut last, mut changed_at) = (String::new(), std::time::Instant::now());
    loop {
        let runs: Vec<Rebuild> =
            serde_json::from_value(link.ask(&command, None, drop).await.unwrap_or(json!([])))?;
        match runs.into_iter().find(|run| run.id == id) {
            Some(run) if run.phase.is_over() => {
                bar.finish_and_clear();
                show(link, options, &command, &json!([run]), &json!(run)).await?;
                return Ok(if run.phase == Phase::Done { 0 } else { FAILED });
            }
            Some(run) => {
                bar.set_message(progress_bar(&run));
                let progress = format!("{} {} {}", run.phase, run.exported, run.loaded);
                // The last phases may rightly take long with nothing to count.
                if progress != std::mem::replace(&mut last, progress.clone())
                    || run.phase > Phase::Load
                {
                    changed_at = std::time::Instant::now();
                }
            }
            None => {}
        }
        if changed_at.elapsed().as_secs() > options.timeout {
            let message = format!(
                "rebuild {id} has made no progress for {} seconds, and may still finish; see `waypost status`",
                options.timeout
            );
            return Err(Exit(UNKNOWN, "timed_out".into(), message));
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}
