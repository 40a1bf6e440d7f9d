//! `why`, `log`, `plan`, `replay` and `export`, beyond what the manual's transcripts show.

mod causes;
mod explaining;
mod export;
mod history;
mod intent;
mod plan;
mod put_back;
mod replay;
mod routes;
mod secrecy;
mod time_travel;

use serde_json::{Value, json};

use crate::fixtures::policy;
use crate::support::{Reckon, example};

/// A directory that holds the example fleet.
fn fleet() -> Reckon {
    let reckon = Reckon::new();
    reckon.run(&["import", &example("fleet")]).ok();
    reckon
}

fn certificate(value: &str) -> Value {
    json!({ "apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/tls",
            "metadata": { "name": "edge-tls", "namespace": "infra" },
            "stringData": { "tls.crt": "crt", "tls.key": value } })
}

/// The value at `pointer` in each item of a list.
fn each<'a>(items: &'a Value, pointer: &str) -> Vec<&'a Value> {
    items.as_array().unwrap().iter().map(|item| item.pointer(pointer).unwrap_or(&Value::Null)).collect()
}
