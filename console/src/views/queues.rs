//! Outboxes, catalog sources, the other queues, and dead letters.

use ratatui::{Frame, layout::Rect};
use waypost_shared::{
    catalog::job_of,
    command::Command,
    ids::JobName,
    queues::{Cause, DeadLetter, DeadLetters, LetterFilter},
    status::Summary,
    text::{grouped, listed},
};

use super::{Screen, jobs};
use crate::{
    report::{Tone, catalog, letters, status},
    state::{Action, Context, Deed, Feed},
    widgets::{
        panes::{Pane, Panes},
        table::{Cell, Column, Kind, Row},
    },
};

const SOURCES: usize = 0;
const CAUSES: usize = 1;
const LETTERS: usize = 2;
const OTHERS: usize = 3;

const MOST_LETTERS: u32 = 500;
const NO_LETTER: &str = "Select a dead letter or a cause with the arrows first.";

const SOURCE_COLUMNS: &[Column] = &[
    Kind::Text.column("SOURCE"),
    Kind::Count.column("BACKLOG"),
    Kind::Fixed.column("OLDEST"),
    Kind::Count.optional("IN/S"),
    Kind::Count.column("OUT/S"),
    Kind::Fixed.column("DRAINS IN"),
    Kind::Wrapped.column("STATE"),
];
const CAUSE_COLUMNS: &[Column] = &[
    Kind::Label.column("QUEUE"),
    Kind::Label.column("CAUSE"),
    Kind::Count.column("LETTERS"),
];
const LETTER_COLUMNS: &[Column] = &[
    Kind::Fixed.column("PARKED"),
    Kind::Label.column("SOURCE"),
    Kind::Label.column("TYPE"),
    Kind::Text.column("KEY"),
    Kind::Count.column("BEHIND"),
    Kind::Label.optional("CAUSE"),
    Kind::Text.optional("DETAIL"),
    Kind::Id.optional("ID"),
];
const OTHER_COLUMNS: &[Column] = &[Kind::Count.column(""), Kind::Text.column("")];

pub struct Queues {
    panes: Panes,
    letters: Feed<DeadLetters>,
}

impl Default for Queues {
    fn default() -> Self {
        let sources = "Each outbox and catalog source: what waits there, and when it will drain.";
        let causes = "Dead letters by cause. An action here is for all the letters of one cause.";
        let letters = "The newest 500 items that were parked for being bad. BEHIND counts the \
                       later events of the same key, which wait. Enter shows the payload.";
        let others = "What waits in the workers' own queues.";
        Self {
            panes: Panes::new([
                Pane::new("Sources", sources, SOURCE_COLUMNS).or_saying("None measured yet."),
                Pane::new("Causes", causes, CAUSE_COLUMNS),
                Pane::new("Dead letters", letters, LETTER_COLUMNS),
                Pane::new("Other queues", others, OTHER_COLUMNS),
            ]),
            letters: Feed::default(),
        }
    }
}

impl Queues {
    pub fn show_letters(&mut self) {
        self.panes.set_filter("");
        self.panes.focus = LETTERS;
    }

    fn fill_letters(&mut self, context: &Context) {
        let found = self.letters.data();
        let mut freshness = self.letters.freshness();
        if let Some(found) = found.filter(|it| !it.unreachable.is_empty()) {
            freshness.trouble = Some(format!(
                "{} could not be asked.",
                listed(&found.unreachable)
            ));
        }
        let causes = found.into_iter().flat_map(|it| &it.causes).map(|cause| {
            let cells = [
                Cell::from(&cause.queue),
                Cell::from(&cause.cause),
                Cell::count(cause.count),
            ];
            Row::new(id_of_cause(cause), cells)
        });
        self.panes[CAUSES].fill(self.letters.freshness(), causes);
        self.panes[CAUSES].is_shown = !self.panes[CAUSES].table.is_empty();
        if self.panes.focus == CAUSES && !self.panes[CAUSES].is_shown {
            self.panes.focus = LETTERS;
        }

        let total = found.map_or(0, |it| it.total);
        let pane = &mut self.panes[LETTERS];
        let rows = found.into_iter().flat_map(|it| &it.letters);
        pane.fill(freshness, rows.map(|letter| letter_row(letter, context)));
        pane.title = format!("Dead letters: {}", grouped(total as i64));
        pane.when_empty = match total {
            0 => "None are parked.".into(),
            _ => "None of the newest 500 match. `:letters --key KEY` searches them all.".into(),
        };
    }

    /// The chosen letters, or all those of the selected cause.
    fn chosen_letters(&self) -> Option<LetterFilter> {
        let found = self.letters.data()?;
        if let [id] = self.panes.chosen_in(CAUSES)[..] {
            let cause = found.causes.iter().find(|it| id_of_cause(it) == id)?;
            return Some(LetterFilter {
                queue: Some(cause.queue.clone()),
                cause: Some(cause.cause.clone()),
                ..LetterFilter::default()
            });
        }
        let ids = self.panes.chosen_in(LETTERS);
        let is_chosen = |letter: &&DeadLetter| ids.contains(&id_of_letter(letter).as_str());
        let chosen = Vec::from_iter(found.letters.iter().filter(is_chosen));
        let queue = &chosen.first()?.queue;
        Some(LetterFilter {
            queue: chosen
                .iter()
                .all(|it| it.queue == *queue)
                .then(|| queue.clone()),
            ids: chosen.iter().map(|letter| letter.id.clone()).collect(),
            ..LetterFilter::default()
        })
    }
}

