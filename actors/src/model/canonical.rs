//! Rewrites JSON as its tree would be written, at a third of the cost of building that tree.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};

use super::json::{MAX_DEPTH, RESERVED_KEY};

/// A value without spaces, and with the members of each map sorted. One that repeats a member, or that
/// [`read_value`](super::read_value) might alter as a part of an object, cannot be read.
pub(super) struct Canonical(pub Vec<u8>);

/// How deep in an object it may lie: as a member of the metadata.
const START_DEPTH: usize = 2;

impl<'de> Deserialize<'de> for Canonical {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut writer = Writer { text: Vec::with_capacity(128), members: Vec::new(), depth: START_DEPTH };
        (&mut writer).deserialize(deserializer)?;
        Ok(Self(writer.text))
    }
}

struct Writer<'a> {
    text: Vec<u8>,
    /// Those of all the maps that are open, each with its place in `text`.
    members: Vec<(Cow<'a, str>, Range<usize>)>,
    depth: usize,
}

#[derive(Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

impl Writer<'_> {
    fn write<E>(&mut self, value: impl Serialize) -> Result<(), E> {
        serde_json::to_writer(&mut self.text, &value).expect("a Vec takes any write");
        Ok(())
    }

    /// A string that the parser lends had no escapes, and so needs none.
    fn write_borrowed(&mut self, string: &str) {
        self.text.push(b'"');
        self.text.extend_from_slice(string.as_bytes());
        self.text.push(b'"');
    }

    fn open<E: Error>(&mut self, bracket: u8) -> Result<(), E> {
        self.text.push(bracket);
        self.depth += 1;
        if self.depth > MAX_DEPTH { Err(E::custom("too deep")) } else { Ok(()) }
    }

    /// Each item was written with a comma after it.
    fn close(&mut self, bracket: u8) {
        self.text.pop_if(|last| *last == b',');
        self.text.push(bracket);
        self.depth -= 1;
    }

    /// Puts the members from `first` on in order. They are the end of the text.
    fn sort_members<E: Error>(&mut self, first: usize) -> Result<(), E> {
        let members = &mut self.members[first..];
        if !members.is_sorted_by(|a, b| a.0 < b.0) {
            let unsorted = members[0].1.start..self.text.len();
            members.sort_unstable_by(|a, b| a.0.cmp(&b.0));
            if !members.is_sorted_by(|a, b| a.0 < b.0) {
                return Err(E::custom("a repeated member"));
            }
            members.iter().for_each(|(_, place)| self.text.extend_from_within(place.clone()));
            self.text.drain(unsorted);
        }
        self.members.truncate(first);
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for &mut Writer<'de> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Writer<'de> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.write(())
    }

    fn visit_bool<E>(self, value: bool) -> Result<(), E> {
        self.write(value)
    }

    fn visit_i64<E>(self, value: i64) -> Result<(), E> {
        self.write(value)
    }

    fn visit_u64<E>(self, value: u64) -> Result<(), E> {
        self.write(value)
    }

    fn visit_f64<E>(self, value: f64) -> Result<(), E> {
        self.write(value)
    }

    fn visit_str<E>(self, value: &str) -> Result<(), E> {
        self.write(value)
    }

    fn visit_borrowed_str<E>(self, value: &'de str) -> Result<(), E> {
        self.write_borrowed(value);
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.open(b'[')?;
        while items.next_element_seed(&mut *self)?.is_some() {
            self.text.push(b',');
        }
        self.close(b']');
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        self.open(b'{')?;
        let first = self.members.len();
        while let Some(Name(name)) = members.next_key()? {
            let start = self.text.len();
            match &name {
                name if name == RESERVED_KEY => return Err(A::Error::custom("the reserved key")),
                Cow::Borrowed(name) => self.write_borrowed(name),
                Cow::Owned(name) => self.write(name)?,
            }
            self.text.push(b':');
            members.next_value_seed(&mut *self)?;
            self.text.push(b',');
            self.members.push((name, start..self.text.len()));
        }
        self.sort_members(first)?;
        self.close(b'}');
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use rand::prelude::*;

    use super::*;
    use crate::model::read_value;

    const STRINGS: [&str; 8] = ["", "a", "a,", "B", r"\u00e9\u003c", "é", r#"k:{\"name\":\"x\"}"#, r"\n\/"];
    const SCALARS: [&str; 8] = ["null", "true", "0", "-0", "-7", "1.50", "1e3", "18446744073709551616"];

    fn canonical(json: &str) -> Option<String> {
        serde_json::from_str(json).ok().map(|Canonical(text)| String::from_utf8(text).unwrap())
    }

    fn any_json(random: &mut StdRng, depth: usize) -> String {
        let count = random.random_range(0..5);
        match random.random_range(0..if depth == 0 { 2 } else { 5 }) {
            0 => SCALARS.choose(random).unwrap().to_string(),
            1 => format!("\"{}\"", STRINGS.choose(random).unwrap()),
            2 => format!("[ {} ]", (0..count).map(|_| any_json(random, depth - 1)).join(" ,")),
            _ => {
                let names = STRINGS.choose_multiple(random, count).collect_vec();
                let mut members =
                    names.iter().map(|name| format!("\"{name}\": {}", any_json(random, depth - 1)));
                format!("{{\n{}}}", members.join(", "))
            }
        }
    }

    #[test]
    fn the_text_is_that_of_the_tree() {
        let mut random = StdRng::seed_from_u64(1);
        for _ in 0..2000 {
            let json = any_json(&mut random, 4);
            assert_eq!(canonical(&json), Some(read_value(json.as_bytes()).unwrap().to_string()), "{json}");
        }
    }

    #[test]
    fn what_a_tree_would_alter_is_left_to_that() {
        let deepest = MAX_DEPTH - START_DEPTH;
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert_eq!(canonical(&nested(deepest)), Some(nested(deepest)));
        let reserved = format!(r#"{{"{RESERVED_KEY}":1}}"#);
        for json in [&nested(deepest + 1), &reserved, r#"{"a":1,"a":2}"#, "{} 1", "{"] {
            assert_eq!(canonical(json), None, "{json}");
        }
    }
}
