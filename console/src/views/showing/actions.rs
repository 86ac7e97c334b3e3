//! What an operator can do to a showing, to a holder in it, and to a seat.

use waypost_shared::{command::Command, holds::Sale, sales::Selling};

use super::{
    HOLDERS, MAP, Showing,
    map::{SeatMap, Use},
    payments_of,
};
use crate::{
    friction::Question,
    state::{Action, Deed, View},
};

const NO_SHOWING: &str = "Select a showing first.";

/// Those that need only the showing, so that the first screen has them too.
pub fn sale_actions(selling: Option<&Selling>) -> Vec<Action> {
    let sale = selling.map(Selling::sale);
    // A SKU may have the same id as a product.
    let switch = |ask: fn(&str) -> String, command: fn(String) -> Command| {
        selling.map(|selling| {
            let question = Question::new(ask(&selling.showing.title()));
            let skus = selling.showing.grades.iter().map(|it| it.sku_id.clone());
            let command = command(format!("sku:{}", selling.sku_id()));
            Deed::asking(question.touching(skus), vec![command])
        })
    };
    let stop = switch(
        |title| format!("Stop selling {title}? Live holds can still be paid for."),
        |id| Command::StopSale { id },
    );
    let resume = switch(
        |title| format!("Sell {title} again?"),
        |id| Command::ResumeSale { id },
    );
    let sku_id = selling.map(|selling| selling.sku_id().to_owned());
    let payments = sku_id.as_deref().map(payments_of).map(Deed::ListPayments);
    let cancel = sku_id.map(|sku_id| Deed::change(Command::CancelShow { sku_id }));
    let listed_in = |view| selling.map(|it| Deed::List(view, it.showing.title()));

    let is_on = sale != Some(Sale::Cancelled);
    let is_stopped = sale == Some(Sale::Stopped);
    vec![
        Action::given('s', "stop", stop, NO_SHOWING)
            .only_if(is_on, "It is cancelled.")
            .only_if(!is_stopped, "It is stopped already. r resumes it."),
        Action::given('r', "resume", resume, NO_SHOWING).only_if(is_stopped, "It is not stopped."),
        Action::given('c', "cancel", cancel, NO_SHOWING).only_if(is_on, "It is cancelled already."),
        Action::given('h', "holds", listed_in(View::Holds), NO_SHOWING),
        Action::given('m', "payments", payments, NO_SHOWING),
        Action::given('e', "events", listed_in(View::Past), NO_SHOWING),
    ]
}

pub fn all(view: &Showing) -> Vec<Action> {
    let map = view.map.as_ref();
    let zoom = |key, label, is_possible: fn(&SeatMap) -> bool, why_not| {
        Action::own(key, label)
            .only_if(map.is_some(), "This showing has no seat map.")
            .only_if(map.is_some_and(is_possible), why_not)
    };
    let mut actions = vec![
        releasing(view),
        zoom('+', "zoom in", SeatMap::can_zoom_in, "This is the closest."),
        zoom(
            '-',
            "zoom out",
            SeatMap::can_zoom_out,
            "All the seats are in sight.",
        ),
    ];
    actions.extend(sale_actions(view.hall.data().map(|hall| &hall.selling)));
    actions.push(withholding(view));
    actions
}

fn releasing(view: &Showing) -> Action {
    let holders = match view.panes.focus {
        MAP => Vec::from_iter(view.occupant.data().and_then(|it| it.holder.as_deref())),
        _ => view.panes.chosen_in(HOLDERS),
    };
    let release = |holder: &&str| Command::ReleaseHolder {
        holder: (*holder).into(),
    };
    let deed = Deed::for_each(holders.iter().map(release).collect(), |count| {
        let shares = view.holders.data().into_iter().flat_map(|it| &it.holders);
        let shares = shares.filter(|share| holders.contains(&share.holder.as_str()));
        let named = shares.map(|it| format!("{}, who holds {} here", it.holder, it.held));
        let headline = format!("Release every live hold of {count} holders, in any showing?");
        Question::new(headline).touching(named)
    });
    let why_not = "Select one of the top holders, or put the cursor on a holder's seat.";
    Action::given('x', "release holder's holds", deed, why_not)
}

fn withholding(view: &Showing) -> Action {
    let pointed = view.map.as_ref().and_then(SeatMap::pointed);
    let Some(seat) = pointed.filter(|_| view.panes.focus == MAP) else {
        return Action::given('w', "withhold", None, "Put the cursor on a seat first.");
    };
    let sku_id = seat.sku_id.into();
    let seats = vec![seat.name.into()];
    if seat.used == Use::Withheld {
        let question = Question::new(format!("Put {} back on sale?", seat.name));
        let deed = Deed::asking(question, vec![Command::PutBack { sku_id, seats }]);
        return Action::new('w', "put back", deed);
    }
    let question = Question::new(format!("Keep {} off sale?", seat.name));
    let deed = Deed::asking(question, vec![Command::Withhold { sku_id, seats }]);
    Action::new('w', "withhold", deed).only_if(seat.used == Use::Free, "That seat is not free.")
}
