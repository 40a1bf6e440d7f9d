//! How much happened when.

use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;
use reckon_actors::decider::{Decider, Subject};
use reckon_actors::deciders::shards::Shards;
use reckon_actors::deciders::workloads::{Outline, Workloads};
use reckon_actors::history::When;
use reckon_actors::model::{Key, Kind, Objects};
use serde::{Deserialize, Serialize};
use serde_json::Map;

use super::caveats::Caveats;
use super::{Call, blocking, moment};
use crate::auth::{Access, User};
use crate::debugger::timeline::{BandView, Bands, Survey, View};
use crate::node::{Node, Role};

/// Asks for a view of the timeline.
#[derive(Serialize, Deserialize)]
pub struct Timeline(pub View);

/// The reply to [`Timeline`].
#[derive(Serialize, Deserialize)]
pub struct Surveyed {
    #[serde(flatten)]
    pub survey: Survey,
    /// Whether a daemon is adding to this history.
    pub recording: bool,
    /// Whether the history is an exported file.
    #[serde(default)]
    pub exported: bool,
    /// Deciders whose lanes may be behind.
    pub warnings: Vec<String>,
    /// What a mirror is failing to record now.
    #[serde(default)]
    pub caveats: Vec<String>,
    /// The deciders that have something to draw at some moment.
    #[serde(default)]
    pub pictures: Vec<String>,
}

impl Call for Timeline {
    const NAME: &'static str = "timeline";
    const ACCESS: Access = Access::Read;
    type Reply = Surveyed;

    async fn answer(self, node: &Arc<Node>, user: &User) -> Result<Surveyed> {
        let Self(mut view) = self;
        let warnings = node.system.settled().await?.iter().map(|why| why.to_string()).collect();
        let recording = node.role == Role::Daemon;
        if let Some(object) = &view.search.object {
            view.search.answers = own_answers(node, object).await?;
        }
        let asked = node.timeline.ask(node.system.history(), move |index| {
            Ok((index.survey(&view, recording.then(Timestamp::now))?, index.has_workloads()))
        });
        let (survey, has_workloads) = asked.await?;

        let stored = node.system.durable();
        let pictured = node.system.roster().iter().filter(|decider| match decider.name {
            Workloads::NAME => has_workloads || count(stored.objects(), &Outline::KINDS) > 0,
            name => {
                survey.lanes.iter().any(|lane| lane.name == name && lane.recorded > 0)
                    // Argo CD's own cluster has a shard in every history.
                    || count(stored.objects(), decider.publishes) > usize::from(name == Shards::NAME)
            }
        });
        let pictures = pictured.map(|decider| decider.name.to_owned()).collect();
        let caveats = Caveats::default().answer(node, user).await?;
        Ok(Surveyed { survey, recording, exported: node.is_export(), warnings, caveats, pictures })
    }
}

fn count(objects: &Objects, kinds: &[Kind<'_>]) -> usize {
    kinds.iter().map(|&kind| objects.count_of(kind)).sum()
}

/// The published objects whose decisions concern `key` whatever they say. A route shares its Gateway's
/// with all other routes, and so has none.
async fn own_answers(node: &Node, key: &Key) -> Result<Vec<Key>> {
    let mut answers = Vec::new();
    for decider in node.system.roster().iter().filter(|decider| decider.reads.contains(&key.kind())) {
        if decider.publishes.is_empty() || !(decider.concerns)(key, None, &Map::new()) {
            continue;
        }
        // The reply has a warning for a decider that cannot be asked.
        let Ok(runner) = node.system.inspect_any(decider.name, |it| it.fork()).await else { continue };
        let subject = Subject::Object(key.clone());
        let explanation = blocking(move || Ok(runner.explain(&subject))).await?;
        answers.extend(explanation.into_iter().flat_map(|it| it.answers));
    }
    Ok(answers)
}

/// Asks how a namespace's workloads fared, and what was done to them.
#[derive(Serialize, Deserialize)]
pub struct WorkloadBands {
    #[serde(flatten)]
    pub view: BandView,
    /// The moment for which each one's health is given.
    pub at: Option<When>,
}

impl Call for WorkloadBands {
    const NAME: &'static str = "timeline/workloads";
    const ACCESS: Access = Access::Read;
    type Reply = Bands;

    async fn answer(self, node: &Arc<Node>, _: &User) -> Result<Bands> {
        let moment = moment(node, self.at).await?;
        let history = node.system.history();
        node.timeline.ask(history.clone(), move |index| index.bands(&history, &self.view, moment)).await
    }
}
