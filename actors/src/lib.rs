//! reckon's event model, object store, deciders, and the actix system that hosts them.
//!
//! This crate knows nothing of HTTP, files or terminals.

pub mod decider;
pub mod gateways;
pub mod history;
pub mod machine;
pub mod model;
pub mod operators;
pub mod relations;
pub mod replay;
pub mod shards;
pub mod store;
pub mod system;
pub mod words;

use decider::Blueprint;

pub const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// The deciders, in the order in which an outcome lists their decisions.
pub const ROSTER: &[Blueprint] = &[
    Blueprint::of::<shards::Shards>(),
    Blueprint::of::<gateways::Gateways>(),
    Blueprint::of::<relations::Relations>(),
    Blueprint::of::<operators::Operators>(),
];
