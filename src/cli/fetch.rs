use super::{
    console::{bar, tell},
    ctrl_c, duration,
};
use anyhow::Result;
use std::{io::Write, time::Duration};
use tchrec::fetch::{FetchOptions, PUBLIC_SETS, PublicSet};

/// Download a public data set; no other command uses the network
#[derive(clap::Args)]
#[command(after_help = "Example:
  tchrec fetch ml-1m && tchrec compare ml-1m

Sets are kept in your cache folder, or in $TCHREC_CACHE.
ALL_PROXY, HTTPS_PROXY and NO_PROXY are honoured, for HTTP and SOCKS proxies, and so are the system's certificates.")]
pub struct Fetch {
    #[arg(value_parser = PUBLIC_SETS.map(|set| set.name))]
    name: String,
    /// A mirror's address for the zip file, which is then the only one asked; the same checks apply
    #[arg(long, value_name = "ADDRESS")]
    url: Option<String>,
    /// How long the server may stay silent
    #[arg(long, default_value = "30s", value_name = "TIME", value_parser = duration::parse)]
    timeout: Duration,
    /// Download it again
    #[arg(long)]
    force: bool,
}

impl Fetch {
    pub fn run(self) -> Result<()> {
        let set = PublicSet::named(&self.name)?;
        tell(set.terms);
        let download = || {
            let bar = bar(0, "{bar:30} {bytes}/{total_bytes} {bytes_per_sec}");
            let options = FetchOptions { address: self.url, timeout: self.timeout, cancel: ctrl_c::listen()?.clone() };
            let progress = |done, total: Option<u64>| {
                bar.set_length(total.unwrap_or(done));
                bar.set_position(done);
            };
            let path = set.fetch(&options, progress, tell);
            bar.finish_and_clear();
            path
        };
        let path = set.fetched().ok().filter(|_| !self.force).map_or_else(download, Ok)?;
        Ok(writeln!(std::io::stdout(), "{}", path.display())?)
    }
}
