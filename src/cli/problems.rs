//! `reckon problems`.

use std::cmp::Reverse;
use std::collections::HashSet;

use anyhow::Result;
use indexmap::IndexMap;
use itertools::Itertools;
use reckon_actors::history::When;
use reckon_actors::model::{Key, Seq};
use reckon_actors::words::{list, series};

use super::context::Context;
use super::page::{Page, Render, accent, caution, count, dim, good, say};
use super::scope::Scope;
use super::{diagnosis, outcome};
use crate::rpc::calls::problems::{OpenProblem, ProblemList, Problems};

/// Of the kinds that were looked at, the most numerous.
const KINDS: usize = 6;
/// Of each rule, so that one fault many times over does not bury the others.
const LISTED: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    scope: Scope,
    /// Only problems of one area: workloads, gateways, shards, operators or relations
    #[arg(long)]
    actor: Option<String>,
    /// List the problems that stood at this seq or time
    #[arg(long, value_name = "WHEN")]
    at: Option<When>,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<()> {
        context.show(Problems { at: self.at, namespace: self.scope.namespace, actor: self.actor }).await
    }
}

impl Render for ProblemList {
    fn render(&self, page: &mut Page) {
        if self.problems.is_empty() {
            say!(page, good("No problem stands."));
            say!(page, dim(self.coverage()));
        }
        for alike in self.groups().chunk_by(|a, b| a[0].rule == b[0].rule) {
            page.some(alike, LISTED, |page, group| {
                page.gap();
                diagnosis::symptom(page, group[0]);
                if group[0].has_history() {
                    page.indented(|page| diagnosis::cause(page, group[0]));
                }
                page.indented(|page| consequences(page, group[0], &group[1..]));
            });
        }
        if self.problems.is_empty() && !self.not_recorded.is_empty() {
            let kinds = series(&self.not_recorded, usize::MAX, "or");
            say!(page, caution(format_args!("No {kinds} is recorded, so their faults are not seen.")));
        }
        outcome::warnings(page, &self.warnings);
    }
}

/// The problems that have the cause of `first`, or follow from it.
fn consequences(page: &mut Page, first: &OpenProblem, others: &[&OpenProblem]) {
    let is_certain = |it: &&OpenProblem| it.diagnosis.causes.first().is_some_and(|cause| cause.certain);
    let heading = match others {
        [] => return,
        _ if first.diagnosis.causes.is_empty() && first.diagnosis.follows.is_some() => "So do these:",
        _ if first.diagnosis.causes.is_empty() => "What follows from it:",
        _ if others.iter().all(is_certain) => "That change is also the cause of:",
        _ => "That change is also the likely cause of:",
    };
    say!(page, accent(heading));
    page.indented(|page| {
        page.some(others, LISTED, |page, problem| {
            diagnosis::symptom(page, problem);
            let own = problem.diagnosis.remedy.iter().filter(|it| it.starts_with("kubectl"));
            page.indented(|page| {
                own.for_each(|command| say!(page, accent("once it is put back: "), command))
            });
        });
    });
}

/// What problems can have in common.
#[derive(PartialEq, Eq, Hash)]
enum Root<'a> {
    Change(Seq, &'a Key),
    Problem(&'a Key),
    None(usize),
}

impl ProblemList {
    /// The problems that have one cause together, the one that the others follow from first.
    fn groups(&self) -> Vec<Vec<&OpenProblem>> {
        let leading: HashSet<&Key> =
            self.problems.iter().filter_map(|it| it.diagnosis.follows.as_ref()).collect();
        let mut groups: IndexMap<Root<'_>, Vec<&OpenProblem>> = IndexMap::new();
        for (place, problem) in self.problems.iter().enumerate() {
            let root = match (problem.diagnosis.causes.first(), &problem.diagnosis.follows) {
                (Some(cause), _) => Root::Change(cause.seq, &cause.object),
                (None, Some(other)) => Root::Problem(other),
                (None, None) if leading.contains(&problem.object) => Root::Problem(&problem.object),
                (None, None) => Root::None(place),
            };
            groups.entry(root).or_default().push(problem);
        }
        groups
            .values_mut()
            .for_each(|group| group.sort_by_key(|problem| problem.diagnosis.follows.is_some()));
        groups.into_values().collect()
    }

    fn coverage(&self) -> String {
        let kinds = self.looked_at.iter().sorted_by_key(|&(_, number)| Reverse(number));
        match self.looked_at.values().sum::<usize>() {
            0 => "There is no object to look at.".into(),
            all => {
                format!("Looked at {} ({}).", count(all, "object"), list(kinds.map(|(kind, _)| kind), KINDS))
            }
        }
    }
}
