//! Who may ask. With a token, its bearers; without one, only programs and pages of this machine.

use super::reply::Refusal;
use anyhow::{Result, ensure};
use hyper::{
    StatusCode,
    header::{AUTHORIZATION, HOST, HeaderMap, HeaderName, ORIGIN},
    http::uri::Authority,
};
use std::net::{IpAddr, SocketAddr};
use subtle::ConstantTimeEq;

const TOKEN_VARIABLE: &str = "TCHREC_TOKEN";
const SHORTEST_TOKEN: usize = 16;

pub struct Guard {
    token: Option<String>,
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

fn is_loopback(host: &str) -> bool {
    let Ok(authority) = host.parse::<Authority>() else { return false };
    let name = authority.host().trim_matches(['[', ']']);
    name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

impl Guard {
    pub fn for_address(address: SocketAddr) -> Result<Self> {
        let token = std::env::var_os(TOKEN_VARIABLE).map(|token| token.to_string_lossy().trim().to_owned());
        ensure!(
            token.is_some() || address.ip().is_loopback(),
            "other machines can reach {address}, and lists give away people's tastes: put a token in {TOKEN_VARIABLE}"
        );
        let is_sound = |token: &String| token.len() >= SHORTEST_TOKEN && token.bytes().all(|at| at.is_ascii_graphic());
        ensure!(
            token.as_ref().is_none_or(is_sound),
            "{TOKEN_VARIABLE} needs at least {SHORTEST_TOKEN} ASCII letters, digits or signs, without spaces"
        );
        Ok(Self { token })
    }

    /// A public route holds nothing of the run, and needs no token.
    pub fn admit(&self, headers: &HeaderMap, is_public: bool) -> Result<(), Refusal> {
        match &self.token {
            Some(_) if is_public => Ok(()),
            Some(token) => admit_bearer(headers, token),
            None => admit_local(headers),
        }
    }
}

fn admit_bearer(headers: &HeaderMap, token: &str) -> Result<(), Refusal> {
    let (scheme, given) = text(headers, AUTHORIZATION).and_then(|value| value.split_once(' ')).unwrap_or_default();
    let is_right = scheme.eq_ignore_ascii_case("bearer") && bool::from(given.trim().as_bytes().ct_eq(token.as_bytes()));
    Refusal::unless(is_right, StatusCode::UNAUTHORIZED, "send the server's token as `Authorization: Bearer TOKEN`")
}

/// Another site's page can reach loopback through a name of its own, which the `Host` then shows.
fn admit_local(headers: &HeaderMap) -> Result<(), Refusal> {
    let host = text(headers, HOST).unwrap_or_default();
    Refusal::unless(is_loopback(host), StatusCode::FORBIDDEN, "the Host must be localhost or a loopback address")?;
    let is_own = text(headers, ORIGIN).is_none_or(|origin| origin.strip_prefix("http://") == Some(host));
    Refusal::unless(is_own, StatusCode::FORBIDDEN, "pages of another origin may not use this server")
}
