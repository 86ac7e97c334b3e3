//! The help, which is about the pane that had the focus.

use super::{Content, Details};
use crate::{
    report::Tone,
    state::{Freshness, State},
};

const ABOUT_DETAILS: &str = "The details of one thing. The arrows go from id to id, Enter follows \
                             one, and Esc leads back.";
const EVERYWHERE: [(&str, &str); 9] = [
    ("1-9, 0", "switch view, as Tab does"),
    ("↑ ↓ j k", "move; PgUp, PgDn, Home and End go further"),
    ("← →", "another pane, where they move nothing else"),
    ("Enter", "open what is selected"),
    ("Esc", "go back, or clear the selection and the filter"),
    (".", "list the actions; use it in Hangul mode"),
    (":", "find a name or an id, or run a subcommand"),
    ("?", "this help"),
    ("q", "close the details, or quit; Ctrl-C always quits"),
];

impl Details {
    pub fn of_help(state: &State) -> Self {
        let pane = state.screen().panes().focused();
        let about = match state.reading() {
            Some(_) => ABOUT_DETAILS,
            None => pane.about,
        };
        let key_line = |key: &str, does: &str| format!("{key:<8} {does}");

        let mut lines = vec![(Tone::Plain, about.into()), (Tone::Heading, "Here".into())];
        for action in state.actions() {
            let key = match action.key {
                ' ' => "Space".into(),
                key => key.to_string(),
            };
            lines.push(match action.deed {
                Ok(_) => (Tone::Plain, key_line(&key, action.label)),
                Err(why) => (
                    Tone::Quiet,
                    key_line(&key, &format!("{}. {why}", action.label)),
                ),
            });
        }
        lines.push((Tone::Heading, "Everywhere".into()));
        lines.extend(EVERYWHERE.map(|(key, does)| (Tone::Plain, key_line(key, does))));
        let freshness = Freshness::fixed(state.context.now());
        Self::new("Help", Content::Text(lines), freshness)
    }
}
