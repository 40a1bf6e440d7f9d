//! Pods that the scheduler finds no node for.

use itertools::Itertools;

use super::search::{Rank, Search};
use super::template::{TemplateField, is_raised};
use crate::decider::Edit;
use crate::deciders::workloads::api::{PodTemplate, Resource, Taint};
use crate::deciders::workloads::kinds::{DAEMON_SET, DEPLOYMENT, NODE, STATEFUL_SET};
use crate::deciders::workloads::report::name;
use crate::model::fields::FieldChange;
use crate::model::{Key, Object, Objects};

/// What the scheduler says, and the fields of a pod that it then speaks of.
const COMPLAINTS: [(&str, &[&str]); 7] = [
    ("node affinity/selector", &["nodeSelector", "affinity.nodeAffinity"]),
    ("taint", &["tolerations"]),
    ("anti-affinity", &["affinity.podAntiAffinity", "metadata.labels"]),
    ("pod affinity", &["affinity.podAffinity"]),
    ("topology spread", &["topologySpreadConstraints"]),
    ("free ports", &["ports", "hostNetwork"]),
    ("scheduler `", &["schedulerName"]),
];
/// Those that come of there being more pods than room.
const OF_CROWDING: [&str; 5] =
    ["Insufficient", "Too many pods", "anti-affinity", "topology spread", "free ports"];

