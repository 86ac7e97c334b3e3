//! Reads as much of a logged statement as shows what it does to one table.
//!
//! MySQL logs a change to a table's columns only as its SQL.

use super::columns::Column;

/// The table that is followed.
pub struct Subject {
    pub database: String,
    pub table: String,
    pub ignores_case: bool,
}

#[derive(Debug, PartialEq)]
pub enum Effect {
    None,
    /// It inserts rows, which the log then does not have.
    Inserts,
    /// It may update or delete rows, which the log then does not have.
    Rewrites,
    /// It removes every row of the table, or of a partition.
    Empties,
    Alters(Vec<Change>),
    /// It may leave another table under the name, as an online schema change does.
    Replaces,
}

#[derive(Debug, PartialEq)]
pub enum Change {
    Add(Column, Place),
    Drop(String),
    Redefine(String, Column, Place),
    Rename(String, String),
}

#[derive(Debug, PartialEq)]
pub enum Place {
    Unsaid,
    First,
    After(String),
}

#[derive(Debug, Clone, PartialEq)]
enum Token {
    Word(String),
    /// In backticks.
    Name(String),
    Text(String),
    Sign(char),
}

/// What may follow ADD or DROP in place of a column.
const NOT_COLUMNS: [&str; 10] = [
    "CHECK",
    "CONSTRAINT",
    "FOREIGN",
    "FULLTEXT",
    "INDEX",
    "KEY",
    "PARTITION",
    "PRIMARY",
    "SPATIAL",
    "UNIQUE",
];

/// What may stand between an insert's first word and its table.
const INSERT_OPTIONS: [&str; 5] = ["DELAYED", "HIGH_PRIORITY", "IGNORE", "INTO", "LOW_PRIORITY"];

impl Subject {
    pub fn is(&self, database: &str, table: &str) -> bool {
        let same = |a: &str, b: &str| a == b || self.ignores_case && a.eq_ignore_ascii_case(b);
        same(table, &self.table) && same(database, &self.database)
    }

    /// `database` is the one that the statement's session had chosen.
    pub fn effect_of(&self, sql: &str, database: &str) -> Effect {
        let tokens = tokens(sql);
        let mut rest = Tokens(&tokens);
        let is_next = |rest: &mut Tokens| match (rest.name(), rest.0) {
            (Some(first), [Token::Sign('.'), after @ ..]) => {
                rest.0 = after;
                rest.name().is_some_and(|table| self.is(&first, &table))
            }
            (table, _) => table.is_some_and(|table| self.is(database, &table)),
        };
        let is_named =
            |from: Tokens| (0..from.0.len()).any(|start| is_next(&mut Tokens(&from.0[start..])));

        if rest.take("INSERT") || rest.take("REPLACE") {
            while INSERT_OPTIONS.iter().any(|word| rest.take(word)) {}
            return Effect::Inserts.when(is_next(&mut rest));
        }
        if rest.take("LOAD") {
            return Effect::Inserts.when(rest.skip_past("TABLE") && is_next(&mut rest));
        }
        if rest.take("UPDATE") || rest.take("DELETE") || rest.take("WITH") {
            return Effect::Rewrites.when(is_named(rest));
        }
        if rest.take("TRUNCATE") {
            rest.take("TABLE");
            return Effect::Empties.when(is_next(&mut rest));
        }
        if rest.take("ALTER") && rest.take("TABLE") {
            if rest.has_pair("EXCHANGE", "PARTITION") {
                return Effect::Rewrites.when(is_named(rest));
            }
            if is_next(&mut rest) {
                if rest.has_pair("DROP", "PARTITION") || rest.has_pair("TRUNCATE", "PARTITION") {
                    return Effect::Empties;
                }
                return Effect::Alters(rest.clauses().flat_map(changes).collect());
            }
            return Effect::Replaces.when(rest.skip_past("RENAME") && is_named(rest));
        }
        if rest.take("CREATE") && rest.take("TABLE") {
            // With IF NOT EXISTS it is logged even if it does nothing, and a DROP came first if not.
            return Effect::Replaces.when(!rest.take("IF") && is_next(&mut rest));
        }
        Effect::Replaces.when(
            (rest.take("DROP") || rest.take("RENAME")) && rest.take("TABLE") && is_named(rest),
        )
    }
}

