//! A request for a trip, its three plans, and the follow-ups that change them.

mod actions;
mod draft;
mod draw;

use std::{cell::Cell as Remembered, rc::Rc};

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::{Frame, layout::Rect};
use uuid::Uuid;
use waypost_shared::{
    Instant,
    command::Command,
    plan::{FollowUp, Item, PlanEntry, PlanReply, PlanRun, Refusal},
    text::counted,
    topic::Topic,
};

use self::draft::Draft;
use super::{Screen, let_go, opening_of_row, topics_of_row, travel_in_table};
use crate::{
    link::LinkError,
    report::Tone,
    state::{Action, Context, Deed, Feed, Freshness, Pending},
    widgets::{
        field::Field,
        motion,
        panes::{Pane, Panes},
        table::{Cell, Column, Kind, Row},
    },
};

const PLANS: usize = 0;
const HISTORY: usize = 1;

const RUNS_LISTED: u32 = 30;
const ITEMS_A_PAGE: usize = 5;
const HISTORY_COLUMNS: &[Column] = &[
    Kind::Fixed.column("WHEN"),
    Kind::Label.column("WHO"),
    Kind::Label.column("RESULT"),
    Kind::Text.column("REQUEST"),
    Kind::Id.optional("RUN"),
];

pub struct Plans {
    panes: Panes,
    trip: Field,
    change: Field,
    typing: Option<Typing>,
    work: Option<Work>,
    history: Feed<Vec<PlanEntry>>,

    /// The answer to the request, before any follow-up.
    reply: Option<Rc<PlanReply>>,
    drafts: Vec<Draft>,
    /// A place in `drafts`, and one among that plan's items.
    current: usize,
    item: Option<usize>,
    /// Why the last follow-up changed nothing.
    refusal: Option<Refusal>,
    /// The first line of the current plan, as last drawn.
    top: Remembered<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Typing {
    Trip,
    Change,
}

enum Work {
    Planning(Pending<PlanReply>),
    /// With the place of the draft that is being changed.
    Revising(Pending<PlanReply>, usize),
    /// With whether a follow-up is to be typed next.
    Loading(Pending<PlanRun>, bool),
}

impl Default for Plans {
    fn default() -> Self {
        let plans = "The plans for the request in the box. ← and → choose one, and ↑ and ↓ an item \
                     in it. Minutes before a time are the journey to it. + marks what the last \
                     follow-up added, and * what is pinned.";
        let history = "Earlier requests and follow-ups. Enter brings one back.";
        Self {
            panes: Panes::new([
                Pane::new("Plans", plans, &[]),
                Pane::new("Earlier runs", history, HISTORY_COLUMNS).or_saying("None yet."),
            ]),
            trip: Field::default(),
            change: Field::default(),
            typing: None,
            work: None,
            history: Feed::default(),
            reply: None,
            drafts: Vec::new(),
            current: 0,
            item: None,
            refusal: None,
            top: Remembered::new(0),
        }
    }
}

impl Plans {
    pub fn start_typing(&mut self) {
        self.typing = Some(Typing::Trip);
    }

    pub fn trip(&mut self) -> &mut Field {
        &mut self.trip
    }

    pub fn load(&mut self, id: Uuid, context: &mut Context) {
        self.typing = None;
        self.work = Some(Work::Loading(context.ask(Command::PlanRun { id }), false));
    }

    /// Sends a request, or a follow-up. An earlier one that is still out is forgotten.
    pub fn send(&mut self, command: Command, context: &mut Context) {
        if let Err(why) = context.allows(command.permission()) {
            return context.say(Tone::Warning, why);
        }
        let revised = match &command {
            Command::Revise { id, follow_up } => {
                let is_it = |it: &Draft| it.run() == *id && it.number == follow_up.plan;
                self.drafts.iter().position(is_it)
            }
            Command::Plan { text, .. } => {
                self.trip.show(text);
                None
            }
            _ => None,
        };
        self.refusal = None;
        self.work = Some(match revised {
            Some(place) => Work::Revising(context.ask(command), place),
            None => Work::Planning(context.ask(command)),
        });
    }

    fn follow_up(&mut self, follow_up: FollowUp, context: &mut Context) {
        let Some(draft) = self.draft() else {
            return;
        };
        if self.work.is_some() {
            return context.say(Tone::Plain, "Wait for the answer that is on its way.");
        }
        let id = draft.run();
        let plan = draft.number;
        let follow_up = FollowUp { plan, ..follow_up };
        self.send(Command::Revise { id, follow_up }, context);
    }

