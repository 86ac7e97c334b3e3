//! Plans, the conditions behind them, and their trace.

use waypost_shared::{
    plan::{Finding, Plan, PlanEntry, PlanReply, PlanRun},
    search::Category,
    text::won,
};

use super::{Line, Page, Row, Subject, Tone, fit, route};

const COLUMN: usize = 38;
const GUTTER: &str = " │ ";

fn conditions(page: &mut Page, reply: &PlanReply) {
    let conditions = &reply.conditions;
    let marked = |name: &str, text: String| {
        if reply.assumed.iter().any(|assumed| assumed == name) {
            text + " (assumed)"
        } else {
            text
        }
    };
    let listed = |label: &str, names: &[String]| {
        (!names.is_empty()).then(|| format!("{label} {}", names.join(", ")))
    };
    let window = conditions
        .start_between
        .map(|[first, last]| format!("starting {first} to {last}"));
    let ages = if conditions.child_ages.is_empty() {
        String::new()
    } else {
        format!(" aged {:?}", conditions.child_ages)
    };
    let parts = [
        conditions.region.clone().map(|region| {
            marked(
                "region",
                conditions
                    .area
                    .iter()
                    .fold(region, |region, area| format!("{region} {area}")),
            )
        }),
        conditions
            .start_date
            .map(|date| marked("start_date", format!("from {date}")))
            .or(window),
        Some(marked(
            "days",
            format!(
                "{} day{}",
                conditions.days,
                if conditions.days == 1 { "" } else { "s" }
            ),
        )),
        Some(marked("adults", format!("adults {}", conditions.adults))),
        (conditions.children > 0).then(|| {
            marked(
                "children",
                format!("children {}{ages}", conditions.children),
            )
        }),
        Some(marked("pace", conditions.pace.to_string())),
        conditions
            .budget
            .map(|budget| format!("within {}", won(budget))),
        listed("must have", &conditions.include),
        listed("without", &conditions.exclude),
        listed("likes", &conditions.tastes),
    ];
    page.say(
        Tone::Plain,
        format!(
            "Understood: {}",
            parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
        ),
    );
    listed("Not understood:", &reply.unread)
        .iter()
        .chain(&reply.notes)
        .for_each(|warning| page.say(Tone::Warning, warning));
}

fn itinerary(page: &mut Page, number: usize, plan: &Plan) {
    page.lines.push(Line::new(
        Tone::Heading,
        format!("{number}. {}", plan.title),
    ));
    page.lines
        .push(Line::new(Tone::Good, format!("{} in all", won(plan.total))));
    for day in &plan.days {
        page.lines.push(Line::new(
            Tone::Quiet,
            day.date.format("%Y-%m-%d %a").to_string(),
        ));
        for item in &day.items {
            let price = won(item.unit_price * i64::from(item.units));
            let when = item
                .start
                .as_deref()
                .filter(|_| item.category != Category::Lodging)
                .unwrap_or("night");
            let name = Line::new(
                Tone::Plain,
                format!(
                    "{}{}",
                    item.name,
                    if item.hours_unknown { " (hours?)" } else { "" }
                ),
            );
            page.lines.push(Line::new(
                Tone::Plain,
                format!(
                    "{when} {} {price:>9}",
                    fit(name.text(), page.width.saturating_sub(16).min(44))
                ),
            ));
        }
    }
}

fn reason(page: &mut Page, _: usize, plan: &Plan) {
    page.say(Tone::Plain, &plan.reason);
    if !["", "builtin"].contains(&plan.composer.as_str()) {
        page.say(Tone::Quiet, format!("Drafted by {}.", plan.composer));
    }
}

fn side_by_side(page: &mut Page, columns: &[Page]) {
    let rows = columns
        .iter()
        .map(|column| column.lines.len())
        .max()
        .unwrap_or(0);
    page.lines.extend((rows > 0).then(Line::default));
    for row in 0..rows {
        let cells = columns
            .iter()
            .map(|column| fit(column.lines.get(row).map_or("", Line::text), column.width));
        let tones: Vec<_> = columns
            .iter()
            .filter_map(|column| Some(column.lines.get(row)?.tone))
            .collect();
        let tone = if tones.iter().all(|tone| *tone == tones[0]) {
            tones[0]
        } else {
            Tone::Plain
        };
        page.lines.push(Line::new(
            tone,
            cells.collect::<Vec<_>>().join(GUTTER).trim_end(),
        ));
    }
}

