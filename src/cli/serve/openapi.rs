//! The routes in OpenAPI 3.1.

use super::asks;
use crate::cli::{predict, recommend, similar};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Value, json};

fn schema_of<Ask: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    settings.into_generator().into_root_schema_for::<Ask>().to_value()
}

/// An object whose keys have the types that they have in every answer.
fn object(keys: &[&str]) -> Value {
    let schema = |key: &str| match key {
        "rank" | "users" | "generation" => json!({"type": "integer"}),
        "score" | "prediction" => json!({"type": "number"}),
        "popular" => json!({"type": "boolean", "description": "Whether these are simply the most popular items"}),
        "notes" | "genres" => json!({"type": "array", "items": {"type": "string"}}),
        _ => json!({"type": "string"}),
    };
    json!({"type": "object", "properties": Value::from_iter(keys.iter().map(|&key| (key, schema(key))))})
}

/// An object with rows under `key`, beside some `others`.
fn table(key: &str, columns: &[&str], others: &[&str]) -> Value {
    let mut table = object(others);
    table["properties"][key] = json!({"type": "array", "items": object(columns)});
    table
}

fn content(description: &str, schema: Value) -> Value {
    json!({"description": description, "content": {"application/json": {"schema": schema}}})
}

fn operation(summary: &str, answer: Value) -> Value {
    let refusal = content("A refusal, with its reason", object(&["error"]));
    json!({"summary": summary, "responses": {"200": content("The answer", answer), "4XX": refusal}})
}

fn get<Ask: JsonSchema>(summary: &str, answer: Value) -> Value {
    let ask = schema_of::<Ask>();
    let parameter = |(name, schema): (&String, &Value)| {
        let is_required = ask["required"].as_array().is_some_and(|names| names.contains(&name.as_str().into()));
        json!({"name": name, "in": "query", "required": is_required, "schema": schema})
    };
    let mut operation = operation(summary, answer);
    operation["parameters"] = ask["properties"].as_object().into_iter().flatten().map(parameter).collect();
    operation
}

fn post<Ask: JsonSchema>(summary: &str, answer: Value) -> Value {
    let mut operation = operation(summary, answer);
    operation["requestBody"] = content("The request", schema_of::<Ask>());
    operation["requestBody"]["required"] = true.into();
    operation
}

pub fn description() -> Value {
    let list = || table(recommend::KEY, recommend::columns(true), &["popular", "notes"]);
    let mut health = object(&["status", "model", "task", "users", "generation"]);
    health["properties"]["items"] = json!({"type": "integer"});
    json!({
        "openapi": "3.1.0",
        "info": {"title": "tchrec", "version": env!("CARGO_PKG_VERSION")},
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        "security": [{}, {"token": []}],
        "paths": {
            "/health": {"get": operation("The run that is served", health)},
            "/search": {"get": get::<asks::Search>("Find items", table("items", &["item", "title", "genres"], &[]))},
            "/similar": {
                "get": get::<asks::Similar>("The items most like one", table(similar::KEY, &similar::COLUMNS[1..], &[])),
            },
            "/recommend": {
                "get": get::<asks::ForUser>("A user's list", list()),
                "post": post::<asks::Recommend>("A list for a user, a history, or both", list()),
            },
            "/predict": {
                "post": post::<asks::Predict>("Predict ratings", table(predict::KEY, &predict::COLUMNS[..3], &[])),
            },
        },
    })
}
