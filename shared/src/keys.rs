//! The Redis names that consoles use. Every other key in the namespace is the worker's own.

use uuid::Uuid;

use crate::{
    command::{Lane, Permission},
    ids::Namespace,
};

/// The name of the lock that a running rebuild holds.
pub const FULL_INDEXING_LOCK: &str = "Full_Indexing_Lock";

/// Every Redis command that a console sends.
const CONSOLE_COMMANDS: [&str; 10] = [
    "get",
    "xadd",
    "xlen",
    "subscribe",
    "unsubscribe",
    "time",
    "ping",
    "role",
    "select",
    "client|setinfo",
];

/// Both the key that holds the latest summary and the channel it is published on.
pub fn summary(namespace: &Namespace) -> String {
    format!("{namespace}:summary")
}

/// The stream that takes commands. The permission is in its name so that Redis's ACL can guard it.
pub fn commands(namespace: &Namespace, permission: Permission, lane: Lane) -> String {
    format!("{namespace}:commands:{permission}:{lane}")
}

/// The channel on which one request is answered.
pub fn replies(namespace: &Namespace, permission: Permission, request: Uuid) -> String {
    format!("{namespace}:replies:{permission}:{request}")
}

/// The rules for `ACL SETUSER` that give a console this permission and nothing more.
pub fn acl_rules(namespace: &Namespace, permission: Permission) -> Vec<String> {
    // Redis applies rules in order, so everything is taken away before anything is granted.
    let mut rules = vec!["resetkeys".into(), "resetchannels".into(), "-@all".into()];
    rules.extend(CONSOLE_COMMANDS.map(|command| format!("+{command}")));

    // `%R~` lets it read keys, `~` read and write them, and `&` use channels.
    let summary = summary(namespace);
    rules.push(format!("%R~{summary}"));
    rules.push(format!("&{summary}"));
    for level in Permission::ALL.iter().filter(|level| **level <= permission) {
        rules.push(format!("~{namespace}:commands:{level}:*"));
        rules.push(format!("&{namespace}:replies:{level}:*"));
    }
    rules
}
