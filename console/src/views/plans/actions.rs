//! What support can do to an item, to a plan and to a run.

use waypost_shared::command::Command;

use super::{HISTORY, Plans, draft::Draft};
use crate::{
    report::{export, route},
    state::{Action, Context, Deed},
    views::Details,
};

const NO_PLAN: &str = "Ask for a trip first.";
const NO_RUN: &str = "Ask for a trip, or select an earlier run, first.";
const NO_ITEM: &str = "Select an item with ↓ first.";

pub fn all(view: &Plans, context: &Context) -> Vec<Action> {
    let is_in_history = view.panes.focus == HISTORY;
    let draft = view.draft().filter(|_| !is_in_history);
    let selected_run = view
        .panes
        .selected_in(HISTORY)
        .and_then(|id| id.parse().ok());
    let refused_run = view
        .reply
        .as_ref()
        .map(|reply| reply.id)
        .filter(|_| !is_in_history);
    let run = selected_run.or(draft.map(Draft::run)).or(refused_run);
    let number = draft.map_or(1, |draft| draft.number);

    let mut actions = Vec::new();
    if !is_in_history {
        let item = view.selected_item();
        let of_item = |key, label| Action::own(key, label).only_if(item.is_some(), NO_ITEM);
        let is_pinned = draft
            .zip(item)
            .is_some_and(|(draft, item)| draft.is_pinned(item));
        let is_revised = draft.is_some_and(|draft| draft.earlier_total().is_some());
        actions.extend([
            of_item('s', "swap"),
            of_item('i', "pin").only_if(!is_pinned, "It is pinned already."),
            of_item('d', "drop"),
            Action::own('u', "undo").only_if(is_revised, "This plan has not been changed."),
            Action::given('m', "copy message", draft.map(copying), NO_PLAN),
            Action::given('e', "save", draft.map(|it| saving(it, context)), NO_PLAN),
        ]);
    }
    let has_a_plan = draft.is_some() || selected_run.is_some();
    let hold = run.map(|id| Deed::Begin(format!("hold-plan {id} {number} ")));
    actions.extend([
        Action::own('v', "follow-up").only_if(has_a_plan, NO_RUN),
        Action::given(
            't',
            "trace",
            run.map(|id| Deed::Read(Command::PlanRun { id })),
            NO_RUN,
        ),
        Action::given(
            'c',
            "still bookable?",
            run.map(|id| Deed::Read(Command::Recheck { id })),
            NO_RUN,
        ),
        Action::given(
            'w',
            "why…",
            run.map(|id| Deed::Begin(format!("why {id} "))),
            NO_RUN,
        ),
        Action::given('h', "hold", hold, NO_RUN).only_if(has_a_plan, NO_PLAN),
        Action::given(
            'o',
            "route map",
            draft.map(|it| mapping(it, context)),
            NO_PLAN,
        ),
    ]);
    actions
}

fn copying(draft: &Draft) -> Deed {
    Deed::Copy {
        what: "the plan, as a message for the customer".into(),
        text: export::message(&draft.reply, draft.plan()),
    }
}

fn saving(draft: &Draft, context: &Context) -> Deed {
    let time = context.now().with_timezone(&context.zone());
    Deed::Save {
        name: format!("plan-{}-{}.txt", time.format("%Y%m%d-%H%M%S"), draft.number),
        contents: (export::message(&draft.reply, draft.plan()) + "\n").into(),
    }
}

fn mapping(draft: &Draft, context: &Context) -> Deed {
    let (width, height) = Details::room(context);
    let mut page = context.page(width.into());
    route::map(
        &mut page,
        draft.plan(),
        height.saturating_sub(1).max(route::USUAL_HEIGHT),
    );
    let mut lines = Vec::from_iter(page.lines.iter().map(|line| line.text().to_owned()));
    if lines.is_empty() {
        lines.push("The plan has no two places to draw a route between.".into());
    }
    Deed::ReadLines("Route".into(), lines)
}
