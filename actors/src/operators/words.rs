//! Small pieces of English.

use std::fmt::Display;

use itertools::Itertools;

use crate::model::Key;

/// How many items a list names before it only counts.
const NAMED: usize = 5;

/// `a, b and c`.
pub fn list(items: impl IntoIterator<Item: Display>, conjunction: &str) -> String {
    let mut items = items.into_iter().map(|item| item.to_string()).collect_vec();
    if items.len() > NAMED + 1 {
        let rest = items.split_off(NAMED).len();
        items.push(format!("{rest} more"));
    }
    match items.split_last() {
        Some((last, rest @ [_, ..])) => format!("{} {conjunction} {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// `1 head`, `2 heads`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A clause as a sentence.
pub fn sentence(clause: &str) -> String {
    let mut letters = clause.trim_end_matches('.').chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}

/// Somebody else's message, on one line.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().join(" ").trim_end_matches('.').to_owned()
}

/// `word` as a shell reads it back, for a command that people paste.
pub fn shell_word(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@=+".contains(c)) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// `Subscription shop/orders`.
pub fn titled(key: &Key) -> String {
    format!("{} {}", key.kind().name, key.path())
}
