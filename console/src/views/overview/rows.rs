//! The rows of the first screen's three tables.

use std::cmp::Reverse;

use waypost_shared::{
    sales::Selling,
    status::{Health, State, Summary},
    text::counted,
    topic::Topic,
};

use crate::{
    report::{sales::outlook, status},
    state::Context,
    widgets::{
        bar::bar,
        table::{Cell, Column, Kind, Row},
    },
};

pub const PROBLEM_COLUMNS: &[Column] = &[Kind::Fixed.column(""), Kind::Wrapped.column("")];
pub const SALE_COLUMNS: &[Column] = &[
    Kind::Label.column("SHOW"),
    Kind::Fixed.column("WHEN"),
    Kind::Fixed.column("STOCK"),
    Kind::Count.optional("SOLD"),
    Kind::Count.optional("HELD"),
    Kind::Count.column("FREE"),
    Kind::Count.column("A MIN"),
    Kind::Fixed.column("SELLS OUT"),
    Kind::Count.column("REFUSED"),
];
pub const JOB_COLUMNS: &[Column] = &[
    Kind::Text.column(""),
    Kind::Label.column(""),
    Kind::Fixed.column(""),
    Kind::Text.column(""),
];

/// The rows among the jobs that are no job begin with a space.
pub const HEALTHY_JOBS: &str = " healthy jobs";

pub fn is_a_job(id: &str) -> bool {
    !id.starts_with(' ')
}

pub fn problems(summary: &Summary, context: &Context) -> Vec<Row> {
    let mut rows: Vec<Row> = Vec::new();
    for problem in &summary.problems {
        // Its figures change from second to second, and it is still the same problem.
        let words: String = problem
            .what
            .chars()
            .filter(|c| c.is_alphabetic())
            .take(24)
            .collect();
        let about = problem.about.as_ref().and_then(Topic::id);
        let mut id = format!("{words} {}", about.unwrap_or_default());
        while rows.iter().any(|row| row.id == id) {
            id.push('+');
        }
        let (tone, gravity) = status::gravity(problem);
        let since = problem
            .since
            .map(|at| format!(" (for {})", context.since(at)));
        let what = format!("{}{}", problem.what, since.unwrap_or_default());
        let row = Row::new(id, [gravity.into(), what.into()]).toned(tone);
        rows.push(row.noting(&problem.advice).about(problem.about.clone()));
    }
    rows
}

pub fn sale(selling: &Selling, context: &Context) -> Row {
    let showing = &selling.showing;
    let stock = selling.stock;
    let start = showing.start.as_deref().unwrap_or_default();
    let when = format!("{} {start}", showing.date.format("%m-%d"));
    let share_sold = stock.sold * 1000 / stock.capacity().max(1);
    let bar_width = usize::from(context.size.0)
        .saturating_sub(70)
        .clamp(30, 120)
        / 3;
    let (tone, outlook) = outlook(selling, context.shown_now());
    let cells = [
        Cell::from(&showing.name),
        Cell::ordered(when, showing.date.to_epoch_days().into()),
        Cell::coloured(bar(stock, bar_width), share_sold as i64),
        Cell::count(stock.sold),
        Cell::count(stock.held),
        Cell::count(stock.free),
        Cell::count(selling.last_minute.sold),
        Cell::ordered(
            outlook,
            selling.sells_out_secs.map_or(i64::MAX, |it| it as i64),
        ),
        Cell::count(selling.last_minute.refused),
    ];
    Row::new(selling.sku_id(), cells).toned(tone).about([
        Topic::Showing {
            id: selling.sku_id().into(),
        },
        Topic::Product {
            id: showing.product_id.clone(),
        },
    ])
}

/// Each task as the worker on which it fares worst reports it.
fn tasks(summary: &Summary) -> Vec<&Health> {
    let is_a_chore =
        |name: &str| name.starts_with("watch:") || name.starts_with("forget:") || name == "systemd";
    let all = summary.workers.iter().flat_map(|worker| &worker.tasks);
    let mut tasks =
        Vec::from_iter(all.filter(|it| it.state >= State::Stuck || !is_a_chore(&it.name)));
    tasks.sort_by_key(|task| {
        let is_well = task.state < State::Starting;
        (
            &task.name,
            is_well,
            task.state != State::Ok,
            Reverse(task.state),
        )
    });
    tasks.dedup_by_key(|task| &task.name);
    tasks
}

pub fn jobs(summary: &Summary, lists_healthy_ones: bool, context: &Context) -> Vec<Row> {
    let state_of = |task: &Health| match summary.paused.contains(&task.name) {
        true => State::Paused,
        false => task.state,
    };
    let job = |task: &Health| {
        let state = match state_of(task) {
            State::Ok => "working",
            other => other.as_str(),
        };
        let cells = [&task.name, state, &context.since(task.since), &task.detail];
        Row::new(&task.name, cells.map(Cell::from)).toned(status::tone(state_of(task)))
    };
    let (healthy, ailing): (Vec<_>, Vec<_>) = tasks(summary)
        .into_iter()
        .partition(|task| state_of(task) <= State::Idle);

    let mut rows = Vec::from_iter(ailing.into_iter().map(job));
    let sign = if lists_healthy_ones { '-' } else { '+' };
    let (tone, servers) = status::servers(summary);
    let name = format!("{sign}{}", counted(healthy.len() as u64, "job"));
    let cells = [&name, "healthy", "", &servers].map(Cell::from);
    rows.push(Row::new(HEALTHY_JOBS, cells).toned(tone));
    if lists_healthy_ones {
        rows.extend(healthy.into_iter().map(job));
    }
    for worker in &summary.workers {
        let up = context.since(worker.started_at);
        let cells = [&worker.id, &worker.version, &up, &worker.roles.join(",")];
        rows.push(Row::new(format!(" {}", worker.id), cells.map(Cell::from)));
    }
    rows
}
