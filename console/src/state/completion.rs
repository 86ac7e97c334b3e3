//! What the word being typed at the `:` prompt may become.

use std::sync::LazyLock;

use clap::CommandFactory;
use waypost_shared::queues::{HOLDS_QUEUE, INDEXING_QUEUE};

use super::{Mode, State, View};
use crate::args::{Typed, quoted};

const MOST_OFFERED: usize = 40;

static GRAMMAR: LazyLock<clap::Command> = LazyLock::new(Typed::command);

#[derive(Default)]
pub struct Completion {
    /// The line before that word.
    lead: String,
    pub words: Vec<String>,
    /// The one that Tab has put in.
    pub at: Option<usize>,
}

impl Completion {
    /// `known` are the ids and names that are on the screen.
    fn of(line: &str, known: Vec<String>) -> Self {
        let open_quote = line
            .rfind('"')
            .filter(|_| line.matches('"').count() % 2 == 1);
        let start = open_quote.or(line.rfind(' ').map(|at| at + 1)).unwrap_or(0);
        let (lead, word) = line.split_at(start);
        let word = word.trim_start_matches('"').to_lowercase();

        let subcommand = lead
            .split(' ')
            .next()
            .and_then(|it| GRAMMAR.find_subcommand(it));
        let mut words = Vec::new();
        if lead.is_empty() {
            words.extend(View::ALL.iter().map(View::to_string));
            words.extend(GRAMMAR.get_subcommands().map(|it| it.get_name().into()));
        } else if let Some(subcommand) = subcommand.filter(|_| word.starts_with('-')) {
            let flags = subcommand.get_arguments().filter_map(|it| it.get_long());
            words.extend(flags.map(|flag| format!("--{flag}")));
        }
        words.extend(known);

        let mut distinct = Vec::new();
        for candidate in words {
            let fits = candidate.to_lowercase().starts_with(&word);
            if fits && distinct.len() < MOST_OFFERED && !distinct.contains(&candidate) {
                distinct.push(candidate);
            }
        }
        Self {
            lead: lead.into(),
            words: distinct,
            at: None,
        }
    }

    /// The line with the next word in it, or the one before.
    pub fn step(&mut self, is_forward: bool) -> Option<String> {
        let last = self.words.len().checked_sub(1)?;
        let at = match (self.at, is_forward) {
            (Some(at), true) if at < last => at + 1,
            (_, true) => 0,
            (Some(at @ 1..), false) => at - 1,
            (_, false) => last,
        };
        self.at = Some(at);
        Some(format!("{}{}", self.lead, quoted(&self.words[at])))
    }
}

impl State {
    pub(super) fn complete(&mut self) {
        let completion = Completion::of(self.command_line.typed(), self.known_words());
        self.mode = Mode::Command(completion);
    }

    /// Those of the selection come first.
    fn known_words(&self) -> Vec<String> {
        let screens = [self.screen(), self.views.get(View::Overview)];
        let panes = screens.iter().flat_map(|screen| screen.panes().iter());
        let rows = panes.flat_map(|pane| pane.table.rows());
        let mut topics = self.topics();
        topics.extend(rows.flat_map(|row| row.topics.clone()));

        let mut known = Vec::from_iter(topics.iter().filter_map(|it| it.id()).map(String::from));
        known.extend(self.views.overview.names_on_sale());
        if let Some(summary) = self.context.live() {
            let tasks = summary.workers.iter().flat_map(|worker| &worker.tasks);
            known.extend(tasks.map(|task| task.name.clone()));
            known.extend(summary.sources.iter().map(|it| it.name.clone()));
            known.extend(summary.catalog_sources.iter().map(|it| it.name.clone()));
            known.extend(summary.locks.iter().map(|lock| lock.name.clone()));
        }
        known.extend([INDEXING_QUEUE, HOLDS_QUEUE].map(String::from));
        known
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn completed(line: &str) -> Option<String> {
        Completion::of(line, vec!["Kim Minji".into(), "outbox:main".into()]).step(true)
    }

    #[test]
    fn subcommands_flags_and_names_are_completed_and_quoted() {
        assert_eq!(completed("stop-").unwrap(), "stop-sale");
        assert_eq!(completed("retry --ca").unwrap(), "retry --cause");
        assert_eq!(completed("pause OUT").unwrap(), "pause outbox:main");
        assert_eq!(completed("holder \"kim m").unwrap(), "holder \"Kim Minji\"");
        assert_eq!(completed("pause zz"), None);
    }
}
