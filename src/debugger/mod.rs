//! What the debugger's questions have in common: naming things, comparing them, and telling what happened.
//!
//! Everything here reads concealed objects, so no answer built from it can hold a Secret's values.

pub mod attribution;
pub mod author;
pub mod counterfactual;
pub mod diagnosis;
pub mod difference;
pub mod event;
pub mod export;
pub mod intent;
pub(crate) mod manifest;
pub mod merge;
pub(crate) mod old_credentials;
pub mod outcome;
pub(crate) mod replacement;
pub(crate) mod selection;
pub mod timeline;
pub mod topic;

pub use reckon_actors::model::fields;
