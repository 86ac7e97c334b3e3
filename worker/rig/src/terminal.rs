//! The console on a real terminal, which util-linux's `script` provides.

use std::{
    io::{Read, Write},
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex, MutexGuard},
};

use super::{Shop, until};

pub struct Terminal {
    pub child: Child,
    screen: Arc<Mutex<vt100::Parser>>,
}

impl Terminal {
    pub fn open(shop: &Shop, columns: u16, rows: u16, env: &[(&str, &str)]) -> Self {
        let line = format!(
            "stty cols {columns} rows {rows}; exec '{}'",
            shop.command("waypost").get_program().display()
        );
        let mut script = Command::new("script");
        script
            .args(["--quiet", "--return", "--command", &line, "/dev/null"])
            .env_remove("NO_COLOR");
        script
            .envs(&shop.env)
            .envs([
                ("TERM", "xterm"),
                ("SHELL", "/bin/sh"),
                ("WAYPOST_ACTOR", "support"),
            ])
            .envs(env.iter().copied());
        let mut child = script
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (mut output, screen) = (
            child.stdout.take().unwrap(),
            Arc::new(Mutex::new(vt100::Parser::new(rows, columns, 0))),
        );
        let painted = screen.clone();
        std::thread::spawn(move || {
            let mut buffer = [0; 16_384];
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                painted.lock().unwrap().process(&buffer[..length]);
            }
        });
        Self { child, screen }
    }

    /// Of the console itself, once it is running.
    pub fn pid(&self) -> u32 {
        std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", self.child.id()))
            .unwrap()
            .trim()
            .parse()
            .unwrap()
    }

    pub fn parser(&self) -> MutexGuard<'_, vt100::Parser> {
        self.screen.lock().unwrap()
    }

    pub fn shows(&self, text: &str) -> bool {
        self.parser().screen().contents().contains(text)
    }

    pub fn send(&mut self, keys: &str) {
        self.child
            .stdin
            .as_mut()
            .unwrap()
            .write_all(keys.as_bytes())
            .unwrap();
    }

    pub async fn press(&mut self, keys: &str, expected: &str) {
        self.send(keys);
        until(&format!("the screen shows {expected:?}"), async || {
            self.shows(expected)
        })
        .await;
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.parser().screen().contents());
        }
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
