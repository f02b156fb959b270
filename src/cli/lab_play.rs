//! `whylag lab list` and `start`.

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Args;

#[derive(Args)]
pub struct StartArgs {}

pub fn list() -> Result<ExitCode> {
    bail!("not built yet")
}

pub fn start(_: StartArgs) -> Result<ExitCode> {
    bail!("not built yet")
}
