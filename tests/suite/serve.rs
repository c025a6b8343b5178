//! `serve`, over loopback. All data is synthetic.

use crate::support::*;
use serde_json::{Value, json};
use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Child, Stdio},
    time::{Duration, Instant},
};

const TOKEN: &str = "a-token-for-this-test";

struct Server {
    child: Child,
    address: String,
}

fn trained(model: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    checkerboard(&sandbox, 60, 24);
    sandbox.ok(&format!("train {model} board --out run"));
    sandbox
}

/// The status, the head and the body.
fn response(mut stream: TcpStream) -> (u16, String, String) {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    let (head, body) = text.split_once("\r\n\r\n").unwrap();
    (head[9..12].parse().unwrap(), head.to_lowercase(), body.into())
}

impl Server {
    fn start(sandbox: &Sandbox, token: Option<&str>) -> Self {
        let mut command = sandbox.command("serve run --listen 127.0.0.1:0");
        command.env_remove("TCHREC_TOKEN").envs(token.map(|token| ("TCHREC_TOKEN", token)));
        let notes = std::fs::File::create(sandbox.path("notes")).unwrap();
        let mut child = command.stdout(Stdio::piped()).stderr(notes).spawn().unwrap();
        let url = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { child, address: url.strip_prefix("http://").unwrap().into() }
    }

    fn begin(&self, text: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        stream.write_all(text.as_bytes()).unwrap();
        stream
    }

    fn send(&self, line: &str, headers: &str, body: &str) -> (u16, String, String) {
        let length = body.len();
        response(self.begin(&format!(
            "{line} HTTP/1.1\r\n{headers}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}"
        )))
    }

    fn json(&self, line: &str, body: &str) -> Value {
        let (status, _, body) = self.send(line, "Host: localhost", body);
        assert_eq!(status, 200, "{line}: {body}");
        serde_json::from_str(&body).unwrap()
    }

    fn get(&self, path: &str) -> Value {
        self.json(&format!("GET {path}"), "")
    }

    fn recommend(&self, ask: Value) -> Value {
        self.json("POST /recommend", &ask.to_string())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        self.child.wait().unwrap();
    }
}

fn items(rows: &Value) -> Vec<&str> {
    rows.as_array().unwrap().iter().map(|row| row["item"].as_str().unwrap()).collect()
}

