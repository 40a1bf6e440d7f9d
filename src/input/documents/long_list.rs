//! A dump of a large cluster is one JSON list of gigabytes. It is given as a list for each item, so that
//! it is never in memory as a whole.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::bytes::Regex;
use serde::Deserialize;

use super::{Document, Documents};

/// A shorter list is one document.
pub(super) const MIN_BYTES: usize = 16 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Type {
    api_version: Option<String>,
    kind: Option<String>,
}

impl Type {
    fn is_given(&self) -> bool {
        self.api_version.is_some() && self.kind.is_some()
    }

    fn may_be_list(&self) -> bool {
        self.kind.as_ref().is_none_or(|kind| kind.ends_with("List"))
    }
}

/// The length of `json` up to its first item, if it begins a list whose items can be read without its end.
pub(super) fn opening_length(json: &[u8]) -> Option<usize> {
    static ITEMS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#""items"\s*:\s*\["#).expect("a literal"));
    let (opening, items) = json.split_at(ITEMS.find(json)?.end());
    // Only the `items` of the outermost map can be closed like this.
    let list: Type = serde_json::from_slice(&[opening, b"]}"].concat()).ok()?;
    let first = Type::deserialize(&mut serde_json::Deserializer::from_slice(items)).ok()?;
    (list.may_be_list() && (list.is_given() || first.is_given())).then_some(opening.len())
}

impl Documents<'_> {
    pub(super) fn open_long_list(&mut self, length: usize) -> Result<()> {
        let line = self.line;
        let opening = self.take(length);
        self.long_list = Some(self.text(opening, line)?.replace('\n', " "));
        Ok(())
    }

    /// The list with only its next item, on the line of that.
    pub(super) fn next_of_long_list(&mut self) -> Result<Document<'_>> {
        self.skip_spaces()?;
        let line = self.line;
        let length = self.json_length()??;
        let item = self.take(length);
        self.converted =
            [self.long_list.as_deref().unwrap_or_default(), self.text(item, line)?, "]}"].concat();
        match self.skip_spaces()? {
            Some(b',') => drop(self.take(1)),
            Some(b']') => self.close_long_list()?,
            next => {
                let cause = if next.is_some() { "expected `,` or `]`" } else { "it ends too early" };
                bail!(self.malformed(self.line, format!("invalid JSON: {cause}"), self.converted.as_bytes()));
            }
        }
        Ok(Document { file: self.file, line, text: &self.converted })
    }

    fn close_long_list(&mut self) -> Result<()> {
        // With a start, the members that are left are a map of their own.
        self.buffer.splice(self.at..self.at, *br#"{"items":["#);
        let line = self.line;
        let length = self.json_length()??;
        let rest = self.take(length);
        if !serde_json::from_slice::<Type>(&self.buffer[rest]).is_ok_and(|it| it.may_be_list()) {
            bail!("{}:{line}: this has `items`, but its `kind` is not that of a list", self.file);
        }
        self.long_list = None;
        Ok(())
    }

    /// Returns the next byte.
    fn skip_spaces(&mut self) -> Result<Option<u8>> {
        let next = self.skip_blank_lines()?;
        self.take(self.rest().len() - self.rest().trim_ascii_start().len());
        Ok(next)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// The line of each document, and how many items it has.
    fn read(json: &str) -> Result<Vec<(usize, usize)>, String> {
        let mut content = json.as_bytes();
        let mut documents = Documents::new("f", &mut content);
        let mut found = Vec::new();
        while let Some(document) = documents.next().map_err(|error| error.to_string())? {
            found
                .push((document.line, document.parse::<Value>().unwrap()["items"].as_array().unwrap().len()));
        }
        Ok(found)
    }

    fn long_list(opening: &str, mut item: Value, closing: &str) -> String {
        item["data"] = "x".repeat(MIN_BYTES / 2).into();
        format!("{opening}\n \"items\": [\n {item},\n {item},\n {item},\n {item},\n {item}\n{closing}")
    }

    #[test]
    fn a_long_list_comes_an_item_at_a_time_if_those_can_be_read_alone() {
        let item = json!({ "apiVersion": "v1", "kind": "Pod" });
        let one_by_one = [3, 4, 5, 6, 7].map(|line| (line, 1));
        let dump = long_list("{", item.clone(), "], \"kind\": \"List\"}\n{\"items\": []}");
        assert_eq!(read(&dump).unwrap(), [&one_by_one[..], &[(9, 0)]].concat());
        let typed = r#"{"kind": "PodList", "apiVersion": "v1","#;
        assert_eq!(read(&long_list(typed, json!({}), "]}")).unwrap(), one_by_one);
        assert_eq!(read(&long_list("{", json!({}), r#"], "kind": "PodList"}"#)).unwrap(), [(1, 5)]);

        assert_eq!(
            read(&long_list("{", item.clone(), "")).unwrap_err(),
            "f:8: invalid JSON: it ends too early"
        );
        assert!(
            read(&long_list("{", item, r#"], "kind": "Cart"}"#)).unwrap_err().contains("not that of a list")
        );
    }
}
