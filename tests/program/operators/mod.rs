//! Operators, from catalogs and dumps as people have them to the answers that they read.

mod catalogs;
mod questions;
mod reference;

use serde_json::Value;

use crate::support::{Reckon, example};
use crate::transcript::transcript;

/// Namespace `shop` with two installed operators, and the catalog `olm/main`.
fn shop() -> Reckon {
    let reckon = Reckon::new();
    let catalog = format!("olm/main={}", example("catalog"));
    reckon.json(&["import", &example("fleet/operators.yaml"), "--catalog", &catalog]);
    reckon
}

/// The bundles that an answer installs.
fn bundles(answer: &Value) -> Vec<&str> {
    answer["install"].as_array().unwrap().iter().map(|install| install["bundle"].as_str().unwrap()).collect()
}
