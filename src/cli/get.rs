//! `reckon get`.

use anyhow::Result;
use itertools::Itertools;
use reckon_actors::history::When;
use reckon_actors::model::{Json, REDACTED_ANNOTATION};
use serde_json::json;

use super::context::{Context, Output};
use super::page::{Page, Render, Span, accent, count, say};
use crate::rpc::calls::caveats::Caveats;
use crate::rpc::calls::get::{Get, GetRedacted, Rows, Tabulate};
use crate::rpc::calls::users::Moment;

/// The built-in kinds of kubectl's category `all`, in its order.
const ALL: [&str; 10] = [
    "pods",
    "replicationcontrollers",
    "services",
    "daemonsets.apps",
    "deployments.apps",
    "replicasets.apps",
    "statefulsets.apps",
    "horizontalpodautoscalers.autoscaling",
    "cronjobs.batch",
    "jobs.batch",
];

#[derive(clap::Args)]
pub struct Args {
    /// As for kubectl: a plural, singular or short name, KIND/NAME, several with commas, or `all`
    kind: String,
    /// The object's name; without it, all objects of the kind
    name: Option<String>,
    /// Look in this namespace
    #[arg(short, long, default_value = "default")]
    namespace: String,
    /// Look in all namespaces
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Answer for this seq or time, not for now
    #[arg(long, value_name = "WHEN")]
    at: Option<When>,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (kind, name) = match self.kind.split_once('/') {
            Some((kind, name)) if self.name.is_none() => (kind.into(), Some(name.into())),
            _ => (self.kind, self.name),
        };
        let spelled = kind.split(',').flat_map(|kind| if kind == "all" { ALL.to_vec() } else { vec![kind] });
        let kinds = spelled.unique().map(str::to_owned).collect_vec();
        let single = name.is_some() && !self.all_namespaces && kinds.len() == 1;
        let namespace = (!self.all_namespaces).then_some(self.namespace);
        // All kinds are read at one moment, which "10m ago" is not.
        let at = match self.at {
            Some(when) if kinds.len() > 1 => Some(When::Seq(context.call(Moment { when }).await?)),
            at => at,
        };
        let get =
            |kind: &String| Get { kind: kind.clone(), name: name.clone(), namespace: namespace.clone(), at };
        let question =
            Caveats { kinds: kinds.clone(), namespace: namespace.clone(), at, ..Caveats::default() };
        let is_doubtful = context.warn_of(question).await;
        if context.options.output == Output::Text {
            let mut tables = Vec::new();
            for kind in &kinds {
                tables.push((
                    kind,
                    context.call(Tabulate { get: get(kind), wide: context.options.full }).await?,
                ));
            }
            return context.print_text(|page| render(page, &tables, namespace.as_deref(), is_doubtful));
        }
        let mut items = Vec::new();
        for kind in &kinds {
            let got = match context.hides_secrets() {
                true => context.call(GetRedacted(get(kind))).await?,
                false => context.call(get(kind)).await?,
            };
            items.extend(got.items);
        }
        warn_of_redacted(context, &items);
        match &items[..] {
            [object] if single => context.print_as(object, |_| ()),
            items => {
                let metadata = json!({ "resourceVersion": "" });
                let list =
                    json!({ "apiVersion": "v1", "kind": "List", "metadata": metadata, "items": items });
                context.print_as(&list, |_| ())
            }
        }
    }
}

fn render(page: &mut Page, tables: &[(&String, Rows)], namespace: Option<&str>, is_doubtful: bool) {
    if tables.iter().all(|(_, table)| table.rows.is_empty()) {
        let unknown = "No objects are recorded; whether the cluster has any is not known.";
        let namespace = namespace.filter(|_| tables.iter().any(|(_, table)| table.namespaced));
        let place = namespace.map(|name| format!(" in namespace {name}")).unwrap_or_default();
        return say!(page, if is_doubtful { unknown.into() } else { format!("No objects found{place}.") });
    }
    for (kind, table) in tables.iter().filter(|(_, table)| !table.rows.is_empty()) {
        page.gap();
        if tables.len() > 1 {
            say!(page, accent(kind));
        }
        table.render(page);
    }
}

fn warn_of_redacted(context: &Context, items: &[Json]) {
    let is_marked = |item: &&Json| String::from_utf8_lossy(item.bytes()).contains(REDACTED_ANNOTATION);
    let redacted = items.iter().filter(is_marked).count();
    if redacted > 0 {
        context.warn(format_args!(
            "{} here {} digests in place of the values, and a cluster refuses to store such a one",
            count(redacted, "Secret"),
            if redacted == 1 { "has" } else { "have" }
        ));
    }
}

impl Render for Rows {
    fn render(&self, page: &mut Page) {
        let headers: Vec<&str> = self.headers.iter().map(String::as_str).collect();
        page.table(&headers, self.rows.iter().map(|cells| cells.iter().map(Span::from).collect()));
    }
}