impl Search<'_> {
    pub(super) fn unschedulable(&mut self, message: &str) {
        self.named_references();
        self.last_fit(self.subject);
        if self.has(Rank::Certain) || self.follows.is_some() {
            return;
        }
        self.template_edits(|field| {
            let is_named = is_short_of(field, message)
                || COMPLAINTS.iter().any(|(said, fields)| message.contains(said) && field.is_in(fields));
            is_named.then(|| (Rank::Named, "The scheduler's reasons are about this.".to_owned()))
        });
        self.lost_nodes(message);
        if OF_CROWDING.iter().any(|said| message.contains(said)) {
            self.more_replicas("It asked for more pods than there is room for.");
        }
        if message.contains("Insufficient") || message.contains("Too many pods") {
            self.grown_neighbours("", "It takes more of the nodes that these pods fit.");
        }
        self.spec_edits();
        self.creation();
    }

    /// If the template of `subject` fits no node even when that is empty, finds the edit until which it did.
    pub(super) fn last_fit(&mut self, subject: &Key) {
        let template_in =
            |objects: &Objects| objects.get(subject).and_then(|it| PodTemplate::of(subject, it));
        let fits_any = |objects: &Objects, template: &PodTemplate| {
            objects.of_kind(NODE).any(|(key, it)| fits(template, key, it))
        };
        if template_in(self.inquiry.objects)
            .as_ref()
            .or(self.template.as_ref())
            .is_none_or(|it| fits_any(self.inquiry.objects, it))
        {
            return;
        }
        let is_placeable = |objects: &Objects, edit: &Edit| {
            template_in(objects).as_ref().or(self.template.as_ref()).is_some_and(|template| {
                match objects.get(&edit.key) {
                    Some(node) if edit.key != *subject => fits(template, &edit.key, node),
                    Some(_) => fits_any(objects, template),
                    None => false,
                }
            })
        };
        let Some(edit) = self.last_break(&[NODE.key("", ""), subject.clone()], is_placeable) else { return };
        if edit.key == *subject {
            let placing = ["nodeSelector", "affinity", "tolerations", "resources"];
            let fields = edit.fields.iter().filter(|field| placing.iter().any(|it| field.path.contains(it)));
            return self.blame(
                Rank::Certain,
                &edit,
                fields,
                "Until then its pods fitted a node, and now they fit none.",
            );
        }
        if is_reported(&edit) {
            return self.follow(&edit.key);
        }
        let reason = format!("{} was the last node that its pods fitted.", name(&edit.key));
        self.blame(Rank::Certain, &edit, node_fields(&edit), reason);
    }

    /// Nodes that the pods fitted and no longer do, so that the others are too full.
    fn lost_nodes(&mut self, message: &str) {
        let nodes = NODE.key("", "");
        // A lost zone leaves room for some more pods, so the last good one does not clear it.
        let edits = match message.contains("topology spread") {
            true => self.edits_between(&nodes, self.good_revision(), self.onset.seen),
            false => self.edits_before_onset(&nodes),
        };
        for edit in edits {
            let Some(template) = &self.template else { return };
            let fitted = |node: Option<&Object>| node.is_some_and(|node| fits(template, &edit.key, node));
            if !fitted(edit.before.as_ref())
                || fitted(edit.after.as_ref())
                || fitted(self.inquiry.objects.get(&edit.key))
            {
                continue;
            }
            if is_reported(&edit) {
                self.follow(&edit.key);
            } else {
                let reason = format!("It took {} from the nodes that its pods fit.", name(&edit.key));
                self.blame(Rank::Related, &edit, node_fields(&edit), reason);
            }
        }
    }

    /// Scaling up is often only what shows a fault, so it ranks below the others.
    pub(super) fn more_replicas(&mut self, reason: &str) {
        for edit in self.edits_between(self.subject, self.good_revision(), self.onset.seen) {
            if let Some(field) =
                edit.fields_at(&["spec.replicas", "spec.parallelism"]).find(|it| is_raised(it))
            {
                self.blame(Rank::Setting, &edit, [field], reason);
            }
        }
    }

    /// Other workloads that lately took more room: of the quota of `namespace`, or with none, of the nodes.
    pub(super) fn grown_neighbours(&mut self, namespace: &str, reason: &str) {
        let objects = self.inquiry.objects;
        let shares_a_node = |other: PodTemplate, own: &PodTemplate| {
            objects.of_kind(NODE).any(|(key, node)| fits(own, key, node) && fits(&other, key, node))
        };
        let scopes = [DEPLOYMENT, STATEFUL_SET, DAEMON_SET].map(|kind| kind.key(namespace, ""));
        for edit in
            scopes.map(|scope| self.edits_between(&scope, self.acting_since(), self.onset.seen)).concat()
        {
            let takes_room =
                |it: &&FieldChange| it.path == "spec.replicas" || it.path.contains(".resources.");
            let fields = edit.fields.iter().filter(takes_room).filter(|it| is_raised(it)).collect_vec();
            let other = objects.get(&edit.key).and_then(|it| PodTemplate::of(&edit.key, it));
            let competes = |(other, own)| !namespace.is_empty() || shares_a_node(other, own);
            let has_grown = edit.is_creation() || !fields.is_empty();
            if edit.key != *self.subject
                && has_grown
                && other.zip(self.template.as_ref()).is_some_and(competes)
            {
                self.blame(Rank::Addition, &edit, fields, reason);
            }
        }
    }
}

fn fits(template: &PodTemplate, key: &Key, node: &Object) -> bool {
    let resource = Resource::read(key, node);
    resource.node().is_some_and(|node| template.spec.fits(key.name(), &resource.meta.labels, node))
}

fn is_short_of(field: &TemplateField<'_>, message: &str) -> bool {
    let resource =
        field.path.strip_prefix("resources.requests").or(field.path.strip_prefix("resources.limits"));
    let resource = resource.map(|name| name.trim_matches(['.', '[', ']', '"']));
    is_raised(field.change) && resource.is_some_and(|name| message.contains(&format!("Insufficient {name}")))
}

/// Whether the edit is Kubernetes' marking of a node that reports trouble, or has gone silent.
fn is_reported(edit: &Edit) -> bool {
    let marks = |version: &Option<Object>| {
        let resource = version.as_ref().map(|it| Resource::read(&edit.key, it));
        let taints = resource.iter().flat_map(Resource::node).flat_map(|node| &node.taints);
        taints.filter(|taint| Taint::mirrors_a_condition(taint)).count()
    };
    marks(&edit.after) > marks(&edit.before)
}

fn node_fields(edit: &Edit) -> Vec<&FieldChange> {
    edit.fields_at(&["spec", "metadata.labels"]).collect_vec()
}