impl Effect {
    fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::None }
    }
}

/// The changes to columns in one clause of an ALTER TABLE.
fn changes(mut clause: Tokens) -> Vec<Change> {
    let verb = clause.name().unwrap_or_default().to_uppercase();
    let says_column = clause.take("COLUMN");
    if !says_column && NOT_COLUMNS.iter().any(|word| clause.take(word)) {
        return Vec::new();
    }
    let add = |mut clause: Tokens| Some(Change::Add(clause.column()?, clause.place()));
    if let ("ADD", [Token::Sign('('), list @ .., Token::Sign(')')]) = (verb.as_str(), clause.0) {
        let is_column = |item: &Tokens| !NOT_COLUMNS.iter().any(|word| { *item }.take(word));
        let columns = Tokens(list).clauses().filter(is_column);
        return columns.filter_map(add).collect();
    }

    let mut change = || match verb.as_str() {
        "ADD" => add(clause),
        "DROP" => clause.name().map(Change::Drop),
        "CHANGE" => Some(Change::Redefine(
            clause.name()?,
            clause.column()?,
            clause.place(),
        )),
        "MODIFY" => Some(Change::Redefine(
            { clause }.name()?,
            clause.column()?,
            clause.place(),
        )),
        "RENAME" if says_column => {
            let old = clause.name()?;
            clause.take("TO");
            Some(Change::Rename(old, clause.name()?))
        }
        _ => None,
    };
    Vec::from_iter(change())
}

/// The labels of a type such as `enum('a','b')`. Other types have none.
pub fn labels(column_type: &str) -> Vec<String> {
    Tokens(&tokens(column_type)).labels()
}

/// What is left of a statement.
#[derive(Clone, Copy)]
struct Tokens<'a>(&'a [Token]);

impl<'a> Tokens<'a> {
    /// Moves past this keyword if it is next.
    fn take(&mut self, keyword: &str) -> bool {
        match self.0 {
            [Token::Word(word), rest @ ..] if word.eq_ignore_ascii_case(keyword) => {
                self.0 = rest;
                true
            }
            _ => false,
        }
    }

    fn skip_past(&mut self, keyword: &str) -> bool {
        while !self.take(keyword) {
            let Some((_, rest)) = self.0.split_first() else {
                return false;
            };
            self.0 = rest;
        }
        true
    }

    /// Whether these two keywords stand together anywhere.
    fn has_pair(mut self, first: &str, second: &str) -> bool {
        while self.skip_past(first) {
            if self.take(second) {
                return true;
            }
        }
        false
    }

    fn name(&mut self) -> Option<String> {
        // With ANSI_QUOTES, a name may be quoted as text is.
        let [
            Token::Word(name) | Token::Name(name) | Token::Text(name),
            rest @ ..,
        ] = self.0
        else {
            return None;
        };
        self.0 = rest;
        Some(name.clone())
    }

    /// Splits at the commas that are in no brackets.
    fn clauses(self) -> impl Iterator<Item = Tokens<'a>> {
        let mut depth = 0;
        let is_between = move |token: &Token| {
            match token {
                Token::Sign('(') => depth += 1,
                Token::Sign(')') => depth -= 1,
                _ => {}
            }
            depth == 0 && *token == Token::Sign(',')
        };
        self.0.split(is_between).map(Tokens)
    }

    /// A name and its definition.
    fn column(&mut self) -> Option<Column> {
        let name = self.name()?;
        let mut default = *self;
        let has_default = default.skip_past("DEFAULT") && !default.take("NULL");
        Some(Column {
            name,
            labels: self.labels(),
            defaults_to_null: !has_default && !{ *self }.skip_past("NOT"),
        })
    }

    fn labels(mut self) -> Vec<String> {
        if !self.take("ENUM") {
            return Vec::new();
        }
        let list = self.0.iter().take_while(|it| **it != Token::Sign(')'));
        let label = |token: &Token| match token {
            Token::Text(label) => Some(label.trim_end().to_owned()),
            _ => None,
        };
        list.filter_map(label).collect()
    }

    fn place(self) -> Place {
        let last = |count: usize| Tokens(&self.0[self.0.len().saturating_sub(count)..]);
        let mut after = last(2);
        if after.take("AFTER") {
            after.name().map_or(Place::Unsaid, Place::After)
        } else if last(1).take("FIRST") {
            Place::First
        } else {
            Place::Unsaid
        }
    }
}

