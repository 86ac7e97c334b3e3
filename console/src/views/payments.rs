//! Payments and refunds: their totals by reason, time or showing, and their list.

use chrono::{DurationRound, TimeDelta};
use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    text::{Line, Span},
};
use waypost_shared::{
    Instant,
    command::Command,
    payments::{Grouping, PaymentFilter, PaymentLine, PaymentPage, Scope, Total, Totals},
    text::{counted, won},
    topic::Topic,
};

use super::{Screen, let_go, opening_of_row};
use crate::{
    friction::Question,
    report::{
        Tone,
        payments::{LARGEST_PAGE, state},
    },
    state::{Action, Context, Deed, Feed},
    widgets::{
        panes::{Pane, Panes},
        style,
        table::{Cell, Column, Kind, Row},
    },
};

const TOTALS: usize = 0;
const LINES: usize = 1;

/// In hours. The last is for all time.
const WINDOWS: [Option<i64>; 4] = [Some(24), Some(1), Some(24 * 7), None];

const TOTAL_COLUMNS: &[Column] = &[
    Kind::Text.column(""),
    Kind::Count.column("ORDERS"),
    Kind::Money.column("PAID"),
    Kind::Count.column("REFUNDS"),
    Kind::Money.optional("TO REFUND"),
    Kind::Count.column("OWED"),
    Kind::Money.column("STILL OWED"),
];
const LINE_COLUMNS: &[Column] = &[
    Kind::Fixed.column("AT"),
    Kind::Label.column("OUTCOME"),
    Kind::Money.column("AMOUNT"),
    Kind::Label.column("STATE"),
    Kind::Label.column("PAYER"),
    Kind::Id.column("ORDER"),
    Kind::Label.optional("SHOWING"),
    Kind::Id.optional("PAYMENT"),
];

pub struct Payments {
    panes: Panes,
    /// What the totals are of. Its text is the view's filter, and its start comes from `window`.
    filter: PaymentFilter,
    /// A place in [`WINDOWS`], unless the times were given with the filter.
    window: Option<usize>,
    by: By,
    /// The one of the totals that the list is narrowed to.
    narrowed: Option<Total>,
    /// Of each page that has been turned.
    cursors: Vec<String>,
    /// What the list was last asked for.
    listed: PaymentFilter,
    owed: Feed<Totals>,
    totals: Feed<Totals>,
    page: Feed<PaymentPage>,
}

#[derive(Clone, Copy, PartialEq)]
enum By {
    Reason,
    Time,
    Showing,
}

impl Default for Payments {
    fn default() -> Self {
        let totals = "Sums by reason, time or showing. Enter narrows the list to one of them. A \
                      payment for several showings counts under the first.";
        let lines = "Payments that became orders, and refunds, newest first. The filter searches \
                     all of them, by order, payment, payer or show.";
        let mut panes = Panes::new([
            Pane::new("Totals", totals, TOTAL_COLUMNS).ignoring_filter(),
            Pane::new("Payments", lines, LINE_COLUMNS).ignoring_filter(),
        ]);
        panes.focus = LINES;
        Self {
            panes,
            filter: PaymentFilter::default(),
            window: Some(0),
            by: By::Reason,
            narrowed: None,
            cursors: Vec::new(),
            listed: PaymentFilter::default(),
            owed: Feed::default(),
            totals: Feed::default(),
            page: Feed::default(),
        }
    }
}

impl Payments {
    pub fn list(&mut self, filter: PaymentFilter) {
        self.panes.set_filter(&filter.text);
        self.panes.focus = LINES;
        self.filter = filter;
        self.window = None;
        self.narrowed = None;
    }

    /// The start moves in whole steps, so that the question stays the same from poll to poll.
    fn start_of_window(&self, now: Instant) -> Option<Instant> {
        let Some(window) = self.window else {
            return self.filter.since;
        };
        // What is owed is owed however old it is.
        let hours = WINDOWS[window].filter(|_| self.filter.scope != Scope::Owed)?;
        let step = TimeDelta::minutes(if hours == 1 { 10 } else { 60 });
        (now - TimeDelta::hours(hours)).duration_trunc(step).ok()
    }

    fn grouping(&self, now: Instant) -> Grouping {
        match (
            self.by,
            self.filter.since.map(|since| (now - since).num_hours()),
        ) {
            (By::Reason, _) => Grouping::Reason,
            (By::Showing, _) => Grouping::Showing,
            (By::Time, Some(..3)) => Grouping::Minute,
            (By::Time, Some(..48)) => Grouping::Hour,
            (By::Time, _) => Grouping::Day,
        }
    }

