//! The fields that differ between two specs, as an approver reads them.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    json::Fields,
    variable::{HIDDEN, variable},
};

/// A leaf's value, and how it may be shown.
type Leaves<'v> = BTreeMap<String, (&'v Value, String)>;

pub fn lines(before: &Value, after: &Value) -> Vec<String> {
    let (mut old, mut new) = (Leaves::new(), Leaves::new());
    flatten(before, "", &mut old);
    flatten(after, "", &mut new);
    let paths: std::collections::BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let line = |path: &String| {
        let [old, new] = [&old, &new].map(|leaves| leaves.get(path));
        let [from, to] = [old, new].map(|leaf| leaf.map_or("(none)", |(_, shown)| shown));
        let path = path.trim_start_matches(".template.spec").trim_start_matches('.');
        (old.map(|leaf| leaf.0) != new.map(|leaf| leaf.0))
            .then(|| format!("{path}: {from} → {}", if from == to { "(another hidden value)" } else { to }))
    };
    paths.into_iter().filter_map(line).collect()
}

fn flatten<'v>(value: &'v Value, path: &str, leaves: &mut Leaves<'v>) {
    match value {
        Value::Object(fields) => {
            fields.iter().for_each(|(name, field)| flatten(field, &format!("{path}.{name}"), leaves))
        }
        Value::Array(items) if items.iter().all(|item| item["name"].is_string()) => {
            for item in items {
                let place = format!("{path}[{}]", item.text("/name"));
                match path.rsplit('.').next() {
                    Some("env") => drop(leaves.insert(place, (item, variable(item)))),
                    Some("httpHeaders") => drop(leaves.insert(place, (item, HIDDEN.into()))),
                    _ => flatten(item, &place, leaves),
                }
            }
        }
        Value::Null => {}
        // Agents take their config, passwords included, from annotations.
        _ if path.contains(".annotations.") && !path.ends_with("/restartedAt") => {
            drop(leaves.insert(path.into(), (value, HIDDEN.into())))
        }
        // With spaces between its words, redaction knows `--password x` for what it is.
        Value::Array(items) => drop(
            leaves.insert(path.into(), (value, items.iter().map(crate::text::plain).collect::<Vec<_>>().join(" "))),
        ),
        leaf => drop(leaves.insert(path.into(), (leaf, crate::text::plain(leaf)))),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_annotation_is_hidden() {
        let spec = json!({"template": {"metadata": {"annotations": {"agent": "pw=Zq9"}}}});
        assert_eq!(lines(&json!({}), &spec), ["template.metadata.annotations.agent: (none) → (hidden)"]);
    }

    #[test]
    fn only_what_differs_is_shown_and_no_secret() {
        let spec = |image: &str, secret: &str| json!({"replicas": 2, "template": {"spec": {"containers": [{"name": "app", "image": image, "env": [{"name": "DB", "value": secret}]}]}}});
        let expected =
            ["containers[app].env[DB]: (hidden) → (another hidden value)", "containers[app].image: web:2 → web:1"];
        assert_eq!(lines(&spec("web:2", "hunter2"), &spec("web:1", "hunter3")), expected);
    }
}
