//! Keeps in touch with the cluster, and keeps a reflector for each collection that is wanted of it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use reckon_actors::model::kinds::CRD;
use reckon_actors::model::{Fact, Key, Object};
use reckon_actors::system::Receipt;

use super::{Inherited, Recorder};
use crate::mirror::backoff::Backoff;
use crate::mirror::record::{self, OtherCluster};
use crate::mirror::reflector::{GapReason, Reflector};
use crate::mirror::selection::defined_by;
use crate::mirror::survey::Survey;

const MAX_RECONNECT_DELAY: Duration = Duration::from_secs(10);
/// A first failure that took this long is an outage. A quick one may only mean that a token was replaced.
const SLOW_FAILURE: Duration = Duration::from_secs(10);

pub(super) struct Outage {
    backoff: Backoff,
    /// `None` after a single quick failure.
    pub cause: Option<String>,
}

impl Recorder {
    /// A reflector could not reach the cluster. A survey with fresh credentials tells whether anybody can.
    pub(super) fn suspect(&mut self, error: &anyhow::Error) {
        tracing::debug!("the cluster may be out of reach: {error:#}");
        if self.cluster.take().is_some() {
            self.survey_soon();
        }
    }

    pub(super) fn disconnect(&mut self, error: &anyhow::Error) {
        tracing::debug!("a survey failed: {error:#}");
        let is_certain =
            self.outage.is_some() || self.survey_due.elapsed() > SLOW_FAILURE || error.is::<OtherCluster>();
        let outage = self
            .outage
            .get_or_insert_with(|| Outage { backoff: Backoff::up_to(MAX_RECONNECT_DELAY), cause: None });
        if is_certain && (outage.cause.is_none() || error.is::<OtherCluster>()) {
            outage.cause = Some(format!("{error:#}"));
        }
        self.cluster = None;
        self.survey_due = outage.backoff.next();
    }

    pub(super) fn adopt(
        &mut self,
        Survey { cluster, identity, discovery, uninstalled }: Survey,
    ) -> Result<()> {
        self.record.confirm(identity)?;
        if self.outage.take().is_some_and(|outage| outage.cause.is_some()) {
            self.reflectors.iter_mut().for_each(Reflector::note_outage);
            self.survey_backoff.reset();
        }
        let next = self.survey_backoff.next();
        self.survey_due = cluster.renewal.map_or(next, |renewal| renewal.min(next));
        self.cluster = Some(cluster);
        self.silent_groups = discovery.silent;
        self.served.extend(discovery.served.into_iter().map(|it| (it.names.id().to_string(), it)));
        for shown in &uninstalled {
            self.served.remove(shown);
            self.definitions.remove(shown);
            self.inherited.kinds.remove(shown);
        }
        self.reflectors.retain(|it| !uninstalled.contains(&it.collection.kind().to_string()));
        self.uninstalled.extend(uninstalled);
        self.add_reflectors();
        Ok(())
    }

    fn add_reflectors(&mut self) {
        let Inherited { kinds: inherited, last_seen } = &mut self.inherited;
        for (shown, served) in self.served.iter().filter(|(_, served)| self.selection.wants(&served.names)) {
            let was_recorded = inherited.remove(shown);
            for collection in self.selection.collections(served) {
                match self.reflectors.iter_mut().find(|it| it.collection.scope() == collection.scope()) {
                    // A starting server may show only some versions, so the one in use is kept while it works.
                    Some(known) if known.collection != collection && known.failure().is_some() => {
                        *known = Reflector::new(collection, known.seen, Some(GapReason::Refused));
                    }
                    Some(_) => {}
                    None if was_recorded => {
                        self.reflectors.push(Reflector::new(
                            collection,
                            *last_seen,
                            Some(GapReason::Stopped),
                        ));
                    }
                    None => self.reflectors.push(Reflector::new(collection, Timestamp::now(), None)),
                }
            }
        }
        // What is left was dropped from --kinds, or is not being served just now.
        inherited.retain(|shown| {
            !self.served.contains_key(shown) && self.selection.may_want_of(record::kind(shown).group)
        });
    }

    /// A kind that is newly wanted needs a reflector, and its definition, which was passed over so far.
    pub(super) fn learn_from(&mut self, receipt: &Receipt) {
        let mut has_grown = false;
        for record in receipt.transaction.iter().flat_map(|transaction| &transaction.records) {
            if let Fact::Put { key, object, .. } = &record.fact {
                has_grown |= self.learn(key, object);
            }
            if record.fact.key().is_some_and(|key| key.kind() == CRD) {
                self.survey_soon();
            }
        }
        if has_grown {
            self.reflectors
                .iter_mut()
                .filter(|it| it.collection.kind() == CRD)
                .for_each(|it| it.relist(None));
            self.survey_soon();
        }
    }

    /// Returns whether the object makes the mirror want a further kind.
    pub(super) fn learn(&mut self, key: &Key, object: &Object) -> bool {
        if key.kind() == CRD {
            self.definitions.insert(defined_by(&object.to_value()).id().to_string(), key.name().to_owned());
        }
        Arc::make_mut(&mut self.selection).learn(key, object)
    }

    fn survey_soon(&mut self) {
        self.survey_backoff.reset();
        if self.survey.is_empty() && self.outage.is_none() {
            self.survey_due = self.survey_due.min(self.survey_backoff.next());
        }
    }
}
