//! The pane of details, which opens beside a view. It is live, and every id in it can be followed.

mod help;
mod topics;

use std::cell::Cell;

use crossterm::event::KeyCode;
use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    style::Stylize,
    text::Line,
    widgets::Paragraph,
};
use serde_json::Value;
use waypost_shared::{
    Instant,
    command::{Command, Lane},
    past::OutboxEvent,
    text::counted,
    topic::Topic,
};

use crate::{
    link::LinkError,
    report::{self, Page, Row, Tone, past::Facts},
    state::{Action, Context, Feed, Freshness},
    widgets::{motion, panes::Pane, scrolled, style},
};

/// On a narrower screen the details are under the view.
const WIDTH_FOR_BESIDE: u16 = 130;
/// The frame, and the sign of the selection.
const SIDES: u16 = 4;
/// The top line, the tabs and the footer.
const AROUND_THE_BODY: u16 = 4;

pub struct Details {
    title: String,
    topic: Option<Topic>,
    content: Content,
    pane: Pane,
    /// The content, as written for the pane's width.
    lines: Vec<report::Line>,
    width: usize,
    selected: Option<Topic>,
    /// In lower case.
    searched: String,
    /// The line of the last match that was gone to.
    found: Option<usize>,
    top: usize,
    height: Cell<usize>,
}

enum Content {
    Answers(Vec<(Command, Feed<Value>)>),
    Event(OutboxEvent),
    Text(Vec<(Tone, String)>),
}

impl Details {
    fn new(title: &str, content: Content, freshness: Freshness) -> Self {
        let mut pane = Pane::new(title, "", &[]);
        pane.freshness = freshness;
        Self {
            title: title.into(),
            topic: None,
            content,
            pane,
            lines: Vec::new(),
            width: 0,
            selected: None,
            searched: String::new(),
            found: None,
            top: 0,
            height: Cell::new(10),
        }
    }

    fn of_commands(title: &str, commands: Vec<Command>) -> Self {
        let feeds = commands.into_iter().map(|it| (it, Feed::default()));
        Self::new(
            title,
            Content::Answers(feeds.collect()),
            Freshness::default(),
        )
    }

    pub fn of_command(command: Command) -> Self {
        Self::of_commands("Details", vec![command])
    }

    pub fn of_event(event: OutboxEvent, now: Instant) -> Self {
        let title = format!("event {}", event.id);
        let id = event.id.clone();
        Self {
            topic: Some(Topic::Event { id }),
            ..Self::new(&title, Content::Event(event), Freshness::fixed(now))
        }
    }

    pub fn of_lines(title: &str, lines: Vec<String>, now: Instant) -> Self {
        let lines = lines.into_iter().map(|line| (Tone::Plain, line)).collect();
        Self::new(title, Content::Text(lines), Freshness::fixed(now))
    }

    /// The room of the view, and that of the details.
    pub fn split(body: Rect) -> [Rect; 2] {
        match body.width >= WIDTH_FOR_BESIDE {
            true => Layout::horizontal([Constraint::Fill(1); 2]).areas(body),
            false => Layout::vertical([Constraint::Fill(1), Constraint::Fill(2)]).areas(body),
        }
    }

    /// The columns and lines that text has in the pane.
    pub fn room(context: &Context) -> (u16, u16) {
        let (columns, rows) = context.size;
        let [_, area] = Self::split(Rect::new(
            0,
            0,
            columns,
            rows.saturating_sub(AROUND_THE_BODY),
        ));
        (
            area.width.saturating_sub(SIDES),
            area.height.saturating_sub(2),
        )
    }

    pub fn refresh(&mut self, context: &mut Context) {
        let width = usize::from(Self::room(context).0);
        let mut has_changed = std::mem::replace(&mut self.width, width) != width;
        if let Content::Answers(answers) = &mut self.content {
            for (command, feed) in answers.iter_mut() {
                has_changed |= feed.watch(context, command.clone(), period_secs(command));
            }
            self.pane.freshness = answers[0].1.freshness();
        }
        if has_changed {
            self.lines = self.write(context.page(width)).lines;
        }
    }

    fn write(&self, mut page: Page) -> Page {
        let mut links = Vec::new();
        match &self.content {
            Content::Answers(answers) => {
                for (command, feed) in answers {
                    let Some(reply) = feed.data() else {
                        continue;
                    };
                    if !page.lines.is_empty() {
                        page.say(Tone::Plain, "");
                    }
                    if let Err(error) = page.reply(command, reply) {
                        page.say(Tone::Bad, LinkError::unreadable(error).to_string());
                    }
                    links.extend(topics::in_reply(command, reply));
                }
            }
            Content::Event(event) => {
                report::past::event(&mut page, event);
                links = Facts::of(event).topics();
            }
            Content::Text(lines) => lines.iter().for_each(|(tone, it)| page.say(*tone, it)),
        }

        let mut rows: Vec<Row> = Vec::new();
        for link in links {
            let is_known = |known: &Option<Topic>| known.as_ref() == Some(&link);
            if !is_known(&self.topic) && !rows.iter().any(|row| is_known(&row.target)) {
                let cells = [link.kind().into(), link.id().unwrap_or_default().into()];
                rows.push(Row::new(cells).about(link));
            }
        }
        if !rows.is_empty() {
            page.say(Tone::Plain, "");
            page.table("GO TO|ID", rows, "");
        }
        page
    }

