//! Files that support keeps about plans: cases for the extractor, and a plan as a document.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Read, Write},
    path::Path,
};

use chrono::{DateTime, FixedOffset, NaiveDate};
use serde::Serialize;
use serde_json::json;
use uuid::Uuid;
use waypost_shared::{
    case::Case,
    command::Command,
    plan::{PlanReply, PlanRun},
    text::harmless,
};

use super::{
    exit::{Status, Stop},
    output::{PIPE_WIDTH, blank_page, print},
};
use crate::{
    args::{Format, Sentence},
    link::Link,
    report::export,
};

const LARGEST_FILE: u64 = 16 << 20;
const BYTE_ORDER_MARK: char = '\u{feff}';

/// A case, and the line of its file that it is on.
struct NumberedCase {
    line: u32,
    case: Case,
}

/// A case that was not read as expected, as `--json` prints it.
#[derive(Serialize)]
struct Missed<'a> {
    line: u32,
    text: &'a str,
    misses: Vec<String>,
}

/// Adds a sentence to a file of cases, expecting whatever is read from it now.
pub async fn save_case(link: &Link, path: &Path, sentence: &Sentence) -> Result<Status, Stop> {
    let text = sentence.joined();
    let today = given_or_shop_date(link, sentence.today).await?;
    let reading = understand(link, &text, today).await?;

    let line = json!(Case::new(&text, today, &reading)).to_string();
    append_line(path, &line).map_err(|error| Stop::bad_file(path, error))?;
    print(harmless(&line));
    Ok(Status::Done)
}

fn append_line(path: &Path, line: &str) -> io::Result<()> {
    // An editor may have left the last line without its ending.
    let existing = fs::read(path).unwrap_or_default();
    let separator = match existing.last() {
        None | Some(b'\n') => "",
        Some(_) => "\n",
    };
    let mut file = OpenOptions::new().create(true).append(true).open(path)?;
    writeln!(file, "{separator}{line}")
}

/// Has every case in a file read again, and fails if any is now read otherwise.
pub async fn run_cases(
    link: &Link,
    path: &Path,
    today: Option<NaiveDate>,
    as_json: bool,
) -> Result<Status, Stop> {
    let cases = read_cases(path)?;
    let usual_day = given_or_shop_date(link, today).await?;

    let mut missed = Vec::new();
    for NumberedCase { line, case } in &cases {
        let today = case.today.unwrap_or(usual_day);
        let reading = understand(link, &case.text, today).await?;
        let misses = case.misses(&reading, today);
        if misses.is_empty() {
            continue;
        }
        if !as_json {
            print(format!("line {line}: {}", harmless(&case.text)));
            print(format!("    {}", harmless(&misses.join("; "))));
        }
        missed.push(Missed {
            line: *line,
            text: &case.text,
            misses,
        });
    }

    let all = cases.len();
    let passed = all - missed.len();
    if as_json {
        print(json!({ "cases": all, "passed": passed, "missed": missed }));
    } else {
        let percent = passed * 100 / all;
        print(format!("{passed} of {all} cases passed ({percent}%)."));
    }
    Ok(if missed.is_empty() {
        Status::Done
    } else {
        Status::Failed
    })
}

/// At least one case. The whole file is checked before any case is run.
fn read_cases(path: &Path) -> Result<Vec<NumberedCase>, Stop> {
    let mut text = String::new();
    File::open(path)
        .and_then(|file| file.take(LARGEST_FILE).read_to_string(&mut text))
        .map_err(|error| Stop::bad_file(path, error))?;

    let mut cases = Vec::new();
    for (line, json) in (1..).zip(text.trim_start_matches(BYTE_ORDER_MARK).lines()) {
        if json.trim().is_empty() {
            continue;
        }
        let case = serde_json::from_str(json)
            .map_err(|error| Stop::bad_file(path, format!("line {line}: {error}")))?;
        cases.push(NumberedCase { line, case });
    }

    let is_cut_short = text.len() as u64 == LARGEST_FILE;
    if cases.is_empty() || is_cut_short {
        let why = "expected at least one case, and less than 16 MiB";
        return Err(Stop::bad_file(path, why));
    }
    Ok(cases)
}

/// Prints one of a run's plans as a document. `number` counts from 1.
pub async fn export_plan(
    link: &Link,
    id: Uuid,
    number: usize,
    format: Format,
    as_json: bool,
) -> Result<Status, Stop> {
    let reply = link.ask(&Command::PlanRun { id }, None, drop).await?;
    let run: PlanRun = serde_json::from_value(reply)?;
    let plans = &run.reply.plans;
    let Some(plan) = number.checked_sub(1).and_then(|index| plans.get(index)) else {
        let message = format!("run {id} has {} plans, so no plan {number}", plans.len());
        return Err(Stop::new(Status::Refused, "unknown_plan", message));
    };

    let document = match format {
        Format::Markdown => export::markdown(&run.reply, plan),
        Format::Text => export::message(&run.reply, plan),
        Format::Ical => export::icalendar(&run, plan, shop_time(link).await?.timezone()),
    };
    if as_json {
        print(json!({ "document": document }));
    } else {
        print(document.trim_end_matches('\n'));
    }
    Ok(Status::Done)
}

async fn understand(link: &Link, text: &str, today: NaiveDate) -> Result<PlanReply, Stop> {
    let command = Command::Understand {
        text: text.into(),
        today: Some(today),
    };
    let reply = link.ask(&command, None, drop).await?;
    Ok(serde_json::from_value(reply)?)
}

async fn given_or_shop_date(link: &Link, given: Option<NaiveDate>) -> Result<NaiveDate, Stop> {
    match given {
        Some(date) => Ok(date),
        None => Ok(shop_time(link).await?.date_naive()),
    }
}

/// Now, by Redis's clock and in the shop's zone. This machine's may be another.
async fn shop_time(link: &Link) -> Result<DateTime<FixedOffset>, Stop> {
    let page = blank_page(link, PIPE_WIDTH).await?;
    Ok(page.now.with_timezone(&page.zone))
}
