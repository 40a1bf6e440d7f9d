//! Which commands are tools, and how a tool's parameters become that command's arguments.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use clap::{Arg, ArgAction, CommandFactory};
use itertools::Itertools;
use rmcp::model::{JsonObject, ToolAnnotations, object};
use serde_json::{Value, json};

use crate::cli::Cli;
use crate::cli::context::Output;

pub struct Tool {
    pub name: &'static str,
    description: &'static str,
    command: &'static [&'static str],
    /// The ids of the command's arguments that a client may give. None of them names a file or runs a program.
    arguments: &'static [&'static str],
    files: &'static [File],
    pub output: Output,
}

/// A parameter that holds the text of a file, which the command gets as a path.
struct File {
    name: &'static str,
    description: &'static str,
    argument: &'static str,
}

const fn tool(
    name: &'static str,
    command: &'static [&'static str],
    description: &'static str,
    arguments: &'static [&'static str],
) -> Tool {
    Tool { name, description, command, arguments, files: &[], output: Output::Text }
}

pub static TOOLS: [Tool; 9] = [
    tool(
        "problems",
        &["problems"],
        "List what is broken in the cluster, since when, and which change by whom most likely broke it.",
        &["namespace", "actor", "at", "full"],
    ),
    tool(
        "why",
        &["why"],
        "Explain one object: its problem, the change that caused it with a diff and its author, and its last edit.",
        &["object", "namespace", "at", "full"],
    ),
    tool(
        "log",
        &["log"],
        "List the newest changes, with who made each. Changes by controllers are only counted, unless `full` is set.",
        &[
            "object",
            "namespace",
            "kind",
            "user",
            "field",
            "selector",
            "since",
            "until",
            "limit",
            "patch",
            "full",
        ],
    ),
    tool(
        "diff",
        &["diff"],
        "Show which objects and fields differ between two moments, and which requests then go elsewhere.",
        &["from", "to", "namespace", "kind", "field", "selector", "patch", "full"],
    ),
    tool(
        "blame",
        &["blame"],
        "Show who last set each field of an object, and when.",
        &["object", "namespace", "at", "full"],
    ),
    tool(
        "list",
        &["get"],
        "List objects in kubectl's columns, as they are or as they were at a past moment.",
        &["kind", "namespace", "all_namespaces", "at"],
    ),
    Tool {
        output: Output::Yaml,
        ..tool(
            "get",
            &["get"],
            "Print objects as YAML, as they are or as they were at a past moment. A Secret has digests for values.",
            &["kind", "name", "namespace", "at"],
        )
    },
    tool(
        "trace",
        &["gateways", "trace"],
        "Predict where the Gateway API sends a request: its listener, route, rule and backends. Nothing is sent.",
        &["url", "gateway", "method", "headers", "sni", "at"],
    ),
    Tool {
        files: &[
            File { name: "manifests", description: "The YAML or JSON to apply", argument: "paths" },
            File {
                name: "delete",
                description: "YAML or JSON that names objects to delete",
                argument: "delete",
            },
            File {
                name: "base",
                description: "The manifests before the change: only the difference is applied",
                argument: "base",
            },
        ],
        ..tool(
            "plan",
            &["plan"],
            "Predict what applying manifests would do: what is refused, breaks, rolls or moves. Nothing is stored.",
            &["namespace", "at", "full"],
        )
    },
];

impl Tool {
    pub fn describe(&self) -> rmcp::model::Tool {
        let mut properties = JsonObject::new();
        let mut required = Vec::new();
        for &id in self.arguments {
            let argument = self.argument(id);
            required.extend(argument.is_required_set().then_some(id));
            properties.insert(id.into(), schema(argument));
        }
        for File { name, description, .. } in self.files {
            properties.insert((*name).into(), json!({ "type": "string", "description": description }));
        }
        let schema = json!({
            "type": "object", "properties": properties, "required": required, "additionalProperties": false,
        });
        let annotations = ToolAnnotations::new().read_only(true).open_world(false);
        rmcp::model::Tool::new(self.name, self.description, object(schema)).with_annotations(annotations)
    }