    fn draft(&self) -> Option<&Draft> {
        self.drafts.get(self.current)
    }

    fn item_count(&self) -> usize {
        self.draft().map_or(0, |draft| draft.plan().items().count())
    }

    fn selected_item(&self) -> Option<&Item> {
        let item = self.item.filter(|_| self.panes.focus == PLANS)?;
        self.draft()?.plan().items().nth(item)
    }

    fn show(&mut self, reply: PlanReply) {
        let reply = Rc::new(reply);
        self.drafts = Draft::all_of(&reply);
        self.reply = Some(reply);
        self.current = 0;
        self.item = None;
        self.refusal = None;
        self.panes.focus = PLANS;
    }

    fn take_answer(&mut self) -> Option<Result<Instant, LinkError>> {
        match self.work.as_ref()? {
            Work::Planning(pending) => Some(pending.take()?.map(|received| {
                self.show(received.reply);
                received.made_at
            })),
            &Work::Revising(ref pending, place) => Some(pending.take()?.map(|received| {
                match received.reply.plans.is_empty() {
                    true => self.refusal = received.reply.refusal,
                    false => {
                        self.drafts[place].revise(received.reply);
                        self.change.set("");
                    }
                }
                received.made_at
            })),
            &Work::Loading(ref pending, is_to_be_changed) => {
                Some(pending.take()?.map(|received| {
                    let run = received.reply;
                    if run.reply.revision.is_none() {
                        self.trip.show(&run.text);
                    }
                    self.show(run.reply);
                    if is_to_be_changed && !self.drafts.is_empty() {
                        self.typing = Some(Typing::Change);
                    }
                    run.at
                }))
            }
        }
    }

    fn travel_in_plans(&mut self, key: KeyCode) -> bool {
        let last_plan = self.drafts.len().saturating_sub(1);
        match (key, motion(key, ITEMS_A_PAGE), self.item) {
            (KeyCode::Left, ..) => self.current = self.current.saturating_sub(1),
            (KeyCode::Right, ..) => self.current = (self.current + 1).min(last_plan),
            (_, None, _) => return false,
            (_, Some(-1), None | Some(0)) => {
                self.item = None;
                self.typing = Some(if self.drafts.is_empty() {
                    Typing::Trip
                } else {
                    Typing::Change
                });
            }
            _ if self.drafts.is_empty() => self.panes.travel(1),
            (_, Some(1), None) => self.item = Some(0),
            (_, Some(step), item) => {
                self.item = Some(item.unwrap_or(0).saturating_add_signed(step))
            }
        }
        true
    }
}

impl Screen for Plans {
    fn panes(&self) -> &Panes {
        &self.panes
    }

    fn panes_mut(&mut self) -> &mut Panes {
        &mut self.panes
    }

    fn refresh(&mut self, context: &mut Context) {
        if let Some(outcome) = self.take_answer() {
            self.work = None;
            self.history.hasten();
            match outcome {
                Ok(made_at) => self.panes[PLANS].freshness = Freshness::fixed(made_at),
                Err(error) => context.say(Tone::Bad, error.to_string()),
            }
        }
        self.item = self
            .item
            .zip(self.item_count().checked_sub(1))
            .map(|(item, last)| item.min(last));

        self.history
            .watch(context, Command::Plans { limit: RUNS_LISTED }, 2);
        let runs = self.history.data().into_iter().flatten();
        let rows = runs.map(|run| history_row(run, context));
        self.panes[HISTORY].fill(self.history.freshness(), rows);
        if !self.panes.filter().is_empty() {
            self.panes.focus = HISTORY;
        }
    }

    fn draw(&self, frame: &mut Frame, area: Rect, context: &Context) {
        draw::plans(self, frame, area, context);
    }

    fn actions(&self, context: &Context) -> Vec<Action> {
        actions::all(self, context)
    }

