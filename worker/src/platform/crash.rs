//! Named places where a test can kill or freeze the worker. Release builds have none.

/// With `CRASH_AT=name` the process dies here at once; with `FREEZE_AT=name` it stops until it gets
/// `SIGCONT`.
pub fn point(name: &str) {
    if !cfg!(debug_assertions) {
        return;
    }
    static USED: std::sync::Once = std::sync::Once::new();
    for (variable, signal) in [("CRASH_AT", "-KILL"), ("FREEZE_AT", "-STOP")] {
        if std::env::var(variable).is_ok_and(|wanted| wanted == name) {
            USED.call_once(|| {
                let command = format!("kill {signal} {}", std::process::id());
                std::process::Command::new("sh")
                    .args(["-c", &command])
                    .status()
                    .expect("sh runs");
            });
        }
    }
}

/// With `PANIC_AT=name` the task of that name panics each time it starts.
pub fn panic_point(name: &str) {
    assert!(
        !cfg!(debug_assertions) || std::env::var("PANIC_AT").as_deref() != Ok(name),
        "PANIC_AT={name}"
    );
}
