//! Kinds that more than one part of reckon names.

use super::Kind;

pub const OWN_GROUP: &str = "reckon.dev";
pub const OWN_API_VERSION: &str = "reckon.dev/v1";
pub const GATEWAY_GROUP: &str = "gateway.networking.k8s.io";

pub const CONFIG_MAP: Kind<'static> = Kind::new("", "ConfigMap");
pub const CRD: Kind<'static> = Kind::new("apiextensions.k8s.io", "CustomResourceDefinition");
pub const EVENT: Kind<'static> = Kind::new("", "Event");
pub const NAMESPACE: Kind<'static> = Kind::new("", "Namespace");
pub const POD: Kind<'static> = Kind::new("", "Pod");
pub const SECRET: Kind<'static> = Kind::new("", "Secret");
pub const SERVICE: Kind<'static> = Kind::new("", "Service");

pub const MIRROR: Kind<'static> = Kind::new(OWN_GROUP, "Mirror");
pub const PROBLEM: Kind<'static> = Kind::new(OWN_GROUP, "Problem");
pub const REJECTION: Kind<'static> = Kind::new(OWN_GROUP, "Rejection");
