//! Questions and menus, which are drawn over the view since they take the keyboard.

use ratatui::{
    Frame,
    layout::{Constraint, Margin, Rect},
    style::Stylize,
    text::Line,
    widgets::{Block, BorderType, Clear, Padding, Paragraph},
};
use unicode_width::UnicodeWidthStr;
use waypost_shared::text::harmless;

use crate::{
    report::{Tone, fit},
    state::{Choice, Dialog, Mode, State, Step},
    widgets::{lines, scrolled},
};

/// The margin, the border and the padding, on both sides.
const SIDES: u16 = 6;

pub fn draw(frame: &mut Frame, state: &State, area: Rect) {
    match &state.mode {
        Mode::Confirm(dialog) => draw_question(frame, state, dialog, area),
        Mode::Menu { title, choices, at } => draw_menu(frame, title, choices, *at, area),
        _ => {}
    }
}

fn draw_question(frame: &mut Frame, state: &State, dialog: &Dialog, area: Rect) {
    let page = || state.context.page(area.width.saturating_sub(SIDES).into());
    let mut head = page();
    head.say(Tone::Heading, &dialog.question.headline);
    let mut foot = page();
    let (title, label) = match dialog.step {
        Step::YesOrNo => ("Are you sure?", None),
        Step::Name(name) => {
            foot.say(Tone::Warning, format!("Type `{name}` to go on."));
            ("This cannot be undone", Some("> "))
        }
        Step::Reason => ("This goes in the audit", Some("Reason: ")),
    };

    let fixed = head.lines.len() + foot.lines.len() + usize::from(label.is_some());
    let room = usize::from(area.height).saturating_sub(fixed + 2);
    let touches = &dialog.question.touches[dialog.scroll..];
    let mut list = page();
    for (shown, touch) in touches.iter().enumerate() {
        let before = list.lines.len();
        list.say(Tone::Plain, format!("  {touch}"));
        let is_last = shown + 1 == touches.len();
        if shown > 0 && list.lines.len() + usize::from(!is_last) > room {
            list.lines.truncate(before);
            list.say(Tone::Quiet, format!("  ↓ {} more", touches.len() - shown));
            break;
        }
    }
    list.lines.truncate(room);

    let mut all = [head, list, foot]
        .iter()
        .flat_map(lines)
        .collect::<Vec<_>>();
    all.extend(label.map(|_| Line::default()));
    let inside = draw_box(frame, title, all, area);
    if let (Some(label), Some(last)) = (label, inside.rows().next_back()) {
        state.input.draw(frame, last, label);
    }
}

fn draw_menu(frame: &mut Frame, title: &str, choices: &[Choice], at: usize, area: Rect) {
    let widest = choices.iter().map(|it| it.label.width()).max().unwrap_or(0);
    let line = |(index, choice): (usize, &Choice)| {
        let sign = if index == at { '>' } else { ' ' };
        let number = char::from_digit(index as u32 + 1, 10).unwrap_or(' ');
        let label = fit(
            &harmless(&choice.label),
            widest.min(usize::from(area.width) * 3 / 5),
        );
        let aside = match choice.key {
            Some(' ') => "Space".into(),
            Some(key) => key.to_string(),
            None => harmless(&choice.detail),
        };
        let line = Line::from(vec![
            format!("{sign} {number} {label}  ").into(),
            aside.dim(),
        ]);
        if index == at { line.reversed() } else { line }
    };
    let room = usize::from(area.height.saturating_sub(2));
    let top = scrolled(0, at..at + 1, room.max(1), choices.len());
    let shown = choices.iter().enumerate().skip(top).take(room);
    draw_box(frame, title, shown.map(line).collect(), area);
}

/// Returns the room inside it.
fn draw_box(frame: &mut Frame, title: &str, lines: Vec<Line>, area: Rect) -> Rect {
    // Whole rows are cleared, so no wide character behind is left half covered at the border.
    let band = area.centered_vertically(Constraint::Length(lines.len() as u16 + 2));
    frame.render_widget(Clear, band);
    let outside = band.inner(Margin::new(1, 0));
    let block = Block::bordered()
        .border_type(BorderType::Double)
        .title(format!(" {} ", harmless(title)))
        .padding(Padding::horizontal(1));
    let inside = block.inner(outside);
    frame.render_widget(Paragraph::new(lines).block(block), outside);
    inside
}