    fn subject(&self, context: &Context) -> String {
        let filter = &self.filter;
        let mut words = String::from(match filter.scope {
            Scope::All => "Payments and refunds",
            Scope::Refunds => "Refunds",
            Scope::Owed => "Refunds owed",
        });
        words.extend(filter.outcome.iter().map(|it| format!(", {it}")));
        words.extend(filter.sku_id.iter().map(|it| format!(" for {it}")));
        words.extend(
            filter
                .since
                .map(|at| format!(" since {}", context.time(at))),
        );
        words.extend(
            filter
                .until
                .map(|at| format!(" until {}", context.time(at))),
        );
        words
    }

    fn lines(&self) -> &[PaymentLine] {
        self.page.data().map_or(&[], |page| &page.payments)
    }

    fn selected_total(&self) -> Option<&Total> {
        let label = self.panes.selected_in(TOTALS)?;
        self.totals
            .data()?
            .groups
            .iter()
            .find(|it| id_of_total(it) == label)
    }

    fn marking(&self) -> Option<Deed> {
        let ids = self.panes.chosen_in(LINES);
        let is_chosen = |line: &&PaymentLine| line.is_owed() && ids.contains(&id_of(line).as_str());
        let owed = Vec::from_iter(self.lines().iter().filter(is_chosen));
        let amount = won(owed.iter().map(|line| line.amount).sum());
        let refunds = counted(owed.len() as u64, "refund");
        let named = owed.iter().map(|line| {
            let payer = line.payer.as_deref().unwrap_or("an unknown payer");
            format!(
                "{} to {payer}, payment {}",
                won(line.amount),
                line.payment_ref
            )
        });
        let question = Question::new(format!("Mark {refunds} of {amount} as paid back?"));
        let ids = Vec::from_iter(owed.iter().filter_map(|line| line.refund_id));
        let has_any = !ids.is_empty();
        has_any.then(|| {
            Deed::asking(
                question.touching(named),
                vec![Command::MarkRefunded { ids }],
            )
        })
    }

    fn owed_line(&self) -> Line<'static> {
        let mut line = Line::raw(" ");
        if let Some(Totals { all, .. }) = self.owed.data() {
            let tone = if all.owed.count > 0 {
                Tone::Warning
            } else {
                Tone::Good
            };
            let owed = format!(
                "Owed in all: {}, {}",
                counted(all.owed.count, "refund"),
                won(all.owed.amount)
            );
            line.push_span(Span::styled(owed, style(tone)));
        }
        line
    }
}

impl Screen for Payments {
    fn panes(&self) -> &Panes {
        &self.panes
    }

    fn panes_mut(&mut self) -> &mut Panes {
        &mut self.panes
    }

    fn refresh(&mut self, context: &mut Context) {
        if self.filter.text != self.panes.filter() {
            self.filter.text = self.panes.filter().into();
            self.narrowed = None;
        }
        self.filter.since = self.start_of_window(context.now());
        let listed = self.narrowed.as_ref().map_or(&self.filter, |it| &it.filter);
        if self.listed != *listed {
            self.listed = listed.clone();
            self.cursors.clear();
        }

        let totals_of = |filter, by| Command::PaymentTotals { filter, by };
        let owed = PaymentFilter {
            scope: Scope::Owed,
            ..PaymentFilter::default()
        };
        let by = self.grouping(context.now());
        let page = Command::Payments {
            filter: self.listed.clone(),
            limit: LARGEST_PAGE,
            cursor: self.cursors.last().cloned(),
        };
        self.owed
            .watch(context, totals_of(owed, Grouping::Reason), 2);
        self.totals
            .watch(context, totals_of(self.filter.clone(), by), 2);
        self.page.watch(context, page, 2);

        let totals = self.totals.data().filter(|it| !it.groups.is_empty());
        let totals = totals.into_iter().flat_map(|it| {
            let all = total_row(&it.all).toned(Tone::Heading);
            [all].into_iter().chain(it.groups.iter().map(total_row))
        });
        self.panes[TOTALS].fill(self.totals.freshness(), totals);
        self.panes[TOTALS].title = format!("{}, by {by}", self.subject(context));

        let lines = self.page.data().into_iter().flat_map(|it| &it.payments);
        let lines = lines.map(|line| line_row(line, context));
        self.panes[LINES].fill(self.page.freshness(), lines);
        let mut title = self
            .narrowed
            .as_ref()
            .map_or("Each of them".into(), |it| format!("Only {}", it.label));
        if !self.cursors.is_empty() || self.page.data().is_some_and(|it| it.next.is_some()) {
            title += &format!(", page {}", self.cursors.len() + 1);
        }
        self.panes[LINES].title = title;
    }

