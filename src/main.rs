//! The `brokerstats` program.

fn main() -> std::process::ExitCode {
    brokerstats::run_program()
}
