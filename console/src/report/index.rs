//! Indices, rebuilds and search results.

use waypost_shared::{
    index::{Comparison, IndexStatus, Rebuild},
    search::{Hits, Suggestions},
    text::{counted, grouped, span, won},
    topic::Topic,
};

use super::{Page, Row, Tone};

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
    let (tone, outlook) = outlook(page, index);
    page.say(tone, outlook);
}

/// The running rebuild, or else the next.
pub fn outlook(page: &Page, index: &IndexStatus) -> (Tone, String) {
    let running = index.rebuild.as_ref().filter(|run| !run.phase.is_over());
    match (running, index.next_run) {
        (Some(run), _) => (Tone::Good, progress_bar(run)),
        (None, Some(next)) => {
            let time = page.time(next);
            let wait = page.until(next);
            let next = format!("The next rebuild is at {time}, in {wait}.");
            (Tone::Plain, next)
        }
        (None, None) => (Tone::Plain, "No rebuild is scheduled.".into()),
    }
}

pub fn loaded(run: &Rebuild) -> String {
    let loaded = grouped(run.loaded as i64);
    match run.parked {
        0 => loaded,
        parked => format!("{loaded} +{parked} parked"),
    }
}

/// Its error or the time of each phase, and its snapshot.
pub fn detail(run: &Rebuild) -> String {
    let phases = run.phases.iter();
    let phases = Vec::from_iter(phases.map(|time| format!("{} {:.1}s", time.phase, time.seconds)));
    let detail = run.error.clone().unwrap_or(phases.join(", "));
    match &run.snapshot {
        Some(snapshot) => format!("{detail}; snapshot {snapshot}"),
        None => detail,
    }
}

pub fn history(page: &mut Page, runs: &[Rebuild]) {
    let row = |run: &Rebuild| {
        let took = run.finished_at.unwrap_or(page.now) - run.started_at;
        Row::new([
            run.id.to_string(),
            page.time(run.started_at),
            run.requested_by.clone(),
            run.phase.to_string(),
            span(took.num_seconds()),
            loaded(run),
            detail(run),
        ])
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
    page.namesakes(&comparison.matches);
}

/// Such as `12 hits for 해운대 맛집, around 해운대`.
pub fn headline(hits: &Hits) -> String {
    let mut line = counted(hits.total.max(hits.hits.len() as u64), "hit");
    if let Some(corrected) = &hits.corrected {
        line += &format!(" for {corrected} instead");
    }
    if let Some(area) = &hits.area {
        line += &format!(", around {area}");
    }
    line
}

pub fn hits(page: &mut Page, hits: &Hits) {
    page.say(Tone::Heading, headline(hits));
    if let Some(note) = &hits.note {
        page.say(Tone::Warning, note);
    }
    if hits.hits.is_empty() {
        return;
    }
    let rows = hits.hits.iter().map(|hit| {
        let distance = hit
            .distance_m
            .map(|it| format!(", {} m", grouped(it.into())));
        let cells = [
            hit.name.clone(),
            hit.category.to_string(),
            format!(
                "{} {}{}",
                hit.region,
                hit.district,
                distance.unwrap_or_default()
            ),
            hit.lowest_price.map(won).unwrap_or_default(),
            hit.date
                .or(hit.next_date)
                .map(|it| it.to_string())
                .unwrap_or_default(),
            hit.product_id.clone(),
        ];
        Row::new(cells).about(Topic::Product {
            id: hit.product_id.clone(),
        })
    });
    page.table("NAME|CATEGORY|PLACE|PRICE|FROM|ID", rows, "");
    for facets in [&hits.facets.category, &hits.facets.district] {
        let counts = facets.iter().map(|it| format!("{} {}", it.value, it.count));
        if facets.len() > 1 {
            page.say(Tone::Quiet, Vec::from_iter(counts).join(" · "));
        }
    }
}

pub fn suggestions(page: &mut Page, found: &Suggestions) {
    if let Some(corrected) = &found.corrected {
        page.say(Tone::Warning, format!("For {corrected} instead:"));
    }
    found
        .suggestions
        .iter()
        .for_each(|suggestion| page.say(Tone::Plain, suggestion));
}
