//! Live holds, with their countdowns.

use ratatui::{Frame, layout::Rect};
use waypost_shared::{
    command::Command,
    holds::{HeldItem, Hold, HoldPage},
    text::{counted, grouped, listed},
    topic::Topic,
};

use super::Screen;
use crate::{
    friction::{Question, hold_in_words},
    report::holds::countdown,
    state::{Action, Context, Deed, Feed},
    widgets::{
        panes::{Pane, Panes},
        table::{Cell, Column, Kind, Row},
    },
};

const HOLDS: usize = 0;
const A_PAGE: u32 = 200;
const EXTENSION_SECS: u32 = 900;
const NO_HOLD: &str = "Select a hold with the arrows first.";
const COLUMNS: &[Column] = &[
    Kind::Fixed.column("LEFT"),
    Kind::Label.column("HOLDER"),
    Kind::Label.column("SHOWING"),
    Kind::Count.column("UNITS"),
    Kind::Money.column("TOTAL"),
    Kind::Text.optional("SEATS"),
    Kind::Id.optional("HOLD"),
];

pub struct Holds {
    panes: Panes,
    page: Feed<HoldPage>,
    /// How many holds come before the page, and the filter that this is for.
    offset: u32,
    filter: String,
}

impl Default for Holds {
    fn default() -> Self {
        let about = "Live holds, soonest to lapse first. The filter searches all of them, by \
                     holder, show, SKU, seat or id. Sorting and grouping go by the page shown.";
        let pane = Pane::new("Holds", about, COLUMNS).ignoring_filter();
        Self {
            panes: Panes::new([pane]),
            page: Feed::default(),
            offset: 0,
            filter: String::new(),
        }
    }
}

impl Holds {
    fn holds(&self) -> &[Hold] {
        self.page.data().map_or(&[], |page| &page.holds)
    }

    fn has_next_page(&self) -> bool {
        let total = self.page.data().map_or(0, |page| page.total);
        total > u64::from(self.offset + A_PAGE)
    }

    fn title(&self) -> String {
        let Some(page) = self.page.data() else {
            return "Holds".into();
        };
        // A worker stops counting matches once it has enough.
        let more = if self.has_next_page() && !self.filter.is_empty() {
            " or more"
        } else {
            ""
        };
        let total = format!("{}{more}", grouped(page.total as i64));
        match self.offset as usize + page.holds.len() {
            last if self.offset > 0 || self.has_next_page() => {
                format!("Holds: {} to {last} of {total}", self.offset + 1)
            }
            _ => format!("Holds: {total}"),
        }
    }
}

impl Screen for Holds {
    fn panes(&self) -> &Panes {
        &self.panes
    }

    fn panes_mut(&mut self) -> &mut Panes {
        &mut self.panes
    }

    fn refresh(&mut self, context: &mut Context) {
        if self.filter != self.panes.filter() {
            self.filter = self.panes.filter().into();
            self.offset = 0;
        }
        let command = Command::Holds {
            filter: self.filter.clone(),
            offset: self.offset,
            limit: A_PAGE,
        };
        self.page.watch(context, command, 1);

        let mut rows = Vec::new();
        if let Some(page) = self.page.data() {
            let is_live = |hold: &&Hold| hold.pinned || hold.expires_at > context.shown_now();
            rows.extend(
                page.holds
                    .iter()
                    .filter(is_live)
                    .map(|it| row(it, page, context)),
            );
        }
        self.panes[HOLDS].title = self.title();
        self.panes[HOLDS].when_empty = match self.filter.as_str() {
            "" => "No live holds.".into(),
            _ => "No live hold matches the filter.".into(),
        };
        self.panes[HOLDS].fill(self.page.freshness(), rows);
    }

    fn draw(&self, frame: &mut Frame, area: Rect, context: &Context) {
        self.panes.draw(HOLDS, frame, area, context);
    }

    fn actions(&self, _: &Context) -> Vec<Action> {
        let hold_of = |id: &str| self.holds().iter().find(|it| it.hold_id.to_string() == id);
        let selected = self.panes.selected_in(HOLDS).and_then(hold_of);
        let chosen = Vec::from_iter(self.panes.chosen_in(HOLDS).into_iter().filter_map(hold_of));
        let for_chosen = |headline: String, command: fn(&Hold) -> Command| {
            let named = chosen.iter().map(|hold| hold_in_words(hold));
            let commands = chosen.iter().map(|hold| command(hold)).collect();
            let deed = Deed::asking(Question::new(headline).touching(named), commands);
            (!chosen.is_empty()).then_some(deed)
        };
        let these = counted(chosen.len() as u64, "hold");
        let extend = for_chosen(format!("Give {these} 15 minutes from now?"), |hold| {
            Command::ExtendHold {
                hold_id: hold.hold_id,
                ttl_secs: EXTENSION_SECS,
            }
        });
        let release = for_chosen(
            format!("Release {these}? The items go back on sale."),
            |hold| Command::ReleaseHold {
                hold_id: hold.hold_id,
            },
        );

        let is_one_holders = chosen.iter().all(|hold| hold.holder == chosen[0].holder);
        let holder = chosen.first().map(|hold| hold.holder.clone());
        let release_all = holder.map(|holder| Deed::change(Command::ReleaseHolder { holder }));
        let seat = selected.and_then(|hold| hold.items.first()?.topics().take(2).last());
        vec![
            Action::given('t', "trace", selected.and_then(|_| self.opening()), NO_HOLD),
            Action::given('s', "seat map", seat.map(Deed::Open), NO_HOLD),
            Action::given('e', "extend", extend, NO_HOLD),
            Action::given('x', "release", release, NO_HOLD),
            Action::given('a', "release all of the holder's", release_all, NO_HOLD)
                .only_if(is_one_holders, "These holds are of several holders."),
            Action::own('[', "page before").only_if(self.offset > 0, "This is the first page."),
            Action::own(']', "next page").only_if(self.has_next_page(), "This is the last page."),
        ]
    }

    fn act(&mut self, key: char, _: &mut Context) {
        self.offset = match key {
            '[' => self.offset.saturating_sub(A_PAGE),
            _ => self.offset + A_PAGE,
        };
        self.panes.table_mut().let_go();
    }
}

fn row(hold: &Hold, page: &HoldPage, context: &Context) -> Row {
    let showing = |item: &HeldItem| match (page.names.get(&item.sku_id), item.when()) {
        (Some(name), Some(when)) => format!("{name} ({when})"),
        _ => item.sku_id.clone(),
    };
    let mut showings = Vec::from_iter(hold.items.iter().map(showing));
    showings.dedup();
    let seats = Vec::from_iter(hold.items.iter().flat_map(|item| &item.seats));
    let units: u32 = hold.items.iter().map(|item| item.quantity).sum();
    let (tone, left) = countdown(hold, context.shown_now());
    let id = hold.hold_id.to_string();
    let cells = [
        Cell::at(left, hold.expires_at),
        Cell::from(&hold.holder),
        Cell::from(listed(&showings)),
        Cell::count(units),
        Cell::money(hold.total),
        Cell::from(listed(&seats)),
        Cell::from(&id),
    ];
    let holder = Topic::Holder {
        id: hold.holder.clone(),
    };
    Row::new(&id, cells)
        .toned(tone)
        .about([Topic::Hold { id }, holder])
        .about(hold.items.iter().flat_map(HeldItem::topics))
}
