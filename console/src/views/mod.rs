//! Draws the state. Every state is said in words as well as colour, and only the terminal's own palette is used.

mod dialogs;

use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    style::{Style, Stylize},
    text::{Line, Span},
    widgets::{Paragraph, Wrap},
};
use unicode_width::UnicodeWidthStr;
use waypost_shared::{
    PROTOCOL,
    text::{harmless, span},
};

use crate::{
    report::{Page, Tone},
    state::{Mode, Prompt, State, View},
};

fn style(tone: Tone) -> Style {
    match tone {
        Tone::Plain => Style::new(),
        Tone::Heading => Style::new().bold(),
        Tone::Quiet => Style::new().dim(),
        Tone::Good => Style::new().green(),
        // Yellow cannot be read on a light background.
        Tone::Warning => Style::new().magenta(),
        Tone::Bad => Style::new().red().bold(),
    }
}

pub fn draw(frame: &mut Frame, state: &State) {
    let heights = [1, 1, u16::from(state.has_box())].map(Constraint::Length);
    let [header, tabs, typing, body, footer] = Layout::vertical(
        heights
            .into_iter()
            .chain([Constraint::Fill(1), Constraint::Length(2)]),
    )
    .areas(frame.area());
    let page = state.page();
    frame.render_widget(header_line(state), header);
    frame.render_widget(tab_line(state), tabs);
    if state.has_box() {
        draw_box(frame, state, typing);
    }
    let selected = state.selection(&page).map(|(line, ..)| line);
    let lines = page
        .lines
        .iter()
        .enumerate()
        .skip(state.top(&page))
        .take(body.height.into())
        .map(|(index, line)| {
            let mark = if line
                .target
                .as_ref()
                .is_some_and(|(id, _)| state.pane().marked.contains(id))
            {
                '*'
            } else {
                ' '
            };
            match selected == Some(index) {
                true => Line::styled(
                    format!(">{mark}{}", line.text()),
                    style(line.tone).reversed(),
                ),
                false => Line::styled(format!(" {mark}{}", line.text()), style(line.tone)),
            }
        });
    frame.render_widget(Paragraph::new(lines.collect::<Vec<_>>()), body);
    draw_footer(frame, state, &page, footer);
    dialogs::draw(frame, state, typing.union(body));
}

fn header_line(state: &State) -> Line<'static> {
    let summary = state.summary.as_ref();
    let lost = state.unreachable.as_ref().map(|why| why.headline());
    let (tone, condition) = match summary {
        _ if lost.is_some() => (Tone::Bad, lost.unwrap_or_default().into()),
        _ if state.permission.is_none() => (Tone::Quiet, "connecting".into()),
        _ if state.frozen_at.is_some() => (Tone::Warning, "FROZEN".into()),
        Some(summary) if summary.protocol != PROTOCOL => (
            Tone::Bad,
            format!(
                "upgrade {}",
                if summary.protocol > PROTOCOL {
                    "waypost"
                } else {
                    "the worker"
                }
            ),
        ),
        Some(summary) if state.has_worker() => match summary.problems.first() {
            Some(worst) if worst.critical => (Tone::Bad, "BROKEN: see 1".into()),
            Some(_) => (
                Tone::Warning,
                format!("notices: {}", summary.problems.len()),
            ),
            None => (Tone::Good, "all well".into()),
        },
        _ => (Tone::Bad, "NO WORKER".into()),
    };
    let facts = [
        summary.map(|summary| harmless(&summary.environment)),
        state.permission.map(|permission| permission.to_string()),
        summary.map(|summary| {
            format!(
                "data {} old",
                span((state.now() - summary.at).num_seconds())
            )
        }),
    ];
    let facts: String = facts
        .into_iter()
        .flatten()
        .map(|fact| format!(" · {fact}"))
        .collect();
    Line::from(vec![
        " Waypost".bold(),
        facts.into(),
        " · ".into(),
        Span::styled(condition, style(tone)),
    ])
}

