//! Indices, rebuilds and search results.

use waypost_shared::{
    index::{Comparison, IndexStatus, Phase, Rebuild},
    search::{Hits, Suggestions},
    text::{grouped, span},
};

use super::{Page, Row, Subject, Tone};

pub fn progress_bar(run: &Rebuild) -> String {
    let filled = (run.loaded * 20)
        .checked_div(run.expected)
        .unwrap_or(0)
        .min(20) as usize;
    let left = run
        .seconds_left
        .map(|seconds| format!(", {} left", span(seconds as i64)))
        .unwrap_or_default();
    let [loaded, expected] = [run.loaded, run.expected].map(|count| grouped(count as i64));
    format!(
        "Rebuild {} [{:-<20}] {}: {loaded} of {expected}{left}",
        run.id,
        "#".repeat(filled),
        run.phase
    )
}

pub fn state(page: &mut Page, index: &IndexStatus) {
    page.heading("Indices");
    let rows = index.indices.iter().map(|index| {
        let retires = index.retire_at.map(|at| page.until(at)).unwrap_or_default();
        Row::new([
            index.state.clone(),
            index.name.clone(),
            retires,
            index.model.clone(),
        ])
    });
    let rows: Vec<_> = rows.collect();
    page.table("STATE|INDEX|KEPT FOR|VECTORS", rows, "None yet.");
    match (
        index.rebuild.as_ref().filter(|run| !run.phase.is_over()),
        index.next_run,
    ) {
        (Some(run), _) => page.say(Tone::Good, progress_bar(run)),
        (None, Some(next)) => page.say(
            Tone::Plain,
            format!(
                "The next rebuild is at {}, in {}.",
                page.time(next),
                page.until(next)
            ),
        ),
        (None, None) => page.say(Tone::Plain, "No rebuild is scheduled."),
    }
}

pub fn history(page: &mut Page, runs: &[Rebuild]) {
    let row = |run: &Rebuild| {
        let phases: Vec<_> = run
            .phases
            .iter()
            .map(|time| format!("{} {:.1}s", time.phase, time.seconds))
            .collect();
        let detail = run.error.clone().unwrap_or(phases.join(", "));
        let took = span((run.finished_at.unwrap_or(page.now) - run.started_at).num_seconds());
        let counts = format!(
            "{}{}",
            grouped(run.loaded as i64),
            if run.parked > 0 {
                format!(" +{} parked", run.parked)
            } else {
                String::new()
            }
        );
        let subject = run
            .snapshot
            .clone()
            .map_or_else(|| Subject::Note(detail.clone()), Subject::Snapshot);
        let detail = run.snapshot.iter().fold(detail, |detail, snapshot| {
            format!("{detail}; snapshot {snapshot}")
        });
        let cells = [
            run.id.to_string(),
            page.time(run.started_at),
            run.requested_by.clone(),
            run.phase.to_string(),
            took,
            counts,
            detail,
        ];
        Row::new(cells)
            .toned(if run.phase == Phase::Failed {
                Tone::Bad
            } else {
                Tone::Plain
            })
            .about(format!("rebuild {}", run.id), subject)
    };
    let rows: Vec<_> = runs.iter().map(row).collect();
    page.heading("Rebuilds");
    page.table(
        "RUN|STARTED|BY|RESULT|TOOK|LOADED|DETAIL",
        rows,
        "None yet.",
    );
}

pub fn comparison(page: &mut Page, comparison: &Comparison) {
    page.say(
        if comparison.in_step {
            Tone::Good
        } else {
            Tone::Warning
        },
        &comparison.verdict,
    );
    let [row, document] = [comparison.row_version, comparison.document_version]
        .map(|version| version.map_or("none".into(), |version| version.to_string()));
    page.say(
        Tone::Plain,
        format!("Row version {row}, document version {document}."),
    );
    let rows = comparison.differences.iter().map(|difference| {
        Row::new([
            difference.field.clone(),
            difference.row.to_string(),
            difference.document.to_string(),
        ])
    });
    page.table("FIELD|ROW|DOCUMENT", rows, "No field differs.");
}

pub fn hits(page: &mut Page, hits: &Hits) {
    hits.note
        .iter()
        .for_each(|note| page.say(Tone::Warning, note));
    let rows = hits.hits.iter().map(|hit| {
        let rank = hit
            .date
            .map_or(format!("{:.3}", hit.score), |date| date.to_string());
        let cells = [
            hit.name.clone(),
            hit.category.to_string(),
            format!("{} {}", hit.region, hit.district),
            hit.product_id.clone(),
            rank,
        ];
        Row::new(cells).about(&hit.product_id, Subject::Product(hit.product_id.clone()))
    });
    let by_date = hits.hits.iter().any(|hit| hit.date.is_some());
    page.table(
        if by_date {
            "NAME|CATEGORY|PLACE|ID|FROM"
        } else {
            "NAME|CATEGORY|PLACE|ID|SCORE"
        },
        rows,
        "Nothing was found.",
    );
}

pub fn suggestions(page: &mut Page, found: &Suggestions) {
    found
        .suggestions
        .iter()
        .for_each(|suggestion| page.say(Tone::Plain, suggestion));
}