fn tokens(mut sql: &str) -> Vec<Token> {
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '$' || !c.is_ascii();
    let after = |sql: &'_ str, end: &str| sql.find(end).map_or(sql.len(), |at| at + end.len());

    let mut tokens = Vec::new();
    while let Some(first) = sql.chars().next() {
        let length = match first {
            // MySQL runs what is in a comment of this kind.
            '/' if sql.starts_with("/*!") => {
                sql.len() - sql[3..].trim_start_matches(char::is_numeric).len()
            }
            '*' if sql.starts_with("*/") => 2,
            '/' if sql.starts_with("/*") => after(sql, "*/"),
            '-' if sql.starts_with("-- ") => after(sql, "\n"),
            '#' => after(sql, "\n"),
            '`' | '\'' | '"' => {
                let (text, length) = unquote(sql, first);
                tokens.push(if first == '`' {
                    Token::Name(text)
                } else {
                    Token::Text(text)
                });
                length
            }
            _ if is_in_word(first) => {
                let length = sql.find(|c| !is_in_word(c)).unwrap_or(sql.len());
                tokens.push(Token::Word(sql[..length].into()));
                length
            }
            _ if first.is_whitespace() || first == ';' => 1,
            sign => {
                tokens.push(Token::Sign(sign));
                1
            }
        };
        sql = &sql[length..];
    }
    tokens
}

/// The text in the quotes that `sql` begins with, and how many bytes it took.
fn unquote(sql: &str, quote: char) -> (String, usize) {
    let mut text = String::new();
    let mut characters = sql.char_indices().skip(1).peekable();
    while let Some((at, character)) = characters.next() {
        if character == '\\' && quote != '`' {
            text.extend(characters.next().map(|(_, escaped)| escaped));
        } else if character != quote || characters.next_if(|next| next.1 == quote).is_some() {
            text.push(character);
        } else {
            return (text, at + 1);
        }
    }
    (text, sql.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn effect(sql: &str) -> Effect {
        let subject = Subject {
            database: "shop".into(),
            table: "outbox".into(),
            ignores_case: false,
        };
        subject.effect_of(sql, "shop")
    }

    #[test]
    fn only_statements_on_the_table_have_an_effect() {
        for sql in [
            "ALTER TABLE outbox_old ADD x int",
            "ALTER TABLE other.outbox ADD x int",
            "INSERT INTO orders SELECT * FROM outbox",
            "CREATE TABLE IF NOT EXISTS outbox (id int)",
            "CREATE TABLE _outbox_new LIKE outbox",
            "TRUNCATE outbox_old",
        ] {
            assert_eq!(effect(sql), Effect::None, "{sql}");
        }
        for sql in [
            "RENAME TABLE outbox TO _old, _new TO outbox",
            "ALTER TABLE _new RENAME TO `shop`.`outbox`",
            "DROP TABLE IF EXISTS `a`,`outbox` /* generated by server */",
        ] {
            assert_eq!(effect(sql), Effect::Replaces, "{sql}");
        }
        assert_eq!(
            effect("/* app */ insert ignore shop.outbox VALUES (1)"),
            Effect::Inserts
        );
        for sql in ["TRUNCATE outbox", "ALTER TABLE outbox DROP PARTITION p1"] {
            assert_eq!(effect(sql), Effect::Empties, "{sql}");
        }
        for sql in [
            "UPDATE a JOIN outbox USING (id) SET b = 1",
            "ALTER TABLE a EXCHANGE PARTITION p1 WITH TABLE outbox",
        ] {
            assert_eq!(effect(sql), Effect::Rewrites, "{sql}");
        }
    }

    #[test]
    fn labels_keep_their_commas_and_quotes() {
        assert_eq!(
            labels("enum('a,b','it''s','주문')"),
            ["a,b", "it's", "주문"]
        );
        assert!(labels("varchar(9)").is_empty());
    }
}
