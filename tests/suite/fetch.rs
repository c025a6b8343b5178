//! Downloads, from servers on the loopback address only.

use crate::support::*;
use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    thread,
};

fn read_request(stream: &TcpStream) -> String {
    BufReader::new(stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect()
}

/// Answers one request, and returns the address.
fn serve(answer: impl FnOnce(TcpStream, String) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        let (stream, _) = listener.accept().unwrap();
        let request = read_request(&stream);
        answer(stream, request);
    });
    address
}

fn response(status: &str, length: usize, body: &[u8]) -> Vec<u8> {
    [format!("HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n").as_bytes(), body].concat()
}

fn serve_bytes(bytes: Vec<u8>) -> String {
    serve(move |mut stream, _| drop(stream.write_all(&bytes)))
}

fn whole(body: &[u8]) -> Vec<u8> {
    response("200 OK", body.len(), body)
}

fn archive() -> Vec<u8> {
    zip(&[("set/ratings.csv", "userId,movieId,rating\n1,1,4\n2,1,5\n")])
}

#[test]
fn a_fetched_set_is_then_known_by_name() {
    let sandbox = Sandbox::new();
    let moved = format!("302 Found\r\nLocation: {}/set.zip", serve_bytes(whole(&archive())));
    let line = format!("fetch ml-latest-small --url {}", serve_bytes(response(&moved, 0, b"")));
    // The servers are gone by the second time, so it must come from the cache.
    assert_eq!(sandbox.ok(&line), sandbox.ok(&line));
    assert_eq!(sandbox.json("inspect ml-latest-small")["mean_rating"], 4.5);
}

#[test]
fn a_broken_download_never_reaches_the_cache() {
    let (sandbox, good) = (Sandbox::new(), archive());
    std::fs::create_dir(sandbox.path("cache")).unwrap();
    for (set, bytes, cause) in [
        ("ml-latest-small", response("200 OK", good.len(), &good[..40]), "broke off"),
        ("ml-latest-small", whole(b"<html>Please sign in</html>"), "not a zip"),
        ("ml-latest-small", whole(&zip(&[("../ratings.csv", "1,1,1")])), "unsafe path"),
        ("ml-latest-small", response("404 Not Found", 0, b""), "404"),
        ("ml-latest-small", response("200 OK", 3 << 30, b""), "limit"),
        ("ml-100k", whole(&good), "checksum"),
        ("anime", whole(&zip(&[("rating.csv", "user_id,anime_id,rating\n1,1,1\n")])), "1 rows, not 7813737"),
    ] {
        sandbox.fails(&format!("fetch {set} --url {}", serve_bytes(bytes)), &[cause, "by hand"]);
        assert_eq!(sandbox.names("cache"), [""; 0]);
    }
    let silent = serve(|mut stream, _| drop(stream.read(&mut [0])));
    sandbox.fails(&format!("fetch ml-1m --timeout 200ms --url {silent}"), &["timeout", "by hand"]);
}

#[test]
fn a_proxy_is_used() {
    let (sandbox, origin) = (Sandbox::new(), serve_bytes(response("500 Bypassed", 0, b"")));
    let proxy = serve(|mut stream, request| {
        if request.starts_with("CONNECT") {
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            read_request(&stream);
        }
        stream.write_all(&whole(&archive())).unwrap();
    });
    let output =
        sandbox.command(&format!("fetch ml-latest-small --url {origin}")).env("ALL_PROXY", proxy).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}
