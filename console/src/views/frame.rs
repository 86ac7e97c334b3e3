//! What is around every view: the top line, the tabs and the footer.

use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    style::Stylize,
    text::{Line, Span},
    widgets::{Clear, Paragraph},
};
use waypost_shared::{
    PROTOCOL,
    text::{harmless, span},
};

use super::{Details, dialogs};
use crate::{
    report::{Page, Tone},
    state::{Completion, Context, Mode, State, Step, View},
    widgets::{lines, style},
};

/// Below this width the other views' names are cut short.
const WIDTH_FOR_WHOLE_TABS: u16 = 104;
const MOST_TOAST_LINES: usize = 4;

pub fn draw(frame: &mut Frame, state: &State) {
    let context = &state.context;
    let absence = absence(context);
    let [header, tabs, banner, body, hints, bottom] = Layout::vertical([
        Constraint::Length(1),
        Constraint::Length(1),
        Constraint::Length(absence.lines.len() as u16),
        Constraint::Fill(1),
        Constraint::Length(1),
        Constraint::Length(1),
    ])
    .areas(frame.area());
    frame.render_widget(header_line(context), header);
    frame.render_widget(tab_line(state.view, tabs.width), tabs);
    frame.render_widget(Paragraph::new(lines(&absence)), banner);

    match state.details.last() {
        Some(details) => {
            let [list, beside] = Details::split(body);
            state.screen().draw(frame, list, context);
            details.draw(frame, beside, state.is_reading, context);
        }
        None => state.screen().draw(frame, body, context),
    }
    draw_footer(frame, state, hints, bottom);
    dialogs::draw(frame, state, body);
    draw_toast(frame, context, hints);
}

/// Why there is nothing to show, if there is not.
fn absence(context: &Context) -> Page {
    let mut page = context.page(context.size.0.into());
    match (&context.unreachable, context.permission) {
        (Some(why), _) => page.say(Tone::Bad, format!("  {why}. Reconnecting…")),
        (None, None) => page.say(Tone::Quiet, "  Connecting…"),
        _ if !context.has_worker() => {
            let advice = "  No worker is running. Start one with `waypost-worker run`.";
            page.say(Tone::Bad, advice);
        }
        _ => {}
    }
    page
}

fn condition(context: &Context) -> (Tone, String) {
    let protocol = context.summary.as_ref().map_or(PROTOCOL, |it| it.protocol);
    if let Some(why) = &context.unreachable {
        return (Tone::Bad, why.headline().into());
    }
    match context.live().map(|summary| &summary.problems[..]) {
        _ if context.permission.is_none() => (Tone::Quiet, "connecting".into()),
        _ if context.frozen_at.is_some() => (Tone::Warning, "FROZEN".into()),
        _ if protocol > PROTOCOL => (Tone::Bad, "upgrade waypost".into()),
        _ if protocol < PROTOCOL => (Tone::Bad, "upgrade the worker".into()),
        None => (Tone::Bad, "NO WORKER".into()),
        Some([]) => (Tone::Good, "all well".into()),
        Some([worst, ..]) if worst.critical => (Tone::Bad, "BROKEN: see 1".into()),
        Some(notices) => (Tone::Warning, format!("notices: {}", notices.len())),
    }
}

fn header_line(context: &Context) -> Line<'static> {
    let summary = context.summary.as_ref();
    let age = summary.map(|summary| span((context.now() - summary.at).num_seconds()));
    let facts = [
        summary.map(|summary| harmless(&summary.environment)),
        context.permission.map(|permission| permission.to_string()),
        age.map(|age| format!("data {age} old")),
    ];
    let facts = Vec::from_iter(facts.into_iter().flatten().filter(|it| !it.is_empty()));
    let (tone, condition) = condition(context);
    let mut line = Line::from(vec![
        " Waypost ".bold(),
        context.namespace.clone().cyan().bold(),
        facts
            .iter()
            .map(|it| format!(" · {it}"))
            .collect::<String>()
            .into(),
        " · ".into(),
        Span::styled(condition, style(tone)),
    ]);
    // The condition matters more than the name of the program.
    if line.width() > context.size.0.into() {
        line.spans.remove(0);
    }
    line
}

