//! The console's state and screens, and its command line. None of it needs a server.

mod behaviour;
mod command_line;
mod fixture;
mod planning;
mod sale;
mod samples;
mod screens;
mod selling;
mod typing;
