//! `whylag explain`.

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Args;

#[derive(Args)]
pub struct ExplainArgs {}

pub fn run(_: ExplainArgs) -> Result<ExitCode> {
    bail!("not built yet")
}
