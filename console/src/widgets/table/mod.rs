//! The one table. It sorts, filters, groups and marks the rows of every view.
//!
//! The selection and the marks go by id. A row that has gone selects nothing, never its neighbour.

mod draw;
mod rows;

use std::{
    cell::Cell as Remembered,
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet},
};

pub use self::rows::{Cell, Column, Kind, Row};
use crate::report::Tone;

/// Begins the id of a group's row. No other id has a control character.
const GROUP: char = '\0';

#[derive(Default)]
pub struct Table {
    columns: &'static [Column],
    rows: Vec<Row>,
    groups: Vec<Group>,
    /// What is shown, in its order.
    entries: Vec<Entry>,

    filter: String,
    sort: Option<Sort>,
    grouped_by: Option<usize>,
    opened_groups: BTreeSet<String>,
    selected: Option<String>,
    marked: BTreeSet<String>,

    /// The first entry and the number of lines, as last drawn.
    top: Remembered<usize>,
    height: Remembered<usize>,
}

#[derive(Clone, Copy)]
struct Sort {
    column: usize,
    is_descending: bool,
}

struct Group {
    row: Row,
    members: Vec<usize>,
}

#[derive(Clone, Copy)]
enum Entry {
    Row(usize),
    Group(usize),
}

impl Table {
    pub fn new(columns: &'static [Column]) -> Self {
        Self {
            columns,
            ..Self::default()
        }
    }

    pub fn has_columns(&self) -> bool {
        !self.columns.is_empty()
    }

    pub fn set_rows(&mut self, rows: impl IntoIterator<Item = Row>) {
        self.rows = rows.into_iter().collect();
        self.arrange();
    }

