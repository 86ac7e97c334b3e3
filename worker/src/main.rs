fn main() -> std::process::ExitCode {
    waypost_worker::app::main()
}
