//! The plans on the screen: side by side where they fit, and otherwise one at a time under a
//! comparison.

use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    style::Stylize,
    text::{Line, Span},
    widgets::Paragraph,
};
use unicode_width::UnicodeWidthStr;
use waypost_shared::{
    Won,
    plan::Item,
    search::Category,
    text::{counted, harmless, span, won},
};

use super::{HISTORY, PLANS, Plans, Typing, Work, draft::Draft};
use crate::{
    report::{self, Page, Tone, conditions, fit, route},
    state::Context,
    widgets::{
        lines,
        panes::{Pane, frame_height},
        scrolled, style,
    },
};

const EXAMPLE: &str = "for example: 8월에 부산, 아이랑 느긋하게, 회는 빼고";
const CHANGE_EXAMPLE: &str = "for example: 첫날 점심 다른 데로, 더 싸게, 한 명 더";
const LEAST_COLUMN: u16 = 40;
const WIDEST_ITEM: usize = 76;
/// A smaller map is a tangle.
const LEAST_MAP: (usize, usize) = (36, 8);

pub fn plans(view: &Plans, frame: &mut Frame, area: Rect, context: &Context) {
    let notes = notes(view, area, context);
    let history = match (view.drafts.is_empty(), view.panes.focus) {
        (true, _) => Constraint::Fill(100),
        (false, HISTORY) => Constraint::Percentage(40),
        (false, _) => Constraint::Length(0),
    };
    let [trip, change, said, plans, history] = Layout::vertical([
        Constraint::Length(1),
        Constraint::Length((!view.drafts.is_empty()).into()),
        Constraint::Length(notes.lines.len() as u16),
        Constraint::Fill((!view.drafts.is_empty()).into()),
        history,
    ])
    .areas(area);
    frame.render_widget(
        Paragraph::new(lines(&notes)),
        said.inner(ratatui::layout::Margin::new(1, 0)),
    );
    view.panes.draw(HISTORY, frame, history, context);
    draw_drafts(view, frame, plans, context);

    let label = format!("  Change plan {}> ", view.current + 1);
    for (typing, field, area, label, example) in [
        (Typing::Trip, &view.trip, trip, "  Trip> ", EXAMPLE),
        (Typing::Change, &view.change, change, &label, CHANGE_EXAMPLE),
    ] {
        let is_typing = view.typing == Some(typing);
        if !is_typing || field.typed().is_empty() {
            field.draw_idle(frame, area, label, example);
        }
        if is_typing {
            field.draw(frame, area, label);
        }
    }
}

/// What is being done, what the last follow-up did, and what was understood.
fn notes(view: &Plans, area: Rect, context: &Context) -> Page {
    let mut page = context.page(area.width.saturating_sub(2).into());
    match &view.work {
        Some(Work::Planning(pending) | Work::Revising(pending, _)) => page.say(
            Tone::Good,
            format!("Planning: {}…", pending.stages().join(" → ")),
        ),
        Some(Work::Loading(..)) => page.say(Tone::Quiet, "Fetching the run…"),
        None => {}
    }
    let Some(reply) = view
        .draft()
        .map(|draft| &draft.reply)
        .or(view.reply.as_ref())
    else {
        return page;
    };
    match (&view.refusal, &reply.revision) {
        (Some(refusal), _) => report::plans::refusal(&mut page, refusal),
        (None, Some(revision)) => report::plans::changes(&mut page, revision),
        (None, None) => {}
    }
    conditions::show(&mut page, reply);
    if let Some(refusal) = &reply.refusal {
        report::plans::refusal(&mut page, refusal);
    }

    let most = usize::from(if view.drafts.is_empty() {
        area.height * 3 / 4
    } else {
        area.height / 4
    })
    .max(2);
    if page.lines.len() > most {
        let hidden = counted((page.lines.len() + 1 - most) as u64, "more line");
        page.lines.truncate(most - 1);
        page.say(
            Tone::Warning,
            format!("… {hidden}. Esc and then t shows them all."),
        );
    }
    page
}

fn draw_drafts(view: &Plans, frame: &mut Frame, area: Rect, context: &Context) {
    let count = view.drafts.len();
    if count == 0 {
        return;
    }
    if area.width >= LEAST_COLUMN * count as u16 {
        let columns = Layout::horizontal(vec![Constraint::Fill(1); count]).split(area);
        for (place, column) in columns.iter().enumerate() {
            draw_draft(view, place, frame, *column, context);
        }
        return;
    }
    let [above, below] =
        Layout::vertical([Constraint::Length(count as u16), Constraint::Fill(1)]).areas(area);
    frame.render_widget(Paragraph::new(comparison(view)), above);
    draw_draft(view, view.current, frame, below, context);
}