    fn draw(&self, frame: &mut Frame, area: Rect, context: &Context) {
        let wanted = self.panes[TOTALS].height_at(area.width, context);
        let [owed, totals, lines] = Layout::vertical([
            Constraint::Length(1),
            Constraint::Length(wanted.min(area.height * 2 / 5)),
            Constraint::Fill(1),
        ])
        .areas(area);
        frame.render_widget(self.owed_line(), owed);
        self.panes.draw(TOTALS, frame, totals, context);
        self.panes.draw(LINES, frame, lines, context);
    }

    fn actions(&self, _: &Context) -> Vec<Action> {
        let has_next_page = self.page.data().is_some_and(|page| page.next.is_some());
        let next_scope = match self.filter.scope {
            Scope::All => "only owed",
            Scope::Owed => "all refunds",
            Scope::Refunds => "all payments",
        };
        let not_owed = "Select a refund that is owed, or mark several. * marks the whole page.";
        vec![
            Action::given('m', "mark refunded", self.marking(), not_owed),
            Action::own('o', next_scope),
            Action::own('b', "totals by…"),
            Action::own('w', "time window").only_if(
                self.filter.scope != Scope::Owed,
                "What is owed is shown however old it is.",
            ),
            Action::new('e', "export CSV", Deed::Export(self.listed.clone())),
            Action::own('[', "page before")
                .only_if(!self.cursors.is_empty(), "This is the first page."),
            Action::own(']', "next page").only_if(has_next_page, "This is the last page."),
        ]
    }

    fn act(&mut self, key: char, _: &mut Context) {
        match key {
            'o' => {
                self.narrowed = None;
                self.filter.scope = match self.filter.scope {
                    Scope::All => Scope::Owed,
                    Scope::Owed => Scope::Refunds,
                    Scope::Refunds => Scope::All,
                };
            }
            'b' => {
                self.by = match self.by {
                    By::Reason => By::Time,
                    By::Time => By::Showing,
                    By::Showing => By::Reason,
                }
            }
            'w' => {
                self.narrowed = None;
                self.filter.until = None;
                self.window = Some(self.window.map_or(0, |it| (it + 1) % WINDOWS.len()));
            }
            '[' => drop(self.cursors.pop()),
            ']' => self
                .cursors
                .extend(self.page.data().and_then(|page| page.next.clone())),
            _ => {
                self.narrowed = self.selected_total().cloned();
                self.panes.focus = LINES;
            }
        }
        self.panes[LINES].table.let_go();
    }

    fn opening(&self) -> Option<Deed> {
        match self.panes.selected_in(TOTALS) {
            Some(_) => Some(Deed::Own('\n')),
            None => opening_of_row(&self.panes),
        }
    }

    /// First out of one total, and then out of whatever the view was opened for.
    fn go_back(&mut self) {
        if self.panes.table_mut().let_go() && self.panes.focus == LINES {
            return;
        }
        self.panes.focus = TOTALS;
        if self.narrowed.take().is_none() {
            let_go(&mut self.panes);
            self.filter = PaymentFilter::default();
            self.window = self.window.or(Some(0));
        }
    }
}

fn id_of(line: &PaymentLine) -> String {
    match line.refund_id {
        Some(id) => format!("refund {id}"),
        None => format!("order {}", line.order_no),
    }
}

/// Two showings may have the same name and time.
fn id_of_total(total: &Total) -> String {
    let sku_id = total.filter.sku_id.as_deref().unwrap_or_default();
    format!("{} {sku_id}", total.label).trim_end().into()
}

fn total_row(total: &Total) -> Row {
    let mut cells = vec![Cell::from(&total.label)];
    for sum in [total.confirmed, total.refunds, total.owed] {
        cells.extend([Cell::count(sum.count), Cell::money(sum.amount)]);
    }
    let showing = total.filter.sku_id.clone().map(|id| Topic::Showing { id });
    Row::new(id_of_total(total), cells).about(showing)
}

fn line_row(line: &PaymentLine, context: &Context) -> Row {
    let (tone, state) = state(line);
    let cells = [
        Cell::at(context.time(line.at), line.at),
        Cell::from(&line.outcome),
        Cell::money(line.amount),
        Cell::from(state),
        Cell::from(line.payer.as_deref().unwrap_or_default()),
        Cell::from(&line.order_no),
        Cell::from(line.showing.as_deref().unwrap_or_default()),
        Cell::from(&line.payment_ref),
    ];
    let has_an_order = line.refund_id.is_none() || line.outcome.ends_with("cancelled");
    Row::new(id_of(line), cells)
        .toned(tone)
        .about([Topic::Payment {
            id: line.payment_ref.clone(),
        }])
        .about(has_an_order.then(|| Topic::Order {
            id: line.order_no.clone(),
        }))
        .about([Topic::Hold {
            id: line.hold_id.clone(),
        }])
        .about(line.payer.clone().map(|id| Topic::Payer { id }))
        .about(line.sku_id.clone().map(|id| Topic::Showing { id }))
}
