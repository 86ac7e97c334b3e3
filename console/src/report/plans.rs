//! Plans, the conditions behind them, and their trace.

use waypost_shared::{
    plan::{ChangeKind, Finding, Plan, PlanEntry, PlanReply, PlanRun, Refusal, Revision},
    text::won,
    topic::Topic,
};

use super::{Line, Page, Row, Tone, conditions, fit, route};

const COLUMN: usize = 38;
const GUTTER: &str = " │ ";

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
            let when = item.start.as_deref().unwrap_or("night");
            let remark = if item.hours_unknown { " (hours?)" } else { "" };
            let name = Line::new(Tone::Plain, format!("{}{remark}", item.name));
            let name = fit(name.text(), page.width.saturating_sub(16).min(44));
            page.lines
                .push(Line::new(Tone::Plain, format!("{when} {name} {price:>9}")));

            let hop = item.hop.map(|hop| format!("{} min · ", hop.minutes));
            if !item.why.is_empty() {
                let why = format!("      {}{}", hop.unwrap_or_default(), item.why);
                page.lines.push(Line::new(Tone::Quiet, why));
            }
        }
    }
}

/// What a follow-up did to its plan.
fn revision(page: &mut Page, revision: &Revision) {
    page.say(
        Tone::Heading,
        format!("Changes to plan {} of run {}", revision.plan, revision.run),
    );
    changes(page, revision);
}

pub fn changes(page: &mut Page, revision: &Revision) {
    for change in &revision.changes {
        let (tone, sign) = match change.kind {
            ChangeKind::Removed => (Tone::Bad, '-'),
            ChangeKind::Added => (Tone::Good, '+'),
            _ => (Tone::Plain, '·'),
        };
        page.say(tone, format!("{sign} {}", change.text));
    }
    if revision.changes.is_empty() {
        page.say(
            Tone::Plain,
            "None: the plan meets the new conditions as it is.",
        );
    }
}

fn reason(page: &mut Page, _: usize, plan: &Plan) {
    page.say(
        Tone::Plain,
        format!("{} {}", plan.reason, plan.includes).trim_end(),
    );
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

pub fn refusal(page: &mut Page, refusal: &Refusal) {
    page.say(Tone::Bad, format!("{} [{}]", refusal.reason, refusal.code));
    for suggestion in &refusal.suggestions {
        page.say(Tone::Good, format!("→ {suggestion}"));
    }
}

/// The plans stand side by side where they fit.
pub fn reply(page: &mut Page, reply: &PlanReply) {
    conditions::show(page, reply);
    if let Some(changed) = &reply.revision {
        revision(page, changed);
    }
    if let Some(refused) = &reply.refusal {
        refusal(page, refused);
    }
    let across = ((page.width + 3) / (COLUMN + 3)).clamp(1, reply.plans.len().max(1));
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
        let parts: [fn(&mut Page, usize, &Plan); 3] = [
            itinerary,
            |page, _, plan| route::map(page, plan, route::USUAL_HEIGHT),
            reason,
        ];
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
        .about(Topic::PlanRun {
            id: run.id.to_string(),
        })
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
    page.namesakes(&finding.matches);
}
