//! `whylag simulate`.

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Args;

use super::args::SourceArgs;

#[derive(Args)]
pub struct SimulateArgs {}

pub fn run(_: SimulateArgs, _: &SourceArgs) -> Result<ExitCode> {
    bail!("not built yet")
}
