//! Where each part of a showing stands on the screen.

use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    style::Stylize,
    text::{Line, Span},
    widgets::{Paragraph, Wrap},
};
use waypost_shared::{
    past::Measure,
    sales::Selling,
    text::{grouped, harmless},
};

use super::{GRADES, HOLDERS, MAP, OUTCOMES, Showing, map::SeatMap};
use crate::{
    report::{
        Tone,
        sales::{NOTHING_SELLS, occupancy, outlook},
    },
    state::Context,
    widgets::{bar, graph::Graph, style},
};

const GRAPHS: [Measure; 3] = [Measure::Sold, Measure::Refused, Measure::Refunds];
const GRAPH_HEIGHT: u16 = 7;
/// With less, the seats need all of it.
const HEIGHT_FOR_GRAPHS: u16 = 36;

pub fn showing(view: &Showing, frame: &mut Frame, area: Rect, context: &Context) {
    if view.sku_id.is_none() {
        let hint =
            format!("  {NOTHING_SELLS} To open a showing, press : and type its name or a SKU.");
        let hint = view.board.freshness().trouble.unwrap_or(hint);
        return frame.render_widget(
            Paragraph::new(harmless(&hint)).wrap(Wrap { trim: false }),
            area,
        );
    }
    let [head, body] = Layout::vertical([Constraint::Length(2), Constraint::Fill(1)]).areas(area);
    if let Some(hall) = view.hall.data() {
        let lines = heading(&hall.selling, head.width, context);
        frame.render_widget(Paragraph::new(lines), head);
    }

    let side_width = Constraint::Length((body.width * 3 / 10).clamp(31, 56));
    let [main, side] = Layout::horizontal([Constraint::Fill(1), side_width]).areas(body);
    view.panes
        .draw_stacked(&[HOLDERS, OUTCOMES, GRADES], frame, side, context);

    if !view.panes[MAP].is_shown {
        return draw_graphs(
            view,
            frame,
            main,
            Layout::vertical([Constraint::Fill(1); 3]),
            context,
        );
    }
    let graph_height = if area.height >= HEIGHT_FOR_GRAPHS {
        GRAPH_HEIGHT
    } else {
        0
    };
    let [seats, graphs] =
        Layout::vertical([Constraint::Fill(1), Constraint::Length(graph_height)]).areas(main);
    let inside = view.panes.draw(MAP, frame, seats, context);
    if let Some(map) = &view.map {
        draw_map(view, map, frame, inside, context);
    }
    if !graphs.is_empty() {
        draw_graphs(
            view,
            frame,
            graphs,
            Layout::horizontal([Constraint::Fill(1); 3]),
            context,
        );
    }
}

fn heading(selling: &Selling, width: u16, context: &Context) -> Vec<Line<'static>> {
    let stock = selling.stock;
    let pace = selling.last_minute;
    let number = |count: u64| grouped(count as i64);
    let (tone, outlook) = outlook(selling, context.shown_now());
    let outlook = match (tone, selling.sells_out_secs) {
        (Tone::Plain, Some(_)) if stock.free > 0 => format!("sells out {outlook}"),
        (Tone::Plain, None) if stock.free > 0 => "on sale".into(),
        _ => outlook,
    };
    let title = Line::from(vec![
        format!(" {} · ", harmless(&selling.showing.title())).bold(),
        Span::styled(outlook, style(tone).bold()),
    ]);

    let mut figures = Line::from(vec![
        Span::styled(format!(" {} sold", number(stock.sold)), bar::SOLD),
        Span::styled(format!(" {} held", number(stock.held)), bar::HELD),
        Span::styled(format!(" {} free", number(stock.free)), bar::FREE),
    ]);
    if stock.withheld > 0 {
        figures.push_span(format!(" {} withheld", number(stock.withheld)).dim());
    }
    figures.push_span(format!(
        " · a minute: {} sold, {} refused ",
        number(pace.sold),
        number(pace.refused)
    ));
    let room = usize::from(width).saturating_sub(figures.width() + 1);
    figures.extend(bar::bar(stock, if room >= 8 { room.min(60) } else { 0 }));
    vec![title, figures]
}

fn draw_map(view: &Showing, map: &SeatMap, frame: &mut Frame, area: Rect, context: &Context) {
    let words_height = Constraint::Length(if area.width < 70 { 3 } else { 2 });
    let [seats, words] = Layout::vertical([Constraint::Fill(1), words_height]).areas(area);
    let has_focus = view.panes.has_keyboard && view.panes.focus == MAP;
    map.draw(frame.buffer_mut(), seats, has_focus);

    let Some(seat) = map.pointed() else {
        return;
    };
    let occupant = view.occupant.data();
    let state = occupant.and_then(|it| occupancy(it, context.shown_now()));
    let mut state = state.unwrap_or(seat.used.word().into());
    if let Some(trouble) = view.occupant.freshness().trouble {
        state += &format!(", by whom is unknown. {trouble}");
    }
    let [pointed, legend] =
        Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(words);
    let line = Line::from(vec![
        harmless(seat.name).bold(),
        format!(": {}", harmless(&state)).into(),
    ]);
    frame.render_widget(Paragraph::new(line).wrap(Wrap { trim: true }), pointed);
    frame.render_widget(map.legend(), legend);
}

fn draw_graphs(view: &Showing, frame: &mut Frame, area: Rect, layout: Layout, context: &Context) {
    let inside = view.graphs.draw(frame, area, false, context);
    let Some(past) = view.past.data() else {
        return;
    };
    for (measure, cell) in GRAPHS.into_iter().zip(layout.split(inside).iter()) {
        Graph {
            past,
            measure,
            cursor: None,
        }
        .draw(frame, *cell, context);
    }
}