    /// Writes the files into `folder`. A value is joined to its flag or follows `--`, so it is never read as a flag.
    pub fn command_line(&self, given: &JsonObject, folder: &Path) -> Result<Vec<String>> {
        let mut flags = Vec::new();
        let mut positional = Vec::new();
        for (name, value) in given.iter().filter(|(_, value)| !value.is_null()) {
            let (argument, values) = match self.files.iter().find(|file| file.name == name) {
                Some(file) => (self.argument(file.argument), vec![file.write(value, folder)?]),
                None => {
                    let known = self.parameters().join(", ");
                    ensure!(self.arguments.contains(&name.as_str()), "{name:?} is none of: {known}");
                    (self.argument(name), texts(value).with_context(|| format!("{name} is invalid"))?)
                }
            };
            match (argument.get_long(), argument.get_action()) {
                (Some(long), ArgAction::SetTrue) => {
                    let is_set = value.as_bool().with_context(|| format!("{name} must be true or false"))?;
                    flags.extend(is_set.then(|| format!("--{long}")));
                }
                (Some(long), _) => flags.extend(values.iter().map(|value| format!("--{long}={value}"))),
                (None, _) => positional.extend(values.into_iter().map(|value| (argument.get_index(), value))),
            }
        }
        for id in self.arguments.iter().filter(|id| self.argument(id).is_required_set()) {
            ensure!(given.get(*id).is_some_and(|value| !value.is_null()), "{id} is required");
        }
        positional.sort_by_key(|(index, _)| *index);
        let command = ["reckon"].iter().chain(self.command).map(|&word| word.to_owned());
        Ok(command
            .chain(flags)
            .chain(["--".into()])
            .chain(positional.into_iter().map(|(_, it)| it))
            .collect())
    }

    fn parameters(&self) -> impl Iterator<Item = &str> {
        self.arguments.iter().copied().chain(self.files.iter().map(|file| file.name))
    }

    fn argument(&self, id: &str) -> &'static Arg {
        static ROOT: LazyLock<clap::Command> = LazyLock::new(|| {
            let mut root = Cli::command();
            root.build();
            root
        });
        let command = self.command.iter().try_fold(&*ROOT, |command, name| command.find_subcommand(name));
        let argument = command.and_then(|command| command.get_arguments().find(|it| it.get_id() == id));
        argument.expect("a test describes every tool")
    }
}

impl File {
    fn write(&self, text: &Value, folder: &Path) -> Result<String> {
        let text = text.as_str().with_context(|| format!("{} must be a string", self.name))?;
        let path = folder.join(self.name);
        fs::write(&path, text)?;
        Ok(path.display().to_string())
    }
}

fn schema(argument: &Arg) -> Value {
    let mut schema = match argument.get_action() {
        ArgAction::SetTrue => json!({ "type": "boolean" }),
        ArgAction::Append => json!({ "type": "array", "items": { "type": "string" } }),
        _ if argument.get_value_parser().type_id() == std::any::TypeId::of::<usize>() => {
            json!({ "type": "integer" })
        }
        _ => json!({ "type": "string" }),
    };
    schema["description"] = argument.get_help().map(ToString::to_string).into();
    schema
}

/// A number will do for a string, since a seq is one.
fn texts(value: &Value) -> Result<Vec<String>> {
    match value {
        Value::String(text) => Ok(vec![text.clone()]),
        Value::Number(_) | Value::Bool(_) => Ok(vec![value.to_string()]),
        Value::Array(items) => items.iter().map(texts).flatten_ok().collect(),
        Value::Null | Value::Object(_) => bail!("expected a string"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command_line(name: &str, given: Value) -> Result<String> {
        let tool = TOOLS.iter().find(|tool| tool.name == name).unwrap();
        Ok(tool.command_line(&object(given), Path::new("/nonexistent"))?.join(" "))
    }

    #[test]
    fn every_parameter_of_every_tool_is_described() {
        for tool in &TOOLS {
            let described = tool.describe();
            for name in tool.parameters() {
                assert!(described.input_schema["properties"][name]["description"].is_string(), "{name}");
            }
            tool.files
                .iter()
                .for_each(|file| assert_eq!(tool.argument(file.argument).get_id(), file.argument));
        }
    }

    #[test]
    fn a_value_never_becomes_a_flag() {
        let given = json!({ "to": "--data=/", "from": 7, "kind": "--full", "patch": true, "full": false });
        assert_eq!(command_line("diff", given).unwrap(), "reckon diff --kind=--full --patch -- 7 --data=/");
    }

    #[test]
    fn only_the_listed_arguments_are_taken() {
        for (tool, name) in [("plan", "render"), ("plan", "paths"), ("log", "follow"), ("problems", "data")] {
            assert!(
                command_line(tool, json!({ name: true })).unwrap_err().to_string().contains("is none of")
            );
        }
        assert_eq!(command_line("diff", json!({ "to": 7 })).unwrap_err().to_string(), "from is required");
    }
}
