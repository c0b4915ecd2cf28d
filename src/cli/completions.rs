//! `brokerstats completions`.

use clap_complete::Shell;

use crate::error::Result;
use crate::render::Output;

#[derive(Debug, clap::Args)]
pub(super) struct Arguments {
    /// The shell that will read the script
    shell: Shell,
}

pub(super) fn run(mut program: clap::Command, arguments: &Arguments) -> Result<()> {
    // Into memory first, because the generator panics if a write fails.
    let mut script = Vec::new();
    let name = program.get_name().to_owned();
    clap_complete::generate(arguments.shell, &mut program, name, &mut script);
    Output::print(|output| output.bytes(&script))
}
