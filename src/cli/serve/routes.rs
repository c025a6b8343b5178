//! What each path answers. Lists and predictions are the library's, in the JSON of the matching command.

use super::{
    asks,
    current::{Current, Loaded},
    guard::Guard,
    openapi,
    reply::{self, Refusal, Reply},
};
use crate::cli::{predict, recommend, similar};
use anyhow::{Context, Result};
use hyper::{Method, StatusCode, http::request::Parts};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use std::{cell::RefCell, collections::BTreeMap};
use tchrec::{
    Observer, Recommender, Request,
    report::{Cell, JsonRow},
};

/// The page's files: path, type and content.
const PAGE: [(&str, &str, &str); 3] = [
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/page.css", "text/css; charset=utf-8", include_str!("page/page.css")),
    ("/page.js", "text/javascript; charset=utf-8", include_str!("page/page.js")),
];
const DESCRIPTION: &str = "/openapi.json";

pub struct Service {
    pub guard: Guard,
    pub current: Current,
}

/// What the command would print on standard error. It goes to the asker alone, since it can quote their history.
#[derive(Default)]
struct Notes(RefCell<Vec<String>>);

impl Observer for Notes {
    fn note(&self, line: &str) {
        self.0.borrow_mut().push(line.into());
    }
}

fn from_query<Ask: DeserializeOwned>(head: &Parts) -> Result<Ask> {
    serde_urlencoded::from_str(head.uri.query().unwrap_or_default()).context("bad query")
}

fn from_body<Ask: DeserializeOwned>(head: &Parts, body: &[u8]) -> Result<Ask> {
    anyhow::ensure!(head.uri.query().is_none(), "a POST takes its fields in the body, and not in the query");
    serde_json::from_slice(body).context("bad JSON body")
}

impl Service {
    pub fn admit(&self, head: &Parts) -> Result<(), Refusal> {
        let path = head.uri.path();
        self.guard.admit(&head.headers, path == DESCRIPTION || PAGE.iter().any(|file| file.0 == path))
    }

    pub fn answer(&self, head: &Parts, body: &[u8]) -> Result<Reply, Refusal> {
        let path = head.uri.path();
        let method = if head.method == Method::HEAD { "GET" } else { head.method.as_str() };
        if let Some(&(_, content_type, content)) = PAGE.iter().find(|file| file.0 == path && method == "GET") {
            return Ok(reply::of_type(content_type, content));
        }
        let loaded = self.current.get();
        let recommender = &*loaded.recommender;
        Ok(match (method, path) {
            ("GET", "/recommend") => list(recommender, &from_query::<asks::ForUser>(head)?.into())?,
            ("POST", "/recommend") => list(recommender, &from_body(head, body)?)?,
            ("GET", "/similar") => neighbours(recommender, &from_query(head)?)?,
            ("GET", "/search") => search(recommender, &from_query(head)?)?,
            ("POST", "/predict") => predictions(recommender, &from_body(head, body)?)?,
            ("GET", "/health") => reply::json(&health(&loaded)),
            ("GET", DESCRIPTION) => reply::json(&openapi::description()),
            _ => return Err(no_route(method, path)),
        })
    }
}

fn no_route(method: &str, path: &str) -> Refusal {
    match openapi::description()["paths"].get(path).and_then(Value::as_object) {
        Some(methods) => {
            let allowed = Vec::from_iter(methods.keys().map(|method| method.to_uppercase())).join(" or ");
            Refusal::new(StatusCode::METHOD_NOT_ALLOWED, format!("{path} takes {allowed}, not {method}"))
        }
        None => {
            Refusal::new(StatusCode::NOT_FOUND, format!("there is no {method} {path}: {DESCRIPTION} has the routes"))
        }
    }
}

fn health(Loaded { recommender, generation }: &Loaded) -> Value {
    json!({
        "status": "ok",
        "model": recommender.model_name(),
        "task": recommender.task(),
        "users": recommender.users().len(),
        "items": recommender.items().ids().len(),
        "generation": generation,
    })
}

#[derive(Serialize)]
struct Listing<'a> {
    recommendations: Vec<JsonRow<'a, &'a str>>,
    popular: bool,
    notes: Vec<String>,
}

/// Rows under one key, as the matching command prints them.
fn keyed<'a>(key: &str, rows: impl Iterator<Item = JsonRow<'a, &'a str>>) -> Reply {
    reply::json(&BTreeMap::from([(key, Vec::from_iter(rows))]))
}

fn list(recommender: &Recommender, ask: &asks::Recommend) -> Result<Reply> {
    let request = ask.request()?;
    let history = ask.history()?;
    let user = ask.user.as_ref().map(ToString::to_string);
    let notes = Notes::default();
    let answer = recommender.for_visitor(user.as_deref(), &history, &request, &notes)?;
    let rows = Vec::from_iter(recommend::rows(user.as_deref().unwrap_or(&history.person), answer.list));
    let recommendations = rows.iter().map(|row| JsonRow(recommend::columns(request.explain), row)).collect();
    Ok(reply::json(&Listing { recommendations, popular: answer.is_popular, notes: notes.0.into_inner() }))
}

fn neighbours(recommender: &Recommender, ask: &asks::Similar) -> Result<Reply> {
    let list = recommender.similar(&ask.item, &Request::top(ask.n.checked()?), &Notes::default())?;
    let rows = Vec::from_iter(recommend::rows(&ask.item, list));
    Ok(keyed(similar::KEY, rows.iter().map(|row| JsonRow(&similar::COLUMNS[1..], &row[1..]))))
}

fn search(recommender: &Recommender, ask: &asks::Search) -> Result<Reply> {
    let count = ask.n.checked()?;
    let found = if ask.q.trim().is_empty() { recommender.best_known(count) } else { recommender.search(&ask.q, count) };
    let items = recommender.items();
    let row = |item: u32| {
        let details = items.details(item);
        json!({"item": items.ids().name(item), "title": details.title, "genres": details.genres})
    };
    Ok(reply::json(&json!({"items": Value::from_iter(found.into_iter().map(row))})))
}

fn predictions(recommender: &Recommender, ask: &asks::Predict) -> Result<Reply> {
    let pairs = ask.pairs()?;
    let predictions = recommender.predict_at(&pairs, &ask.days()?)?;
    let rows =
        Vec::from_iter(pairs.iter().zip(predictions).map(|((user, item), prediction)| {
            [user.as_str().into(), item.as_str().into(), Cell::Score(prediction.mean)]
        }));
    Ok(keyed(predict::KEY, rows.iter().map(|row| JsonRow(&predict::COLUMNS, row))))
}