    fn place(&self) -> Option<usize> {
        let selected = self.selected.as_ref()?;
        let mut lines = self.lines.iter();
        lines.position(|line| line.target.as_ref() == Some(selected))
    }

    pub fn selected(&self) -> Option<Topic> {
        self.place().and(self.selected.clone())
    }

    /// The selected id, or else that of the details themselves, and then all the others.
    pub fn topics(&self) -> Vec<Topic> {
        let mut topics = Vec::from_iter(self.selected().or(self.topic.clone()));
        for target in self.lines.iter().filter_map(|line| line.target.as_ref()) {
            if !topics.contains(target) {
                topics.push(target.clone());
            }
        }
        topics
    }

    pub fn actions(&self) -> Vec<Action> {
        let mut actions = self.topic.as_ref().map(topics::actions).unwrap_or_default();
        let has_matches = self.matches().next().is_some();
        let next = Action::own('n', "next match");
        actions.push(next.only_if(has_matches, "Nothing is found. / searches the details."));
        actions
    }

    pub fn act(&mut self, _next_match: char) {
        let after = self.matches().find(|line| Some(*line) > self.found);
        let first = self.matches().next();
        self.found = after.or(first);
        if let Some(line) = self.found {
            self.selected = None;
            self.top = line.saturating_sub(self.height.get() / 3);
        }
    }

    pub fn search(&mut self, text: &str) {
        self.searched = text.to_lowercase();
        self.found = None;
        self.act('n');
        self.pane.title = match (text, self.matches().count()) {
            ("", _) => self.title.clone(),
            (_, count) => format!(
                "/{text} is in {} of {}",
                counted(count as u64, "line"),
                self.title
            ),
        };
    }

    fn matches(&self) -> impl Iterator<Item = usize> {
        (0..self.lines.len()).filter(|line| self.is_a_match(*line))
    }

    fn is_a_match(&self, line: usize) -> bool {
        !self.searched.is_empty()
            && self.lines[line]
                .text()
                .to_lowercase()
                .contains(&self.searched)
    }

    fn first_shown(&self) -> usize {
        let wanted = self
            .place()
            .map_or(self.top..self.top, |line| line..line + 1);
        scrolled(self.top, wanted, self.height.get().max(1), self.lines.len())
    }

    /// Goes to the next id that way if it is within a screen's reach, and otherwise scrolls the
    /// text between.
    pub fn travel(&mut self, key: KeyCode) -> bool {
        let height = self.height.get();
        let Some(step) = motion(key, height) else {
            return false;
        };
        let top = self.first_shown();
        let last_top = self.lines.len().saturating_sub(height);
        let scrolled = top.saturating_add_signed(step).min(last_top);

        let from = self.place().map_or(top as isize - 1, |line| line as isize);
        let in_reach = top.min(scrolled)..(top.max(scrolled) + height).min(self.lines.len());
        let lies_ahead = |line: &usize| (*line as isize - from).signum() == step.signum();
        let ids = in_reach.filter(|line| self.lines[*line].target.is_some());
        let next = ids
            .filter(lies_ahead)
            .min_by_key(|line| (*line as isize).abs_diff(from + step));
        match next {
            Some(line) => {
                self.selected = self.lines[line].target.clone();
                self.top = top;
            }
            None if scrolled != top || step < 0 => {
                self.selected = None;
                self.top = scrolled;
            }
            None => {}
        }
        true
    }

    pub fn draw(&self, frame: &mut Frame, area: Rect, has_focus: bool, context: &Context) {
        let inside = self.pane.draw(frame, area, has_focus, context);
        self.height.set(inside.height.into());
        let place = self.place();
        let line = |index: usize| {
            let line = &self.lines[index];
            let sign = match place == Some(index) {
                true => "> ",
                false if self.is_a_match(index) => "= ",
                false => "  ",
            };
            let drawn = Line::styled(format!("{sign}{}", line.text()), style(line.tone));
            match sign {
                "> " if has_focus => drawn.reversed(),
                "= " if self.found == Some(index) => drawn.reversed(),
                "= " => drawn.underlined(),
                _ => drawn,
            }
        };
        let top = self.first_shown();
        let end = (top + usize::from(inside.height)).min(self.lines.len());
        frame.render_widget(Paragraph::new(Vec::from_iter((top..end).map(line))), inside);

        if let (below @ 1.., Some(last)) = (self.lines.len() - end, inside.rows().next_back()) {
            let more = Line::from(format!(" ↓{below} more").dim().reversed());
            frame.render_widget(more.right_aligned(), last);
        }
    }
}

/// What is costly, or does not change, is asked for once.
fn period_secs(command: &Command) -> i64 {
    match command {
        Command::DeadLetter { .. } | Command::Past { .. } => 10,
        Command::PlanRun { .. }
        | Command::Why { .. }
        | Command::Recheck { .. }
        | Command::SeatNames { .. } => 86_400,
        _ if command.lane() != Lane::General => 86_400,
        _ => 2,
    }
}
