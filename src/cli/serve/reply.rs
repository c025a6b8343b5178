//! Responses, and refusals with their reasons.

use http_body_util::Full;
use hyper::{
    Response, StatusCode,
    body::Bytes,
    header::{self, HeaderName, HeaderValue},
};
use serde::Serialize;
use serde_json::json;
use tchrec::Fault;

pub type Reply = Response<Full<Bytes>>;

const USUAL_BYTES: usize = 1000;
const JSON: &str = "application/json";
const SAFEGUARDS: [(HeaderName, HeaderValue); 4] = [
    (header::CACHE_CONTROL, HeaderValue::from_static("no-store")),
    (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
    (HeaderName::from_static("cross-origin-resource-policy"), HeaderValue::from_static("same-origin")),
    (header::CONTENT_SECURITY_POLICY, HeaderValue::from_static("default-src 'self'; frame-ancestors 'none'")),
];

pub fn of_type(content_type: &'static str, body: impl Into<Bytes>) -> Reply {
    let mut reply = Response::new(Full::new(body.into()));
    reply.headers_mut().extend(SAFEGUARDS);
    reply.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    reply
}

pub fn json(document: &impl Serialize) -> Reply {
    let mut body = Vec::with_capacity(USUAL_BYTES);
    serde_json::to_writer(&mut body, document).expect("every key is text");
    body.push(b'\n');
    of_type(JSON, body)
}

pub struct Refusal {
    status: StatusCode,
    reason: String,
}

impl Refusal {
    pub fn new(status: StatusCode, reason: impl ToString) -> Self {
        Self { status, reason: reason.to_string() }
    }

    pub fn unless(is_fine: bool, status: StatusCode, reason: &str) -> Result<(), Self> {
        if is_fine { Ok(()) } else { Err(Self::new(status, reason)) }
    }

    pub fn into_reply(self) -> Reply {
        let mut reply = json(&json!({"error": self.reason}));
        *reply.status_mut() = self.status;
        if self.status == StatusCode::UNAUTHORIZED {
            reply.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        reply
    }
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        let is_theirs = Fault::of(&error) == Fault::BadInput;
        Self::new(
            if is_theirs { StatusCode::BAD_REQUEST } else { StatusCode::INTERNAL_SERVER_ERROR },
            format!("{error:#}"),
        )
    }
}
