//! The fuzz targets, on a few inputs and on each cut of them. They fail by panicking.

#[path = "../../fuzz/src/lib.rs"]
mod targets;

use crate::fixtures::policy;

fn cuts(text: &str) -> impl Iterator<Item = &str> {
    (0..=text.len()).map(|end| &text[..end])
}

#[test]
fn no_cut_of_a_good_input_breaks_a_fuzz_target() {
    let words = ["a in (b,c),!d", ">=1.0.0 <2.x || 3.0.0", "10m ago", "Gateway.example.com/a/b"];
    words.into_iter().flat_map(cuts).for_each(targets::words::run);
    for file in cuts(&policy(3).to_string()).map(str::as_bytes) {
        targets::files::run(file);
        targets::stored::run(file);
    }
    for verb in 0..7 {
        for body in cuts(r#"{"apiVersion":"apps/v1","kind":"Deployment","spec":{"replicas":2}}"#) {
            targets::writes::run(&[&[verb], body.as_bytes()].concat());
        }
    }
}
