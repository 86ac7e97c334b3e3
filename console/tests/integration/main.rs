//! The console's state and screens, and its command line. None of it needs a server.

mod behaviour;
mod command_line;
mod fixture;
mod samples;
mod screens;
