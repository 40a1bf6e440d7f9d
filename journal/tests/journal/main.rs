//! The journal crate from outside.

mod archive;
mod contract;
mod disk;
mod ports;
mod postgres;
mod postgres_server;
mod salvage;
mod support;
