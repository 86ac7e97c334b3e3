//! Running other programs, and leaving none of them behind.

use std::process::{Child, Command};

use crate::Output;

/// A program that runs until this is dropped.
pub struct Daemon(Child);

impl Daemon {
    /// Starts the command without waiting for it to be ready.
    pub fn spawn(command: &mut Command) -> Self {
        let child = command.spawn();
        Self(child.unwrap_or_else(|error| panic!("{command:?}: {error}")))
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        kill(&mut self.0);
    }
}

/// Runs a command that must exit with 0.
#[track_caller]
pub fn succeed(command: &mut Command) -> Output {
    Output::from(command.output().unwrap()).exits(0)
}

/// Sends a process a signal, named as for `kill`: `TERM`, `STOP`, `CONT` and so on.
#[track_caller]
pub fn signal(pid: u32, name: &str) {
    // The shell's own `kill` is there even where procps is not.
    succeed(Command::new("sh").args(["-c", &format!("kill -{name} {pid}")]));
}

/// Runs a command to its end while the test's other futures go on.
pub(crate) async fn run(mut command: Command) -> Output {
    let running = tokio::task::spawn_blocking(move || command.output().unwrap());
    running.await.unwrap().into()
}

/// Ends and reaps a child, which may have exited already.
pub(crate) fn kill(child: &mut Child) {
    let _ = child.kill().and_then(|()| child.wait());
}
