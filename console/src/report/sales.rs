//! How showings are selling, and who has their seats.

use waypost_shared::{
    Instant,
    holds::Sale,
    sales::{Board, Hall, Occupant, SeatNames, Selling, TopHolders},
    text::{counted, grouped, span},
    topic::Topic,
};

use super::{Page, Row, Tone, holds};

pub const NOTHING_SELLS: &str =
    "No buyer has come in the last hour, and no sale opens in the next.";

/// When it will sell out, or why it is not selling.
pub fn outlook(selling: &Selling, now: Instant) -> (Tone, String) {
    let stock = selling.stock;
    match selling.sale() {
        Sale::Open if stock.free + stock.held == 0 => (Tone::Good, "sold out".into()),
        Sale::Open if stock.free == 0 => (Tone::Plain, "all held".into()),
        Sale::Open => match selling.sells_out_secs {
            Some(seconds) => (Tone::Plain, format!("in {}", span(seconds as i64))),
            None => (Tone::Plain, "-".into()),
        },
        Sale::NotYet => {
            let wait = selling.opens().map_or(0, |at| (at - now).num_seconds());
            (Tone::Quiet, format!("opens in {}", span(wait)))
        }
        Sale::Stopped => (Tone::Warning, "STOPPED".into()),
        Sale::Cancelled => (Tone::Warning, "CANCELLED".into()),
        Sale::OffSale => (Tone::Quiet, "off sale".into()),
        Sale::Closed | Sale::DatePassed => (Tone::Quiet, "closed".into()),
    }
}

pub fn board(page: &mut Page, board: &Board) {
    let row = |selling: &Selling| {
        let stock = selling.stock;
        let pace = selling.last_minute;
        let numbers = [stock.sold, stock.held, stock.free, pace.sold, pace.refused];
        let mut cells = vec![selling.showing.title()];
        cells.extend(numbers.map(|number| grouped(number as i64)));
        cells.extend([outlook(selling, page.now).1, selling.sku_id().into()]);
        let id = selling.sku_id().into();
        Row::new(cells).about(Topic::Showing { id })
    };
    let rows = Vec::from_iter(board.showings.iter().map(row));
    let header = "SHOWING|SOLD|HELD|FREE|SOLD/MIN|REFUSED/MIN|SELLS OUT|SKU";
    page.table(header, rows, NOTHING_SELLS);
    if board.more > 0 {
        let more = counted(board.more, "quieter showing");
        page.say(Tone::Quiet, format!("Left out: {more}."));
    }
}

pub fn hall(page: &mut Page, hall: &Hall) {
    let showings = vec![hall.selling.clone()];
    board(page, &Board { showings, more: 0 });
    page.say(Tone::Plain, "");
    holds::showing(page, &hall.selling.showing);
}

pub fn seat_names(page: &mut Page, layouts: &[SeatNames]) {
    for names in layouts {
        let seats = counted(names.seats.len() as u64, "seat");
        page.heading(format!("Layout {}: {seats}", names.layout));
        page.say(Tone::Plain, names.seats.join(", "));
    }
    if layouts.is_empty() {
        page.say(Tone::Quiet, "This showing has no named seats.");
    }
}

/// Who has a seat, as the end of a sentence about it.
pub fn occupancy(occupant: &Occupant, now: Instant) -> Option<String> {
    let holder = occupant.holder.as_ref()?;
    Some(match (&occupant.order_no, occupant.held_until) {
        (Some(order), _) => format!("sold to {holder}, order {order}"),
        (None, Some(until)) => {
            let left = span((until - now).num_seconds());
            format!("held by {holder} for {left} more")
        }
        (None, None) => format!("being paid for by {holder}"),
    })
}

pub fn occupant(page: &mut Page, seat: &str, occupant: &Occupant) {
    let words = occupancy(occupant, page.now).unwrap_or("neither held nor sold".into());
    page.say(Tone::Plain, format!("{seat} is {words}."));
}

pub fn top_holders(page: &mut Page, top: &TopHolders) {
    let rows = top.holders.iter().map(|share| {
        let id = share.holder.clone();
        let [held, bought] = [share.held, share.bought].map(|units| grouped(units as i64));
        Row::new([id.clone(), held, bought]).about(Topic::Holder { id })
    });
    page.table("HOLDER|HELD|BOUGHT", rows, "Nobody has any of it.");
}
