//! The search indices and their rebuilds, with a box in which to try a search.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
};
use waypost_shared::{
    command::Command,
    index::{self, Phase, Rebuild},
    search::{Hit, Hits, SearchQuery},
    text::span,
    topic::Topic,
};

use super::{Screen, opening_of_row};
use crate::{
    report::{self, Tone, index::headline},
    state::{Action, Context, Deed, Feed},
    widgets::{
        field::Field,
        panes::{Pane, Panes},
        table::{Cell, Column, Kind, Row},
    },
};

const HITS: usize = 0;
const INDICES: usize = 1;
const REBUILDS: usize = 2;

const HIT_COLUMNS: &[Column] = &[
    Kind::Text.column("NAME"),
    Kind::Label.column("CATEGORY"),
    Kind::Label.column("PLACE"),
    Kind::Id.column("ID"),
    Kind::Fixed.column("SCORE"),
];
const INDEX_COLUMNS: &[Column] = &[
    Kind::Fixed.column("STATE"),
    Kind::Text.column("INDEX"),
    Kind::Fixed.column("KEPT FOR"),
    Kind::Text.column("VECTORS"),
];
const REBUILD_COLUMNS: &[Column] = &[
    Kind::Fixed.column("RUN"),
    Kind::Fixed.column("STARTED"),
    Kind::Label.column("BY"),
    Kind::Label.column("RESULT"),
    Kind::Fixed.column("TOOK"),
    Kind::Fixed.column("LOADED"),
    Kind::Text.column("DETAIL"),
];

pub struct Index {
    panes: Panes,
    field: Field,
    is_typing: bool,
    /// What was last entered.
    query: String,
    hits: Feed<Hits>,
    rebuilds: Feed<Vec<Rebuild>>,
}

impl Default for Index {
    fn default() -> Self {
        let hits = "What a shopper would find for the text in the box.";
        let indices = "The live index, and any that is being built or is kept for a rollback.";
        let rebuilds = "Rebuilds, newest first, with the time of each phase and their snapshots.";
        let mut panes = Panes::new([
            Pane::new("Hits", hits, HIT_COLUMNS).or_saying("Nothing was found."),
            Pane::new("Indices", indices, INDEX_COLUMNS).or_saying("None yet."),
            Pane::new("Rebuilds", rebuilds, REBUILD_COLUMNS).or_saying("None yet."),
        ]);
        panes.focus = INDICES;
        Self {
            panes,
            field: Field::default(),
            is_typing: false,
            query: String::new(),
            hits: Feed::default(),
            rebuilds: Feed::default(),
        }
    }
}

impl Index {
    fn refresh_hits(&mut self, context: &mut Context) {
        self.panes[HITS].is_shown = !self.query.is_empty();
        if self.query.is_empty() {
            return;
        }
        let query = SearchQuery {
            q: self.query.clone(),
            limit: Some(10),
            ..SearchQuery::default()
        };
        self.hits.watch(context, Command::Search { query }, 10);
        let hits = self.hits.data();
        self.panes[HITS].title = match hits.map(|hits| (headline(hits), &hits.note)) {
            Some((headline, Some(note))) => format!("{headline}: {note}"),
            Some((headline, None)) => headline,
            None => "Hits".into(),
        };
        let rows = hits.into_iter().flat_map(|hits| &hits.hits).map(hit_row);
        self.panes[HITS].fill(self.hits.freshness(), rows);
    }
}

impl Screen for Index {
    fn panes(&self) -> &Panes {
        &self.panes
    }

    fn panes_mut(&mut self) -> &mut Panes {
        &mut self.panes
    }

    fn refresh(&mut self, context: &mut Context) {
        self.refresh_hits(context);
        self.rebuilds
            .watch(context, Command::Rebuilds { limit: 20 }, 1);
        let runs = self.rebuilds.data().into_iter().flatten();
        let runs = runs.map(|run| rebuild_row(run, context));
        self.panes[REBUILDS].fill(self.rebuilds.freshness(), runs);

        let status = context.live().map(|summary| &summary.index);
        let indices = status.into_iter().flat_map(|it| &it.indices);
        let indices = indices.map(|index| index_row(index, context));
        self.panes[INDICES].fill(context.freshness(), indices);
        self.panes[REBUILDS].title = match status {
            Some(status) => report::index::outlook(&context.page(0), status).1,
            None => "Rebuilds".into(),
        };
    }