    fn act(&mut self, key: char, context: &mut Context) {
        let ids = Vec::from_iter(self.selected_item().map(|item| item.sku_id.clone()));
        let nothing = FollowUp::default();
        let run = self
            .panes
            .selected_in(HISTORY)
            .and_then(|id| id.parse().ok());
        match (key, run) {
            ('s', _) => self.follow_up(
                FollowUp {
                    swap: ids,
                    ..nothing
                },
                context,
            ),
            ('i', _) => self.follow_up(
                FollowUp {
                    pin: ids,
                    ..nothing
                },
                context,
            ),
            ('d', _) => self.follow_up(
                FollowUp {
                    drop: ids,
                    ..nothing
                },
                context,
            ),
            ('u', _) => {
                self.refusal = None;
                self.drafts[self.current].undo();
            }
            ('v', Some(id)) => {
                self.work = Some(Work::Loading(context.ask(Command::PlanRun { id }), true))
            }
            ('v', None) => self.typing = Some(Typing::Change),
            _ => self.start_typing(),
        }
    }

    fn travel(&mut self, key: KeyCode, _: &Context) -> bool {
        match self.panes.focus {
            PLANS => self.travel_in_plans(key),
            _ => travel_in_table(&mut self.panes, key),
        }
    }

    fn topics(&self) -> Vec<Topic> {
        if self.panes.focus == HISTORY {
            return topics_of_row(&self.panes);
        }
        let mut topics = Vec::new();
        if let Some(item) = self.selected_item() {
            topics.push(Topic::Product {
                id: item.product_id.clone(),
            });
            topics.push(Topic::Showing {
                id: item.sku_id.clone(),
            });
        }
        topics.extend(self.draft().map(|it| Topic::PlanRun {
            id: it.run().to_string(),
        }));
        topics
    }

    fn opening(&self) -> Option<Deed> {
        let why = self.draft().zip(self.selected_item()).map(|(draft, item)| {
            Deed::Read(Command::Why {
                id: draft.run(),
                product: item.product_id.clone(),
            })
        });
        why.or(opening_of_row(&self.panes))
            .or(Some(Deed::Own('\n')))
    }

    fn go_back(&mut self) {
        let_go(&mut self.panes);
        self.panes.focus = PLANS;
        self.item = None;
    }

    fn is_typing(&self) -> bool {
        self.typing.is_some()
    }

    fn type_key(&mut self, key: KeyEvent, context: &mut Context) {
        match (self.typing, key.code) {
            (_, KeyCode::Esc) => self.typing = None,
            (Some(Typing::Change), KeyCode::Up) => self.typing = Some(Typing::Trip),
            (Some(Typing::Trip), KeyCode::Down) if self.trip.is_recalling() => self.trip.press(key),
            (Some(Typing::Trip), KeyCode::Down) if !self.drafts.is_empty() => {
                self.typing = Some(Typing::Change)
            }
            (_, KeyCode::Down | KeyCode::PageDown) => {
                self.typing = None;
                self.panes.focus = PLANS;
                self.item = None;
                self.travel_in_plans(KeyCode::Down);
            }
            // With nothing typed, the arrows choose the plan that a follow-up is for.
            (Some(Typing::Change), KeyCode::Left | KeyCode::Right)
                if self.change.typed().is_empty() =>
            {
                self.travel_in_plans(key.code);
            }
            (Some(Typing::Change), KeyCode::Enter) => {
                let text = self.change.enter();
                if !text.is_empty() {
                    self.follow_up(
                        FollowUp {
                            text,
                            ..FollowUp::default()
                        },
                        context,
                    );
                }
            }
            (Some(Typing::Change), _) => self.change.press(key),
            (_, KeyCode::Enter) => {
                let text = self.trip.enter();
                if !text.is_empty() {
                    self.send(Command::Plan { text, today: None }, context);
                }
            }
            _ => self.trip.press(key),
        }
    }

    fn paste(&mut self, text: &str) -> bool {
        match self.typing.get_or_insert(Typing::Trip) {
            Typing::Trip => self.trip.paste(text),
            Typing::Change => self.change.paste(text),
        }
        true
    }
}

fn history_row(run: &PlanEntry, context: &Context) -> Row {
    let plans = counted(run.plans.into(), "plan");
    let id = run.id.to_string();
    let cells = [
        Cell::at(context.time(run.at), run.at),
        Cell::from(&run.actor),
        Cell::from(run.refusal.as_ref().unwrap_or(&plans)),
        Cell::from(&run.text),
        Cell::from(&id),
    ];
    Row::new(&id, cells).about([Topic::PlanRun { id }])
}
