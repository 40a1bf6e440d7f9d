//! The store's logic, free of actors and I/O: it checks proposals and numbers their records.

mod ledger;
mod proposal;
mod rejection;

pub use ledger::Ledger;
pub use proposal::{Expect, Limits, Proposal, Refusal, Write};
pub use rejection::Rejection;

/// CustomResourceDefinitions of the kinds that belong to no single decider.
pub const DEFINITIONS: &str = include_str!("definitions.yaml");
