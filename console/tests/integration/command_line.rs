use std::process::Command;

use clap::CommandFactory;

#[test]
fn wrong_usage_exits_2_and_a_missing_setting_is_named() {
    for (args, code, named) in [
        (&["plan", "부산", "--today", "soon"][..], 2, "--today"),
        (&["status"], 1, "WAYPOST_REDIS_URL"),
        (&["status", "--context", "x"], 1, "no context"),
    ] {
        let output = Command::new(env!("CARGO_BIN_EXE_waypost"))
            .env_clear()
            .env("XDG_CONFIG_HOME", env!("CARGO_TARGET_TMPDIR"))
            .args(args)
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(code));
        assert!(
            String::from_utf8_lossy(&output.stderr).contains(named),
            "{output:?}"
        );
    }
}

#[test]
fn the_manual_names_every_subcommand() {
    waypost::args::Cli::command().debug_assert();
    let manual =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/console.md"))
            .unwrap();
    for name in waypost::args::Cli::command()
        .get_subcommands()
        .map(|command| command.get_name())
    {
        assert!(
            manual.contains(&format!("`{name} ")) || manual.contains(&format!("`{name}`")),
            "{name}"
        );
    }
}
