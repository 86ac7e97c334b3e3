//! The `waypost` program's usage, and the manual's account of it.

use std::process::Command;

use clap::CommandFactory;
use waypost::args::Cli;

/// Runs `waypost` with no settings at all. It must exit with `code`, and say the words.
#[track_caller]
fn assert_fails(args: &[&str], code: i32, words: &str) {
    let output = Command::new(env!("CARGO_BIN_EXE_waypost"))
        .env_clear()
        .env("XDG_CONFIG_HOME", env!("CARGO_TARGET_TMPDIR"))
        .args(args)
        .output()
        .unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(code), "{output:?}");
    assert!(complaint.contains(words), "{output:?}");
}

#[test]
fn wrong_usage_exits_2_and_a_missing_setting_is_named() {
    assert_fails(&["plan", "부산", "--today", "soon"], 2, "--today");
    assert_fails(&["status"], 1, "WAYPOST_REDIS_URL");
    assert_fails(&["status", "--context", "x"], 1, "no context");
}

#[test]
fn the_manual_names_every_subcommand() {
    Cli::command().debug_assert();
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/console.md");
    let manual = std::fs::read_to_string(path).unwrap();

    for command in Cli::command().get_subcommands() {
        let name = command.get_name();
        let alone = format!("`{name}`");
        let with_arguments = format!("`{name} ");
        let is_named = manual.contains(&alone) || manual.contains(&with_arguments);
        assert!(is_named, "{name}");
    }
}
