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
    let sandbox = Sandbox::new();
    let good = archive();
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
    let sandbox = Sandbox::new();
    let origin = serve_bytes(response("500 Bypassed", 0, b""));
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

/// A SOCKS5 proxy that answers one request itself, and connects to nothing.
fn socks_proxy() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        // The greeting offers one method, and the request names an IPv4 address.
        stream.read_exact(&mut [0; 3]).unwrap();
        stream.write_all(&[5, 0]).unwrap();
        stream.read_exact(&mut [0; 10]).unwrap();
        stream.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
        read_request(&stream);
        stream.write_all(&whole(&archive())).unwrap();
    });
    address
}

#[test]
fn a_socks_proxy_is_used_and_an_unknown_kind_is_not_bypassed() {
    let fetch = |origin: String, scheme: &str| {
        let sandbox = Sandbox::new();
        let mut command = sandbox.command(&format!("fetch ml-latest-small --url {origin}"));
        command.env("ALL_PROXY", format!("{scheme}://{}", socks_proxy())).output().unwrap()
    };
    for scheme in ["socks5", "socks5h"] {
        let output = fetch(serve_bytes(response("500 Bypassed", 0, b"")), scheme);
        assert!(output.status.success(), "{output:?}");
    }
    let output = fetch(serve_bytes(whole(&archive())), "socks6");
    has(&String::from_utf8_lossy(&output.stderr), &["ALL_PROXY is not a proxy's address"]);
}

/// The `openssl` command makes the certificates and serves.
#[cfg(target_os = "linux")]
#[test]
fn the_systems_certificates_decide_whom_to_trust() {
    use std::process::Stdio;
    let sandbox = Sandbox::new();
    let openssl = |line: &str| {
        let mut command = sandbox.program("openssl");
        command.args(line.split(' ')).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    };
    let certify = |name: &str, options: &str| {
        let key = format!("-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key");
        let line = format!("req -x509 {key} -subj /CN={name} -out {name}.pem {options}");
        let output = openssl(line.trim()).output().expect("this test needs the openssl command");
        assert!(output.status.success(), "{output:?}");
    };
    certify("ours", "");
    certify("theirs", "");
    certify(
        "server",
        "-CA ours.pem -CAkey ours.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    );
    sandbox.write("none.pem", "");
    sandbox.write("set.zip", whole(&archive()));

    let mut server = openssl("s_server -accept 127.0.0.1:0 -cert server.pem -key server.key -HTTP").spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines().map_while(Result::ok);
    let address = lines.find_map(|line| Some(line.strip_prefix("ACCEPT ")?.to_owned())).unwrap();
    let [ours, theirs, none] = ["ours.pem", "theirs.pem", "none.pem"].map(|authorities| {
        let mut command = sandbox.command(&format!("fetch ml-latest-small --force --url https://{address}/set.zip"));
        command.env("SSL_CERT_FILE", authorities).env_remove("SSL_CERT_DIR").output().unwrap()
    });
    server.kill().unwrap();
    server.wait().unwrap();

    assert!(ours.status.success(), "{ours:?}");
    // With no authorities of its own, a system falls back on Mozilla's, who do not know ours either.
    for refused in [theirs, none] {
        has(&String::from_utf8_lossy(&refused.stderr), &["UnknownIssuer"]);
    }
}