fn tab_line(current: View, width: u16) -> Line<'static> {
    let is_wide = width >= WIDTH_FOR_WHOLE_TABS;
    let mut tabs = Vec::new();
    let mut follows_current = false;
    for (number, view) in (1..).zip(View::ALL) {
        let name = match view {
            _ if is_wide || *view == current => view.as_str(),
            View::Overview => "over",
            View::Activity => "act",
            View::Payments => "pay",
            View::Showing => "show",
            _ => view.as_str(),
        };
        let tab = format!("{} {}{}", number % 10, name[..1].to_uppercase(), &name[1..]);
        tabs.push(match *view == current {
            true => format!("[{tab}]").bold().reversed(),
            false if is_wide => format!(" {tab} ").into(),
            false if follows_current || number == 1 => tab.into(),
            false => format!(" {tab}").into(),
        });
        follows_current = *view == current;
    }
    tabs.into()
}

fn draw_footer(frame: &mut Frame, state: &State, hints: Rect, bottom: Rect) {
    let keys = match &state.mode {
        Mode::Browse if state.is_reading => {
            "↑↓ move  Enter follow  y copy  / search  , the list  Esc back  ? help"
        }
        Mode::Browse if state.screen().is_typing() => {
            "Enter send  ↑ earlier  ↓ on down  Esc leave the box  Tab next view"
        }
        Mode::Browse => "↑↓ move  , pane  Enter open  . actions  / filter  : find  ? help  q quit",
        Mode::Filter => return state.input.draw(frame, bottom, " /"),
        Mode::Command(completion) => {
            frame.render_widget(completion_line(completion, hints.width), hints);
            return state.command_line.draw(frame, bottom, " :");
        }
        Mode::Confirm(dialog) => match dialog.step {
            Step::YesOrNo => "Enter or y: yes  ↑↓ scroll  any other key: no",
            _ => "Enter go on  ↑↓ scroll  Esc cancel",
        },
        Mode::Menu { .. } => "↑↓ and Enter, or a number  y copy an id  Esc back",
        Mode::Quitting => {
            "Quit? Enter or q: yes  Esc: no  or type on, for a trip that begins with q"
        }
    };
    let is_a_question = matches!(state.mode, Mode::Quitting);
    let keys = Span::raw(format!(" {keys}"));
    frame.render_widget(
        if is_a_question {
            keys.bold()
        } else {
            keys.dim()
        },
        bottom,
    );
    if matches!(state.mode, Mode::Browse) {
        frame.render_widget(action_line(state, hints.width), hints);
    }
}

/// As many of the actions that can be done now as fit whole.
fn action_line(state: &State, width: u16) -> Line<'static> {
    let mut line = Line::default();
    let filter = state.screen().panes().filter();
    if !filter.is_empty() && !state.is_reading {
        line.push_span(format!(" /{} ", harmless(filter)).reversed());
    }
    if state.screen().is_typing() && !state.is_reading {
        return line;
    }
    for action in state.own_actions().iter().filter(|it| it.deed.is_ok()) {
        if line.width() + action.label.len() + 5 > width.into() {
            line.push_span(" …");
            break;
        }
        line.push_span(format!(" {}", action.key).cyan().bold());
        line.push_span(format!(" {} ", action.label));
    }
    line
}

fn completion_line(completion: &Completion, width: u16) -> Line<'static> {
    let word = |(index, word): (usize, &String)| match completion.at == Some(index) {
        true => format!("[{}]", harmless(word)).reversed(),
        false => format!(" {} ", harmless(word)).dim(),
    };
    let mut words = Vec::from_iter(completion.words.iter().enumerate().map(word));
    if words.is_empty() {
        return " A subcommand, or part of a name or an id. ↑ recalls a line."
            .dim()
            .into();
    }
    let mut chosen = completion.at.unwrap_or(0);
    while chosen > 0 && words[..=chosen].iter().map(Span::width).sum::<usize>() + 5 > width.into() {
        words.remove(0);
        chosen -= 1;
    }
    words.insert(0, " Tab:".into());
    words.into()
}

/// It grows upwards from the line of hints.
fn draw_toast(frame: &mut Frame, context: &Context, hints: Rect) {
    let Some(toast) = &context.toast else {
        return;
    };
    let mut page = context.page(hints.width.into());
    page.say(toast.tone, format!(" {}", toast.text));
    let height = (page.lines.len().min(MOST_TOAST_LINES) as u16).min(hints.bottom());
    let area = Rect {
        y: hints.bottom() - height,
        height,
        ..hints
    };
    frame.render_widget(Clear, area);
    frame.render_widget(Paragraph::new(lines(&page)), area);
}