/// The plans stand side by side where they fit.
pub fn reply(page: &mut Page, reply: &PlanReply) {
    conditions(page, reply);
    if let Some(refusal) = &reply.refusal {
        page.say(Tone::Bad, format!("{} [{}]", refusal.reason, refusal.code));
        refusal
            .suggestions
            .iter()
            .for_each(|suggestion| page.say(Tone::Good, format!("→ {suggestion}")));
    }
    let across = ((page.width + 3) / (COLUMN + 3)).clamp(1, 3);
    let across = if across < reply.plans.len() {
        1
    } else {
        across
    };
    let width = (page.width + 3) / across - 3;
    // One under another they run off the screen, so all are named first.
    for (number, plan) in (1..)
        .zip(&reply.plans)
        .filter(|_| across < reply.plans.len())
    {
        page.lines.push(Line::new(
            Tone::Good,
            format!("Plan {number}: {:>10}  {}", won(plan.total), plan.title),
        ));
    }
    let numbered: Vec<_> = (1..).zip(&reply.plans).collect();
    for plans in numbered.chunks(across) {
        let parts: [fn(&mut Page, usize, &Plan); 3] =
            [itinerary, |page, _, plan| route::map(page, plan), reason];
        for write in parts {
            let column = |(number, plan): &(usize, &Plan)| {
                let mut column = page.blank(width.min(72));
                write(&mut column, *number, plan);
                column
            };
            let columns: Vec<_> = plans.iter().map(column).collect();
            side_by_side(page, &columns);
        }
    }
    if !reply.id.is_nil() {
        page.say(Tone::Quiet, format!("Run {}", reply.id));
    }
}

pub fn run(page: &mut Page, run: &PlanRun) {
    page.say(
        Tone::Heading,
        format!("{} asked at {}: {}", run.actor, page.time(run.at), run.text),
    );
    reply(page, &run.reply);
    page.heading("Stages");
    let stages = run.trace.stages.iter().map(|stage| {
        Row::new([
            stage.name.clone(),
            stage.by.clone(),
            format!("{:.1}", stage.millis),
            stage.input_tokens.to_string(),
            stage.output_tokens.to_string(),
        ])
    });
    page.table("STAGE|BY|MS|TOKENS IN|OUT", stages, "None.");
    for draft in run
        .trace
        .drafts
        .iter()
        .filter(|draft| !draft.violations.is_empty())
    {
        page.say(
            Tone::Warning,
            format!(
                "A draft by {} in round {} was refused: {}",
                draft.composer,
                draft.round,
                draft.violations.join("; ")
            ),
        );
    }
    page.heading(format!("Candidates for {:?}", run.trace.query));
    let rank = |rank: Option<u32>| rank.map_or("-".into(), |rank| rank.to_string());
    let rows = run.trace.candidates.iter().map(|c| {
        Row::new([
            c.category.to_string(),
            c.name.clone(),
            rank(c.bm25_rank),
            rank(c.vector_rank),
            c.fused_rank.to_string(),
            c.dropped.clone().unwrap_or_default(),
        ])
    });
    page.table("CATEGORY|NAME|BM25|VECTOR|FUSED|DROPPED", rows, "None.");
}

pub fn history(page: &mut Page, runs: &[PlanEntry]) {
    let row = |run: &PlanEntry| {
        let result = run
            .refusal
            .clone()
            .unwrap_or_else(|| format!("{} plans", run.plans));
        let id = if page.width < 120 {
            String::new()
        } else {
            run.id.to_string()
        };
        Row::new([
            page.time(run.at),
            run.actor.clone(),
            result,
            run.text.clone(),
            id,
        ])
        .about(run.id.to_string(), Subject::PlanRun(run.id))
    };
    let rows: Vec<_> = runs.iter().map(row).collect();
    page.heading("Earlier runs");
    page.table(
        if page.width < 120 {
            "WHEN|WHO|RESULT|REQUEST"
        } else {
            "WHEN|WHO|RESULT|REQUEST|RUN"
        },
        rows,
        "None yet.",
    );
}

pub fn finding(page: &mut Page, finding: &Finding) {
    page.say(
        if finding.ok {
            Tone::Good
        } else {
            Tone::Warning
        },
        &finding.verdict,
    );
    finding
        .details
        .iter()
        .for_each(|detail| page.say(Tone::Plain, detail));
}