fn comparison(view: &Plans) -> Vec<Line<'static>> {
    let line = |(place, draft): (usize, &Draft)| {
        let plan = draft.plan();
        let is_an_outing =
            |it: &&Item| matches!(it.category, Category::Activity | Category::Performance);
        let outings = counted(plan.items().filter(is_an_outing).count() as u64, "outing");
        let travel = travel(draft);
        let sign = if place == view.current { '>' } else { ' ' };
        let total = won(plan.total);
        let text = format!(
            "{sign} {} {total:>10} {outings:>10} {travel:>13}  {}",
            place + 1,
            plan.title
        );
        let line = Line::raw(harmless(&text));
        if place == view.current {
            line.bold()
        } else {
            line
        }
    };
    view.drafts.iter().enumerate().map(line).collect()
}

fn travel(draft: &Draft) -> String {
    let time = match draft.travel_minutes() {
        minutes @ ..60 => format!("{minutes}m"),
        minutes => span(i64::from(minutes) * 60),
    };
    format!("{time} travel")
}

fn signed(difference: Won) -> String {
    format!(
        "{}{}",
        if difference < 0 { '-' } else { '+' },
        won(difference.abs())
    )
}

fn draw_draft(view: &Plans, place: usize, frame: &mut Frame, area: Rect, context: &Context) {
    let draft = &view.drafts[place];
    let plan = draft.plan();
    let is_current = place == view.current;
    let mut pane = Pane::new(&format!("{}. {}", place + 1, plan.title), "", &[]);
    pane.freshness = view.panes[PLANS].freshness.clone();
    let has_focus = is_current && view.panes.focus == PLANS && view.typing != Some(Typing::Trip);
    let inside = pane.draw(frame, area, has_focus, context);
    let width = usize::from(inside.width);
    let height = usize::from(area.height.saturating_sub(frame_height(context)));

    let mut total = Line::from(format!("{} in all", won(plan.total)).green().bold());
    if let Some(earlier) = draft.earlier_total().filter(|it| *it != plan.total) {
        total.push_span(format!(" ({})", signed(plan.total - earlier)).bold());
    }
    total.push_span(format!(" · {}", travel(draft)).dim());

    // Every item says why it is there if there is room, and otherwise only the selected one does.
    let selected = view.item.filter(|_| is_current);
    let has_room_for_reasons = 1 + plan.days.len() + 2 * plan.items().count() <= height;
    let mut all = vec![total];
    let mut wanted = 0..0;
    let mut number = 0;
    for day in &plan.days {
        all.push(day.date.format("%Y-%m-%d %a").to_string().bold().into());
        for item in &day.items {
            let start = all.len();
            let is_selected = selected == Some(number);
            all.push(item_line(draft, item, width.min(WIDEST_ITEM), is_selected));
            if (has_room_for_reasons || is_selected) && !item.why.is_empty() {
                all.push(
                    fit(&format!("           {}", harmless(&item.why)), width)
                        .dim()
                        .into(),
                );
            }
            if is_selected {
                wanted = if number == 0 { 0 } else { start }..all.len();
            }
            number += 1;
        }
    }

    let mut rest = context.page(width);
    rest.say(
        Tone::Quiet,
        format!("{} {}", plan.reason, plan.includes).trim_end(),
    );
    let spare = height.saturating_sub(all.len() + rest.lines.len() + 1);
    if width >= LEAST_MAP.0 && spare >= LEAST_MAP.1 {
        route::map(&mut rest, plan, spare.min(width / 3) as u16);
    }
    all.extend(lines(&rest));

    let top = match selected {
        Some(_) => scrolled(view.top.get(), wanted, height, all.len()),
        None => 0,
    };
    if is_current {
        view.top.set(top);
    }
    frame.render_widget(Paragraph::new(all).scroll((top as u16, 0)), inside);
}

fn item_line(draft: &Draft, item: &Item, width: usize, is_selected: bool) -> Line<'static> {
    let (sign, tone) = match (draft.is_new(item), draft.is_pinned(item)) {
        (true, _) => ('+', Tone::Good),
        (_, true) => ('*', Tone::Heading),
        _ => (' ', Tone::Plain),
    };
    let sign = if is_selected { '>' } else { sign };
    let hop = item
        .hop
        .map(|hop| format!("{}m", hop.minutes))
        .unwrap_or_default();
    let when = item.start.as_deref().unwrap_or("night");
    let price = format!(" {}", won(item.unit_price * i64::from(item.units)));
    let pin = if is_selected && draft.is_pinned(item) {
        "*"
    } else {
        ""
    };
    let remark = if item.hours_unknown { " (hours?)" } else { "" };
    let name = harmless(&format!("{when} {pin}{}{remark}", item.name));
    let name = fit(&name, width.saturating_sub(5 + price.width()));
    let spans: Vec<Span> = vec![
        sign.to_string().into(),
        format!("{hop:>3} ").dim(),
        name.into(),
        price.into(),
    ];
    let line = Line::from(spans).style(style(tone));
    if is_selected { line.reversed() } else { line }
}
