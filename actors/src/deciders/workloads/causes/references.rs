//! References to what is not there, and Services that reach no pod.

use itertools::Itertools;

use super::search::{Rank, Search, mentions, name_after, read};
use crate::decider::Edit;
use crate::deciders::workloads::api::{Body, PodTemplate, Port, Reference, Resource};
use crate::deciders::workloads::kinds::{
    DAEMON_SET, DEPLOYMENT, POD, REPLICATION_CONTROLLER, STATEFUL_SET, STORAGE_CLASS,
};
use crate::deciders::workloads::report::name;
use crate::model::{Key, Objects};

impl Search<'_> {
    /// Either the target went away, or `holder` was pointed at what was never there.
    pub(super) fn broken_reference(&mut self, holder: &Key, reference: &Reference, port: Option<&Port>) {
        let target = &reference.target;
        let is_met = |objects: &Objects| {
            read(objects, target).is_some_and(|it| {
                let has_port = port.zip(it.service()).is_none_or(|(port, service)| service.has_port(port));
                it.meta.deleted.is_none() && reference.is_met_by(&it) && has_port
            })
        };
        if is_met(self.inquiry.objects) {
            return;
        }
        let what = match (&reference.key, port) {
            (_, Some(port)) => format!("port {port} of {}", name(target)),
            (Some(key), _) if self.read(target).is_some() => format!("the key `{key}` of {}", name(target)),
            _ => name(target),
        };
        let removal = self.last_break(std::slice::from_ref(target), |objects, _| is_met(objects));
        let addition = self
            .last_break(std::slice::from_ref(holder), |objects, _| !holds(objects, holder, reference, port));
        // What is created later, such as the next Job, only shows a removal.
        let addition = addition
            .filter(|it| removal.as_ref().is_none_or(|removal| removal.seq < it.seq && !it.is_creation()));
        if let Some(edit) = addition {
            let reason = format!("It made {} need {what}, which is not there.", name(holder));
            // A webhook that may fail needs nothing.
            let paths = [reference.field.clone(), reference.field.replace(".clientConfig", ".failurePolicy")];
            self.blame(Rank::Certain, &edit, edit.fields_at(&paths), reason);
        } else if let Some(edit) = removal {
            let reason = format!("It removed {what}, which {} needs.", name(holder));
            self.blame(Rank::Certain, &edit, edit.fields_at(&["data", "binaryData", "spec.ports"]), reason);
        }
    }

    /// Those of the template's references of which Kubernetes' message complains.
    pub(super) fn named_references(&mut self) {
        let message = self.symptom.message();
        let volume = name_after(message, "for volume ").map(|name| format!("volumes[name={name}]"));
        let is_named = |it: &&Reference| match &volume {
            Some(volume) => it.field.ends_with(volume),
            None => {
                mentions(message, it.target.name())
                    && message.to_lowercase().contains(&it.target.kind().name.to_lowercase())
            }
        };
        for reference in
            self.references.iter().filter(|it| !it.optional).filter(is_named).cloned().collect_vec()
        {
            self.broken_reference(self.subject, &reference, None);
            // An audit log may hold that a Secret was written, and not how.
            for touch in self.edits_before_onset(&reference.target).iter().filter(|edit| edit.is_touch()) {
                self.blame(
                    Rank::Named,
                    touch,
                    [],
                    format!("The error names {}, which it wrote to.", name(&reference.target)),
                );
            }
        }
    }

    pub(super) fn no_endpoints(&mut self, selects_nothing: bool) {
        let key = self.subject;
        let kinds = [DEPLOYMENT, STATEFUL_SET, DAEMON_SET, REPLICATION_CONTROLLER];
        let mut scopes = kinds.map(|kind| kind.key(key.namespace(), "")).to_vec();
        scopes.push(key.clone());
        let is_served = |objects: &Objects, edit: &Edit| {
            let Some(resource) = read(objects, key) else { return true };
            let Some(service) = resource.service().filter(|it| it.selects_pods()) else { return true };
            let serves = |it: Resource| match &it.body {
                Body::Workload(workload) => {
                    let is_live = workload.desired != Some(0) && it.meta.deleted.is_none();
                    is_live && workload.template.as_ref().is_some_and(|it| service.selects(it.labels()))
                }
                _ => service.selects(&it.meta.labels),
            };
            if edit.key != *key {
                return read(objects, &edit.key).is_some_and(serves);
            }
            let all = kinds
                .iter()
                .chain([&POD])
                .flat_map(|kind| objects.within(kind.in_namespace(key.namespace())));
            edit.fields_at(&["spec.selector"]).next().is_some()
                && all.into_iter().any(|(key, object)| serves(Resource::read(key, object)))
        };
        let Some(edit) = self.last_break(&scopes, is_served) else { return };
        let paths = ["spec.selector", "spec.replicas", "spec.template.metadata.labels"];
        match edit.is_creation() {
            // It may have selected pods that are not recorded.
            true if !selects_nothing => {}
            true => self.blame(
                Rank::Creation,
                &edit,
                [],
                "It created the Service, which has had no pods to select since.",
            ),
            false => self.blame(
                Rank::Certain,
                &edit,
                edit.fields_at(&paths),
                format!("Until then, {} had pods to select.", name(key)),
            ),
        }
    }

    /// The Service's `port` leads to a port that `workload` does not declare.
    pub(super) fn wrong_target(&mut self, port: i64, workload: &Key) {
        let key = self.subject;
        let is_declared = |objects: &Objects, _: &Edit| {
            let template = objects.get(workload).and_then(|it| PodTemplate::of(workload, it));
            let resource = read(objects, key);
            let port = resource
                .iter()
                .flat_map(Resource::service)
                .flat_map(|it| &it.ports)
                .find(|it| it.port == port);
            port.zip(template).is_none_or(|(port, template)| template.spec.declares(&port.target()))
        };
        let Some(edit) = self.last_break(&[key.clone(), workload.clone()], is_declared) else { return };
        let fields = edit.fields.iter().filter(|field| field.path.contains(".ports"));
        let reason = format!("Until then, the pods declared the port that {} sends to.", name(key));
        self.blame(Rank::Certain, &edit, fields, reason);
    }

    pub(super) fn unbound(&mut self, claim: &Key) {
        let Some(source) = self.read(claim).and_then(|it| it.references().into_iter().next().cloned()) else {
            return self.no_default_class(claim);
        };
        self.broken_reference(claim, &source, None);
        for edit in self.edits_before_onset(&source.target).iter().filter(|edit| !edit.is_deletion()) {
            let fields = edit.fields.iter().filter(|field| !field.path.starts_with("metadata")).collect_vec();
            if !fields.is_empty() {
                self.blame(Rank::Related, edit, fields, format!("{} gets its volume from it.", name(claim)));
            }
        }
        for edit in self.edits_between(self.subject, self.shortly_before(), self.onset.seen) {
            let fields = edit.fields_at(&["spec.volumeClaimTemplates"]).collect_vec();
            if !fields.is_empty() {
                self.blame(Rank::Named, &edit, fields, format!("{} was made from this.", name(claim)));
            }
        }
        for edit in self.edits(claim, self.shortly_before()).iter().filter(|edit| edit.makes_object()) {
            self.blame(Rank::Creation, edit, [], "It created the claim, which has never been bound.");
        }
    }

    /// A claim that names no class gets the default one, if there is one.
    fn no_default_class(&mut self, claim: &Key) {
        const DEFAULT: &str = "storageclass.kubernetes.io/is-default-class";
        let is_default = |objects: &Objects, edit: &Edit| {
            let metadata = objects.get(&edit.key).and_then(|class| class.metadata().ok());
            metadata.is_some_and(|it| it.annotations.get(DEFAULT).is_some_and(|value| value == "true"))
        };
        let classes = STORAGE_CLASS.key("", "");
        if let Some(edit) = self
            .last_break(&[classes], is_default)
            .filter(|it| it.is_deletion() || it.fields.iter().any(|it| it.path.contains(DEFAULT)))
        {
            let reason = format!("It was the default class, and {} names none.", name(claim));
            self.blame(Rank::Related, &edit, &edit.fields, reason);
        }
    }
}

/// Whether `holder` has the reference.
fn holds(objects: &Objects, holder: &Key, wanted: &Reference, port: Option<&Port>) -> bool {
    let is_it = |it: &Reference| it.target == wanted.target && it.key == wanted.key && !it.optional;
    let Some(resource) = read(objects, holder) else { return false };
    match &resource.body {
        Body::Ingress(ingress) if port.is_some() => {
            ingress.backends.iter().any(|(it, at)| is_it(it) && Some(at) == port)
        }
        Body::Webhooks(all) => {
            let mut backends = all.0.iter().filter(|it| it.fails_closed).flat_map(|it| &it.backend);
            backends.any(|(it, at)| is_it(it) && port.is_none_or(|port| port == at))
        }
        // What these refer to is in their pods, and their own fields are not known.
        Body::Pod(_) | Body::Other(_) => true,
        _ => resource.references().into_iter().any(is_it),
    }
}
