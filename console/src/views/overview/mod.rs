//! The first screen: what is wrong, what is selling, and who is at work.

mod rows;

use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
};
use waypost_shared::{
    command::Command,
    past::{Measure, Past},
    sales::Board,
    topic::Topic,
};

use super::{Screen, jobs, opening_of_row};
use crate::{
    report::{sales::NOTHING_SELLS, status},
    state::{Action, Context, Deed, Feed},
    widgets::{
        graph::Graph,
        panes::{Pane, Panes},
    },
};

const PROBLEMS: usize = 0;
const SALES: usize = 1;
const JOBS: usize = 2;

const GRAPHS: [Measure; 4] = [
    Measure::Sold,
    Measure::Refused,
    Measure::Refunds,
    Measure::LiveHolds,
];
const GRAPH_WIDTH: u16 = 38;
const GRAPH_MINUTES: u32 = 60;
const LEAST_GRAPH_HEIGHT: u16 = 6;
const MOST_GRAPH_HEIGHT: u16 = 22;

pub struct Overview {
    panes: Panes,
    graphs: Pane,
    board: Feed<Board>,
    past: Feed<Past>,
    shows_healthy_jobs: bool,
}

impl Default for Overview {
    fn default() -> Self {
        let problems = "What is wrong, the worst first, and what to do. Enter leads to its cause.";
        let sales = "The showings that buyers came for in the last hour, or that open in the next. \
                     In the bar █ is sold, ▒ held and · free. Rates are of the last minute.";
        let jobs =
            "The workers, their servers and their jobs. Enter on the healthy jobs lists them.";
        Self {
            panes: Panes::new([
                Pane::new("Problems", problems, rows::PROBLEM_COLUMNS).or_saying("All is well."),
                Pane::new("Selling now", sales, rows::SALE_COLUMNS).or_saying(NOTHING_SELLS),
                Pane::new("Workers", jobs, rows::JOB_COLUMNS),
            ]),
            graphs: Pane::new("The last hour", "", &[]),
            board: Feed::default(),
            past: Feed::default(),
            shows_healthy_jobs: false,
        }
    }
}

impl Overview {
    /// Moves the focus to the jobs, and to this one.
    pub fn show_job(&mut self, job: Option<&str>) {
        self.shows_healthy_jobs |= job.is_some();
        self.panes.set_filter("");
        self.panes.focus = JOBS;
        self.panes[JOBS].table.select(job);
    }

    pub fn names_on_sale(&self) -> impl Iterator<Item = String> {
        let showings = self.board.data().into_iter().flat_map(|it| &it.showings);
        showings.map(|selling| selling.showing.name.clone())
    }

    fn draw_graphs(&self, frame: &mut Frame, area: Rect, context: &Context) {
        let inside = self.graphs.draw(frame, area, false, context);
        let Some(past) = self.past.data() else {
            return;
        };
        // With the height for it, two rows of wide graphs show more than one of narrow ones.
        let down = if inside.height >= 2 * (LEAST_GRAPH_HEIGHT + 1) {
            2
        } else {
            1
        };
        let across = usize::from(inside.width / GRAPH_WIDTH).clamp(1, GRAPHS.len() / down);
        let rows = Layout::vertical(vec![Constraint::Fill(1); down]).split(inside);
        let columns = Layout::horizontal(vec![Constraint::Fill(1); across]);
        let cells = rows.iter().flat_map(|row| columns.split(*row).to_vec());
        for (measure, cell) in GRAPHS.into_iter().zip(cells) {
            Graph {
                past,
                measure,
                cursor: None,
            }
            .draw(frame, cell, context);
        }
    }
}

impl Screen for Overview {
    fn panes(&self) -> &Panes {
        &self.panes
    }

    fn panes_mut(&mut self) -> &mut Panes {
        &mut self.panes
    }

    fn refresh(&mut self, context: &mut Context) {
        self.board.watch(context, Command::Sales, 1);
        let past = Command::Past {
            sku_id: None,
            minutes: GRAPH_MINUTES,
        };
        self.past.watch(context, past, 5);
        self.graphs.freshness = self.past.freshness();

        let showings = self.board.data().into_iter().flat_map(|it| &it.showings);
        let sales = showings.map(|selling| rows::sale(selling, context));
        self.panes[SALES].fill(self.board.freshness(), sales);
        self.panes[SALES].title = match self.board.data().map(|board| board.more) {
            Some(more @ 1..) => format!("Selling now, but for {more} quieter ones"),
            _ => "Selling now".into(),
        };

        // A filter is for finding one job among them all.
        let lists_all = self.shows_healthy_jobs || !self.panes.filter().is_empty();
        let summary = context.live();
        let problems = summary.map(|it| rows::problems(it, context));
        let jobs = summary.map(|it| rows::jobs(it, lists_all, context));
        self.panes[PROBLEMS].fill(context.freshness(), problems.unwrap_or_default());
        self.panes[JOBS].fill(context.freshness(), jobs.unwrap_or_default());
        self.panes[JOBS].title = match summary {
            Some(summary) => format!("Workers · {}", status::totals(summary)),
            None => "Workers".into(),
        };
    }

    fn draw(&self, frame: &mut Frame, area: Rect, context: &Context) {
        let all = [PROBLEMS, SALES, JOBS];
        let wanted = all.map(|pane| self.panes[pane].height_at(area.width, context));
        let spare = area.height.saturating_sub(wanted.iter().sum());
        if spare < LEAST_GRAPH_HEIGHT {
            return self.panes.draw_stacked(&all, frame, area, context);
        }
        let [problems, sales, graphs, jobs] = Layout::vertical([
            Constraint::Length(wanted[PROBLEMS]),
            Constraint::Fill(1),
            Constraint::Length(spare.min(MOST_GRAPH_HEIGHT)),
            Constraint::Length(wanted[JOBS]),
        ])
        .areas(area);
        for (pane, area) in all.into_iter().zip([problems, sales, jobs]) {
            self.panes.draw(pane, frame, area, context);
        }
        self.draw_graphs(frame, graphs, context);
    }

    fn actions(&self, context: &Context) -> Vec<Action> {
        let selected = self.panes.table().selected();
        match (
            self.panes.focus,
            selected.and_then(|row| row.topics.first()),
        ) {
            (JOBS, _) => {
                let mut chosen = self.panes.chosen_in(JOBS);
                chosen.retain(|id| rows::is_a_job(id));
                jobs::actions(&chosen, context)
            }
            (SALES, _) => {
                let showings = self.board.data().into_iter().flat_map(|it| &it.showings);
                let mut selling =
                    showings.filter(|it| selected.is_some_and(|row| row.id == it.sku_id()));
                super::showing::sale_actions(selling.next())
            }
            (_, Some(Topic::Job { id })) => jobs::actions(&[id], context),
            (_, Some(Topic::Holder { id })) => {
                let release = Deed::change(Command::ReleaseHolder { holder: id.clone() });
                vec![Action::new('x', "release all holds", release)]
            }
            _ => Vec::new(),
        }
    }

    fn act(&mut self, _: char, _: &mut Context) {
        self.shows_healthy_jobs = !self.shows_healthy_jobs;
    }

    fn opening(&self) -> Option<Deed> {
        match self.panes.selected_in(JOBS) {
            Some(rows::HEALTHY_JOBS) => Some(Deed::Own('+')),
            _ => opening_of_row(&self.panes),
        }
    }
}
