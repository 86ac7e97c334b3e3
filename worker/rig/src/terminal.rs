//! The console on a real terminal, which util-linux's `script` provides.

use std::{
    io::{Read, Write},
    process::{Child, ChildStdout, Command, Stdio},
    sync::{Arc, Mutex, MutexGuard},
};

use crate::{Shop, process, until};

/// Killed when dropped. Its screen is printed if the test failed.
pub struct Terminal {
    /// `script`, which exits as the console does.
    pub child: Child,
    screen: Arc<Mutex<vt100::Parser>>,
}

impl Terminal {
    /// Starts `waypost` on a terminal of that size, with more environment variables.
    pub fn open(shop: &Shop, columns: u16, rows: u16, env: &[(&str, &str)]) -> Self {
        let console = shop.command("waypost");
        let program = console.get_program().display();
        let line = format!("stty cols {columns} rows {rows}; exec '{program}'");

        let mut child = Command::new("script")
            .args(["--quiet", "--return", "--command", &line, "/dev/null"])
            .env_remove("NO_COLOR")
            .envs(&shop.env)
            .env("TERM", "xterm")
            .env("SHELL", "/bin/sh")
            .env("WAYPOST_ACTOR", "support")
            .envs(env.iter().copied())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();

        let output = child.stdout.take().unwrap();
        let screen = Arc::new(Mutex::new(vt100::Parser::new(rows, columns, 0)));
        let painted = screen.clone();
        std::thread::spawn(move || paint(output, &painted));
        Self { child, screen }
    }

    /// The process id of the console itself, once it is running.
    pub fn pid(&self) -> u32 {
        let script = self.child.id();
        let path = format!("/proc/{script}/task/{script}/children");
        let children = std::fs::read_to_string(path).unwrap();
        children.trim().parse().unwrap()
    }

    /// The emulator that holds the screen. Nothing is painted while this is kept.
    pub fn parser(&self) -> MutexGuard<'_, vt100::Parser> {
        self.screen.lock().unwrap()
    }

    /// Whether the text is on the screen now.
    pub fn shows(&self, text: &str) -> bool {
        self.parser().screen().contents().contains(text)
    }

    /// Waits until the text is on the screen.
    pub async fn until_shown(&self, text: &str) {
        let what = format!("the screen shows {text:?}");
        until(&what, async || self.shows(text)).await;
    }

    /// Types the keys. `\r` is Enter.
    pub fn send(&mut self, keys: &str) {
        let keyboard = self.child.stdin.as_mut().unwrap();
        keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Types the keys, and waits until the expected text is on the screen.
    pub async fn press(&mut self, keys: &str, expected: &str) {
        self.send(keys);
        self.until_shown(expected).await;
    }
}

/// Feeds the emulator until the console's output ends.
fn paint(mut output: ChildStdout, screen: &Mutex<vt100::Parser>) {
    let mut buffer = [0; 16_384];
    while let Ok(length @ 1..) = output.read(&mut buffer) {
        screen.lock().unwrap().process(&buffer[..length]);
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.parser().screen().contents());
        }
        process::kill(&mut self.child);
    }
}