    fn draw(&self, frame: &mut Frame, area: Rect, context: &Context) {
        let [line, rest] =
            Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(area);
        self.panes
            .draw_stacked(&[HITS, INDICES, REBUILDS], frame, rest, context);
        match self.is_typing {
            true => self.field.draw(frame, line, "  Search> "),
            false => self
                .field
                .draw_idle(frame, line, "  Search> ", "press Enter to type"),
        }
    }

    fn actions(&self, context: &Context) -> Vec<Action> {
        const NO_HIT: &str = "Search for something, and select a hit first.";

        let change = |key, label, command| Action::new(key, label, Deed::change(command));
        let hit = self.panes.selected_in(HITS).map(String::from);
        let compare = hit
            .clone()
            .map(|product_id| Deed::Read(Command::CompareProduct { product_id }));
        let write = hit.map(|product_id| Deed::change(Command::ReindexProduct { product_id }));
        let mut runs = self.rebuilds.data().into_iter().flatten();
        let run = runs.find(|run| self.panes.selected_in(REBUILDS) == Some(&run.id.to_string()));
        let snapshot = run.and_then(|run| run.snapshot.clone());
        let restore = snapshot.map(|snapshot| Deed::change(Command::Restore { snapshot }));

        let status = context
            .live()
            .map(|it| it.index.clone())
            .unwrap_or_default();
        let is_rebuilding = status.rebuild.is_some_and(|run| !run.phase.is_over());
        let has_previous = status.indices.iter().any(|it| it.state == "previous");
        vec![
            Action::given('o', "compare", compare, NO_HIT),
            Action::given('e', "index again", write, NO_HIT),
            Action::given(
                's',
                "restore snapshot",
                restore,
                "Select a rebuild that has one first.",
            ),
            change('r', "reindex", Command::Reindex),
            change('c', "cancel rebuild", Command::CancelRebuild)
                .only_if(is_rebuilding, "No rebuild is running."),
            change('b', "roll back", Command::Rollback)
                .only_if(has_previous, "No previous index is kept."),
            Action::new('w', "why missing?", Deed::Begin("compare ".into())),
            change('a', "audit", Command::Audit { repair: true }),
            Action::own('i', "search"),
        ]
    }

    fn act(&mut self, _: char, _: &mut Context) {
        self.is_typing = true;
    }

    fn opening(&self) -> Option<Deed> {
        opening_of_row(&self.panes).or(Some(Deed::Own('i')))
    }

    fn is_typing(&self) -> bool {
        self.is_typing
    }

    fn type_key(&mut self, key: KeyEvent, _: &mut Context) {
        match key.code {
            KeyCode::Esc | KeyCode::Down => self.is_typing = false,
            KeyCode::Enter => {
                self.query = self.field.enter().replace('\n', " ");
                self.hits = Feed::default();
                self.is_typing = false;
                self.panes.focus = if self.query.is_empty() { INDICES } else { HITS };
                self.panes.table_mut().let_go();
            }
            _ => self.field.press(key),
        }
    }

    fn paste(&mut self, text: &str) -> bool {
        self.is_typing = true;
        self.field.paste(text);
        true
    }
}

fn hit_row(hit: &Hit) -> Row {
    let cells = [
        Cell::from(&hit.name),
        Cell::from(hit.category.as_str()),
        Cell::from(format!("{} {}", hit.region, hit.district)),
        Cell::from(&hit.product_id),
        Cell::ordered(format!("{:.3}", hit.score), (hit.score * 1e6) as i64),
    ];
    let id = hit.product_id.clone();
    Row::new(&id, cells).about([Topic::Product { id }])
}

fn index_row(index: &index::Index, context: &Context) -> Row {
    let kept_for = index
        .retire_at
        .map(|at| context.until(at))
        .unwrap_or_default();
    let cells = [&index.state, &index.name, &kept_for, &index.model];
    Row::new(&index.name, cells.map(Cell::from))
}

fn rebuild_row(run: &Rebuild, context: &Context) -> Row {
    let took = (run.finished_at.unwrap_or(context.shown_now()) - run.started_at).num_seconds();
    let cells = [
        Cell::ordered(run.id.to_string(), run.id),
        Cell::at(context.time(run.started_at), run.started_at),
        Cell::from(&run.requested_by),
        Cell::from(run.phase.as_str()),
        Cell::ordered(span(took), took),
        Cell::ordered(report::index::loaded(run), run.loaded as i64),
        Cell::from(report::index::detail(run)),
    ];
    Row::new(run.id, cells).toned(match run.phase {
        Phase::Failed => Tone::Bad,
        _ => Tone::Plain,
    })
}
