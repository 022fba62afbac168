//! `wgbench info`.

use clap::Args;

use crate::{
    Result,
    cli::{Exit, adapter::AdapterArgs, show},
    output,
};

#[derive(Args)]
pub struct InfoArgs {
    /// Print an array of the records' `device` objects
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    adapter: AdapterArgs,
}

pub fn main(args: &InfoArgs) -> Result<Exit> {
    let devices = args.adapter.select_or("all")?;
    let text = if args.json {
        let infos: Vec<_> = devices.iter().map(|(_, device)| device.info()).collect();
        serde_json::to_string_pretty(&infos).unwrap_or_default() + "\n"
    } else {
        devices.iter().map(|(index, device)| output::info::render(*index, device.info())).collect::<Vec<_>>().join("\n")
    };
    show(&text).map(|()| Exit::Fine)
}
