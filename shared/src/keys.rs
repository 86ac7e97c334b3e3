//! The Redis names that consoles use. Every other key in the namespace is the worker's own.

use uuid::Uuid;

use crate::{
    command::{Lane, Permission},
    ids::Namespace,
};

pub const FULL_INDEXING_LOCK: &str = "Full_Indexing_Lock";

/// Both the key that holds the latest summary and the channel it is published on.
pub fn summary(namespace: &Namespace) -> String {
    format!("{namespace}:summary")
}

pub fn commands(namespace: &Namespace, permission: Permission, lane: Lane) -> String {
    format!("{namespace}:commands:{permission}:{lane}")
}

pub fn replies(namespace: &Namespace, permission: Permission, request: Uuid) -> String {
    format!("{namespace}:replies:{permission}:{request}")
}

/// The rules for `ACL SETUSER` that give a console this permission and nothing more.
pub fn acl_rules(namespace: &Namespace, permission: Permission) -> Vec<String> {
    let commands = [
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
    let mut rules: Vec<String> = ["resetkeys", "resetchannels", "-@all"]
        .map(String::from)
        .into();
    rules.extend(commands.map(|command| format!("+{command}")));
    rules.extend([
        format!("%R~{}", summary(namespace)),
        format!("&{}", summary(namespace)),
    ]);
    for level in Permission::ALL.iter().filter(|level| **level <= permission) {
        rules.extend([
            format!("~{namespace}:commands:{level}:*"),
            format!("&{namespace}:replies:{level}:*"),
        ]);
    }
    rules
}