    pub fn set_filter(&mut self, filter: &str) {
        self.filter = filter.to_lowercase();
        self.arrange();
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    fn row_of(&self, entry: Entry) -> &Row {
        match entry {
            Entry::Row(index) => &self.rows[index],
            Entry::Group(index) => &self.groups[index].row,
        }
    }

    fn place(&self) -> Option<usize> {
        let selected = self.selected.as_ref()?;
        let is_selected = |entry: &Entry| self.row_of(*entry).id == *selected;
        self.entries.iter().position(is_selected)
    }

    /// The selected row, unless it is a group's.
    pub fn selected(&self) -> Option<&Row> {
        match self.entries[self.place()?] {
            Entry::Row(index) => Some(&self.rows[index]),
            Entry::Group(_) => None,
        }
    }

    pub fn has_selection(&self) -> bool {
        self.place().is_some()
    }

    pub fn select(&mut self, id: Option<&str>) {
        self.selected = id.map(String::from);
    }

    /// The rows that an action is for: those marked, or else the selected row or group. If the
    /// marked ones have gone it is none, since the selected one was never meant.
    pub fn chosen(&self) -> Vec<&Row> {
        if self.marked.is_empty() {
            return self.under_selection();
        }
        let rows = self.rows.iter();
        rows.filter(|row| self.marked.contains(&row.id)).collect()
    }

    fn under_selection(&self) -> Vec<&Row> {
        match self.place().map(|place| self.entries[place]) {
            Some(Entry::Row(index)) => vec![&self.rows[index]],
            Some(Entry::Group(index)) => {
                let members = self.groups[index].members.iter();
                members.map(|member| &self.rows[*member]).collect()
            }
            None => Vec::new(),
        }
    }

    /// The selected row with nothing cut short, a line for each column.
    pub fn in_full(&self) -> Vec<String> {
        let Some(row) = self.selected() else {
            return Vec::new();
        };
        let cells = self.columns.iter().zip(&row.cells);
        let said = cells.filter(|(_, cell)| !cell.text.is_empty());
        let lines = said.map(|(column, cell)| match column.name {
            "" => cell.text.clone(),
            name => format!("{name}: {}", cell.text),
        });
        lines.chain(row.note.clone()).collect()
    }

    /// Returns false if the selection is at that end already.
    pub fn travel(&mut self, entries: isize) -> bool {
        let Some(last) = self.entries.len().checked_sub(1) else {
            return false;
        };
        let from = self.place();
        let to = match from {
            Some(from) => from.saturating_add_signed(entries),
            None if entries == -1 => last,
            None => (self.top.get() + 1).saturating_add_signed(entries - 2),
        };
        let to = to.min(last);
        self.selected = Some(self.row_of(self.entries[to]).id.clone());
        from != Some(to)
    }

    pub fn page_height(&self) -> usize {
        self.height.get()
    }

    /// Marks the selected row or group, or takes its marks off.
    pub fn toggle_mark(&mut self) {
        let ids = Vec::from_iter(self.under_selection().iter().map(|row| row.id.clone()));
        self.toggle(ids);
        self.travel(1);
    }

    /// The same for all the rows that pass the filter.
    pub fn toggle_all_marks(&mut self) {
        let rows = self.rows.iter().filter(|row| row.mentions(&self.filter));
        self.toggle(rows.map(|row| row.id.clone()).collect());
    }

    fn toggle(&mut self, ids: Vec<String>) {
        if ids.iter().all(|id| self.marked.contains(id)) {
            self.marked.retain(|id| !ids.contains(id));
        } else {
            self.marked.extend(ids);
        }
    }

    pub fn clear_marks(&mut self) {
        self.marked.clear();
    }

    /// Forgets the selection and the marks. Returns whether there was either.
    pub fn let_go(&mut self) -> bool {
        let had_any = self.has_selection() || !self.marked.is_empty();
        self.selected = None;
        self.marked.clear();
        self.top.set(0);
        had_any
    }

    /// After the last column, the rows are in their own order again.
    pub fn sort_by_next_column(&mut self) {
        let column = self.sort.map_or(0, |sort| sort.column + 1);
        self.sort = self.columns.get(column).map(|it| Sort {
            column,
            is_descending: it.kind.is_a_number(),
        });
        self.arrange();
    }

    pub fn reverse(&mut self) {
        let sort = self.sort.get_or_insert(Sort {
            column: 0,
            is_descending: false,
        });
        sort.is_descending = !sort.is_descending;
        self.arrange();
    }

    pub fn can_group(&self) -> bool {
        self.columns.iter().any(|it| it.kind == Kind::Label)
    }

    /// After the last column that rows can be grouped by, they are not grouped.
    pub fn group_by_next_column(&mut self) {
        let from = self.grouped_by.map_or(0, |column| column + 1);
        let is_a_label = |column: &usize| self.columns[*column].kind == Kind::Label;
        self.grouped_by = (from..self.columns.len()).find(is_a_label);
        self.opened_groups.clear();
        self.top.set(0);
        self.arrange();
    }

    /// Opens or closes the selected group. Returns false if no group is selected.
    pub fn toggle_group(&mut self) -> bool {
        let Some(id) = self.selected.clone().filter(|id| id.starts_with(GROUP)) else {
            return false;
        };
        if !self.opened_groups.remove(&id) {
            self.opened_groups.insert(id);
        }
        self.arrange();
        true
    }

    /// How the rows are arranged, in a few words each.
    pub fn remarks(&self) -> Vec<String> {
        let name = |column: usize| self.columns[column].name.to_lowercase();
        let mut remarks = Vec::from_iter(self.grouped_by.map(|it| format!("by {}", name(it))));
        if let Some(sort) = self.sort {
            let arrow = if sort.is_descending { '↓' } else { '↑' };
            remarks.push(format!("{}{arrow}", name(sort.column)));
        }
        if !self.marked.is_empty() {
            remarks.push(format!("{} marked", self.chosen().len()));
        }
        remarks
    }

    fn compare(&self, a: &Row, b: &Row) -> Ordering {
        let Some(sort) = self.sort else {
            return Ordering::Equal;
        };
        let [a, b] = [a, b].map(|row| &row.cells[sort.column]);
        let ascending = a.number.cmp(&b.number).then_with(|| a.text.cmp(&b.text));
        match sort.is_descending {
            true => ascending.reverse(),
            false => ascending,
        }
    }

    fn arrange(&mut self) {
        let passes =
            |index: &usize| self.filter.is_empty() || self.rows[*index].mentions(&self.filter);
        let mut shown = Vec::from_iter((0..self.rows.len()).filter(passes));
        shown.sort_by(|a, b| self.compare(&self.rows[*a], &self.rows[*b]));
        let Some(column) = self.grouped_by else {
            self.entries = shown.into_iter().map(Entry::Row).collect();
            return;
        };

        let mut by_label = BTreeMap::<&str, Vec<usize>>::new();
        for index in shown {
            let label = &self.rows[index].cells[column].text;
            by_label.entry(label).or_default().push(index);
        }
        let groups = by_label.into_values().map(|it| self.group(column, it));
        let mut groups = Vec::from_iter(groups);
        groups.sort_by(|a, b| {
            let by_size = b.members.len().cmp(&a.members.len());
            self.compare(&a.row, &b.row).then(by_size)
        });

        self.entries.clear();
        for (index, group) in groups.iter().enumerate() {
            self.entries.push(Entry::Group(index));
            if self.opened_groups.contains(&group.row.id) {
                let members = group.members.iter().copied();
                self.entries.extend(members.map(Entry::Row));
            }
        }
        self.groups = groups;
    }

    fn group(&self, by: usize, members: Vec<usize>) -> Group {
        let label = &self.rows[members[0]].cells[by].text;
        let id = format!("{GROUP}{label}");
        let sign = if self.opened_groups.contains(&id) {
            '-'
        } else {
            '+'
        };
        let sum = |column: usize| {
            let cells = members.iter().map(|it| &self.rows[*it].cells[column]);
            cells
                .filter_map(|cell| cell.number)
                .fold(0, i64::saturating_add)
        };
        let cell = |(index, column): (usize, &Column)| match column.kind {
            _ if index == by => format!("{sign}{} {label}", members.len()).into(),
            Kind::Count => Cell::count(sum(index) as u64),
            Kind::Money => Cell::money(sum(index)),
            _ => Cell::default(),
        };
        let cells = Vec::from_iter(self.columns.iter().enumerate().map(cell));
        Group {
            row: Row::new(id, cells).toned(Tone::Heading),
            members,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const COLUMNS: &[Column] = &[Kind::Label.column("WHO"), Kind::Count.column("UNITS")];

    fn table() -> Table {
        let rows = [("a", "Kim", 9_u64), ("b", "Lee", 10), ("c", "Lee", 2)];
        let mut table = Table::new(COLUMNS);
        table.set_rows(rows.map(|(id, who, units)| Row::new(id, [who.into(), Cell::count(units)])));
        table
    }

    fn shown(table: &Table) -> Vec<String> {
        let cells = table.entries.iter().map(|it| &table.row_of(*it).cells);
        cells
            .map(|it| format!("{} {}", it[0].text, it[1].text))
            .collect()
    }

    fn chosen(table: &Table) -> String {
        table.chosen().iter().map(|row| &*row.id).collect()
    }

    #[test]
    fn numbers_sort_as_numbers_and_the_selection_stays_with_its_row() {
        let mut table = table();
        table.travel(1);
        table.sort_by_next_column();
        table.sort_by_next_column();
        assert_eq!(shown(&table), ["Lee 10", "Kim 9", "Lee 2"]);
        table.reverse();
        assert_eq!(shown(&table), ["Lee 2", "Kim 9", "Lee 10"]);
        assert_eq!(chosen(&table), "a");
    }

    #[test]
    fn a_group_sums_its_rows_and_stands_for_all_of_them() {
        let mut table = table();
        table.group_by_next_column();
        assert_eq!(shown(&table), ["+2 Lee 12", "+1 Kim 9"]);
        table.travel(1);
        assert_eq!(chosen(&table), "bc");
        assert!(table.toggle_group());
        assert_eq!(shown(&table), ["-2 Lee 12", "Lee 10", "Lee 2", "+1 Kim 9"]);
    }

    #[test]
    fn marking_all_takes_only_what_passes_the_filter() {
        let mut table = table();
        table.set_filter("LEE");
        table.toggle_all_marks();
        assert_eq!(chosen(&table), "bc");
    }

    #[test]
    fn once_the_marked_rows_have_gone_nothing_is_chosen() {
        let mut table = table();
        table.travel(1);
        table.toggle_mark();
        let rest = table.rows[1..].to_vec();
        table.set_rows(rest);
        assert!(table.has_selection());
        assert_eq!(chosen(&table), "");
    }
}
