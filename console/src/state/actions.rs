//! What a key can do where the focus is. The keys, the `.` menu, the footer and the help all come
//! from one list.

use waypost_shared::{
    command::{Command, Permission},
    past::OutboxEvent,
    payments::PaymentFilter,
    topic::Topic,
};

use super::{State, View};
use crate::friction::Question;

#[derive(Debug, Clone)]
pub struct Action {
    pub key: char,
    pub label: &'static str,
    /// `Err` says why it cannot be done now.
    pub deed: Result<Deed, String>,
}

#[derive(Debug, Clone)]
pub enum Deed {
    /// Changes something, after as much friction as its harm calls for.
    Propose(Proposal),
    /// Shows the answer in the details.
    Read(Command),
    ReadEvent(Box<OutboxEvent>),
    ReadLines(String, Vec<String>),
    Open(Topic),
    /// Opens a view with this filter.
    List(View, String),
    ListPayments(PaymentFilter),
    /// Opens the `:` prompt with this typed, for a command that needs more words.
    Begin(String),
    Copy {
        what: String,
        text: String,
    },
    Save {
        name: String,
        contents: Vec<u8>,
    },
    Export(PaymentFilter),
    /// The view does it, given the action's key.
    Own(char),
    Common(Common),
}

/// What works alike in every view.
#[derive(Debug, Clone, Copy)]
pub enum Common {
    Follow,
    Mark,
    MarkAll,
    Sort,
    Reverse,
    Group,
    Filter,
    NextPane,
    Freeze,
}

#[derive(Debug, Clone)]
pub struct Proposal {
    /// Of one kind, and at least one.
    pub commands: Vec<Command>,
    /// Without one, the command's own is asked, if it has one.
    pub question: Option<Question>,
}

/// A line of a menu or a picker.
#[derive(Debug, Clone)]
pub struct Choice {
    pub key: Option<char>,
    pub label: String,
    pub detail: String,
    pub deed: Deed,
}

impl Action {
    pub fn new(key: char, label: &'static str, deed: Deed) -> Self {
        let deed = Ok(deed);
        Self { key, label, deed }
    }

    /// One that the view carries out itself.
    pub fn own(key: char, label: &'static str) -> Self {
        Self::new(key, label, Deed::Own(key))
    }

    /// One that can be done only if there is a deed.
    pub fn given(key: char, label: &'static str, deed: Option<Deed>, why_not: &str) -> Self {
        let deed = deed.ok_or_else(|| why_not.into());
        Self { key, label, deed }
    }

    pub fn only_if(mut self, is_possible: bool, why_not: &str) -> Self {
        if !is_possible {
            self.deed = self.deed.and(Err(why_not.into()));
        }
        self
    }
}

impl Deed {
    pub fn change(command: Command) -> Self {
        Self::Propose(Proposal {
            commands: vec![command],
            question: None,
        })
    }

    pub fn asking(question: Question, commands: Vec<Command>) -> Self {
        Self::Propose(Proposal {
            commands,
            question: Some(question),
        })
    }

    /// One command asks its own question, and several ask this one. `None` if there are none.
    pub fn for_each(
        commands: Vec<Command>,
        of_several: impl FnOnce(usize) -> Question,
    ) -> Option<Self> {
        let question = (commands.len() > 1).then(|| of_several(commands.len()));
        (!commands.is_empty()).then_some(Self::Propose(Proposal { commands, question }))
    }

    pub fn copy_of(id: &str) -> Self {
        Self::Copy {
            what: id.into(),
            text: id.into(),
        }
    }

    pub(super) fn permission(&self) -> Permission {
        match self {
            Self::Propose(Proposal { commands, .. }) => commands[0].permission(),
            Self::Read(command) => command.permission(),
            Self::Export(_) | Self::ListPayments(_) | Self::List(View::Past, _) => {
                Permission::Support
            }
            _ => Permission::View,
        }
    }
}

impl Choice {
    pub fn of_topic(topic: Topic, detail: String) -> Self {
        Self {
            key: None,
            label: format!("{:<8} {}", topic.kind(), topic.id().unwrap_or_default()),
            detail,
            deed: Deed::Open(topic),
        }
    }
}

impl State {
    /// Those of the view or the details.
    pub(crate) fn own_actions(&self) -> Vec<Action> {
        let mut actions = match self.reading() {
            Some(details) => details.actions(),
            None => self.screen().actions(&self.context),
        };
        for action in &mut actions {
            if let Ok(deed) = &action.deed
                && let Err(why) = self.context.allows(deed.permission())
            {
                action.deed = Err(why);
            }
        }
        actions
    }

    /// Everything with an id in what is selected.
    pub(super) fn topics(&self) -> Vec<Topic> {
        match self.reading() {
            Some(details) => details.topics(),
            None => self.screen().topics(),
        }
    }

    pub(crate) fn actions(&self) -> Vec<Action> {
        const NO_ROW: &str = "Select a row with the arrows first.";
        const NO_TABLE: &str = "This pane has no rows.";

        let common = |key, label, what| Action::new(key, label, Deed::Common(what));
        let table = self.screen().panes().table();
        let has_rows = !self.is_reading && !table.is_empty();
        let topics = self.topics();
        let row_id = table.selected().filter(|_| has_rows).map(|row| &*row.id);
        let id = topics.first().and_then(Topic::id).or(row_id);

        let mut actions = self.own_actions();
        actions.extend([
            Action::given('y', "copy the id", id.map(Deed::copy_of), NO_ROW),
            common('f', "follow or copy any id in it", Common::Follow)
                .only_if(id.is_some(), NO_ROW)
                .only_if(!topics.is_empty(), "Nothing in this row leads anywhere."),
            common('/', "filter, or search the details", Common::Filter),
            common(',', "next pane", Common::NextPane),
            common(' ', "mark the row", Common::Mark)
                .only_if(has_rows, NO_TABLE)
                .only_if(table.has_selection(), NO_ROW),
            common('*', "mark all rows", Common::MarkAll).only_if(has_rows, NO_TABLE),
            common('>', "sort by the next column", Common::Sort).only_if(has_rows, NO_TABLE),
            common('<', "reverse the order", Common::Reverse).only_if(has_rows, NO_TABLE),
            common('g', "group the rows", Common::Group)
                .only_if(has_rows, NO_TABLE)
                .only_if(
                    table.can_group(),
                    "These rows have nothing to be grouped by.",
                ),
            common('p', "freeze the screen", Common::Freeze),
        ]);
        actions
    }
}
