//! What is remembered of each Gateway, and what is pending.

use std::sync::Arc;

use imbl::OrdMap;
use serde::{Deserialize, Serialize};

use super::decision::{ChangeType, Finding, What};
use super::{GatewayChanged, state_key};
use crate::decider::{Input, Step};
use crate::model::{Key, Seq};

/// Both maps are keyed by Gateway.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Memory {
    states: OrdMap<Key, State>,
    /// Outlives a deleted Gateway, whose data plane has yet to be told.
    pending: OrdMap<Key, ChangeType>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct State {
    last_config: Seq,
    last_endpoints: Option<Seq>,
    last_change: Arc<Finding>,
}

/// The status of a `GatewayState`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    #[serde(skip_serializing_if = "Option::is_none")]
    pending: Option<ChangeType>,
    last_config: Seq,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_endpoints: Option<Seq>,
    chain: Vec<String>,
    summary: String,
    because: Vec<String>,
}

/// A change to a Gateway that no data plane has taken yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pending {
    /// `namespace/name`.
    pub gateway: String,
    pub change: ChangeType,
}

impl Memory {
    pub(super) fn gateways(&self) -> impl Iterator<Item = &Key> {
        self.states.keys()
    }

    pub(super) fn last_change(&self, gateway: &Key) -> Option<&Finding> {
        self.states.get(gateway).map(|state| &*state.last_change)
    }

    pub(super) fn record(&mut self, finding: Finding, input: &Input<'_>, step: &mut Step<GatewayChanged>) {
        let cause = input.cause;
        let gateway = finding.path.gateway().clone();
        let change = finding.change();
        if self.pending.get(&gateway) < Some(&change) {
            self.pending.insert(gateway.clone(), change);
        }
        if matches!(finding.what, What::Removed(_)) {
            self.states.remove(&gateway);
            step.withdraw(state_key(&gateway));
        } else {
            let earlier = self.states.get(&gateway);
            let (last_config, last_endpoints) = match (change, earlier) {
                (ChangeType::Endpoints, Some(earlier)) => (earlier.last_config, Some(cause)),
                _ => (cause, earlier.and_then(|earlier| earlier.last_endpoints)),
            };
            let state = State { last_config, last_endpoints, last_change: finding.clone().into() };
            self.states.insert(gateway.clone(), state);
            if input.is_published {
                self.publish(&gateway, step);
            }
        }
        step.decide(GatewayChanged(finding));
    }

    pub(super) fn take(&mut self, step: &mut Step<GatewayChanged>) -> Vec<Pending> {
        let taken = std::mem::take(&mut self.pending).into_iter().map(|(gateway, change)| {
            self.publish(&gateway, step);
            Pending { gateway: gateway.path().to_owned(), change }
        });
        taken.collect()
    }

    pub(super) fn publish(&self, gateway: &Key, step: &mut Step<GatewayChanged>) {
        let Some(State { last_config, last_endpoints, last_change }) = self.states.get(gateway) else {
            return;
        };
        let status = Status {
            pending: self.pending.get(gateway).copied(),
            last_config: *last_config,
            last_endpoints: *last_endpoints,
            chain: last_change.chain().map(Key::to_string).collect(),
            summary: last_change.summary(),
            because: last_change.because(),
        };
        step.publish(state_key(gateway), &[], &status);
    }
}
