//! Certificates, tokens and kubeconfigs, and where they are kept.

mod authority;
mod credentials;
mod kubeconfig;
mod vault;

use std::sync::Arc;

use serde_json::Value;

pub use authority::{OWN_NAME, provider};
pub use credentials::{Credentials, Grant};
pub use kubeconfig::{DEFAULT_ADDRESS, Endpoint};
pub use vault::{FILE as CREDENTIALS_FILE, NoVault, Vault};

/// Who a daemon is and whom it lets in.
#[derive(Clone)]
pub struct Identity {
    pub credentials: Arc<Credentials>,
    pub endpoint: Endpoint,
}

impl Identity {
    pub fn kubeconfig(&self, user: &str, token: &str) -> Value {
        self.endpoint.kubeconfig(&self.credentials.authority(), user, token)
    }
}
