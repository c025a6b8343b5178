//! `serve`: a run behind HTTP. Read `routes` for what it answers, and `guard` for whom.

mod asks;
mod current;
mod guard;
mod listener;
mod openapi;
mod reply;
mod routes;

use super::options::Common;
use anyhow::{Context, Result};
use current::Current;
use guard::Guard;
use std::{
    io::Write,
    net::{SocketAddr, TcpListener, ToSocketAddrs},
    path::PathBuf,
};

/// Answer HTTP requests from a run, and take up each new run that replaces it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tchrec serve runs/mine
  curl 'http://127.0.0.1:7878/recommend?user=42&n=5'
  TCHREC_TOKEN=$(cat secret.txt) tchrec serve runs/mine --listen 0.0.0.0:7878")]
pub struct Serve {
    /// A run's folder
    run: PathBuf,
    /// Port 0 picks a free one. Any address but loopback needs a token in TCHREC_TOKEN
    #[arg(long, default_value = "127.0.0.1:7878", value_name = "ADDRESS:PORT", value_parser = address)]
    listen: SocketAddr,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let found = text.to_socket_addrs().ok().and_then(|mut all| all.next());
    found.ok_or("give an address and a port, as in 127.0.0.1:7878")
}

impl Serve {
    pub fn run(self, common: &Common) -> Result<()> {
        let guard = Guard::for_address(self.listen)?;
        let current = Current::follow(self.run, common.clone())?;
        let socket = TcpListener::bind(self.listen).with_context(|| format!("cannot listen on {}", self.listen))?;
        let stop = listener::stop_signals()?;
        writeln!(std::io::stdout(), "http://{}", socket.local_addr()?)?;
        listener::serve(socket, stop, routes::Service { guard, current })
    }
}