fn tab_line(state: &State) -> Line<'static> {
    let tab = |(number, view): (u8, &View)| {
        let name = view.as_str()[..1].to_uppercase() + &view.as_str()[1..];
        if *view == state.view {
            format!("[{number} {name}]").bold().reversed()
        } else {
            format!(" {number} {name} ").into()
        }
    };
    (1..).zip(View::ALL).map(tab).collect()
}

/// Puts the real cursor at the caret, since that is where an input method shows the syllable being composed.
fn draw_input(frame: &mut Frame, state: &State, label: &str, area: Rect) {
    let room = usize::from(area.width).saturating_sub(label.width() + 2);
    let scroll = state.input.visual_scroll(room);
    let [name, field] = Layout::horizontal([
        Constraint::Length(label.width() as u16),
        Constraint::Fill(1),
    ])
    .areas(area);
    frame.render_widget(label.bold(), name);
    frame.render_widget(
        Paragraph::new(harmless(state.input.value())).scroll((0, scroll as u16)),
        field,
    );
    frame.set_cursor_position((
        field.x + state.input.visual_cursor().saturating_sub(scroll) as u16,
        field.y,
    ));
}

fn draw_box(frame: &mut Frame, state: &State, area: Rect) {
    use waypost_shared::command::Command;
    let label = if state.view == View::Plans {
        "  Trip> "
    } else {
        "  Search> "
    };
    let last = match &state.pane().typed {
        Some((Command::Plan { text, .. }, _)) => text,
        Some((Command::Search { query }, _)) => &query.q,
        _ => "press Enter to type",
    };
    match state.mode {
        Mode::Type(Prompt::Box) => draw_input(frame, state, label, area),
        _ => frame.render_widget(Line::from(vec![label.bold(), harmless(last).dim()]), area),
    }
}

fn draw_footer(frame: &mut Frame, state: &State, page: &Page, area: Rect) {
    let [upper, lower] = Layout::vertical([Constraint::Length(1); 2]).areas(area);
    let keys = match &state.mode {
        Mode::Browse => {
            "1-7 views  ↑↓ move  Enter open  . actions  / filter  : command  ? help  q quit"
        }
        Mode::Type(Prompt::Box) => "Enter send  Esc leave the box  Tab next view",
        Mode::Type(_) => "Enter send  Esc cancel",
        Mode::Confirm { .. } => "Enter or y: yes  any other key: no",
        Mode::Menu { .. } => "↑↓ and Enter, or a number  Esc back",
        Mode::Read { .. } => "↑↓ scroll  Esc back",
    };
    if let Some((tone, text)) = &state.toast {
        return frame.render_widget(
            Paragraph::new(harmless(text))
                .style(style(*tone))
                .wrap(Wrap { trim: true }),
            area,
        );
    }
    frame.render_widget(format!(" {keys}").dim(), lower);
    match &state.mode {
        Mode::Type(Prompt::Filter) => draw_input(frame, state, " /", upper),
        Mode::Type(Prompt::Command) => draw_input(frame, state, " :", upper),
        Mode::Browse => {
            let actions = state.actions(page);
            let below = page
                .lines
                .len()
                .saturating_sub(state.top(page) + state.body_height());
            let notes = [
                (below > 0).then(|| format!("↓ {below} more")),
                (!state.pane().marked.is_empty())
                    .then(|| format!("{} marked", state.pane().marked.len())),
                Some(&state.pane().filter)
                    .filter(|filter| !filter.is_empty())
                    .map(|filter| format!("/{filter}")),
            ];
            let parts = notes.into_iter().flatten().chain(
                actions
                    .iter()
                    .map(|(action, _)| format!("{} {}", action.key, action.label)),
            );
            frame.render_widget(
                Line::raw(harmless(&format!(
                    " {}",
                    parts.collect::<Vec<_>>().join("  ")
                ))),
                upper,
            );
        }
        _ => {}
    }
}
