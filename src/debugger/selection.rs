//! Picks changes by their author, their fields, and their objects' labels and namespaces.

use anyhow::{Result, anyhow};
use reckon_actors::model::kinds::NAMESPACE;
use reckon_actors::model::{Key, Object};

use super::event::Change;
use super::fields::{self, FieldChange};
use crate::k8s::label_selector::ParsedSelector;

/// The namespace that an object is in, or that it is.
pub(crate) fn namespace_of(key: &Key) -> &str {
    if key.kind() == NAMESPACE { key.name() } else { key.namespace() }
}

/// What `--field` and `-l` ask for.
#[derive(Default)]
pub(crate) struct Selection {
    field: Option<FieldPattern>,
    labels: Option<ParsedSelector>,
}

impl Selection {
    pub fn new(field: Option<&str>, selector: Option<&str>) -> Result<Self> {
        let parse =
            |text: &str| text.parse().map_err(|cause| anyhow!("{text:?} is no label selector: {cause}"));
        Ok(Self { field: field.map(FieldPattern::new), labels: selector.map(parse).transpose()? })
    }

    pub fn is_everything(&self) -> bool {
        self.field.is_none() && self.labels.is_none()
    }

    pub fn names_field(&self) -> bool {
        self.field.is_some()
    }

    /// Whether the object had the labels on either side of a change.
    pub fn has_labels(&self, sides: [Option<&Object>; 2]) -> bool {
        let Some(selector) = &self.labels else { return true };
        let mut labels =
            sides.into_iter().flatten().filter_map(|object| Some(object.metadata().ok()?.labels));
        labels.any(|labels| selector.matches(|name| labels.get(name).map(String::as_str)))
    }

    /// Keeps the fields that are asked for, and returns whether the change is still of interest.
    pub fn narrow(&self, change: &mut Change) -> bool {
        let Some(pattern) = &self.field else { return true };
        change.fields.retain(|field| pattern.matches(field));
        !change.fields.is_empty()
    }
}

/// A path as people type it: `spec.replicas`, `.data.app.conf`, `containers[*].image` or as reckon prints it.
struct FieldPattern(String);

impl FieldPattern {
    fn new(text: &str) -> Self {
        let text = text.trim_matches(['{', '}']).replace("[*]", "").replace("[]", "").replace("\\.", ".");
        Self(dotted(&text).trim_start_matches(['$', '.']).to_owned())
    }

    fn matches(&self, field: &FieldChange) -> bool {
        // A list item that came or went is one change, and holds fields of its own.
        let sides = [&field.before, &field.after].into_iter().flatten();
        let inner = sides.filter(|side| side.is_object()).flat_map(|side| fields::changes(None, Some(side)));
        let paths = inner.map(|it| format!("{}.{}", field.path, it.path)).chain([field.path.clone()]);
        paths.map(|path| dotted(&path)).any(|path| self.leads_to(&path))
    }

    /// Whether the pattern begins `path`. It may leave out any of the path's list items.
    fn leads_to(&self, mut path: &str) -> bool {
        let mut pattern = self.0.as_str();
        while !pattern.is_empty() {
            let step = pattern.match_indices(['.', '[']).map(|(at, _)| at).find(|at| *at > 0);
            let (step, rest) = pattern.split_at(step.unwrap_or(pattern.len()));
            match path.strip_prefix(step).filter(|after| after.is_empty() || after.starts_with(['.', '['])) {
                Some(after) => (path, pattern) = (after, rest),
                None => match path.strip_prefix('[').and_then(|item| item.split_once(']')) {
                    Some((_, after)) => path = after,
                    None => return false,
                },
            }
        }
        true
    }
}

/// `a["b.c"]` as `a.b.c`.
fn dotted(path: &str) -> String {
    [".[\"", "[\"", "['"]
        .iter()
        .fold(path.to_owned(), |path, open| path.replace(open, "."))
        .replace("\"]", "")
        .replace("']", "")
}

/// Whether `wanted` is `name`, as `blame` prints it or plain. An impersonation counts for both its users.
pub(crate) fn is_named(wanted: &str, name: &str) -> bool {
    let wanted = wanted.trim_end_matches(" (field manager)").trim_end_matches(" (inferred)");
    wanted == name || name.split(" as ").any(|user| user == wanted)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_path_may_be_typed_in_any_usual_way() {
        let matches = |pattern: &str, path: &str| {
            let field = FieldChange { path: path.into(), before: None, after: Some(json!({ "value": 1 })) };
            FieldPattern::new(pattern).matches(&field)
        };
        let image = "spec.containers[name=web].image";
        for pattern in
            ["spec", ".spec.containers", "{.spec.containers[*].image}", "spec.containers.image", image]
        {
            assert!(matches(pattern, image), "{pattern}");
        }
        for pattern in ["spe", "image", "spec.containers[name=db].image", "spec.containers.imagePullPolicy"] {
            assert!(!matches(pattern, image), "{pattern}");
        }
        assert!(matches("data.app.conf", r#"data["app.conf"]"#));
        assert!(matches("env.value", "env[name=A]"));
    }
}
