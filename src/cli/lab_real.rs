//! `whylag lab run`, `compare` and `clean`.

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Args;

use super::args::ClusterArgs;

#[derive(Args)]
pub struct RunArgs {}

pub fn run(_: RunArgs, _: &ClusterArgs) -> Result<ExitCode> {
    bail!("not built yet")
}

#[derive(Args)]
pub struct CompareArgs {}

pub fn compare(_: CompareArgs, _: &ClusterArgs) -> Result<ExitCode> {
    bail!("not built yet")
}

#[derive(Args)]
pub struct CleanArgs {}

pub fn clean(_: CleanArgs, _: &ClusterArgs) -> Result<ExitCode> {
    bail!("not built yet")
}
