//! `reckon revert` and `reckon restore`. Only what kubectl takes goes to stdout; the rest is on stderr.

use anyhow::{Result, ensure};
use reckon_actors::history::When;
use reckon_actors::model::Seq;

use super::Found;
use super::context::{Context, Output, print_json, print_raw, warn};
use super::event::{self, Fields};
use super::page::{Page, bold, caution, count, escaped, say};
use crate::debugger::topic::ObjectRef;
use crate::rpc::calls::caveats::Caveats;
use crate::rpc::calls::put_back::{PutBack, Restore, Revert};

#[derive(clap::Args)]
pub struct RevertArgs {
    /// The transaction to undo, as `log` and `why` show it
    seq: u64,
    /// Undo only what it did to these, such as Deployment/shop/web
    #[arg(value_name = "OBJECT")]
    objects: Vec<String>,
    /// Undo it even where that overwrites later edits
    #[arg(long)]
    force: bool,
}

#[derive(clap::Args)]
pub struct RestoreArgs {
    /// Such as deploy/web; without it, the whole namespace
    #[arg(required_unless_present = "namespace")]
    object: Option<String>,
    /// The object's namespace, or the namespace to restore
    #[arg(short, long)]
    namespace: Option<String>,
    /// The seq or time to go back to
    #[arg(long, value_name = "WHEN")]
    at: When,
}

impl RevertArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        context.warn_of(Caveats::default()).await;
        let objects = self.objects.into_iter().map(|object| ObjectRef { object, namespace: None }).collect();
        let reply = context.call(Revert { seq: Seq(self.seq), objects, force: self.force }).await?;
        print(context, &reply, self.force)?;
        let blocked = count(reply.conflicts.len(), "object");
        ensure!(
            self.force || reply.conflicts.is_empty(),
            Found(format!(
                "later edits are in the way, so {blocked} went unreverted; --force overwrites them"
            ))
        );
        Ok(())
    }
}

impl RestoreArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let Self { object, namespace, at } = self;
        let kinds = object.iter().cloned().collect();
        context.warn_of(Caveats { kinds, namespace: namespace.clone(), actor: None, at: Some(at) }).await;
        print(context, &context.call(Restore { object, namespace, at }).await?, false)
    }
}

fn print(context: &Context, reply: &PutBack, is_forced: bool) -> Result<()> {
    const MAX_LISTED: usize = 30;
    match context.options.output {
        Output::Json => print_json(&as_list(reply)?)?,
        _ => print_raw(&as_documents(reply)?)?,
    }
    let mut page = Page::new(context.options.full);
    page.some(&reply.left_out, MAX_LISTED, |page, it| {
        say!(page, caution("left out: "), bold(&it.object), ": ", &it.reason);
    });
    for conflict in &reply.conflicts {
        let lead = if is_forced { "overwritten: " } else { "in the way: " };
        say!(page, caution(lead), bold(&conflict.object), " was changed again");
        page.indented(|page| {
            page.some(&conflict.edits, MAX_LISTED, |page, it| event::event(page, "", it, Fields::Compared));
        });
    }
    if !reply.items.is_empty() {
        reply.deletions.iter().for_each(|it| say!(page, caution("also run: "), &it.command));
    }
    anstream::eprint!("{}", page.styled());
    reply.warnings.iter().for_each(warn);
    Ok(())
}

/// A `List`, so that kubectl takes it too. It passes over the further fields.
fn as_list(reply: &PutBack) -> Result<serde_json::Value> {
    let mut list = serde_json::to_value(reply)?;
    list["apiVersion"] = "v1".into();
    list["kind"] = "List".into();
    Ok(list)
}

/// Beside manifests, the commands are comments.
fn as_documents(reply: &PutBack) -> Result<String> {
    let lead = if reply.items.is_empty() { "" } else { "# " };
    let mut text =
        String::from_iter(reply.deletions.iter().map(|it| format!("{lead}{}\n", escaped(&it.command))));
    for item in &reply.items {
        text += "---\n";
        text += &serde_saphyr::to_string(item)?;
    }
    Ok(text)
}
