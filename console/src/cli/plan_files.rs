//! Files that support keeps about plans: cases for the extractor, and a plan as a document.

use std::{
    io::{Read, Write},
    path::Path,
};

use chrono::NaiveDate;
use serde_json::json;
use waypost_shared::{
    case::Case,
    command::Command,
    plan::{PlanReply, PlanRun},
    text::harmless,
};

use super::{Exit, FAILED, REFUSED, page, print};
use crate::{args::Format, link::Link, report::export};

const LARGEST_FILE: u64 = 16 << 20;

fn bad_file(path: &Path, why: impl std::fmt::Display) -> Exit {
    Exit(
        FAILED,
        "bad_file".into(),
        format!("{}: {why}", path.display()),
    )
}

async fn shop_date(link: &Link) -> Result<NaiveDate, Exit> {
    let page = page(link, 0).await?;
    Ok(page.now.with_timezone(&page.zone).date_naive())
}

async fn understand(link: &Link, text: &str, today: NaiveDate) -> Result<PlanReply, Exit> {
    Ok(serde_json::from_value(
        link.ask(
            &Command::Understand {
                text: text.into(),
                today: Some(today),
            },
            None,
            drop,
        )
        .await?,
    )?)
}

pub async fn save_case(
    link: &Link,
    path: &Path,
    text: &str,
    today: Option<NaiveDate>,
) -> Result<u8, Exit> {
    let today = today.unwrap_or(shop_date(link).await?);
    let line = json!(Case::new(
        text,
        today,
        &understand(link, text, today).await?
    ));
    let ends_open =
        std::fs::read(path).is_ok_and(|bytes| bytes.last().is_some_and(|last| *last != b'\n'));
    let file = std::fs::OpenOptions::new()
        .create(true)
        .append(true)
        .open(path);
    file.and_then(|mut file| writeln!(file, "{}{line}", if ends_open { "\n" } else { "" }))
        .map_err(|error| bad_file(path, error))?;
    print(harmless(&line.to_string()));
    Ok(0)
}

pub async fn run_cases(
    link: &Link,
    path: &Path,
    today: Option<NaiveDate>,
    as_json: bool,
) -> Result<u8, Exit> {
    let mut text = String::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(LARGEST_FILE).read_to_string(&mut text))
        .map_err(|error| bad_file(path, error))?;
    let lines = (1..)
        .zip(text.trim_start_matches('\u{feff}').lines())
        .filter(|(_, line)| !line.trim().is_empty());
    let case = |(number, line): (u32, _)| {
        serde_json::from_str(line)
            .map(|case| (number, case))
            .map_err(|error| bad_file(path, format!("line {number}: {error}")))
    };
    let cases: Vec<(_, Case)> = lines.map(case).collect::<Result<_, _>>()?;
    if cases.is_empty() || text.len() as u64 == LARGEST_FILE {
        return Err(bad_file(
            path,
            "expected at least one case, and less than 16 MiB",
        ));
    }
    let (usual_day, mut missed) = (today.unwrap_or(shop_date(link).await?), Vec::new());
    for (line, case) in &cases {
        let today = case.today.unwrap_or(usual_day);
        let misses = case.misses(&understand(link, &case.text, today).await?, today);
        if !misses.is_empty() && !as_json {
            print(format!(
                "line {line}: {}\n    {}",
                harmless(&case.text),
                harmless(&misses.join("; "))
            ));
        }
        missed.extend(
            (!misses.is_empty())
                .then(|| json!({"line": line, "text": case.text, "misses": misses})),
        );
    }
    let (passed, all) = (cases.len() - missed.len(), cases.len());
    match as_json {
        true => print(json!({"cases": all, "passed": passed, "missed": missed})),
        false => print(format!(
            "{passed} of {all} cases passed ({}%).",
            passed * 100 / all
        )),
    }
    Ok(if passed == all { 0 } else { FAILED })
}

pub async fn export_plan(
    link: &Link,
    id: uuid::Uuid,
    number: usize,
    format: Format,
    as_json: bool,
) -> Result<u8, Exit> {
    let run: PlanRun =
        serde_json::from_value(link.ask(&Command::PlanRun { id }, None, drop).await?)?;
    let missing = || {
        Exit(
            REFUSED,
            "unknown_plan".into(),
            format!(
                "run {id} has {} plans, so no plan {number}",
                run.reply.plans.len()
            ),
        )
    };
    let plan = run
        .reply
        .plans
        .get(number.wrapping_sub(1))
        .ok_or_else(missing)?;
    let document = match format {
        Format::Markdown => export::markdown(plan),
        Format::Ical => export::icalendar(&run, plan, page(link, 0).await?.zone),
    };
    if as_json {
        print(json!({ "document": document }))
    } else {
        print(document.trim_end_matches('\n'))
    }
    Ok(0)
}
