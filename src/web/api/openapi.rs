//! A route with the types that it takes and gives, and the OpenAPI document of them all.

use std::sync::Arc;

use axum::{
    handler::Handler,
    http::Method,
    routing::{MethodFilter, MethodRouter, on},
};
use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Value, json};

use crate::{
    catalog::Role,
    web::{App, intake::Receipt},
};

type Describe = fn(&mut SchemaGenerator) -> Schema;

pub struct Route {
    pub path: &'static str,
    pub handler: MethodRouter<Arc<App>>,
    method: Method,
    summary: &'static str,
    /// The engine enforces it, for chat too.
    role: Role,
    queries: Vec<Describe>,
    body: Option<Describe>,
    answer: (&'static str, Describe),
}

impl Route {
    pub fn new<Answer: JsonSchema, T: 'static>(
        method: &Method,
        path: &'static str,
        handler: impl Handler<T, Arc<App>>,
        summary: &'static str,
    ) -> Self {
        let filter = MethodFilter::try_from(method.clone()).unwrap_or(MethodFilter::GET);
        let answer: (_, Describe) = ("application/json", SchemaGenerator::subschema_for::<Answer>);
        Self {
            path,
            handler: on(filter, handler),
            method: method.clone(),
            summary,
            role: Role::Viewer,
            queries: Vec::new(),
            body: None,
            answer,
        }
    }

    pub fn role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    pub fn query<T: JsonSchema>(mut self) -> Self {
        self.queries.push(T::json_schema);
        self
    }

    pub fn body<T: JsonSchema>(self) -> Self {
        Self { body: Some(T::json_schema), ..self }
    }

    pub fn gives(self, media_type: &'static str) -> Self {
        Self { answer: (media_type, self.answer.1), ..self }
    }

    fn operation(&self, schemas: &mut SchemaGenerator) -> Value {
        let in_path = self.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let mut parameters: Vec<_> = in_path
            .map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}))
            .collect();
        for query in &self.queries {
            let fields = query(schemas).get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
            parameters.extend(
                fields
                    .into_iter()
                    .map(|(name, schema)| json!({"name": name, "in": "query", "schema": not_null(schema)})),
            );
        }
        let mut operation = json!({
            "summary": self.summary, "x-role": self.role, "parameters": parameters,
            "responses": responses(self.answer.0, self.answer.1(schemas)),
        });
        if let Some(body) = self.body.map(|body| body(schemas)) {
            operation["requestBody"] =
                json!({"required": body.get("required").is_some(), "content": {"application/json": {"schema": body}}});
        }
        operation
    }
}

/// A parameter is left out, and is never null.
fn not_null(mut schema: Value) -> Value {
    for pointer in ["/type", "/anyOf"] {
        if let Some(choices) = schema.pointer_mut(pointer).and_then(Value::as_array_mut) {
            choices.retain(|choice| *choice != "null" && choice["type"] != "null");
        }
    }
    schema
}

fn responses(media_type: &str, schema: Schema) -> Value {
    let failure = |description: &str| json!({"description": description, "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}});
    json!({
        "200": {"description": "It is done, and on disk", "content": {media_type: {"schema": schema}}},
        "4XX": failure("400 for a mistake, 401 for the token, 403 for the role, 404 also for what the person may not see, 409 for too late"),
        "5XX": failure("503 while the store is down, and 502 for a cluster"),
    })
}

pub fn document(routes: &[Route]) -> Value {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
    let (mut schemas, mut paths) = (settings.into_generator(), json!({}));
    for route in routes {
        paths[route.path][route.method.as_str().to_lowercase()] = route.operation(&mut schemas);
    }
    for (path, methods, summary, shape) in [
        ("/webhook", &["post", "put"][..], "Take in Alertmanager's or Grafana's body", "object"),
        ("/api/v2/alerts", &["post"], "Take in the list that Prometheus and vmalert push", "array"),
    ] {
        for method in methods {
            paths[path][method] = json!({
                "summary": summary, "security": [{"webhook": []}], "tags": ["intake"],
                "requestBody": {"required": true, "content": {"application/json": {"schema": {"type": shape}}}},
                "responses": responses("application/json", schemas.subschema_for::<Receipt>()),
            });
        }
    }
    let mut schemas = schemas.take_definitions(true);
    schemas.insert(
        "Error".into(),
        json!({"type": "object", "properties": {"error": {"type": "string"}}, "required": ["error"]}),
    );
    json!({
        "openapi": "3.1.0",
        "info": {"title": "stanch", "version": env!("CARGO_PKG_VERSION"), "description": "`x-role` is the least role that an operation needs."},
        "security": [{"person": []}],
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {
            "person": {"type": "http", "scheme": "bearer", "bearerFormat": "JWT", "description": "From `stanch token NAME`"},
            "webhook": {"type": "http", "scheme": "bearer", "description": "`webhook.token` in the config"},
        }},
    })
}
