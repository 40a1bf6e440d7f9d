//! Commands with what they print, for snapshots and for the manual.

use std::fmt::Display;

use regex::Regex;

use crate::support::Reckon;

/// Each command after a prompt, then what `run` prints for it, and an empty line.
pub fn session(commands: impl IntoIterator<Item = impl Display>, run: impl Fn(&str) -> String) -> String {
    let lines = commands.into_iter().map(|command| command.to_string());
    lines.map(|line| format!("$ {line}\n{}\n", run(&line))).collect()
}

/// Runs each command, whose words are split at spaces. Digests differ from run to run, and seqs with
/// each decider that has something to say, so both are masked.
#[track_caller]
pub fn transcript(reckon: &Reckon, commands: &[&str]) -> String {
    let lines = commands.iter().map(|command| format!("reckon {command}"));
    let told = session(lines, |line| reckon.text(&Vec::from_iter(line.split(' ').skip(1))));
    Regex::new(r"(seq |hidden:|admin  )[0-9a-f]+\b").unwrap().replace_all(&told, "${1}#").into_owned()
}