fn wait_until(mut is_done: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_done() {
        assert!(began.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn answers_equal_the_commands() {
    for model in ["ease", "ials", "mf"] {
        let sandbox = trained(model);
        let server = Server::start(&sandbox, None);
        let printed = |options: &str| sandbox.json(&format!("recommend run {options}"))["recommendations"].take();
        assert_eq!(server.get("/recommend?user=u3&n=4")["recommendations"], printed("--user u3 -n 4"));

        sandbox.write("list.csv", "item,rating\n2,5\n4,5\n7,1\n");
        let history = json!([{"item": 2, "rating": 5}, {"title": "film 4", "rating": 5}, {"item": "7", "rating": 1}]);
        let ask = json!({"history": history, "exclude": [6], "genres": ["even"], "explain": true});
        let expected = printed("--history list.csv --exclude 6 --genre even --explain");
        assert_eq!(server.recommend(ask)["recommendations"], expected);
        let both = server.recommend(json!({"user": "u3", "history": history}));
        assert_eq!(both["recommendations"], printed("--user u3 --history list.csv"));
        assert_eq!(server.get("/similar?item=Film+4&n=3"), sandbox.json("similar run 4 -n 3"));
        if model == "mf" {
            sandbox.write("pairs.csv", "user,item\nu1,3\nnobody,4\n");
            let ask = json!({"pairs": [{"user": "u1", "item": 3}, {"user": "nobody", "item": "4"}]});
            assert_eq!(server.json("POST /predict", &ask.to_string()), sandbox.json("predict run pairs.csv"));
        }
        assert!(!sandbox.read("notes").contains("film 4"), "a history was logged");
    }
}

#[test]
fn a_known_user_with_a_history_is_someone_who_has_both() {
    let sandbox = trained("ease");
    let server = Server::start(&sandbox, None);
    let ratings = sandbox.read("board/ratings.csv");
    let entry = |row: &str| {
        row.split_once(',').map(|(item, rating)| json!({"item": item, "rating": rating.parse::<u8>().ok()}))
    };
    let mut history = Vec::from_iter(ratings.lines().filter_map(|line| entry(line.strip_prefix("u3,")?)));
    let offered = server.get("/recommend?user=u3");
    // They like the first offer, and change their mind about the first item that they had liked.
    let once_liked = history.iter().find(|entry| entry["rating"] == 5).unwrap()["item"].clone();
    let since =
        [json!({"item": items(&offered["recommendations"])[0], "rating": 5}), json!({"item": once_liked, "rating": 1})];
    history.extend(since.clone());
    let returning = server.recommend(json!({"user": "u3", "history": since}));
    let newcomer = server.recommend(json!({"user": "another", "history": history}));
    for (found, expected) in
        ["item", "score"].map(|key| (&returning["recommendations"][0][key], &newcomer["recommendations"][0][key]))
    {
        assert_eq!(found, expected);
    }
    assert_eq!(items(&returning["recommendations"]), items(&newcomer["recommendations"]));
}

#[test]
fn strangers_get_popular_items_and_are_told() {
    for model in ["item-knn", "mf"] {
        let sandbox = trained(model);
        let server = Server::start(&sandbox, None);
        let best_known = server.get("/search?n=3");
        for ask in [json!({"n": 3}), json!({"user": "nobody", "n": 3}), json!({"history": [{"item": "new"}], "n": 3})] {
            let answer = server.recommend(ask);
            assert_eq!(items(&answer["recommendations"]), items(&best_known["items"]));
            assert!(answer["popular"] == true && answer["notes"].to_string().contains("most popular"));
        }
        assert_eq!(server.get("/recommend?user=u1")["popular"], false);
        assert_eq!(items(&server.get("/search?q=FILM+2")["items"]).len(), 6);
        assert_eq!(items(&server.get("/search?q=film+2&n=1")["items"]), ["2"]);
    }
}

#[test]
fn a_bad_request_gets_its_reason() {
    let sandbox = trained("ease");
    let server = Server::start(&sandbox, None);
    let long_history = json!({"history": vec![json!({"item": 1}); 5001]}).to_string();
    for (line, body, expected, reason) in [
        ("GET /recommend?n=0", "", 400, "from 1 to 1000"),
        ("GET /recommend?n=1001", "", 400, "from 1 to 1000"),
        ("GET /recommend?usr=u1", "", 400, "unknown field `usr`"),
        ("GET /similar", "", 400, "missing field `item`"),
        ("GET /similar?item=nothing", "", 400, "no item has the id or title"),
        ("POST /recommend", "{", 400, "bad JSON"),
        ("POST /recommend?user=u1", "{}", 400, "in the body"),
        ("POST /recommend", r#"{"user": 1.5}"#, 400, "text or a whole number"),
        ("POST /recommend", r#"{"history": [{}]}"#, 400, "an item or a title"),
        ("POST /recommend", r#"{"history": [{"item": 1, "rating": 99}]}"#, 400, "run from 1 to 5"),
        ("POST /recommend", r#"{"genres": ["Jazz"]}"#, 400, "no genre `jazz`"),
        ("POST /recommend", &long_history, 400, "the limit is 5000"),
        ("POST /predict", r#"{"pairs": [{"user": "u1", "item": 1}]}"#, 400, "predicts no ratings"),
        ("GET /predict", "", 405, "takes POST"),
        ("GET /../run/histories.safetensors", "", 404, "openapi.json"),
    ] {
        let (status, _, answer) = server.send(line, "Host: localhost", body);
        assert_eq!(status, expected, "{line}: {answer}");
        has(&answer, &[reason]);
    }
    let huge = server.begin("POST /recommend HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1048577\r\n\r\n");
    assert_eq!(response(huge).0, 413);
}

#[test]
fn only_this_machine_or_a_bearer_of_the_token_may_ask() {
    let sandbox = trained("popular");
    let open = Server::start(&sandbox, None);
    for (headers, expected) in [
        ("Host: 127.0.0.1:7878", 200),
        ("Host: [::1]:7878\r\nOrigin: http://[::1]:7878", 200),
        ("Host: example.com", 403),
        ("Host: localhost.example.com", 403),
        ("Host: 127.0.0.1.example.com", 403),
        ("Accept: */*", 403),
        ("Host: localhost:7878\r\nOrigin: http://localhost:9", 403),
        ("Host: localhost\r\nOrigin: null", 403),
    ] {
        let (status, head, _) = open.send("GET /recommend?user=u1", headers, "");
        assert!(status == expected && !head.contains("access-control"), "{headers}: {head}");
    }
    let closed = Server::start(&sandbox, Some(TOKEN));
    let status = |path: &str, token: &str| {
        closed.send(&format!("GET {path}"), &format!("Host: example.com\r\nAuthorization: Bearer {token}"), "").0
    };
    assert_eq!([TOKEN, &TOKEN[1..], ""].map(|token| status("/health", token)), [200, 401, 401]);
    assert_eq!(status("/", ""), 200);
    // The run is missing too, so nothing could listen even if the guard failed.
    sandbox.fails("serve no-run --listen 0.0.0.0:0", &["TCHREC_TOKEN"]);
}

#[test]
fn a_new_run_is_taken_up_without_a_lost_request_and_a_damaged_one_is_not() {
    let sandbox = trained("popular");
    let server = Server::start(&sandbox, None);
    std::thread::scope(|scope| {
        scope.spawn(|| sandbox.ok("train ease board --out run --force"));
        wait_until(|| server.get("/recommend?user=u1")["popular"] == false && server.get("/health")["model"] == "ease");
    });
    let list = server.get("/recommend?user=u1");
    assert_eq!(list["recommendations"], sandbox.json("recommend run --user u1")["recommendations"]);
    sandbox.write("run/model.safetensors", "half a file");
    wait_until(|| sandbox.read("notes").contains("still serving the earlier run"));
    assert_eq!(server.get("/recommend?user=u1"), list);
    assert_eq!(server.get("/health")["generation"], 2);
}

#[test]
fn slow_clients_time_out_and_hold_nobody_up() {
    let sandbox = trained("popular");
    let server = Server::start(&sandbox, None);
    let mut half_a_head = server.begin("GET /health HTTP/1.1\r\nHost: loc");
    let half_a_body = server.begin("POST /recommend HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{");
    assert_eq!(server.get("/health")["status"], "ok");
    assert_eq!(response(half_a_body).0, 408);
    assert_eq!(half_a_head.read(&mut [0; 64]).unwrap(), 0);
}

#[cfg(unix)]
#[test]
fn sigterm_finishes_the_request_in_hand() {
    let sandbox = trained("popular");
    let mut server = Server::start(&sandbox, None);
    let head = "POST /recommend HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n";
    let mut stream = server.begin(head);
    stream.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
    // SAFETY: the signal goes to this test's own child.
    assert_eq!(unsafe { libc::kill(server.child.id() as i32, libc::SIGTERM) }, 0);
    wait_until(|| TcpStream::connect(&server.address).is_err());
    stream.write_all(b"{}").unwrap();
    assert_eq!(response(stream).0, 200);
    assert!(server.child.wait().unwrap().success());
}

#[test]
fn the_description_fits_the_answers_and_the_page_needs_nothing_from_outside() {
    let sandbox = trained("mf");
    let server = Server::start(&sandbox, None);
    let description = server.get("/openapi.json");
    for (path, methods) in description["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let query = if path == "/similar" { "?item=1" } else { "" };
            let body = if path == "/predict" { r#"{"pairs": []}"# } else { "{}" };
            let answer = server.json(&format!("{} {path}{query}", method.to_uppercase()), body);
            let schema = &operation["responses"]["200"]["content"]["application/json"]["schema"];
            assert!(answer.as_object().unwrap().keys().all(|key| schema["properties"][key].is_object()), "{path}");
        }
    }
    for path in ["/", "/page.js", "/page.css"] {
        let (status, head, body) = server.send(&format!("GET {path}"), "Host: localhost", "");
        assert!(status == 200 && head.contains("default-src 'self'"), "{head}");
        assert!(!body.contains("://") && !body.contains("innerHTML"), "{path}");
    }
}
