//! A plan's route as a small map, in Braille dots.

use ratatui::{
    buffer::Buffer,
    layout::Rect,
    style::Color,
    widgets::{
        Widget,
        canvas::{Canvas, Line as Leg},
    },
};
use waypost_shared::{plan::Plan, search::Category};

use super::{Line, Page, Tone};

pub const USUAL_HEIGHT: u16 = 9;
const KM_PER_DEGREE: f64 = 111.2;

/// Each stop is its day's number, and a lodging is H. North is up, and both directions have one scale.
pub fn map(page: &mut Page, plan: &Plan, height: u16) {
    let placed = (1..)
        .zip(&plan.days)
        .flat_map(|(day, stops): (u32, _)| stops.items.iter().map(move |item| (day, item)));
    let placed: Vec<_> = placed.filter(|(_, item)| item.lat != 0.0).collect();
    let Some(squeeze) = placed.first().map(|(_, item)| item.lat.to_radians().cos()) else {
        return;
    };
    let points: Vec<_> = placed
        .iter()
        .map(|(_, item)| [item.lng * squeeze, item.lat].map(|degrees| degrees * KM_PER_DEGREE))
        .collect();
    let ends = |axis: usize| {
        points
            .iter()
            .fold([f64::MAX, f64::MIN], |[least, most], point| {
                [least.min(point[axis]), most.max(point[axis])]
            })
    };
    let area = Rect::new(0, 0, page.width as u16, height);
    let [east, north] = [0, 1].map(ends);
    if east[0] == east[1] && north[0] == north[1] {
        return;
    }
    // A cell is about twice as high as it is wide.
    let room = [f64::from(area.width), 2.0 * f64::from(height)];
    let km_a_column = ((east[1] - east[0]) / room[0])
        .max((north[1] - north[0]) / room[1])
        .max(0.01)
        * 1.05;
    let bounds = |[least, most]: [f64; 2], room: f64| {
        [-0.5, 0.5].map(|side| (least + most) / 2.0 + side * room * km_a_column)
    };

    let canvas = Canvas::default()
        .x_bounds(bounds(east, room[0]))
        .y_bounds(bounds(north, room[1]))
        .paint(|context| {
            points.windows(2).for_each(|leg| {
                context.draw(&Leg::new(
                    leg[0][0],
                    leg[0][1],
                    leg[1][0],
                    leg[1][1],
                    Color::White,
                ))
            });
            let mut marks: Vec<_> = placed.iter().zip(&points).collect();
            marks.sort_by_key(|((_, item), _)| item.category == Category::Lodging);
            for ((day, item), [x, y]) in marks {
                context.print(
                    *x,
                    *y,
                    if item.category == Category::Lodging {
                        "H".into()
                    } else {
                        day.to_string()
                    },
                );
            }
        });
    let mut buffer = Buffer::empty(area);
    canvas.render(area, &mut buffer);
    let rows = buffer
        .content
        .chunks(page.width)
        .map(|cells| cells.iter().map(|cell| cell.symbol()).collect::<String>());
    page.lines
        .extend(rows.map(|row| Line::new(Tone::Plain, row.trim_end())));
    page.lines.push(Line::new(
        Tone::Quiet,
        format!(
            "{:.1} km across; H hotel, 1 first day",
            (east[1] - east[0]).max(north[1] - north[0])
        ),
    ));
}