impl Screen for Queues {
    fn panes(&self) -> &Panes {
        &self.panes
    }

    fn panes_mut(&mut self) -> &mut Panes {
        &mut self.panes
    }

    fn refresh(&mut self, context: &mut Context) {
        let command = Command::DeadLetters {
            filter: LetterFilter::default(),
            limit: MOST_LETTERS,
        };
        self.letters.watch(context, command, 1);
        self.fill_letters(context);

        let summary = context.live();
        let sources = summary.map(source_rows).unwrap_or_default();
        self.panes[SOURCES].fill(context.freshness(), sources);
        let others = summary
            .into_iter()
            .flat_map(|it| status::other_queues(&it.queues));
        let others = others.map(|(name, waiting)| Row::new(name, [count(waiting), name.into()]));
        self.panes[OTHERS].fill(context.freshness(), others);
    }

    fn draw(&self, frame: &mut Frame, area: Rect, context: &Context) {
        let all = [SOURCES, CAUSES, LETTERS, OTHERS];
        self.panes.draw_stacked(&all, frame, area, context);
    }

    fn actions(&self, context: &Context) -> Vec<Action> {
        if self.panes.focus == SOURCES && self.panes.table().has_selection() {
            return jobs::actions(&self.panes.chosen_in(SOURCES), context);
        }
        let filter = self.chosen_letters();
        let for_chosen =
            |command: fn(LetterFilter) -> Command| filter.clone().map(command).map(Deed::change);
        let recent = filter
            .as_ref()
            .and_then(|it| Some((it.queue.as_ref()?, it.cause.as_ref()?)));
        let recent = recent.map(|(queue, cause)| {
            Deed::Begin(format!("retry --queue {queue} --cause {cause} --since 12h"))
        });
        let payload = self.panes.selected_in(LETTERS).and_then(|_| self.opening());
        let why_not = match self.panes.chosen_in(CAUSES).len() {
            2.. => "Act on one cause at a time.",
            _ => NO_LETTER,
        };
        vec![
            Action::given('o', "payload", payload, "Select a dead letter first."),
            Action::given(
                'r',
                "retry",
                for_chosen(|filter| Command::Retry { filter }),
                why_not,
            ),
            Action::given('n', "retry recent", recent, "Select a cause first."),
            Action::given(
                'x',
                "discard",
                for_chosen(|filter| Command::Discard { filter }),
                why_not,
            ),
        ]
    }
}

fn id_of_cause(cause: &Cause) -> String {
    format!("{} {}", cause.queue, cause.cause)
}

fn id_of_letter(letter: &DeadLetter) -> String {
    format!("{} {}", letter.queue, letter.id)
}

fn letter_row(letter: &DeadLetter, context: &Context) -> Row {
    let cells = [
        Cell::at(context.time(letter.parked_at), letter.parked_at),
        Cell::from(&letter.queue),
        Cell::from(letters::kind(letter)),
        Cell::from(&letter.key),
        Cell::count(letter.held_back),
        Cell::from(&letter.cause),
        Cell::from(&letter.detail),
        Cell::from(&letter.id),
    ];
    Row::new(id_of_letter(letter), cells).about([letters::topic(letter)])
}

fn count(number: Option<u64>) -> Cell {
    number.map_or("unknown".into(), Cell::count)
}

fn source_rows(summary: &Summary) -> Vec<Row> {
    let seconds = |seconds: Option<f64>, otherwise| {
        Cell::ordered(
            status::seconds(seconds, otherwise),
            seconds.unwrap_or(0.0) as i64,
        )
    };
    let rate = |per_sec: f64| Cell::count(per_sec.round() as u64);

    let mut rows = Vec::new();
    for source in &summary.sources {
        let job = JobName::relay(&source.name).to_string();
        let (tone, state) = status::relay(source);
        let cells = [
            Cell::from(&job),
            count(source.reachable.then_some(source.backlog)),
            seconds(source.oldest_age_secs, "-"),
            rate(source.in_per_sec),
            rate(source.out_per_sec),
            seconds(source.drain_secs, "not yet"),
            Cell::from(state),
        ];
        rows.push(Row::new(job, cells).toned(tone));
    }
    for source in &summary.catalog_sources {
        let job = job_of(&source.name);
        let (mut tone, mut state) = catalog::state(source, summary);
        if source.parked > 0 {
            state += &format!("; {} parked", source.parked);
        }
        if let Some(report) = &source.last_comparison {
            state += &format!(". {report}");
            tone = if report.withheld.is_some() {
                Tone::Bad
            } else {
                tone
            };
        }
        let cells = [
            Cell::from(&job),
            Cell::count(source.waiting),
            seconds(Some(source.lag_secs), "-"),
            Cell::default(),
            rate(source.per_sec),
            Cell::default(),
            Cell::from(state),
        ];
        rows.push(Row::new(job, cells).toned(tone));
    }
    rows
}
