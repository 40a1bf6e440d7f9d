//! The event model: objects, and the transactions that change them.

mod audit;
mod canonical;
mod certificate;
mod cluster_secret;
mod draft;
pub mod fields;
mod hidden;
mod json;
mod key;
pub mod kinds;
mod labels;
mod object;
mod objects;
mod quantity;
mod secret;
mod time;
mod transaction;
mod uid;

pub use audit::{Attributed, Audited, CONTENT_ANNOTATION, Failure, Verb};
pub use certificate::{Certificate, Pem, TlsFacts};
pub use cluster_secret::{ClusterFacts, without_credentials};
pub use draft::Draft;
pub use hidden::{Digest, DigestKey, Hidden};
pub use json::{Json, RESERVED_KEY, Unreadable, read_value};
pub use key::{Key, Kind, Scope};
pub use labels::{LabelOperator, LabelSelector};
pub use object::{Metadata, Object};
pub use objects::{KindsVersion, Objects};
pub use quantity::Quantity;
pub use reckon_journal::Seq;
pub use secret::{HIDDEN, LAST_APPLIED, REDACTED_ANNOTATION, SecretFacts};
pub use time::kubernetes_time;
pub use transaction::{Decided, Entry, Fact, Gap, Header, Record, Source, Transaction, Upgrade};
pub use uid::{is_made_up_uid, made_up_uid};
