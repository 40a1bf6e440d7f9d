//! `reckon plan`.

mod gate;
mod github;
mod markdown;
mod sides;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use itertools::Itertools;
use reckon_actors::history::When;
use reckon_actors::words::list;

use super::context::{Context, Output, print_raw};
use super::event::{self, Fields};
use super::page::{Page, Render, bold, caution, count, dim, say};
use super::{Found, Usage, feed, gateways, outcome};
use crate::node::Node;
use crate::rpc::calls::plan::{Assumed, Plan, Planned};
use gate::Gate;
use sides::Sides;

const CHANGES: usize = 20;
const UNKNOWNS: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    feed: feed::Args,
    /// The files before the change, or a git revision of PATH: apply only the difference, and delete what is only here
    #[arg(long, value_name = "OLD")]
    base: Vec<PathBuf>,
    /// Render the kustomize roots and Helm charts under each PATH with your own tools, and follow Flux's paths
    #[arg(long)]
    render: bool,
    /// Plan against the state at this seq or time, not against now
    #[arg(long, value_name = "WHEN")]
    at: Option<When>,
    #[arg(long, value_name = "WHAT", value_delimiter = ',', help = format!("Exit 3 on any of: {}", gate::choices()))]
    fail_on: Vec<Gate>,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<()> {
        ensure!(!self.feed.is_empty(), Usage("name a PATH to plan, --delete or --catalog".into()));
        let Sides { feed, base, mut notes, unknowns, rejected } =
            sides::read(self.feed, self.base, self.render)?;
        if !context.target().exists() {
            let data = context.options.data.display();
            notes.push(format!("there is no data directory at {data}, so only the files were considered"));
            context.connect_to(Node::empty()?.into());
        }
        let mut planned = context.call(Plan { feed, base, at: self.at }).await?;
        planned.outcome.warnings.splice(0..0, notes);
        planned.unknowns.splice(0..0, unknowns);
        planned.outcome.rejected.splice(0..0, rejected);
        if matches!(context.options.output, Output::Text | Output::Markdown) {
            planned.lead_with_origins();
        }

        let failures = self.fail_on.iter().filter_map(|gate| gate.failure(&planned)).collect_vec();
        match context.options.output {
            Output::Markdown => print_raw(&markdown::of(&planned, &failures, context.options.full))?,
            Output::Github => print_raw(&github::of(&planned))?,
            _ => context.print(&planned)?,
        }
        ensure!(failures.is_empty(), Found(failures.join("; ")));
        Ok(())
    }
}

impl Render for Planned {
    fn render(&self, page: &mut Page) {
        say!(page, bold("plan"), ": ", self.outcome.headline());
        page.indented(|page| self.render_changes(page));
        self.render_effects(page);
        outcome::models(page, &self.models);
    }
}

impl Planned {
    /// Puts the file and line of each finding before its words.
    fn lead_with_origins(&mut self) {
        let lead = |object: String, text: &mut String| {
            if let Some(origin) = self.origins.get(&object) {
                *text = format!("{origin}: {text}");
            }
        };
        // A decider repeats a new problem as a warning, which is left out only while the two are equal.
        let introduced = &mut self.outcome.problems.introduced;
        self.outcome.warnings.retain(|warning| introduced.iter().all(|problem| problem.message != *warning));
        introduced.iter_mut().for_each(|it| lead(it.object.to_string(), &mut it.message));
        self.outcome.rejected.iter_mut().for_each(|it| lead(it.object.clone(), &mut it.object));
        for unknown in &mut self.unknowns {
            unknown.objects.iter().take(1).for_each(|object| lead(object.to_string(), &mut unknown.reason));
        }
    }

    fn render_changes(&self, page: &mut Page) {
        let shown = self.changes.len().min(page.limit(CHANGES));
        self.changes[..shown].iter().for_each(|change| event::change(page, change, Fields::Compared));
        page.left_out(self.changes.len() + self.omitted - shown);
    }

    fn render_effects(&self, page: &mut Page) {
        self.outcome.render_details(page);
        gateways::traffic_changes(page, &self.traffic);
        page.gap_if(!self.rollouts.is_empty());
        page.some(self.rollouts.iter().sorted_by_key(|it| it.rolls), CHANGES, |page, it| {
            let verdict = if it.rolls { "will roll: ".into() } else { caution("will not roll: ") };
            say!(page, verdict, &it.workload, ", as ", &it.reason);
        });
        page.gap_if(!self.unknowns.is_empty());
        page.some(&self.unknowns, UNKNOWNS, |page, unknown| {
            say!(page, caution("unknown: "), &unknown.reason);
            page.indented(|page| page.some(&unknown.range, UNKNOWNS, |page, outcome| say!(page, outcome)));
        });
        let Assumed {
            namespace,
            objects_without_namespace: bare,
            unexpanded_application_sets: sets,
            kinds_without_schema: unchecked,
        } = &self.assumed;
        page.gap_if(bare + sets + unchecked.len() > 0);
        if !unchecked.is_empty() {
            say!(
                page,
                dim("not checked: "),
                "no schema is known for ",
                list(unchecked, page.limit(UNKNOWNS))
            );
        }
        if *bare > 0 {
            say!(
                page,
                dim("assumed: "),
                format_args!("the namespace {namespace} for {} with none", count(*bare, "object"))
            );
        }
        if *sets > 0 {
            say!(
                page,
                dim("not expanded: "),
                count(*sets, "ApplicationSet"),
                ", whose Applications are not counted"
            );
        }
    }
}
